"""Times as the hour, day or longer period that they fall in, on the clock of their own zone."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from fastroc._text import quoted
from fastroc._types import Array
from fastroc.columns import arrow
from fastroc.columns.fields import Column, Field, Origin
from fastroc.columns.text.spellings import NULL_WORDS
from fastroc.columns.times.instants import SECOND, tick_of, ticks, wall_clock
from fastroc.errors import OTHER_TOOLS, InputError
from fastroc.kernels.text import NO_TIME, iso_hours

_HOUR = 3600 * SECOND
_QUARTER = 900  # Seconds. Zones differ from UTC by whole quarters of an hour, or did long ago.
_THURSDAY = 3  # The days from a Monday to 1970-01-01.
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}


def check_times(type_: Any, field: Field, source: str) -> None:
    """Refuse a type that has no periods."""
    type_ = arrow.value_type(type_)
    if not (tick_of(type_) or arrow.is_text(type_) or pa.types.is_null(type_)):
        raise InputError(
            f"The {field} of {source} holds {type_}, not times, dates or ISO text. If it counts "
            f"from 1970, {OTHER_TOOLS}"
        )


def periods(array: Any, period: str, field: Field, origin: Origin) -> Column:
    """Return the number of each time's period."""
    array = arrow.decoded(array)
    null, tick = arrow.nulls(array), tick_of(array.type)
    if null is not None and null.all():
        return Column(np.zeros(len(array), np.int64), null, binning=period)
    if tick is None:
        times, tick = _hours_in(arrow.unviewed(array), null, field, origin), _HOUR
        null = blank if (blank := times == NO_TIME).any() else None
    else:
        times = ticks(array).astype(np.int64, copy=False)
    if null is not None:
        times = np.where(null, 0 if null.all() else times[null.argmin()], times)
    if zone := getattr(array.type, "tz", None):
        return Column(_in_zone(times, SECOND // tick, zone, period), null, binning=period)
    return Column(_numbered(times, tick, period), null, binning=period)


def period_names(numbers: list[int], period: str) -> list[str]:
    """Return the start of each period as ISO text."""
    counts = np.array(numbers, np.int64)
    if period == "hour":
        return list(map(str, counts.astype("M8[h]").astype("M8[m]")))
    if period in _MONTHS_IN:
        return list(map(str, (counts * _MONTHS_IN[period]).astype("M8[M]").astype("M8[D]")))
    starts = 7 * counts - _THURSDAY if period == "week" else counts
    return list(map(str, starts.astype("M8[D]")))


def of_hours(hours: Array, period: str) -> Array:
    """Return the number of the period that each hour lies in."""
    return _numbered(hours, _HOUR, period)


def _numbered(times: Array, tick: int, period: str) -> Array:
    unit = _HOUR if period == "hour" else 24 * _HOUR
    counts: Array = times // (unit // tick) if unit >= tick else times * (tick // unit)
    if months := _MONTHS_IN.get(period):
        return _by_table(counts, lambda days: _month_of(days) // months)
    return (counts + _THURSDAY) // 7 if period == "week" else counts


def _month_of(days: Array) -> Array:
    return days.astype("M8[D]").astype("M8[M]").view(np.int64)


def _in_zone(times: Array, per_second: int, zone: str, period: str) -> Array:
    def local(seconds: Array) -> Array:
        return _numbered(wall_clock(seconds, zone), SECOND, period)

    def of_quarters(quarters: Array) -> Array:
        first, last = local(quarters * _QUARTER), local((quarters + 1) * _QUARTER - 1)
        return np.where(first == last, first, NO_TIME)

    if zone in ("UTC", "+00:00"):
        return _numbered(times, SECOND // per_second, period)
    numbers = _by_table(times // (_QUARTER * per_second), of_quarters)
    return local(times // per_second) if numbers.min() == NO_TIME else numbers


def _by_table(values: Array, function: Callable[[Array], Array]) -> Array:
    """Call a slow function once for each value in their range, if those are fewer."""
    least, most = int(values.min()), int(values.max())
    if most - least > len(values):
        return function(values)
    return function(np.arange(least, most + 1)).take(values - least, mode="clip")


def _hours_in(text: Any, null: Array | None, field: Field, origin: Origin) -> Array:
    hours = np.empty(len(text), np.int64)
    iso_hours(*arrow.bytes_of(text), hours)
    if null is not None:
        hours[null] = NO_TIME
    if len(odd := np.flatnonzero(hours == NO_TIME)):
        cells = text.take(arrow.from_numpy(odd)).dictionary_encode()
        for k, cell in enumerate(cells.dictionary.to_pylist()):
            if str(cell).strip().lower() not in NULL_WORDS:
                row = int(odd[(arrow.view(cells.indices.fill_null(-1)) == k).argmax()])
                way_out = "Write times as in 2026-01-31 or 2026-01-31T09:30."
                if str(cell).strip().isdigit():
                    way_out = f"If it counts from 1970, {OTHER_TOOLS}"
                raise origin.fault(field, row, f"{quoted(cell)}, which is no ISO date,", way_out)
    return hours
