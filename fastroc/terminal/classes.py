"""What `fastroc multiclass`, `multilabel` and `multioutput` print."""

from typing import Any

from fastroc import _text
from fastroc.results.classes.confusion_matrix import WIDEST, ConfusionMatrix, Multioutput
from fastroc.results.classes.multiclass import Multiclass
from fastroc.results.classes.multilabel import Multilabel
from fastroc.results.table import Mass, Name, Table
from fastroc.terminal.lines import Lines, lost_rows

_LISTED = 10


def multiclass(result: Multiclass) -> Lines:
    """Lay out each class, the averages, and what is mistaken for what."""
    yield from _classes(result, result.class_table())
    yield ""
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


def multilabel(result: Multilabel, thresholds: Any) -> Lines:
    """Lay out each label, the averages, and the rates at some thresholds."""
    decisions = result.at(thresholds)
    yield from _classes(result, result.class_table(decisions))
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


def _classes(result: Multiclass | Multilabel, table: Table) -> Lines:
    has_notes = any(row["undefined"].value for row in table.rows)
    rows = []
    for row in map(dict, table.rows):
        del row["negatives"]
        note = row.pop("undefined")
        rows.append(row | {"note": note} if has_notes else row)
    yield Table(rows)
    yield from lost_rows(result.row_counts)

    averages = result.averages()
    rows = [
        {"metric": name} | {how: found.get(how, "") for how in averages["auc"]}
        for name, found in averages.items()
    ]
    left_out = ", without the undefined classes" if has_notes else ""
    yield Table(rows, f"Averages over {result.rows:,} rows{left_out}:")
    for name, reason in result.absent().items():
        yield f"{name} is absent: {reason}."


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
