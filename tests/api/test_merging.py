"""Every job merges: the parts, saved or not, give the answers of one call on all the rows."""

import copy
import datetime
import json
import shutil
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

import fastroc as fr
from tests.helpers import (
    DIGITS,
    FRAUD,
    ROOT,
    assert_close,
    classes_sample,
    cli,
    cli_json,
    layouts,
    rows,
    same_counts,
    sample,
)
from tests.oracle import Oracle

pytestmark = pytest.mark.filterwarnings("ignore::fastroc.errors.UndefinedMetricWarning")

PARTS = [slice(0, 7), slice(7, 200), slice(200, 300)]
Y, S, W = sample(300)
K, P, TAGS = classes_sample(300)
BY = np.where(np.arange(300) < 100, "early", np.array(["a", "b"])[K % 2])


def reloaded(result, path):
    result.save(path)
    return fr.load(path)


def part(column, rows):
    return None if column is None else column[rows]


@settings(max_examples=settings().max_examples // 2)
@given(rows(both=False), layouts, st.integers(1, 59))
def test_saved_evaluations_merge_to_the_definition(tmp_path_factory, data, layout, cut):
    labels, scores, weights = data
    folder, by = tmp_path_factory.mktemp("days"), np.arange(len(labels)) ** 2 // 40 % 4
    models = {"own": scores, "other": np.arange(len(labels), dtype="f4") % 5}
    with layout:
        for k, picked in enumerate(filter(len, np.split(np.arange(len(labels)), [cut]))):
            columns = {name: column[picked] for name, column in models.items()}
            day = fr.evaluate(labels[picked], columns, by=by[picked], weight=part(weights, picked))
            day.save(folder / f"{k}.tally")
        merged = fr.merge(folder)
    assert list(merged.slices) == [(value,) for value in np.unique(by)]
    for key, result in {(): merged, **merged.slices}.items():
        picked = by == key[0] if key else by >= 0
        for name, column in models.items():
            oracle, counts = (
                Oracle(labels[picked], column[picked], part(weights, picked)),
                result[name].counts(),
            )
            assert (result.rows, counts.thresholds.tolist()) == (picked.sum(), oracle.thresholds)
            assert counts.thresholds.dtype == column.dtype
            expected = np.array(oracle.points[1:], float).reshape(-1, 2)
            np.testing.assert_allclose(np.c_[counts.tp, counts.fp], expected, rtol=1e-12)


@pytest.mark.parametrize(
    "values",
    [
        pa.array([True, False, None]),
        pa.array([1.5, np.inf, None]),
        pa.array([2**63, 1, 0], pa.uint64()),
        pa.array(["null", "", None]),
        pa.array([b"\xff", b"", None]),
        pa.array([Decimal("0.10"), Decimal("2"), None]),
        pa.array([datetime.date(2026, 1, 5), datetime.date(1, 1, 1), None]),
        pa.array([0, 1_000_001, None], pa.timestamp("us", "Europe/Berlin")),
        pa.array([0, 1, 2], pa.timestamp("ns")),
        pa.array([0, 1, 2], pa.timestamp("ns", "UTC")),
        pa.array([0, 1, None], pa.time64("us")),
        pa.array([-1, 86_400, None], pa.duration("s")),
    ],
    ids=lambda values: str(values.type),
)
def test_slices_keep_their_values_and_types(tmp_path, values):
    by = {"k": values.take(np.arange(300) % 3), "score": BY}
    result = fr.evaluate(Y, S, by=by)
    loaded = reloaded(result, tmp_path / "a.tally")
    assert (loaded.by, list(loaded.slices)) == (("k", "score"), list(result.slices))
    assert [
        key[0] is None or isinstance(other[0], type(key[0]))
        for key, other in zip(loaded.slices, result.slices, strict=True)
    ] == [True] * len(result.slices)
    swapped = fr.evaluate(Y, S, by=dict(reversed(by.items())))
    assert [models.rows for models in fr.merge([loaded, swapped]).slices.values()] == [
        2 * models.rows for models in result.slices.values()
    ]


def test_models_match_by_name_and_one_that_is_missing_is_refused():
    first = fr.evaluate(Y[:100], {"a": S[:100], "b": -S[:100]}, by=BY[:100])
    second = fr.evaluate(Y[100:], {"b": -S[100:], "a": S[100:]}, by=BY[100:])
    assert_close(
        fr.merge([first, second]).to_dict(), fr.evaluate(Y, {"a": S, "b": -S}, by=BY).to_dict()
    )
    third = fr.evaluate(Y[100:], {"a": S[100:]}, by=BY[100:])
    with pytest.raises(fr.InputError, match="models of item 0 is 'a', 'b'.*item 1 is 'a'.*models="):
        fr.merge([first, third])
    assert_close(
        fr.merge([first, third], models=["a"]).to_dict(), fr.evaluate(Y, {"a": S}, by=BY).to_dict()
    )


@pytest.mark.parametrize("weight", [None, W])
def test_multiclass_merges_by_class_and_says_what_it_has_lost(tmp_path, weight):
    names, orders = np.array(["ant", "bee", "cat"]), [[0, 1, 2], [2, 0, 1], [1, 0, 2]]
    untied = P + np.arange(3) / 1000  # Of tied scores the first column wins, so order would count.
    shards = [
        fr.multiclass(
            names[K[picked]],
            untied[picked][:, order],
            classes=names[order],
            weight=part(weight, picked),
        )
        for picked, order in zip(PARTS, orders, strict=True)
    ]
    merged = reloaded(fr.merge([reloaded(shards[0], tmp_path / "a"), *shards[1:]]), tmp_path / "b")
    hot, options = np.eye(3)[K], {"sample_weight": weight}
    assert (type(merged), merged.classes, merged.rows) == (fr.Multiclass, list(names), 300)
    for average in ("macro", "weighted", "micro"):
        assert merged.auc(average=average) == pytest.approx(
            metrics.roc_auc_score(hot, untied, average=average, **options)
        )
    assert merged.top_k_accuracy(2) == pytest.approx(
        metrics.top_k_accuracy_score(K, untied, k=2, **options)
    )
    assert np.array_equal(
        merged.confusion_matrix().matrix, metrics.confusion_matrix(K, untied.argmax(1), **options)
    )
    for ask in (merged.pairwise, lambda: merged.auc(strategy="ovo")):
        with pytest.raises(fr.InputError, match="needs the rows"):
            ask()
    assert (
        merged.to_dict()["auc_ovo"]["macro"] is None
        and "rows" in merged.to_dict()["undefined"]["auc_ovo"]
    )
    fr.write_report(merged, tmp_path / "report.html")
    assert "needs the rows" in (tmp_path / "report.html").read_text()


def test_multilabel_merges_and_says_what_it_has_lost(tmp_path):
    for k, picked in enumerate(PARTS):
        fr.multilabel(TAGS[picked], P[picked], weight=W[picked]).save(tmp_path / f"{k}.tally")
    merged = fr.merge(tmp_path / "*.tally")
    assert merged.average_precision(average="micro") == pytest.approx(
        metrics.average_precision_score(TAGS, P, average="micro", sample_weight=W)
    )
    decisions = merged.at(0.5)
    assert decisions.hamming_loss == pytest.approx(
        metrics.hamming_loss(TAGS, P >= 0.5, sample_weight=W)
    )
    for ask in (lambda: decisions.subset_accuracy, lambda: merged.auc(average="samples")):
        with pytest.raises(fr.InputError, match="needs the rows"):
            ask()
    assert set(merged.to_dict()["undefined"]) == {"samples", "subset_accuracy"}


def test_confusions_and_their_matrices_add_up():
    truth, guess = np.where(BY == "early", "early", K.astype(str)), P.argmax(1).astype(str)
    truth[0] = guess[0]  # A shard must share some class with its predictions.
    for call in (
        lambda picked: fr.confusion(Y[picked], S[picked] > 0.5, weight=W[picked]),
        lambda picked: fr.confusion_matrix(truth[picked], guess[picked]),
        lambda picked: fr.confusion_matrix(K[picked], P[picked].argmax(1), classes=[2, 1, 0]),
        lambda picked: fr.multioutput(
            {"a": truth[picked], "b": Y[picked]}, {"a": guess[picked], "b": S[picked] > 0.5}
        ),
    ):
        assert_close(fr.merge(map(call, PARTS)).to_dict(), call(slice(None)).to_dict())
    total = fr.merge([fr.curve(Y, S).at(0.5), fr.Confusion(tp=1, fp=0, fn=0, tn=0)])
    assert (type(total), total.tp) == (fr.Confusion, (Y & (S >= 0.5)).sum() + 1)


def test_accumulators_merge_with_results_and_may_be_empty():
    ranks = [fr.Accumulator() for _ in range(3)]
    ranks[0].update(Y[:100], S[:100])
    ranks[2].update(Y[100:200], S[100:200])
    same_counts(fr.merge([*ranks, fr.curve(Y[200:], S[200:])]), fr.curve(Y, S))
    classes = fr.MulticlassAccumulator(3)
    classes.update(K[:100], P[:100])
    assert fr.merge([classes, fr.multiclass(K[100:], P[100:])]).auc() == fr.multiclass(K, P).auc()
    with pytest.raises(fr.InputError, match="no rows"):
        fr.merge([fr.Accumulator(), fr.Accumulator()])
    lost = fr.Accumulator(missing="drop")
    lost.update([0], [np.nan])
    merged = fr.merge([ranks[0], lost])
    assert (merged.rows, merged.dropped) == (100, 1)


def test_slices_of_two_float_widths_are_refused():
    shards = [fr.evaluate(Y, S, by={"k": np.full(len(Y), 0.1, t)}) for t in ("f4", "f8")]
    with pytest.raises(fr.InputError, match="0.1 both as float64 and as float32"):
        fr.merge(shards)


@pytest.mark.parametrize(
    ("one", "other", "message"),
    [
        (lambda: fr.curve(Y, S), lambda: fr.evaluate(Y, S), "kind of item 0 is Curve.*Evaluation"),
        (lambda: fr.multiclass(K, P), lambda: fr.multilabel(TAGS, P), "Multiclass.*Multilabel"),
        (
            lambda: fr.multiclass(K, P),
            lambda: fr.multiclass(K + 1, P, classes=[1, 2, 3]),
            "classes=",
        ),
        (lambda: fr.multilabel(TAGS, P), lambda: fr.multilabel(TAGS[:, :2], P[:, :2]), "classes="),
        (
            lambda: fr.multilabel(TAGS, P),
            lambda: fr.multilabel(TAGS, P, positive=0),
            "positive label",
        ),
        (
            lambda: fr.evaluate(Y, S, by={"a": K}),
            lambda: fr.evaluate(Y, S, by={"b": K}),
            "slice columns.*'a'.*'b'",
        ),
        (lambda: fr.evaluate(Y, S, by=K), lambda: fr.evaluate(Y, S), "slice columns.*nothing"),
        (lambda: fr.evaluate(Y, S, by=K), lambda: fr.evaluate(Y, S, by=BY), "several types"),
        (lambda: fr.evaluate(Y, S), lambda: fr.evaluate(Y, S, positive=0), "positive label"),
        (
            lambda: fr.confusion(K % 2, Y * 1),
            lambda: fr.confusion(K % 2, Y * 1, positive=0),
            "positive label",
        ),
        (
            lambda: fr.confusion_matrix(Y, Y, classes=[0, 1]),
            lambda: fr.confusion_matrix(K, K),
            "class 2",
        ),
        (
            lambda: fr.multioutput({"a": K}, {"a": K}),
            lambda: fr.multioutput({"b": K}, {"b": K}),
            "outputs",
        ),
        (lambda: fr.compare(Y, S, -S), lambda: fr.compare(Y, S, -S), "Comparison cannot be merged"),
        (lambda: fr.curve(Y, S), lambda: 3, "not 3"),
    ],
)
def test_merges_that_would_be_wrong_are_refused(one, other, message):
    with pytest.raises(fr.InputError, match=message):
        fr.merge([one(), other()])


def test_the_file_is_plain_parquet_of_format_2(tmp_path):
    models = {"a": np.array([1, 2, 2], "i8"), "b": np.array([0.5, 0.5, 0.25], "f4")}
    fr.evaluate([1, 0, 1], models, by={"k": list("xxy")}).save(tmp_path / "a.tally")
    table = pq.read_table(tmp_path / "a.tally").to_pydict()
    assert list(table) == [
        "curve",
        "score_int64",
        "score_float32",
        "positive_rows",
        "negative_rows",
    ]
    assert (table["curve"][:3], table["score_int64"][:3]) == ([0, 0, 1], [2, 1, 2])
    header = json.loads(pq.read_metadata(tmp_path / "a.tally").metadata[b"fastroc"])
    assert (header["format"], header["kind"], header["by"]) == (2, "evaluation", ["k"])
    assert [(entry["name"], entry["slice"]) for entry in header["curves"][:2]] == [
        ("a", []),
        ("a", ["x"]),
    ]


@pytest.mark.parametrize(
    "make",
    [
        lambda: fr.evaluate(Y[:30], {"a": S[:30], "b": K[:30]}, by=K[:30]),
        lambda: fr.multiclass(K[:20], P[:20]),
    ],
)
def test_a_damaged_or_newer_file_is_refused_or_harmless(tmp_path, make):
    path, refused = tmp_path / "a.tally", 0
    expected, whole = reloaded(make(), path).to_dict(), path.read_bytes()
    for at in range(0, len(whole), 11):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        try:
            assert fr.load(path).to_dict() == expected
        except fr.InputError as error:
            assert "a.tally" in str(error)
            refused += 1
    assert refused > len(whole) / 22
    path.write_bytes(whole.replace(b'"format": 2', b'"format": 3'))
    with pytest.raises(fr.InputError, match="a.tally.*version 3.*Upgrade"):
        fr.load(path)


def test_commands_save_and_read_every_kind(tmp_path):
    flags = ["--label", "label", "--score", "new_model", "--score", "old_model", "--by", "country"]
    for name, test in (("a", "user_id < 3000"), ("b", "user_id >= 3000")):
        cli("eval", FRAUD, *flags, "--where", test, "--save-all", tmp_path / f"{name}.tally")
    whole, path = cli_json("eval", FRAUD, *flags), tmp_path / "all"
    assert_close(cli_json("eval", tmp_path), whole)
    assert cli_json("merge", tmp_path, "--output", path)["positives"] == 2002
    assert_close(cli_json("eval", path, "--score", "old_model")["results"], whole["results"][7:])
    assert cli_json("threshold", path, "--cost-fn", 20)["model"] == "new_model"
    gate = [
        "--score",
        "new_model",
        "--baseline",
        "old_model",
        "--require",
        "delta.average_precision > 0",
    ]
    rows = cli_json("check", FRAUD, *flags[:2], *flags[-2:], *gate, code=1)
    assert_close(cli_json("check", path, *gate, code=1), rows)
    for args, message in (
        (["check", path, "--require", "auc > 0"], "one model"),
        (["check", path, *gate[:4], "--require", "delta.auc.low > 0"], "need the rows"),
        (["eval", path, "--by", "user_id"], "sliced by 'country'"),
        (["eval", path, "--score", "newer"], "no model 'newer'"),
        (["multiclass", path], "fastroc eval"),
        (["eval", path, ROOT / "tests/data/v1.tally"], "one kind"),
    ):
        assert message in cli(*args, code=2).stderr
    assert (
        "--save-all"
        in cli("eval", FRAUD, *flags[:4], *flags[-2:], "--save", tmp_path / "one").stderr
    )


@pytest.mark.parametrize("command", ["multiclass", "multilabel"])
def test_class_commands_save_and_read(tmp_path, command):
    digits, path = pq.read_table(DIGITS), tmp_path / "a.tally"
    tags = pa.array([[label] for label in digits["label"].to_pylist()])
    pq.write_table(digits.append_column("tags", tags), tmp_path / "rows.parquet")
    flags = ["--label", "label" if command == "multiclass" else "tags", "--score", "probability"]
    live = cli_json(command, tmp_path / "rows.parquet", *flags, "--save", path)
    assert_close(cli_json(command, path)["table"], live["table"])
    assert "needs the rows" in cli(command, path).stdout
    assert cli_json("merge", path, "--output", tmp_path / "b")["classes"] == 10
    assert cli_json("eval", path, "--score", "3")["results"][0]["auc"] == live["table"][3]["auc"]
    if command == "multiclass":
        assert "--score" in cli("threshold", path, code=2).stderr
    else:
        cli("threshold", path, "--output", tmp_path / "rules.json")
        assert fr.load_rule(tmp_path / "rules.json") == fr.load(path).best()


def test_closing_a_copy_leaves_the_result_open():
    for result in (fr.evaluate(Y, S), fr.multiclass(K, P), fr.multilabel(TAGS, P)):
        before = result.to_dict()
        copy.copy(result).close()
        assert result.to_dict() == before


def test_a_total_that_may_hold_a_file_without_an_id_is_refused(tmp_path):
    shutil.copy(ROOT / "tests" / "data" / "v1.tally", tmp_path / "day.tally")  # It has no id.
    total = tmp_path / "all.tally"
    fr.curve(Y, S, name=fr.load(tmp_path / "day.tally").name).save(total)
    with pytest.raises(fr.InputError, match="made by fastroc 0.1.0"):
        fr.merge(tmp_path, output=total)


def test_the_first_item_sets_the_order_of_the_models(tmp_path):
    fr.evaluate(Y, {"a": S, "b": S}).save(tmp_path / "ab.tally")
    items = [tmp_path / "ab.tally", fr.evaluate(Y, {"b": S, "a": S})]
    assert [list(fr.merge(ordered)) for ordered in (items, items[::-1])] == [["a", "b"], ["b", "a"]]
