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
    flags: Shared,
    label: str,
    score: str,
    baseline: str,
    metric: str,
    by: Sequence[str],
    level: float,
    value: str | None,
) -> None:
    """Test whether two models differ on the same rows."""
    flags.require(label=label, score=score, baseline=baseline)
    result = flags.call(
        fr.compare,
        label,
        score,
        baseline,
        metric=metric,
        by=list(by) or None,
        level=level,
        value=value,
    )
    warn(result.notes())
    show(flags, result)


class _Gate(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Remove the last run's JUnit file first of all: however this run ends, it is outdated."""
        words = [word for arg in args for word in (arg.split("=", 1) if arg[:2] == "--" else [arg])]
        if "-h" in words or "--help" in words:
            return super().parse_args(ctx, args)
        for path in (value for flag, value in itertools.pairwise(words) if flag == "--junit"):
            with contextlib.suppress(OSError, InputError):
                head = first_bytes(path, 4096).lstrip() if check_target(path) else b""
                if head.startswith(b"<") and b"<testsuite" in head:  # And not a misnamed input.
                    remove(path)
        return super().parse_args(ctx, args)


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
    min_positives: int,
    level: float,
    value: str | None,
    rule: str | None,
    junit: str | None,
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
    gate: dict[str, Any] = {"baseline": baseline, "level": level, "min_positives": min_positives}
    gate["rule"] = None if rule is None else fr.load_rule(rule)
    if not label and flags.are_tallies:
        wanted = [score] if score and not rule else []  # Other models need not be in every shard.
        if wanted and baseline not in (None, score) and not _is_saved(baseline):
            wanted.append(str(baseline))
        models = saved_models(flags, wanted, by, value=value)
        if baseline is not None and baseline not in models:
            gate["baseline"] = _saved_baseline(Shared([baseline], flags.given), models, junit)
        verdict = fr.check(models, score, require, **gate)
    else:
        knows_labels = getattr(gate["rule"], "truth", None)
        flags.require(label=label or knows_labels, score=score or rule)
        if baseline is not None and baseline.endswith(".tally"):
            raise InputError(
                "--baseline can be a tally only if PATH is one. Save it with eval --save."
            )
        gate |= {"by": list(by) or None, "value": value}
        verdict = flags.call(fr.check, label, score, require, **gate)
    if junit is not None:
        verdict.write_junit(junit)
    show(flags, verdict)
    click.get_current_context().exit(0 if verdict else 1)


def _is_saved(name: str | None) -> bool:
    try:
        return name is not None and fr.is_tally(name)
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
