"""`fastroc compare` and `fastroc check`."""

import contextlib
import itertools
from collections.abc import Sequence
from typing import Any

import click

import fastroc as fr
from fastroc._output import check_target, first_bytes, remove
from fastroc._text import listing, quoted
from fastroc.cli import options
from fastroc.cli.loading import saved_models
from fastroc.cli.printing import show, warn
from fastroc.cli.shared import Shared, shared
from fastroc.errors import InputError

_score = options.column("--score", "The new model's scores.")
_baseline = options.column("--baseline", "The scores to compare with.")


@click.command()
@options.label
@_score
@_baseline
@options.tested_metric
@options.by
@options.level
@options.value
@shared
def compare(
    flags: Shared, label: str, score: str, baseline: str, by: Sequence[str], **test: Any
) -> None:
    """Test whether two models differ on the same rows."""
    flags.require(label=label, score=score, baseline=baseline)
    result = flags.call(fr.compare, label, score, baseline, by=list(by) or None, **test)
    warn(result.notes())
    show(flags, result)


class _Gate(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Remove the last run's JUnit file first of all: however this run ends, it is outdated."""
        words = []
        for arg in args:  # Click cannot be asked, as the mistake may be in these very arguments.
            words += arg.split("=", 1) if arg.startswith("--") else [arg]
        if "-h" not in words and "--help" not in words:
            for flag, value in itertools.pairwise(words):
                if flag == "--junit":
                    _remove_junit(value)
        return super().parse_args(ctx, args)


def _remove_junit(path: str) -> None:
    """Remove a file only if it is JUnit XML: an input may have been named by mistake."""
    with contextlib.suppress(OSError, InputError):
        check_target(path)  # Refuses a pipe, on which a read would wait.
        head = first_bytes(path, 4096).lstrip()
        if head.startswith(b"<") and b"<testsuite" in head:
            remove(path)


@click.command(cls=_Gate)
@options.label
@_score
@_baseline
@options.by
@click.option("--require", metavar="TEST", multiple=True, required=True, help="Can be repeated.")
@options.min_positives
@options.level
@options.value
@options.rule
@click.option("--junit", metavar="FILE", help="Write the results as JUnit XML.")
@shared
def check(
    flags: Shared,
    label: str | None,
    score: str | None,
    baseline: str | None,
    by: Sequence[str],
    require: Sequence[str],
    value: str | None,
    rule: str | None,
    junit: str | None,
    **gate: Any,
) -> None:
    """Exit with 1 unless every requirement holds, overall and in every slice.

    \b
        --require 'auc >= 0.8'               --require 'auc.low >= 0.78'
        --require 'recall@fpr=0.001 >= 0.3'  --require 'delta.auc.low >= -0.002'

    delta. is the score's metric minus the baseline's. An undefined value fails. If PATH is a
    tally, --baseline can be another. With --rule, 'fpr.high <= 0.01' means under that rule.
    A rule set of labels brings its own columns, and the requirements hold for each label.
    """
    flags.check_outputs(junit, inputs=[rule])
    gate["rule"] = None if rule is None else fr.load_rule(rule)
    if not label and flags.are_tallies:
        wanted = [score] if score and not rule else []  # Other models need not be in every shard.
        if wanted and baseline is not None and baseline != score and not _is_saved(baseline):
            wanted.append(baseline)
        models = saved_models(flags, wanted, by, value=value)
        against: str | fr.Evaluation | None = baseline
        if baseline is not None and baseline not in models:
            against = _saved_baseline(Shared([baseline], flags.given), models, junit)
        verdict = fr.check(models, score, require, baseline=against, **gate)
    else:
        rule_labels = getattr(gate["rule"], "truth", None)
        flags.require(label=label or rule_labels, score=score or rule)
        if baseline is not None and baseline.endswith(".tally"):
            raise InputError(
                "--baseline can be a tally only if PATH is one. Save it with eval --save."
            )
        gate |= {"baseline": baseline, "by": list(by) or None, "value": value}
        verdict = flags.call(fr.check, label, score, require, **gate)
    if junit is not None:
        verdict.write_junit(junit)
    show(flags, verdict)
    click.get_current_context().exit(0 if verdict else 1)


def _is_saved(name: str) -> bool:
    try:
        return fr.is_tally(name)
    except InputError:
        return False


def _saved_baseline(flags: Shared, models: "fr.Evaluation", junit: str | None) -> "fr.Evaluation":
    """Open the tallies to compare with, which is what --baseline names if it is not a model."""
    if not _is_saved(flags.paths[0]):
        raise InputError(
            f"--baseline {quoted(flags.paths[0])} is no saved tally, and no model of this one, "
            f"which has {listing(models)}. Check it."
        )
    flags.check_outputs(junit)
    return saved_models(flags, ())
