"""`Table`: rows of typed cells, as terminal text, HTML, Arrow or JSON."""

import html
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastroc import _text
from fastroc.folds.estimates import Estimate


class Name(NamedTuple):
    """A cell that names something, such as a class. Even a number is shown as it is, flush left."""

    value: Any


class Mass(NamedTuple):
    """A cell with a count of rows, or a sum of weights."""

    value: float


class Noted(NamedTuple):
    """A cell of a page: its text, a note in small print, and whether another model beats it."""

    text: str
    note: str = ""
    loses: bool = False


class Table(NamedTuple):
    """Rows that have the same keys.

    Beside the types above, a cell can be an `Estimate`, a float for a rate, an int for a count, or
    text that has been formatted already.
    """

    rows: Sequence[Mapping[str, Any]]
    title: str = ""
    note: str = ""

    def to_text(self, *, bold: bool = False) -> str:
        """Align the columns. Nothing is cut or wrapped, so a threshold can be copied whole.

        rich's `Table` would take ten seconds over 10,000 slices, so only its widths are used.
        """
        cells = [list(self.rows[0]), *(list(map(_as_text, row.values())) for row in self.rows)]
        cells = [list(map(_text.printable, line)) for line in cells]
        widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
        is_left, lines = self._flush_left(), []
        for line in cells:
            padded = map(_padded, line, widths, is_left)
            lines.append("  ".join(padded).rstrip())
        if bold:
            lines[0] = f"\x1b[1m{lines[0]}\x1b[0m"
        return "\n".join(["", _text.printable(self.title), *lines] if self.title else lines)

    def to_html(self) -> str:
        """Return a `<table>`, in which users' text stays text."""
        headings = [html.escape(_text.printable(name)) for name in self.rows[0]]
        looks = [_NAME_LOOK if is_left else "" for is_left in self._flush_left()]
        head = "".join(
            f'<th scope="col"{look}>{h}</th>' for h, look in zip(headings, looks, strict=True)
        )
        lines = ("".join(map(_as_html, row.values(), headings, looks)) for row in self.rows)
        body = "".join(f"<tr>{line}</tr>\n" for line in lines)
        return f"<table>\n<thead><tr>{head}</tr></thead>\n<tbody>\n{body}</tbody>\n</table>"

    def to_rows(self) -> list[dict[str, Any]]:
        """Return plain values, for JSON. An estimate's interval has keys of its own."""
        return list(map(_plain_row, self.rows))

    def to_arrow(self) -> Any:
        """Return a `pyarrow.Table`, with null for NaN."""
        rows = self.to_rows()
        return arrow_table({key: [row[key] for row in rows] for key in rows[0]})

    def _flush_left(self) -> list[bool]:
        return [k == 0 or isinstance(cell, Name) for k, cell in enumerate(self.rows[0].values())]


_NAME_LOOK = ' class="name" style="text-align:left"'  # A notebook has none of our style sheet.


def masses(counts: Mapping[str, float]) -> dict[str, Mass]:
    """Make cells of some counts."""
    return {name: Mass(count) for name, count in counts.items()}


def arrow_table(columns: Mapping[str, Any]) -> Any:
    """Return a `pyarrow.Table` of named columns."""
    import pyarrow as pa

    return pa.Table.from_arrays(list(map(arrow_column, columns.values())), list(columns))


def arrow_column(values: Any) -> Any:
    """Return values as an Arrow array, with null where a float is NaN."""
    import pyarrow as pa

    from fastroc.columns.arrow import from_numpy, from_strings

    if isinstance(values, pa.Array):
        return values
    if isinstance(values, np.ndarray):
        nan = np.isnan(values) if values.dtype.kind == "f" else None
        return from_numpy(values, nan if nan is not None and nan.any() else None)
    if all(isinstance(value, str | None) for value in values):
        return from_strings(values)
    if all(isinstance(value, float) for value in values):
        return arrow_column(np.array(values))
    try:
        return pa.array(values, from_pandas=True)
    except OverflowError:
        return pa.array(values, pa.uint64())
    except pa.ArrowException:  # Classes can mix numbers and words.
        return from_strings([None if value is None else str(value) for value in values])


def _plain_row(row: Mapping[str, Any]) -> dict[str, Any]:
    plain: dict[str, Any] = {}
    for name, cell in row.items():
        if isinstance(cell, Estimate):
            plain |= cell.flat(name)
        else:
            plain[name] = cell.value if isinstance(cell, Name | Mass) else cell
    return plain


def _as_text(cell: Any) -> str:
    match cell:
        case Name(value):
            return "" if value is None else str(value)
        case Mass(value) | int(value):
            return _text.mass(value)
        case str() | Estimate():
            return str(cell)
    return _text.rate(cell)


def _as_html(cell: Any, heading: str, look: str) -> str:
    shown = cell if isinstance(cell, Noted) else Noted(_as_text(cell))
    text, note = (html.escape(_text.printable(part)) for part in (shown.text, shown.note))
    if note:
        text += f" <small>{note}</small>"
    if shown.loses:
        return f'<td data-of="{heading}" class="loses">▼&#160;{text}</td>'
    return f"<td{look}>{text}</td>" if look else f'<td data-of="{heading}">{text}</td>'


def _padded(text: str, width: int, is_left: bool) -> str:
    gap = " " * (width - _width(text))
    return text + gap if is_left else gap + text


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
