"""Mark the classes that checkpoints name."""

from typing import TypeVar

_C = TypeVar("_C", bound=type)


def stored(kind: _C) -> _C:
    """Have pickles call a class `fastroc.Name`, so that its module can move.

    `fastroc/__init__.pyi` must list it.
    """
    kind.__module__ = "fastroc"
    return kind
