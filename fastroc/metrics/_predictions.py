"""The metrics of hard predictions."""

import math
from typing import Any

import numpy as np

from fastroc._types import Array
from fastroc.columns.devices import on_host
from fastroc.errors import InputError, warn, warn_undefined
from fastroc.folds import arguments
from fastroc.folds.matrix_metrics import matrix_metric
from fastroc.metrics import _inputs
from fastroc.metrics._scores import require_label
from fastroc.reducers.cells import count_cells

_DIRECT_CLASSES = 1024  # Smaller labels index a table as they are.


def confusion_matrix(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    normalize: str | None = None,
) -> Array:
    """Return the matrix whose [i, j] counts true class i predicted as class j.

    Rows with a class outside `labels` are ignored. `normalize` divides by the sums of the
    "true" rows, the "pred" columns, or "all".
    """
    arguments.choice("normalize", normalize, ("true", "pred", "all", None))
    truth, guess, weights = _pair(y_true, y_pred, sample_weight)
    if truth.ndim == 2:
        raise InputError("A confusion matrix needs one label per row, not an indicator matrix.")
    classes, truth, guess = _encoded(truth, guess)
    size = len(classes) + 1  # With an empty class, for `_picks`.
    counts = count_cells(truth, guess, None, (size, size))
    picks = _picks(classes, labels, counts.any(axis=0) | counts.any(axis=1))
    if labels is not None and not counts[picks].any():
        raise InputError("At least one of labels must occur in y_true.")
    matrix: Array = counts if weights is None else count_cells(truth, guess, weights, (size, size))
    matrix = matrix[np.ix_(picks, picks)]
    if normalize is not None:
        totals = matrix.sum(axis={"true": 1, "pred": 0, "all": None}[normalize], keepdims=True)
        matrix = matrix / np.where(totals == 0, 1, totals)
    elif weights is not None and np.asarray(on_host(sample_weight)).dtype.kind in "biu":
        # Floats hold such sums to 16 digits. Past int64 they stay floats, and do not wrap round.
        matrix = matrix.astype(np.int64) if matrix.max() < 2.0**63 else matrix
    if len(picks) == 1:
        warn("Only one class occurs. Pass labels for the full matrix.")
    return np.asarray(matrix)


def accuracy_score(
    y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: Any = None
) -> float:
    """Return the share, or the number, of rows predicted exactly."""
    truth, guess, weights = _pair(y_true, y_pred, sample_weight)
    right = truth == guess if truth.ndim == 1 else (truth == guess).all(axis=1)
    hits = np.count_nonzero(right) if weights is None else weights[right].sum()
    total = len(right) if weights is None else weights.sum()
    return float(hits / total if normalize else hits)


def precision_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """Return tp / (tp + fp), of `pos_label` or averaged; `zero_division` stands in for 0 / 0."""
    return _rate(
        "precision", y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
    )


def recall_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """Return tp / (tp + fn), of `pos_label` or averaged; `zero_division` stands in for 0 / 0."""
    return _rate("recall", y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)


def f1_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """Return 2tp / (2tp + fp + fn), of `pos_label` or averaged, as `precision_score` does."""
    return _rate("f1", y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)


def _pair(y_true: Any, y_pred: Any, sample_weight: Any) -> tuple[Array, Array, Array | None]:
    truth = _inputs.labels_of(y_true, "y_true")
    guess = _inputs.labels_of(y_pred, "y_pred")
    _inputs.require_same_rows(truth, guess, "y_pred")
    if truth.shape != guess.shape:
        raise InputError(
            f"y_true has shape {truth.shape} but y_pred has {guess.shape}. Use one form."
        )
    if (truth.dtype.kind in "UT") != (guess.dtype.kind in "UT"):
        raise InputError("y_true and y_pred mix strings and numbers. Give both the same labels.")
    if truth.ndim == 2:
        truth = _inputs.target(truth).values
        guess = _inputs.target(guess, "y_pred").values
    return truth, guess, _inputs.weights_of(sample_weight, len(truth))


def _encoded(truth: Array, guess: Array) -> tuple[Array, Array, Array]:
    """Return sorted values, which include all that occur, and both columns as indices to them."""
    if truth.dtype.kind in "biuf":
        low = min(truth.min().item(), guess.min().item())
        high = max(truth.max().item(), guess.max().item())
        if abs(low) < _DIRECT_CLASSES and high < _DIRECT_CLASSES:
            start = min(int(low), 0)
            classes = np.arange(start, int(high) + 1)
            return classes, _indices(truth, classes), _indices(guess, classes)
    classes = np.union1d(np.unique(truth), np.unique(guess))
    return classes, classes.searchsorted(truth), classes.searchsorted(guess)


def _indices(values: Array, classes: Array) -> Array:
    """Return places among consecutive classes, as uint8 or int64: kernels ship for those."""
    if classes[0] != 0:
        return values.astype(np.int64) - int(classes[0])
    if values.itemsize == 1:
        return values.view(np.uint8)
    is_narrowed = values.dtype != np.int64 and len(classes) <= 256
    return values.astype(np.uint8 if is_narrowed else np.int64, copy=False)


def _picks(classes: Array, labels: Any, occurs: Any) -> Array:
    """Return the index of each label wanted. One that never occurs gets the empty last cell."""
    if labels is None:
        return np.flatnonzero(occurs)
    index = {label: k for k, label in enumerate(classes.tolist())}
    return np.array([index.get(label, -1) for label in _inputs.dense(labels, "labels").tolist()])


def _class_counts(
    truth: Array,
    guess: Array,
    weights: Array | None,
    labels: Any,
    pos_label: Any,
    average: str | None,
) -> Array:
    """Return rows of tp, fp and fn, with a column for each class wanted."""
    if average == "samples":
        raise InputError("average='samples' is for multilabel targets. Use accuracy_score.")
    classes, truth, guess = _encoded(truth, guess)
    right = (truth == guess).view(np.uint8)
    shape = (2, len(classes) + 1)  # Wrong and right by class, with an empty column for `_picks`.
    by_truth, by_guess = (count_cells(right, codes, None, shape) for codes in (truth, guess))
    occurs: Any = (by_truth + by_guess).any(axis=0)
    if average == "binary":
        present = classes[occurs[:-1]]
        if len(present) > 2:
            raise InputError(
                "The target is multiclass, so average cannot be 'binary'. Choose another."
            )
        require_label(pos_label, present)
        labels = [pos_label]
    if weights is not None:
        by_truth, by_guess = (count_cells(right, codes, weights, shape) for codes in (truth, guess))
    (fn, tp), (fp, _) = by_truth, by_guess
    return np.take([tp, fp, fn], _picks(classes, labels, occurs), axis=1)


def _label_counts(
    truth: Array, guess: Array, weights: Array | None, labels: Any, average: str | None
) -> Array:
    """As `_class_counts`, for indicator matrices. With "samples", a column is a row of theirs."""
    if average == "binary":
        raise InputError("The target is multilabel, so average cannot be 'binary'. Choose another.")
    truth, guess = truth != 0, guess != 0
    if labels is not None:
        picks = _inputs.dense(labels, "labels")
        if picks.dtype.kind not in "iu" or picks.min() < 0 or picks.max() >= truth.shape[1]:
            raise InputError(f"labels must be column numbers from 0 to {truth.shape[1] - 1}.")
        truth, guess = truth[:, picks], guess[:, picks]
    cells = truth & guess, guess & ~truth, truth & ~guess
    if average == "samples":
        counts = np.array([cell.sum(axis=1) for cell in cells])
        return counts if weights is None else counts * weights
    return np.array([cell.sum(axis=0) if weights is None else weights @ cell for cell in cells])


def _rate(
    name: str,
    y_true: Any,
    y_pred: Any,
    labels: Any,
    pos_label: Any,
    average: str | None,
    sample_weight: Any,
    zero_division: Any,
) -> Any:
    truth, guess, weights = _pair(y_true, y_pred, sample_weight)
    arguments.choice("average", average, ("binary", "micro", "macro", "samples", "weighted", None))
    is_nan = zero_division != zero_division
    if zero_division not in ("warn", 0, 1) and not is_nan:
        raise InputError(f"zero_division must be 'warn', 0, 1 or NaN, not {zero_division!r}.")
    if average != "binary" and pos_label not in (None, 1):
        warn("pos_label is ignored unless average is 'binary'. Use labels.")
    if truth.ndim == 2:
        counts = _label_counts(truth, guess, weights, labels, average)
    else:
        counts = _class_counts(truth, guess, weights, labels, pos_label, average)
    tp, fp, fn = counts.sum(axis=1, keepdims=True) if average == "micro" else counts
    with np.errstate(invalid="ignore"):
        values = matrix_metric(name).formula(tp, fp, fn, None)
    if zero_division == "warn" and np.isnan(values).any():
        warn_undefined(
            f"{name} is 0 / 0 somewhere, and set to 0. Choose its value with zero_division."
        )
    values[np.isnan(values)] = 0 if zero_division == "warn" else zero_division
    if average is None:
        return values
    defined = ~np.isnan(values)
    shares = {"weighted": tp + fn, "samples": weights}.get(average)
    shares = shares[defined] if shares is not None and shares[defined].any() else None
    return float(np.average(values[defined], weights=shares)) if defined.any() else math.nan
