"""Data frames of pandas, Polars and Spark. An export computes every column, so choose first."""

import sys
from collections.abc import Sequence
from typing import Any

from fastroc.readers.array_reader import with_named_bins


def library_of(data: Any) -> str | None:
    """Return "pandas", "polars", "lazy polars" or "spark", or None for anything else."""
    marks = {
        "iloc": "pandas",
        "get_column": "polars",
        "collect_batches": "lazy polars",
        "mapInArrow": "spark",
    }
    found = (library for mark, library in marks.items() if hasattr(type(data), mark))
    return next(found, None) if hasattr(type(data), "columns") else None


def column_names(frame: Any) -> list[str]:
    """Return the names of its columns, without computing any."""
    is_lazy = library_of(frame) == "lazy polars"
    return list(map(str, frame.collect_schema().names() if is_lazy else frame.columns))


def rows_in(frame: Any) -> int | None:
    """Return how many rows it has, unless it would take work to tell."""
    return len(frame) if library_of(frame) in ("pandas", "polars") else None


def exported(frame: Any, names: Sequence[str]) -> Any:
    """Return some of its columns as something that gives an Arrow stream."""
    places = list(map(column_names(frame).index, names))
    match library_of(frame):
        case "pandas":
            chosen = frame.iloc[:, places].reset_index(drop=True)
            for k in range(len(places)):
                chosen.isetitem(k, with_named_bins(chosen.iloc[:, k]))
            return chosen
        case "polars":
            return frame[:, places]
        case "lazy polars":  # By name, some would be taken for patterns.
            return frame.select(sys.modules["polars"].nth(places)).collect_batches()
    return frame.select(*("`" + name.replace("`", "``") + "`" for name in names))
