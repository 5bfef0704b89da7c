"""What the public result types share."""

import copy
import html
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self, TypeVar

from fastroc import _text
from fastroc._output import PathLike
from fastroc.columns.counts import RowCounts
from fastroc.columns.slices import SliceKey
from fastroc.errors import InputError
from fastroc.results.table import Name, Table
from fastroc.storage.records import Record

_K = TypeVar("_K")
_V = TypeVar("_V")

MOST_SHOWN = 60


class Shown:
    """A result that a notebook shows as a table, under the first line of its repr."""

    def overview(self) -> Table:
        """Return that table. Rows past `MOST_SHOWN` may be left out."""
        raise NotImplementedError

    def _repr_html_(self) -> str | None:
        try:
            with warnings.catch_warnings(action="ignore"):
                rows = self.overview().rows
        except InputError:  # It has been closed.
            return None
        title = html.escape(_text.printable(repr(self).partition("\n")[0]))
        parts = [f"<p><code>{title}</code></p>"]
        if rows:
            parts.append(Table(rows[:MOST_SHOWN]).to_html())
        if len(rows) > MOST_SHOWN:
            parts.append(f"<p>Only the first {MOST_SHOWN} rows are shown.</p>")
        # These classes keep a notebook from reading users' dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


class FromRows(Shown):
    """A result that says which of its rows were dropped or repaired."""

    row_counts: RowCounts

    @property
    def dropped(self) -> int:
        """The rows that `missing="drop"` or `ignore` left out."""
        return self.row_counts.dropped

    @property
    def unmatched(self) -> int:
        """The rows that `join=` found no match for. A slice does not count its own."""
        return self.row_counts.unmatched

    @property
    def unused(self) -> int:
        """The rows of `join=` that matched none. A slice does not count its own."""
        return self.row_counts.unused

    @property
    def filled(self) -> int:
        """The rows in which `fill=` replaced a null. A slice does not count its own."""
        return self.row_counts.filled


class Scored(FromRows):
    """A result that was always made from rows, and so knows how many."""

    @property
    def rows(self) -> int:
        """The rows that were scored, those of weight zero included."""
        return self.row_counts.rows


class Closing:
    """A result that a `with` block closes."""

    def close(self) -> None:
        """Free what it holds."""
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class UnknownKeyError(InputError, KeyError):
    """A model, class or output that a result does not have."""

    __str__ = InputError.__str__


class Keyed(Mapping[_K, _V]):
    """A read-only mapping that lists its keys when asked for another."""

    _items: Mapping[_K, _V]
    _noun: str

    @property
    def first(self) -> _V:
        """Its first value."""
        return next(iter(self._items.values()))

    def __getitem__(self, key: _K) -> _V:
        try:
            return self._items[key]
        except KeyError:
            known = _text.listing(self._items)
            raise UnknownKeyError(
                f"There is no {self._noun} {_text.quoted(key)}, only {known}."
            ) from None

    def __copy__(self) -> Self:
        return copy.deepcopy(self)  # Closing a copy must not close this. No tally is copied.

    def __iter__(self) -> Iterator[_K]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)


class Slices(Keyed[SliceKey, _V]):
    """A result for each slice, keyed by its tuple of values: sorted, with None last."""

    _noun = "slice"

    def __init__(self, slices: Mapping[SliceKey, _V] | None = None) -> None:
        self._items = slices or {}

    def __repr__(self) -> str:
        return f"Slices({_text.listing(self)})"


def save_record(record: Record, path: PathLike) -> None:
    """Write a `.tally` file. Only this needs PyArrow, which jobs on arrays never import."""
    from fastroc.storage import tally_file

    tally_file.save(record, path)


def slice_values(by: Sequence[str], key: SliceKey) -> dict[str, Any]:
    """Return a slice as JSON gives it: its value by column, and nothing for all the rows."""
    return dict(zip(by, key, strict=False))


def sliced_summary(result: Any, summary: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
    """Return the summary of a result and, if it has `slices`, a list of theirs."""
    found = summary(result)
    if result.by:
        found["slices"] = [
            {"slice": slice_values(result.by, key), **summary(part)}
            for key, part in result.slices.items()
        ]
    return found


def slice_cell(by: Sequence[str], key: SliceKey) -> Name:
    """Return a slice as tables name it."""
    return Name(_text.slice_of(slice_values(by, key)))


def sliced_by(by: Sequence[str], count: int) -> str:
    """Return what a repr says of its slices, if it has any."""
    return f", {count:,} slices by {_text.printable(', '.join(by))}" if by else ""
