"""A text file's bytes as UTF-8, whatever its encoding."""

import codecs

from fastroc.errors import InputError
from fastroc.readers.streams import Bytes

SAMPLE_BYTES = 1 << 16

_NARROW = ["utf_8", "cp1252"]
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]


class Text:
    """A stream of UTF-8 bytes. The first block that is more than plain ASCII names the encoding."""

    def __init__(self, stream: Bytes, name: str, encoding: str | None) -> None:
        self._stream, self._name, self._given = stream, name, encoding
        self._encoding = encoding or ("utf-8" if stream.peek(3) == codecs.BOM_UTF8 else None)
        self._decoder: codecs.IncrementalDecoder | None = None
        wide = b"\0" in stream.peek(512)  # In UTF-16 and UTF-32, every delimiter has a zero byte.
        self._unread = self._next(SAMPLE_BYTES, wide=wide).removeprefix(codecs.BOM_UTF8)

    @property
    def doubt(self) -> str | None:
        """The warning to give if accents are used: one stray byte makes UTF-8 look like this."""
        if self._given or self._encoding != "cp1252":
            return None
        return (
            f"{self._name} is not valid UTF-8, so its accents were read as Windows-1252. If that "
            "is wrong, so are its labels, slices or conditions. Name the encoding with encoding= "
            "(--encoding cp1252, or --encoding utf-8)."
        )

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

    def _next(self, size: int, *, wide: bool = False) -> bytes:
        while True:
            data = self._stream.read(size)
            if self._encoding is None and (wide or not data.isascii()):
                candidates = [*_NARROW, *_WIDE] if wide else _NARROW
                self._encoding = _encoding_of(self._whole_characters(data), candidates)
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

    def _whole_characters(self, data: bytes) -> bytes:
        """Look ahead to where no encoding is in mid-character: after two bytes below 128."""
        ahead = data + self._stream.peek(1024)
        ends = range(len(data) + -len(data) % 4, len(ahead), 4)
        return ahead[: next((end for end in ends if ahead[end - 2 : end].isascii()), None)]


def _encoding_of(block: bytes, candidates: list[str]) -> str:
    from charset_normalizer import from_bytes

    # A dump is not prose, so no candidate is ruled out for looking untidy.
    found = from_bytes(block, cp_isolation=candidates, threshold=100, preemptive_behaviour=False)
    names = [match.encoding for match in found]
    # Text that is valid UTF-8 is never Windows-1252, whichever of the two reads more like words.
    likely = (name for name in names if name != "cp1252" or "utf_8" not in names)
    return codecs.lookup(next(likely, "cp1252")).name
