"""Entry points for saved results."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fastroc._output import PathLike, Paths, address_of, check_target, exists, path_list
from fastroc._stores import Stores
from fastroc._text import quoted
from fastroc.api.accumulating import Accumulating
from fastroc.errors import InputError, warn
from fastroc.readers.paths.file import File
from fastroc.readers.paths.listing import list_files
from fastroc.results.curve import Curve
from fastroc.results.loading import Savable, load_files
from fastroc.results.merging import curves_by_name, merge_results
from fastroc.runtime.config import Engine
from fastroc.runtime.job import Job
from fastroc.storage import shards, tally_file


def load(path: PathLike, *, engine: Engine | None = None) -> Any:
    """Open a `.tally` file as the kind of result that was saved.

    It is verified, and may exceed memory.
    """
    job = Job(engine)
    files = list_files(path, None) if _is_path(path) else []
    if len(files) != 1:
        raise InputError(f"load opens one tally file, which {quoted(path)} is not. Use merge.")
    return load_files(files, job, job.shelf)[0]


def is_tally(paths: Paths) -> bool:
    """Say whether a path, folder or glob, or a list of them, starts with a saved tally."""
    return tally_file.is_tally(list_files(path_list(paths), None)[0])


def merge(
    curves_or_paths: Iterable[Any],
    *,
    by_name: bool = False,
    output: PathLike | None = None,
    engine: Engine | None = None,
) -> Any:
    """Return the result of all the rows of some results, accumulators and `.tally` files.

    They must be of one kind. Curves pool into one `Curve`; evaluations match models by name and
    slices by value; classes match by name; confusions (whatever their thresholds) and their
    matrices add up. Score types are widened without loss, or the merge is refused. Paths can be
    folders or globs. A saved shard counts once, however many of the files hold it.

    Args:
        by_name: Pool only the curves that have one name, and return an `Evaluation`.
        output: Save the result to this file, which may be one of the inputs: a running total.
    """
    is_one = isinstance(curves_or_paths, str | Mapping) or not isinstance(curves_or_paths, Iterable)
    items: list[Any] = [curves_or_paths] if is_one else list(curves_or_paths)
    if not items:
        raise InputError("merge takes one or more results, accumulators or paths, and got none.")
    job, paths = Job(engine), list(filter(_is_path, items))
    results = _in_memory(items)
    if paths:
        loaded = _each_shard_once(paths, job, output)
        results = (
            loaded | results if _is_path(items[0]) else results | loaded
        )  # The first sets the order.
    if by_name and all(isinstance(result, Curve) for result in results.values()):
        merged = curves_by_name(results, job)
    else:
        merged = merge_results(results, job)
    if output is not None:
        if not isinstance(merged, Savable):
            raise InputError(f"A {type(merged).__name__} has no tally file. Leave output= out.")
        merged.save(output)
    return merged


def _is_path(item: Any) -> bool:
    return isinstance(item, str | os.PathLike)


def _in_memory(items: Sequence[Any]) -> dict[str, Any]:
    """Return the results that are not files, by what an error should call them."""
    results = {f"item {k}": item for k, item in enumerate(items) if not _is_path(item)}
    others = len(items) - 1
    for name, item in list(results.items()):
        if not isinstance(item, Accumulating):
            continue
        if item.row_counts.rows or not others:
            results[name] = item.result()
            continue
        del results[name]  # As from a rank that was given no batch.
        others -= 1
        if dropped := item.row_counts.dropped:
            warn(f"All {dropped:,} rows of {name} were dropped, so it is not counted.")
    return results


def _each_shard_once(
    paths: list[PathLike], job: Job, output: PathLike | None
) -> dict[str, Savable]:
    files = list_files(paths, None)
    found = load_files(files, job, job.side_shelf(job.budget.waiting // 2))
    loaded = {file.name: result for file, result in zip(files, found, strict=True)}
    spare = shards.repeated({name: result.shards for name, result in loaded.items()})
    for name in spare:
        del loaded[name]
    if output is not None and len(loaded) > 1 and exists(output):
        # Duplicates are found by shard id, so an input without one may be in the output already.
        lacks_ids = not all(result.shards for result in loaded.values())
        if lacks_ids if spare else _is_found_unasked(output, paths, files):
            warn(
                f"{output} is itself among the tallies found. If it came from the others, their "
                "rows now count twice. Keep the output elsewhere, or name it as an input if it is "
                "a total."
            )
    return loaded


def _is_found_unasked(output: PathLike, paths: list[PathLike], files: list[File]) -> bool:
    """Say whether the output is an input only through a folder or a glob."""
    named = {address_of(*Stores().locate(path)) for path in paths}
    found = {address_of(file.filesystem, file.path) for file in files}
    return check_target(output) in found - named
