"""What CSV and JSON Lines share: cutting text into blocks of whole records."""

import functools
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from fastroc.errors import InputError
from fastroc.readers.formats.layout import Block, Layout
from fastroc.readers.formats.text.encoding import SAMPLE_BYTES, Text
from fastroc.readers.paths.file import File
from fastroc.readers.paths.streams import Bytes, open_bytes
from fastroc.readers.source import Source

LONGEST_RECORD = 16 << 20

_BLOCK_BYTES_PER_ROW = 4


class TextLayout(Layout):
    """A text file. One thread cuts it into blocks, and any thread parses a block."""

    textual = True
    has_multiline_fields = False
    row_bytes = 12 * _BLOCK_BYTES_PER_ROW
    buffer_bytes = 2 << 20
    header_bytes = 0
    _ends = b",;|\t \r\n"  # What a quoted field may follow.

    def __init__(self, file: File, stream: Bytes, source: Source) -> None:
        super().__init__(file, [])
        self.source = source
        self._text: Text | None = Text(stream, file.name, source.encoding)

    def head(self, size: int = SAMPLE_BYTES) -> tuple[bytes, bool]:
        """Return the first whole lines, about `size` bytes of them, and whether that is all."""
        assert self._text is not None
        while True:
            data = self._text.peek(size)
            whole = len(data) < size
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

    def uncommented(self, data: bytes, *, final: bool = True) -> bytes:
        """Empty each whole comment line, so that the others keep their numbers."""
        mark = (self.source.comment or "").encode()
        if not mark or mark not in data:
            return data
        line = rb"(?<![^\r\n])[ \t]*%s[^\r\n]*+" % re.escape(mark) + (b"" if final else rb"(?!\Z)")
        if b'"' not in data or not self.has_multiline_fields:
            return re.sub(line, b"", data)
        field = rb'((?<![^%s])"(?:[^"]++|"")*+"?)' % self._ends
        return re.sub(line + b"|" + field, rb"\1", data)

    def record_end(self, data: bytes, line: int, *, final: bool) -> int:
        """Return where the last whole record of `data` ends."""
        return len(data) if final else data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1

    def parse(self, data: bytes, line: int) -> Block:
        """Parse whole records, of which the first is on `line`."""
        raise NotImplementedError

    def reopened(self) -> Text:
        """Return the file's text from its start."""
        return Text(open_bytes(self.file)[0], self.file.name, self.source.encoding)

    def read(self, span: object, batch_rows: int) -> Iterator[Callable[[], Block]]:
        """Stream the blocks below the header."""
        for block in self.blocks(self._text or self.reopened(), batch_rows * _BLOCK_BYTES_PER_ROW):
            yield functools.partial(self._parsed, *block)

    def blocks(self, text: Text, size: int) -> Iterator[tuple[bytes, int, bool]]:
        """Yield whole records, with their first line and whether their encoding is a guess."""
        line, rest = 1 + count_lines(text.read(self.header_bytes)), b""
        while True:
            more = text.read(max(size, len(rest)))
            data = self.uncommented(rest + more, final=not more)
            end = self.record_end(data, line, final=not more)
            block, rest = data[:end], data[end:]
            if len(block) > LONGEST_RECORD:
                self._check_lengths(block, line)
            if block and not block.isspace():
                yield block, line, text.is_guessed
            line += count_lines(block)
            if not more:
                return
            if len(rest) > LONGEST_RECORD + 1:  # The one may be the start of its line end.
                raise self._too_long(line)

    def _check_lengths(self, block: bytes, line: int) -> None:
        """Refuse a record past the limit, whichever way the blocks have fallen."""
        start = 0
        while len(block) - start > LONGEST_RECORD:
            window = block[start : start + LONGEST_RECORD + 1]
            # A last \r is passed over while a \n may follow it, so some other byte does.
            if not (end := self.record_end(window + b" ", line, final=False)):
                raise self._too_long(line + count_lines(block[:start]))
            start += end

    def _parsed(self, data: bytes, line: int, is_guessed: bool) -> Block:
        cells, origin, rows = self.parse(data, line)
        return cells, replace(origin, has_guessed_encoding=is_guessed), rows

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
