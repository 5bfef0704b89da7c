"""`Source`: data, with the options for reading it."""

import codecs
import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

from fastroc._secrets import redacted
from fastroc._text import listing, quoted
from fastroc.errors import OTHER_TOOLS, InputError

FORMATS = ("parquet", "arrow", "csv", "tsv", "jsonl", "npz")
OPERATORS = ("==", "!=", "<=", ">=", "<", ">", "in")


@dataclass(frozen=True, eq=False, repr=False)
class Source:
    """Data, with the options for reading it. Pass one as `data=`.

    Attributes:
        data: A path, folder, glob or URI, a list of them, "-" for standard input, a table or
            stream with the Arrow C stream interface, a `pyarrow.dataset.Dataset`, a Hugging
            Face dataset, or a Delta or Iceberg table.
        format: "parquet", "arrow", "csv", "tsv", "jsonl" or "npz"; by default the bytes decide.
        filesystem: A PyArrow or fsspec filesystem that holds the paths.
        where: `(column, op, value)` conditions that must all hold, with an op of
            `== != < <= > >= in`.
        delimiter: The character between the fields of a text file.
        decimal: "." or ",", the decimal mark of a text file.
        encoding: The name of a text file's encoding.
        columns: Names for the columns of a text file that has no header.
        comment: Skip the lines of a text file that start with this, such as "#".
        join: Other data, or a `Source`, whose columns are added to each row. A name that both have
            is written `left.name` or `right.name`. A row without a match gets nulls.
        on: The key to join on, or several. "id=txn_id" is `id` here and `txn_id` in `join`, where
            no key may occur twice.
        fill: A value for the nulls of each of some columns, as in `{"label": 0}`.
    """

    data: Any
    _: KW_ONLY
    format: str | None = None
    filesystem: Any = None
    where: Sequence[tuple[str, str, Any]] | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    columns: Sequence[str] | None = None
    comment: str | None = None
    join: Any = None
    on: str | Sequence[str] | None = None
    fill: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if self.format is not None:
            name = str(self.format).lower()
            object.__setattr__(self, "format", name)
            if self.format not in FORMATS:
                raise InputError(f"Unknown format {quoted(name)}. Use one of {listing(FORMATS)}.")
        if self.delimiter is not None:
            mark = "\t" if self.delimiter == "tab" else str(self.delimiter)
            if len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0':
                raise InputError(
                    f"The delimiter must be one ASCII character, or 'tab', not {quoted(mark)}."
                )
            object.__setattr__(self, "delimiter", mark)
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {quoted(self.decimal)}.")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
                object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)
            except (LookupError, TypeError, ValueError):
                raise InputError(
                    f"Unknown encoding {quoted(self.encoding)}. Try 'utf-8', 'utf-16' or 'cp1252'."
                ) from None
        if self.columns is not None:
            object.__setattr__(self, "columns", _names("columns", self.columns))
        is_mark = isinstance(self.comment, str) and self.comment.strip()
        if self.comment is not None and not is_mark:
            raise InputError(f"comment must be a mark such as '#', not {quoted(self.comment)}.")
        if (self.join is None) != (self.on is None):
            raise InputError(
                "join= (--join) and on= (--on) go together: give the data and its key. "
                f"To match rows by position, {OTHER_TOOLS}"
            )
        if self.on is not None:
            object.__setattr__(self, "on", tuple(dict.fromkeys(_names("on", self.on))))
        if self.fill is not None:
            object.__setattr__(self, "fill", _checked_fill(self.fill))
        if self.where is not None:
            items = self.where if isinstance(self.where, list | tuple) else [None]
            object.__setattr__(self, "where", tuple(map(_checked_condition, items)))

    @property
    def is_piped(self) -> bool:
        """Whether any of the data comes through a pipe, which can be read only once."""
        if not is_paths(self.data):
            return False
        from fastroc.readers.paths.listing import list_files

        return not all(file.stamp for file in list_files(self.data, self.filesystem))

    def __repr__(self) -> str:
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        shown = (f"{name}={value!r}" for name, value in given.items() if value is not None)
        return redacted(f"Source({', '.join(shown)})")


def as_source(data: Any) -> Source:
    """Wrap plain data in a `Source` with no options."""
    return data if isinstance(data, Source) else Source(data)


def is_paths(data: Any) -> bool:
    """Say whether `data` is a path or a list of paths."""
    items = data if isinstance(data, list | tuple) else [data]
    return all(isinstance(item, str | os.PathLike) for item in items)


def is_lake_table(data: Any) -> bool:
    """Say whether `data` is a table of deltalake or PyIceberg, or a scan of the latter."""
    marks = "get_add_actions", "current_snapshot", "plan_files"
    return any(hasattr(type(data), mark) for mark in marks)


def _checked_fill(fill: Any) -> dict[str, Any]:
    if not isinstance(fill, Mapping) or not all(
        isinstance(name, str) and value is not None and value == value
        for name, value in fill.items()
    ):
        raise InputError(
            f'fill must give columns a value, as in {{"label": 0}}, not {quoted(fill)}.'
        )
    return dict(fill)


def _names(option: str, given: Any) -> tuple[str, ...]:
    names = tuple(given) if hasattr(given, "__iter__") and not isinstance(given, str) else (given,)
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(f"{option} must be a list of column names, not {quoted(given)}.")
    return names


def _checked_condition(item: Any) -> tuple[str, str, Any]:
    if not (isinstance(item, list | tuple) and len(item) == 3 and isinstance(item[0], str)):
        raise InputError(
            'where must be a list of (column, op, value), as in [("split", "==", "test")].'
        )
    column, op, value = item
    if op not in OPERATORS:
        raise InputError(f"Unknown op {quoted(op)} in where. Use one of {listing(OPERATORS)}.")
    many = hasattr(value, "__iter__") and not isinstance(value, str | bytes)
    if many != (op == "in") or (value is None and op not in ("==", "!=")):
        wanted = "a list of values" if op == "in" else "one value"
        raise InputError(f"In where, {op!r} takes {wanted}, not {quoted(value)}.")
    return column, op, tuple(value) if many else value
