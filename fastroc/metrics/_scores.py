"""`roc_auc_score` and `average_precision_score`."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastroc._types import Array
from fastroc.columns.numeric import common_type, native
from fastroc.columns.order import ScoreOrder
from fastroc.errors import InputError, warn_undefined
from fastroc.folds import areas, arguments
from fastroc.kernels.rows import score_rows
from fastroc.metrics import _inputs
from fastroc.metrics._inputs import Target
from fastroc.tally.tally import Tally

_AVERAGES = ("micro", "macro", "samples", "weighted", None)


def roc_auc_score(
    y_true: Any,
    y_score: Any,
    *,
    average: str | None = "macro",
    sample_weight: Any = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: Any = None,
) -> Any:
    """Return the area under the ROC curve, for binary, multiclass or multilabel targets.

    Of two labels, the greater is positive. With `max_fpr`, the area is McClish's standardised
    one. With one class it is NaN.
    """
    arguments.choice("average", average, _AVERAGES)
    arguments.choice("multi_class", multi_class, ("raise", "ovr", "ovo"))
    if max_fpr is not None:
        arguments.real("max_fpr", max_fpr, "above 0 and at most 1", lambda v: 0 < v <= 1)
    max_fpr = None if max_fpr == 1 else max_fpr
    area = partial(_auc, max_fpr=max_fpr)
    if (tally := _inputs.quick_tally(y_true, y_score, sample_weight)) is not None:
        return area(tally)
    truth, scores = _inputs.target(y_true), _inputs.numbers(y_score, "y_score")
    if truth.is_matrix:
        if not truth.is_one_positive:
            raise InputError("An indicator matrix must hold 0 and 1.")
        marks = truth.marks(1)
        if average == "samples" and max_fpr is None:
            aucs, _ = _score_each_row(marks, scores)
            return _warned_auc(_averaged(aucs, _inputs.weights_of(sample_weight, len(marks))))
        return _over_columns(area, marks, scores, sample_weight, average)
    if len(truth.classes) <= 2 and (scores.ndim == 1 or scores.shape[1] <= 2):
        if len(truth.classes) == 1:  # scikit-learn answers before it looks at weights or shapes.
            _inputs.require_finite(scores, "y_score")
            return _warned_auc(math.nan)
        return area(_inputs.binary_tally(truth.marks(truth.classes[-1]), scores, sample_weight))
    if max_fpr is not None:
        raise InputError("A partial AUC needs binary or multilabel targets. Leave max_fpr out.")
    if multi_class == "raise":
        raise InputError("For multiclass targets, multi_class must be in ('ovo', 'ovr').")
    return _multiclass_auc(truth, scores, sample_weight, average, multi_class, labels)


def average_precision_score(
    y_true: Any,
    y_score: Any,
    *,
    average: str | None = "macro",
    pos_label: Any = 1,
    sample_weight: Any = None,
) -> Any:
    """Return the step-wise area under the precision-recall curve. With no positives it is 0."""
    arguments.choice("average", average, _AVERAGES)
    if (
        pos_label == 1
        and (tally := _inputs.quick_tally(y_true, y_score, sample_weight)) is not None
    ):
        return areas.average_precision(tally)
    truth = _inputs.target(y_true)
    if not truth.is_matrix and len(truth.classes) <= 2:
        require_label(pos_label, truth.classes)
        return _precision(_inputs.binary_tally(truth.marks(pos_label), y_score, sample_weight))
    if pos_label != 1:
        raise InputError("pos_label applies to binary targets only. Leave it at 1.")
    marks = truth.one_hot(truth.classes)
    scores = _inputs.numbers(y_score, "y_score")
    if average != "samples":
        return _over_columns(_precision, marks, scores, sample_weight, average)
    _, precisions = _score_each_row(marks, scores)
    if np.isnan(precisions).any():
        warn_undefined("Some rows have no positive label, so their average precision is set to 0.")
        np.nan_to_num(precisions, copy=False)
    return _averaged(precisions, _inputs.weights_of(sample_weight, len(marks)))


def require_label(pos_label: Any, classes: Array) -> None:
    """Refuse a positive label that is neither of two classes."""
    if len(classes) == 2 and pos_label not in classes.tolist():
        raise InputError(
            f"pos_label={pos_label!r} is not a valid label. Use one of {classes.tolist()}."
        )


def _auc(tally: Tally, max_fpr: float | None = None) -> float:
    if max_fpr is None:
        return _warned_auc(areas.auc(tally))
    return _warned_auc(areas.partial_auc(tally, max_fpr, None, standardize=True))


def _warned_auc(value: float) -> float:
    if math.isnan(value):
        warn_undefined("The AUC is undefined where y_true has only one class.")
    return value


def _precision(tally: Tally) -> float:
    if not tally.positives:
        warn_undefined("y_true has no positives, so average precision is set to 0.")
        return 0.0
    return areas.average_precision(tally)


def _require_same_shape(marks: Array, scores: Array) -> None:
    if scores.shape != marks.shape:
        raise InputError(
            f"y_score has shape {scores.shape}, not {marks.shape}. Give one column per class."
        )


def _averaged(values: Array, weights: Array | None) -> float:
    """A value of weight zero does not count, even if it is NaN."""
    if weights is None:
        return float(values.mean())
    return float(np.average(np.where(weights == 0, 0, values), weights=weights))


def _over_columns(
    metric: Callable[[Tally], float],
    marks: Array,
    scores: Array,
    sample_weight: Any,
    average: str | None,
) -> Any:
    _require_same_shape(marks, scores)
    weights = _inputs.weights_of(sample_weight, len(marks))
    if average == "micro":
        repeated = None if weights is None else weights.repeat(marks.shape[1])
        return metric(_inputs.binary_tally(marks.ravel(), scores.ravel(), repeated))
    if average == "samples":
        rows = [
            metric(_inputs.binary_tally(*pair, None)) for pair in zip(marks, scores, strict=True)
        ]
        return _averaged(np.array(rows), weights)
    columns = (_inputs.binary_tally(*pair, weights) for pair in zip(marks.T, scores.T, strict=True))
    values, support = np.array([(metric(t), t.positives) for t in columns], np.float64).T
    if average == "weighted":
        return 0.0 if support.sum() <= 1e-8 else _averaged(values, support)
    return values.copy() if average is None else float(values.mean())


def _score_each_row(marks: Array, scores: Array) -> Array:
    """Return two vectors: each row's AUC over its labels, and its average precision."""
    _require_same_shape(marks, scores)
    _inputs.require_finite(scores, "y_score")
    flat = native(scores.astype(common_type([scores.dtype]), copy=False)).reshape(-1)
    keys = ScoreOrder(flat.dtype).keys(flat).reshape(scores.shape)
    return score_rows(keys, native(marks).view(np.uint8))


def _multiclass_auc(
    truth: Target,
    scores: Array,
    sample_weight: Any,
    average: str | None,
    strategy: str,
    labels: Any,
) -> Any:
    _inputs.require_same_rows(truth.values, scores, "y_score")
    _inputs.require_finite(scores, "y_score")
    if scores.ndim != 2 or not np.allclose(1, np.einsum("ij->i", scores)):
        raise InputError(
            "Multiclass scores must be probabilities, with a column per class and rows that sum "
            "to 1. fastroc.multiclass ranks any scores."
        )
    if average is None and strategy == "ovo":
        raise NotImplementedError(
            "One-vs-one needs an average. See fastroc.multiclass(...).pairwise()."
        )
    averages = ("macro", "weighted", "micro", None) if strategy == "ovr" else ("macro", "weighted")
    arguments.choice("average", average, averages)
    classes = truth.classes if labels is None else _inputs.dense(labels, "labels")
    if not np.array_equal(np.unique(classes), classes) or not np.isin(truth.classes, classes).all():
        raise InputError("labels must be sorted and unique, and include every value of y_true.")
    if len(classes) != scores.shape[1]:
        raise InputError(
            f"There are {len(classes)} classes but y_score has {scores.shape[1]} columns. If a "
            "class has no rows, list them all in labels."
        )
    if strategy == "ovr":
        marks = (classes[:, None] == truth.values).T  # So that each class's marks are contiguous.
        return _over_columns(_auc, marks, scores, sample_weight, average)
    if sample_weight is not None:
        raise InputError("sample_weight is not supported for 'ovo'. fastroc.multiclass takes it.")
    from fastroc.api.classes import multiclass

    # A matrix whose rows are all sorted is refused. Columns are not, but they must be copied.
    steps = np.diff(scores[0].astype(np.float64))
    columns = scores if steps.min() < 0 < steps.max() else dict(enumerate(scores.T))
    result = multiclass(np.searchsorted(classes, truth.values), columns, softmax=False)
    return result.one_vs_one(average) if len(truth.classes) > 1 else math.nan
