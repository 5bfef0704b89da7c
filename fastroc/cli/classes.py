"""`fastroc confusion`, `multiclass`, `multilabel` and `multioutput`."""

from collections.abc import Sequence
from typing import Any

import click

import fastroc as fr
from fastroc import _text
from fastroc.cli import options, printing
from fastroc.errors import InputError

_LISTED = 10
_MOST_PAIRS = 5000
_WIDEST_MATRIX = 12

_labels = options.column("--label", "A list column, or repeat for one column each.", many=True)
_scores = options.column(
    "--score", "A list or vector column, or repeat for one per class.", many=True
)
_predicted = options.column("--predicted", "Hard predictions, instead of --score.")
_classes = click.option("--classes", metavar="A,B,C", help="The classes, in the scores' order.")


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
    _prepare(flags, label, score, predicted, plot, None)
    if (threshold and not score) or (classes and score):
        raise InputError("--threshold goes with --score, and --classes with --predicted.")
    if classes:
        _show_matrix(flags, label, predicted, classes, plot)
        return
    document: dict[str, Any] = {}
    if score:
        (cut,) = _thresholds(threshold, 1)
        point: fr.Confusion = fr.curve(label, score, **flags.reading(cluster=True)).at(cut)
        document["threshold"] = cut
    else:
        point = fr.confusion(label, predicted, **flags.reading())
    _draw(plot, "confusion", point)
    if flags.as_json:
        printing.print_json(document | printing.describe(point))
        return
    if score:
        printing.say(f"Rule: flag {score} >= {cut!r}")
        printing.say()
    printing.print_confusion(point)
    printing.print_dropped(point.dropped)


@click.command()
@options.label
@_scores
@_predicted
@_classes
@click.option("--softmax", is_flag=True, help="Turn each row of logits into probabilities.")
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
    plot: str | None,
    report: str | None,
) -> None:
    """Score a model of several classes: AUCs, top-k accuracy and confused pairs."""
    _prepare(flags, label, score, predicted, plot, report)
    if predicted:
        if softmax or report:
            raise InputError("--softmax and --report need scores. Give --score, not --predicted.")
        _show_matrix(flags, label, predicted, classes, plot)
        return
    names = options.class_names(classes)
    result = fr.multiclass(
        label, _one_or_many(score), classes=names, softmax=softmax, **flags.reading(binary=False)
    )
    if not result.normalized:
        printing.warn(
            "Rows of scores do not sum to 1, and are ranked as given; for logits, add --softmax."
        )
    summary = _averages(flags, result, label, plot, report)
    summary["auc_ovo"] = {
        a: result._one_vs_one(weighted=a == "weighted") for a in ("macro", "weighted")
    }
    top = {k: result.top_k_accuracy(k) for k in (1, 2, 3, 5) if k < len(result)}
    rows, matrix = result._class_rows(), result.confusion_matrix()
    pairs = result.pairwise()
    if flags.as_json:
        document = {
            "top_k_accuracy": top,
            "normalized": result.normalized,
            "table": rows,
            "pairwise": pairs.slice(0, _MOST_PAIRS).to_pylist(),
            "confusion_matrix": _matrix_document(matrix),
        }
        printing.print_json(_head(result) | summary | document)
        return
    _print_classes(result, rows, summary)
    printing.say()
    printing.say("Accuracy: " + ", ".join(f"top-{k} {_text.rate(v)}" for k, v in top.items()))
    printing.print_table(pairs.slice(0, _LISTED).to_pylist(), "Hardest pairs (one-vs-one):")
    _print_errors(matrix)


@click.command()
@_labels
@_scores
@options.column("--predicted", "Hard 0/1 predictions, in place of --score.", many=True)
@_classes
@click.option(
    "--threshold", metavar="SCORE", help="One, or a list with one per label.  [default: 0.5]"
)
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
    plot: str | None,
    report: str | None,
) -> None:
    """Score a model whose rows can have several labels."""
    _prepare(flags, label, score, predicted, plot, report)
    cuts, columns = _thresholds(threshold, None), score or predicted
    truth = list(label) if len(columns) > 1 and len(label) > 1 else _one_or_many(label)
    result = fr.multilabel(
        truth, _one_or_many(columns), classes=options.class_names(classes), **flags.reading()
    )
    decisions = result.at(cuts[0] if len(cuts) == 1 else cuts)
    summary = _averages(flags, result, ", ".join(label), plot, report)
    rows = [
        row
        | {"threshold": point.threshold}
        | {m: point._quiet(m) for m in ("precision", "recall", "f1")}
        for row, point in zip(result._class_rows(), decisions.values(), strict=True)
    ]
    rates = {"hamming_loss": decisions.hamming_loss, "subset_accuracy": decisions.subset_accuracy}
    if flags.as_json:
        printing.print_json(_head(result) | summary | rates | {"table": rows})
        return
    _print_classes(result, [row | {"threshold": repr(row["threshold"])} for row in rows], summary)
    printing.say()
    printing.say(
        "At those thresholds: " + ", ".join(f"{k} {_text.rate(v)}" for k, v in rates.items())
    )


@click.command()
@_labels
@options.column("--predicted", "The predictions, in the order of --label.", many=True)
@options.shared
def multioutput(flags: options.Shared, label: Sequence[str], predicted: Sequence[str]) -> None:
    """Score hard predictions of several outputs, each with its own classes."""
    flags.require(label=label, predicted=predicted)
    result = fr.multioutput(
        _one_or_many(label), _one_or_many(predicted), **flags.reading(binary=False)
    )
    rows = result._output_rows()
    if flags.as_json:
        outputs = {name: _matrix_document(matrix) for name, matrix in result.items()}
        counts = {"rows": result.rows, "dropped": result.dropped, "exact_match": result.exact_match}
        printing.print_json(counts | {"table": rows, "outputs": outputs})
        return
    printing.print_table(rows)
    printing.say()
    printing.say("Precision, recall and f1 are macro averages over each output's classes.")
    printing.say(f"Exact match: {_text.rate(result.exact_match)} of {result.rows:,} rows.")
    printing.print_dropped(result.dropped)


def _prepare(
    flags: options.Shared,
    label: Any,
    score: Any,
    predicted: Any,
    plot: str | None,
    report: str | None,
) -> None:
    if score and predicted:
        raise InputError("Give --score or --predicted, not both.")
    flags.check_outputs(plot, report)
    options.check_pictures(plot, report)
    flags.require(label=label, **{"score or --predicted": score or predicted})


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


def _head(result: Any) -> dict[str, Any]:
    return {"rows": result.rows, "dropped": result.dropped, "classes": result.classes}


def _averages(
    flags: options.Shared, result: Any, label: str, plot: str | None, report: str | None
) -> dict[str, Any]:
    """Write the pictures, warn of what is undefined, and return every average of both metrics."""
    _draw(plot, "roc", result)
    if report is not None:
        from fastroc.report.page import write_page

        write_page(result, report, flags.description(label), None, 0.95)
    return {
        metric: {
            average: result._average(
                metric, average, warn=metric == "auc" and average in ("macro", "samples")
            )
            for average in result._AVERAGES[:-1]
        }
        for metric in ("auc", "average_precision")
    }


def _print_classes(result: Any, rows: list[dict[str, Any]], summary: dict[str, Any]) -> None:
    noted = any(row["undefined"] for row in rows)
    printing.print_table(
        [
            {k: v for k, v in row.items() if k not in ("undefined", "negatives")}
            | ({"note": row["undefined"] or ""} if noted else {})
            for row in rows
        ]
    )
    printing.print_dropped(result.dropped)
    kinds = list(summary["auc"])
    table = [
        {"metric": name} | {k: values.get(k, "") for k in kinds} for name, values in summary.items()
    ]
    left_out = ", without the undefined classes" if noted else ""
    printing.print_table(table, f"Averages over {result.rows:,} rows{left_out}:")


def _matrix_document(matrix: "fr.ConfusionMatrix") -> dict[str, Any]:
    return _head(matrix) | {
        "matrix": matrix.matrix.tolist(),
        "accuracy": matrix.accuracy,
        "table": matrix._class_rows(),
        "most_confused": matrix.most_confused(_LISTED).to_pylist(),
    }


def _print_errors(matrix: "fr.ConfusionMatrix") -> None:
    if len(matrix) <= _WIDEST_MATRIX:
        rows = [
            {"": str(name)}
            | {f" {other}": _text.mass(count) for other, count in zip(matrix, row, strict=True)}
            for name, row in zip(matrix, matrix.matrix.tolist(), strict=True)
        ]
        printing.print_table(rows, "Confusion matrix (rows are true classes, columns predicted):")
    if errors := matrix.most_confused(_LISTED).to_pylist():
        printing.print_table(errors, "Most confused:")


def _show_matrix(
    flags: options.Shared, label: str, predicted: str | None, classes: str | None, plot: str | None
) -> None:
    names = options.class_names(classes)
    matrix = fr.confusion_matrix(label, predicted, classes=names, **flags.reading(binary=False))
    _draw(plot, "confusion", matrix)
    if flags.as_json:
        printing.print_json(_matrix_document(matrix))
        return
    printing.print_table(matrix._class_rows())
    printing.say(f"Accuracy: {_text.rate(matrix.accuracy)} on {matrix.rows:,} rows.")
    printing.print_dropped(matrix.dropped)
    _print_errors(matrix)
