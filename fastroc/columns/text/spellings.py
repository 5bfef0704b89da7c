"""Single values: the number that text spells, and when two labels are the same label."""

import math
import re
import unicodedata
from decimal import Decimal
from typing import Any

import numpy as np

from fastroc.columns.devices import on_host

# As R, pandas, Excel, Hive, Weka and SQL clients write a missing value, in lower case.
NULL_WORDS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "?"})
NULL_PATTERN = "|".join(map(re.escape, sorted(NULL_WORDS)))
INTEGER = re.compile(r"[+-]?[0-9]{1,30}")
# The no-break space, and the other characters that look like a plain one.
ODD_SPACES = "\xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
# What cannot be seen at a cell's edge: white space, NUL, a zero-width space, a byte-order mark.
PADDING = ODD_SPACES + " \t\n\v\f\r\x1c\x1d\x1e\x1f\x85\u2028\u2029\0\u200b\ufeff"

_ODD_SPACE = re.compile(f"[{ODD_SPACES}]")
_TRUTH = {"true": 1, "false": 0}
_NUMBER = re.compile(r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)", re.I)
_CODE = re.compile(r"0[0-9]+|[0-9]+\.[0-9]*[1-9]0+")
_WHOLE_WITH_COMMA = re.compile(r"([+-]?[0-9]+),0{1,2}")


def parse_number(text: str) -> int | float | None:
    """Return the number, or the truth value as 0 or 1, that `text` spells; else None."""
    text = text.strip()
    if INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _NUMBER.fullmatch(text) else _TRUTH.get(text.lower())


def is_code(text: str) -> bool:
    """Say whether a number has zeros that only a name would need, as in 007 and 1.10."""
    return bool(_CODE.fullmatch(text))


def tidied(text: str) -> str:
    """Trim a cell, make its spaces plain, and join to their letters any accents stored apart."""
    return unicodedata.normalize("NFC", _ODD_SPACE.sub(" ", text.strip(PADDING)))


def python_value(value: Any) -> Any:
    """Return a scalar of NumPy, or a tensor with no axes, as the Python value that it holds."""
    if getattr(value, "ndim", None) == 0:
        value = np.asarray(on_host(value))[()]
    if isinstance(value, np.datetime64) and value == value.astype("M8[us]"):
        value = value.astype("M8[us]")  # With nanoseconds, `item` would give an integer.
    return value.item() if isinstance(value, np.generic) else value


def canonical(value: Any, *, textual: bool = False) -> Any:
    """Return one spelling for all of a label's spellings: 1 for True, 1.0, " 1" and "TRUE".

    Letter case counts in typed strings, but not in `textual` ones, which people may have typed.
    """
    value = python_value(value)
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str):
        value = tidied(value) if textual else value.strip()
        whole = _WHOLE_WITH_COMMA.fullmatch(value) if textual else None
        number = parse_number(whole[1] if whole else value)
        if number is None or is_code(value):
            return tidied(value.casefold()) if textual else value
        value = number
    if isinstance(value, int | float | Decimal):
        return int(value) if math.isfinite(value) and value == int(value) else float(value)
    return value


def typed(texts: list[Any]) -> list[Any]:
    """Read untyped text as integers, floats or booleans, if all are. 7 and 7.0 become equal."""
    present = [text for text in texts if text is not None]
    found: list[Any] = [parse_number(str(text)) for text in present]
    if all(str(text).lower() in _TRUTH for text in present):
        found = [bool(number) for number in found]
    elif any(str(number) != str(text) for number, text in zip(found, present, strict=True)):
        return texts
    elif any(isinstance(number, float) for number in found):
        floats = [None if number is None else number + 0.0 for number in found]
        if len(set(floats)) < len(set(found)):  # Large integers would merge.
            return texts
        found = floats
    if None in found:
        return texts
    value_of = dict(zip(present, found, strict=True))
    return [value_of.get(text) for text in texts]
