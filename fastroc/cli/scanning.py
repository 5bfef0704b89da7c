"""`fastroc scan`."""

from collections.abc import Sequence
from typing import Any

import click

import fastroc as fr
from fastroc.cli import options
from fastroc.cli.printing import show
from fastroc.cli.shared import Shared, shared


@click.command()
@options.label
@options.column("--score", "The model's scores.")
@options.columns("--over", "A column to try. Repeat it for each.")
@options.column("--baseline", "Scores to compare with, in place of the model's on other rows.")
@options.tested_metric
@options.level
@options.min_positives
@options.value
@options.report
@shared
def scan(
    flags: Shared, label: str, score: str, over: Sequence[str], report: str | None, **test: Any
) -> None:
    """Find the slices where a model is weak, trying each column by itself.

    Numbers go into deciles, and times into periods. The verdicts allow for how many were tried.
    """
    flags.check_outputs(report=report)
    flags.require(label=label, score=score, over=over)
    result = flags.call(fr.scan, label, score, list(over), **test)
    if report is not None:
        fr.write_report(result, report, about=flags.description(label))
    show(flags, result)
