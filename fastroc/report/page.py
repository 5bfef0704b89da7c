"""Gather a result's findings, tables and pictures, and fill in the page."""

import base64
import hashlib
from collections.abc import Mapping
from importlib import resources

from fastroc import __version__
from fastroc._output import PathLike, write_text
from fastroc._text import shortened
from fastroc.errors import MissingExtraError
from fastroc.folds.arguments import Costs
from fastroc.report import tables
from fastroc.report.findings import Test, findings
from fastroc.report.pictures import pictures
from fastroc.report.slider import MOST_MODELS, slider_data
from fastroc.report.survey import LONGEST_NAME, Survey
from fastroc.results.evaluation import Evaluation
from fastroc.results.several_models import hull_across

try:
    import jinja2
except ImportError as error:
    raise MissingExtraError("Reports need Jinja2", "plot") from error


def write_page(survey: Survey, path: PathLike, test: Test, facts: Mapping[str, str]) -> None:
    """Write the report."""
    models = list(survey.usable)
    rule = survey.questions.rule
    ruled = {}
    hull = hull_across(survey.usable) if models and not survey.per_class else None
    if hull is not None and len(models) > 1:  # Where few fit, keep those that win somewhere.
        dominated = set(hull.dominated) - {survey.leader}
        models.sort(key=dominated.__contains__)
    if rule is not None:
        whole = (
            survey.result if isinstance(survey.result, Evaluation) else Evaluation(survey.curves)
        )
        ruled = whole.at_each_slice(rule)
    files = resources.files(__package__)
    script = (files / "report.js").read_text("utf-8")
    template = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    template.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = template.from_string((files / "report.html").read_text("utf-8")).render(
        pictures=pictures(survey, models, hull),
        about=_about(survey, facts),
        findings=findings(survey, hull, ruled.get(()), test),
        lead=tables.headline(survey),
        details=list(tables.details(survey, ruled)),
        noun="Class" if survey.per_class else "Model",
        slider=models and slider_data(survey, models),
        more_models=max(len(models) - MOST_MODELS, 0),
        all_slices=len(survey.parts),
        costs=survey.questions.costs or Costs(),
        miss=_cost_of_a_miss(survey),
        style=(files / "report.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
    )
    write_text(path, page)


def _about(survey: Survey, facts: Mapping[str, str]) -> dict[str, str]:
    first = survey.first
    about = {name: shortened(fact, 400) for name, fact in facts.items()}
    about["Rows"] = f"{first.rows:,}"
    if first.tally.weighted:
        about["Rows"] += " (counts are sums of weights)"
    about["Dropped"] = f"{first.dropped:,} rows with a missing or ignored value"
    about |= {name.title(): f"{count:,} rows" for name, count in first.row_counts.repairs.items()}
    if survey.per_class:
        return about | {"Classes": f"{len(survey.curves):,}"}
    about["Positive label"] = shortened(first.positive, LONGEST_NAME)
    return about | {"Prevalence": f"{100 * survey.prevalence:.3g}%"}


def _cost_of_a_miss(survey: Survey) -> float:
    """The panel has one price for all misses."""
    costs = survey.questions.costs or Costs()
    tally = survey.first.tally
    if costs.by_value and tally.values is not None:
        return float(f"{tally.values.positives / (tally.positives or 1):.4g}")
    return float(costs.cost_fn) if costs.cost_fn % 1 else int(costs.cost_fn)
