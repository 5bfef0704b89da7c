"""The entry point of the gate."""

from collections.abc import Sequence
from typing import Any

from fastroc._text import listing
from fastroc.api.scoring import Scoring
from fastroc.errors import InputError
from fastroc.folds import arguments
from fastroc.results.base import state_of
from fastroc.results.curve import Curve
from fastroc.results.evaluation import Evaluation
from fastroc.results.gate import Verdict, judge
from fastroc.results.per_class import PerClass
from fastroc.results.requirements import parse_requirements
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
    data: Any = None,
    weight: Any = None,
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
        require: One or more of `[delta.]metric[.low|.high] OP number`, as in "auc.low >= 0.8".
            `delta.` is the score's metric minus the baseline's. An undefined value fails.
        min_positives: Skip, and list, the slices with fewer positive rows. A dropped row counts
            unless its label is negative.
    """
    requirements = parse_requirements(
        require, baseline=baseline is not None, clustered=cluster is not None
    )
    is_paired = any(requirement.is_paired for requirement in requirements)
    level = arguments.proportion("level", level)
    least = arguments.whole("min_positives", min_positives, 0)
    if isinstance(label, PerClass):
        raise InputError("check takes one class's curve, as in result[name], not all the classes.")
    options = {"data": data, "weight": weight, "positive": positive, "lower": lower or None}
    options |= {"rest": rest or None, "ignore": ignore}
    if isinstance(label, Curve | Evaluation):
        if is_paired or any(value is not None for value in (by, *options.values())):
            raise InputError(
                "A paired interval, by=, data=, weight=, positive=, rest=, ignore= and lower= need "
                "the rows, which a curve or tally does not have. Leave them out, or check the rows "
                "themselves."
            )
        return judge(*_models(label, score, baseline), None, requirements, level, least)
    models = {"score": score} | ({} if baseline is None else {"baseline": baseline})
    scoring = Scoring(label, models, by, missing=missing, engine=engine, **options)
    curves, paired = (
        scoring.paired(cluster, level, list(models)) if is_paired else (scoring.curves(), None)
    )
    return judge(curves, list(models), paired, requirements, level, least)


def _models(result: Curve | Evaluation, score: Any, baseline: Any) -> tuple[Evaluation, list[str]]:
    if isinstance(result, Curve):
        result = Evaluation({state_of(result).description.name: result})
    if score is None and len(result) > 1:
        raise InputError(
            f"There are the models {listing(result)}. Check one model: name it as score (--score)."
        )
    names = [
        next(iter(result)) if score is None else score,
        *([] if baseline is None else [baseline]),
    ]
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"Give the score and baseline by name. The models are {listing(result)}.")
    return result, names
