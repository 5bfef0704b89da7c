"""`Record`: a result as a tally file holds it, and how the file's JSON describes each curve."""

import base64
import datetime
import math
from decimal import Decimal
from typing import Any, NamedTuple

from fastroc._text import quoted
from fastroc.columns.counts import RowCounts
from fastroc.columns.slices import SliceKey
from fastroc.columns.text.spellings import python_value
from fastroc.errors import InputError
from fastroc.readers.names import Path
from fastroc.storage.shards import Shards
from fastroc.tally.tally import Tally

# JSON lacks these types, so a value of one is written as {"name of the type": "text"}.
# Each has its class, what writes the text, and what reads it.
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


class Lineage(NamedTuple):
    """Where a curve's rows came from."""

    shards: Shards = frozenset()  # For a slice or a class, those of all the rows.
    column: str | None = None  # That of its scores, if it is not named for it. A class is not.
    path: Path | None = None  # How that column was reached, if it was read by name.
    clustered: bool = False  # Whether they were read with clusters, and so are not independent.


class SavedCurve(NamedTuple):
    """One curve of a record. In an evaluation it has a `slice`, which is () for all the rows."""

    tally: Tally
    name: str
    positive: Any  # Among several classes, this is the curve's class.
    counts: RowCounts
    slice: SliceKey = ()
    lineage: Lineage = Lineage()

    @classmethod
    def described_by(cls, entry: dict[str, Any], tally: Tally, shards: Shards) -> "SavedCurve":
        """Undo `description`. Unless it lists its own, it has the `shards` of its file."""
        repairs = entry.get("repairs", {})
        lost = entry.get("lost_positives", 0)
        counts = RowCounts(
            entry["rows"], entry["dropped"], lost, **repairs, is_repaired=bool(repairs)
        )
        key = tuple(map(decoded, entry.get("slice", ())))
        lineage = Lineage(
            frozenset(entry["shards"]) if "shards" in entry else shards,
            entry.get("column"),
            tuple(entry["path"]) if "path" in entry else None,
            bool(entry.get("clustered")),
        )
        return cls(tally, entry["name"], decoded(entry["positive"]), counts, key, lineage)

    def description(self, kind: str, shards: Shards) -> dict[str, Any]:
        """Return its entry in the JSON of a file of this kind, which holds these shards."""
        counts, positive = self.counts, encoded(self.positive)
        entry = {
            "name": self.name,
            "positive": positive,
            "rows": counts.rows,
            "dropped": counts.dropped,
        }
        if counts.is_repaired:
            entry["repairs"] = counts.repairs
        if kind == "evaluation" or self.slice:
            entry["slice"] = list(map(encoded, self.slice))
        if self.slice:
            entry["lost_positives"] = counts.lost_positives
        if kind not in ("curve", "evaluation"):
            entry["class"] = positive
        if not self.slice:  # A slice has the lineage of its model.
            facts = self.lineage._asdict()
            facts["shards"] = None if self.lineage.shards == shards else sorted(self.lineage.shards)
            entry |= {key: fact for key, fact in facts.items() if fact not in (None, False)}
        return entry


class Record(NamedTuple):
    """A result's kind, its curves, and what else its kind has as JSON."""

    kind: str
    curves: list[SavedCurve]
    details: dict[str, Any]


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
    _, _, read = _AS_TEXT[name]
    return read(text)


def _moment(text: str) -> Any:
    moment = datetime.datetime.fromisoformat(text)
    if moment.isoformat() == text:
        return moment
    import pyarrow as pa  # It has nanoseconds, so Arrow must make it, as it did when reading.

    return pa.scalar(text).cast(pa.timestamp("ns", moment.tzinfo and text[-6:])).as_py()
