"""`CurveState`: a tally, and what is known of the rows that it came from."""

import itertools
import os
import weakref
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastroc._platform import around_fork
from fastroc._text import quoted
from fastroc.columns.decoders import require_weight
from fastroc.columns.repairs import Repairs
from fastroc.errors import InputError, warn, warn_undefined
from fastroc.folds import hull, thresholds
from fastroc.folds.arguments import Limits, check_rows
from fastroc.folds.guarantees import on_sample
from fastroc.folds.matrix_metrics import MatrixMetric, why_undefined
from fastroc.folds.metrics import curve_metric, too_few
from fastroc.folds.search import best_point, lowest_within
from fastroc.results.choosing import MOST_FLAGGED
from fastroc.results.confusion import OperatingPoint, described
from fastroc.results.envelope import HullCandidates
from fastroc.runtime.config import Engine
from fastroc.runtime.job import Job
from fastroc.tally.convert import from_plain, to_plain
from fastroc.tally.tally import Tally, class_rows, effective_rows

_restored_jobs: "weakref.WeakValueDictionary[int, Job]" = weakref.WeakValueDictionary()


def _restart_identities() -> None:
    """Each process counts from a random start, so that no two curves anywhere share a number."""
    global _identities
    _identities = itertools.count(int.from_bytes(os.urandom(15)))


_identities: "itertools.count[int]"
_restart_identities()
around_fork(in_child=_restart_identities)


class Description(NamedTuple):
    """A model's name, the positive label, and the rows used (at any weight) and dropped.

    In a slice, `lost_positives` counts the dropped rows that were positive or had no label.
    """

    name: str
    positive: Any
    rows: int
    dropped: int
    lost_positives: int = 0
    repairs: Repairs = None


class CurveState:
    """What lies behind a `Curve`. `scope` names its slice or class in messages."""

    __slots__ = ("_shards", "_tally", "_totals", "description", "identity", "scope")

    def __init__(
        self, tally: Tally, description: Description, scope: str = "", identity: int | None = None
    ) -> None:
        self._tally: Tally | None = tally
        self.description, self.scope = description, scope
        self.identity = identity or next(_identities)  # Tells apart models of one name.
        self._totals = tally.positives, tally.negatives
        if tally.weighted:
            require_weight(np.array(self._totals), "one class")

    @property
    def tally(self) -> Tally:
        """The tally, unless the curve has been closed."""
        if self._tally is None:
            raise InputError(
                "This curve is closed. Use it inside its with block, or make it again."
            )
        return self._tally

    @property
    def totals(self) -> tuple[float, float]:
        """The positives and negatives, which outlast the tally."""
        tally = self._tally
        return self._totals if tally is None else (tally.positives, tally.negatives)

    @property
    def is_open(self) -> bool:
        """Whether it still has its tally."""
        return self._tally is not None

    def close(self) -> None:
        """Let go of the tally."""
        self._totals, self._tally = self.totals, None

    def warned(
        self, name: str, value: float, otherwise: str = "", reason: str | None = None
    ) -> float:
        """Return a value, with a warning if it is NaN."""
        if value != value:
            subject = quoted(self.description.name)
            reason = reason or why_undefined(*self.totals, otherwise)
            warn_undefined(f"{name} is undefined for {subject}{self.scope}: {reason}.")
        return value

    def point(self, split: thresholds.Split, threshold: float | None) -> OperatingPoint:
        """Return one of its points."""
        own = {
            "model": self.description.name,
            "_curve": self.identity,
            "_lower": self.tally.order.lower,
        }
        return described(OperatingPoint, split, self.description, threshold=threshold, **own)

    def find(self, metric: MatrixMetric, limits: Limits) -> OperatingPoint | None:
        """Return its best point within the limits, if it has any."""
        tally = self.tally
        if limits.level is not None:
            limits = on_sample(limits, effective_rows(tally), weighted=tally.weighted)
        if tally.weighted and not _reaches_a_row(tally, most := limits.max_flagged):
            warn(f"max_flagged={most:g} is less than an average row weighs. For a share, write %.")
        is_idle = metric is MOST_FLAGGED and not tally.positives
        found = lowest_within(tally, limits) if is_idle else best_point(tally, metric, limits)
        if found is None:
            return None
        threshold = None if found.key is None else tally.order.exact_score(found.key)
        return self.point(
            thresholds.splits(tally, [found.key], [found.tp], [found.fp])[0], threshold
        )

    def hull_candidates(self) -> HullCandidates:
        """Return the vertices of its own hull."""
        tally = self.tally
        tp, fp, keys = hull.vertices(tally)
        scores = tally.order.scores(keys) if len(keys) else keys
        cuts = [None, *(scores.view(np.uint8) if scores.dtype == bool else scores).tolist()]
        totals = tally.positives, tally.negatives
        splits = list(map(tuple, thresholds.splits(tally, [None, *keys], tp, fp)))
        return HullCandidates(
            splits, cuts, *totals, self.identity, self.description.dropped, tally.order.lower
        )

    def to_plain(self) -> dict[str, Any]:
        """Return it as a pickle holds it."""
        plain = {**self.description._asdict(), "scope": self.scope, "identity": self.identity}
        if self._tally is None:
            return plain | {"totals": self.totals}
        return plain | {"engine": self._tally.job.engine, "tally": to_plain(self._tally)}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "CurveState":
        """Undo `to_plain`."""
        description = Description(
            **{name: plain[name] for name in Description._fields if name in plain}
        )
        if "tally" in plain:
            tally = from_plain(plain["tally"], restored_job(plain["engine"]))
            return cls(tally, description, plain["scope"], plain["identity"])
        state: CurveState = cls.__new__(cls)
        state._tally, state.description, state._totals = None, description, plain["totals"]
        state.scope, state.identity = plain["scope"], plain["identity"]
        return state


def restored_job(engine: Engine) -> Job:
    """Return the job for an engine that was unpickled. A result's curves share one budget."""
    return _restored_jobs.get(id(engine)) or _restored_jobs.setdefault(id(engine), Job(engine))


def _reaches_a_row(tally: Tally, mass: Any) -> bool:
    """Say whether a weight is at least that of an average row. Less was likely meant as a share."""
    is_small = tally.weighted and isinstance(mass, float) and 0 < mass < 1
    return tally.weighted and not (
        is_small and mass * sum(class_rows(tally)) < tally.positives + tally.negatives
    )


def vet(curves: Sequence[CurveState], names: Iterable[str]) -> None:
    """Give each metric's caveat once, and refuse a top beyond the rows, except in a slice."""
    for metric in map(curve_metric, names):
        for curve in (
            curve for curve in curves if metric.top and not curve.scope and any(curve.totals)
        ):
            name = f"The top in {quoted(metric.name)}"
            check_rows(name, metric.top, weighted=_reaches_a_row(curve.tally, metric.top))
            if why := too_few(curve.tally, metric.top):
                raise InputError(f"{metric.name} asks for too much: {why}. Give less, or a share.")
        if (caveat := metric.caveat) is None:
            continue
        found = [(c, why) for c in curves if not metric.needs(c.tally) and (why := caveat(c.tally))]
        if found:
            (curve, why), more = (
                found[0],
                f" So it is in {len(found) - 1:,} more." * (len(found) > 1),
            )
            warn(f"{metric.name} of {quoted(curve.description.name)}{curve.scope} {why}.{more}")
