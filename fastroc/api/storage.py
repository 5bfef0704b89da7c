"""Entry points for saved results."""

import contextlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from fastroc._output import PathLike, Paths, address_of, check_target, exists, path_list
from fastroc._stores import Stores
from fastroc._text import quoted
from fastroc.api.accumulating import Accumulating
from fastroc.errors import InputError
from fastroc.readers.paths.file import File
from fastroc.readers.paths.listing import list_files
from fastroc.reducers.sliced import CURVE_BYTES
from fastroc.results.curve import Curve
from fastroc.results.evaluation import Evaluation
from fastroc.results.loading import Savable, load_files
from fastroc.results.merging import curves_by_name, merge_results
from fastroc.runtime.config import Engine
from fastroc.runtime.job import Job
from fastroc.storage import tally_file
from fastroc.storage.claims import claimed
from fastroc.storage.migrations import lacked_ids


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
    name: str | None = None,
    by_name: bool = False,
    models: Sequence[str] | None = None,
    output: PathLike | None = None,
    engine: Engine | None = None,
) -> Any:
    """Return the result of all the rows of some results, accumulators and `.tally` files.

    They must be of one kind. Curves pool into one `Curve`; evaluations match models by name and
    slices by value; classes match by name; confusions (whatever their thresholds) and their
    matrices add up. Score types are widened without loss, or the merge is refused. Paths can be
    folders or globs. A shard counts once, however many of the parts hold it.

    Args:
        name: Pool curves of different names under this one.
        by_name: Pool only the curves that have one name, and return an `Evaluation`.
        models: Take only these models of each evaluation.
        output: Save the result to this file, which may be one of the inputs: a running total.
            Merges into one total then wait for each other.
    """
    is_one = isinstance(curves_or_paths, str | Mapping) or not isinstance(curves_or_paths, Iterable)
    items: list[Any] = [curves_or_paths] if is_one else list(curves_or_paths)
    if not items:
        raise InputError("merge takes one or more results, accumulators or paths, and got none.")
    job = Job(engine)
    paths = list(filter(_is_path, items))
    total = _running_total(paths, output)
    with contextlib.nullcontext() if total is None else claimed(total):
        results, dropped = _in_memory(items)
        choose = partial(_chosen, name=name, models=models)
        results = {source: choose(result) for source, result in results.items()}
        loaded = _loaded(list_files(paths, None), choose, job) if paths else {}
        if total is not None and total.name in loaded:
            _refuse_unknown_overlap(total, loaded, paths)
        # The first sets the order of any models and classes.
        results = loaded | results if _is_path(items[0]) else results | loaded
        if by_name and all(isinstance(result, Curve) for result in results.values()):
            merged = curves_by_name(results, job)
        else:
            merged = merge_results(results, job)
        if dropped:
            _count_dropped(merged, dropped)
        if output is not None:
            if not isinstance(merged, Savable):
                raise InputError(f"A {type(merged).__name__} has no tally file. Leave output= out.")
            merged.save(output)
    return merged


def _is_path(item: Any) -> bool:
    return isinstance(item, str | os.PathLike)


def _in_memory(items: Sequence[Any]) -> tuple[dict[str, Any], int]:
    """Return the results that are not files, by what an error should call them.

    An accumulator may have no rows, as on a rank that was given no batch. The rows that such ones
    dropped are returned too.
    """
    results = {}
    left_out = dropped = 0
    for k, item in enumerate(items):
        if _is_path(item):
            continue
        if not isinstance(item, Accumulating):
            results[f"item {k}"] = item
        elif item.row_counts.rows or left_out == len(items) - 1:  # If all are empty, this raises.
            results[f"item {k}"] = item.result()
        else:
            left_out += 1
            dropped += item.row_counts.dropped
    return results, dropped


def _count_dropped(merged: Any, dropped: int) -> None:
    curves = merged.values() if isinstance(merged, Mapping) else ()
    for result in (merged, *curves):
        result.row_counts = result.row_counts._replace(dropped=result.dropped + dropped)


def _loaded(files: list[File], choose: Callable[[Any], Any], job: Job) -> dict[str, Savable]:
    """Open the files. Curves cannot spill, so files that have many are merged along the way."""
    room = job.budget.waiting // 2
    shelf = job.side_shelf(room)
    # A total must come before its parts, since merged parts could not be told apart again.
    files = [files[0], *sorted(files[1:], key=lambda file: -file.size)]
    step = 1 if job.engine.dask is None else len(files)
    loaded: dict[str, Savable] = {}
    curves = 0
    for start in range(0, len(files), step):
        some = files[start : start + step]
        for file, result in zip(some, load_files(some, job, shelf), strict=True):
            loaded[file.name] = result = choose(result)
            if not isinstance(result, Curve):
                curves += len(result) * (1 + len(getattr(result, "slices", ())))
        if curves * CURVE_BYTES > room and start + step < len(files):
            merged = merge_results(loaded, job.another())
            loaded, curves = {f"{files[0].name} and {start:,} more": merged}, 0
    return loaded


def _chosen(result: Any, name: str | None, models: Sequence[str] | None) -> Any:
    """Rename a curve, or choose the models of an evaluation."""
    if name is not None:
        if not isinstance(result, Curve):
            raise InputError(
                "name= (--name) is for single curves, and these are not. Leave it out."
            )
        _, _, positive, counts, _, lineage = result.saved()
        if name != result.name:
            lineage = lineage._replace(column=None, path=None)
        return Curve(result.tally, str(name), positive, counts, lineage=lineage)
    return result.select(models) if models and isinstance(result, Evaluation) else result


def _running_total(paths: list[PathLike], output: PathLike | None) -> File | None:
    """Return the output, if it is among the inputs."""
    if output is None or not paths or not exists(output):
        return None
    address, files = check_target(output), list_files(paths, None)
    return next((f for f in files if f.address == address), None)


def _refuse_unknown_overlap(
    total: File, loaded: Mapping[str, Savable], paths: list[PathLike]
) -> None:
    """Refuse a file without a shard id, if the running total may hold its rows already.

    That is likely if a folder or glob matched the total, or if it holds some of the other inputs.
    """
    held = loaded[total.name].shards
    is_named = total.address in (address_of(*Stores().locate(path)) for path in paths)
    has_own_parts = sum(result.shards <= held for result in loaded.values()) > 1
    if lacked_ids(held) or (is_named and not has_own_parts):
        return
    for name, result in loaded.items():
        if lacked_ids(result.shards):
            raise InputError(
                f"{name} was made by fastroc 0.1.0, so whether {total.name} holds its rows cannot "
                "be told. If it does, remove one of them. If not, merge just those two."
            )
