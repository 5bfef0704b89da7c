"""`KeptRows`: the rows of one slice, and all that has been asked of them."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple, TypeVar

from fastroc.folds.evidence import NoInterval
from fastroc.results.rows.queries import ClassUnits, Query, SliceRows, Units, answer_all
from fastroc.runtime.job import Workspace
from fastroc.runtime.shuffle import each_bin
from fastroc.tally.tally import Tally

_A = TypeVar("_A")


class KeptRows:
    """The curves of one slice share it. A pickle of it has the answers, but never the rows."""

    def __init__(self, held: SliceRows | None) -> None:
        """None stands for rows that had clusters, and are lost."""
        self.held = held
        self.is_clustered = held is None or held.ids is not None
        self.answers: dict[Query[Any], Any] = {}

    def ask(self, query: Query[_A]) -> _A:
        """Answer a query, reading the rows if it is new."""
        prefetch([(self, query)])
        if query not in self.answers:
            raise self._lost()
        answer: _A = self.answers[query]
        return answer

    def tally(self, model: int) -> Tally:
        """Return a model's tally."""
        if self.held is None:
            raise self._lost()
        return self.held.tallies[model]

    def units(self, sides: Iterable[int] = (0, 1)) -> Units:
        """Return the units of whichever of these classes has the fewest, if they are enough."""
        by_class = self.ask(ClassUnits())
        found = min((by_class[side] for side in sides), key=lambda units: units.groups)
        if found.why_too_few:
            raise NoInterval(found.why_too_few)
        return found

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"held": None}

    def __deepcopy__(self, _: object) -> "KeptRows":
        return self

    def _lost(self) -> NoInterval:
        needs = (
            "it has clusters, so it needs the rows" if self.is_clustered else "it needs the rows"
        )
        return NoInterval(f"{needs}, which a saved, merged or pickled result does not keep")


class ModelRows(NamedTuple):
    """Kept rows, and the number of one model's scores in them."""

    kept: KeptRows
    model: int


# For a result that had clusters, and has lost its rows.
LOST_CLUSTERS = ModelRows(KeptRows(None), 0)


Wanted = list[tuple[KeptRows, Query[Any]]]


def prefetch(wanted: Iterable[tuple[KeptRows, Query[Any]]]) -> None:
    """Answer the queries of many slices together: side by side, or where Dask has their rows."""
    by_job: dict[Workspace, dict[KeptRows, dict[Query[Any], None]]] = {}
    for kept, query in wanted:
        if kept.held is not None and query not in kept.answers:
            by_job.setdefault(kept.held.space, {}).setdefault(kept, {})[query] = None
    for space, asked in by_job.items():
        tasks = [
            (partial(answer_all, list(queries), held.tallies, held.ids), held.rows)
            for kept, queries in asked.items()
            if (held := kept.held) is not None
        ]
        for kept, answers in zip(asked, each_bin(tasks, space), strict=True):
            kept.answers |= answers
