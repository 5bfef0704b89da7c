"""What a reader should learn first, in sentences."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastroc._text import bracketed, mass, rate, shortened
from fastroc.folds.metrics import probabilities
from fastroc.report.survey import LONGEST_NAME, Survey
from fastroc.results.base import state_of
from fastroc.results.classes import Multiclass, looks_like_logits
from fastroc.results.comparison import finding, shown_p
from fastroc.results.curve import Curve
from fastroc.results.hull import Hull
from fastroc.results.ranking import shortfall
from fastroc.results.rule import sentence
from fastroc.results.summary import Questions, summarize
from fastroc.tally.tally import effective_rows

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


def findings(survey: Survey, hull: Hull | None, ruled: Mapping[str, Any] | None) -> list[Finding]:
    """Return them, given the hull across the models, and the rule's summary on all the rows."""
    if survey.per_class:
        return list(_of_classes(survey))
    found = [_leader(survey), *_weak_slices(survey), *_losses(survey, hull)]
    found += _of_rule(survey, ruled) if ruled else ()
    found += _miscalibration(survey)
    if survey.is_rare:
        text = "A low false positive rate can still mean mostly false alarms: read precision too."
        found.append(Finding(f"Positives are rare ({100 * survey.prevalence:.3g}%).", text))
    return found


def _shown(metric: str, summary: Mapping[str, Any]) -> str:
    value, low, high = (summary[metric + end] for end in ("", "_low", "_high"))
    return rate(value) if math.isnan(low) else bracketed(value, low, high)


def _leader(survey: Survey) -> Finding:
    metric, names, (best, *others) = survey.metric, survey.names, survey.found[()].items()
    if reason := best[1]["undefined"].get(metric):
        return Finding(f"The {words(metric)} is undefined:", f"{reason}.", True)
    if not others:
        return Finding(f"{names[best[0]]}:", f"{words(metric)} {_shown(metric, best[1])}.")
    rival, theirs = others[0]
    is_level = best[1][metric] == theirs[metric]
    lead = f"{names[best[0]]} {'shares' if is_level else 'has'} the best {words(metric)}:"
    text = f"{rate(best[1][metric])}, against {rate(theirs[metric])} for {names[rival]}. "
    if (test := survey.asked.test(best[0], rival)) is None:
        return Finding(lead, text + "There is no paired test, which needs the rows themselves.")
    pair = [shortened(test.to_dict()[side], LONGEST_NAME) for side in ("score", "baseline")]
    verdict, gap = finding(test), test.difference
    if math.isnan(test.p_value):
        return Finding(lead, text + f"There is no paired test: {verdict}.")
    better = " is better than ".join(pair[:: -1 if verdict == "worse" else 1])
    better = better if verdict else f"{' and '.join(pair)} do not clearly differ"
    sign = -1 if gap.estimate < 0 else 1
    margin = bracketed(abs(gap.estimate), *sorted([sign * gap.low, sign * gap.high]))
    p = shown_p(test) if shown_p(test).startswith("<") else f"= {shown_p(test)}"
    return Finding(lead, text + f"By the paired test of AUC, {better}: a gap of {margin}, p {p}.")


def _weak_slices(survey: Survey) -> Iterator[Finding]:
    """The level is shared among the slices, or some of hundreds would always look weak."""
    if not survey.slices:
        return
    metric, leader, judged = survey.ranker, survey.leader, len(survey.parts) - survey.unjudged
    strict = Questions((metric,), 1 - (1 - survey.asked.level) / len(survey.parts))
    keys = [key for key in survey.slices[: _LISTED + 1] if not survey.is_small(key)]
    whole, *found = summarize([survey.state(key, leader) for key in ((), *keys)], strict)
    weak = [
        f"{survey.places[key]} ({rate(own[metric])})"
        for key, own in zip(keys, found, strict=True)
        if shortfall(metric, own, surely=True) > shortfall(metric, whole) > -math.inf
    ]
    overall = f"{survey.names[leader]}'s overall {words(metric)} of {rate(whole[metric])}"
    if weak:
        text = (
            f"{'; '.join(weak[:_LISTED])}{' and more' * (len(weak) > _LISTED)}, against {overall}."
        )
        text += " Precision also falls where positives are rarer." * ("precision" in metric)
        yield Finding(f"Weak slice{'s' * (len(weak) > 1)}:", text, True)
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
            ours, theirs = (rate(survey.found[key][name][metric]) for name in (leader, rival))
            place = f"In {survey.places[key]}" if key else "Overall"
            values = f"{theirs} against {ours}{'; their intervals overlap' * overlaps}"
            texts.append(
                f"{place}, {survey.names[rival]} has the better {words(metric)} ({values})."
            )
    if hull is not None and leader in survey.usable:
        texts += _crossing(survey, hull, survey.curves[leader])
    if texts:
        yield Finding(f"Where {survey.names[leader]} loses:", " ".join(texts), True)


def _crossing(survey: Survey, hull: Hull, curve: Curve) -> list[str]:

    # The leader is allowed the false positives that chance might have spared its rival.
    own, (positives, negatives) = curve.hull(), effective_rows(state_of(curve).tally)
    allowed = hull.fpr + 3 * np.sqrt((hull.fpr + 1 / negatives) / negatives)
    gaps = hull.tpr - np.interp(allowed, own.fpr, own.tpr)
    vertex, noise = hull.vertices[int(gaps.argmax())], positives**-0.5
    if vertex.model in (None, survey.leader) or gaps.max() < max(_RECALL_GAP, noise):
        return []
    ours = curve.best("recall", max_fpr=vertex.fpr).recall
    place = f"With at most {mass(vertex.fp)} false positives, {survey.names[vertex.model]}"
    return [f"{place} has more recall ({rate(vertex.tpr)} against {rate(ours)})."]


def _of_rule(survey: Survey, ruled: Mapping[str, Any]) -> Iterator[Finding]:
    assert survey.asked.rule is not None
    expected = ruled["expected"]
    is_off = ruled["fpr_low"] > expected["fpr"] or ruled["tpr_high"] < expected["tpr"]
    rates = [f"{n} is {_shown(n, ruled)} (expected {rate(expected[n])})" for n in ("tpr", "fpr")]
    lead = "The rule does worse than it expected:" if is_off else "The rule:"
    yield Finding(
        lead, f"{shortened(sentence(survey.asked.rule), 240)}. Here {' and '.join(rates)}.", is_off
    )


def _miscalibration(survey: Survey) -> Iterator[Finding]:
    state, name = state_of(survey.curves[survey.leader]), "calibration_ratio"
    if not probabilities(state.tally):
        (own,) = summarize([state], Questions((name,), survey.asked.level))
        if shortfall(name, own, surely=True) > math.log(1.1):
            whose = f"{survey.names[survey.leader]}'s scores"
            yield Finding(
                "Not calibrated:", f"{whose} add up to {own[name]:.3g} times the positives."
            )


def _of_classes(survey: Survey) -> Iterator[Finding]:
    metric, found = survey.metric, survey.found[()]
    worst = [name for name, own in found.items() if not math.isnan(own[metric])][:_LISTED]
    listed = "; ".join(
        f"class {survey.names[name]}, {_shown(metric, found[name])}" for name in worst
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
        if looks_like_logits(result):
            text = "They were ranked as given; for logits, use softmax."
            yield Finding("Rows of scores do not sum to 1.", text, True)
