"""The calling convention: from the arguments that every entry point takes to decoders."""

from collections.abc import Mapping
from typing import Any

from fastroc._text import listing
from fastroc.columns.decoders import Decoder, Weights
from fastroc.errors import InputError


def weight_decoders(weight: Any) -> list[Decoder]:
    """Return the decoder of a `weight=` argument, if there is one."""
    return [] if weight is None else [Weights(weight)]


def name_of(column: Any, default: str) -> str:
    """Return a column's name: itself, or that of a series, or else `default`."""
    name = column if isinstance(column, str) else getattr(column, "name", None)
    return name if isinstance(name, str) and name else default


def named_columns(given: Any, role: str, data: Any) -> dict[Any, Any]:
    """Read one column, a list of columns, a mapping or a data frame as a mapping by name."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    elif hasattr(given, "columns") and len(getattr(given, "shape", ())) == 2:
        pairs = [(name, given[name]) for name in getattr(given, "column_names", given.columns)]
    elif isinstance(given, list | tuple) and (data is not None or all(map(_is_column, given))):
        pairs = [(name_of(column, f"{role}_{k}"), column) for k, column in enumerate(given)]
    else:
        pairs = [(name_of(given, role), given)]
    if not pairs:
        raise InputError(f"Give at least one {role} column.")
    if len(dict(pairs)) < len(pairs):
        raise InputError(f"The {role} columns {listing(name for name, _ in pairs)} repeat a name.")
    return dict(pairs)


def _is_column(item: Any) -> bool:
    return hasattr(item, "__len__") and not isinstance(item, str | bytes)
