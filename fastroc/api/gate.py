"""The entry point of the gate."""

from collections.abc import Sequence
from typing import Any

from fastroc._text import listing, quoted
from fastroc.api.columns import name_of
from fastroc.api.scoring import Scoring
from fastroc.columns.slices import SliceKey
from fastroc.errors import InputError
from fastroc.folds import arguments
from fastroc.results.base import state_of
from fastroc.results.comparison import Comparison, require_comparable
from fastroc.results.curve import Curve
from fastroc.results.curve_state import CurveState
from fastroc.results.evaluation import Evaluation, curves_for
from fastroc.results.gate import Verdict, judge
from fastroc.results.per_class import PerClass
from fastroc.results.ranking import possible_positives
from fastroc.results.requirements import Evidence, parse_requirements
from fastroc.results.rule import Rule, models_of
from fastroc.results.ruled import checked_rule, matched
from fastroc.runtime.config import Engine


def check(
    label: Any,
    score: Any,
    require: str | Sequence[str],
    *,
    baseline: Any = None,
    by: Any = None,
    cluster: Any = None,
    level: float = 0.95,
    min_positives: int = 0,
    rule: Rule | None = None,
    data: Any = None,
    weight: Any = None,
    value: Any = None,
    positive: Any = None,
    rest: bool = False,
    ignore: Any = None,
    lower: bool = False,
    missing: str = "raise",
    engine: Engine | None = None,
) -> Verdict:
    """Test requirements, overall and in every slice. Other arguments are as in `compare`.

    Args:
        label: The true classes. Or a `Curve` or `Evaluation`, such as a loaded one: `score` and
            `baseline` then name its models, and `score` can be None if there is only one.
            `baseline` can also be such a result of other rows, which makes the test unpaired.
        require: One or more of `[delta.]metric[.low|.high] OP number`, as in "auc.low >= 0.8".
            `delta.` is the score's metric minus the baseline's. An undefined value fails.
        min_positives: Skip, and list, the slices with fewer positive rows. A dropped row counts
            unless its label is negative.
        rule: Makes a bare matrix metric, as in "fpr.high <= 0.01", one under this rule. `score`
            can then be None, for the rule's own columns.
    """
    requirements = parse_requirements(
        require,
        baseline=baseline is not None,
        clustered=cluster is not None,
        ruled=rule is not None,
    )
    is_paired = any(requirement.is_paired for requirement in requirements)
    level = arguments.proportion("level", level)
    least = arguments.whole("min_positives", min_positives, 0)
    if isinstance(label, PerClass):
        raise InputError("check takes one class's curve, as in result[name], not all the classes.")
    options = {"data": data, "weight": weight, "positive": positive, "lower": lower or None}
    options |= {"rest": rest or None, "ignore": ignore, "value": value}
    own = [] if rule is None else models_of(checked_rule(rule))
    score = own[0] if score is None and own else score
    other = _evaluation(baseline) if isinstance(baseline, Curve | Evaluation) else None
    tests: dict[SliceKey, Comparison] = {}
    if isinstance(label, Curve | Evaluation):
        if any(given is not None for given in (by, cluster, *options.values())) or (
            is_paired and other is None
        ):
            raise InputError(
                "A paired interval, by=, data=, weight=, value=, positive=, rest=, ignore= and "
                "lower= need the rows, which a curve or tally does not have. Leave them out, or "
                "check the rows themselves."
            )
        curves = _evaluation(label)
        ruled = {} if rule is None else matched(rule, list(curves))
        names = {
            "score": _name_in(
                curves, ruled[score] if isinstance(score, str) and score in own else score
            )
        }
        if baseline is not None and other is None:
            names["baseline"] = _name_in(curves, baseline)
    else:
        if other is not None and cluster is not None:
            raise InputError(
                "cluster= needs the baseline's scores for the same rows. Leave it out."
            )
        models = {"score": score} | ({} if baseline is None or other else {"baseline": baseline})
        names, roles = (
            {k: k for k in models},
            {name_of(c, k): k for k, c in reversed(models.items())},
        )
        if len(own) > 1 and data is not None and (other or not is_paired):  # A mix of two.
            models |= {f"rule {name}": name for name in own if name not in roles}
            roles |= {name: f"rule {name}" for name in own if name not in roles}
        judged = list(roles) if len(own) > 1 else [name_of(score, "score")]
        found = {} if rule is None else matched(rule, judged, columns=data is not None)
        ruled = {model: roles[name] for model, name in found.items()}
        options["lower"] = lower or (rule is not None and rule.lower)
        scoring = Scoring(label, models, by, missing=missing, engine=engine, **options)
        if is_paired and other is None:
            curves, paired = scoring.paired(cluster, level, list(models))
            tests = {(): paired, **paired.slices}
        else:
            curves = scoring.curves()
    if rule is not None and names["score"] not in ruled.values():
        raise InputError(f"The rule is for {listing(own)}, not {quoted(score)}. Leave score out.")
    earlier = {} if other is None else _by_slice(other, name_of(score, names["score"]), curves.by)
    parts = {}
    for key, part in {(): curves, **curves.slices}.items():
        each, test = curves_for(part, names), tests[key].difference if tests else None
        against = each.get("baseline", earlier.get(key))
        parts[key] = Evidence(each["score"], against, test, rule, curves_for(part, ruled))
    for key, before in earlier.items():
        require_comparable(parts[()].curve, earlier[()])
        if key not in parts:  # A slice that has vanished is an outage, and must not pass unseen.
            gone = _emptied(before, parts[()].curve)
            parts[key] = Evidence(gone, before, None, rule, dict.fromkeys(ruled, gone))
    return judge(parts, curves.by, requirements, level, least)


def _evaluation(result: Curve | Evaluation) -> Evaluation:
    if isinstance(result, Curve):
        return Evaluation({state_of(result).description.name: result})
    return result


def _emptied(before: CurveState, whole: CurveState) -> CurveState:
    tally, lost = whole.tally, possible_positives(before)
    description = whole.description._replace(rows=0, dropped=0, lost_positives=lost)
    return CurveState(tally.emptied(), description, before.scope)


def _name_in(result: Evaluation, name: Any) -> str:
    if name is None and len(result) > 1:
        raise InputError(
            f"There are the models {listing(result)}. Check one model: name it as score (--score)."
        )
    if not isinstance(name, str | None):
        raise InputError(f"Give the score and baseline by name. The models are {listing(result)}.")
    return next(iter(result)) if name is None else name


def _by_slice(baseline: Evaluation, model: str, by: Sequence[str]) -> dict[SliceKey, CurveState]:
    """Return the curves of a baseline that has rows of its own: its only model's, or `model`'s."""
    model = next(iter(baseline)) if len(baseline) == 1 else model
    if by and sorted(by) != sorted(baseline.by):
        raise InputError(
            f"The baseline is sliced by {listing(baseline.by) or 'nothing'}, and the rows to check "
            f"by {listing(by)}. Save both with the same slices (--save-all), or neither."
        )
    order, found = [baseline.by.index(name) for name in by], {(): baseline}
    slices = {tuple(key[k] for k in order): own for key, own in baseline.slices.items() if by}
    return {key: state_of(part[model]) for key, part in (slices | found).items()}
