"""The functions that return a curve's arrays, and `auc`."""

from typing import Any

import numpy as np

from fastroc._types import Array
from fastroc.errors import InputError, warn_undefined
from fastroc.folds import arrays
from fastroc.kernels.geometry import list_turns
from fastroc.metrics import _inputs
from fastroc.runtime.memory import allocate
from fastroc.tally.tally import Tally


def confusion_matrix_at_thresholds(
    y_true: Any, y_score: Any, pos_label: Any = None, sample_weight: Any = None
) -> tuple[Array, Array, Array, Array, Array]:
    """Return (tns, fps, fns, tps, thresholds) at each distinct score, highest first."""
    tally = _tally(y_true, y_score, pos_label, sample_weight)
    thresholds, tp, fp, fn, tn = arrays.listed(
        tally, arrays.fill_counts, [tally.order.dtype, float, float, float, float]
    )
    return tn, fp, fn, tp, thresholds


def roc_curve(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    sample_weight: Any = None,
    drop_intermediate: bool = True,
) -> tuple[Array, Array, Array]:
    """Return (fpr, tpr, thresholds), starting at (0, 0) with an infinite threshold.

    `drop_intermediate` leaves out points in the middle of two equal steps.
    """
    tally = _tally(y_true, y_score, pos_label, sample_weight)
    thresholds, tp, fp = _counts(tally, np.float64, drop=drop_intermediate, by_step=True, skip=1)
    for side, total in (("negatives", tally.negatives), ("positives", tally.positives)):
        if not total:
            warn_undefined(f"y_true has no {side}, so their rate is NaN.")
    arrays.fill_roc(tp, fp, (tally.positives, tally.negatives), [fp, tp])
    return fp, tp, thresholds


def precision_recall_curve(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    sample_weight: Any = None,
    drop_intermediate: bool = False,
) -> tuple[Array, Array, Array]:
    """Return (precision, recall, thresholds) by rising threshold, then precision 1 at recall 0.

    `drop_intermediate` leaves out points whose recall equals that of both neighbours.
    """
    tally = _tally(y_true, y_score, pos_label, sample_weight)
    if drop_intermediate:
        thresholds, tp, fp = _counts(tally, tally.order.dtype, drop=True, by_step=False, skip=1)
        precision, recall = np.empty((2, len(tp)))
        arrays.fill_pr(
            tp[1:], fp[1:], (tally.positives, tally.negatives), [precision[1:], recall[1:]]
        )
    else:
        thresholds, precision, recall = arrays.listed(
            tally, arrays.fill_pr, [tally.order.dtype, float, float], lead=1
        )
    if not tally.positives:
        warn_undefined("y_true has no positives, so recall is set to 1 at every threshold.")
        recall.fill(1)
    precision[0], recall[0] = 1, 0
    return precision[::-1], recall[::-1], thresholds[:0:-1]


def det_curve(
    y_true: Any,
    y_score: Any,
    pos_label: Any = None,
    sample_weight: Any = None,
    drop_intermediate: bool = False,
) -> tuple[Array, Array, Array]:
    """Return (fpr, fnr, thresholds) by rising threshold, from the last miss to the first alarm."""
    tally = _tally(y_true, y_score, pos_label, sample_weight)
    if len(_inputs.target(y_true).classes) != 2:
        raise InputError("A DET curve needs exactly two classes in y_true.")
    thresholds, tp, fp = _counts(tally, np.float64, drop=drop_intermediate, by_step=False, skip=0)
    span = slice(fp.searchsorted(0, "right") - 1, tp.searchsorted(tp[-1]) + 1)
    with np.errstate(invalid="ignore"):
        return fp[span][::-1] / fp[-1], (tp[-1] - tp[span][::-1]) / tp[-1], thresholds[span][::-1]


def auc(x: Any, y: Any) -> float:
    """Return the trapezoidal area under the points (x, y). `x` must rise or fall throughout."""
    xs, ys = _inputs.numbers(x, "x"), _inputs.numbers(y, "y")
    if xs.ndim != 1 or xs.shape != ys.shape or len(xs) < 2:
        raise InputError(
            f"x and y must be two or more points, not of shapes {xs.shape} and {ys.shape}."
        )
    steps = np.diff(xs.astype(np.float64))
    falls = bool((steps < 0).any())
    if falls and not (steps <= 0).all():
        raise InputError("x is neither increasing nor decreasing. Sort the points by x.")
    area = float(np.trapezoid(ys.astype(np.float64), dx=steps))  # type: ignore[call-overload,unused-ignore]
    return -area if falls else area


def _tally(y_true: Any, y_score: Any, pos_label: Any, sample_weight: Any) -> Tally:
    if pos_label in (None, 1) and (tally := _inputs.quick_tally(y_true, y_score, sample_weight)):
        return tally
    truth = _inputs.target(y_true)
    if truth.is_matrix or (len(truth.classes) > 2 and pos_label is None):
        raise InputError(
            "A curve needs binary labels, or pos_label to set one class against the rest."
        )
    if pos_label is None:
        if not truth.is_one_positive:
            raise InputError(
                f"y_true has the values {truth.classes.tolist()}, so set pos_label to the "
                "positive one."
            )
        pos_label = 1
    return _inputs.binary_tally(truth.marks(pos_label), y_score, sample_weight)


def _counts(tally: Tally, dtype: Any, *, drop: bool, by_step: bool, skip: int) -> list[Array]:
    """Return thresholds, tp and fp, led by the origin. Dropping ignores the first `skip` points."""
    columns = arrays.listed(tally, arrays.fill_counts, [dtype, float, float], lead=1)
    thresholds, tp, fp = columns
    thresholds[0] = np.inf if thresholds.dtype.kind == "f" else 0
    tp[0] = fp[0] = 0
    if not drop or len(tp) - skip <= 2:
        return columns
    picks = allocate(len(tp), np.int64)
    count = skip + list_turns(tp[skip:], fp[skip:], by_step, picks[skip:])
    picks[skip:count] += skip
    picks[0] = 0
    return [values.take(picks[:count]) for values in columns]
