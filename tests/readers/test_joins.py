"""Joins, fills and SQL, against the same rows put together by hand."""

import datetime
import decimal
import re
import sys

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from sklearn.metrics import roc_auc_score

import fastroc as fr
from tests.helpers import (
    assert_close,
    classes_sample,
    cli,
    cli_json,
    sample,
    shrunk,
    write_parquet,
)

LABELS, SCORES, _ = sample(3000)
IDS = np.random.default_rng(0).permutation(3000)
AUC = pytest.approx(roc_auc_score(LABELS, SCORES), abs=1e-12)
COLUMNS = ("--label", "label", "--score", "score")
UNMATCHED = int((~LABELS).sum())


@pytest.fixture
def files(tmp_path):
    """Scores, and the late labels of the positives alone."""
    more = {"old": SCORES.round(1), "user": IDS % 50, "hard": SCORES > 0.5, "zone": IDS % 3}
    write_parquet(tmp_path / "whole.parquet", label=LABELS * 1, score=SCORES, **more)
    return (
        write_parquet(tmp_path / "scores.parquet", 700, id=IDS, score=SCORES, **more),
        write_parquet(tmp_path / "late.parquet", id=IDS[LABELS], label=LABELS[LABELS] * 1),
    )


def joined(left, right, on="id", by=None, **options):
    data = fr.Source(pa.table(left), join=pa.table(right), on=on, **options)
    return fr.evaluate("label", "score", data=data, by=by)


def without(document, *names):
    if isinstance(document, dict):
        return {k: without(v, *names) for k, v in document.items() if k not in names}
    return [without(item, *names) for item in document] if isinstance(document, list) else document


@pytest.mark.parametrize(
    "command",
    [
        "eval --score score --score old --by zone --group user",
        "compare --score score --baseline old --cluster user",
        "check --score score --require auc>0.5",
        "threshold --score score --max-fpr 0.1",
        "confusion --predicted hard",
        "multilabel --score score --score old --label hard",
    ],
)
def test_every_command_joins_and_says_what_it_repaired(files, tmp_path, command):
    (name, *flags), (scores, late) = command.split(), files
    flags += ["--label", "label"]
    join = (name, scores, *flags, "--join", late, "--on", "id", "--fill", "label=0")
    found, expected = cli_json(*join), cli_json(name, tmp_path / "whole.parquet", *flags)
    counts = found["results"][0] if name == "eval" else found
    assert (counts["unmatched"], counts["filled"]) == (UNMATCHED, UNMATCHED)
    assert_close(without(found, "unmatched", "unused", "filled"), expected)
    said = cli(*join).output
    assert f"without a match: {UNMATCHED:,}." in said and f"Rows filled: {UNMATCHED:,}." in said
    query = (
        f"select s.*, coalesce(label, 0) as label from '{scores}' s left join '{late}' using (id)"
    )
    assert_close(cli_json(name, "--sql", query, *flags), expected)


def test_saved_and_written_outputs_say_so_too(files, tmp_path):
    join = (files[0], *COLUMNS, "--join", files[1], "--on", "id", "--fill", "label=0")
    cli("eval", *join, "--report", tmp_path / "r.html", "--save", tmp_path / "t.tally")
    cli("check", *join, "--require", "auc>0", "--junit", tmp_path / "j.xml")
    for name in ("r.html", "j.xml"):
        assert re.search(
            f"match[^0-9]+{UNMATCHED:,}".replace(",", ",?"), (tmp_path / name).read_text()
        )
    curve = fr.merge([tmp_path / "t.tally", fr.curve([0, 1], np.float32([1, 2]))])
    assert (curve.unmatched, curve.filled) == (UNMATCHED, UNMATCHED)


def test_rows_without_a_match_are_refused_or_dropped(files):
    join = ("eval", files[0], *COLUMNS, "--join", files[1], "--on", "id")
    said = cli(*join, code=2).output
    assert "the row with id = " in said and "no match" in said and "--fill" in said
    known = {"id": IDS[:1000], "label": LABELS[:1000]}
    data = fr.Source(files[0], join=pa.table(known), on="id")
    curve = fr.curve("label", "score", data=data, missing="drop")
    assert (curve.rows, curve.dropped, curve.unmatched, curve.filled) == (1000, 2000, 2000, 0)
    assert curve.auc() == pytest.approx(roc_auc_score(LABELS[:1000], SCORES[:1000]), abs=1e-12)


def test_a_repeated_key_is_an_error_on_the_joined_side_only():
    left = {"id": [1, 1, 2, None], "day": [1, 2, 1, 1], "score": [1, 2, 3, 4]}
    right = {"id": [1, 1, 2, None, None], "day": [1, 2, 1, 1, 1], "label": [0, 1, 0, 1, 1]}
    with pytest.raises(fr.InputError, match="several rows with id = 1"):
        joined(left, right)
    found = joined(left, right, ["id", "day"], fill={"label": 0})
    assert (found["score"].positives, found.unmatched) == (1, 1)
    assert joined(left, {"id": [1], "label": [1]}, fill={"label": 0})["score"].positives == 2


BIG = 2**53


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ([BIG, BIG + 1], pa.array([BIG + 1], pa.uint64())),
        ([-1, 5], pa.array([5, 2**64 - 1], pa.uint64())),
        ([BIG, BIG + 1], [str(BIG + 1)]),
        (pa.array([1, 2], pa.int8()), [2.0, float("nan")]),
        (["7", "8.0"], [8]),
        (["007", "7"], pa.array(["7"]).dictionary_encode()),
        (["é", "e"], [b"e"]),
        ([10**18, 10**18 + 1], [decimal.Decimal(10**18 + 1)]),
        (pa.array([10**9 + 1, 10**9], pa.timestamp("ns")), pa.array([1], pa.timestamp("s"))),
        (["2026-01-01", "2026-01-02"], [datetime.date(2026, 1, 2)]),
    ],
)
def test_keys_of_two_types_are_compared_exactly(left, right):
    found = joined(
        {"id": left, "score": [1, 2]}, {"id": right, "label": [1] * len(right)}, fill={"label": 0}
    )
    assert (found["score"].auc(), found.unmatched) == (1, 1)


@pytest.mark.parametrize(
    ("left", "right", "why"),
    [
        ([1, 2], [1.5], "not exactly"),
        ([1, 2], ["01"], "not exactly"),
        ([1, 2], [float(BIG)], "too large"),
        (np.float32([0.1, 0.2]), [0.1], "cannot be compared"),
        (pa.array([1, 2], pa.timestamp("s")), pa.array([1], pa.timestamp("s", "UTC")), "cannot be"),
    ],
)
def test_keys_that_cannot_be_compared_exactly_are_refused(left, right, why):
    with pytest.raises(fr.InputError, match=why):
        joined({"id": left, "score": [1, 2]}, {"id": right, "label": [1]}, fill={"label": 0})


def test_names_stay_text(tmp_path):
    key, label, score = 'i"d; drop table r; --', "select", "a b'c"
    right = pa.table({key: IDS, label: LABELS})
    data = fr.Source(pa.table({key: IDS, score: SCORES}), join=right, on=key)
    assert fr.curve(label, score, data=data).auc() == AUC
    path = write_parquet(tmp_path / "d.parquet", **{key: LABELS, score: SCORES})
    found = cli_json("eval", "--sql", f"from '{path}'", "--label", key, "--score", score)
    assert found["results"][0]["auc"] == AUC


def test_a_name_on_both_sides_needs_its_side():
    left, right = ({"id": IDS, "label": y, "score": SCORES} for y in (~LABELS, LABELS))
    data = fr.Source(pa.table(left), join=pa.table(right).drop_columns("score"), on="id")
    with pytest.raises(fr.InputError, match=r"'right.label'"):
        fr.curve("label", "score", data=data)
    assert fr.curve("right.label", "score", data=data).auc() == AUC


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_conditions_slices_and_periods_come_from_either_side(tmp_path, suffix):
    times = np.datetime64("2026-01-01T05", "s") + IDS % 3 * 86400
    left = {"id": IDS, "score": SCORES.astype("f8").round(4), "n": IDS % 7}
    right = {"id": IDS, "label": LABELS * 1, "ts": times, "m": IDS % 11, "c": ["a", "b"] * 1500}
    for name, columns in (("l", left), ("r", right)):
        write_parquet(tmp_path / f"{name}.parquet", **columns)
        pyarrow.csv.write_csv(pa.table(columns), tmp_path / f"{name}.csv")
    where, by = [("n", ">", 1), ("m", "<", 10), ("c", "==", "a")], ["ts:day", "c"]
    data = fr.Source(tmp_path / f"l.{suffix}", join=tmp_path / f"r.{suffix}", on="id", where=where)
    with shrunk(batch=400, slab=100):
        found = fr.evaluate("label", "score", data=data, by=by)
    whole = fr.Source(pa.table(left | right), where=where)
    expected = fr.evaluate("label", "score", data=whole, by=by)
    assert_close(without(found.to_dict(), "unmatched", "unused", "filled"), expected.to_dict())


def test_class_scores_in_a_list_come_through_a_join():
    labels, chances, _ = classes_sample(500)
    left = pa.table({"id": np.arange(500), "p": list(chances)})
    data = fr.Source(left, join=pa.table({"id": np.arange(500), "y": labels}), on="id")
    assert fr.multiclass("y", "p", data=data).auc() == fr.multiclass(labels, chances).auc()


def test_fill_needs_no_join(tmp_path):
    (path := tmp_path / "d.csv").write_text("label,score,c\n1,0.9,a\n,0.1,\nNA,,a\n1,0.2,a\n")
    data = fr.Source(path, fill={"label": 0, "score": 0.5, "c": "other"})
    found = fr.evaluate("label", "score", data=data, by="c")
    assert (found["score"].auc(), found.filled) == (0.75, 2)
    assert list(found.slices) == [("a",), ("other",)]
    with pytest.raises(fr.InputError, match="lable"):
        fr.curve("label", "score", data=fr.Source(path, fill={"lable": 0}))
    table = pa.table({"label": [1, None], "score": [1, 2]})
    with pytest.raises(fr.InputError, match="cannot be filled with 0.5"):
        fr.curve("label", "score", data=fr.Source(table, fill={"label": 0.5}))


def test_a_fill_belongs_beside_the_join():
    right = fr.Source(pa.table({"id": [1, 2], "label": [None, 1]}), fill={"label": 0})
    data = fr.Source(pa.table({"id": [1, 2], "score": [1, 2]}), join=right, on="id")
    with pytest.raises(fr.InputError, match="beside join="):
        fr.curve("label", "score", data=data)


def test_a_query_that_fails_says_why_and_leaves_nothing(files, tmp_path):
    (spill := tmp_path / "spill").mkdir()
    flags = (*COLUMNS, "--spill-dir", spill)
    assert "syntax error" in cli("eval", "--sql", "selec 1", *flags, code=2).output
    late = "select i % 2 label, if(i < 500000, i, error('no')) score from range(600000) t(i)"
    assert "DuckDB says" in cli("eval", "--sql", late, *flags, code=2).output
    assert "No files" in cli("eval", "--sql", "from 'interrupted.parquet'", *flags, code=2).output
    assert "not both" in cli("eval", files[0], "--sql", "select 1", *flags, code=2).output
    whole = tmp_path / "whole.parquet"
    said = cli("eval", "--sql", f"from '{whole}'", *flags, "--save", whole, code=2).output
    assert "also an input" in said and not list(spill.iterdir())


def test_without_duckdb_the_error_gives_the_install_line(files, monkeypatch):
    monkeypatch.setitem(sys.modules, "duckdb", None)
    for data in ([files[0], "--join", files[1], "--on", "id"], ["--sql", "select 1"]):
        assert 'pip install ".[sql]"' in cli("eval", *data, *COLUMNS, code=2).output


@pytest.mark.parametrize(
    ("left", "right", "matches"),
    [
        ("2", "2.0", True),
        ("2.0", "2", True),
        ("2026-01-01 00:00:01", "2026-01-01T00:00:01.000", True),
        ("2026-01-01 00:00:01.5", "2026-01-01T00:00:01.500", True),
        ("2026-01-01 00:00:01", "2026-01-01T00:00:01.001", False),
        ("02", "2", False),
        (r"\N", r"\N", False),
    ],
)
def test_keys_in_text_on_both_sides(tmp_path, left, right, matches):
    (tmp_path / "l.csv").write_text(f"id,score\nx,0.9\n{left},0.8\ny,0.1\n")
    (tmp_path / "r.csv").write_text(f"id,label\nx,1\n{right},1\n")
    data = fr.Source(tmp_path / "l.csv", join=tmp_path / "r.csv", on="id", fill={"label": 0})
    assert fr.curve("label", "score", data=data).positives == 1 + matches


def test_a_join_that_matches_nothing_is_refused():
    with pytest.raises(fr.InputError, match="No row has a match"):
        joined({"id": ["1"], "score": [1]}, {"id": ["01"], "label": [1]}, fill={"label": 0})


@pytest.mark.parametrize(("label", "fill"), [("label", "right.label"), ("right.label", "label")])
def test_a_fill_finds_its_column_under_either_name(files, label, fill):
    data = fr.Source(files[0], join=files[1], on="id", fill={fill: 0})
    assert fr.curve(label, "score", data=data, missing="drop").auc() == AUC
    table = pa.table({"y": [0, 1, None], "Y": [0, 0, None], "s": [1, 2, 3]})
    assert fr.curve("y", "s", data=fr.Source(table, fill={"Y": 0}), missing="drop").dropped == 1


@pytest.mark.parametrize(
    ("first", "second", "use"),
    [(np.float32([0.3]), [0.3], ("--where", "x <= 0.3")), ([2**53 + 1], [0.5], ("--by", "x"))],
)
def test_drift_that_would_change_the_joined_side_is_refused(files, tmp_path, first, second, use):
    for k, x in enumerate((first, second)):
        write_parquet(tmp_path / "r" / f"{k}.parquet", id=[k], label=[k], x=x)
    flags = ("--join", tmp_path / "r", "--on", "id", "--drop-missing", *use)
    assert "with one type" in cli("eval", files[0], *COLUMNS, *flags, code=2).output
