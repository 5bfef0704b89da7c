"""The entry point of the gate."""

from collections.abc import Sequence
from typing import Any

from fastroc._text import listing, quoted
from fastroc.api.arguments import name_of
from fastroc.api.classes import multilabel
from fastroc.api.scoring import Scoring
from fastroc.errors import InputError
from fastroc.folds import arguments
from fastroc.gate.evidence import Roles, baseline_by_slice, gather
from fastroc.gate.judging import Gate, for_each_label, judge
from fastroc.gate.requirements import parse_requirements
from fastroc.gate.verdict import Verdict
from fastroc.readers.inputs import Inputs
from fastroc.results.applying_rules import models_for
from fastroc.results.classes.per_class import PerClass
from fastroc.results.curve import Curve
from fastroc.results.decisions.rule import Rule
from fastroc.results.decisions.rule_set import RuleSet, checked_rule
from fastroc.results.differences import have_same_rows
from fastroc.results.evaluation import Evaluation
from fastroc.runtime.config import Engine

_NEEDS_ROWS = (
    "A paired interval, by= and the keywords for reading, such as data= and cluster=, need the "
    "rows, which this curve or tally does not have. Leave them out, or check the rows themselves."
)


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
    rule: Rule | RuleSet | None = None,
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
        min_positives: Spare the slices with fewer positive rows, here and in the baseline, the
            requirements that need positives. A dropped row counts unless its label is negative.
        rule: Makes a bare matrix metric, as in "fpr.high <= 0.01", one under this rule. `score`
            can then be None, for the rule's own columns. With a rule set of labels, so can `label`,
            and the requirements hold for each label.
    """
    inputs = Inputs(
        data=data,
        weight=weight,
        value=value,
        cluster=cluster,
        positive=positive,
        rest=rest,
        ignore=ignore,
        lower=lower,
        missing=missing,
    )
    requirements = parse_requirements(
        require, has_baseline=baseline is not None, has_rule=rule is not None
    )
    level = arguments.proportion("level", level)
    min_positives = arguments.whole("min_positives", min_positives, 0)
    gate = Gate(requirements, level, min_positives)
    if isinstance(rule, RuleSet) and not rule.by:
        if baseline is not None or score is not None:
            raise InputError(
                "A rule set of labels has its own scores. Leave out score= (--score) and baseline= "
                "(--baseline)."
            )
        return _check_each_label(gate, _scored_labels(label, rule, by, inputs, engine), rule)
    if rule is not None and checked_rule(rule).models and score is None:
        score = rule.models[0]
    other_rows = None
    if isinstance(baseline, Curve | Evaluation):
        other_rows, baseline = _as_evaluation(baseline), None
    in_pairs = [one.metric for one in requirements if one.is_paired and other_rows is None]

    if isinstance(label, Curve | Evaluation | PerClass):
        roles = _roles_in_result(_as_evaluation(label), score, baseline, rule)
        if in_pairs and not have_same_rows(roles.curves[roles.score], roles.curves[baseline]):
            raise InputError(_NEEDS_ROWS)
        _refuse_reading_options(by, inputs)
    else:
        if value is None:
            arguments.require_value(
                one.text for one in requirements if "value_recall" in one.metric
            )
        roles = _roles_in_rows(label, score, baseline, rule, by, inputs, engine, in_pairs)

    if rule is not None and roles.score not in roles.rule_models.values():
        raise InputError(
            f"The rule is for {listing(rule.models)}, not {quoted(score)}. Leave score out."
        )
    earlier = {}
    if other_rows is not None:
        earlier = baseline_by_slice(other_rows, name_of(score, roles.score), roles.curves.by)
    return judge(gate, gather(roles, rule, earlier), roles.curves.by)


def _refuse_reading_options(by: Any, inputs: Inputs) -> None:
    if by is not None or inputs.given().keys() - {"missing"}:
        raise InputError(_NEEDS_ROWS)


def _scored_labels(
    label: Any, rules: RuleSet, by: Any, inputs: Inputs, engine: Engine | None
) -> Evaluation:
    """Return each label as a model."""
    if isinstance(label, PerClass | Evaluation):
        _refuse_reading_options(by, inputs)
        return label if isinstance(label, Evaluation) else label.as_models()
    if inputs.given().keys() & {"cluster", "value"} or inputs.data is None:
        raise InputError(
            "A rule set of labels is checked on data=, without cluster= (--cluster) or value= "
            "(--value). For those, check one label at a time, with its own rule."
        )
    given = inputs.given()
    return multilabel(**rules.multilabel_arguments(label) | given, by=by, engine=engine).as_models()


def _check_each_label(gate: Gate, models: Evaluation, rules: RuleSet) -> Verdict:
    verdicts = {}
    for label, rule in rules.items():
        name = str(label)
        roles = Roles(models, name, None, models_for(rule, {name: models[name]}))
        verdicts[label] = judge(gate, gather(roles, rule, {}), models.by)
    return for_each_label(verdicts, models.by)


def _as_evaluation(result: Curve | Evaluation | PerClass) -> Evaluation:
    if isinstance(result, PerClass):
        raise InputError("check takes one class's curve, as in result[name], not all the classes.")
    return Evaluation({result.name: result}) if isinstance(result, Curve) else result


def _roles_in_result(
    curves: Evaluation, score: Any, baseline: Any, rule: Rule | RuleSet | None
) -> Roles:
    if not isinstance(score, str | None) or not isinstance(baseline, str | None):
        raise InputError(f"Give the score and baseline by name. The models are {listing(curves)}.")
    if score is None and len(curves) > 1:
        raise InputError(
            f"There are the models {listing(curves)}. Check one model: name it as score (--score)."
        )
    rule_models = {} if rule is None else models_for(rule, curves)
    name = next(iter(curves)) if score is None else rule_models.get(score, score)
    return Roles(curves, name, baseline, rule_models)


def _roles_in_rows(
    label: Any,
    score: Any,
    baseline: Any,
    rule: Rule | RuleSet | None,
    by: Any,
    inputs: Inputs,
    engine: Engine | None,
    in_pairs: Sequence[str],
) -> Roles:
    """Read the rows, with each model named for its role. Some metrics may be tested `in_pairs`."""
    models, rule_models = _columns_to_read(score, baseline, rule, inputs.data)
    if rule is not None and rule.lower:
        inputs = inputs._replace(lower=True)
    scoring = Scoring(label, models, by, inputs, engine)
    if isinstance(rule, RuleSet):
        scoring.apply_rules(rule, score)
    curves = scoring.curves(paired=bool(in_pairs), metrics=in_pairs)
    return Roles(curves, "score", None if baseline is None else "baseline", rule_models)


def _columns_to_read(
    score: Any, baseline: Any, rule: Rule | RuleSet | None, data: Any
) -> tuple[dict[str, Any], dict[str | None, str]]:
    """Return the score columns by role, and the role of each of the rule's models."""
    columns = {"score": score} if baseline is None else {"score": score, "baseline": baseline}
    if rule is None:
        return columns, {}
    role_of = {name_of(score, "score"): "score"}
    if len(rule.models) > 1:  # A mixture of two models.
        if baseline is not None:
            role_of.setdefault(name_of(baseline, "baseline"), "baseline")
        if data is not None:
            others = [name for name in rule.models if name not in role_of]
            columns |= {f"rule {name}": name for name in others}
            role_of |= {name: f"rule {name}" for name in others}
    matched = rule.matched(list(role_of), columns=data is not None)
    return columns, {model: role_of[name] for model, name in matched.items()}
