"""Durations and times of day as plain numbers, so that a scan can bin them."""

from typing import Any

import numpy as np
import pyarrow as pa

from fastroc.columns import arrow
from fastroc.columns.fields import Column
from fastroc.columns.times.instants import DAY, NANOSECONDS_IN, SECOND, ticks

_INTERVAL = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])
_DAYS_IN_MONTH = 30  # As SQL counts them when it compares intervals.


def as_numbers(array: Any) -> Column:
    """Read durations and SQL's intervals as seconds, and times of day as their hour."""
    array = arrow.decoded(array)
    null = arrow.nulls(array)
    if pa.types.is_interval(array.type):
        start = array.offset * _INTERVAL.itemsize
        parts = np.frombuffer(array.buffers()[1], _INTERVAL, len(array), start)
        days = float(_DAYS_IN_MONTH) * parts["months"] + parts["days"]
        return Column((days * DAY + parts["nanoseconds"]) / SECOND, null, unit="seconds")
    per_second = SECOND // NANOSECONDS_IN[array.type.unit]
    if pa.types.is_time(array.type):
        return Column(ticks(array) // (3600 * per_second), null, unit="hour of day")
    return Column(ticks(array) / per_second, null, unit="seconds")
