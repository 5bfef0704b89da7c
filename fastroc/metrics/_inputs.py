"""How scikit-learn reads targets, scores and weights."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from fastroc._types import Array
from fastroc.api.binary import curve
from fastroc.columns.decoders import Weights
from fastroc.columns.devices import on_host
from fastroc.columns.fields import Column, Origin
from fastroc.columns.numeric import native
from fastroc.columns.order import ScoreOrder
from fastroc.errors import InputError
from fastroc.kernels.checks import first_other, mark_labels
from fastroc.tally.direct import tally_directly
from fastroc.tally.tally import Tally


class Target(NamedTuple):
    """Class labels: one per row, or an indicator matrix. `classes` are the sorted values."""

    values: Array
    classes: Array

    @property
    def is_matrix(self) -> bool:
        """Whether it is multilabel."""
        return self.values.ndim == 2

    def marks(self, positive: Any) -> Array:
        """Return where the label is `positive`."""
        classes = self.classes.tolist()
        if positive not in classes:
            return np.zeros(self.values.shape, bool)
        return np.asarray(self.values == self.classes[classes.index(positive)])

    def one_hot(self, classes: Array) -> Array:
        """Return a column of marks for each class. An indicator matrix has its own."""
        return self.marks(1) if self.is_matrix else self.values[:, None] == classes

    @property
    def is_one_positive(self) -> bool:
        """Whether 1 is plainly the positive label: any other is 0, or else -1."""
        classes = set(self.classes.tolist())
        return classes <= {0, 1} or classes <= {-1, 1}


def dense(given: Any, name: str) -> Array:
    """Return a non-empty array. A single column becomes a vector."""
    try:
        values = np.asarray(given.toarray() if hasattr(given, "toarray") else on_host(given))
    except ValueError as error:
        raise InputError(f"{name} must have rows of one length: {error}") from error
    is_frame = values.dtype == object and hasattr(given, "iloc")  # Of nullable types, or several.
    if is_frame and all(getattr(t, "kind", "O") in "biuf" for t in np.ravel([given.dtypes])):
        values = given.to_numpy(np.float64, na_value=np.nan)
    if values.ndim not in (1, 2) or not values.size:
        raise InputError(f"{name} has shape {values.shape}. Give one or more rows of values.")
    return values[:, 0] if values.shape[1:] == (1,) else values


def labels_of(given: Any, name: str) -> Array:
    """Return whole numbers or strings, without looking for the distinct ones."""
    values = dense(given, name)
    if values.dtype.kind == "O":
        if not all(isinstance(value, str) for value in values.flat):
            raise InputError(f"{name} holds objects that are not all strings. Give it one type.")
        values = values.astype(str)
    if values.dtype.kind not in "biufUT":
        raise InputError(f"{name} has type {values.dtype}. Give class labels: numbers or strings.")
    if values.dtype.kind == "f":
        if not (np.isfinite(values).all() and (values == np.trunc(values)).all()):
            raise InputError(f"{name} is continuous, or has NaN or infinity. Give class labels.")
        values = values.astype(np.float64) if values.itemsize not in (4, 8) else values
    return native(values)


def target(given: Any, name: str = "y_true") -> Target:
    """Read labels, and find their classes."""
    values = labels_of(given, name)
    classes = _distinct(values.reshape(-1))
    if values.ndim == 2 and (len(classes) > 2 or values.dtype.kind not in "biuf"):
        raise InputError(f"{name} is multiclass-multioutput, which is not supported here.")
    return Target(values, classes)


def _distinct(labels: Array) -> Array:
    """As `np.unique`, but without a sort if there are only one or two numbers."""
    if labels.dtype.kind in "biuf":
        values = labels.view(np.uint8) if labels.dtype == bool else labels
        rows = [0, max(first_other(values, values[0], values[0]), 0)]
        first, second = values[rows]
        if mark_labels(values, first, second, np.empty(len(labels), np.uint8)):
            return np.unique(labels[rows])
    return np.unique(labels)


def numbers(given: Any, name: str) -> Array:
    """Read numeric values."""
    values = dense(given, name)
    try:
        values = values.astype(np.float64) if values.dtype.kind == "O" else values
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}") from error
    if values.dtype.kind not in "biuf":
        raise InputError(f"{name} has type {values.dtype}. Give real numbers.")
    return values


def weights_of(given: Any, rows: int) -> Array | None:
    """Read `sample_weight` as float64. Unlike scikit-learn, refuse a negative weight."""
    if given is None:
        return None
    values = native(numbers(given, "sample_weight"))
    if values.shape != (rows,):
        raise InputError(
            f"sample_weight has shape {values.shape}. Give one for each of {rows:,} rows."
        )
    require_finite(values, "sample_weight")
    weights = Weights(given).decode(Column(values), Origin(None), (0, 0))
    if not weights.max():
        raise InputError("sample_weight is all zeros. Give at least one row some weight.")
    return weights


def require_finite(values: Array, name: str) -> None:
    """Refuse NaN and infinity."""
    if values.dtype.kind == "f" and not np.isfinite([values.min(), values.max()]).all():
        row = np.argwhere(~np.isfinite(values))[0][0]
        raise InputError(
            f"{name} contains NaN or infinity, first at row {row}. Remove it; fastroc.curve ranks "
            "infinite scores, and can drop NaN."
        )


def require_same_rows(truth: Array, other: Array, name: str) -> None:
    """Refuse inputs of different lengths."""
    if len(truth) != len(other):
        raise InputError(
            f"y_true has {len(truth):,} rows but {name} has {len(other):,}. Give the same length."
        )


def quick_tally(y_true: Any, y_score: Any, sample_weight: Any) -> Tally | None:
    """Tally small arrays of 0 and 1, of both classes, where every label rule agrees."""
    tally = None if sample_weight is not None else tally_directly(y_true, y_score, None)
    if tally is None or not (tally.positives and tally.negatives) or _has_infinity(tally):
        return None
    return tally


def binary_tally(marks: Array, y_score: Any, sample_weight: Any) -> Tally:
    """Tally boolean labels against one finite score each."""
    scores = numbers(y_score, "y_score")
    require_same_rows(marks, scores, "y_score")
    if scores.ndim != 1:
        raise InputError(
            f"y_score has shape {scores.shape}, but binary labels need a 1d array. Pass the "
            "positive class's column, as in y_score[:, 1]."
        )
    weights = weights_of(sample_weight, len(marks))
    try:
        tally = curve(marks, scores, weight=weights).tally
    except InputError:
        require_finite(scores, "y_score")  # The engine's advice on NaN names options we lack.
        raise
    if weights is not None or _has_infinity(tally):
        require_finite(scores, "y_score")
    return tally


def _has_infinity(tally: Tally) -> bool:
    top, bottom = _infinite_keys(tally.order.dtype)
    return bool(tally.slabs) and (tally.slabs[0].first == top or tally.slabs[-1].last == bottom)


@functools.cache
def _infinite_keys(dtype: np.dtype[Any]) -> list[int]:
    if dtype.kind != "f":
        return [-1, -1]  # No key is negative.
    return list(map(int, ScoreOrder(dtype).keys(np.array([math.inf, -math.inf], dtype))))
