"""Get a command's results from saved tallies."""

from collections.abc import Sequence
from typing import Any

import fastroc as fr
from fastroc._text import listing
from fastroc.cli.parsing import one_or_many
from fastroc.cli.shared import Shared
from fastroc.errors import InputError


def saved_result(flags: Shared, models: Sequence[str] = (), **refused: Any) -> Any:
    """Merge the tallies. Single curves are shards only of the model that has their name."""
    flags.refuse_for_tallies(**refused)
    return fr.merge(flags.paths, by_name=True, models=models, engine=flags.engine)


def scored_labels(
    flags: Shared, rules: "fr.RuleSet", label: Sequence[str], by: Sequence[str], **refused: Any
) -> "fr.Multilabel":
    """Score the columns that a rule set of labels names. Flags win over what it says."""
    refused["cluster"] = "cluster" in flags.given
    if given := [name for name, value in refused.items() if value]:
        raise InputError(
            f"--{given[0]} does not go with a rule set of labels. Leave it out, or score one label "
            "at a time, with its own rule."
        )
    reading = rules.multilabel_arguments(one_or_many(label))
    reading = {name: value for name, value in reading.items() if name not in flags.given}
    result: fr.Multilabel = flags.call(fr.multilabel, **reading, by=list(by) or None)
    return result


def saved_models(
    flags: Shared, models: Sequence[str], by: Sequence[str] = (), **refused: Any
) -> "fr.Evaluation":
    """Return the saved models that are named, or all."""
    return as_models(saved_result(flags, models, **refused), models, by)


def as_models(result: Any, models: Sequence[str], by: Sequence[str]) -> "fr.Evaluation":
    """Choose among a saved result's models. A class is a model, against the rest."""
    evaluation: fr.Evaluation = result if isinstance(result, fr.Evaluation) else result.as_models()
    require_slices(evaluation, by)
    return evaluation.select(models or list(evaluation))


def require_slices(result: Any, by: Sequence[str]) -> None:
    """Refuse a --by that a saved result was not sliced by."""
    if by and sorted(by) != sorted(result.by):
        raise InputError(
            f"--by cannot slice a saved tally anew, and this one is sliced by "
            f"{listing(result.by) or 'nothing'}. Leave it out, or score the rows themselves."
        )
