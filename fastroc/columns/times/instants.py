"""Dates and times, exact to the nanosecond."""

import datetime
import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastroc._types import Array
from fastroc.columns import arrow

SECOND = 10**9
DAY = 86_400 * SECOND
NANOSECONDS_IN = {"s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}

DATE = r"^(\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01]))"
# Its groups are the date, the clock, the fraction of a second and the zone.
PATTERN = (
    DATE + r"(?:([T ](?:[01]\d|2[0-3])(?::[0-5]\d(?::[0-5]\d)?)?)(?:\.(\d+))?"
    r" ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?$"
)
ZONED = DATE + r"[T ].*(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)$"

_EPOCH = datetime.datetime(1970, 1, 1)
_START_OF_2038 = 2_145_916_800


class Instant(NamedTuple):
    """Nanoseconds since 1970: in UTC if it `is_zoned`, and otherwise on the wall clock."""

    nanoseconds: int
    is_zoned: bool

    def in_zone(self, zone: str) -> "Instant":
        """Place a wall-clock time in a zone. One that occurs twice is the earlier."""
        import pyarrow.compute as pc

        seconds, rest = divmod(self.nanoseconds, SECOND)
        (shift,) = _to_listed_years(np.array([seconds])).tolist()
        clock = arrow.from_numpy(np.array([seconds - shift], np.int64)).view(pa.timestamp("s"))
        placed = pc.assume_timezone(clock, zone, ambiguous="earliest", nonexistent="latest")
        return Instant((int(ticks(placed)[0]) + shift) * SECOND + rest, True)


def instant_of(value: Any) -> Instant | None:
    """Read a date, a time, or ISO text for one. Anything else gives None."""
    if isinstance(value, datetime.date):
        value = value.isoformat()
    elif isinstance(value, np.datetime64):
        value = str(value)
    match = re.match(PATTERN, value.strip()) if isinstance(value, str) else None
    if match is None:
        return None
    date, clock, fraction, zone = match.groups("")
    try:
        found = datetime.datetime.fromisoformat(date + clock + ("Z" if zone.isalpha() else zone))
    except ValueError:
        return None
    since = found.replace(tzinfo=None) - _EPOCH - (found.utcoffset() or datetime.timedelta())
    return Instant(
        int(since.total_seconds()) * SECOND + int(fraction[:9].ljust(9, "0")), bool(zone)
    )


def tick_of(type_: Any) -> int | None:
    """Return the nanoseconds in one unit of a type of dates or times; None for any other type."""
    if pa.types.is_date(type_):
        return DAY if pa.types.is_date32(type_) else NANOSECONDS_IN["ms"]
    return NANOSECONDS_IN[type_.unit] if pa.types.is_timestamp(type_) else None


def ticks(array: Any) -> Array:
    """Return dates or times as the integers that they are stored as."""
    return arrow.view(array.view(pa.int32() if array.type.bit_width == 32 else pa.int64()))


def whole_seconds(cells: Any, *, zoned: bool) -> Array:
    """Return ISO text as seconds since 1970: in UTC, or else on each cell's own clock."""
    import pyarrow.compute as pc

    whole = pc.replace_substring_regex(cells, PATTERN, r"\1\2\4" if zoned else r"\1\2")
    whole = pc.replace_substring_regex(whole, "UTC|GMT", "Z")
    return ticks(whole.cast(pa.timestamp("s", "UTC" if zoned else None)))


def wall_clock(seconds: Array, zone: str) -> Array:
    """Return what the clocks of a zone show at some seconds since 1970."""
    import pyarrow.compute as pc

    shift = _to_listed_years(seconds)
    zoned = arrow.from_numpy(seconds - shift).view(pa.timestamp("s", zone))
    clock: Array = ticks(pc.local_timestamp(zoned)) + shift
    return clock


def _to_listed_years(seconds: Array) -> Array:
    """Return how far to go back from each time to a year with the same calendar, before 2038.

    Arrow knows summer time only where it is listed year by year, and the lists end there.
    """
    shift = np.zeros(len(seconds), np.int64)
    if (is_late := seconds >= _START_OF_2038).any():
        years = seconds[is_late].astype("M8[s]").astype("M8[Y]")
        listed = np.arange("2010", "2038", dtype="M8[Y]")
        twins = np.zeros(14, "M8[Y]")
        twins[_calendar(listed)] = listed  # The latest of each kind stays.
        gaps = years.astype("M8[s]") - twins[_calendar(years)].astype("M8[s]")
        shift[is_late] = gaps.view(np.int64)
    return shift


def _calendar(years: Array) -> Array:
    """Number the 14 calendars that a year can have, by its first weekday and its length."""
    start, end = (year.astype("M8[D]").view(np.int64) for year in (years, years + 1))
    kinds: Array = start % 7 + 7 * (end - start - 365)
    return kinds
