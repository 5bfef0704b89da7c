"""The definitions, by brute force in exact fractions. Nothing here comes from fastroc."""

import itertools
from fractions import Fraction


class Oracle:
    def __init__(self, labels, scores, weights=None):
        weights = [1] * len(scores) if weights is None else weights.tolist()
        triples = zip(labels.tolist(), scores.tolist(), map(Fraction, weights), strict=True)
        self.rows = [(bool(label), score, weight) for label, score, weight in triples if weight]
        self.positives, self.negatives = self.at(float("-inf"))
        self.thresholds = sorted({score for _, score, _ in self.rows}, reverse=True)
        self.points = [(0, 0), *map(self.at, self.thresholds)]

    def at(self, threshold):
        flagged = [(label, weight) for label, score, weight in self.rows if score >= threshold]
        return tuple(sum((w for y, w in flagged if y == side), Fraction(0)) for side in (1, 0))

    def auc(self):
        won = sum(
            u * v * (1 if s > t else Fraction(1, 2) if s == t else 0)
            for (y, s, u), (z, t, v) in itertools.product(self.rows, repeat=2)
            if y and not z
        )
        return won / (self.positives * self.negatives)

    def average_precision(self):
        steps = itertools.pairwise(self.points)
        return sum((tp - last) * tp / (tp + fp) for (last, _), (tp, fp) in steps) / self.positives

    def rates(self):
        return [(fp / self.negatives, tp / self.positives) for tp, fp in self.points]

    def hull(self):
        return [(y * self.positives, x * self.negatives) for x, y in upper_hull(self.rates())]

    def area_left_of(self, limit):
        return integral(self.rates(), limit)

    def area_above(self, floor):
        return integral([(1 - y, 1 - x) for x, y in reversed(self.rates())], 1 - floor)

    def best(self, merit, allowed=lambda tp, fp: True):
        """Return (tp, fp, threshold) by the tie rule of the definitions, or None."""
        scored = []
        for (tp, fp), threshold in zip(self.points, [None, *self.thresholds], strict=True):
            try:
                if allowed(tp, fp):
                    value = merit(tp, fp, self.positives - tp, self.negatives - fp)
                    scored.append((value, tp, fp, threshold))
            except ZeroDivisionError:
                continue
        top = [entry[1:] for entry in scored if entry[0] == max(other[0] for other in scored)]
        unbeaten = [
            a for a in top if not any(b != a and b[0] >= a[0] and b[1] <= a[1] for b in top)
        ]
        return unbeaten[0] if unbeaten else None


def integral(line, limit):
    area = 0
    for (x0, y0), (x1, y1) in itertools.pairwise(line):
        if x0 < x1 and x0 < limit:
            width = min(x1, limit) - x0
            area += width * (y0 + (y1 - y0) * width / (x1 - x0) / 2)
    return area


def upper_hull(points):
    """Wrap the gift: from each vertex go to the farthest of the points with the steepest slope."""
    hull, points = [(0, 0)], {*points, (1, 1)}
    while hull[-1] != (1, 1):
        x0, y0 = hull[-1]
        ahead = [(x, y) for x, y in points if x >= x0 and y >= y0 and (x, y) != (x0, y0)]
        hull.append(max(ahead, key=lambda p: (Fraction(p[1] - y0) / (p[0] - x0 + p[1] - y0), p)))
    return hull


def influences(labels, scores, weights):
    """Return each row's influence on the AUC, from the full matrix of pairs, in floats."""
    import numpy as np

    wins = (scores[:, None] > scores) + 0.5 * (scores[:, None] == scores)
    positive, negative = (weights * side / (weights * side).sum() for side in (labels, ~labels))
    auc = positive @ wins @ negative
    return np.where(labels, positive * (wins @ negative - auc), negative * (positive @ wins - auc))
