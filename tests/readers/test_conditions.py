"""Conditions are exact, and mean the same whatever the rows come in."""

import operator
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.csv as pacsv
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastroc as fr
from tests.helpers import FRAUD, assert_close, classes_sample, cli, cli_json

OPS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le}
OPS |= {">": operator.gt, ">=": operator.ge}


def table_of(values):
    count = len(values)
    return pa.table({"label": np.ones(count, int), "score": np.arange(count), "v": values})


def kept(data, *where, **options):
    source = fr.Source(data, where=[("v", op, value) for op, value in where], **options)
    try:
        return sorted(map(int, fr.curve("label", "score", data=source).counts().thresholds))
    except fr.InputError as error:
        assert "no rows" in str(error)
        return []


def as_time(ticks):
    return str(np.datetime64(1_767_225_600 * 10**9 + ticks, "ns"))


# Each has a column's type, and how a whole number becomes a value of it, as text.
KINDS = {
    "int64": (pa.int64(), lambda k: str(2**62 + k)),
    "large decimal": (pa.decimal128(30, 2), lambda k: str(10**17 + Decimal(k) / 100)),
    "wide decimal": (pa.decimal128(38, 0), lambda k: str(10**25 + k)),
    "money": (pa.decimal128(9, 2), lambda k: str(Decimal(k) / 100)),
    "float": (pa.float64(), lambda k: repr(k / 10)),
    "nanoseconds": (pa.timestamp("ns"), as_time),
    "zoned": (pa.timestamp("ns", "Asia/Tokyo"), lambda k: as_time(k * 999) + "Z"),
    "date": (pa.date32(), lambda k: str(np.datetime64("2026-01-01") + k)),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("conditions")


@given(
    st.sampled_from(list(KINDS)),
    st.lists(st.integers(-3, 3), min_size=1, max_size=8),
    st.integers(-4, 4),
    st.sampled_from(list(OPS)),
)
def test_conditions_are_exact_in_a_table_parquet_and_csv(folder, kind, steps, step, op):
    type_, spelt = KINDS[kind]
    table = table_of(pa.array(list(map(spelt, steps))).cast(type_))
    pq.write_table(table, folder / "d.parquet", row_group_size=2)
    pacsv.write_csv(table, folder / "d.csv")
    for data in (table, folder / "d.parquet", folder / "d.csv"):
        assert kept(data, (op, spelt(step))) == [k for k, v in enumerate(steps) if OPS[op](v, step)]
        assert kept(data, ("==", spelt(step))) == kept(
            data, (">=", spelt(step)), ("<=", spelt(step))
        )


def test_values_between_those_of_a_type_and_beyond_it():
    table = table_of(pa.array([2**53, 2**53 + 1, 2**53 + 2]))
    assert (
        kept(table, ("==", "9007199254740993.0")) == kept(table, ("==", Decimal(2**53 + 1))) == [1]
    )
    assert kept(table, (">", "9007199254740992.5")) == [1, 2]
    assert kept(table, ("<", "inf"), (">", -1e30), ("!=", 0.5)) == [0, 1, 2]
    cents = table_of(pa.array([Decimal("0.10"), None, Decimal("0.11")]))
    assert [kept(cents, (op, 0.105)) for op in ("==", "<", ">=")] == [[], [0], [2]]
    assert kept(cents, ("==", 0.1)) == [0] and kept(cents, ("<", 10**40), (">", "-inf")) == [0, 2]
    times = table_of(pa.array([as_time(1), as_time(2)]).cast(pa.timestamp("ns")))
    assert kept(times, ("==", np.datetime64(as_time(2)))) == [1]
    assert kept(times, ("<", "9999-12-31")) == [0, 1]


def test_decimal_commas_and_percents(tmp_path):
    cells = ["1.000", "1", "50%", "0,5", "2,25"]
    (path := tmp_path / "d.csv").write_text(
        "label;score;v\n" + "".join(f"1;{k};{v}\n" for k, v in enumerate(cells))
    )
    assert kept(path, ("==", 1), decimal=",") == [1]
    assert kept(path, ("==", "1.000"), decimal=",") == [1]
    assert kept(path, ("!=", 0.5), decimal=",") == [0, 1, 4]


def test_times_as_warehouses_write_them(tmp_path):
    texts = [
        "2026-01-30 23:30:00.000 -0800",
        "2026-01-31 00:00:00.000 -0800",
        "2026-01-31 09:00:00 UTC",
    ]
    utc = pa.array(["2026-01-31T07:30Z", "2026-01-31T08:00Z", "2026-01-31T09:00Z"])
    zoned = table_of(utc.cast(pa.timestamp("us", "America/Los_Angeles")))
    pq.write_table(zoned, tmp_path / "d.parquet", row_group_size=1)
    pacsv.write_csv(table_of(texts), tmp_path / "d.csv")
    for data in (zoned, tmp_path / "d.parquet", tmp_path / "d.csv"):
        assert kept(data, (">=", "2026-01-31")) == [1, 2]
        assert kept(data, ("==", "2026-01-31 08:00:00 UTC")) == [1]
        assert kept(data, ("<", "2026-01-31 01:00:00.000 -0800")) == [0, 1]
    naive = table_of(pa.array([0], pa.timestamp("s")))
    with pytest.raises(fr.InputError, match="no zone.*Leave the zone out"):
        fr.curve("label", "score", data=fr.Source(naive, where=[("v", ">", "2026-01-31T09:30Z")]))
    assert kept(naive, ("<", "2026-01-31T09:30")) == [0]


def test_or_is_not_advised_to_become_and():
    flags = "eval", FRAUD, "--label", "label", "--score", "new_model", "--where"
    advice = cli(*flags, "a == 1 or b == 2", code=2).stderr
    assert "country in DE,FR" in advice and "its own --where" not in advice
    assert "its own --where" in cli(*flags, "a == 1 and b == 2", code=2).stderr


COMMANDS = [
    "eval --label y0 --score p0 --score p1 --by g --group id --level 0.9",
    "threshold --label y0 --score p0 --score p1 --max-fpr 0.2",
    "compare --label y0 --score p0 --baseline p1 --cluster id",
    "check --label y0 --score p0 --baseline p1 --by g --require delta.auc.low>=-1",
    "confusion --label y0 --predicted y1",
    "multiclass --label c --score p0 --score p1 --score p2",
    "multilabel --label y0 --label y1 --score p0 --score p1",
    "multioutput --label c --label y0 --predicted guess --predicted y1",
    "multioutput --label c --predicted guess",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_pipe_csv_and_parquet_agree(command, tmp_path):
    count = 9000  # More than is read ahead to find the header.
    labels, chances, tags = classes_sample(count)
    columns = {"c": labels, "guess": chances.argmax(1), "id": np.arange(count) % 70}
    columns |= {f"p{k}": chances[:, k] for k in range(3)} | {
        f"y{k}": 1 * tags[:, k] for k in range(2)
    }
    table = pa.table(columns | {"g": np.array(["a", "b", "c"])[np.arange(count) % 3]})
    pq.write_table(table, tmp_path / "d.parquet")
    pacsv.write_csv(table, tmp_path / "d.csv")
    name, *flags = [*command.split(), "--where", "p2 >= -1.5", "--where", "g != c"]
    expected = cli_json(name, tmp_path / "d.parquet", *flags)
    assert_close(cli_json(name, tmp_path / "d.csv", *flags), expected)
    for path in tmp_path.iterdir():
        assert_close(cli_json(name, "-", *flags, input=path.read_bytes()), expected)


def test_list_columns_come_through_a_pipe_too(tmp_path):
    pq.write_table(
        pa.table({"y": [[0, 1], [1, 1]], "p": [[0, 1], [1, 0]]}), path := tmp_path / "d.parquet"
    )
    flags = "--label", "y", "--predicted", "p"
    found = cli_json("multioutput", "-", *flags, input=path.read_bytes())
    assert found == cli_json("multioutput", path, *flags) and found["exact_match"] == 0.5


def test_values_that_no_column_holds_match_nothing_or_are_refused(tmp_path):
    def table(values):
        return pa.table({"label": [0, 1], "score": [0, 1], "v": values})

    pq.write_table(table([Decimal("1.5"), Decimal("2.5")]), path := tmp_path / "a.parquet")
    assert kept(path, ("<", float("nan"))) == kept(path, ("==", float("nan"))) == []
    pq.write_table(table([1.5, 2.5]), path)
    (text := tmp_path / "a.csv").write_text("label,score,v\n0,0,1\n1,1,2\n")
    for data, value in ((path, 10**400), (text, 10**400), (table([b"\xff", b"a"]), 1)):
        with pytest.raises(fr.InputError, match="compares"):
            fr.curve("label", "score", data=fr.Source(data, where=[("v", ">=", value)]))
