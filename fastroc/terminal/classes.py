"""What `fastroc multiclass`, `multilabel` and `multioutput` print."""

from collections.abc import Callable
from typing import Any

from fastroc import _text
from fastroc.results.base import slice_cell
from fastroc.results.classes.confusion_matrix import WIDEST, ConfusionMatrix, Multioutput
from fastroc.results.classes.multiclass import Multiclass
from fastroc.results.classes.multilabel import Multilabel
from fastroc.results.questions import Questions
from fastroc.results.table import Mass, Name, Table
from fastroc.terminal.lines import Lines, lost_rows

_LISTED = 10


def multiclass(result: Multiclass, asked: Questions) -> Lines:
    """Lay out each class, the averages, and what is mistaken for what."""
    yield from _classes(result, lambda part: part.class_table(asked), asked)
    yield ""
    for name, loss in result.losses(asked.metrics).items():
        yield f"{name} of all the classes together: {_text.rate(loss)}"
    top = (f"top-{k} {_text.rate(value)}" for k, value in result.top_accuracies().items())
    yield f"Accuracy: {', '.join(top)}"
    if result.has_pairs:
        pairs = result.hardest_pairs(_LISTED).to_pylist()
        rows = [
            pair | {"class_a": Name(pair["class_a"]), "class_b": Name(pair["class_b"])}
            for pair in pairs
        ]
        yield Table(rows, "Hardest pairs (one-vs-one):")
    yield from _errors(result.confusion_matrix())


def multilabel(result: Multilabel, thresholds: Any, asked: Questions) -> Lines:
    """Lay out each label, the averages, and the rates at some thresholds."""
    decisions = result.at(thresholds)

    def table_of(part: Multilabel) -> Table:
        return part.class_table(decisions if part is result else part.at(thresholds), asked)

    yield from _classes(result, table_of, asked)
    yield ""
    rates = (f"{name} {_text.rate(rate)}" for name, rate in decisions.rates().items())
    yield f"At those thresholds: {', '.join(rates)}"


def matrix(result: ConfusionMatrix) -> Lines:
    """Lay out each class, and what is mistaken for what."""
    yield result.class_table()
    yield f"Accuracy: {_text.rate(result.accuracy)} on {result.rows:,} rows."
    yield from lost_rows(result.row_counts)
    yield from _errors(result)


def multioutput(result: Multioutput) -> Lines:
    """Lay out each output."""
    yield result.overview()
    yield ""
    yield "Precision, recall and f1 are macro averages over each output's classes."
    yield f"Exact match: {_text.rate(result.exact_match)} of {result.rows:,} rows."
    yield from lost_rows(result.row_counts)


def _classes(
    result: Multiclass | Multilabel, table_of: Callable[[Any], Table], asked: Questions
) -> Lines:
    rows = []
    for key, part in result.parts.items():
        place = {"slice": slice_cell(result.by, key)} if result.by else {}
        rows += [{**place, **row} for row in table_of(part).rows]
    has_notes = any(row["undefined"].value for row in rows)
    for row in rows:
        del row["negatives"]
        note = row.pop("undefined")
        if has_notes:
            row["note"] = note
    yield Table(rows)
    if asked.level is not None:
        yield f"Brackets are {100 * asked.level:g}% intervals. Rows were taken as independent."
    yield from lost_rows(result.row_counts)

    averages = result.averages(asked.metrics)
    kinds = dict.fromkeys(how for found in averages.values() for how in found)
    rows = [
        {"metric": name} | {how: found.get(how, "") for how in kinds}
        for name, found in averages.items()
    ]
    left_out = ", without the undefined classes" if has_notes else ""
    yield Table(rows, f"Averages over {result.rows:,} rows{left_out}:")
    for name, reason in result.absent(asked.metrics).items():
        yield f"{name} is absent: {reason}."
    if result.by:
        yield result.slice_table(asked.metrics)._replace(title="Macro averages by slice:")


def _errors(result: ConfusionMatrix) -> Lines:
    if len(result) <= WIDEST:
        yield result.overview()._replace(title="Confusion matrix:")
    classes = result.classes
    rows = [
        {
            "label": Name(classes[truth]),
            "predicted": Name(classes[guess]),
            "count": Mass(count),
            "share": share,
        }
        for truth, guess, count, share in zip(*result.commonest_errors(_LISTED), strict=True)
    ]
    if rows:
        yield Table(rows, "Most confused:")
