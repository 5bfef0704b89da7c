"""Arrays, frames and streams, and the errors for bad ones."""

import datetime
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastroc as fr
from tests.helpers import shrunk

LABELS, SCORES, AUC = [1, 0, 1, 0, 0], [0.75, 0.5, 0.5, 0.25, 1.0], 3.5 / 6
WORDS = ["yes" if label else "no" for label in LABELS]


@pytest.mark.parametrize(
    "wrap",
    [
        list,
        tuple,
        pd.Series,
        pytest.param(pl.Series, id="polars"),
        lambda v: pd.Series(v).convert_dtypes(),
        lambda v: pd.Series(v, dtype="category"),
        lambda v: pd.Series(v, dtype=object),
        lambda v: pa.array([None, *v])[1:],
        lambda v: pa.chunked_array([v[:2], v[2:]]),
        lambda v: np.array(v)[:, None],
        lambda v: np.ma.array(v),
    ],
)
def test_array_likes(wrap):
    assert fr.curve(wrap(LABELS), wrap(SCORES)).auc() == AUC
    assert fr.curve(wrap(WORDS), wrap(SCORES), positive="yes").auc() == AUC


@pytest.mark.parametrize(
    "wrap",
    [
        dict,
        pd.DataFrame,
        pytest.param(pl.DataFrame, id="polars"),
        pa.table,
        lambda d: pa.table(d).to_reader(2),
        lambda d: duckdb.from_arrow(pa.table(d)),
    ],
)
def test_tables(wrap):
    assert fr.curve("y", "s", data=wrap({"y": WORDS, "s": SCORES}), positive="yes").auc() == AUC
    source = fr.Source(wrap({"y": WORDS, "s": SCORES}), where=[("s", "<", 1), ("y", "!=", "maybe")])
    assert fr.curve("y", "s", data=source, positive="yes").auc() == 3.5 / 4


@pytest.mark.parametrize(
    ("yes", "no"),
    [(True, False), (1, -1), (1.0, 0.0), ("TRUE", "false"), ("1", "0"), (Decimal(1), Decimal(0))],
)
def test_labels_that_need_no_positive(yes, no):
    assert fr.curve([yes if label else no for label in LABELS], SCORES).auc() == AUC


def test_unused_categories_and_odd_booleans():
    labels = pd.Categorical(WORDS, categories=["maybe", "yes", "never", "no"])
    assert fr.curve(pd.Series(labels), SCORES, positive="yes").auc() == AUC
    assert fr.curve(np.array([255, 0, 1, 0, 0], "u1").view(bool), np.array(SCORES)).auc() == AUC


@pytest.mark.parametrize(
    ("labels", "scores", "options", "message"),
    [
        ([0, 1, 1], [0.1, 0.2, np.nan], {}, 'score column has NaN at row 2.*missing="drop"'),
        (np.array([0, 1]), np.array([np.nan, 1], "f2"), {}, "NaN at row 0"),
        ([0, None], [0.1, 0.2], {}, "label column has a missing value .null. at row 1"),
        (["a", float("nan")], [0.1, 0.2], {"positive": "a"}, "missing value"),
        ([0, 1], np.ma.array([0.1, 0.2], mask=[0, 1]), {}, "missing value"),
        ([0, 1], [0.1, 0.2], {"weight": [1, -2]}, "negative value, -2.0, at row 1"),
        ([0, 1], [0.1, 0.2], {"weight": [np.inf, 1], "missing": "drop"}, "infinite"),
        ([0, 1], [0.1, 0.2], {"weight": [1e-200, 1e-200]}, "Multiply"),
        ([0, 1, 0, 2], [1, 2, 3, 4], {}, "third value, 2, at row 3"),
        ([-1, 1, 0], [1, 2, 3], {}, "third value, 0, at row 2"),
        ([1, 2], [1, 2], {}, "positive="),
        (["cat", "dog"], [1, 2], {"positive": "cow"}, "'cow' is neither"),
        ([0, 1, 1], [1, 2], {}, "3 rows but the score column has 2"),
        ([], [], {}, "no rows"),
        ([0], [np.nan], {"missing": "drop"}, "no rows.*missing"),
        ([0, 1], [[0.9, 0.1], [0.2, 0.8]], {}, r"p\[:, 1\]"),
        ([0, 1], ["a", "b"], {}, "not numbers"),
        ([0, 1], [1j, 2j], {}, "numbers"),
        ([0, 1], [0.5, 2**60 + 1], {}, "one type"),
        ("y", "s", {}, "data="),
        ([0, 1], "s", {"data": {"s": [1, 2]}}, "column name"),
        ("y", "scroe", {"data": pa.table({"y": [0], "score": [1]})}, "Did you mean 'score'"),
        ("y", "s", {"data": 3}, "cannot be"),
        ([0, 1], [1, 2], {"missing": "skip"}, "missing must be"),
    ],
)
def test_bad_input(labels, scores, options, message):
    with pytest.raises(fr.InputError, match=message):
        fr.curve(labels, scores, **options)


def test_the_first_bad_row_is_named_on_any_number_of_threads():
    labels, scores = np.arange(500) % 2, np.ones(500)
    scores[[301, 317, 480]], odd = np.nan, np.where(np.arange(500) >= 222, 2 * labels, labels)
    with shrunk():
        for threads in (1, 4, 4, 4):
            with pytest.raises(fr.InputError, match="row 301 "):
                fr.curve(labels, scores, engine=fr.Engine(threads=threads))
            with pytest.raises(fr.InputError, match="third value, 2, at row 223 "):
                fr.curve(odd, labels, engine=fr.Engine(threads=threads))


def test_dropping_counts_each_row_once():
    curve = fr.curve(
        [*LABELS, None, 1, 0],
        [*SCORES, np.nan, 1, None],
        weight=[1] * 6 + [np.nan, 1],
        missing="drop",
    )
    assert (curve.rows, curve.dropped, curve.auc()) == (5, 3, AUC)


def test_slices_of_dates_and_floats():
    days = [datetime.date(2026, 1, k) for k in (2, 2, 1, 1, 1)]
    result = fr.evaluate(LABELS, SCORES, by={"day": days, "x": [0.0, -0.0, np.nan, np.nan, None]})
    assert list(result.slices) == [(days[2], None), (days[0], 0.0)]


@pytest.mark.parametrize("wrap", [dict, fr.Source])
def test_a_dict_takes_the_same_columns_however_it_is_read(wrap):
    pairs = np.ma.array(np.c_[SCORES, SCORES], mask=np.arange(10) == 9)
    data = {0: LABELS, 1: SCORES, "words": [*WORDS[:4], np.nan], "pairs": pairs, "unused": [7]}
    data["bins"] = pd.cut(np.array(SCORES), [0, 0.6, 1])
    assert fr.curve("0", "1", data=wrap(data)).auc() == AUC
    for label, score, more in [("words", "1", {"positive": "yes"}), ("0", "pairs[1]", {})]:
        assert fr.curve(label, score, data=wrap(data), missing="drop", **more).auc() == 3.5 / 4
    assert [
        part.rows for part in fr.evaluate("0", "1", by="bins", data=wrap(data)).slices.values()
    ] == [3, 2]


@pytest.mark.parametrize("wrap", [dict, fr.Source])
@pytest.mark.parametrize("kind", [pd.array, pd.Index])
def test_integers_with_a_null_stay_exact_outside_a_series(wrap, kind):
    large = kind([2**60, 2**60 + 1, None, 2, 2], dtype="Int64")
    slices = fr.evaluate("y", "s", by="n", data=wrap({"y": LABELS, "s": SCORES, "n": large})).slices
    assert list(slices) == [(2,), (2**60,), (2**60 + 1,), (None,)]


def test_an_ordered_column_keeps_its_order_in_parquet_and_in_a_merge(tmp_path):
    sizes = pd.cut(SCORES, [0, 0.3, 0.8, 1], labels=["low", "mid", "high"])
    frame = pd.DataFrame({"y": LABELS, "s": SCORES, "size": sizes})
    frame.to_parquet(tmp_path / "a.parquet")
    parts = [fr.evaluate("y", "s", by="size", data=d) for d in (frame[:2], tmp_path / "a.parquet")]
    for result in (parts[1], fr.merge(parts)):
        assert list(result.slices) == [("low",), ("mid",), ("high",)]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_an_ordered_column_keeps_its_order_through_a_fill_and_a_join(library):
    sizes = pd.Categorical(["low", "high", None, "mid", "low"], ["low", "mid", "high"], True)
    frame = pd.DataFrame({"id": range(5), "y": LABELS, "s": SCORES, "size": sizes})
    if library == "polars":
        frame = pl.from_pandas(frame).cast({"size": pl.Enum(sizes.categories)})
    joined = {"join": frame[["id", "size"]], "on": "id"}
    for source, last in [
        (fr.Source(frame, fill={"size": "low"}), []),
        (fr.Source(frame, fill={"size": "absent"}), ["absent"]),
        (fr.Source(frame[["id", "y", "s"]], **joined), [None]),
        (fr.Source(frame[["id", "y", "s"]], **joined, fill={"size": "absent"}), ["absent"]),
    ]:
        slices = fr.evaluate("y", "s", by="size", data=source).slices
        assert [size for (size,) in slices] == ["low", "mid", "high", *last]


def test_a_dict_may_have_a_fill_for_a_column_that_is_not_read():
    data = {"y": LABELS, "s": SCORES, "unread": [None, 1, 1, 1, 1]}
    assert fr.curve("y", "s", data=fr.Source(data, fill={"unread": 0})).auc() == AUC
    with pytest.raises(fr.InputError, match="absent"):
        fr.curve("y", "s", data=fr.Source(data, fill={"absent": 0}))
