"""`log_loss` and `brier_score_loss`."""

from typing import Any

import numpy as np

from fastroc._types import Array
from fastroc.errors import InputError, warn
from fastroc.metrics import _inputs
from fastroc.metrics._inputs import Target


def log_loss(
    y_true: Any,
    y_proba: Any = None,
    *,
    normalize: bool = True,
    sample_weight: Any = None,
    labels: Any = None,
    y_pred: Any = "deprecated",
) -> float:
    """Return the mean, or without `normalize` the sum, of -log(the chance of each row's class).

    Chances are clipped at the epsilon of their type. `y_pred` is an older name for `y_proba`.
    """
    has_y_pred = not isinstance(y_pred, str)
    if has_y_pred == (y_proba is not None):
        raise InputError("Give the probabilities once, as y_proba.")
    truth = _inputs.target(y_true)
    chances = _chances(y_pred if has_y_pred else y_proba, truth)
    if chances.ndim == 1:
        chances = np.column_stack([1 - chances, chances])
    rows, classes = np.nonzero(_one_hot(truth, chances, labels))
    least = np.finfo(chances.dtype).eps
    losses = -np.log(chances[rows, classes].clip(least, 1 - least), dtype=np.float64)
    weights = _inputs.weights_of(sample_weight, len(chances))
    total = losses.sum() if weights is None else losses @ weights[rows]
    mass = len(chances) if weights is None else weights.sum()
    return float(total / mass if normalize else total)


def brier_score_loss(
    y_true: Any,
    y_proba: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    labels: Any = None,
    scale_by_half: bool | str = "auto",
) -> float:
    """Return the mean over rows of the squared errors of all classes, halved if there are two."""
    if scale_by_half not in ("auto", True, False):
        raise InputError(f'scale_by_half must be "auto", True or False, not {scale_by_half!r}.')
    truth = _inputs.target(y_true)
    chances = _chances(y_proba, truth)
    if chances.ndim == 1:
        errors = 2 * np.square(np.subtract(chances, _positives(truth, pos_label), dtype=np.float64))
    else:
        gaps = np.subtract(chances, _one_hot(truth, chances, labels), dtype=np.float64)
        errors = np.einsum("ij,ij->i", gaps, gaps)
    if scale_by_half == "auto":
        scale_by_half = chances.ndim == 1 or chances.shape[1] <= 2
    mean = float(np.average(errors, weights=_inputs.weights_of(sample_weight, len(errors))))
    return mean / 2 if scale_by_half else mean


def _chances(given: Any, truth: Target) -> Array:
    chances = _inputs.numbers(given, "y_proba")
    chances = chances if chances.dtype.kind == "f" else chances.astype(np.float64)
    _inputs.require_same_rows(truth.values, chances, "y_proba")
    _inputs.require_finite(chances, "y_proba")
    if chances.min() < 0 or chances.max() > 1:
        raise InputError("y_proba has values outside [0, 1]. Give probabilities, not logits.")
    return chances


def _one_hot(truth: Target, chances: Array, labels: Any) -> Array:
    """Mark each row's class. The columns are for the classes in sorted order."""
    classes = truth.classes if labels is None else _inputs.labels_of(labels, "labels")
    if not np.array_equal(np.unique(classes), classes):
        warn("labels is not sorted, but the columns of y_proba are taken to be in sorted order.")
        classes = np.unique(classes)
    marks = truth.one_hot(classes)
    if not (truth.is_matrix or np.isin(truth.classes, classes).all()):
        raise InputError("labels must include every value of y_true.")
    if marks.shape[1] != chances.shape[1]:
        raise InputError(
            f"There are {marks.shape[1]} classes but y_proba is for {chances.shape[1]}. If a class "
            "has no rows, list them all in labels."
        )
    if not np.allclose(chances.sum(axis=1), 1, rtol=np.finfo(chances.dtype).eps ** 0.5):
        warn("The rows of y_proba do not sum to one. Give probabilities.")
    return marks


def _positives(truth: Target, pos_label: Any) -> Array:
    classes = truth.classes.tolist()
    if truth.is_matrix or len(classes) > 2:
        raise InputError("y_true has more than two classes, so give y_proba a column for each.")
    if pos_label is None and isinstance(classes[0], str):
        raise InputError(f"y_true holds text, so name the positive one of {classes} as pos_label.")
    if pos_label is None:
        pos_label = 1 if truth.is_one_positive else classes[-1]
    return truth.marks(pos_label)
