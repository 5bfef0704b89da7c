"""Entry points for saved results."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from fastroc._text import quoted
from fastroc.api.accumulating import Accumulating
from fastroc.errors import InputError, warn
from fastroc.readers.listing import list_files
from fastroc.results.base import state_of
from fastroc.results.loading import load_files
from fastroc.results.merging import merge_results
from fastroc.results.shards import each_once
from fastroc.runtime.config import Engine
from fastroc.runtime.job import Job


def load(path: str | os.PathLike[str], *, engine: Engine | None = None) -> Any:
    """Open a `.tally` file as the kind of result that was saved.

    It is verified, and may exceed memory.
    """
    job = Job(engine)
    files = list_files(path, None) if isinstance(path, str | os.PathLike) else []
    if len(files) != 1:
        raise InputError(f"load opens one tally file, which {quoted(path)} is not. Use merge.")
    return load_files(files, job, job.shelf)[0]


def merge(curves_or_paths: Iterable[Any], *, engine: Engine | None = None) -> Any:
    """Return the result of all the rows of some results, accumulators and `.tally` files.

    They must be of one kind. Curves pool into one `Curve`; evaluations match models by name and
    slices by value; classes match by name; confusions (whatever their thresholds) and their
    matrices add up. Score types are widened without loss, or the merge is refused. Paths can be
    folders or globs. A saved shard counts once, however many of the files hold it.
    """
    job = Job(engine)
    return merge_results(shards_of(curves_or_paths, job), job)


def shards_of(given: Any, job: Job) -> dict[str, Any]:
    """Return the results that `merge` is given, by what an error should call them."""
    is_one = isinstance(given, str | Mapping) or not isinstance(given, Iterable)
    items = [given] if is_one else list(given)
    if not items:
        raise InputError("merge takes one or more results, accumulators or paths, and got none.")
    paths = [item for item in items if isinstance(item, str | os.PathLike)]
    shards = {
        f"item {k}": item for k, item in enumerate(items) if not isinstance(item, str | os.PathLike)
    }
    for name, item in list(shards.items()):
        if isinstance(item, Accumulating):
            rows, dropped = state_of(item).counts
            if not rows and len(shards) + len(paths) > 1:
                del shards[name]  # As from a rank that was given no batch.
                if dropped:
                    warn(f"All {dropped:,} rows of {name} were dropped, so it is not counted.")
            else:
                shards[name] = item.result()
    if paths:
        files = list_files(paths, None)
        found = load_files(files, job, job.side_shelf(job.budget.waiting // 2))
        loaded = each_once(dict(zip((file.name for file in files), found, strict=True)))
        return loaded | shards if items[0] is paths[0] else shards | loaded  # The first sets order.
    return shards
