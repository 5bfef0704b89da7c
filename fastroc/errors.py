"""The errors and the warning that fastroc raises."""

import inspect
import os
import warnings

from fastroc._secrets import redacted

# Ends the error for a form of data that one --sql command turns into another.
OTHER_TOOLS = "see 'What other tools write' in docs/inputs.md for a --sql command."


class FastrocError(Exception):
    """Base class of every error that fastroc raises."""

    def __init__(self, *args: object) -> None:
        super().__init__(*(redacted(arg) if isinstance(arg, str) else arg for arg in args))


class InputError(FastrocError, ValueError):
    """The data or an argument cannot be used. The message says where, and what to do."""


class InfeasibleError(FastrocError, ValueError):
    """No operating point meets the limits. The message says how near one can get."""


class MachineError(FastrocError, OSError):
    """The machine failed, not the input: a full disk, a lost cluster, a store that refuses."""


class MissingExtraError(FastrocError, ImportError):
    """An optional dependency is not installed."""

    def __init__(self, need: str, extra: str) -> None:
        super().__init__(f'{need}. In a clone of fastroc, run: pip install ".[{extra}]"')


class UndefinedMetricWarning(UserWarning):
    """A metric has no value for this data, and NaN stands in its place."""


def warn_undefined(message: str) -> None:
    """Issue an `UndefinedMetricWarning`."""
    warn(message, UndefinedMetricWarning)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Issue a warning that points at the first caller outside fastroc."""
    package = os.path.dirname(__file__) + os.sep
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(redacted(message), category, stacklevel=level)
