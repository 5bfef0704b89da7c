"""What a reader should learn first, in sentences."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastroc._text import mass, rate, shortened
from fastroc.folds.curve_metric import probabilities
from fastroc.folds.estimates import Estimate
from fastroc.folds.metrics import curve_metric
from fastroc.report.survey import LONGEST_NAME, Survey
from fastroc.results.classes.multiclass import Multiclass
from fastroc.results.comparison import Comparison
from fastroc.results.curve import Curve
from fastroc.results.decisions.confusion import Confusion
from fastroc.results.decisions.hull import Hull
from fastroc.results.decisions.rule import Rule
from fastroc.results.differences import paired, share_rows
from fastroc.results.measuring import measure
from fastroc.results.ranking import shortfall
from fastroc.tally.tally import effective_rows

Test = Comparison | None

_LISTED = 3
_RECALL_GAP = 0.02
_WORDS = {"auc": "AUC", "average_precision": "average precision"}


class Finding(NamedTuple):
    """A few words that lead, and the rest."""

    lead: str
    text: str
    warns: bool = False


def words(metric: str) -> str:
    """Name a metric in a sentence."""
    return _WORDS.get(metric, metric)


def findings(
    survey: Survey, hull: Hull | None, ruled: Confusion | None, test: Test
) -> list[Finding]:
    """Return them, given the hull across the models, and how a rule does on all the rows."""
    if survey.per_class:
        return list(_of_classes(survey))
    found = [_leader(survey, test), *_weak_slices(survey), *_losses(survey, hull)]
    if ruled and ruled.expected_by:
        found.append(_of_rule(ruled.expected_by, ruled, survey.level))
    found += _miscalibration(survey)
    if survey.is_rare:
        text = "A low false positive rate can still mean mostly false alarms: read precision too."
        found.append(Finding(f"Positives are rare ({100 * survey.prevalence:.3g}%).", text))
    return found


def _shown(estimate: Estimate) -> str:
    return str(estimate) if estimate.interval else rate(estimate.value)


def _leader(survey: Survey, test: Test) -> Finding:
    metric, names, found = survey.metric, survey.names, survey.found[()]
    best, *others = found
    ours = found[best][metric]
    if math.isnan(ours.value):
        return Finding(f"The {words(metric)} is undefined:", f"{ours.why_undefined}.", True)
    if not others:
        return Finding(f"{names[best]}:", f"{words(metric)} {_shown(ours)}.")
    rival = others[0]
    theirs = found[rival][metric]
    verb = "shares" if ours.value == theirs.value else "has"
    lead = f"{names[best]} {verb} the best {words(metric)}:"
    text = f"{rate(ours.value)}, against {rate(theirs.value)} for {names[rival]}."
    return Finding(lead, f"{text} {_paired(test or _test_of(survey, best, rival))}")


def _test_of(survey: Survey, model: str, rival: str) -> Comparison | None:
    pair = survey.curves[model], survey.curves[rival]
    if not share_rows(*pair):
        return None
    metric = survey.metric if curve_metric(survey.metric).has_interval else "auc"
    return Comparison.of(paired(*pair, metric, survey.level), *pair)


def _paired(test: Comparison | None) -> str:
    if test is None:
        return "There is no paired test, which needs the rows themselves."
    if test.why_untested:
        return f"There is no paired test: {test.why_untested}."
    first = shortened(test.score, LONGEST_NAME)
    second = shortened(test.baseline, LONGEST_NAME)
    verdict = {
        "better": f"{first} is better than {second}",
        "worse": f"{second} is better than {first}",
        "unclear": f"{first} and {second} do not clearly differ",
    }[test.verdict]
    gap = test.difference
    margin = Estimate(-gap.estimate, -gap.high, -gap.low) if gap.estimate < 0 else test.gap
    lead = f"By the paired test of {words(test.metric)}"
    return f"{lead}, {verdict}: a gap of {margin}, p {test.p_text('= ')}."


def _weak_slices(survey: Survey) -> Iterator[Finding]:
    """The level is shared among the slices, or some of hundreds would always look weak."""
    if not survey.slices:
        return
    metric = survey.ranker
    leader = survey.leader
    judged = len(survey.parts) - survey.unjudged
    strict = 1 - (1 - survey.level) / len(survey.parts)
    keys = [key for key in survey.slices[: _LISTED + 1] if not survey.is_small(key)]
    curves = [survey.curve(key, leader) for key in ((), *keys)]
    whole, *found = (estimates[metric] for estimates in measure(curves, [metric], strict))
    weak = [
        f"{survey.places[key]} ({rate(estimate.value)})"
        for key, estimate in zip(keys, found, strict=True)
        if shortfall(metric, estimate, surely=True) > shortfall(metric, whole) > -math.inf
    ]
    overall = f"{survey.names[leader]}'s overall {words(metric)} of {rate(whole.value)}"
    if weak:
        more = " and more" if len(weak) > _LISTED else ""
        text = f"{'; '.join(weak[:_LISTED])}{more}, against {overall}."
        if "precision" in metric:
            text += " Precision also falls where positives are rarer."
        yield Finding("Weak slices:" if len(weak) > 1 else "Weak slice:", text, True)
    elif judged:
        text = f"none of the {judged:,} judged falls surely short of {overall}."
        yield Finding(
            "No slice is clearly weak:", f"{text} The nearest is {survey.places[keys[0]]}."
        )
    if survey.unjudged:
        why = f"they have too few rows of a class, or an undefined {words(metric)}."
        yield Finding(
            f"{survey.unjudged:,} of {len(survey.parts):,} slices are not judged:", why, True
        )


def _losses(survey: Survey, hull: Hull | None) -> Iterator[Finding]:
    leader, texts = survey.leader, []
    for z, overlaps, key, metric, rival in survey.losses[:_LISTED]:
        if z >= survey.notable:
            ours, theirs = (rate(survey.found[key][name][metric].value) for name in (leader, rival))
            place = f"In {survey.places[key]}" if key else "Overall"
            values = f"{theirs} against {ours}"
            if overlaps:
                values += "; their intervals overlap"
            texts.append(
                f"{place}, {survey.names[rival]} has the better {words(metric)} ({values})."
            )
    if hull is not None and leader in survey.usable:
        texts += _crossing(survey, hull, survey.curves[leader])
    if texts:
        yield Finding(f"Where {survey.names[leader]} loses:", " ".join(texts), True)


def _crossing(survey: Survey, hull: Hull, curve: Curve) -> list[str]:

    # The leader is allowed the false positives that chance might have spared its rival.
    ours, (positives, negatives) = curve.hull(), effective_rows(curve.tally)
    allowed = hull.fpr + 3 * np.sqrt((hull.fpr + 1 / negatives) / negatives)
    gaps = hull.tpr - np.interp(allowed, ours.fpr, ours.tpr)
    vertex, noise = hull.vertices[int(gaps.argmax())], positives**-0.5
    if vertex.model in (None, survey.leader) or gaps.max() < max(_RECALL_GAP, noise):
        return []
    recall = curve.best("recall", max_fpr=vertex.fpr).recall
    place = f"With at most {mass(vertex.fp)} false positives, {survey.names[vertex.model]}"
    return [f"{place} has more recall ({rate(vertex.tpr)} against {rate(recall)})."]


def _of_rule(rule: Rule, point: Confusion, level: float) -> Finding:
    tpr, fpr = point.estimate("tpr", level), point.estimate("fpr", level)
    misses_more = tpr.interval is not None and tpr.interval[1] < rule.tpr
    flags_more = fpr.interval is not None and fpr.interval[0] > rule.fpr
    is_off = misses_more or flags_more
    text = (
        f"{shortened(rule.sentence(), 240)}. Here tpr is {_shown(tpr)} (expected {rate(rule.tpr)}) "
        f"and fpr is {_shown(fpr)} (expected {rate(rule.fpr)})."
    )
    return Finding("The rule does worse than it expected:" if is_off else "The rule:", text, is_off)


def _miscalibration(survey: Survey) -> Iterator[Finding]:
    curve, name = survey.curves[survey.leader], "calibration_ratio"
    if not probabilities(curve.tally):
        ratio = measure([curve], [name], survey.level)[0][name]
        if shortfall(name, ratio, surely=True) > math.log(1.1):
            whose = f"{survey.names[survey.leader]}'s scores"
            yield Finding(
                "Not calibrated:", f"{whose} add up to {ratio.value:.3g} times the positives."
            )


def _of_classes(survey: Survey) -> Iterator[Finding]:
    metric, found = survey.metric, survey.found[()]
    worst = [name for name in found if not math.isnan(found[name][metric].value)][:_LISTED]
    listed = "; ".join(
        f"class {survey.names[name]}, {_shown(found[name][metric])}" for name in worst
    )
    if worst:
        yield Finding(f"Weakest classes, by {words(metric)}:", f"{listed}.")
    if isinstance(result := survey.result, Multiclass):
        for error in result.confusion_matrix().most_confused(1).to_pylist():
            truth, guess = (shortened(error[side], LONGEST_NAME) for side in ("label", "predicted"))
            yield Finding(
                "Commonest error:",
                f"{error['share']:.1%} of class {truth} is taken for class {guess}.",
            )
