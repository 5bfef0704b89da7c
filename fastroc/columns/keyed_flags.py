"""Flag each row by the threshold of its own slice."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastroc._text import quoted
from fastroc._types import Array
from fastroc.columns.batch import Batch, Name
from fastroc.columns.bins import are_bins, span_of
from fastroc.columns.categories import number_rows, taken
from fastroc.columns.decoders import Scores
from fastroc.columns.fields import Column, Origin
from fastroc.columns.order import ScoreOrder
from fastroc.columns.slices import SliceKey, SliceValues, kind_of
from fastroc.columns.text.spellings import parse_number, tidied
from fastroc.errors import InputError

_DAY = re.compile(r"(\d{4}-\d\d-\d\d)([T ]00:00(:00(\.0+)?)?)?")  # pandas may add midnight.


class KnownValues(SliceValues):
    """A slice column, as places among the values that have a threshold. Any other comes last."""

    def __init__(self, spec: Any, known: Sequence[Any]) -> None:
        # Bins keep the edges that they had, wherever the new rows' quantiles lie.
        ends = {end for name in known for end in span_of(name) or ()} if are_bins(known) else set()
        super().__init__(spec, sorted(ends - {-np.inf, np.inf}))
        self.places = {value: k for k, value in enumerate(dict.fromkeys(known))}
        self._as_in_text = {tidied(value): value for value in known if isinstance(value, str)}
        self._kinds = {kind_of(value) for value in known if value is not None}

    def decode(self, column: Column, origin: Origin, position: tuple[int, int]) -> Array:
        """Return each row's place."""
        numbers, found = self.values_of(column, len(column.values))
        places = [self.place_of(value, textual=column.textual) for value in found]
        return taken(np.array(places, np.uint32), numbers)

    def place_of(self, value: Any, *, textual: bool = False) -> int:
        """Look a value up. One of another type would never be found, so it is refused."""
        if value is not None and self._kinds and kind_of(value) not in self._kinds:
            day = _DAY.fullmatch(value) if textual else None
            if not textual or ("date" in self._kinds and not day):
                example = next(known for known in self.places if known is not None)
                raise InputError(
                    f"The rules are for values of the {self.field} such as {quoted(example)}, and "
                    f"these rows have {quoted(value)}. Give the column the type that it had."
                )
            if "number" not in self._kinds:
                text = day[1] if day else value
                value = next((known for known in self.places if str(known) == text), value)
            elif (number := parse_number(value)) is not None:
                value = number
        if textual and value not in self.places:
            value = self._as_in_text.get(value, value)
        return self.places.get(value, len(self.places))


class KeyedFlags(Scores):
    """Turns scores into `flagged_score` where they are flagged, and the other of 0 and 1 elsewhere.

    The batch must have the columns of its `keys` already, under "key". It takes them out.
    """

    def __init__(
        self,
        spec: Any,
        by: Sequence[Any],
        thresholds: Mapping[SliceKey, Any],
        otherwise: Any,
        lower: bool,
    ) -> None:
        super().__init__(spec)
        self.keys = [KnownValues(name, [key[k] for key in thresholds]) for k, name in enumerate(by)]
        self._thresholds = {self._places(key): value for key, value in thresholds.items()}
        self._otherwise, self._lower = otherwise, lower

    def threshold_of(self, key: SliceKey) -> Any:
        """Return the threshold of one slice."""
        return self._thresholds.get(self._places(key), self._otherwise)

    def decode_into(
        self, batch: Batch, name: Name, column: Column, origin: Origin, position: tuple[int, int]
    ) -> None:
        """Compare each score with its own threshold."""
        scores, order = self.decode(column, origin, position), ScoreOrder(self.dtype, self._lower)
        places = np.stack([batch.pop(("key", k)) for k in range(len(self.keys))], 1, dtype="u8")
        slices, firsts = number_rows(places, len(places))
        thresholds = (
            self._thresholds.get(tuple(p), self._otherwise) for p in places[firsts].tolist()
        )
        lasts = list(map(order.last_flagged, thresholds))
        last_keys = np.array([0 if last is None else last for last in lasts], order.key_type)
        flags_any = np.array([last is not None for last in lasts])
        flags = order.keys(scores) <= last_keys[slices]
        flags &= flags_any[slices]
        batch[name] = (flags != self._lower).astype(self.dtype)

    def _places(self, key: SliceKey) -> tuple[int, ...]:
        return tuple(column.place_of(value) for column, value in zip(self.keys, key, strict=True))


def flagged_score(lower: bool) -> int:
    """Return the score, and so the threshold, of the rows that `KeyedFlags` has flagged."""
    return 0 if lower else 1
