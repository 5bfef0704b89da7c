"""A text file's bytes as UTF-8. charset-normalizer names the encoding, and Arrow transcodes."""

import codecs
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from fastroc.errors import InputError
from fastroc.readers.paths.streams import Bytes

SAMPLE_BYTES = 1 << 16

_NARROW = ["utf_8", "cp1252"]
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]


class Text(Bytes):
    """A stream of UTF-8 bytes. If Windows-1252 `is_guessed`, its accents need checking."""

    def __init__(self, stream: Bytes, name: str, given: str | None) -> None:
        self._name = name
        self._encoding = given or _encoding_of(stream.peek(SAMPLE_BYTES))
        self.is_guessed = self._encoding == "cp1252" and not given
        if self._encoding not in ("utf-8", "utf-8-sig"):
            stream = pa.TransformInputStream(
                pa.PythonFile(stream, mode="r"), _to_utf8(self._encoding)
            )
        super().__init__(stream)
        if self.peek(3) == codecs.BOM_UTF8:
            self.read(3)

    def peek(self, size: int) -> bytes:
        """As for any bytes, but refuse those that the encoding lacks."""
        try:
            return super().peek(size)
        except UnicodeError as error:
            raise InputError(
                f"{self._name} is not {self._encoding} text ({error}). If it is a text file, name "
                "its encoding with encoding= (--encoding)."
            ) from error


def _to_utf8(encoding: str) -> Callable[[Any], bytes]:
    # Windows-1252 leaves five bytes unassigned. Spelt out, they stay distinct.
    decoder = codecs.getincrementaldecoder(encoding)(
        "backslashreplace" if encoding == "cp1252" else "strict"
    )
    return lambda data: decoder.decode(bytes(data), final=not len(data)).encode()


def _encoding_of(head: bytes) -> str:
    is_wide = b"\0" in head[:512]  # In UTF-16 and UTF-32, every delimiter has a zero byte.
    if head.startswith(codecs.BOM_UTF8) or (head.isascii() and not is_wide):
        return "utf-8"
    from charset_normalizer import from_bytes

    if len(head) == SAMPLE_BYTES:  # No encoding is in mid-character after two bytes below 128.
        head = head[
            : next((end for end in range(len(head), 0, -4) if head[end - 2 : end].isascii()), None)
        ]
    # A dump is not prose, so no candidate is ruled out for looking untidy.
    candidates = [*_NARROW, *_WIDE] if is_wide else _NARROW
    found = from_bytes(head, cp_isolation=candidates, threshold=100, preemptive_behaviour=False)
    names = [match.encoding for match in found]
    # Text that is valid UTF-8 is never Windows-1252, whichever of the two reads more like words.
    likely = (name for name in names if name != "cp1252" or "utf_8" not in names)
    return codecs.lookup(next(likely, "cp1252")).name
