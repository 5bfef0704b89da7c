"""Passes over raw bytes."""

from __future__ import annotations

from typing import Any

from fastroc.jit import Array, Out, U, helper, kernel
from fastroc.jit.instructions import word_at

_QUOTE, _NEWLINE, _RETURN = b'"\n\r'
_BACKSLASH, _SPACE, _DASH, _T, _ZERO = b"\\ -T0"

NO_TIME = -(2**63)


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


@helper
def _digits(text: Array, at: Any) -> Any:
    """Return the number that two digits spell, or a huge one."""
    tens, ones = U(text[U(at)]) - U(_ZERO), U(text[U(at + 1)]) - U(_ZERO)
    return int(tens * U(10) + ones) if max(tens, ones) < U(10) else 1 << 20


@helper
def _days(year: Any, month: Any) -> Any:
    """Count the days from 1970 to a month's start, in years from March, which end in leap days."""
    years, months = U(year + 400 - (month < 3)), U(month + 9 if month < 3 else month - 3)
    leap_days = years // U(4) - years // U(100) + years // U(400)
    return int(U(365) * years + leap_days + (U(153) * months + U(2)) // U(5)) - 865_565


@kernel
def iso_hours(text: Array, offsets: Array, out: Out) -> None:
    """Write the hours from 1970 to each string's date and hour as written, or `NO_TIME`."""
    for i in range(len(out)):
        at, end, out[i] = int(offsets[i]), int(offsets[i + 1]), NO_TIME
        while at < end and text[at] == _SPACE:
            at += 1
        while at < end and text[end - 1] == _SPACE:
            end -= 1
        if end - at < 10 or text[U(at + 4)] != _DASH or text[U(at + 7)] != _DASH:
            continue
        year, hour = 100 * _digits(text, at) + _digits(text, at + 2), 0
        month, day = _digits(text, at + 5), _digits(text, at + 8)
        if end - at > 10:
            has_hour = end - at >= 13 and (text[U(at + 10)] == _T or text[U(at + 10)] == _SPACE)
            hour = _digits(text, at + 11) if has_hour and text[U(end - 1)] | 32 != 109 else 24
        if year <= 9999 and 1 <= month <= 12 and day >= 1 and hour < 24:  # 109 is the M of PM.
            days = _days(year, month) + day - 1
            if day <= 28 or days < _days(year, month + 1):
                out[i] = 24 * days + hour
