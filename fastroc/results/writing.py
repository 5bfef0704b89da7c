"""Write curves to a `.tally` file, with the values that name their slices and classes."""

import base64
import datetime
import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from fastroc._output import PathLike
from fastroc._text import quoted
from fastroc.columns.spellings import python_value
from fastroc.errors import InputError
from fastroc.results.curve_state import CurveState
from fastroc.results.shards import new_shard, shards_in

# JSON lacks these types, so a value of one is written as {"name of the type": "text"}.
_AS_TEXT: dict[str, tuple[type, Any, Any]] = {
    "float": (float, repr, float),
    "decimal": (Decimal, str, Decimal),
    "bytes": (bytes, lambda data: base64.b64encode(data).decode(), base64.b64decode),
    "datetime": (datetime.datetime, lambda moment: moment.isoformat(), lambda text: _moment(text)),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "microseconds": (
        datetime.timedelta,
        lambda span: str(span // datetime.timedelta(microseconds=1)),
        lambda text: datetime.timedelta(microseconds=int(text)),
    ),
}


def save_curves(
    result: Any,
    path: PathLike,
    curves: Sequence[tuple[CurveState, dict[str, Any]]],
    header: dict[str, Any],
) -> None:
    """Write a result's curves, each with more to describe it. With no header, it is format 1."""
    from fastroc.tally.file import Saved, save

    described = [state.description._asdict() | more for state, more in curves]
    for own in described:
        if header:
            own["positive"] = encoded(own["positive"])
        if not own.get("slice"):
            del own["lost_positives"]
        if not own["repairs"]:
            del own["repairs"]
    shards = sorted(shards_in(result) or new_shard())
    save(Saved([state.tally for state, _ in curves], described, header, shards), path)


def encoded(value: Any) -> Any:
    """Return a slice's value, or a class, as JSON holds it."""
    value = python_value(value)
    if isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    for name, (kind, write, read) in _AS_TEXT.items():
        if isinstance(value, kind) and read(text := write(value)) == value:
            return {name: text}
    raise InputError(
        f"Cannot save the slice or class {quoted(value)} exactly. Convert that column to text, "
        "numbers or times, or pickle the result."
    )


def decoded(value: Any) -> Any:
    """Undo `encoded`."""
    if not isinstance(value, dict):
        return value
    ((name, text),) = value.items()
    return _AS_TEXT[name][2](text)


def _moment(text: str) -> Any:
    moment = datetime.datetime.fromisoformat(text)
    if moment.isoformat() == text:
        return moment
    import pyarrow as pa  # It has nanoseconds, so Arrow must make it, as it did when reading.

    return pa.scalar(text).cast(pa.timestamp("ns", moment.tzinfo and text[-6:])).as_py()
