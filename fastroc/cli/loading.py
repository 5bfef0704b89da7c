"""Get a command's results from saved tallies."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import fastroc as fr
from fastroc._output import protect
from fastroc._text import listing, quoted
from fastroc.cli.options import Shared
from fastroc.errors import InputError


def are_tallies(flags: Shared) -> bool:
    """Say whether the paths name saved tallies."""
    from fastroc.readers.listing import list_files
    from fastroc.tally.file import is_tally

    return bool(flags.paths) and is_tally(list_files(list(flags.paths), None)[0])


def saved_result(flags: Shared, **refused: Any) -> Any:
    """Merge the tallies. Single curves are shards only of the model that has their name."""
    from fastroc.api.storage import shards_of
    from fastroc.results.merging import curves_by_name, merge_results
    from fastroc.runtime.job import Job

    flags.refuse_for_tallies(**refused)
    job = Job(flags.engine())
    shards = shards_of(flags.paths, job)
    if all(isinstance(shard, fr.Curve) for shard in shards.values()):
        return curves_by_name(shards, job)
    return merge_results(shards, job)


def saved_models(
    flags: Shared,
    models: Sequence[str],
    by: Sequence[str] = (),
    *,
    one_class: bool = False,
    **refused: Any,
) -> "fr.Evaluation":
    """Return the saved models that are named, or all. A class is a model, against the rest."""
    result = saved_result(flags, **refused)
    if not isinstance(result, fr.Evaluation):
        if one_class and len(models) != 1:
            raise InputError(
                f"This tally has the classes {listing(result)}. Name one with --score."
            )
        result = fr.Evaluation({str(name): curve for name, curve in result.items()})
    if by and sorted(by) != sorted(result.by):
        raise InputError(
            f"--by cannot slice a saved tally anew, and this one is sliced by "
            f"{listing(result.by) or 'nothing'}. Leave it out, or score the rows themselves."
        )

    if list(models or result) == list(result):
        return result

    def chosen(part: "fr.Evaluation") -> dict[str, "fr.Curve"]:
        return {name: part[name] for name in models or result}

    slices = {key: fr.Evaluation(chosen(part)) for key, part in result.slices.items()}
    return fr.Evaluation(chosen(result), result.by, slices)


def saved_baseline(flags: Shared, path: str, models: "fr.Evaluation") -> "fr.Evaluation":
    """Open the tallies to compare with, which is what --baseline names if it is not a model."""
    from fastroc.readers.listing import list_files

    try:
        is_saved = are_tallies(others := replace(flags, paths=(path,)))
    except InputError:
        is_saved = False
    if not is_saved:
        raise InputError(
            f"--baseline {quoted(path)} is no saved tally, and no model of this one, which has "
            f"{listing(models)}. Check it."
        )
    for file in list_files([path], None):
        protect(file.path, (file.filesystem, file.size) if file.is_remote else None)
    return saved_models(others, ())


def saved_rule(path: str | None) -> "fr.Rule | None":
    """Open a rule, if there is one, and keep outputs from replacing it."""
    if path is None:
        return None
    protect(path)
    return fr.Rule.load(path)
