"""`Source`: data, with the options for reading it."""

import codecs
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from fastroc._text import listing, quoted
from fastroc.errors import InputError

FORMATS = ("parquet", "arrow", "csv", "tsv", "jsonl", "npz")
OPERATORS = ("==", "!=", "<=", ">=", "<", ">", "in")

_FORMAT_ALIASES = {"feather": "arrow", "ipc": "arrow", "ndjson": "jsonl", "json": "jsonl"}
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|"}


@dataclass(frozen=True, eq=False)
class Source:
    """Data, with the options for reading it. Pass one as `data=`.

    Attributes:
        data: A path, folder, glob or URI, a list of them, "-" for standard input, a table or
            stream with the Arrow C stream interface, or a `pyarrow.dataset.Dataset`.
        format: "parquet", "arrow", "csv", "tsv", "jsonl" or "npz"; by default the bytes decide.
        filesystem: A PyArrow or fsspec filesystem that holds the paths.
        where: `(column, op, value)` conditions that must all hold, with an op of
            `== != < <= > >= in`.
        delimiter: The character between the fields of a text file.
        decimal: "." or ",", the decimal mark of a text file.
        encoding: The name of a text file's encoding.
        columns: Names for the columns of a text file that has no header.
        comment: Skip the lines of a text file that start with this, such as "#".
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

    def __post_init__(self) -> None:
        if self.format is not None:
            name = str(self.format).lower()
            object.__setattr__(self, "format", _FORMAT_ALIASES.get(name, name))
            if self.format not in FORMATS:
                raise InputError(f"Unknown format {quoted(name)}. Use one of {listing(FORMATS)}.")
        if self.delimiter is not None:
            mark = _DELIMITER_NAMES.get(self.delimiter, str(self.delimiter))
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
        if self.comment is not None and not (
            isinstance(self.comment, str) and self.comment.strip()
        ):
            raise InputError(f"comment must be a mark such as '#', not {quoted(self.comment)}.")
        if self.where is not None:
            items = self.where if isinstance(self.where, list | tuple) else [None]
            object.__setattr__(self, "where", tuple(map(_checked_condition, items)))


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
