"""`Rule.to_sql` flags the rows that `predict` does, in real databases.

DuckDB and SQLite always run. `.ci/databases` starts PostgreSQL, MySQL and Spark for the rest.
"""

import math
import os
import sqlite3
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pytest
import sqlglot

import fastroc as fr
from fastroc.results.decisions.rule import Step
from fastroc.results.decisions.sql import DIALECTS

TYPES = {
    "duckdb": {"f4": "float", "f8": "double", "i8": "bigint", "decimal": "decimal(18, 6)"},
    "sqlite": {"f8": "real", "i8": "integer"},
    "postgres": {"f4": "real", "f8": "float8", "i8": "bigint", "decimal": "numeric"},
    "mysql": {"f4": "float", "f8": "double", "i8": "bigint", "decimal": "decimal(18, 6)"},
    "spark": {"f4": "float", "f8": "double", "i8": "bigint", "decimal": "decimal(18, 6)"},
}
HAS_NAN = ("duckdb", "postgres", "spark")


class Database:
    def __init__(self, dialect):
        self.dialect, self.mark = dialect, "?" if dialect in ("duckdb", "sqlite") else "%s"
        port = os.environ.get(f"FASTROC_{dialect.upper()}")
        if dialect in ("duckdb", "sqlite"):
            self.cursor = (duckdb if dialect == "duckdb" else sqlite3).connect(":memory:").cursor()
        elif not port:
            pytest.skip(f"no {dialect}: run .ci/databases")
        elif dialect == "postgres":
            import psycopg

            self.cursor = psycopg.connect(
                host="127.0.0.1", port=port, user="postgres", autocommit=True
            ).cursor()
        elif dialect == "mysql":
            import pymysql

            self.cursor = pymysql.connect(
                host="127.0.0.1", port=int(port), user="root", database="t"
            ).cursor()
        else:
            from tests.helpers import local_spark

            self.spark = local_spark()

    def quoted(self, name):
        mark = "`" if self.dialect in ("mysql", "spark") else '"'
        return mark + name.replace(mark, 2 * mark) + mark

    def fill(self, columns, rows):
        """`columns` maps names to types. A first column, `k`, numbers the rows."""
        schema = ", ".join(f"{self.quoted(n)} {t}" for n, t in {"k": "int", **columns}.items())
        rows = [(k, *row) for k, row in enumerate(rows)]
        if self.dialect == "spark":
            table = self.spark.createDataFrame(rows, schema).coalesce(1).localCheckpoint()
            table.createOrReplaceTempView("t")
            return
        self.cursor.execute("drop table if exists t")
        self.cursor.execute(f"create table t ({schema})")
        if self.dialect == "duckdb":  # It would take a NaN of Python's for null.
            rows = [[v if v == v else "nan" for v in row] for row in rows]
        self.cursor.executemany(
            f"insert into t values ({', '.join([self.mark] * len(rows[0]))})", rows
        )

    def rows(self, query):
        if self.dialect == "spark":
            return [tuple(row) for row in self.spark.sql(query).collect()]
        self.cursor.execute(query)
        return list(self.cursor.fetchall())

    def flagged(self, condition):
        return sorted(k for (k,) in self.rows(f"select k from t where {condition}"))


@pytest.fixture(scope="module", params=TYPES)
def database(request):
    return Database(request.param)


def rule(threshold, model="p", lower=False):
    return fr.Rule((Step(model, threshold),), None, 0.0, 0.0, lower)


def values_of(kind, dialect):
    random = np.random.default_rng(0)
    if kind == "i8":
        return np.array([-3, 0, 1, 2**24 + 1, 2**53, 2**53 + 1, 2**62, 2**62 + 1])
    if kind == "decimal":
        return np.array([0.1, 0.3, 0.7, 0.25, -0.7, 0, 1, *random.random(5).round(6)])
    plain = np.array([0.1, 0.7, -0.7, 0.5, 0, 1, 1e-30, 3e30, *random.random(6)], kind)
    ends = [np.inf, -np.inf] if dialect != "mysql" else []
    return np.array(
        [*plain, *np.nextafter(plain[:4], 9), *np.nextafter(plain[:4], -9), *ends], kind
    )


@pytest.mark.parametrize("kind", ["f4", "f8", "i8", "decimal"])
def test_it_flags_what_predict_flags(database, kind):
    dialect = database.dialect
    if kind not in TYPES[dialect]:
        return
    values = values_of(kind, dialect)
    stored = [Decimal(repr(v)) for v in values.tolist()] if kind == "decimal" else values.tolist()
    holes = [None, math.nan] if dialect in HAS_NAN and kind in ("f4", "f8") else [None]
    database.fill({"p": TYPES[dialect][kind]}, [[value] for value in stored + holes])
    typed = [0.7, 0.1, -0.7, 0.5000000001, 2.5]
    for threshold in [*values.tolist(), *typed]:
        for lower in (False, True):
            one = rule(threshold, lower=lower)
            expected = np.flatnonzero(one.predict(values)).tolist()
            beyond_a_half = 0.5 - threshold if lower else threshold - 0.5
            if dialect == "mysql" and 0 < beyond_a_half < 1e-9:
                with pytest.raises(fr.InputError, match="MySQL cannot tell which"):
                    one.to_sql(dialect)
            else:
                assert database.flagged(one.to_sql(dialect)) == expected, one.to_sql(dialect)
            if kind == "f4" and threshold in typed:  # Only a curve's own rule knows that type.
                one = (
                    fr.curve(np.arange(len(values)) % 2, values, lower=lower, name="p")
                    .at(threshold)
                    .rule
                )
            assert database.flagged(one.to_sql()) == expected, one.to_sql()


def test_a_long_decimal_keeps_its_own_rows(database):
    if database.dialect == "postgres":
        values = np.random.default_rng(1).random(40)
        database.fill({"p": "numeric"}, [[Decimal(repr(v))] for v in values.tolist()])
        for one in map(rule, values.tolist()):
            expected = np.flatnonzero(one.predict(values)).tolist()
            assert (
                database.flagged(one.to_sql())
                == database.flagged(one.to_sql("postgres"))
                == expected
            )


@pytest.mark.parametrize(
    "name",
    ["Score", "new model", 'a"b', "a`b", "a'b; --", "order", "user", "v1.2", "out.p", "p[1]", "é"],
)
def test_any_name_is_a_column(database, name, tmp_path):
    database.fill({name: TYPES[database.dialect]["f8"]}, [[0.25], [0.75]])
    curve = fr.curve("y", name, data=pa.table({"y": [0, 1], name: [0.25, 0.75]}))
    curve.save(tmp_path / "a.tally")
    fr.load(tmp_path / "a.tally").best().rule.save(tmp_path / "rule.json")
    one = fr.Rule.load(tmp_path / "rule.json")
    assert database.flagged(one.to_sql(database.dialect)) == [1]
    assert database.flagged(rule(0.5).to_sql(database.dialect, column=f'"{name}"')) == [1]
    with pytest.raises(fr.InputError, match="dialect="):
        one.to_sql()


def test_an_unknown_name_is_an_error(database):
    database.fill({"p": TYPES[database.dialect]["f8"]}, [[0.25]])
    for condition in (rule(0.5, "No such").to_sql(database.dialect), rule(0.5, "q").to_sql()):
        with pytest.raises(Exception, match="(?i)column|resolved"):
            database.flagged(condition)


def test_lists_structs_and_maps(database):
    dialect, scores = database.dialect, [0.25, 0.75]
    data = pa.table(
        {
            "y": [0, 1],
            "probability": [[1 - p, p] for p in scores],
            "out": [{"p": p} for p in scores],
            "by_class": pa.array(
                [[(1, p), (2, 0.0)] for p in scores], pa.map_(pa.int32(), pa.float64())
            ),
        }
    )
    rules = [
        fr.curve("y", name, data=data).best().rule
        for name in ("probability[1]", "out.p", "by_class[1]")
    ]
    if dialect in ("sqlite", "mysql"):
        with pytest.raises(fr.InputError, match="column="):
            rules[0].to_sql(dialect)
        return
    database.fill({"p": TYPES[dialect]["f8"]}, [[p] for p in scores])
    made = {
        "duckdb": "[1 - p, p] as probability, {'p': p} as out, map {1: p, 2: 0} as by_class",
        "postgres": 'array[1 - p, p] as probability, t as "out"',
        "spark": "array(1 - p, p) as probability, struct(p) as out, map(1, p, 2, 0) as by_class",
    }[dialect]
    for one in rules[: 2 if dialect == "postgres" else 3]:
        assert database.rows(
            f"select k from (select k, {made} from t) n where {one.to_sql(dialect)}"
        ) == [(1,)]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_parses(dialect):
    for one in (rule(0.7, "new model"), rule(2**60), rule(-math.inf), rule(0.1 + 0.2, lower=True)):
        columns = sqlglot.parse_one(one.to_sql(dialect), dialect).find_all(sqlglot.exp.Column)
        assert {column.name for column in columns} == set(one.models)
    with pytest.raises(fr.InputError, match="duckdb"):
        rule(0.5).to_sql("oracle")


TEXTS = [
    "de",
    "DE",
    "de ",
    "",
    "o'clock",
    'a"b',
    "back\\slash",
    "\\",
    "${x}",
    "%s",
    "é",
    "e",
    "a\nb",
    "🙂",
]
KEYS = {
    "text": ("key", [*TEXTS, None], ["unseen", "De"]),
    "i8": ("key", [1, -2, 2**40, None], [7]),
    "f4": ("key:0.1,0.7", [0.05, 0.1, 0.7, None], [0.5, 0.6999999]),
}


@pytest.mark.parametrize("kind", KEYS)
def test_a_rule_set_flags_what_predict_flags(database, kind):
    dialect, (by, seen, unseen) = database.dialect, KEYS[kind]
    types = TYPES[dialect] | {"text": "string" if dialect == "spark" else "text"}
    if kind == "text" and dialect != "postgres":
        seen = [*seen, "a\0b"]
    arrow_type = {"text": pa.string(), "i8": pa.int64(), "f4": pa.float32()}[kind]
    arrow_type = arrow_type if kind in types else pa.float64()
    # Each key's positive has a score of its own, and so each threshold is another.
    scores = [k + half for k in range(len(seen)) for half in (0.0, 0.5)]
    keys = pa.array([key for key in seen for _ in range(2)], arrow_type)
    training = pa.table({"y": [0, 1] * len(seen), "p": scores, "key": keys})
    rules = fr.evaluate("y", "p", by=by, data=training).best()
    rows = [(key, score) for key in seen + unseen for score in scores]
    table = pa.table(
        {"key": pa.array([key for key, _ in rows], arrow_type), "p": [p for _, p in rows]}
    )
    database.fill({"key": types.get(kind, types["f8"]), "p": types["f8"]}, rows)
    flags = rules.predict(table)
    assert len(set(map(bytes, flags.reshape(-1, len(scores))))) >= len(seen)
    assert database.flagged(rules.to_sql(dialect)) == np.flatnonzero(flags).tolist()
    for other in DIALECTS:
        sqlglot.parse_one(rules.to_sql(other), dialect=other)
