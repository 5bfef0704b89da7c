"""A job's input: a reader, and the decoders that check what it reads."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastroc._types import Array
from fastroc.columns.batch import Batch, Name, Schema
from fastroc.columns.counts import RowCounts
from fastroc.columns.decoders import Decoder, Learnt, Values, Weights
from fastroc.columns.fields import Column, Origin, RawBatch
from fastroc.columns.ids import Ids, random_groups
from fastroc.columns.labels.binary import BinaryLabels, LabelError, OneOfSeveral
from fastroc.columns.labels.ignored import Ignored, excused
from fastroc.columns.labels.matrices import LabelSets, OneHot
from fastroc.columns.slices import SliceNumbers, SliceValues
from fastroc.errors import InputError
from fastroc.readers.choosing import open_reader
from fastroc.readers.inputs import Inputs
from fastroc.readers.source import Source, as_source

DROP_HINT = 'Fill those rows in (--fill), or leave them out with missing="drop" (--drop-missing).'
JOIN_HINT = "Rows that have no match in the join get nulls. " + DROP_HINT


@dataclass
class ReadSoFar(Learnt):
    """What became of the rows, and how many were `read` before any filter."""

    counts: RowCounts = RowCounts()  # noqa: RUF009  It is a tuple.
    read: int = 0

    def merge(self, other: Self) -> None:
        """Add the other's counts."""
        self.counts = RowCounts.total([self.counts, other.counts])
        self.read += other.read


class Feed:
    """Opens an input, and turns its raw batches into checked ones.

    Each of `roles` is a column of the batches, or with a list of decoders several numbered ones.
    They are decoded in that order. `by` has the slice columns, as users give them or as decoders.

    Rows that have a cluster, or that will be `redrawn`, also get a "random_group".
    """

    missing_hint = DROP_HINT

    def __init__(
        self,
        inputs: Inputs,
        *,
        by: Sequence[Any] = (),
        redrawn: bool = False,
        **roles: Decoder | Sequence[Decoder] | None,
    ) -> None:
        self._drop, self._lower = inputs.drops_missing(), bool(inputs.lower)
        slice_columns = [c if isinstance(c, SliceValues) else SliceValues(c) for c in by]
        roles["value"] = None if inputs.value is None else Values(inputs.value)
        roles["weight"] = None if inputs.weight is None else Weights(inputs.weight)
        self.clusters = None if inputs.cluster is None else Ids(inputs.cluster, "cluster")
        roles["cluster"], roles["by"] = self.clusters, slice_columns
        self.numbers_rows = redrawn and self.clusters is None
        if self.numbers_rows and hasattr(query := as_source(inputs.data).data, "keep_order"):
            query.keep_order()
        self.decoders: dict[Name, Decoder] = {}
        for role, given in roles.items():
            if isinstance(given, Decoder):
                self.decoders[role] = given
            elif given is not None:
                self.decoders |= {(role, k): decoder for k, decoder in enumerate(given)}
        self._ignored = Ignored(inputs.ignore)
        self._ignorable = {
            name: decoder
            for name, decoder in self.decoders.items()
            if self._ignored and (name if isinstance(name, str) else name[0]) == "label"
        }
        for label in self._ignorable.values():
            if isinstance(label, OneHot):
                raise InputError("ignore= (--ignore) needs each row's class, not one-hot labels.")
            self._ignored.refuse(getattr(label, "positive", None))
        self.reader = open_reader(
            [decoder.field for decoder in self.decoders.values()], inputs.data
        )
        for decoder, dtype in zip(self.decoders.values(), self.reader.dtypes, strict=True):
            if dtype is not None:
                decoder.dtype = dtype
        self.slices = SliceNumbers(slice_columns) if by else None
        self._has_conditions = isinstance(inputs.data, Source) and bool(inputs.data.where)
        self.so_far = ReadSoFar()
        self._lock = threading.Lock()

    @property
    def counts(self) -> RowCounts:
        """What has become of the rows so far."""
        return self.so_far.counts

    @property
    def schema(self) -> Schema:
        """The types of its batches."""
        names = (("score", k) for k in range(len(self.decoders)))
        types = tuple(self.decoders[name].dtype for name in names if name in self.decoders)
        return Schema(types, "weight" in self.decoders, self._lower, "value" in self.decoders)

    @property
    def learnt(self) -> list[Learnt]:
        """All that reading has shown so far."""
        of_columns = [decoder.learnt for decoder in self.decoders.values()]
        return [self.so_far, Learnt() if self.slices is None else self.slices, *of_columns]

    def merge(self, learnt: Sequence[Learnt]) -> None:
        """Take in what a copy of this feed has learnt from other parts."""
        for mine, theirs in zip(self.learnt, learnt, strict=True):
            mine.merge(theirs)

    def pieces(self, raw: RawBatch) -> Iterator[RawBatch]:
        """Yield a raw batch, in several parts if a decoder asks for that."""
        asked = (d.apart(c) for d, c in zip(self.decoders.values(), raw.columns, strict=False))
        masks = next(filter(None, asked), [])
        for k, mask in enumerate(masks):
            columns = [c.select(mask) for c in raw.columns]
            origin = raw.origin.select(mask)
            piece = replace(raw, columns=columns, origin=origin, rows=int(mask.sum()))
            # The first piece has the counts of them all.
            yield replace(piece, read=0, repairs=RowCounts()) if k else piece
        if not masks:
            yield raw

    def check(self, raw: RawBatch, position: tuple[int, int]) -> Batch | None:
        """Refuse or drop rows with a missing value, and decode the rest, if any are left."""
        columns = dict(zip(self.decoders, raw.columns, strict=False))
        origin = raw.origin
        gone = self._missing(columns, raw, self._ignore(columns) if columns else None)
        dropped = 0 if gone is None else int(np.count_nonzero(gone))
        if gone is not None:
            self._drop_from_slices(columns, gone, origin, position)
            keep = ~gone
            columns = {name: column.select(keep) for name, column in columns.items()}
            origin = origin.select(keep)
        counts = raw.repairs._replace(rows=raw.rows - dropped, dropped=dropped)
        with self._lock:
            self.so_far.merge(ReadSoFar(counts, raw.read))
        return self._decoded(columns, origin, position) if counts.rows else None

    def _drop_from_slices(
        self, columns: dict[Name, Column], gone: Array, origin: Origin, position: tuple[int, int]
    ) -> None:
        """Count dropped rows in their slices, with those that may have been positives."""
        if self.slices is None:
            return
        by = [
            decoder.decode(columns[name].select(gone), origin, position)
            for name, decoder in self.decoders.items()
            if isinstance(decoder, SliceValues)
        ]
        label = self.decoders.get("label")
        may_be_positive = np.zeros(len(by[0]), bool)
        if isinstance(label, BinaryLabels):
            may_be_positive = label.may_be_positive(columns["label"].select(gone))
        self.slices.drop(by, may_be_positive)

    def _decoded(
        self, columns: dict[Name, Column], origin: Origin, position: tuple[int, int]
    ) -> Batch:
        batch = Batch()
        for name, decoder in self.decoders.items():
            decoder.decode_into(batch, name, columns[name], origin, position)
        if isinstance(values := self.decoders.get("value"), Values):
            batch["value"] = values.of_positives(batch, origin)
        if self.clusters is not None:
            batch["random_group"] = self.clusters.random_groups(batch["cluster"])
        elif self.numbers_rows:
            numbers = origin.numbers(batch.rows).view(np.uint64)
            batch["random_group"] = random_groups(numbers[:, None])
        if self.slices is not None:
            by = batch.every("by")
            batch = batch.without(*(("by", k) for k in range(len(by))))
            batch["slice"] = self.slices.number(by)
        return batch

    def whole(self, number: int) -> Batch | None:
        """Check arrays in one go, as an accumulator's batch of this `number`."""
        try:
            loads = self.reader.read(None, self.reader.rows or 1)
            return next((self.check(load(), (number, 0)) for load in loads), None)
        except LabelError as error:
            raise InputError(str(error)) from None

    def verify(self) -> None:
        """Once all threads have stopped, refuse what one thread would have."""
        for decoder in self.decoders.values():
            decoder.verify()

    def conclude(self) -> None:
        """Once everything has been read: verify it, and insist on some rows."""
        self.verify()
        if self.counts.unmatched == self.so_far.read > 0:
            raise InputError(
                f"No row has a match in {self.reader.name}: {self.counts.unmatched:,} rows are "
                f"unmatched, and {self.counts.unused:,} unused. Check that both sides write their "
                "keys alike, and cover the same period."
            )
        if not self.counts.rows:
            raise InputError(
                f"There are no rows to score in {self.reader.name}: {self._why_empty()}."
            )

    def _why_empty(self) -> str:
        counts = self.counts
        if counts.dropped:
            flaw = "missing or ignored" if self._ignored else "missing"
            why = (
                f"all {counts.dropped:,} rows have a {flaw} value. Check the columns that you named"
            )
        elif self.so_far.read or self._has_conditions:
            why = "none meets the where conditions. Check their values and letter case"
            why += "" if self.so_far.read else ", and that it is not empty"
        else:
            why = "it is empty. Check the step that produced it"
        if counts.unmatched:
            why += f". In the join, {counts.unmatched:,} rows had no match"
        return why

    def _ignore(self, columns: dict[Name, Column]) -> Array | None:
        """Return the rows to ignore. Where only a cell is, its score is excused in `columns`."""
        if not self._ignorable:
            return None
        pairs = [(label, columns[name]) for name, label in self._ignorable.items()]
        if not isinstance(pairs[0][0], OneOfSeveral | LabelSets):
            marks = [self._ignored.marks(column, label.missing(column)) for label, column in pairs]
            return np.asarray(np.logical_or.reduce(marks))
        cells = [found for label, column in pairs if (found := label.unknown(column)) is not None]
        if not cells:
            return pairs[0][0].missing(pairs[0][1]) if self._ignored.nulls else None
        unknown = np.column_stack(cells)
        for k in range(unknown.shape[1]):
            if (scores := columns.get(("score", k))) is not None and scores.keys is None:
                is_matrix = scores.values.ndim == 2
                columns["score", k] = excused(scores, unknown if is_matrix else unknown[:, k])
        return np.asarray(unknown.all(axis=1))

    def _missing(
        self, columns: dict[Name, Column], raw: RawBatch, ignored: Array | None
    ) -> Array | None:
        """Return the rows to drop, if there are any."""
        masks = {}
        for name, column in columns.items():
            decoder = self.decoders[name]
            mask = None if decoder.keeps_nulls else decoder.missing(column)
            if mask is not None and (mask := mask if ignored is None else mask & ~ignored).any():
                masks[name] = mask
        if masks and not self._drop:
            name = min(masks, key=lambda name: int(masks[name].argmax()))
            row, field = int(masks[name].argmax()), self.decoders[name].field
            hint = JOIN_HINT if raw.repairs.unmatched else self.missing_hint
            raise raw.origin.fault(field, row, _hole(columns[name], row), hint)
        gone = [*masks.values(), *([ignored] if ignored is not None and ignored.any() else [])]
        return np.logical_or.reduce(gone) if gone else None


def _hole(column: Column, row: int) -> str:
    if column.names is None and not (column.null is not None and column.null[row]):
        return "NaN"
    return "a missing value (null)"
