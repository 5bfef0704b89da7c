"""Read the flags whose values have a syntax."""

import contextlib
import json
import re
import shlex
from collections.abc import Callable, Sequence
from typing import Any

from fastroc._text import quoted
from fastroc.errors import InputError

_CONDITION = re.compile(r"\s*(.+?)\s*(==|!=|<=|>=|<|>|=)\s*(.+?)\s*", re.S)
_MEMBERSHIP = re.compile(r"\s*([^=<>]+?)\s+(in)\b\s*([^=<>]+?|[(\['\"].*?)\s*", re.S)


def parse_condition(text: str) -> tuple[str, str, Any]:
    """Split a --where test. Values stay text, to be read as the column's type."""
    match = _MEMBERSHIP.fullmatch(text) or _CONDITION.fullmatch(text)
    if match is None or match[3][0] in "=<>" or match[1].endswith(" not"):
        raise InputError(
            f"Cannot read --where {quoted(text)}. Write a column, one of == != < <= > >= in, and a "
            "value, as in 'split == test' or 'country in DE,FR'."
        )
    name, op, value = _unquoted(match[1]), match[2], match[3]
    _refuse_several_tests(text, op, value)
    if op == "in":
        return name, op, parse_list(value[1:-1] if value[0] + value[-1] in ("()", "[]") else value)
    op = "==" if op == "=" else op
    return name, op, None if value == "null" else _unquoted(value)


def _refuse_several_tests(text: str, op: str, value: str) -> None:
    """Refuse a value that is really more tests or a list, and so would silently match nothing."""
    unquoted_part = re.sub(r"""(?<!\w)('[^']*'|"[^"]*")""", "x", value)
    if re.search(r"\s(or|\|\|?)\s.*(=|<|>|\sin\b)", unquoted_part, re.I):
        raise InputError(
            f"--where {quoted(text)} has an 'or', but every test must hold. For one column, list "
            "its values, as in 'country in DE,FR'. For several, filter the rows beforehand."
        )
    if re.search(r"\s(and|&&?)\s.*(=|<|>|\sin\b)", unquoted_part, re.I):
        raise InputError(f"--where {quoted(text)} has several tests. Give each its own --where.")
    if op != "in" and "," in unquoted_part:
        raise InputError(
            f"--where {quoted(text)} has a comma. List values with 'in', write numbers with a "
            "decimal point, or put the value in quotes."
        )


def parse_list(text: str) -> list[str]:
    """Split comma-separated values. Quotes protect a comma."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace, lexer.whitespace_split = ",", True
    lexer.commenters = lexer.escape = ""  # A # or a backslash is part of a value.
    lexer.quotes = "".join(mark for mark in "'\"" if re.search(rf"(^|,)\s*{mark}", text))
    try:
        return [item.strip() for item in lexer]
    except ValueError:
        raise InputError(f"A quote in {quoted(text)} is never closed.") from None


def parse_lists(texts: Sequence[str]) -> list[str]:
    """As `parse_list`, for a flag that can be repeated."""
    return [item for text in texts for item in parse_list(text)]


def parse_fills(pairs: Sequence[str]) -> dict[str, str]:
    """Split each --fill into a column and its value."""
    if any("=" not in pair for pair in pairs):
        raise InputError("--fill takes a column and a value, as in --fill label=0.")
    halves = (pair.split("=", 1) for pair in pairs)
    return {column.strip(): _unquoted(value.strip()) for column, value in halves}


def parse_classes(text: str | None) -> list[Any] | None:
    """Read --classes: as numbers or truth values if all are plainly so, and otherwise as text."""
    if text is None:
        return None
    names = parse_list(text)
    with contextlib.suppress(ValueError):
        values = [json.loads(name.lower()) for name in names]
        is_plain = [json.dumps(value) for value in values] == [name.lower() for name in names]
        if is_plain and all(isinstance(value, int | float) for value in values):
            return values
    return names


def one_or_many(values: Sequence[Any]) -> Any:
    """Return what a flag that can be repeated stands for: one column, or a list of them."""
    return values[0] if len(values) == 1 else list(values)


def parse_threshold(text: str) -> float:
    """Read a threshold. A whole number stays an integer, which a float could round."""
    if "_" not in text:  # Python would read 1_0 as 10.
        for number in (int, float):
            with contextlib.suppress(ValueError):
                return number(text)
    raise InputError(f"--threshold must be a number, as in 0.5, not {quoted(text)}.")


def number_or(pattern: str) -> Callable[[str], float | str]:
    """Return the type of a flag that takes a number, or text that matches a pattern."""

    def number(text: str) -> float | str:
        return text if re.fullmatch(pattern, text) else float(text)

    return number


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"`" else text
