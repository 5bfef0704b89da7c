"""Mark the classes that users hold."""

from typing import TypeVar

_C = TypeVar("_C", bound=type)


def public(kind: _C) -> _C:
    """Have pickles and tracebacks call a class `fastroc.Name`, so that its module can move.

    `fastroc/__init__.pyi` must list it.
    """
    kind.__module__ = "fastroc"
    return kind
