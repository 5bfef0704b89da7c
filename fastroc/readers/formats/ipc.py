"""Arrow IPC, as a file (Feather) or as a stream."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from fastroc.readers.formats.layout import Block, TypedLayout
from fastroc.readers.paths.file import File
from fastroc.readers.paths.streams import Bytes, open_bytes


class IpcLayout(TypedLayout):
    """An IPC file or stream. Arrow reads a record batch whole, so those set the memory used."""

    row_bytes = 64
    buffer_bytes = 8 << 20

    def __init__(self, file: File, stream: Bytes, spooled: Any = None) -> None:
        self.file, self._spooled = file, spooled
        self._is_file = spooled is not None or stream.peek(6) == b"ARROW1"
        self._piped, self._stream = None, stream
        if file.stamp is None and not self._is_file:
            self._piped = pa.ipc.open_stream(pa.PythonFile(stream, mode="r"))
        super().__init__(file, self._open([]).schema)
        if self._piped is None:
            del self._stream  # Closed until it is read.

    def read(self, span: Any, batch_rows: int) -> Iterator[Callable[[], Block]]:
        """Stream the record batches, cutting large ones."""
        roots = list(dict.fromkeys(pick.root for pick in self.picks.values()))
        reader = self._open(sorted(self.columns.index(root) for root in roots))
        batches = (
            map(reader.get_batch, range(reader.num_record_batches)) if self._is_file else reader
        )
        start = 0
        for batch in batches:
            batch = batch.select(roots)
            batch.validate(full=True)  # IPC offsets are used as they come, damaged or not.
            for lo in range(0, len(batch), batch_rows):
                yield functools.partial(self.block, batch.slice(lo, batch_rows), start + lo)
            start += len(batch)
        if not self._is_file and self._stream.peek(1):
            raise pa.ArrowInvalid("more follows the end of its stream, as if files were joined")

    def _open(self, columns: list[int]) -> Any:
        if self._piped is not None:
            return self._piped
        options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=columns)
        if self._is_file:
            return pa.ipc.open_file(self._seekable(1 << 16), options=options)
        self._stream = open_bytes(self.file)[0]
        return pa.ipc.open_stream(pa.PythonFile(self._stream, mode="r"), options=options)
