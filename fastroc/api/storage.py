"""Entry points for saved tallies."""

import os
from collections.abc import Iterable
from typing import Any

from fastroc._text import quoted
from fastroc.columns.spellings import canonical
from fastroc.errors import InputError
from fastroc.readers.listing import list_files
from fastroc.results.curve import Curve
from fastroc.results.evaluation import Evaluation
from fastroc.runtime.config import Engine
from fastroc.runtime.job import Job, local_engine
from fastroc.tally import file as saved
from fastroc.tally.convert import merge_tallies
from fastroc.tally.tally import Description, Tally

_Shards = dict[str, tuple[Tally, Description]]


def load(path: str | os.PathLike[str], *, engine: Engine | None = None) -> Curve:
    """Open a `.tally` file that `Curve.save` wrote. It is verified, and may exceed memory."""
    job = Job(local_engine(engine, "load"))
    files = list_files(path, None) if isinstance(path, str | os.PathLike) else []
    if len(files) != 1:
        raise InputError(f"load opens one tally file, which {quoted(path)} is not. Use merge.")
    return Curve(*saved.load(files[0], job, job.shelf))


def merge(curves_or_paths: Iterable[Any], *, engine: Engine | None = None) -> Curve:
    """Return the curve of all the rows of some curves and `.tally` files, folders or globs.

    Score types are widened without loss, or the merge is refused. A file named twice counts once.
    """
    job = Job(local_engine(engine, "merge"))
    lone = isinstance(curves_or_paths, str | os.PathLike | Curve)
    items = (
        [curves_or_paths]
        if lone or not isinstance(curves_or_paths, Iterable)
        else list(curves_or_paths)
    )
    for item in items or [None]:
        if not isinstance(item, str | os.PathLike | Curve):
            raise InputError(f"merge takes one or more curves or paths, not {quoted(item)}.")
    shards: _Shards = {
        f"curve {k}": (item._tally, item._description)
        for k, item in enumerate(items)
        if isinstance(item, Curve)
    }
    paths = [item for item in items if not isinstance(item, Curve)]
    return _merged(shards | (_loaded(paths, job) if paths else {}), job)


def merge_by_name(paths: Iterable[str], engine: Engine) -> Evaluation:
    """Open tallies, merging those whose models have the same name."""
    job = Job(engine)
    models: dict[str, _Shards] = {}
    for file, (tally, description) in _loaded(list(paths), job).items():
        models.setdefault(description.name, {})[file] = tally, description
    return Evaluation({name: _merged(shards, job) for name, shards in models.items()})


def _loaded(paths: list[Any], job: Job) -> _Shards:
    shelf = job.side_shelf(job.pending_bytes // 2)
    return {file.name: saved.load(file, job, shelf) for file in list_files(paths, None)}


def _merged(shards: _Shards, job: Job) -> Curve:
    (first_name, (_, first)), *_ = shards.items()
    for name, (_, description) in shards.items():
        if _label(description) != _label(first):
            raise InputError(
                f"The positive label of {first_name} is {quoted(first.positive)}, but that of "
                f"{name} is {quoted(description.positive)}. Score every shard with the same positive=."
            )
    tallies, descriptions = zip(*shards.values(), strict=True)
    merged = first._replace(
        name=first.name
        if all(description.name == first.name for description in descriptions)
        else "score",
        rows=sum(description.rows for description in descriptions),
        dropped=sum(description.dropped for description in descriptions),
    )
    return Curve(merge_tallies(tallies, list(shards), job), merged)


def _label(description: Description) -> str:
    return str(canonical(description.positive))
