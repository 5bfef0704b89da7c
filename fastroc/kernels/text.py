"""Passes over raw bytes."""

from __future__ import annotations

from fastroc.kernels.bits import word_at
from fastroc.kernels.jit import Array, Out, U, kernel

_QUOTE, _NEWLINE, _RETURN = b'"\n\r'
_BACKSLASH = ord("\\")


@kernel
def last_record_end(text: Array, delimiter: int, escapes: bool) -> tuple[int, bool, bool]:
    """Return where the last whole CSV record ends, and two faults of the text after it.

    They are that it ends inside quotes, and that a field of several lines goes on after its
    closing quote, which means that a stray quote has swallowed rows. The text starts at a record.
    With `escapes`, a backslash inside quotes protects the next byte.
    """
    end, quoted, may_open, spans_lines, escaped = 0, False, True, False, False
    for i in range(len(text)):
        byte = text[i]
        line_ends = (byte == _NEWLINE) | (byte == _RETURN)
        if quoted:
            quoted = escaped or byte != _QUOTE  # If another quote follows, it opens it again.
            escaped = escapes and not escaped and byte == _BACKSLASH
            spans_lines |= line_ends
        elif byte == _QUOTE:
            quoted = may_open
        else:
            may_open = line_ends | (byte == delimiter)
            if spans_lines and not may_open:
                return end, False, True
            spans_lines = False
            end = i + 1 if line_ends else end
    return end, quoted, False


@kernel
def longest_string(offsets: Array, picks: Array) -> int:
    """Return the length of the longest string that is picked."""
    longest = 0
    for i in range(U(len(picks))):
        longest = max(longest, offsets[U(picks[i]) + U(1)] - offsets[U(picks[i])])
    return longest


@kernel
def pad_strings(text: Array, offsets: Array, picks: Array, out: Out) -> None:
    """Write each picked string as a row of words: its bytes, a 1 to close it, and then zeros."""
    for i in range(U(len(picks))):
        at, end = int(offsets[U(picks[i])]), int(offsets[U(picks[i]) + U(1)])
        for j in range(U(out.shape[1])):
            word, left = U(0), end - at
            if at + 8 <= len(text):
                word = word_at(text, at)
            else:
                for k in range(left):
                    word |= U(text[at + k]) << U(8 * k)
            close = U(1) << U(8 * left & 63)
            out[i, j] = word if left >= 8 else word & (close - U(1)) | close if left >= 0 else U(0)
            at += 8
