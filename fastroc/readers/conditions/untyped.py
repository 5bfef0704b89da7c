"""Conditions on the cells of a text file, which may spell numbers, dates or neither."""

import re
import sys
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastroc._text import quoted
from fastroc._types import Array
from fastroc.columns import arrow
from fastroc.columns.text.numbers import NumberStyle
from fastroc.columns.text.spellings import NULL_PATTERN
from fastroc.columns.times import instants
from fastroc.columns.times.instants import Instant, instant_of
from fastroc.readers.conditions.comparison import Comparison, exact_number, is_long, number_of

_POSTCODE = re.compile(r"0[0-9]+")  # Or the like: 01234 is not 1234.
_FRACTION = re.compile(r"-?[0-9]*\.([0-9]*[1-9][0-9]*)")
_NULL_WORD = f"(?i)^({NULL_PATTERN})$"


class _Values(NamedTuple):
    """A condition's values, by what they spell."""

    words: Any  # As tidied Arrow text, like the next.
    spelt_numbers: Any
    numbers: Array
    delicate: dict[float, list[Any]]  # By their float, numbers whose digits may say more than it.
    times: dict[Instant, Any]
    has_numbers: bool


def match_text(
    test: Comparison, names: Any, given: list[Any], style: NumberStyle
) -> tuple[Array, Array, Array]:
    """Return which cells match, which are blank, and which hang on an unknown decimal mark."""
    values = test.once("text", lambda: _sorted_out(test, given))
    cells, size = _cells(names), len(names)
    blank, word = (arrow.matches(cells, pattern) for pattern in ("^$", _NULL_WORD))
    readings = style.readings(cells)  # One, or two if the decimal mark is in doubt.
    valid = [arrow.view(reading.is_valid()) for reading in readings]
    is_number = valid[0] | valid[-1]
    if values.has_numbers or (is_number.any() and (is_number | word).all()):
        blank = word  # Among numbers, a word such as NA is a null.

    hits, unclear = np.zeros(size, bool), np.zeros(size, bool)
    for is_zoned in {instant.is_zoned for instant in values.times}:
        times = {time: value for time, value in values.times.items() if time.is_zoned == is_zoned}
        hits |= _match_dates(test, cells, blank, times)
    if len(values.words):
        if test.is_order:  # Numbers and dates are never put in the order of text.
            _refuse(test, given[0], cells, is_number | arrow.matches(cells, instants.DATE))
        hits |= test.compared(cells, values.words)
    if len(values.numbers):
        if test.is_order:
            _refuse(test, given[0], cells, ~is_number & ~blank)
        else:  # With decimal commas, 1.5 is no number, but may be a version.
            hits |= test.compared(cells, values.spelt_numbers) & ~is_number
        found = [_match_numbers(test, reading, values, style) for reading in readings]
        unclear = (found[0] != found[-1]) & valid[0] & valid[-1]
        hits |= found[0] | found[-1]
    return hits, blank, unclear


def _sorted_out(test: Comparison, given: list[Any]) -> _Values:
    words, times = [], {}
    numbers: dict[float, list[Any]] = {}
    for value in given:
        number = number_of(value)
        if (instant := instant_of(value)) is not None:
            times[instant] = value
        elif number is None or (not test.is_order and _POSTCODE.fullmatch(str(value).strip())):
            words.append(str(value))
        elif isinstance(number, int) and abs(number) > sys.float_info.max:
            raise test.mismatch(value, "numbers")
        else:
            numbers.setdefault(float(number), []).append(value)
    delicate = {
        number: values
        for number, values in numbers.items()
        if all(is_long(value) or (_decimals(value) and not test.is_order) for value in values)
    }
    spelt = [str(value) for values in numbers.values() for value in values]
    has_numbers = any(number_of(value) is not None for value in given)
    tidy_words, tidy_spelt = (_cells(arrow.from_strings(some)) for some in (words, spelt))
    return _Values(tidy_words, tidy_spelt, np.array(list(numbers)), delicate, times, has_numbers)


def _match_numbers(test: Comparison, cells: Any, values: _Values, style: NumberStyle) -> Array:
    """Compare numbers in text as floats and, where those cannot tell, by their digits."""
    floats, valid = arrow.view(cells.cast(pa.float64())), arrow.view(cells.is_valid())
    numbers = values.numbers
    hits: Array = test.holds(floats, numbers[0]) if test.is_order else np.isin(floats, numbers)
    rows = np.flatnonzero(np.isin(floats, list(values.delicate)) & valid)
    for row, text in zip(rows, cells.take(arrow.from_numpy(rows)).to_pylist(), strict=True):
        if "e" not in text:  # An exponent marks a rounded float.
            alike = values.delicate[floats[row]]
            hits[row] = any(_holds_by_digits(test, text, value, style) for value in alike)
    return hits & valid


def _holds_by_digits(test: Comparison, cell: str, value: Any, style: NumberStyle) -> bool:
    """1.10 is not 1.1, as versions go, unless the column pads all its numbers to two decimals."""
    if is_long(value):
        return bool(test.holds(exact_number(cell), exact_number(value)))
    if style.decimals is None or style.decimals <= _decimals(value):
        return _decimals(cell) == _decimals(value)
    if _decimals(cell) != style.decimals:
        way_out = "Those may be versions. To compare them as text, use --sql with all_varchar."
        raise test.mismatch(value, f"{quoted(cell)} and longer spellings of it", way_out)
    return True


def _decimals(value: Any) -> int:
    """Count the digits after the point of a fraction that is written out as text."""
    match = _FRACTION.fullmatch(value.strip()) if isinstance(value, str) else None
    return len(match[1]) if match else 0


def _match_dates(test: Comparison, cells: Any, blank: Array, times: dict[Instant, Any]) -> Array:
    """Compare with times that all have a zone, or that all have none."""
    import pyarrow.compute as pc

    first, value = next(iter(times.items()))
    usable = arrow.matches(cells, instants.PATTERN)
    if first.is_zoned and (usable & ~arrow.matches(cells, instants.ZONED)).any():
        raise test.zone_error(value)
    seconds = np.array([time.nanoseconds // instants.SECOND for time in times])
    if test.is_order:
        _refuse(test, value, cells, ~usable & ~blank, "Write its dates as in 2026-01-31.")
    else:  # Other days cannot be equal, so they need not even exist.
        days = np.unique(seconds.astype("M8[s]").astype("M8[D]")[:, None] + np.arange(-2, 3))
        near = arrow.from_strings(days.astype(str).tolist())
        usable = usable & arrow.view(pc.is_in(pc.utf8_slice_codeunits(cells, 0, 10), near))
    try:
        found = instants.whole_seconds(arrow.blanked(cells, ~usable), zoned=first.is_zoned)
    except pa.ArrowInvalid as error:
        raise test.mismatch(value, f"a date that does not exist ({error})", "Mend it.") from None

    # Whole seconds settle all but the cells that lie in the same second as a value.
    hits: Array = test.holds(found, seconds[0]) & usable if test.is_order else np.zeros_like(usable)
    for row in np.flatnonzero(np.isin(found, seconds) & usable).tolist():
        written = instant_of(cells[row].as_py())
        fraction = written.nanoseconds % instants.SECOND if written else 0
        exact = Instant(int(found[row]) * instants.SECOND + fraction, first.is_zoned)
        hits[row] = test.holds(exact, first) if test.is_order else exact in times
    return hits


def _refuse(test: Comparison, value: Any, cells: Any, strangers: Array, way_out: str = "") -> None:
    if strangers.any():
        raise test.mismatch(value, quoted(cells[int(strangers.argmax())].as_py()), way_out)


def _cells(text: Any) -> Any:
    """Trim text, store its accents in one way, and make a null an empty cell."""
    import pyarrow.compute as pc

    from fastroc.columns.text.tidying import tidied

    filled = pc.coalesce(text.cast(pa.string()), arrow.from_strings([""])[0])
    return tidied(filled)
