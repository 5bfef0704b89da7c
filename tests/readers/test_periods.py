"""Slices by period, against Python's own calendar."""

import datetime as dt
from collections import Counter
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.csv as pacsv
import pytest

import fastroc as fr
from tests.helpers import cli, cli_json, write_parquet

PERIODS = "hour", "day", "week", "month", "quarter", "year"


def start_of(moment, period):
    if moment is None:
        return None
    day = dt.date(moment.year, moment.month, moment.day)
    return {
        "hour": f"{day}T{getattr(moment, 'hour', 0):02}:00",
        "day": str(day),
        "week": str(day - dt.timedelta(day.weekday())),
        "month": str(day.replace(day=1)),
        "quarter": str(day.replace(month=day.month - (day.month - 1) % 3, day=1)),
        "year": str(day.replace(month=1, day=1)),
    }[period]


def rows_by(data, by):
    return {
        key: models.rows
        for (key,), models in fr.evaluate("y", "s", by=by, data=data).slices.items()
    }


def table_of(times):
    return pa.table({"y": np.arange(len(times)) % 2, "s": np.arange(len(times)), "ts": times})


@pytest.mark.parametrize("period", PERIODS)
@pytest.mark.parametrize(
    ("zone", "around", "unit"),
    [
        (None, "1969-12-31", "ns"),
        ("UTC", "2024-02-29", "s"),
        ("Asia/Kathmandu", "2026-01-01", "ms"),
        ("America/Sao_Paulo", "2018-11-04", "us"),  # A day without a midnight.
        ("America/St_Johns", "2010-11-07", "us"),  # Clocks went back at 00:01.
        ("Africa/Monrovia", "1971-06-01", "s"),  # 44.5 minutes behind UTC.
    ],
)
def test_times_fall_in_the_periods_of_their_own_zone(period, zone, around, unit):
    middle = dt.datetime.fromisoformat(around).replace(tzinfo=dt.UTC)
    moments = [middle + dt.timedelta(seconds=s) for s in range(-200_000, 200_000, 397)]
    local = [m.astimezone(ZoneInfo(zone)) if zone else m.replace(tzinfo=None) for m in moments]
    want = Counter(start_of(moment, period) for moment in [None, *local])
    assert (
        rows_by(table_of(pa.array([None, *moments], pa.timestamp(unit, zone))), f"ts:{period}")
        == want
    )
    assert rows_by(table_of([" ", *(m.isoformat() for m in local)]), f"ts:{period}") == want


@pytest.mark.parametrize("period", PERIODS)
def test_dates_of_every_century_in_every_format(period, tmp_path):
    days = [dt.date(1, 1, 1) + dt.timedelta(k) for k in range(0, 3_652_000, 9973)]
    days += [dt.date(2000, 2, 29), dt.date(2100, 2, 28), dt.date(2026, 12, 31)]
    table, want = table_of(days), Counter(start_of(day, period) for day in days)
    pacsv.write_csv(table, tmp_path / "d.csv")
    table_of(list(map(str, days))).to_pandas().to_json(
        tmp_path / "d.jsonl", orient="records", lines=True
    )
    nested = table.set_column(2, "ts", pa.array([{"at": day} for day in days]))
    assert rows_by(nested, f"ts.at:{period}") == want
    for data in (
        table.to_pydict(),
        table.set_column(2, "ts", table["ts"].cast(pa.date64())),
        write_parquet(tmp_path / "d.parquet", **table.to_pydict()),
        tmp_path / "d.csv",
        tmp_path / "d.jsonl",
    ):
        assert rows_by(data, f"ts:{period}") == want


def test_partitions_names_and_saved_files(tmp_path):
    for day in ("2026-01-04", "2026-01-05", "2026-01-11"):
        write_parquet(tmp_path / "in" / f"dt={day}" / "0.parquet", y=[0, 1], s=[1, 2])
    flags = "--label", "y", "--score", "s", "--by", "dt:week", "--save-all", tmp_path / "a.tally"
    found = cli_json("eval", tmp_path / "in", *flags)["results"]
    assert [(entry["slice"], entry["rows"]) for entry in found[1:]] == [
        ({"dt:week": "2025-12-29"}, 2),
        ({"dt:week": "2026-01-05"}, 4),
    ]
    assert "dt:week=2026-01-05" in cli("eval", tmp_path / "a.tally").stdout
    named = table_of(["2026-01-04"] * 2).append_column("ts:day", pa.array(["a", "b"]))
    assert rows_by(named, "ts:day") == {"a": 1, "b": 1}


@pytest.mark.parametrize(
    "cell",
    [
        "2026-02-29",
        "2026-13-01",
        "01/02/2026",
        "2026-01-05T24:00",
        "2026-01-05 09:00 PM",
        "2026-01-051",
    ],
)
def test_text_that_is_no_iso_date_is_refused(cell):
    with pytest.raises(fr.InputError, match="no ISO date, at row 2"):
        rows_by(table_of(["2026-01-05", None, cell]), "ts:day")


def test_other_types_and_periods_are_refused():
    with pytest.raises(fr.InputError, match="int64, not times"):
        rows_by(table_of([1, 2]), "ts:day")
    with pytest.raises(fr.InputError, match="one of 'hour', 'day', 'week', 'month'"):
        rows_by(table_of(["2026-01-05"] * 2), "ts:decade")
