"""Refuse scores of several classes that may not be what they seem, once all have been read."""

from collections.abc import Sequence

import numpy as np

from fastroc._text import listing
from fastroc._types import Array
from fastroc.columns.categories import ClassList
from fastroc.columns.decoders import Decoder
from fastroc.columns.labels.affixes import readings
from fastroc.columns.labels.matrices import LabelSets, ScoreMatrix
from fastroc.errors import OTHER_TOOLS, InputError

_FEWEST_SORTED = 10  # Fewer rows may all be in order by chance.
_CLEAR_MAJORITY = 2 / 3


def refuse_doubtful_order(known: ClassList, truth: object) -> None:
    """Refuse columns whose names, or labels, hint at another order than they were taken in."""
    way_out = "Give the class of each column with classes= (--classes)."
    rival = known.rival
    if known.is_by_position and rival is None:
        numbered = (r for r in readings(known.columns or ()) if set(map(type, r)) == {int})
        rival = next((numbers for numbers in numbered if numbers != sorted(numbers)), None)
    if rival is not None:
        raise InputError(
            f"By their order, the score columns are for the classes {listing(known.given or (), 4)}"
            f", but by their names they could be {listing(rival, 4)}. {way_out}"
        )
    if known.is_reordered and _is_unnamed_matrix(truth):
        raise InputError(
            "The score columns are not in the order of their numbers, and the labels' columns have "
            "no names, so they could be in either order. Give the labels' order as classes= "
            "(--classes)."
        )
    if known.is_by_position:
        refuse_numbers_as_text(known, way_out)


def has_indicators(truth: LabelSets) -> bool:
    """Say whether the labels came as a 0 or 1 for each class, and not as lists of classes."""
    return True in truth.learnt.forms


def _is_unnamed_matrix(truth: object) -> bool:
    return isinstance(truth, LabelSets) and has_indicators(truth) and not truth.learnt.has_keys


def refuse_numbers_as_text(known: ClassList, way_out: str) -> None:
    """Refuse numbers as text where their two orders differ."""
    if known.has_text_labels and len(known) > 10:
        raise InputError(
            "The labels are text, so the scores could be in the order '0', '1', '2'... or, from a "
            f"model that was trained on text, '0', '1', '10'... {way_out}"
        )


def refuse_ranks(scores: Sequence[Decoder], rows: int, shares: Array | None = None) -> None:
    """Refuse rows that are all sorted. `shares` are those of the classes, if a row has only one."""
    matrix = scores[0]
    if not (isinstance(matrix, ScoreMatrix) and matrix.learnt.is_sorted and rows >= _FEWEST_SORTED):
        return
    if shares is not None and len(shares) == 2 and shares.max() >= _CLEAR_MAJORITY:
        return  # The common class of two may well be the likelier in every row.
    raise InputError(
        f"Every row of the {matrix.field} is sorted, so its places are ranks, not classes. To "
        f"put each in the classes' order, {OTHER_TOOLS} If they are in that order, give a column "
        "for each class, as in --score 'p[0]' --score 'p[1]', or a mapping from class to scores."
    )


def refuse_pairwise_scores(shares: Array) -> None:
    """Refuse a column for each pair of the classes that occur."""
    count = int(np.count_nonzero(shares))
    if count > 3 and len(shares) == count * (count - 1) // 2 and shares[:count].all():
        raise InputError(
            f"There are {len(shares):,} scores for the {count} classes that occur: one for each "
            "pair, as a one-vs-one model gives. Give one per class, as from "
            'decision_function_shape="ovr". If they are, name them with classes= (--classes).'
        )


def refuse_foreign_predictions(classes: Sequence[object], matrix: Array) -> None:
    """Refuse predictions that are in other words than the labels."""
    is_label, is_predicted = matrix.any(axis=1), matrix.any(axis=0)
    if not matrix.any() or (is_label & is_predicted).any() or set(classes) <= {0, 1}:
        return
    labels, guesses = (
        listing((classes[k] for k in np.flatnonzero(side).tolist()), 4)
        for side in (is_label, is_predicted)
    )
    raise InputError(
        f"No prediction is any of the labels: those are {labels}, and the predictions {guesses}. "
        "Write both in one way or, if every one is wrong, list them all in classes= (--classes)."
    )
