"""Passes over raw bytes."""

from __future__ import annotations

from fastroc.kernels.jit import Array, Out, kernel

_QUOTE, _NEWLINE, _RETURN = b'"\n\r'


@kernel
def last_record_end(text: Array, delimiter: int) -> tuple[int, bool]:
    """Return where the last whole CSV record ends, and whether the text ends inside quotes.

    The text starts at a record. A quote is special only at the start of a field.
    """
    end, quoted, may_open = 0, False, True
    for i in range(len(text)):
        byte = text[i]
        if quoted:
            quoted = byte != _QUOTE  # If another quote follows, it opens the field again.
        elif byte == _QUOTE:
            quoted = may_open
        else:
            line_ends = (byte == _NEWLINE) | (byte == _RETURN)
            may_open = line_ends | (byte == delimiter)
            end = i + 1 if line_ends else end
    return end, quoted


@kernel
def pad_strings(text: Array, offsets: Array, out: Out) -> None:
    """Copy each string to a row of zeros, and close it with a 1 so that the padding is distinct."""
    for i in range(len(out)):
        string = text[offsets[i] : offsets[i + 1]]
        for j in range(len(string)):
            out[i, j] = string[j]
        out[i, len(string)] = 1
