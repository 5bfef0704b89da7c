"""Gather a result's findings, tables and pictures, and fill in the page."""

import base64
import hashlib
from importlib import resources
from typing import Any

from fastroc import __version__
from fastroc._output import PathLike, check_target, write_text
from fastroc._text import shortened
from fastroc.errors import MissingExtraError
from fastroc.folds.arguments import Costs
from fastroc.report import tables
from fastroc.report.findings import findings
from fastroc.report.pictures import pictures
from fastroc.report.slider import MOST_MODELS, slider_data
from fastroc.report.survey import LONGEST_NAME, Asked, Survey
from fastroc.results.across import hull_across
from fastroc.results.base import repairs_of, state_of
from fastroc.results.evaluation import Evaluation, rule_summaries

try:
    import jinja2
except ImportError as error:
    raise MissingExtraError("Reports need Jinja2", "plot") from error


def write_page(result: Any, path: PathLike, asked: Asked) -> None:
    """Write the report."""
    check_target(path)
    survey, ruled = Survey(result, asked), {}
    models = list(survey.usable)
    hull = hull_across(survey.usable) if models and not survey.per_class else None
    if hull is not None and len(models) > 1:  # Where few fit, keep those that win somewhere.
        dominated = set(hull.dominated) - {survey.leader}
        models.sort(key=dominated.__contains__)
    if asked.rule is not None:
        whole = result if isinstance(result, Evaluation) else Evaluation(survey.curves)
        found = rule_summaries(whole, asked.rule, asked.level, None)
        ruled = {key: own["rule"] for (_, key), own in found.items()}
    files = resources.files(__package__)
    script = (files / "report.js").read_text("utf-8")
    template = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    template.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = template.from_string((files / "report.html").read_text("utf-8")).render(
        pictures=pictures(survey, models, hull),
        about=_about(survey),
        findings=findings(survey, hull, ruled.get(())),
        lead=tables.headline(survey),
        details=list(tables.details(survey, ruled)),
        noun="Class" if survey.per_class else "Model",
        slider=models and slider_data(survey, models),
        more_models=max(len(models) - MOST_MODELS, 0),
        all_slices=len(survey.parts),
        costs=asked.costs or Costs(),
        miss=_cost_of_a_miss(survey),
        style=(files / "report.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
    )
    write_text(path, page)


def _about(survey: Survey) -> dict[str, str]:
    first, about = survey.first, {k: shortened(v, 400) for k, v in survey.asked.facts.items()}
    state = state_of(first)
    about["Rows"] = f"{first.rows:,}" + " (counts are sums of weights)" * state.tally.weighted
    about["Dropped"] = f"{first.dropped:,} rows with a missing or ignored value"
    about |= {name.title(): f"{count:,} rows" for name, count in repairs_of(first).items()}
    if survey.per_class:
        return about | {"Classes": f"{len(survey.curves):,}"}
    about["Positive label"] = shortened(state.description.positive, LONGEST_NAME)
    return about | {"Prevalence": f"{100 * survey.prevalence:.3g}%"}


def _cost_of_a_miss(survey: Survey) -> float:
    """The panel has one price for all misses."""
    costs, tally = survey.asked.costs or Costs(), state_of(survey.first).tally
    if costs.by_value and tally.values is not None:
        return float(f"{tally.values.positives / (tally.positives or 1):.4g}")
    return float(costs.cost_fn) if costs.cost_fn % 1 else int(costs.cost_fn)
