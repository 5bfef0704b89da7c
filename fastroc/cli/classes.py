"""`fastroc confusion`, `multiclass`, `multilabel` and `multioutput`."""

from collections.abc import Sequence
from typing import Any

import click

import fastroc as fr
from fastroc import _text
from fastroc.cli import options, printing
from fastroc.cli.loading import are_tallies, saved_result
from fastroc.errors import InputError

_LISTED = 10

_labels = options.column("--label", "A list column, or repeat for one column each.", many=True)
_scores = options.column(
    "--score", "A list or vector column, or repeat for one per class.", many=True
)
_predicted = options.column("--predicted", "Hard predictions, instead of --score.")
_classes = click.option("--classes", metavar="A,B,C", help="The classes, in the scores' order.")
_save = click.option("--save", metavar="FILE", help="Save a .tally file, to merge later.")


@click.command()
@options.label
@options.column("--score", "Scores, to be cut at --threshold.")
@_predicted
@click.option("--threshold", metavar="SCORE", help="Flag scores from here up.  [default: 0.5]")
@click.option("--classes", metavar="A,B,C", help="With --predicted, count all these classes.")
@options.plot
@options.shared
def confusion(
    flags: options.Shared,
    label: str,
    score: str | None,
    predicted: str | None,
    threshold: str | None,
    classes: str | None,
    plot: str | None,
) -> None:
    """Print a confusion matrix and its metrics."""
    from fastroc.results.confusion import confusion_summary

    _prepare(flags, score, predicted, plot)
    _require(flags, label, score, predicted)
    if (threshold and not score) or (classes and score):
        raise InputError("--threshold goes with --score, and --classes with --predicted.")
    if classes:
        _show_matrix(flags, label, predicted, classes, plot)
        return
    document: dict[str, Any] = {}
    if score:
        (cut,) = _thresholds(threshold, 1)
        point: fr.Confusion = fr.curve(label, score, **flags.reading()).at(cut)
        document["threshold"] = cut
    else:
        point = fr.confusion(label, predicted, **flags.reading(scored=False))
    _draw(plot, "confusion", point)
    if flags.as_json:
        printing.print_json(document | confusion_summary(point))
        return
    if score:
        printing.say(f"Rule: flag {score} {'<=' if flags.lower else '>='} {cut!r}")
        printing.say()
    printing.print_confusion(confusion_summary(point))
    printing.print_dropped(point)


@click.command()
@options.label
@_scores
@_predicted
@_classes
@click.option("--softmax", is_flag=True, help="Turn each row of logits into probabilities.")
@_save
@options.plot
@options.report
@options.shared
def multiclass(
    flags: options.Shared,
    label: str,
    score: Sequence[str],
    predicted: str | None,
    classes: str | None,
    softmax: bool,
    save: str | None,
    plot: str | None,
    report: str | None,
) -> None:
    """Score a model of several classes: AUCs, top-k accuracy and confused pairs."""
    from fastroc.results.classes import looks_like_logits, multiclass_summary

    _prepare(flags, score, predicted, plot, report, save)
    if not (label or score or predicted) and are_tallies(flags):
        result = _saved(flags, fr.Multiclass, classes=classes, softmax=softmax)
    else:
        _require(flags, label, score, predicted)
        if predicted:
            if softmax or report or save:
                raise InputError(
                    "--softmax, --save and --report need scores. Give --score, not --predicted."
                )
            _show_matrix(flags, label, predicted, classes, plot)
            return
        given: Any = {"classes": options.class_names(classes), "softmax": softmax}
        result = fr.multiclass(label, _one_or_many(score), **given, **flags.reading(binary=False))
    if looks_like_logits(result):
        printing.warn(
            "Rows of scores do not sum to 1, and are ranked as given; for logits, add --softmax."
        )
    _write(flags, result, label, save, plot, report)
    summary = multiclass_summary(result)
    if flags.as_json:
        printing.print_json(summary)
        return
    _print_classes(result, summary, summary["table"])
    printing.say()
    top = summary["top_k_accuracy"].items()
    printing.say("Accuracy: " + ", ".join(f"top-{k} {_text.rate(value)}" for k, value in top))
    if summary["pairwise"]:
        printing.print_table(summary["pairwise"][:_LISTED], "Hardest pairs (one-vs-one):")
    _print_errors(result.confusion_matrix(), summary["confusion_matrix"])


@click.command()
@_labels
@_scores
@options.column("--predicted", "Hard 0/1 predictions, in place of --score.", many=True)
@_classes
@click.option(
    "--threshold", metavar="SCORE", help="One, or a list with one per label.  [default: 0.5]"
)
@_save
@options.plot
@options.report
@options.shared
def multilabel(
    flags: options.Shared,
    label: Sequence[str],
    score: Sequence[str],
    predicted: Sequence[str],
    classes: str | None,
    threshold: str | None,
    save: str | None,
    plot: str | None,
    report: str | None,
) -> None:
    """Score a model whose rows can have several labels."""
    from fastroc.results.labels import multilabel_summary

    _prepare(flags, score, predicted, plot, report, save)
    cuts, columns = _thresholds(threshold, None), score or predicted
    if not (label or columns) and are_tallies(flags):
        result = _saved(flags, fr.Multilabel, classes=classes)
    else:
        _require(flags, label, score, predicted)
        truth = list(label) if len(columns) > 1 and len(label) > 1 else _one_or_many(label)
        names = options.class_names(classes)
        result = fr.multilabel(
            truth, _one_or_many(columns), classes=names, **flags.reading(scored=bool(score))
        )
        result.auc(average="samples")  # Warns of the rows that it leaves out.
    summary = multilabel_summary(result, cuts[0] if len(cuts) == 1 else cuts)
    _write(flags, result, ", ".join(label), save, plot, report)
    if flags.as_json:
        printing.print_json(summary)
        return
    _print_classes(
        result, summary, [row | {"threshold": repr(row["threshold"])} for row in summary["table"]]
    )
    printing.say()
    rates = (f"{name} {_text.rate(summary[name])}" for name in ("hamming_loss", "subset_accuracy"))
    printing.say("At those thresholds: " + ", ".join(rates))


@click.command()
@_labels
@options.column("--predicted", "The predictions, in the order of --label.", many=True)
@options.shared
def multioutput(flags: options.Shared, label: Sequence[str], predicted: Sequence[str]) -> None:
    """Score hard predictions of several outputs, each with its own classes."""
    from fastroc.results.matrix import output_rows

    flags.require(label=label, predicted=predicted)
    result = fr.multioutput(
        _one_or_many(label), _one_or_many(predicted), **flags.reading(binary=False, scored=False)
    )
    if flags.as_json:
        printing.print_json(result.to_dict())
        return
    printing.print_table(output_rows(result))
    printing.say()
    printing.say("Precision, recall and f1 are macro averages over each output's classes.")
    printing.say(f"Exact match: {_text.rate(result.exact_match)} of {result.rows:,} rows.")
    printing.print_dropped(result)


def _prepare(
    flags: options.Shared,
    score: Any,
    predicted: Any,
    plot: str | None,
    report: str | None = None,
    save: str | None = None,
) -> None:
    if score and predicted:
        raise InputError("Give --score or --predicted, not both.")
    flags.check_outputs(plot, report, save)
    options.check_pictures(plot, report)


def _require(flags: options.Shared, label: Any, score: Any, predicted: Any) -> None:
    flags.require(label=label, **{"score or --predicted": score or predicted})


def _saved(flags: options.Shared, kind: type, **refused: Any) -> Any:
    result = saved_result(flags, **refused)
    if not isinstance(result, kind):
        command = "eval" if isinstance(result, fr.Evaluation) else type(result).__name__.lower()
        raise InputError(f"These tallies are of another kind. Read them with fastroc {command}.")
    return result


def _one_or_many(names: Sequence[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else list(names)


def _thresholds(text: str | None, count: int | None) -> list[float]:
    from fastroc.columns.spellings import parse_number

    parts = (text or "0.5").split(",")
    numbers = [number for part in parts if (number := parse_number(part)) is not None]
    if len(numbers) != (count or len(parts)) or len(numbers) != len(parts):
        raise InputError(f"--threshold must be a number, as in 0.5, not {_text.quoted(text)}.")
    return numbers


def _draw(path: str | None, kind: str, result: Any) -> None:
    if path is not None:
        from fastroc.plot.style import save_picture

        save_picture(path, lambda ax: getattr(fr.plot, kind)(result, ax))


def _write(
    flags: options.Shared,
    result: Any,
    label: str,
    save: str | None,
    plot: str | None,
    report: str | None,
) -> None:
    """Write the files that were asked for, and warn of the classes that are left out."""
    if save is not None:
        result.save(save)
    _draw(plot, "roc", result)
    if report is not None:
        from fastroc.report.page import write_page
        from fastroc.report.survey import Asked

        write_page(result, report, Asked(flags.description(label)))
    result.auc()


def _print_classes(result: Any, summary: dict[str, Any], rows: list[dict[str, Any]]) -> None:
    noted = any(row["undefined"] for row in rows)
    printing.print_table(
        [
            {k: v for k, v in row.items() if k not in ("undefined", "negatives")}
            | ({"note": row["undefined"] or ""} if noted else {})
            for row in rows
        ]
    )
    printing.print_dropped(result)
    table = [
        {"metric": name} | {how: summary[name].get(how, "") for how in summary["auc"]}
        for name in ("auc", "average_precision", "auc_ovo")
        if name in summary
    ]
    left_out = ", without the undefined classes" if noted else ""
    printing.print_table(table, f"Averages over {summary['rows']:,} rows{left_out}:")
    for name, reason in summary["undefined"].items():
        printing.say(f"{name} is absent: {reason}.")


def _print_errors(matrix: "fr.ConfusionMatrix", summary: dict[str, Any]) -> None:
    from fastroc.results.base import rows_shown
    from fastroc.results.matrix import WIDEST

    if len(matrix) <= WIDEST:
        printing.print_table(rows_shown(matrix), "Confusion matrix:")
    if summary["most_confused"]:
        printing.print_table(summary["most_confused"], "Most confused:")


def _show_matrix(
    flags: options.Shared, label: str, predicted: str | None, classes: str | None, plot: str | None
) -> None:
    from fastroc.results.matrix import matrix_summary

    names = options.class_names(classes)
    matrix = fr.confusion_matrix(
        label, predicted, classes=names, **flags.reading(binary=False, scored=False)
    )
    _draw(plot, "confusion", matrix)
    summary = matrix_summary(matrix)
    if flags.as_json:
        printing.print_json(summary)
        return
    printing.print_table(summary["table"])
    printing.say(f"Accuracy: {_text.rate(summary['accuracy'])} on {matrix.rows:,} rows.")
    printing.print_dropped(matrix)
    _print_errors(matrix, summary)
