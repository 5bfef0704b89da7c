"""How well scores serve as probabilities. With `lower`, a positive's chance is 1 - score."""

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from fastroc._types import Array
from fastroc.columns.order import ScoreOrder
from fastroc.folds import binomial, top
from fastroc.folds.intervals import Interval, skewed_interval, small_sample_factor
from fastroc.kernels.losses import loss_terms, sum_term
from fastroc.tally.slab import Slab
from fastroc.tally.tally import Tally, class_rows, effective_sample_size, remembered, slab_squares

_LOG_LOSS, _ERROR, _SCORE = range(3)  # As in `_terms`.
_IN_CACHE = 1 << 15  # Records.
_ECE_BINS = 10


class Bins(NamedTuple):
    """Ranges of scores, from the least positive to the most. Some may be empty."""

    edges: Array
    positives: Array
    mass: Array
    scores: Array  # Σ w·score.


def extremes(tally: Tally) -> list[float]:
    """Return the least positive score, and the most positive."""
    keys = tally.slabs[-1].last, tally.slabs[0].first
    return [tally.order.exact_score(key) for key in keys]


def log_loss(tally: Tally) -> float:
    """Return the mean log loss."""
    return _total(tally, _LOG_LOSS) / _mass(tally)


def positives_log_loss(tally: Tally) -> float:
    """Return the positives' part of the mean log loss."""
    return math.fsum(_sums(tally)[:, 0, _LOG_LOSS].tolist()) / _mass(tally)


def brier(tally: Tally) -> float:
    """Return the mean squared error."""
    return _total(tally, _ERROR) / _mass(tally)


def normalized_entropy(tally: Tally) -> float:
    """Return the log loss over that of always predicting the share of positives."""
    return _total(tally, _LOG_LOSS) / _constant_loss(tally)[0]


def calibration_ratio(tally: Tally) -> float:
    """Return the positives that the scores predict, over those that there are."""
    return float(predicted_positives(tally, _mass(tally), _total(tally, _SCORE)) / tally.positives)


def ece(tally: Tally) -> float:
    """Return the expected calibration error."""
    _, positives, mass, scores = binned(tally, _ECE_BINS, "uniform")
    return float(abs(predicted_positives(tally, mass, scores) - positives).sum() / _mass(tally))


@np.errstate(invalid="ignore")  # Infinite scores may have no mean.
def binned(tally: Tally, count: int, strategy: str) -> Bins:
    """Cut the scores into bins of equal width or mass. An edge joins its less positive side."""
    cut = _equal_widths if strategy == "uniform" else _equal_masses
    edges, keys = cut(tally, count)
    starts = np.array(keys[::-1], tally.order.key_type)
    sums = np.zeros((3, count))
    calls = []
    for number, slab in enumerate(tally.slabs):
        first, last = starts.searchsorted(np.array([slab.first, slab.last], starts.dtype), "right")
        if first == last:  # It lies in one bin, so its totals will do.
            scores = _sums(tally)[number, :, _SCORE].sum()
            sums[:, first] += slab.positives, slab.positives + slab.negatives, scores
        else:
            calls.append((number, tally.order, starts))
    sums = sum(tally.map(_slab_bins, calls), sums)
    return Bins(edges, *sums[:, ::-1])


def _equal_widths(tally: Tally, count: int) -> tuple[Array, list[Any]]:
    """Return the bins' edges, from the least positive, and the keys of the inner ones."""
    edges = np.arange(count + 1) / count
    if tally.order.lower:
        edges = edges[::-1]
    opposite = tally.order._replace(lower=not tally.order.lower)
    return edges, [~opposite.last_flagged(edge) for edge in edges[1:-1].tolist()]


def _equal_masses(tally: Tally, count: int) -> tuple[Array, list[Any]]:
    """As `_equal_widths`. As NumPy's percentiles do, it counts from the first row to the last."""
    mass, rows = Fraction(_mass(tally)), sum(class_rows(tally))
    below = (mass * (rows - 1) / rows * k / count for k in range(1, count))
    keys = [cut.key for cut in top.cuts(tally, [mass - under for under in below])]
    ends = [tally.slabs[-1].last, *keys, tally.slabs[0].first]
    return tally.order.scores(ends).astype(np.float64), keys


def clipped_chances(order: ScoreOrder, keys: Array) -> Array:
    """Return the chance of a positive at each key, kept off 0 and 1 as log loss keeps it."""
    scores, least = order.scores(keys).astype(np.float64), _epsilon(order.dtype)
    return np.clip(1 - scores if order.lower else scores, least, 1 - least)


def wrongly_clipped(tally: Tally) -> str | None:
    """Say so if clipping has hidden some of the log loss."""
    least = _epsilon(tally.order.dtype)
    with_negatives = [k for k, slab in enumerate(tally.slabs) if slab.negatives]
    # The worst rows are the last positive and the first negative.
    calls = [(k, False) for k in tally.with_positives[-1:]]
    calls += [(k, True) for k in with_negatives[:1]]
    for (_, is_negative), key in zip(calls, tally.map(_worst_key, calls), strict=True):
        score = tally.order.exact_score(key)
        chance_of_own_class = score if is_negative == tally.order.lower else 1 - score
        if chance_of_own_class < least:
            row = "negative" if is_negative else "positive"
            return f"depends on clipping scores at {least:.3g}: a {row} has {score!r}"
    return None


def interval(tally: Tally, name: str, level: float) -> Interval:
    """Return the interval of a ratio of weighted sums, by the delta method."""
    mass, least = _mass(tally), _epsilon(tally.order.dtype)
    # A row's influence is w (q + offset) / divisor, with an offset for each class. `flaw` is the
    # metric if every row were as wrong as can be.
    if name == "calibration_ratio":
        estimate = calibration_ratio(tally)
        term = _SCORE
        divisor = tally.positives
        offsets = np.array([estimate - 1, -1] if tally.order.lower else [-estimate, 0])
        flaw = mass / divisor
    else:
        term = _ERROR if name == "brier" else _LOG_LOSS
        divisor = mass
        shares = np.ones(2)
        if name == "normalized_entropy":
            divisor, shares = _constant_loss(tally)
        estimate = _total(tally, term) / divisor
        worst_loss = 1 if term == _ERROR else -math.log(least)
        offsets, flaw = -estimate * shares, mass / divisor * worst_loss
    squares = slab_squares(tally).sum(0) if tally.weighted else np.array(class_rows(tally), float)
    sums = _sums(tally).sum(0)
    linear, quadratic = sums[:, 3 + term], sums[:, 6 + term]  # Σw²q and Σw²q².
    spread = (quadratic + 2 * offsets * linear + offsets**2 * squares).sum()
    variance = small_sample_factor(sum(class_rows(tally))) * float(spread) / divisor / divisor
    found = skewed_interval(estimate, variance, level, (0, math.inf))
    if math.isnan(variance):
        return found
    low, high = found.low, found.high
    # A few rows that were never drawn may be as wrong as can be.
    tail = (1 - level) / 2
    unseen = binomial.unseen(effective_sample_size(mass, squares.sum()), tail)
    high = max(high, flaw * unseen)
    if name == "calibration_ratio":
        seen = 1 - binomial.unseen(effective_sample_size(tally.positives, squares[0]), tail)
        low = min(low, estimate * seen)
        high = max(high, estimate / (seen or 1))
    elif name == "brier" or low >= estimate * (1 - unseen):
        # Add such rows to those seen. The worst log loss is so vast that they are added to it only
        # if its rows are too alike to show how they vary.
        low = min(low, estimate * (1 - unseen))
        high = max(high, estimate + unseen * (flaw - estimate))
    if name == "brier":
        high = min(high, max(flaw, estimate))
    return Interval(estimate, low, float(high), found.std_error, level)


def _mass(tally: Tally) -> float:
    return tally.positives + tally.negatives


def predicted_positives(tally: Tally, mass: Any, scores: Any) -> Any:
    """Return how many positives the scores predict, given the rows' mass and their Σ w·score."""
    return mass - scores if tally.order.lower else scores


def _constant_loss(tally: Tally) -> tuple[float, Array]:
    """Return the total log loss of predicting the share of positives, and a row's, by class."""
    totals = np.array([tally.positives, tally.negatives], np.float64)
    each = np.log1p(totals[::-1] / totals)
    return float(totals @ each), each


def _epsilon(dtype: np.dtype[Any]) -> float:
    return float(np.finfo(dtype if dtype.kind == "f" else np.float64).eps)


def _total(tally: Tally, term: int) -> float:
    return math.fsum(_sums(tally)[:, :, term].ravel().tolist())


@remembered
def _sums(tally: Tally) -> Array:
    calls = [(k, tally.order) for k in range(len(tally.slabs))]
    return np.array(tally.map(_slab_sums, calls))


def _slab_sums(slab: Slab, _: int, order: ScoreOrder) -> Array:
    """Return, for each class, Σwq of the three terms q, then their Σw²q and their Σw²q²."""
    codes, rows, weights, squares = slab.in_any_order()
    if weights is not None and squares is None:
        squares = weights * weights
    mass = rows if weights is None else weights
    parts = []
    for start in range(0, len(codes), _IN_CACHE):
        some = slice(start, start + _IN_CACHE)
        masses = [column if column is None else column[some] for column in (mass, squares)]
        sums = np.empty((3, 2, 3))
        for term, values in enumerate(_terms(codes[some], slab, order)):
            sum_term(codes[some], values, masses[0], masses[1], sums[term])
        parts.append(sums)
    return np.reshape(np.sum(parts, axis=0).transpose(1, 2, 0), (2, 9))


def _terms(codes: Array, slab: Slab, order: ScoreOrder) -> tuple[Array, Array, Array]:
    scores = order.scores(slab.keys_of(codes)).astype(np.float64, copy=False)
    right, errors = np.empty((2, len(codes)))
    loss_terms(codes, scores, order.lower, _epsilon(order.dtype), right, errors)
    return -np.log(right), errors, scores


@np.errstate(invalid="ignore")
def _slab_bins(slab: Slab, _: int, order: ScoreOrder, starts: Array) -> Array:
    codes, rows, weights, _squares = slab.records()
    mass = weights if weights is not None else rows
    keys = slab.keys_of(codes)
    mass = np.ones(len(codes)) if mass is None else mass.astype(np.float64, copy=False)
    ends = np.array([0, *keys.searchsorted(starts), len(keys)])
    used, sums = np.diff(ends) > 0, np.zeros((3, len(starts) + 1))
    terms = mass * (codes & 1 == 0), mass, mass * order.scores(keys)
    sums[:, used] = [np.add.reduceat(term, ends[:-1][used]) for term in terms]
    return sums


def _worst_key(slab: Slab, _: int, is_negative: bool) -> int:
    codes = slab.in_any_order().codes
    keys = slab.keys_of(codes[codes & 1 == is_negative])
    return int(keys.min() if is_negative else keys.max())
