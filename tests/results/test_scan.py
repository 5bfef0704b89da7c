"""Bins of numbers as slices, and the scan for weak ones."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn import metrics

import fastroc as fr
from tests import simulation
from tests.helpers import FRAUD, assert_close, cli, cli_json, sample, shrunk

Y, S, W = sample(4000, dtype="f8")
RANDOM = np.random.default_rng(5)
FRAME = pd.DataFrame(
    {
        "y": Y,
        "s": S,
        "old": S + RANDOM.normal(size=4000) / 9,
        "w": W + 0.25,
        "amount": np.where(np.arange(4000) % 50, RANDOM.lognormal(3, 1, 4000).round(1), np.nan),
        "tier": RANDOM.integers(1, 4, 4000),
        "city": RANDOM.choice(["Oslo", "null", "São Paulo", "x" * 100], 4000),
        "new": RANDOM.random(4000) < 0.3,
        "time": np.datetime64("2026-01-05") + RANDOM.integers(0, 60 * 86400, 4000).astype("m8[s]"),
    }
)


def rows_by_slice(by, data=FRAME):
    return {
        key: part.rows for (key,), part in fr.evaluate("y", "s", by=by, data=data).slices.items()
    }


def written(path, frame=FRAME):
    if path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True, date_format="iso", double_precision=15)
    else:
        getattr(frame, f"to_{path.suffix[1:]}")(path, index=False)
    return path


def test_bins_are_closed_on_the_left_and_in_numeric_order():
    amount = FRAME.amount
    assert list(rows_by_slice("amount:9.5,20,100").items()) == [
        ("[-inf, 9.5)", (amount < 9.5).sum()),
        ("[9.5, 20)", ((amount >= 9.5) & (amount < 20)).sum()),
        ("[20, 100)", ((amount >= 20) & (amount < 100)).sum()),
        ("[100, inf]", (amount >= 100).sum()),
        (None, 80),
    ]
    data = {
        "y": [0, 1, 1],
        "s": [1, 2, 3],
        "x": np.array([0.7, 0.6, np.inf], "f4"),
        "x:1": [5, 5, 6],
    }
    assert rows_by_slice("x:0.7", data) == {"[-inf, 0.7)": 1, "[0.7, inf]": 2}
    assert rows_by_slice("x:1", data) == {5: 2, 6: 1}


@pytest.mark.parametrize("name", ["d.parquet", "d.csv", "d.jsonl"])
def test_quantiles_are_exact_and_never_split_a_tie(tmp_path, name):
    values = np.sort(FRAME.amount.dropna())
    edges = [values[len(values) * k // 10] for k in range(1, 10)]
    expected = rows_by_slice("amount:" + ",".join(map(str, edges)))
    path = written(tmp_path / name)
    with shrunk(batch=300, slab=200, spill=True):
        assert list(rows_by_slice("amount:q10", path).items()) == list(expected.items())
    found = cli_json(
        "eval", "-", "--label=y", "--score=s", "--by=amount:q10", input=path.read_bytes()
    )
    assert [one["rows"] for one in found["results"][1:]] == list(expected.values())
    assert rows_by_slice("amount:q10", pa.table(FRAME).to_reader()) == expected
    assert list(rows_by_slice("tier:q100")) == ["[-inf, 2)", "[2, 3)", "[3, inf]"]


@pytest.mark.parametrize(
    ("by", "message"),
    [("amount:9,3", "must rise"), ("amount:q1", "2 to 1,000"), ("city:q4", "not numbers")],
)
def test_bins_that_make_no_sense_are_refused(by, message):
    with pytest.raises(fr.InputError, match=message):
        rows_by_slice(by)


def test_shards_with_other_quantiles_do_not_merge():
    halves = FRAME[:2000], FRAME[2000:]
    merged = fr.merge(fr.evaluate("y", "s", by="amount:9,20,100", data=half) for half in halves)
    assert [key for (key,) in merged.slices] == list(rows_by_slice("amount:9,20,100"))
    with pytest.raises(fr.InputError, match="different quantiles"):
        fr.merge(fr.evaluate("y", "s", by="amount:q4", data=half) for half in halves)


@pytest.mark.parametrize("labels", [None, ["low", "middle", "high", "extreme"]])
def test_the_bins_of_pandas_keep_their_order(labels):
    for bins in (
        pd.cut(FRAME.amount, [0, 5, 10, 100, 9e9], labels=labels),
        pd.qcut(FRAME.amount, 4, labels),
    ):
        counts = bins.value_counts(sort=False)
        expected = [*zip(map(str, counts.index), counts, strict=True), (None, 80)]
        assert list(rows_by_slice("bins", FRAME.assign(bins=bins)).items()) == expected
        for by in (bins, bins.array):
            found = fr.evaluate(Y, S, by=by).slices
            assert [(key, part.rows) for (key,), part in found.items()] == expected


def members(row):
    """Return which rows are in a slice of a scan, going by its name alone."""
    name, values = row["slice"], FRAME[row["column"].removesuffix(":week")]
    if name == "null":
        return values.isna().to_numpy()
    if row["column"] == "time:week":
        start = pd.Timestamp(name)
        return ((values >= start) & (values < start + datetime.timedelta(7))).to_numpy()
    if name[0] == "[":
        low, high = map(float, name[1:-1].split(","))
        return ((values >= low) & (values < high)).to_numpy()
    return (values.astype(str) == name.strip('"')).to_numpy()


OVER = ["amount", "tier", "city", "new", "time"]
ORACLES = {"auc": metrics.roc_auc_score, "average_precision": metrics.average_precision_score}


@pytest.mark.parametrize("metric", ORACLES)
@pytest.mark.parametrize(("baseline", "weight"), [(None, None), (None, "w"), ("old", "w")])
def test_values_and_references_are_exact(metric, baseline, weight):
    found = fr.scan("y", "s", OVER, baseline=baseline, metric=metric, weight=weight, data=FRAME)
    rows, weights = found.table().to_pylist(), FRAME.w if weight else np.ones(4000)
    assert list(rows[0]) == [
        *("column", "slice", "rows", "positives", "value", "reference"),
        *("gap", "low", "high", "p_adjusted", "weak"),
    ]
    assert len(rows) == 11 + 3 + 4 + 2 + 9

    def measured(scores, chosen):
        return ORACLES[metric](Y[chosen], scores[chosen], sample_weight=weights[chosen])

    for row in rows:
        inside = members(row)
        reference = measured(FRAME.old, inside) if baseline else measured(S, ~inside)
        assert row["rows"] == inside.sum() and row["low"] < row["gap"] < row["high"]
        assert (row["value"], row["reference"]) == pytest.approx((measured(S, inside), reference))


@pytest.mark.parametrize("name", ["d.parquet", "d.csv", "d.jsonl"])
def test_every_format_and_budget_gives_one_scan(tmp_path, name):
    expected, path = fr.scan("y", "s", OVER, data=FRAME).to_dict(), written(tmp_path / name)
    with shrunk(batch=700, slab=300, spill=True):
        assert_close(fr.scan("y", "s", OVER, data=path).to_dict(), expected)
    flags = "--label=y", "--score=s", *(f"--over={column}" for column in OVER)
    assert_close(cli_json("scan", "-", *flags, input=path.read_bytes()), expected)
    arrays = fr.scan(FRAME.y, FRAME.s, {column: FRAME[column].to_numpy() for column in OVER})
    assert_close(arrays.to_dict(), expected)


def test_rare_values_are_one_slice_and_small_slices_are_counted():
    shops = np.concatenate([np.arange(250).repeat(np.arange(250) // 50 + 2), np.arange(300, 3300)])
    with shrunk(batch=900, slab=400):
        found = fr.scan(Y, S, {"shop": np.char.add("shop ", shops.astype(str))})
    rows = {row["slice"]: row for row in found.table().to_pylist()}
    assert set(rows) == {"(other)", *(f"shop {k}" for k in range(50, 250))}
    assert rows["(other)"]["rows"] == 3100 and sum(row["rows"] for row in rows.values()) == 4000
    assert found.to_dict()["unjudged"] == 200 and rows["shop 60"]["p_adjusted"] is None
    assert "200 of the slices could not be judged" in fr.summary(found)
    spared = fr.scan("y", "s", "tier", min_positives=2000, data=FRAME)
    assert fr.summary(spared).startswith("No slice could be judged, among 3 slices of 1 column.")


def test_bins_and_periods_can_be_asked_for():
    found = fr.scan("y", "s", ["amount:20", "tier:q2", "time:month"], data=FRAME)
    assert {(one.column, one.slice) for one in found.slices} == {
        *(("amount:20", name) for name in ("[-inf, 20)", "[20, inf]", "null")),
        *(("tier:q2", name) for name in ("[-inf, 2)", "[2, inf]")),
        *(("time:month", f"2026-0{k}-01") for k in (1, 2, 3)),
    }


@pytest.mark.parametrize(
    ("years", "period", "count"),
    [(1, "day", 12), (5, "quarter", 20), (30, "year", 30), (80, "year", 80)],
)
def test_dates_get_days_and_a_long_span_gets_longer_periods(years, period, count):
    months = np.datetime64("1950-01") + np.arange(4000) % (12 * years)
    data = {"y": Y, "s": S, "t": months.astype("M8[D]") + 20}
    found = fr.scan("y", "s", "t", data=data).slices
    assert len(found) == count and {one.column for one in found} == {f"t:{period}"}
    assert {one.slice: one.rows for one in found} == rows_by_slice(f"t:{period}", data)


@pytest.mark.parametrize("distinct", [5, 4000])
@pytest.mark.parametrize("kind", ["ms", "ns", "interval"])
def test_a_duration_is_scanned_as_its_seconds(kind, distinct):
    seconds = (np.arange(4000) % distinct - 2) * 1000.25
    is_null = np.arange(4000) % 97 == 0
    waits = pa.array((1000 * seconds).astype("m8[ms]"), mask=is_null)
    if kind == "interval":  # As DuckDB gives them.
        days, rest = np.divmod(seconds, 86400)
        parts = zip(days.astype(int).tolist(), (rest * 1e9).astype(int).tolist(), strict=True)
        items = [(*divmod(day, 30), nanoseconds) for day, nanoseconds in parts]
        waits = pa.array(items, pa.month_day_nano_interval(), mask=is_null)
    else:
        waits = waits.cast(pa.duration(kind))
    expected = fr.scan(Y, S, {"wait (seconds)": np.where(is_null, np.nan, seconds)})
    with shrunk(batch=700, slab=300):
        found = fr.scan("y", "s", "wait", data=pa.table({"y": Y, "s": S, "wait": waits}))
    assert len(found.slices) == min(distinct, 10) + 1
    assert_close(found.to_dict()["slices"], expected.to_dict()["slices"])


def test_a_time_of_day_is_scanned_as_its_hour():
    found = fr.scan("y", "s", "clock", data=FRAME.assign(clock=FRAME.time.dt.time))
    expected = fr.scan(Y, S, {"clock (hour of day)": FRAME.time.dt.hour})
    assert_close(found.to_dict()["slices"], expected.to_dict()["slices"])


@pytest.mark.parametrize("other", [FRAME.time, FRAME.time - FRAME.time[0]])
def test_numbers_in_one_file_and_times_in_another_are_refused(tmp_path, other):
    written(tmp_path / "a.parquet")
    written(tmp_path / "b.parquet", FRAME.assign(amount=other))
    with pytest.raises(fr.InputError, match="one type"):
        fr.scan("y", "s", "amount", data=tmp_path)


def test_the_output_leads_with_words():
    flags = "--label", "label", "--score", "new_model", "--over", "amount", "--over", "country"
    text = cli("scan", FRAUD, *flags, "--cluster", "user_id").stdout
    assert text.startswith(
        "new_model is weak in 1 of 16 slices of 2 columns.\n  country=BR: auc 0.9069"
    )
    assert cli("scan", FRAUD, *flags[:-2]).stdout.startswith(
        "No slice is clearly weak for new_model, among 10"
    )
    overconfident = np.where(FRAME.tier == 2, S**6, S)  # For a loss, more is weaker.
    found = fr.scan(Y, overconfident, FRAME[["tier", "new"]], baseline=S, metric="log_loss")
    assert found.weak[0].place == "tier=2"


def test_noise_gives_no_weak_slice_and_a_planted_one_comes_first():
    """A few samples of each. bench/simulations.py has the long runs."""
    assert simulation.false_weak_slices(200, 6) <= 1 / 6
    assert simulation.planted_drop_comes_first(20_000, 2) == 1


@pytest.mark.parametrize("sign", [1, -1])
def test_a_column_of_mostly_zeros_is_still_cut(sign):
    random = np.random.default_rng(0)
    labels, is_refund = random.random(8000) < 0.2, random.random(8000) < 0.07
    refund = sign * is_refund * random.lognormal(3, 1, 8000)
    scores = 2 * labels * ~is_refund + random.normal(size=8000)
    (weak,) = fr.scan(labels, scores, {"refund": refund}).weak
    assert weak.rows == is_refund.sum()
    sizes = rows_by_slice("x:q10", {"y": labels, "s": scores, "x": refund}).values()
    assert sorted(sizes) == [is_refund.sum(), (~is_refund).sum()]


def test_a_ratio_is_judged_by_its_distance_from_one():
    random = np.random.default_rng(0)
    chance, part = random.random(9000) / 3, np.arange(9000) % 3
    labels, ratio = random.random(9000) < chance, {"metric": "calibration_ratio"}
    chance *= labels.sum() / chance.sum()
    scores = np.where(part == 0, 0.3, 1.1) * chance
    assert fr.scan(labels, scores, {"part": part}, **ratio).weak[0].place == "part=0"
    for times, verdict in (0.3, "worse"), (1 / 1.3, "unclear"), (0.95, "better"), (2, "worse"):
        assert fr.compare(labels, times * chance, 1.3 * chance, **ratio).verdict == verdict


def test_a_scan_that_any_model_would_fail_is_refused():
    with pytest.raises(fr.InputError, match="Give a share"):
        fr.scan("y", "s", "tier", metric="precision@top=500", data=FRAME)
    with pytest.raises(fr.InputError, match="its own scores"):
        fr.scan("y", "s", ["tier", "s"], data=FRAME)
    assert fr.scan("y", "s", "tier", baseline="old", metric="precision@top=500", data=FRAME).slices


def test_maps_of_classes_are_sliced_by_maps():
    scores = RANDOM.dirichlet([1, 1, 1], (6, 5, 5))
    labels, part = RANDOM.integers(0, 3, (6, 5, 5)), RANDOM.integers(0, 2, (6, 5, 5))
    found = fr.multiclass(labels, np.moveaxis(scores, -1, 1), by=part).slices[1,].auc()
    expected = metrics.roc_auc_score(labels[part == 1], scores[part == 1], multi_class="ovr")
    assert found == pytest.approx(expected)


def test_files_that_store_a_number_in_two_widths_give_one_scan(tmp_path):
    frame = FRAME.assign(amount=FRAME.amount - 30)
    narrow = frame[:2000].astype({"amount": "f4"})
    written(tmp_path / "a.parquet", narrow)
    written(tmp_path / "b.parquet", frame[2000:])
    whole = pd.concat([narrow.astype({"amount": "f8"}), frame[2000:]])
    with shrunk(batch=300, slab=200, spill=True):
        found = fr.scan("y", "s", "amount", data=tmp_path).table()
    expected = fr.scan("y", "s", "amount", data=whole).table()
    assert found.select(["slice", "rows", "value"]) == expected.select(["slice", "rows", "value"])
