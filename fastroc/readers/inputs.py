"""`Inputs`: the keywords that entry points share."""

import operator
from typing import Any, NamedTuple

import numpy as np

from fastroc._text import quoted
from fastroc.columns.categories import ClassList
from fastroc.columns.labels.binary import BinaryLabels, OneOfSeveral, PredictedLabels
from fastroc.columns.labels.ignored import Ignored
from fastroc.columns.labels.matrices import LabelSets
from fastroc.errors import InputError


class Inputs(NamedTuple):
    """Where the rows are, and how to read them. `fastroc.curve` describes each field."""

    data: Any = None
    weight: Any = None
    value: Any = None
    positive: Any = None
    rest: bool = False
    ignore: Any = None
    lower: bool = False
    missing: str = "raise"

    def given(self) -> set[str]:
        """Return the names of the fields that are not left at their defaults."""
        if all(map(operator.is_, self, _DEFAULTS)):  # Small arrays would notice the loop below.
            return set()
        defaults = self._field_defaults.items()
        return {
            name
            for value, (name, default) in zip(self, defaults, strict=True)
            if value is not default and not (np.isscalar(value) and value == default)
        }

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
