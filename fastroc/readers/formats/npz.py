"""NumPy's `.npz`: each array is a column. They are streamed, and never unpickled."""

import functools
import math
import zipfile
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastroc._text import listing
from fastroc.columns import arrow
from fastroc.errors import InputError
from fastroc.readers.formats.layout import Block, TypedLayout
from fastroc.readers.names import Pick
from fastroc.readers.paths.file import File
from fastroc.readers.request import Request


class _Array(NamedTuple):
    shape: tuple[int, ...]
    by_column: bool
    dtype: np.dtype[Any]
    start: int

    @property
    def width(self) -> int:
        """A matrix has a list in each row. Images are flattened."""
        return self.shape[1] if len(self.shape) == 2 else 1

    @property
    def is_readable(self) -> bool:
        is_plain = self.dtype.kind in "SUM" or (
            self.dtype.kind in "biuf" and self.dtype.itemsize <= 8
        )
        return is_plain and self.width > 0 and not (self.by_column and len(self.shape) > 2)

    def to_arrow(self, values: Any) -> Any:
        items = arrow.from_numpy(values) if self.dtype.kind in "biuf" else pa.array(values)
        return pa.FixedSizeListArray.from_arrays(items, self.width) if self.width > 1 else items


class NpzLayout(TypedLayout):
    """An archive of arrays. Those that are asked for must be of one length."""

    buffer_bytes = 2 << 20

    def __init__(self, file: File, spooled: Any = None) -> None:
        self.file, self._spooled = file, spooled
        with self._open() as archive:
            members = [name for name in archive.namelist() if name.endswith(".npy")]
            self._arrays = {name[:-4]: _described(archive.open(name)) for name in members}
            self._members = {info.filename: info for info in archive.infolist()}
        types = {
            name: array.to_arrow(np.empty(0, array.dtype)).type if array.is_readable else pa.null()
            for name, array in self._arrays.items()
        }
        super().__init__(file, pa.schema(types))

    def bind(self, request: Request, picks: dict[int, Pick]) -> dict[int, np.dtype[Any] | None]:
        """Check the arrays' types and shapes."""
        self._arrays = {pick.root: self._arrays[pick.root] for pick in picks.values()}
        for name, array in self._arrays.items():
            if not array.is_readable:
                raise InputError(
                    f"The array {name!r} of {self.file.name} has type {array.dtype} and shape "
                    f"{array.shape}. Save plain numbers or text, in C order: nothing is unpickled."
                )
        shapes = {
            tuple(n for n in array.shape[: 1 if array.width > 1 else None] if n != 1)
            for array in self._arrays.values()
        }
        if len(shapes) > 1:
            found = listing(f"{name} {array.shape}" for name, array in self._arrays.items())
            raise InputError(
                f"The arrays {found} of {self.file.name} differ. Give them one length."
            )
        members = (self._members[name + ".npy"] for name in self._arrays)
        self._ranges = [(info.header_offset, info.compress_size) for info in members]
        self._rows = math.prod(shapes.pop())
        self.row_bytes = sum(
            3 * array.width * array.dtype.itemsize for array in self._arrays.values()
        )
        return super().bind(request, picks)

    def spans(self) -> list[tuple[Any, int | None]]:
        """It is read in one go."""
        return [(None, self._rows)]

    def ranges(self, span: Any) -> list[list[tuple[int, int]]]:
        """Each array is a range."""
        return [self._ranges] if self._spooled is None else []

    def read(self, span: Any, batch_rows: int) -> Iterator[Callable[[], Block]]:
        """Stream the arrays side by side."""
        with self._open() as archive:
            streams = [self._batches(archive, name, batch_rows) for name in self._arrays]
            for k, columns in enumerate(zip(*streams, strict=True)):
                batch = pa.RecordBatch.from_arrays(list(columns), list(self._arrays))
                yield functools.partial(self.block, batch, k * batch_rows)

    def _batches(self, archive: zipfile.ZipFile, name: str, batch_rows: int) -> Iterator[Any]:
        array = self._arrays[name]
        count = array.width if array.by_column else 1  # Such a matrix is read in that many places.
        members = [archive.open(name + ".npy") for _ in range(count)]
        for k, member in enumerate(members):
            for left in range(array.start + k * self._rows * array.dtype.itemsize, 0, -1 << 20):
                member.read(min(left, 1 << 20))  # Seeking would skip the checksum.
        for start in range(0, self._rows, batch_rows):
            items = min(batch_rows, self._rows - start) * array.width // count
            data = (member.read(items * array.dtype.itemsize) for member in members)
            parts = [np.frombuffer(part, array.dtype, items) for part in data]
            yield array.to_arrow(parts[0] if count == 1 else np.stack(parts, axis=1).ravel())

    def _open(self) -> zipfile.ZipFile:
        return zipfile.ZipFile(self._seekable(1 << 16))


def _described(member: Any) -> _Array:
    is_old = np.lib.format.read_magic(member) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if is_old else np.lib.format.read_array_header_2_0
    return _Array(*read(member), member.tell())
