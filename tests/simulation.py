"""Samples of users from a population whose metrics are known, to count how often intervals hold.

A user's rows share a chance of being positive, and some of each model's error. Over all users, a
model's margin is normal with a standard deviation of 1: around 0 for negatives, and its `shift`
for positives. So the true values are integrals, which need no fastroc.
"""

import warnings
from collections import Counter

import numpy as np
from scipy.special import expit, ndtr, ndtri

import fastroc as fr

PREVALENCE = 0.2
MARGINS = np.linspace(9, -9, 400_001)
METRICS = (
    "auc",
    "average_precision",
    "recall@fpr=0.05",
    "log_loss",
    "max_f1",
    "precision@top=10%",
    "fpr@threshold=0.5",
)
LIMITS = {"max_fpr": 0.05, "min_tpr": 0.8, "min_precision": 0.6}


def chance(margin):
    return expit(1.5 * margin - 2.5)


def margin_of(threshold):
    return (np.log(threshold / (1 - threshold)) + 2.5) / 1.5


def sample(seed, clusters, shifts, rows=6000):
    """Return labels, each model's scores, and users of lognormal sizes. None is a row each."""
    random = np.random.default_rng(seed)
    if clusters is None:
        users = np.arange(rows)
    else:
        sizes = random.lognormal(0, 1, clusters) * max(rows / clusters, 3) / np.exp(0.5)
        users = np.arange(clusters).repeat(np.ceil(sizes).astype(int))
    count = users[-1] + 1
    labels = random.random(len(users)) < random.beta(2, 2 / PREVALENCE - 2, count)[users]

    def error():
        of_user = random.standard_normal((count, 2))[users, labels.astype(int)]
        return np.sqrt(0.3) * of_user + np.sqrt(0.7) * random.standard_normal(len(users))

    shared = error()
    scores = {
        name: chance(shift * labels + np.sqrt(0.6) * shared + np.sqrt(0.4) * error())
        for name, shift in shifts.items()
    }
    return labels, scores, None if clusters is None else users


def rates(shift, margin):
    """Return the population's fpr, tpr and precision of flagging from a margin up."""
    fpr, tpr = ndtr(-margin), ndtr(shift - margin)
    return fpr, tpr, PREVALENCE * tpr / (PREVALENCE * tpr + (1 - PREVALENCE) * fpr)


def truth(shift):
    fpr, tpr, precision = rates(shift, MARGINS)
    middles = chance((MARGINS[1:] + MARGINS[:-1]) / 2)
    flagged = PREVALENCE * tpr + (1 - PREVALENCE) * fpr
    losses = np.diff(tpr) @ -np.log(middles), np.diff(fpr) @ -np.log1p(-middles)
    return {
        "auc": ndtr(shift / np.sqrt(2)),
        "average_precision": np.diff(tpr) @ precision[1:],
        "recall@fpr=0.05": ndtr(shift + ndtri(0.05)),
        "log_loss": PREVALENCE * losses[0] + (1 - PREVALENCE) * losses[1],
        "max_f1": (2 * precision * tpr / (precision + tpr)).max(),
        "precision@top=10%": np.interp(0.1, flagged, precision),
        "fpr@threshold=0.5": ndtr(-margin_of(0.5)),
    }


def coverage(clusters, samples, metrics=METRICS):
    """Return the share of the 95% intervals that cover: of each value, and of each difference."""
    shifts = {"new": 1.7, "old": 1.5}
    new, old = map(truth, shifts.values())
    covers, given = Counter(), Counter()
    for seed in range(samples):
        labels, scores, users = sample(seed, clusters, shifts)
        result = fr.evaluate(labels, scores, baseline="old", cluster=users)
        with warnings.catch_warnings(action="ignore"):
            summary = result["new"].to_dict(metrics, level=0.95)
        found = {
            name: (summary[f"{name}_low"], new[name], summary[f"{name}_high"]) for name in metrics
        }
        for row in result.differences(metrics).to_pylist():
            name = row["metric"]
            found[f"delta.{name}"] = row["low"], new[name] - old[name], row["high"]
        for name, (low, true, high) in found.items():
            if low is not None:
                given[name] += 1
                covers[name] += low <= true <= high
    assert len(given) == 2 * len(metrics) and min(given.values()) > 0.9 * samples, given
    return {name: covers[name] / given[name] for name in given}


def false_verdicts(clusters, samples, metrics=METRICS[:4]):
    """Return the share of tables of three equal models, in three slices, that have any verdict."""
    count = 0
    for seed in range(samples):
        labels, scores, users = sample(seed, clusters, dict.fromkeys("abc", 1.5))
        by = np.random.default_rng(seed).integers(3, size=len(labels))
        table = fr.evaluate(labels, scores, baseline="c", by=by, cluster=users).differences(metrics)
        count += set(table["verdict"].to_pylist()) != {"unclear"}
    return count / samples


def broken_guarantees(clusters, samples, *, honoured=True):
    """Return the share of the samples whose 95% guarantee is broken, and that are refused one."""
    broken, refused = Counter(), Counter()
    for seed in range(samples):
        labels, scores, users = sample(seed, clusters, {"model": 2})
        curve = fr.curve(labels, scores["model"], cluster=users if honoured else None)
        for name, limit in LIMITS.items():
            try:
                goal = "fpr" if name == "min_tpr" else "recall"
                point = curve.best(goal, level=0.95, **{name: limit})
            except fr.InfeasibleError:
                refused[name] += 1
                continue
            if point.threshold is not None:
                fpr, tpr, precision = rates(2, margin_of(point.threshold))
                breaks = {"max_fpr": fpr > limit, "min_tpr": tpr < limit}
                broken[name] += breaks.get(name, precision < limit)
    return {name: (broken[name] / samples, refused[name] / samples) for name in LIMITS}


def scan_columns(seed, rows, users):
    """Return columns that say nothing: two of the row, and two of its user."""
    random = np.random.default_rng([seed, 1])
    users = np.arange(rows) if users is None else users
    return {
        "amount": random.lognormal(size=rows),
        "shop": random.zipf(1.7, rows).astype(str),
        "age": random.normal(size=users[-1] + 1)[users],
        "country": random.choice(list("abcdef"), users[-1] + 1)[users],
    }


def false_weak_slices(clusters, samples, *, paired=False, metric="auc"):
    """Return the share of the scans of pure noise that find a weak slice."""
    count = judged = 0
    for seed in range(samples):
        labels, scores, users = sample(seed, clusters, dict.fromkeys("ab", 1.5))
        over = scan_columns(seed, len(labels), users)
        baseline = scores["b"] if paired else None
        found = fr.scan(labels, scores["a"], over, baseline=baseline, cluster=users, metric=metric)
        judged += len(found.slices) - len(found.unjudged)
        count += bool(found.weak)
    assert judged > 10 * samples
    return count / samples


def planted_drop_comes_first(clusters, samples):
    """Return the share of the scans that lead with a decile whose AUC is 0.05 lower."""
    count, lowered = 0, np.sqrt(2) * ndtri(ndtr(1.5 / np.sqrt(2)) - 0.05)
    for seed in range(samples):
        rows = int(10 * 2000 / PREVALENCE)
        labels, scores, users = sample(seed, clusters, {"a": 1.5}, rows)
        over = scan_columns(seed, len(labels), users)
        top = over["amount"] >= np.quantile(over["amount"], 0.9)
        margins = margin_of(scores["a"]) - (1.5 - lowered) * (labels & top)
        first = fr.scan(labels, margins, over, cluster=users).slices[0]
        count += first.is_weak and first.column == "amount" and first.slice.endswith("inf]")
    return count / samples
