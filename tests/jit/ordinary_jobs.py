"""Every command, type and size of job. Run as a program, it prints the signatures that they use."""

import contextlib
import io
import itertools
import json
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import fastroc as fr
from fastroc import jit, metrics
from fastroc.cli.main import main
from tests.helpers import SCORE_TYPES, shrunk

FEW, MANY = 600, 600_000  # One sort orders the few. The many go into buckets.
RANDOM = np.random.default_rng(0)


def scores_of(values, dtype):
    """Turn values from 0 to 1 into scores of any type."""
    if np.dtype(dtype).kind == "f":
        return values.astype(dtype)
    return (
        values > 0.5 if dtype == "?" else (values * min(np.iinfo(dtype).max, 2**40)).astype(dtype)
    )


def ask_everything(curve):
    curve.to_dict(level=0.95)
    curve.to_dict(["ks", "recall@fpr=0.1", "precision@top=10%"])
    if curve.counts().thresholds.dtype.kind == "f":
        curve.to_dict(["log_loss", "ece"], level=0.95)
    curve.roc(tolerance=0.01)
    curve.pr()
    curve.gains()
    curve.isotonic()
    curve.best("recall", max_fpr=0.2, level=0.9)
    curve.bootstrap("average_precision", replicates=2)


def binary_jobs(labels, scores, weight):
    rows = np.arange(len(labels))
    ask_everything(fr.curve(labels, scores, weight=weight))
    fr.merge([fr.curve(labels, order, weight=weight) for order in (scores, scores[::-1])]).hull()
    fr.curve(labels, scores, weight=weight, value=rows, lower=True).cheapest(cost_fn="value")
    fr.evaluate(labels, scores, by=rows % 3, weight=weight).table(["auc"], level=0.95)
    fr.grouped_auc(labels, scores, rows // 9, by=rows % 2, weight=weight).table()
    fr.compare(labels, scores, scores[::-1], by=rows % 2, weight=weight)
    fr.compare(labels, scores, scores[::-1], cluster=rows // 9, weight=weight)
    models = {"new": scores, "old": scores[::-1]}
    for cluster in (None, rows // 9, rows % 2):
        paired = fr.evaluate(
            labels, models, baseline="old", by=rows % 2, cluster=cluster, weight=weight, value=rows
        )
        paired.to_dict(
            ["auc", "recall@fpr=0.2", "value_recall@fpr=0.2", "fpr@threshold=1"], level=0.9
        )
    fr.scan(labels, scores, [rows % 2, rows / 7], weight=weight)
    accumulator = fr.Accumulator()
    for part in (slice(None), slice(None), slice(9), slice(9)):
        accumulator.update(labels[part], scores[part], None if weight is None else weight[part])
        accumulator.curve().auc()


def class_jobs(matrix, weight):
    truth = np.arange(len(matrix)) % 3
    marks = np.eye(3, dtype=bool)[truth]
    for softmax in (False, True):
        fr.multiclass(truth, matrix, softmax=softmax, weight=weight).to_dict()
    for by in (None, truth):
        fr.multilabel(marks, matrix, by=by, weight=weight).to_dict()
    fr.MulticlassAccumulator(3, softmax=False).update(truth, matrix, weight)
    fr.MultilabelAccumulator(3).update(marks, matrix, weight)
    fr.vote(matrix.astype("f4") if matrix.dtype == bool else matrix)
    metrics.roc_auc_score(marks, matrix, average="samples", sample_weight=weight)


def every_score_type():
    labels, values = RANDOM.random(FEW) < 0.1, RANDOM.random((FEW, 3))
    for dtype, weight in itertools.product(SCORE_TYPES, (None, RANDOM.random(FEW))):
        binary_jobs(labels, scores_of(values[:, 0], dtype), weight)
        class_jobs(scores_of(values, dtype), weight)
        metrics.roc_curve(labels, scores_of(values[:, 0], dtype), sample_weight=weight)


def every_size_and_spread():
    labels, values = RANDOM.random(MANY) < 0.05, RANDOM.random(MANY)
    spreads = values, (1 + values) / 2, (1 + values / 100) / 2, values.round(2), values.clip(0, 0.5)
    for dtype, weight in itertools.product(("f4", "f8"), (None, RANDOM.random(MANY))):
        for scores in spreads:
            ask_everything(fr.curve(labels, scores.astype(dtype), weight=weight))
        binary_jobs(values < 0.5, RANDOM.random(MANY).astype(dtype), weight)
        few = labels[:200], values[:200].astype(dtype), None if weight is None else weight[:200]
        with shrunk(batch=40, slab=9, spill=True):  # As billions of rows would go.
            binary_jobs(*few)
            fr.evaluate(*few[:2], by=np.arange(200) % 50, weight=few[2])
            binary_jobs(few[0], few[1].round(1), few[2])
            class_jobs(values[:600].astype(dtype).reshape(-1, 3), few[2])
    # Whole numbers that lie close together are counted in tables, at any width.
    for dtype in ("i4", "i8"):
        ask_everything(fr.curve(labels, (values * 100_000).astype(dtype)))


def every_label_and_key_type():
    rows, scores = np.arange(FEW), RANDOM.random(FEW)
    text = (pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string()))
    casts = [lambda values, dtype=dtype: values.astype(dtype) for dtype in (*SCORE_TYPES, str)]
    casts += [
        lambda values, type_=type_: pa.array(values.astype(str)).cast(type_) for type_ in text
    ]
    for cast, weight in itertools.product(casts, (None, scores)):
        labels, keys = cast(rows % 2), cast(rows // 2 % 3)
        fr.curve(labels, scores, weight=weight)
        fr.evaluate(labels, scores, by={"a": keys, "b": labels}, weight=weight)
        fr.grouped_auc(labels, scores, keys, weight=weight)
        fr.scan(labels, scores, {"a": keys}, cluster=keys, weight=weight)
        fr.confusion(labels, labels, weight=weight)
        fr.confusion_matrix(keys, keys, weight=weight)
        fr.multioutput({"a": keys, "b": labels}, {"a": keys, "b": labels}, weight=weight)
    for dtype, other, weight in itertools.product(SCORE_TYPES, SCORE_TYPES, (None, scores)):
        labels, predicted = (rows % 2).astype(dtype), (rows % 3 == 0).astype(other)
        metrics.roc_auc_score(labels, scores)
        metrics.f1_score(labels, predicted, sample_weight=weight)
        metrics.confusion_matrix(labels, predicted, sample_weight=weight)
    fr.curve(RANDOM.choice(["true", "True", "false"], FEW), scores)
    for count in (300, 5000):  # Slices are numbered in the narrowest type that holds them.
        fr.evaluate(np.arange(30_000) % 7 == 0, np.arange(30_000), by=np.arange(30_000) % count)


def every_command(folder):
    rows = np.arange(FEW)
    table = pa.table(
        {
            "label": rows % 2,
            "class": rows % 3,
            "other": rows % 5 == 0,
            "guess": rows // 2 % 3,
            "a": (RANDOM.random(FEW) + rows % 2 / 2) / 1.5,  # A reversed model has no rule.
            **{name: RANDOM.random(FEW) for name in ("b", "c")},
            "user": np.char.add("user ", (rows // 9).astype(str)),
            "time": np.char.add("2026-01-0", (1 + rows // 200).astype(str)),
        }
    )
    pq.write_table(table, folder / "rows.parquet")
    wide = table.set_column(8, "time", table["time"].cast(pa.large_string()))
    pq.write_table(wide, folder / "wide.parquet")
    pyarrow.csv.write_csv(table, folder / "rows.csv")
    table.to_pandas().to_json(folder / "rows.jsonl", orient="records", lines=True)
    lines = [
        "eval {rows} --label label --score a --score b --by time:day --level 0.95 --group user",
        "eval {rows} --label label --score a --weight c --save a.tally --curve curve.csv",
        "threshold {rows} --label label --score a --score b --cost-fn 5 --output rule.json",
        "compare {rows} --label label --score a --baseline b --cluster user --by class",
        "check {rows} --label label --score a --baseline b --by class --require delta.auc.low>-1",
        "scan {rows} --label label --score a --over b --over time --over user --cluster user",
        "scan {rows} --label label --score a --over b:q50",
        "threshold {rows} --label label --score a --by b:q4 --by other --output rules.json",
        "eval {rows} --label label --rule rules.json --by class:1",
        "confusion {rows} --label label --score a",
        "multiclass {rows} --label class --score a --score b --score c",
        "multilabel {rows} --label label --label other --score a --score b",
        "multioutput {rows} --label label --label class --predicted other --predicted guess",
    ]
    files = "rows.parquet", "wide.parquet", "rows.csv", "rows.jsonl"
    lines = [line.format(rows=name) for name in files for line in lines]
    lines += [
        "merge a.tally --output all.tally",
        "eval rows.parquet --label label --score a --score b --by class --report report.html",
        "eval rows.parquet --label label --score a --value c --cost-fn value --report report.html",
    ]
    assert {line.split()[0] for line in lines} == main.commands.keys() - {"warmup"}
    with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()):
        for line in lines:
            assert not main([*line.split(), "--quiet"], standalone_mode=False), line


if __name__ == "__main__":
    used, load = set(), jit._load
    jit._load = lambda signature: used.add(str(signature)) or load(signature)
    warnings.simplefilter("ignore")
    every_score_type()
    every_size_and_spread()
    every_label_and_key_type()
    with tempfile.TemporaryDirectory() as scratch:
        every_command(Path(scratch))
    print(json.dumps({"signatures": sorted(used), "imported_numba": "numba" in sys.modules}))
