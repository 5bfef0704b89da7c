"""What a reader should learn first, in sentences. `RULES`, at the end, lists the kinds."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fastroc._text import p_value, plural, rate, shortened
from fastroc.folds.curve_metric import probabilities
from fastroc.folds.estimates import Estimate
from fastroc.folds.metrics import curve_metric
from fastroc.report.survey import LONGEST_NAME, Survey
from fastroc.results.classes.multiclass import Multiclass
from fastroc.results.evaluation import Evaluation
from fastroc.results.measuring import measure
from fastroc.results.ranking import shortfall
from fastroc.results.reliability import ODDS_MARGIN, miscalibrated
from fastroc.results.review import Contrast
from fastroc.results.trends import trend_of

_LISTED = 3
_MANY_LOST = 0.01  # Of the rows.
_WORDS = {"auc": "AUC", "average_precision": "average precision"}


class Finding(NamedTuple):
    """A few words that lead, and the rest."""

    lead: str
    text: str
    warns: bool = False


Findings = Iterator[Finding]


def words(metric: str) -> str:
    """Name a metric in a sentence."""
    return _WORDS.get(metric, metric)


def findings(survey: Survey) -> list[Finding]:
    """Return all that the rows support."""
    rules = RULES_FOR_CLASSES if survey.per_class else RULES
    return [finding for rule in rules for finding in rule(survey)]


def _shown(estimate: Estimate) -> str:
    return str(estimate) if estimate.interval else rate(estimate.value)


def _best_model(survey: Survey) -> Findings:
    metric, names, found = survey.metric, survey.names, survey.found[()]
    best, *others = found
    ours = found[best][metric]
    if math.isnan(ours.value):
        yield Finding(f"The {words(metric)} is undefined:", f"{ours.why_undefined}.", True)
    elif not others:
        yield Finding(f"{names[best]}:", f"{words(metric)} {_shown(ours)}.")
    elif not (survey.has_baseline and survey.contrasts):
        rival = others[0]
        values = (
            f"{rate(ours.value)}, against {rate(found[rival][metric].value)} for {names[rival]}."
        )
        is_best, test = _test_of_leader(survey, rival)
        if is_best:
            yield Finding(f"{names[best]} has the best {words(metric)}:", f"{values} {test}")
        else:
            text = f"{names[best]} has the {words(metric)} {values} {test}"
            yield Finding("No model is shown to be the best:", text)


def _test_of_leader(survey: Survey, rival: str) -> tuple[bool, str]:
    """Say whether the leader surely beats a rival, and how that is known."""
    contrast = next((one for one in survey.contrasts if one.model == rival), None)
    given = survey.comparison
    if contrast is not None:
        metric, gap, why = contrast.test.metric, contrast.test.estimate, contrast.test.why_untested
        p, verdict = contrast.p_adjusted, survey.verdict(contrast)
        winner, loser = rival, survey.leader
    elif given is not None:
        metric, gap, why = given.metric, given.gap, given.why_untested
        p, verdict = given.p_value, given.verdict
        winner, loser = given.score, given.baseline
    else:
        return False, "A paired test needs the rows: score the models with a baseline."
    if why or gap.interval is None:
        return False, f"There is no paired test: {why}."
    if verdict == "worse":
        winner, loser = loser, winner
    pair = shortened(winner, LONGEST_NAME), shortened(loser, LONGEST_NAME)
    outcome = "{} and {} do not clearly differ" if verdict == "unclear" else "{} is better than {}"
    if gap.value < 0:
        gap = Estimate(-gap.value, -gap.interval[1], -gap.interval[0])
    text = (
        f"By the paired test of {words(metric)}, {outcome.format(*pair)}: a gap of {gap}, "
        f"p {p_value(p, '= ')}."
    )
    return verdict != "unclear" and (winner, metric) == (survey.leader, survey.metric), text


def _candidates(survey: Survey) -> Findings:
    if not (survey.has_baseline and survey.contrasts):
        return
    baseline = survey.names[survey.baseline]
    candidates = [model for model in survey.curves if model != survey.baseline]
    for model in candidates[:_LISTED]:
        overall = [one for one in survey.contrasts if one.model == model and not one.slice]
        asked = [one for one in overall if one.test.metric in survey.questions.metrics]
        asked = asked[: 2 * _LISTED] or overall[:1]
        text = "; ".join(_of_contrast(survey, one) for one in asked) + "."
        if any(one.test.verdict(one.test.p_value) != survey.verdict(one) for one in asked):
            text += " This page makes many tests, so it asks for more evidence than one test does."
        yield Finding(f"{survey.names[model]} against {baseline}:", text)
    if len(candidates) > _LISTED:
        more = plural(len(candidates) - _LISTED, "more candidate")
        yield Finding(f"{more}:", f"none has a better {words(survey.metric)} than those.")


def _of_contrast(survey: Survey, contrast: Contrast) -> str:
    test, verdict = contrast.test, survey.verdict(contrast)
    if test.why_untested:
        return f"no test of {words(test.metric)}, as {test.why_untested}"
    outcome = "no clear difference in" if verdict == "unclear" else f"{verdict} on"
    return (
        f"{outcome} {words(test.metric)} ({rate(test.value)} against {rate(test.baseline_value)})"
    )


def _cheapest(survey: Survey) -> Findings:
    if (point := survey.cheapest) and point.costs:
        cost = point.cost_summary(point.costs)
        trivial = min(cost["flag_nothing"], cost["flag_everything"])
        yield Finding(
            f"Cheapest on these rows, at {point.costs}:",
            f"{shortened(point.rule.sentence(), 240)}. That costs {rate(cost['expected'])} a row, "
            f"against {rate(trivial)} without a model.",
        )


def _reversed(survey: Survey) -> Findings:
    for note in Evaluation(survey.usable).notes()[:_LISTED] if survey.usable else ():
        yield Finding("The scores may be reversed.", note, True)


def _lost_rows(survey: Survey) -> Findings:
    counts = survey.first.row_counts
    if (share := counts.dropped / (counts.rows + counts.dropped or 1)) >= _MANY_LOST:
        text = f"{counts.dropped:,} had a missing or ignored value. No figure here counts them."
        yield Finding(f"{share:.0%} of the rows were dropped:", text, True)


def _weak_slices(survey: Survey) -> Findings:
    if not survey.slices:
        return
    metric, leader = survey.ranker, survey.leader
    judged = len(survey.parts) - survey.unjudged
    strict = 1 - survey.alpha / len(survey.parts)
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
        yield Finding("No single slice is clearly weak:", text)
    if survey.unjudged:
        why = f"they have too few rows of a class, or an undefined {words(metric)}."
        yield Finding(
            f"{survey.unjudged:,} of {len(survey.parts):,} slices are not judged:", why, True
        )


def _trend(survey: Survey) -> Findings:
    if not survey.is_trend:
        return
    keys = [key for key in survey.parts if key[0] is not None and not survey.is_small(key)]
    times = np.array([key[0] for key in keys], "M8[m]").astype(np.float64)
    metric, leader = survey.ranker, survey.leader
    curves = [survey.curve(key, leader) for key in keys]
    trend = trend_of(curves, times, metric, survey.curves[leader])
    if trend and trend.p_value < survey.alpha:
        rises = trend.end > trend.start
        yield Finding(
            f"{survey.names[leader]}'s {words(metric)} {'rises' if rises else 'falls'} over time:",
            f"the trend runs from {rate(trend.start)} at {keys[trend.first][0]} to "
            f"{rate(trend.end)} at {keys[trend.last][0]}, p {p_value(trend.p_value, '= ')}.",
            rises == curve_metric(metric).lower_is_better,
        )


def _losses(survey: Survey) -> Findings:
    texts: dict[str, list[str]] = {}
    for key, loser, winner, contrast in survey.losses[:_LISTED]:
        test, place = contrast.test, f"In {survey.places[key]}" if key else "Overall"
        values = [rate(test.value), rate(test.baseline_value)]
        ours, theirs = values if loser == contrast.model else values[::-1]
        texts.setdefault(survey.names[loser], []).append(
            f"{place}, {survey.names[winner]} has the better {words(test.metric)} "
            f"({theirs} against {ours})."
        )
    for loser, sentences in texts.items():
        yield Finding(f"Where {loser} loses:", " ".join(sentences), True)


def _rule(survey: Survey) -> Findings:
    point = survey.ruled.get(())
    if point is None or (rule := point.expected_by) is None:
        return
    tpr, fpr = point.estimate("tpr", survey.level), point.estimate("fpr", survey.level)
    misses_more = tpr.interval is not None and _far_below(tpr.interval[1], rule.tpr)
    flags_more = fpr.interval is not None and _far_below(rule.fpr, fpr.interval[0])
    is_off = misses_more or flags_more
    text = (
        f"{shortened(rule.sentence(), 240)}. Here tpr is {_shown(tpr)} (expected {rate(rule.tpr)}) "
        f"and fpr is {_shown(fpr)} (expected {rate(rule.fpr)})."
    )
    yield Finding("The rule does worse than it expected:" if is_off else "The rule:", text, is_off)


def _far_below(share: float, other: float) -> bool:
    """Compare odds, with a margin: what a rule expects is itself only an estimate."""
    return ODDS_MARGIN * share * (1 - other) < other * (1 - share)


def _miscalibration(survey: Survey) -> Findings:
    curve = survey.usable.get(survey.leader)
    if curve is None or probabilities(curve.tally):
        return
    texts = []
    for low, high, chance, share in miscalibrated(curve, survey.level):
        way = "high" if (chance > share) != curve.tally.order.lower else "low"
        texts.append(
            f"too {way} from {low:g} to {high:g}, where they promise {100 * chance:.3g}% "
            f"positives and there are {100 * share:.3g}%"
        )
    if texts:
        whose = f"{survey.names[survey.leader]}'s scores"
        aside = " A positive's chance is 1 less the score." if curve.tally.order.lower else ""
        yield Finding("Not calibrated:", f"{whose} are {'; and '.join(texts)}.{aside}")


def _rare_positives(survey: Survey) -> Findings:
    if survey.is_rare:
        text = "A low false positive rate can still mean mostly false alarms: read precision too."
        yield Finding(f"Positives are rare ({100 * survey.prevalence:.3g}%).", text)


def _weakest_classes(survey: Survey) -> Findings:
    metric, found = survey.metric, survey.found[()]
    worst = [name for name in found if not math.isnan(found[name][metric].value)]
    worst = worst[: min(_LISTED, len(worst) - 1)]  # The best is not among the weakest.
    listed = "; ".join(
        f"class {survey.names[name]}, {_shown(found[name][metric])}" for name in worst
    )
    if worst:
        yield Finding(f"Weakest classes, by {words(metric)}:", f"{listed}.")


def _commonest_error(survey: Survey) -> Findings:
    if isinstance(result := survey.result, Multiclass):
        for error in result.confusion_matrix().most_confused(1).to_pylist():
            truth, guess = (shortened(error[side], LONGEST_NAME) for side in ("label", "predicted"))
            yield Finding(
                "Commonest error:",
                f"{error['share']:.1%} of class {truth} is taken for class {guess}.",
            )


# Each kind of finding, in the order of the page, with its test of evidence.
RULES: tuple[Callable[[Survey], Findings], ...] = (
    _best_model,  # The paired test against the runner-up, among all the differences.
    _candidates,  # With a baseline: the same, for each metric.
    _cheapest,  # None: it speaks of these rows.
    _reversed,  # An AUC well under a half, by more than two standard errors.
    _lost_rows,  # A count.
    _trend,  # The slope of a line through the periods, against its error and their scatter.
    _weak_slices,  # The slice's interval, at a level that all share, is short of the whole's value.
    _losses,  # The paired tests, among all the differences.
    _rule,  # A rate's exact interval is a tenth short of what the rule expected.
    _miscalibration,  # A bin's exact interval, at a level that all share, is off by a tenth.
    _rare_positives,  # A count.
)
RULES_FOR_CLASSES = (_weakest_classes, _commonest_error, _lost_rows)
