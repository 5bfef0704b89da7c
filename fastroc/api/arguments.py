"""The calling convention: from the arguments that every entry point takes to decoders."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastroc._text import listing
from fastroc.columns.categories import MOST_CLASSES, ClassLabels, ClassList
from fastroc.columns.decoders import Decoder, Scores
from fastroc.columns.devices import on_host
from fastroc.columns.labels.affixes import misplaced, order_by_name, readings
from fastroc.columns.labels.matrices import ListLength, OneHot, ScoreMatrix
from fastroc.columns.numeric import common_type
from fastroc.errors import InputError
from fastroc.folds.arguments import require_value
from fastroc.folds.metrics import curve_metric
from fastroc.readers.feed import Feed
from fastroc.readers.inputs import Inputs
from fastroc.readers.multioutput import list_width, matrix_columns
from fastroc.readers.names import UNNAMED


def name_of(column: Any, default: str) -> str:
    """Return a column's name: itself, or that of a series, or else `default`."""
    name = column if isinstance(column, str) else getattr(column, "name", None)
    return name if isinstance(name, str) and name else default


def named_columns(given: Any, role: str, data: Any) -> dict[Any, Any]:
    """Read one column, a list of columns, a mapping or a data frame as a mapping by name."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    elif hasattr(given, "columns") and len(getattr(given, "shape", ())) == 2:
        pairs = [(name, given[name]) for name in _headers(given)]
    elif isinstance(given, list | tuple) and (data is not None or all(map(_is_column, given))):
        pairs = [(name_of(column, f"{role}_{k}"), column) for k, column in enumerate(given)]
    else:
        pairs = [(name_of(given, role), given)]
    if not pairs:
        raise InputError(f"Give at least one {role} column.")
    if min(len(dict(pairs)), len({str(name) for name, _ in pairs})) < len(pairs):
        raise InputError(f"The {role} columns {listing(name for name, _ in pairs)} repeat a name.")
    return dict(pairs)


def require_testable(name: str, value: Any) -> None:
    """Refuse, before any work, a metric that these rows could give no interval."""
    metric = curve_metric(name)
    if not metric.has_interval:
        raise InputError(f"{name} cannot be tested: {metric.not_redrawn}.")
    if metric.by_value and value is None:
        require_value([name])


def score_decoders(scores: Any, known: ClassList, data: Any, least: int) -> list[Decoder]:
    """Return the decoder of a matrix of scores, or one for each class's column."""
    headers = _headers(scores)
    is_named = headers != list(range(len(headers)))  # A frame's default names say nothing.
    columns = _separate(scores, "score", data, named_frame=is_named)
    if columns is None:
        return [ScoreMatrix(scores, known, least)]
    if len(columns) < least:
        raise InputError("Give a score column for each class, or the name of one list column.")
    keyed = isinstance(scores, Mapping)
    name_readings = readings(list(columns))
    numbers = list(range(len(columns)))
    # Names such as p1, p0, p2 give each column's class as a number.
    numbered = next((reading for reading in name_readings if set(reading) == set(numbers)), None)
    if known.given is None and (keyed or numbered):
        known.default_to(columns if keyed else numbers)
        known.is_reordered = not keyed and numbered != numbers
    known.by_position(len(columns), name_readings)
    order = list(columns)
    if not known.is_by_position:
        order = _in_class_order(order, known, "score", keyed=keyed)
    known.columns = [name_of(columns[key], name_of(key, UNNAMED)) for key in order]
    decoders: list[Decoder] = [Scores(columns[key]) for key in order]
    decoders[0].learnt = known  # The first carries the list of classes for them all.
    return decoders


def truth_decoder(label: Any, known: ClassList, data: Any) -> Decoder:
    """Return the decoder of each row's one class, whether it is named or one-hot."""
    if data is not None:
        width = list_width(label, "label", data) if isinstance(label, str) else None
        return OneHot(label, known) if width and width > 1 else ClassLabels(label, known)
    if isinstance(label, list | tuple):
        shape = np.shape(on_host(label[:1]))
    else:
        shape = getattr(label, "shape", ())
    if len(shape) != 2 or shape[1] < 2:
        return ClassLabels(label, known)
    if hasattr(label, "columns"):
        known.default_to(_headers(label))
    return OneHot(label_matrix(label, known), known)


def label_decoders(labels: Any, known: ClassList, inputs: Inputs) -> Decoder | list[Decoder]:
    """As `score_decoders`, for rows that can have several labels."""
    columns = _separate(labels, "label", inputs.data, named_frame=hasattr(labels, "columns"))
    if columns is None:
        return inputs.label_sets(labels, known)
    known.default_to(columns)
    return [inputs.one_of_several(column) for column in _aligned(columns, known, "label")]


def label_matrix(labels: Any, known: ClassList) -> Any:
    """Return labels that have a column per class as one matrix, and others as they are."""
    columns = _separate(labels, "label", None, named_frame=hasattr(labels, "columns"))
    if columns is None:
        return labels
    aligned = [np.asanyarray(on_host(column)) for column in _aligned(columns, known, "label")]
    if len(shapes := {column.shape for column in aligned}) > 1:
        raise InputError(f"The label columns have the shapes {listing(shapes)}. Give them one.")
    if any(map(np.ma.is_masked, aligned)):
        return np.ma.stack(aligned, axis=1)
    return np.stack(aligned, axis=1)


def class_feed(
    scores: list[Decoder],
    label: Decoder | list[Decoder],
    inputs: Inputs,
    by: Sequence[Decoder] = (),
    *,
    copies: int,
) -> Feed:
    """Return a feed whose score columns share one type. A batch is held `copies` times."""
    feed = Feed(inputs, by=by, score=scores, label=label)
    dtype = common_type(decoder.dtype for decoder in scores)
    for decoder in scores:
        decoder.dtype = dtype
    reader = feed.reader
    if reader.row_bytes > MOST_CLASSES and not reader.share and isinstance(scores[0], ScoreMatrix):
        # Decode a row now, so that too many classes are not reported as too little memory.
        for load in itertools.islice(reader.read(reader.parts[0], 1), 1):
            if (raw := load()).rows and raw.columns[0].null is None:
                scores[0].decode(raw.columns[0], raw.origin, (0, 0))
    reader.row_bytes *= copies
    return feed


def output_columns(given: Any, role: str, data: Any) -> tuple[dict[Any, Any], list[Decoder]]:
    """Return a column for each output, by name, and any decoder that checks their number."""
    if isinstance(given, str) and data is not None:
        if (width := list_width(given, role, data)) is None:
            return {given: given}, []
        return {k: f"{given}[{k}]" for k in range(width)}, [ListLength(given, role, width)]
    if data is not None or isinstance(given, Mapping) or hasattr(given, "columns"):
        return named_columns(given, role, data), []
    return matrix_columns(given, role), []


def _headers(frame: Any) -> list[Any]:
    """Return a frame's column names, or none for anything else. Arrow's `columns` are the data."""
    return list(getattr(frame, "column_names", getattr(frame, "columns", ())))


def _separate(given: Any, role: str, data: Any, *, named_frame: bool) -> dict[Any, Any] | None:
    """Return the columns of an argument that has one per class, or None if it is a matrix."""
    is_names = isinstance(given, list | tuple) and data is not None
    separate = is_names or named_frame or isinstance(given, Mapping)
    return named_columns(given, role, data) if separate else None


def _aligned(columns: dict[Any, Any], known: ClassList, role: str) -> list[Any]:
    return [columns[name] for name in _in_class_order(list(columns), known, role)]


def _in_class_order(
    names: list[Any], known: ClassList, role: str, *, keyed: bool = False
) -> list[Any]:
    """Order columns by name if they are named for the classes. Otherwise leave them as they are."""
    classes = known.given or []
    if len(classes) != len(names):
        raise InputError(
            f"There are {len(known):,} classes but {len(names):,} {role} columns. "
            "Give one per class."
        )
    if not keyed and names == list(range(len(names))):  # A frame's default names.
        return names
    if (order := order_by_name(names, known)) is not None:
        return [names[k] for k in order]
    places = known.look_up(
        [n if keyed or isinstance(n, str) else None for n in names], textual=False
    )
    astray = [(names[k], classes[at]) for k, at in enumerate(places.tolist()) if at not in (k, -1)]
    mismatch = astray[0] if astray else misplaced(names, classes)
    if mismatch is not None:
        column, its_class = mismatch
        raise InputError(
            f"The {role} column {column!r} is named for the class {its_class!r}, but stands where "
            f"{classes[names.index(column)]!r} belongs. Put the columns in the classes' order, "
            "or name each for its class."
        )
    return names


def _is_column(item: Any) -> bool:
    is_sized = hasattr(item, "__len__") and getattr(item, "ndim", 1) > 0
    return is_sized and not isinstance(item, str | bytes)
