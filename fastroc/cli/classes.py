"""`fastroc confusion`, `multiclass`, `multilabel` and `multioutput`."""

from collections.abc import Sequence
from typing import Any

import click

import fastroc as fr
from fastroc.cli import options
from fastroc.cli.loading import require_slices, saved_result, scored_labels
from fastroc.cli.parsing import one_or_many, parse_classes, parse_threshold
from fastroc.cli.printing import print_json, show
from fastroc.cli.shared import Shared, shared
from fastroc.errors import InputError

_labels = options.columns("--label", "A list column, or repeat for one column each.")
_scores = options.columns("--score", "A list or vector column, or repeat for one per class.")
_predicted = options.column("--predicted", "Hard predictions, instead of --score.")
_save = click.option("--save", metavar="FILE", help="Save a .tally file, to merge later.")


@click.command()
@options.label
@options.column("--score", "Scores, to be cut at --threshold.")
@_predicted
@click.option("--threshold", metavar="SCORE", help="Flag scores from here up.  [default: 0.5]")
@click.option("--classes", metavar="A,B,C", help="With --predicted, count all these classes.")
@options.plot
@shared
def confusion(
    flags: Shared,
    label: str,
    score: str | None,
    predicted: str | None,
    threshold: str | None,
    classes: str | None,
    plot: str | None,
) -> None:
    """Print a confusion matrix and its metrics."""
    _check_one_kind(score, predicted)
    flags.check_outputs(plot=plot)
    _require_columns(flags, label, score, predicted)
    if (threshold and not score) or (classes and score):
        raise InputError("--threshold goes with --score, and --classes with --predicted.")
    if score:
        cut = parse_threshold(threshold or "0.5")
        result = flags.call(fr.curve, label, score).at(cut)
    elif classes:
        result = flags.call(fr.confusion_matrix, label, predicted, classes=parse_classes(classes))
    else:
        result = flags.call(fr.confusion, label, predicted)
    if plot is not None:
        fr.plot.save(plot, fr.plot.confusion, result)
    if score and "json" in flags.given:
        print_json({"threshold": cut, **result.summary()})
    else:
        show(flags, result)


@click.command()
@options.label
@_scores
@_predicted
@options.classes
@options.by
@options.metrics
@options.intervals
@click.option(
    "--softmax/--no-softmax",
    default=None,
    help="Turn each row of logits into probabilities, or rank scores outside [0, 1] as they are.",
)
@_save
@options.plot
@options.report
@shared
def multiclass(
    flags: Shared,
    label: str,
    score: Sequence[str],
    predicted: str | None,
    classes: str | None,
    by: Sequence[str],
    metric: Sequence[str],
    level: float | None,
    softmax: bool | None,
    save: str | None,
    plot: str | None,
    report: str | None,
) -> None:
    """Score a model of several classes: AUCs, top-k accuracy and confused pairs."""
    _check_one_kind(score, predicted)
    flags.check_outputs(save, plot=plot, report=report)
    names = parse_classes(classes)
    asked = _asked(metric, level)
    if not (label or score or predicted) and flags.are_tallies:
        result = _saved(flags, fr.Multiclass, by, classes=classes, softmax=softmax)
    else:
        _require_columns(flags, label, score, predicted)
        if predicted:
            if softmax or report or save or by or metric or level:
                raise InputError(
                    "--softmax, --by, --metric, --level, --save and --report need scores. Give "
                    "--score, not --predicted."
                )
            matrix = flags.call(fr.confusion_matrix, label, predicted, classes=names)
            if plot is not None:
                fr.plot.save(plot, fr.plot.confusion, matrix)
            show(flags, matrix)
            return
        result = flags.call(
            fr.multiclass,
            label,
            one_or_many(score),
            classes=names,
            by=list(by) or None,
            softmax=softmax,
        )
    _write(flags, result, label, save, plot, report)
    show(flags, result, **asked)


@click.command()
@_labels
@_scores
@options.columns("--predicted", "Hard 0/1 predictions, in place of --score.")
@options.classes
@options.by
@options.metrics
@options.intervals
@click.option(
    "--threshold", metavar="SCORE", help="One, or a list with one per label.  [default: 0.5]"
)
@options.rule
@_save
@options.plot
@options.report
@shared
def multilabel(
    flags: Shared,
    label: Sequence[str],
    score: Sequence[str],
    predicted: Sequence[str],
    classes: str | None,
    by: Sequence[str],
    metric: Sequence[str],
    level: float | None,
    threshold: str | None,
    rule: str | None,
    save: str | None,
    plot: str | None,
    report: str | None,
) -> None:
    """Score a model whose rows can have several labels."""
    _check_one_kind(score, predicted)
    flags.check_outputs(save, plot=plot, report=report, inputs=[rule])
    thresholds = one_or_many(list(map(parse_threshold, (threshold or "0.5").split(","))))
    columns = score or predicted
    asked = _asked(metric, level)
    if rule is not None:
        thresholds = fr.RuleSet.load(rule)
        if thresholds.by or threshold:
            raise InputError("Here, --rule takes a rule set of labels, in place of --threshold.")
    if not (label or columns) and flags.are_tallies:
        result = _saved(flags, fr.Multilabel, by, classes=classes)
    elif rule is not None and not (columns or classes):
        result = scored_labels(flags, thresholds, label, by)
    else:
        _require_columns(flags, label, score, predicted)
        if predicted:
            flags.refuse("lower")
        truth, guesses = one_or_many(label), one_or_many(columns)
        result = flags.call(
            fr.multilabel, truth, guesses, classes=parse_classes(classes), by=list(by) or None
        )
        result.auc(average="samples")  # Warns of the rows that it leaves out.
    if save or plot or report:
        result.at(thresholds)  # Refuses any that do not fit, before a file is written.
    _write(flags, result, ", ".join(label), save, plot, report)
    show(flags, result, thresholds=thresholds, **asked)


@click.command()
@_labels
@options.columns("--predicted", "The predictions, in the order of --label.")
@shared
def multioutput(flags: Shared, label: Sequence[str], predicted: Sequence[str]) -> None:
    """Score hard predictions of several outputs, each with its own classes."""
    flags.require(label=label, predicted=predicted)
    show(flags, flags.call(fr.multioutput, one_or_many(label), one_or_many(predicted)))


def _check_one_kind(score: Any, predicted: Any) -> None:
    if score and predicted:
        raise InputError("Give --score or --predicted, not both.")


def _require_columns(flags: Shared, label: Any, score: Any, predicted: Any) -> None:
    flags.require(label=label, **{"score or --predicted": score or predicted})


def _asked(metrics: Sequence[str], level: float | None) -> dict[str, Any]:
    asked: dict[str, Any] = {"metrics": metrics or None, "level": level}
    fr.Questions(**asked).require_no_value()  # Refuses them before any rows are read.
    return asked


def _saved(flags: Shared, kind: type, by: Sequence[str], **refused: Any) -> Any:
    result = saved_result(flags, **refused)
    if not isinstance(result, kind):
        command = "eval" if isinstance(result, fr.Evaluation) else type(result).__name__.lower()
        raise InputError(f"These tallies are of another kind. Read them with fastroc {command}.")
    require_slices(result, by)
    return result


def _write(
    flags: Shared, result: Any, label: str, save: str | None, plot: str | None, report: str | None
) -> None:
    """Write the files that were asked for, and warn of the classes that are left out."""
    if save is not None:
        result.save(save)
    if plot is not None:
        fr.plot.save(plot, fr.plot.roc, result)
    if report is not None:
        fr.write_report(result, report, about=flags.description(label))
    result.auc()  # Called for its warnings.
