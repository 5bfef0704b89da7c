"""`Inputs`: the keywords that entry points share."""

import operator
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fastroc._text import quoted
from fastroc.columns.categories import ClassList
from fastroc.columns.labels.binary import BinaryLabels, OneOfSeveral, PredictedLabels
from fastroc.columns.labels.ignored import Ignored
from fastroc.columns.labels.matrices import LabelSets
from fastroc.errors import InputError
from fastroc.readers.source import Source


class Inputs(NamedTuple):
    """Where the rows are, and how to read them. `fastroc.curve` describes each field."""

    data: Any = None
    weight: Any = None
    value: Any = None
    cluster: Any = None
    positive: Any = None
    rest: bool = False
    ignore: Any = None
    lower: bool = False
    missing: str = "raise"

    def given(self) -> dict[str, Any]:
        """Return the fields that are not left at their defaults."""
        if all(map(operator.is_, self, _DEFAULTS)):  # Small arrays would notice the loop below.
            return {}
        defaults = self._field_defaults.items()
        return {
            name: value
            for value, (name, default) in zip(self, defaults, strict=True)
            if value is not default and not (np.isscalar(value) and value == default)
        }

    def description(self) -> str:
        """Spell out all that it says of which rows count and for what, but not where they are."""
        return _spelt(self._replace(data=None, cluster=None).given() | _source_options(self.data))

    def drops_missing(self) -> bool:
        """Say whether a row with a missing value is dropped, rather than refused."""
        if self.missing not in ("raise", "drop"):
            raise InputError(f'missing must be "raise" or "drop", not {quoted(self.missing)}.')
        return self.missing == "drop"

    def binary_labels(self, column: Any) -> BinaryLabels:
        """Return the decoder of a column of two classes."""
        return BinaryLabels(column, self.positive, self.rest)

    def predicted_labels(self, column: Any) -> PredictedLabels:
        """Return the decoder of hard predictions of two classes."""
        return PredictedLabels(column, self.positive, self.rest)

    def one_of_several(self, column: Any) -> OneOfSeveral:
        """Return the decoder of one label's column, where rows can have several labels."""
        return OneOfSeveral(column, self.positive, self.rest, Ignored(self.ignore))

    def label_sets(self, column: Any, known: ClassList) -> LabelSets:
        """Return the decoder of a matrix or list column that has all of a row's labels."""
        return LabelSets(column, known, self.positive, self.rest, Ignored(self.ignore))


_DEFAULTS = Inputs()


def _source_options(data: Any) -> dict[str, Any]:
    if not isinstance(data, Source):
        return {}
    options = vars(data) | {"data": None, "filesystem": None, "join": _source_options(data.join)}
    return {name: value for name, value in options.items() if value}


def _spelt(value: Any) -> str:
    """Neither order nor type may matter: the command line gives as text what Python gives typed."""
    if isinstance(value, Mapping):
        return _spelt([f"{key}={_spelt(item)}" for key, item in value.items()])
    if isinstance(value, list | tuple | set | frozenset):
        return str(sorted(map(_spelt, value)))
    return str(value)
