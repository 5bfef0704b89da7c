"""Gather a result's findings, tables and pictures, and fill in the page."""

import base64
import hashlib
from collections.abc import Mapping
from importlib import resources
from typing import Any

from fastroc import __version__
from fastroc._output import PathLike, write_text
from fastroc._text import shortened
from fastroc.columns.counts import RowCounts
from fastroc.errors import MissingExtraError
from fastroc.folds.arguments import Costs
from fastroc.report import tables
from fastroc.report.findings import Finding, findings
from fastroc.report.pictures import pictures
from fastroc.report.slider import MOST_MODELS, slider_data
from fastroc.report.survey import LONGEST_NAME, Survey
from fastroc.results.scan import Scan
from fastroc.results.several_models import hull_across

try:
    import jinja2
except ImportError as error:
    raise MissingExtraError("Reports need Jinja2", "plot") from error

_MOST_WEAK = 5


def write_page(survey: Survey, path: PathLike, facts: Mapping[str, str]) -> None:
    """Write the report of some curves."""
    models, costs = list(survey.usable), survey.questions.costs or Costs()
    hull = hull_across(survey.usable) if models and not survey.per_class else None
    if hull is not None and len(models) > 1:  # Where few fit, keep those that win somewhere.
        losers = set(hull.dominated) - {survey.leader}
        if survey.cheapest:
            losers -= {survey.cheapest.model}
        models.sort(key=lambda name: name in losers)
    about = _about(facts, survey.first.row_counts, weighted=survey.first.tally.weighted)
    if survey.per_class:
        about["Classes"] = f"{len(survey.curves):,}"
    else:
        about["Positive label"] = shortened(survey.first.positive, LONGEST_NAME)
        about["Prevalence"] = f"{100 * survey.prevalence:.3g}%"
    _write(
        path,
        pictures=pictures(survey, models, hull),
        about=about,
        findings=findings(survey),
        lead=tables.headline(survey),
        details=list(tables.details(survey)),
        noun="Class" if survey.per_class else "Model",
        slider=slider_data(survey, models) if models else None,
        more_models=max(len(models) - MOST_MODELS, 0),
        all_slices=len(survey.parts),
        costs=costs,
    )


def write_scan(scan: Scan, path: PathLike, facts: Mapping[str, str]) -> None:
    """Write the report of a scan."""
    lead, *weak = (shortened(sentence, 240) for sentence in scan.sentences(_MOST_WEAK))
    found = [Finding(lead, "", bool(weak)), *(Finding("", text, True) for text in weak)]
    if why := scan.why_unjudged():
        found.append(Finding("", shortened(why, 400)))
    about = _about(facts, scan.row_counts, weighted=False)
    _write(path, findings=found, about=about, lead=[tables.of_scan(scan)])


def _write(path: PathLike, **parts: Any) -> None:
    files = resources.files(__package__)
    script = (files / "report.js").read_text("utf-8")
    template = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    template.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = template.from_string((files / "report.html").read_text("utf-8")).render(
        {"pictures": [], "details": [], "slider": None} | parts,
        style=(files / "report.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
    )
    write_text(path, page)


def _about(facts: Mapping[str, str], counts: RowCounts, *, weighted: bool) -> dict[str, str]:
    about = {name: shortened(fact, 400) for name, fact in facts.items()}
    about["Rows"] = f"{counts.rows:,}"
    if weighted:
        about["Rows"] += " (counts are sums of weights)"
    about["Dropped"] = f"{counts.dropped:,} rows with a missing or ignored value"
    return about | {name.title(): f"{count:,} rows" for name, count in counts.repairs.items()}
