"""Get a command's results from saved tallies."""

from collections.abc import Sequence
from typing import Any

import fastroc as fr
from fastroc._text import listing
from fastroc.cli.shared import Shared
from fastroc.errors import InputError


def saved_result(flags: Shared, models: Sequence[str] = (), **refused: Any) -> Any:
    """Merge the tallies. Single curves are shards only of the model that has their name."""
    flags.refuse_for_tallies(**refused)
    return fr.merge(flags.paths, by_name=True, models=models, engine=flags.engine)


def saved_models(
    flags: Shared,
    models: Sequence[str],
    by: Sequence[str] = (),
    *,
    one_class: bool = False,
    **refused: Any,
) -> "fr.Evaluation":
    """Return the saved models that are named, or all. A class is a model, against the rest."""
    result = saved_result(flags, models, **refused)
    if one_class and len(models) != 1 and not isinstance(result, fr.Evaluation):
        raise InputError(f"This tally has the classes {listing(result)}. Name one with --score.")
    evaluation: fr.Evaluation = result if isinstance(result, fr.Evaluation) else result.as_models()
    if by and sorted(by) != sorted(evaluation.by):
        raise InputError(
            f"--by cannot slice a saved tally anew, and this one is sliced by "
            f"{listing(evaluation.by) or 'nothing'}. Leave it out, or score the rows themselves."
        )
    return evaluation.select(models or list(evaluation))
