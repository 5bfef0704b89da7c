"""Get a command's curves, from rows or from saved tallies."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from fastroc.cli.options import Shared

if TYPE_CHECKING:
    from fastroc.results.evaluation import Evaluation


def load_models(
    flags: Shared, label: str | None, scores: Sequence[str], by: Sequence[str] = (), **more: Any
) -> tuple["Evaluation", dict[tuple[Any, ...], Any]]:
    """Return what `score_models` does. Tallies of one model are shards, and are merged."""
    from fastroc.api.binary import score_models
    from fastroc.api.columns import named_columns

    if not (label and scores) and are_tallies(flags):
        from fastroc.api.storage import merge_by_name

        flags.refuse_for_tallies(label=label, score=scores, by=by, group=more.get("ids"))
        return merge_by_name(flags.paths, flags.engine()), {}
    flags.require(label=label, score=scores)
    models = named_columns(scores, "score", flags.paths)
    reading = flags.reading(cluster=more.get("revisit") is None)
    return score_models(label, models, by=list(by) or None, **reading, **more)


def are_tallies(flags: Shared) -> bool:
    """Say whether the paths name saved tallies."""
    from fastroc.readers.listing import list_files
    from fastroc.tally.file import is_tally

    return is_tally(list_files(list(flags.paths), None)[0].path)
