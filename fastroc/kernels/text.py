"""Passes over raw bytes."""

from __future__ import annotations

from fastroc.kernels.jit import Array, Out, kernel

_QUOTE, _NEWLINE, _RETURN = b'"\n\r'


@kernel
def last_record_end(text: Array, delimiter: int) -> tuple[int, bool, bool]:
    """Return where the last whole CSV record ends, and two faults of the text after it.

    They are that it ends inside quotes, and that a field of several lines goes on after its
    closing quote, which means that a stray quote has swallowed rows. The text starts at a record.
    """
    end, quoted, may_open, spans_lines = 0, False, True, False
    for i in range(len(text)):
        byte = text[i]
        line_ends = (byte == _NEWLINE) | (byte == _RETURN)
        if quoted:
            quoted = byte != _QUOTE  # If another quote follows, it opens the field again.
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
def pad_strings(text: Array, offsets: Array, out: Out) -> None:
    """Copy each string to a row of zeros, and close it with a 1 so that the padding is distinct."""
    for i in range(len(out)):
        string = text[offsets[i] : offsets[i + 1]]
        for j in range(len(string)):
            out[i, j] = string[j]
        out[i, len(string)] = 1
