"""Thresholds as SQL. sqlglot quotes and indexes; what is ours is how each database compares."""

import functools
import math
import re
import sys
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from sqlglot import Dialect, exp

from fastroc._text import listing, quoted
from fastroc.columns.bins import are_bins, is_binning, span_of
from fastroc.columns.order import ScoreOrder, comparator, flag_everything
from fastroc.columns.slices import SliceKey
from fastroc.errors import InputError
from fastroc.folds.arguments import choice
from fastroc.readers.names import Path, path_in

DIALECTS = ("duckdb", "sqlite", "postgres", "mysql", "spark", "bigquery", "snowflake", "trino")

_NAN_IS_HIGHEST = (None, "duckdb", "postgres", "spark", "snowflake")
_NOT_NESTED = ("sqlite", "mysql")
_NO_DOUBLE_LITERALS = ("postgres", "snowflake")  # There, even 1e-1 is a decimal.
# Whether a column holds float32. The others have no such type. MySQL can only show it: such a
# value prints with six digits.
_IS_FLOAT32 = {
    "duckdb": "TYPEOF({0}) = 'FLOAT'",
    "mysql": "CAST({0} AS CHAR) + 0 <> {0}",
    "postgres": "CAST(PG_TYPEOF({0}) AS TEXT) = 'real'",
    "spark": "TYPEOF({0}) = 'float'",
    "trino": "TYPEOF({0}) = 'real'",
}
# Without a dialect these would be read as functions, or as values, wherever they stand.
_BARE_FUNCTIONS = r"user|rowid|oid|sysdate|localtime(stamp)?|(current|session|system|utc)_\w+"


def check_dialect(dialect: str | None) -> None:
    """Refuse a dialect that is not known."""
    choice("dialect", dialect, (*DIALECTS, None))


def path_of(column: str) -> Path:
    """Read a name that a user gives."""
    if not isinstance(column, str) or not column:
        raise InputError(f"column must be a name, not {quoted(column)}.")
    return (column[1:-1],) if re.fullmatch(r'".+"', column, re.S) else path_in(column)


def reference(path: Path, dialect: str | None) -> str:
    """Return the SQL that names a column, or a value inside one."""
    root, *steps = path
    name = str(root)
    if dialect is None and (steps or not _is_plain(name)):
        raise InputError(
            f"Databases differ in how they {'reach inside' if steps else 'quote'} {quoted(name)}. "
            f"Name yours with dialect=, which is one of {listing(DIALECTS)}."
        )
    if steps and dialect in _NOT_NESTED:
        raise InputError(
            f"{dialect} has no lists or structs, such as {quoted(name)}. Name the column that "
            "holds these values there, with column=."
        )
    if dialect is None:
        return name
    value: exp.Expr = exp.column(_identifier(name))
    for step in steps:
        if isinstance(step, int):  # It counts from 0, and sqlglot adds the dialect's own offset.
            value = exp.Bracket(this=value, expressions=[exp.Literal.number(step)], offset=0)
        elif dialect == "postgres":
            value = exp.Dot(this=exp.Paren(this=value), expression=_identifier(step))
        elif dialect == "bigquery" or (dialect == "trino" and step.isidentifier()):
            value = exp.Dot(this=value, expression=_identifier(step))
        else:  # This picks a struct's field and a map's key alike.
            value = exp.Bracket(this=value, expressions=[exp.Literal.string(step)])
    # SQLite takes an unknown name in double quotes for text, but refuses one in backticks.
    return value.sql("mysql" if dialect == "sqlite" else dialect)


def flagging(path: Path, threshold: float, lower: bool, dialect: str | None) -> str:
    """Return the condition. A rule does not know its column's type, so this must suit them all."""
    column = reference(path, dialect)
    if abs(threshold) > sys.float_info.max:  # An integer can be too large for `float`.
        threshold = math.inf if threshold > 0 else -math.inf
    if threshold == flag_everything(lower):
        return f"({column} <= 0 OR -1e0 * {column} <= 0)"  # Any number, but not NaN.
    test = _comparison(column, threshold, lower, dialect)
    if lower or dialect not in _NAN_IS_HIGHEST:
        return test
    # NaN stays the highest when it is negated, and no score that was flagged does.
    most = _doubles(min(max(-2 * threshold, 1), sys.float_info.max), dialect)[0]
    return f"({test} AND -1e0 * {column} <= {most})"


def slice_conditions(
    columns: Mapping[str, Path], keys: Sequence[SliceKey], dialect: str | None
) -> dict[SliceKey, str]:
    """Return the condition that picks the rows of each slice, unless no row could be in it."""
    tests = [
        {value: _is_value(path, value, values, name, dialect) for value in values}
        for (name, path), values in zip(columns.items(), zip(*keys, strict=True), strict=True)
    ]
    found = {key: [test[value] for test, value in zip(tests, key, strict=True)] for key in keys}
    return {key: " AND ".join(parts) for key, parts in found.items() if all(parts)}


def _is_value(path: Path, value: Any, values: Sequence[Any], name: str, dialect: str | None) -> str:
    column = reference(path, dialect)
    is_binned = is_binning(name.rpartition(":")[2]) and are_bins(values)
    if value is None and (is_binned or any(type(other) in (int, float) for other in values)):
        is_number = flagging(path, -math.inf, False, dialect)  # NaN is null too.
        return f"CASE WHEN {is_number} THEN 0 ELSE 1 END = 1"
    if value is None:
        return f"{column} IS NULL"
    if is_binned and (span := span_of(value)):
        above, beyond = (flagging(path, end, False, dialect) for end in span)
        return above if span[1] == math.inf else f"{above} AND NOT ({beyond})"
    if isinstance(value, int | float):
        return f"{column} = {str(value).upper() if isinstance(value, bool) else int(value)}"
    if dialect is None:
        raise InputError(
            f"Databases differ in how they compare {quoted(value)}. Name yours with dialect=, "
            f"which is one of {listing(DIALECTS)}."
        )
    if not isinstance(value, str):  # A date.
        return f"{column} = '{value}'" if dialect == "sqlite" else f"{column} = DATE '{value}'"
    if dialect == "mysql":  # It would ignore letter case, accents and spaces at the end.
        return f"CAST(CONVERT({column} USING utf8mb4) AS BINARY) = X'{value.encode().hex()}'"
    return "" if "\0" in value and dialect == "postgres" else f"{column} = {_text(value, dialect)}"


def _text(value: str, dialect: str) -> str:
    """Spell out by number what a database's settings, or its variables, could change."""
    pieces = []
    for k, piece in enumerate(re.split(r"([\0-\x1f\\$])", value)):
        if k % 2:  # The characters that it was split at.
            pieces.append(exp.Chr(expressions=[exp.Literal.number(ord(piece))]).sql(dialect))
        elif piece or not value:
            pieces.append(exp.Literal.string(piece).sql(dialect))
    return pieces[0] if len(pieces) == 1 else f"({' || '.join(pieces)})"


def _comparison(column: str, threshold: float, lower: bool, dialect: str | None) -> str:
    sign = comparator(lower)
    if math.isinf(threshold):  # SQL has no infinite literal.
        edge = _doubles(-sys.float_info.max if lower else sys.float_info.max, dialect)[0]
        return f"{column} {sign.removesuffix('=')} {edge}"

    spellings = _doubles(threshold, dialect)
    if len(spellings) > 1 and (Decimal(spellings[0]) >= Decimal(spellings[1])) == lower:
        del spellings[1]  # The first flags all that it does.
    tests = [f"{column} {sign} {number}" for number in spellings]
    if threshold == int(threshold) and abs(threshold) <= 2**64:
        as_integer = f"{column} {sign} {int(threshold)}"
        if abs(threshold) <= 2**24 or float(threshold) != threshold:
            return as_integer
        # Each rounds one kind of column, and would let too much by.
        as_double = tests[0] if dialect in _NO_DOUBLE_LITERALS else f"{as_integer}e0"
        tests = [f"({as_integer} AND {as_double})"]

    rounded = float(ScoreOrder(np.dtype("f4")).nearest(threshold))
    is_left_out = rounded > threshold if lower else rounded < threshold
    if is_left_out and math.isfinite(rounded) and dialect in _IS_FLOAT32:
        if dialect == "mysql" and float(f"{rounded:.6g}") == rounded:
            raise InputError(
                f"The threshold {threshold!r} flags {rounded!r} in a FLOAT column but not in a "
                "DOUBLE one, and MySQL cannot tell which it has. Use the threshold "
                f"{rounded!r}, or one further from it."
            )
        number = _doubles(rounded, dialect)[0]
        tests.append(f"({column} {sign} {number} AND {_IS_FLOAT32[dialect].format(column)})")
    return tests[0] if len(tests) == 1 else f"({' OR '.join(tests)})"


def _doubles(number: float, dialect: str | None) -> list[str]:
    """Spell a double. Where no one spelling suits every database, give two.

    SQLite may misread the last bit of the shortest, and in PostgreSQL a decimal column that holds
    the shortest is not equal to the longest.
    """
    shortest = np.format_float_scientific(float(number), trim="0", exp_digits=1)
    longest = f"{number:.17e}"
    if dialect in _NO_DOUBLE_LITERALS:
        return [f"CAST({shortest} AS DOUBLE PRECISION)"]
    if re.fullmatch(r"-?[\d.]{1,16}", plain := repr(float(number))):  # Too short to misread.
        return [f"{plain}e0"]
    if abs(number) == sys.float_info.max:  # Spark takes the longest for out of range.
        return [shortest]
    if dialect == "sqlite":
        return [longest]
    return [longest, shortest] if dialect is None else [shortest]


def _identifier(name: str) -> exp.Identifier:
    return exp.to_identifier(name, quoted=not _is_plain(name))


def _is_plain(name: str) -> bool:
    """Say whether every database takes a name, without quotes, for that of a column."""
    is_lower_case = re.fullmatch(r"[a-z][a-z0-9_]*", name)
    return (
        bool(is_lower_case) and name not in _keywords() and not re.fullmatch(_BARE_FUNCTIONS, name)
    )


@functools.cache
def _keywords() -> frozenset[str]:
    words: set[str] = set()
    for dialect in map(Dialect.get_or_raise, DIALECTS):
        words.update(dialect.tokenizer_class.KEYWORDS, dialect.generator_class.RESERVED_KEYWORDS)
    return frozenset(word.lower() for word in words)
