"""What the public result types share."""

import copy
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, Generic, Self, TypeVar

from fastroc import _text
from fastroc._public import public
from fastroc.columns.repairs import Repairs
from fastroc.columns.slices import SliceKey
from fastroc.errors import InputError

_K = TypeVar("_K")
_V = TypeVar("_V")
_S = TypeVar("_S", covariant=True)

MOST_SHOWN = 60


class Result(Generic[_S]):
    """A public face on a state. Users see only the face, and the rest of fastroc uses the state."""

    __slots__ = ()

    _state: _S


def rows_shown(result: "Shown") -> list[dict[str, Any]]:
    """Return the table that a notebook shows, which the terminal may print too."""
    return result._rows_shown()  # noqa: SLF001


def state_of(result: Result[_S]) -> _S:
    """Return what lies behind a result."""
    return result._state  # noqa: SLF001


class Shown:
    """A result that a notebook shows as a table, under the first line of its repr."""

    __slots__ = ()

    def _rows_shown(self) -> list[dict[str, Any]]:
        raise NotImplementedError

    def _repr_html_(self) -> str | None:
        import html

        try:
            with warnings.catch_warnings(action="ignore"):
                rows = self._rows_shown()
        except InputError:  # It has been closed.
            return None
        cells, left = _text.table_cells(rows[:MOST_SHOWN]) if rows else ([], [])
        body = ""
        for k, line in enumerate(cells):
            tag = "td" if k else "th"
            styles = (f'<{tag} style="text-align:{"left" if own else "right"}">' for own in left)
            pairs = zip(styles, map(html.escape, line), strict=True)
            body += "<tr>" + "".join(f"{start}{cell}</{tag}>" for start, cell in pairs) + "</tr>"
        title = html.escape(_text.printable(repr(self).partition("\n")[0]))
        more = f"<p>Only the first {MOST_SHOWN} rows are shown.</p>" * (len(rows) > MOST_SHOWN)
        # Those classes keep a notebook from reading users' dollar signs as mathematics.
        table = f"<p><code>{title}</code></p><table>{body}</table>{more}"
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}</div>'


class FromRows(Shown):
    """A result that says what a join or a fill did to its rows. Slices do not count their own."""

    __slots__ = ()

    @property
    def unmatched(self) -> int:
        """The rows that `join=` found no match for."""
        return repairs_of(self).get("unmatched", 0)

    @property
    def filled(self) -> int:
        """The rows in which `fill=` replaced a null."""
        return repairs_of(self).get("filled", 0)

    def _counted_repairs(self) -> Repairs:
        return vars(self).get("_repairs")


_R = TypeVar("_R", bound=FromRows)


def repairs_of(result: FromRows) -> dict[str, int]:
    """Return both counts by name, or nothing if there was neither a join nor a fill."""
    return result._counted_repairs() or {}  # noqa: SLF001


def repaired(result: _R, repairs: Repairs) -> _R:
    """Note the counts on a new result that has no curves to hold them."""
    vars(result).update({"_repairs": repairs} if repairs else {})
    return result


class Closing:
    """A result that a `with` block closes."""

    __slots__ = ()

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


class OnSameRows(Keyed[_K, _V], FromRows):
    """A mapping of results that all come from the same rows."""

    @property
    def rows(self) -> int:
        """The rows that were scored."""
        return int(self._any.rows)

    @property
    def dropped(self) -> int:
        """The rows that `missing="drop"` left out."""
        return int(self._any.dropped)

    def _counted_repairs(self) -> Repairs:
        return repairs_of(self._any)

    @property
    def _any(self) -> Any:
        return next(iter(self.values()))


@public
class Slices(Keyed[SliceKey, _V]):
    """A result for each slice, keyed by its tuple of values: sorted, with None last."""

    _noun = "slice"

    def __init__(self, slices: Mapping[SliceKey, _V]) -> None:
        self._items = slices

    def __repr__(self) -> str:
        return f"Slices({_text.listing(self)})"


def slice_values(by: Any, key: SliceKey) -> dict[str, Any]:
    """Return a slice as summaries give it: its value by column, and nothing for all the rows."""
    return dict(zip(by, key, strict=False))
