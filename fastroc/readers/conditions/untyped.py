"""Conditions on the cells of a text file, which may spell numbers, dates or neither."""

import functools
import re
from typing import Any

import numpy as np
import pyarrow as pa

from fastroc._text import quoted
from fastroc._types import Array
from fastroc.columns import arrow
from fastroc.columns.text.numbers import NumberStyle
from fastroc.columns.text.spellings import NULL_WORDS
from fastroc.columns.times import instants
from fastroc.columns.times.instants import Instant, instant_of
from fastroc.readers.conditions.comparison import Comparison, exact_number, is_long, number_of

_CODE = re.compile(r"0[0-9]+")  # A postcode or the like: 01234 is not 1234.
_NULL_WORD = f"(?i)^({'|'.join(map(re.escape, sorted(NULL_WORDS)))})$"


def match_text(
    test: Comparison, names: Any, values: list[Any], style: NumberStyle
) -> tuple[Array, Array, Array]:
    """Return which cells match, which are blank, and which hang on an unknown decimal mark."""
    cells, size = _tidied(names), len(names)
    blank, word = (arrow.matches(cells, pattern) for pattern in ("^$", _NULL_WORD))
    readings = style.readings(cells)
    valid = [arrow.view(reading.is_valid()) for reading in readings]
    is_number = _any(valid, size)
    if any(number_of(v) is not None for v in values) or (
        is_number.any() and (is_number | word).all()
    ):
        blank = word  # Among numbers, a word such as NA is a null.
    hits, unclear = [], []
    for value in values:
        spelt = _tidied(arrow.from_strings([str(value)]))
        if (instant := instant_of(value)) is not None:
            hits.append(_match_dates(test, cells, blank, value, instant))
        elif number_of(value) is None or (not test.is_order and _CODE.fullmatch(spelt[0].as_py())):
            if test.is_order:  # Numbers and dates are never put in the order of text.
                _refuse(test, value, cells, is_number | arrow.matches(cells, instants.DATE))
            hits.append(test.compared(cells, spelt))
        else:
            if test.is_order:
                _refuse(test, value, cells, ~is_number & ~blank)
            else:  # With decimal commas, 1.5 is no number, but may be a version.
                hits.append(test.compared(cells, spelt) & ~is_number)
            found = [_match_spelt(test, reading, value) for reading in readings]
            unclear.append((found[0] != found[-1]) & valid[0] & valid[-1])
            hits += found
    return _any(hits, size), blank, _any(unclear, size)


def _match_spelt(test: Comparison, numbers: Any, value: Any) -> Array:
    """Compare numbers in text as floats and, where those cannot tell, by all their digits."""
    floats = arrow.view(numbers.cast(pa.float64()))
    number = float(number_of(value) or 0)
    valid = arrow.view(numbers.is_valid())
    hits: Array = test.holds(floats, number) & valid
    if not is_long(value):
        return hits
    for row in np.flatnonzero((floats == number) & valid).tolist():
        if "e" not in (text := numbers[row].as_py()):  # An exponent marks a rounded float.
            hits[row] = test.holds(exact_number(text), exact_number(value))
    return hits


def _match_dates(test: Comparison, cells: Any, blank: Array, value: Any, instant: Instant) -> Array:
    usable = arrow.matches(cells, instants.PATTERN)
    if instant.is_zoned and (usable & ~arrow.matches(cells, instants.ZONED)).any():
        raise test.zone_error(value)
    if test.is_order:
        _refuse(test, value, cells, ~usable & ~blank, "Write its dates as in 2026-01-31.")
    else:  # Other days cannot be equal, so they need not even exist.
        days = np.datetime64(instant.nanoseconds // instants.DAY, "D") + np.arange(-2, 3)
        usable = usable & arrow.matches(cells, f"^({'|'.join(map(str, days))})")
    try:
        signs = instants.signs_against(arrow.blanked(cells, ~usable), instant)
    except pa.ArrowInvalid as error:
        raise test.mismatch(value, f"a date that does not exist ({error})", "Mend it.") from None
    return np.asarray(test.holds(signs, 0) & usable)


def _refuse(test: Comparison, value: Any, cells: Any, strangers: Array, way_out: str = "") -> None:
    if strangers.any():
        raise test.mismatch(value, quoted(cells[int(strangers.argmax())].as_py()), way_out)


def _any(masks: list[Array], size: int) -> Array:
    return functools.reduce(np.logical_or, masks, np.zeros(size, bool))


def _tidied(text: Any) -> Any:
    """Trim text, store its accents in one way, and make a null an empty cell."""
    import pyarrow.compute as pc

    filled = pc.coalesce(text.cast(pa.string()), arrow.from_strings([""])[0])
    return pc.utf8_normalize(pc.utf8_trim_whitespace(filled), "NFD")
