"""pandas stores a period as a count from 1970. Give each the name that pandas shows."""

import json
from typing import Any

import pyarrow as pa

from fastroc._text import quoted
from fastroc.columns import arrow
from fastroc.errors import InputError

_NAME = b"pandas.period"
_NUMPY_UNITS = {"Y": "Y", "A": "Y", "M": "M", "D": "D", "h": "h", "H": "h", "min": "m", "s": "s"}
_WEEKDAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]


def frequency(field: Any) -> str | None:
    """Return that of a column of periods. Arrow knows their type only if pandas has been used."""
    if getattr(field.type, "extension_name", "").encode() == _NAME:
        return str(json.loads(field.type.__arrow_ext_serialize__())["freq"])
    if (field.metadata or {}).get(b"ARROW:extension:name") == _NAME:
        return str(json.loads(field.metadata[b"ARROW:extension:metadata"])["freq"])
    return None


def type_of(field: Any) -> Any:
    """Return the type that `column_of` gives for a field."""
    return field.type if frequency(field) is None else pa.dictionary(pa.int32(), pa.string())


def column_of(batch: Any, name: str) -> Any:
    """Return a column of a record batch, with any periods as text."""
    array, freq = batch.column(name), frequency(batch.schema.field(name))
    if freq is None:
        return array
    counts = arrow.unwrapped(array).dictionary_encode()
    names = _names(arrow.view(counts.dictionary), freq, name)
    return pa.DictionaryArray.from_arrays(counts.indices, arrow.from_strings(names))


def _names(counts: Any, freq: str, column: str) -> list[str]:
    unit, _, anchor = freq.partition("-")
    if unit == "Q":
        return [f"{1970 + count // 4}Q{count % 4 + 1}" for count in counts.tolist()]
    if unit == "W":  # Week 0 is the first to end on or after Sunday, 1969-12-28.
        ends = (7 * counts - 4 + _WEEKDAYS.index(anchor)).astype("M8[D]")
        return [f"{end - 6}/{end}" for end in ends]
    if unit not in _NUMPY_UNITS:
        raise InputError(
            f"The column {quoted(column)} holds pandas periods of the frequency {quoted(freq)}, "
            "which fastroc cannot name. Convert it with astype(str) or dt.to_timestamp()."
        )
    times = counts.astype(f"M8[{_NUMPY_UNITS[unit]}]")
    times = times.astype("M8[m]") if _NUMPY_UNITS[unit] == "h" else times
    return [str(time).replace("T", " ") for time in times]
