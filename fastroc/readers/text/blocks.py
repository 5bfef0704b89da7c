"""What CSV and JSON Lines share: decode to UTF-8, and cut into blocks of whole records."""

import codecs
import functools
from collections.abc import Callable, Iterator

import numpy as np

from fastroc.errors import InputError
from fastroc.readers.layout import Block, Layout
from fastroc.readers.listing import File
from fastroc.readers.source import Source
from fastroc.readers.streams import Bytes, open_bytes, wide_encoding

LONGEST_RECORD = 16 << 20
SAMPLE_BYTES = 1 << 16

_BLOCK_BYTES_PER_ROW = 4


class Text:
    """A stream of UTF-8 bytes, whatever the file's encoding."""

    def __init__(self, stream: Bytes, name: str, encoding: str | None) -> None:
        self._stream, self._name = stream, name
        self._encoding = encoding or wide_encoding(stream.peek(512))
        self._decoder: codecs.IncrementalDecoder | None = None
        self._unread = self._next(SAMPLE_BYTES).removeprefix(codecs.BOM_UTF8)

    def sample(self, size: int) -> tuple[bytes, bool]:
        """Return at least `size` of the first bytes, and whether they are all there is."""
        while len(self._unread) <= size:
            if not (more := self._next(size)):
                return self._unread, True
            self._unread += more
        return self._unread, False

    def read(self, size: int) -> bytes:
        """Return about `size` bytes; none only at the end."""
        unread, self._unread = self._unread, b""
        return unread or self._next(size)

    def _next(self, size: int) -> bytes:
        while True:
            data = self._stream.read(size)
            if self._encoding is None and not data.isascii():
                # Windows-1252 text is almost never valid UTF-8 by chance.
                try:
                    codecs.utf_8_decode(
                        data + self._stream.peek(3), "strict", not self._stream.peek(4)[3:]
                    )
                    self._encoding = "utf-8"
                except UnicodeDecodeError:
                    self._encoding = "cp1252"
            if self._encoding in (None, "utf-8", "utf-8-sig"):
                return data
            # Windows-1252 leaves five bytes unassigned; spelt out, they stay distinct.
            policy = "backslashreplace" if self._encoding == "cp1252" else "strict"
            self._decoder = self._decoder or codecs.getincrementaldecoder(str(self._encoding))(
                policy
            )
            try:
                text = self._decoder.decode(data, not data).encode()
            except UnicodeError as error:
                raise InputError(
                    f"{self._name} is not {self._encoding} text ({error}). If it is a text file, "
                    "name its encoding with encoding= (--encoding)."
                ) from error
            if text or not data:
                return text


class TextLayout(Layout):
    """A text file. One thread cuts it into blocks, and any thread parses a block."""

    textual = True
    row_bytes = 12 * _BLOCK_BYTES_PER_ROW
    buffer_bytes = 2 << 20
    header_bytes = 0

    def __init__(self, file: File, stream: Bytes, source: Source) -> None:
        super().__init__(file, [])
        self.source = source
        self._text: Text | None = Text(stream, file.name, source.encoding)

    def head(self, size: int = SAMPLE_BYTES) -> tuple[bytes, bool]:
        """Return the first whole lines, about `size` bytes of them, and whether that is all."""
        assert self._text is not None
        while True:
            data, whole = self._text.sample(size)
            end = len(data) if whole else max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
            if whole or data.count(b"\n") + data.count(b"\r") > 4:
                return data[:end], whole
            if size > LONGEST_RECORD:
                if end:
                    return data[:end], False
                raise self._too_long(1)
            size *= 4

    def release(self) -> None:
        """Close a file until it is read. A pipe must stay open."""
        if self.file.stamp is not None:
            self._text = None

    def record_end(self, data: bytes, line: int, *, final: bool) -> int:
        """Return where the last whole record of `data` ends."""
        return len(data) if final else data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1

    def parse(self, data: bytes, line: int) -> Block:
        """Parse whole records, of which the first is on `line`."""
        raise NotImplementedError

    def read(self, span: object, batch_rows: int) -> Iterator[Callable[[], Block]]:
        """Stream the blocks below the header."""
        text = self._text or Text(open_bytes(self.file)[0], self.file.name, self.source.encoding)
        rest = text.sample(self.header_bytes)[0]
        line, rest = 1 + count_lines(rest[: self.header_bytes]), text.read(0)[self.header_bytes :]
        while True:
            more = text.read(max(batch_rows * _BLOCK_BYTES_PER_ROW, len(rest)))
            data = rest + more
            end = self.record_end(data, line, final=not more)
            block, rest = data[:end], data[end:]
            if block and not block.isspace():
                yield functools.partial(self.parse, block, line)
            line += count_lines(block)
            if not more:
                return
            if len(rest) > LONGEST_RECORD:
                raise self._too_long(line)

    def _too_long(self, line: int) -> InputError:
        return InputError(
            f"The record at line {line} of {self.file.name} is longer than the limit of "
            f"{LONGEST_RECORD >> 20} MiB. Look for a quote that is never closed, or a file that is "
            "not text with one row per line."
        )


def count_lines(data: bytes) -> int:
    """Count line ends, in any one of the three styles."""
    codes = np.frombuffer(data, np.uint8)
    return int(np.count_nonzero(codes == 10) or np.count_nonzero(codes == 13))
