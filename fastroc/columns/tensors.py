"""Batches of any shape, such as images, as rows."""

from collections.abc import Sized
from typing import Any

import numpy as np

from fastroc._types import Array
from fastroc.columns.devices import is_tensor, on_host
from fastroc.errors import InputError


def flattened(*given: Any) -> list[Any]:
    """Flatten arrays of one shape. None, and columns of any kind, pass as they are."""
    if len(given) == 3 and given[2] is None:  # An accumulator's usual batch.
        label, score, _ = given
        if type(label) is type(score) is np.ndarray and label.shape == score.shape:
            return [label.ravel(), score.ravel(), None]
    columns = list(map(_shaped, given))
    shapes = {_shape(column) for column in columns if hasattr(column, "__len__")}
    if len(set(map(_squeezed, shapes))) > 1:
        raise InputError(
            f"The arrays have the shapes {' and '.join(map(str, sorted(shapes)))}. Give "
            "labels, scores and weights one shape, with the same length on every axis."
        )
    return list(map(_flat, columns))


def is_image(column: Any) -> bool:
    """Say whether it is an array with more than one value in a row."""
    if isinstance(column, list | tuple):
        return bool(column) and isinstance(column[0], Sized) and np.size(on_host(column[0])) > 1
    shape = tuple(getattr(column, "shape", ()))
    return len(shape) > 1 and shape[1:] != (1,) and not hasattr(column, "columns")


def refuse_class_axis(label: Any, instead: str) -> None:
    """Refuse labels that look one-hot, since flattening them would pool every class's scores."""
    if _has_class_axis(label):
        raise InputError(
            f"The labels look one-hot. Give one class, as in label[:, 1] and score[:, 1], or use "
            f"{instead}. To pool all the elements after all, flatten both first."
        )


def _has_class_axis(label: Any) -> bool:
    """Say whether labels look one-hot: along axis 1 or the last, exactly one of each row is 1."""
    if len(getattr(label, "shape", ())) < 2 and not isinstance(label, list | tuple):
        return False
    label = _shaped(label)
    label = on_host(label[:64]) if is_tensor(label) else label
    if not isinstance(label, np.ndarray) or label.ndim < 2 or label.dtype.kind not in "biuf":
        return False
    for axis in {1, label.ndim - 1}:
        rows = np.moveaxis(np.asarray(label), axis, -1)
        if not rows.size or rows.shape[-1] == 1:
            continue
        first_few = rows[(0,) * (rows.ndim - 2)][:8]  # Nearly always, these settle it.
        if all((np.count_nonzero(some, axis=-1) == 1).all() for some in (first_few, rows)):
            return True
    return False


def by_class(label: Any, scores: Any, weight: Any, classes: int, *, sets: bool) -> list[Any]:
    """Turn scores with the classes on axis 1 into a matrix, and the rest into its rows.

    With `sets`, the labels have the classes on axis 1 too, or are a list of labels per row.
    One-hot labels have them there too. Tables and list columns are rows already.
    """
    label, scores, weight = map(on_host, (label, scores, weight))
    is_column = hasattr(scores, "__len__") and len(getattr(scores, "shape", (0,))) == 1
    if hasattr(scores, "columns") or (
        is_column and not isinstance(scores, np.ndarray | list | tuple)
    ):
        return [label, scores, weight]
    scores = _as_array(scores)
    if scores.ndim < 2 or scores.shape[1] != classes:
        raise InputError(
            f"The scores have shape {scores.shape}. Put the {classes:,} classes on axis 1, as in "
            f"(N, {classes}) or (B, {classes}, H, W)."
        )
    if not sets and scores.ndim > 2 and _sums_to_one(scores, -1) and not _sums_to_one(scores, 1):
        raise InputError(
            f"The scores have shape {scores.shape} and sum to 1 along their last axis, so the "
            "classes are there. Move them to axis 1, as with movedim(-1, 1) or numpy.moveaxis."
        )
    rows = (len(scores), *scores.shape[2:])
    is_lists = sets and scores.ndim == 2 and not hasattr(label, "shape")
    label = label if is_lists else _shaped(label)
    weight = _shaped(weight)
    is_matrix = not is_lists and len(_shape(label)) > 1
    is_matrix &= sets or _shape(label) == scores.shape  # One-hot.
    for name, column in (("labels", None if is_lists else label), ("weights", weight)):
        wanted = scores.shape if is_matrix and column is label else rows
        if column is not None and _squeezed(_shape(column)) != _squeezed(wanted):
            raise InputError(
                f"The {name} have shape {_shape(column)}, but scores of shape {scores.shape} "
                f"need {wanted}."
            )
    label = _rows(label.reshape(scores.shape)) if is_matrix else _flat(label)
    return [label, _rows(scores), _flat(weight)]


def _sums_to_one(scores: Array, axis: int) -> bool:
    """Judge by the first example."""
    if scores.dtype.kind != "f" or not scores.size or scores.shape[axis] != scores.shape[1]:
        return False
    return bool((abs(scores[:1].sum(axis, np.float64) - 1) < 0.01).all())


def _as_array(column: Any) -> Any:
    try:
        return np.asanyarray(on_host(column))
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"The batch cannot be read as an array: {error}") from error


def _shaped(column: Any) -> Any:
    """Make an array of anything but a one-dimensional column, which may hold text or nulls."""
    if is_tensor(column):
        return column
    is_nested = isinstance(column, list | tuple) and column and np.ndim(column[0]) > 0
    if is_nested or np.isscalar(column) or len(getattr(column, "shape", (0,))) != 1:
        return _as_array(column)
    return column


def _shape(column: Any) -> tuple[int, ...]:
    if isinstance(column, np.ndarray) or is_tensor(column):
        return tuple(column.shape)
    return (len(column),) if hasattr(column, "__len__") else ()


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(length for length in shape if length != 1)


def _flat(column: Any) -> Any:
    is_array = isinstance(column, np.ndarray) or is_tensor(column)
    return column.reshape(-1) if is_array and column.ndim != 1 else column


def _rows(array: Any) -> Any:
    return np.moveaxis(array, 1, -1).reshape(-1, array.shape[1])
