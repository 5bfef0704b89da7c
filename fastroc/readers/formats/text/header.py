"""Find the delimiter and the header row of a delimited text file."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from fastroc._text import quoted
from fastroc.columns.text.spellings import parse_number
from fastroc.errors import InputError
from fastroc.readers.names import find, loose

DEEPEST_HEADER = 1000  # Lines that are blank or start with # do not count.

_DELIMITERS = ",\t;|"
_LIKELY_DEPTH = 100
_SAMPLE_ROWS = 2000


@dataclass(frozen=True)
class Header:
    """A header row. `lines` counts the lines up to its end; `rows` samples those below.

    It `is_short` if one field has no name, and the bytes leave open which. It
    `is_sure` if it has some name that was wanted.
    """

    delimiter: str
    columns: list[str]
    lines: int
    above: list[list[str]]
    rows: list[list[str]]
    is_short: bool
    is_sure: bool = True


def records(lines: Sequence[str], delimiter: str) -> Iterator[tuple[int, int, list[str]]]:
    """Yield each record's first line, the line after it (both counted from 0), and its cells."""
    # The csv module has a process-wide limit on cells, so cut overlong ones down, quotes intact.
    limit = csv.field_size_limit() // 2
    short = (
        line if len(line) < limit else _shortened(line, delimiter, limit // 16) for line in lines
    )
    reader, start = csv.reader(short, delimiter=delimiter), 0
    try:
        for cells in reader:
            yield start, reader.line_num, cells
            start = reader.line_num
    except csv.Error:
        return


def has_content(line: str) -> bool:
    """Say whether a line counts towards `DEEPEST_HEADER`."""
    return bool(line.strip()) and line[0] != "#"


def is_blank(cells: list[str]) -> bool:
    """Say whether a record holds nothing."""
    return not any(cell.strip() for cell in cells)


def squeezed(data: bytes) -> bytes:
    """Outside quotes, make each run of spaces and tabs one space, and trim every line."""
    parts = data.split(b'"')
    text = b"\n" + b'"'.join(parts[::2]).replace(b"\t", b" ") + b"\n"
    while b"  " in text:
        text = text.replace(b"    ", b" ").replace(b"  ", b" ")
    for end in (b"\n", b"\r"):
        text = text.replace(b" " + end, end).replace(end + b" ", end)
    parts[::2] = text[1:-1].split(b'"')
    return b'"'.join(parts)


def named_header(lines: list[str], given: str | None, columns: Sequence[str], name: str) -> Header:
    """Return the header of a file that has none: the delimiter gives a field for each name."""
    found = []
    for delimiter in given or _DELIMITERS + " ":
        tried = lines if given or delimiter != " " else _squeezed_lines(lines)
        sample = itertools.islice(records(tried, delimiter), _SAMPLE_ROWS)
        rows = [row for _, _, row in sample if not is_blank(row)]
        fitting = sum(len(row) == len(columns) for row in rows)
        header = Header(delimiter, list(columns), 0, [], rows, False)
        # In a tie, spaces lose to a delimiter that parts the first row, and beat one that does not.
        width = len(rows[0]) if rows and delimiter != " " else 1.5
        found.append((fitting, width, header))
    fitting, _, header = max(found, key=lambda each: each[:2])
    if header.rows and not fitting:
        raise InputError(
            f"columns= (--columns) has {len(columns)} names, but the first row of {name} has "
            f"{len(header.rows[0])} fields: {quoted(header.delimiter.join(header.rows[0]))}. Name "
            "each, or set delimiter= (--delimiter)."
        )
    first = list(map(loose, header.rows[0])) if header.rows else []
    names = list(map(loose, columns))
    if first == names:
        raise InputError(f"{name} has that header already. Leave columns= (--columns) out.")
    if first and first in (names[1:], names[:-1]):  # The names complete a header that lacks one.
        end = next(end for _, end, row in records(lines, header.delimiter) if not is_blank(row))
        return replace(header, lines=end, rows=header.rows[1:])
    return header


def find_header(lines: list[str], given: str | None, wanted: list[str], name: str) -> Header:
    """Return the first row that names the most wanted columns, or else looks like a header.

    Runs of spaces part the fields only if no other delimiter serves.
    """
    named, header = _naming(lines, given or _DELIMITERS, wanted)
    header = header or _guessed(lines, given or _DELIMITERS, name)
    if not given and (named < len(wanted) or len(header.columns) == 1):
        spaced_lines = _squeezed_lines(lines)
        more, spaced = _naming(spaced_lines, " ", wanted)
        spaced = spaced or _guessed(spaced_lines, " ", name)
        fitting = sum(len(row) == len(spaced.columns) for row in spaced.rows)
        is_table = 2 * fitting > len(spaced.rows)
        if is_table and (more > named or (more == named and len(header.columns) == 1)):
            named, header = more, spaced
    if wanted and named == len(wanted):
        return _checked(header, wanted, name)
    return replace(header, is_sure=named > 0 or not wanted)


def _squeezed_lines(lines: list[str]) -> list[str]:
    return [squeezed(line.encode()).decode() for line in lines]


def _naming(lines: list[str], delimiters: str, wanted: list[str]) -> tuple[int, Header | None]:
    """Return the first row that has the most of the wanted names, and how many."""
    partial: list[tuple[int, int, int, str, int, list[str]]] = []
    words = {re.split(r"\W", loose(column))[0] for column in wanted}
    depth = 0
    for start, line in enumerate(lines if wanted else ()):
        if has_content(line):
            depth += 1
        if depth > DEEPEST_HEADER + 1:
            break
        if start >= _LIKELY_DEPTH and not any(map(line.casefold().__contains__, words)):
            continue
        for delimiter in delimiters:
            _, end, cells = next(records(lines[start : start + 50], delimiter), (0, 0, []))
            if delimiter == " " and cells[:1] == ["#"]:  # As NumPy's savetxt writes a header.
                cells = cells[1:]
            picks = [find(column, cells, textual=True) for column in wanted]
            named = sum(pick is not None and not (pick.steps and len(cells) == 1) for pick in picks)
            if named and (delimiter != " " or _heads(cells, lines[start + end : start + end + 50])):
                partial.append((named, -start, len(cells), delimiter, start + end, cells))
        if partial and max(partial)[0] == len(wanted):
            break
    if not partial:
        return 0, None
    named, above, _, delimiter, end, cells = max(partial)
    return named, _header(lines, delimiter, -above, end, cells)


def _heads(cells: list[str], below: list[str]) -> bool:
    """A sentence in a title may have the names too. A header is as wide as the row below."""
    row = next((row for _, _, row in records(below, " ") if not is_blank(row)), cells)
    return 0 <= len(row) - len(cells) <= 1 and row[0][:1] != "#"


def _guessed(lines: list[str], delimiters: str, name: str) -> Header:
    skipped = max(sum(1 for _ in itertools.takewhile(lambda line: line[:1] == "#", lines)) - 1, 0)
    guesses = []
    for delimiter in delimiters:
        sample = itertools.islice(records(lines[skipped:], delimiter), 2 * _LIKELY_DEPTH)
        rows = [row for row in sample if not is_blank(row[2])]
        if rows:
            width, count = Counter(len(cells) for _, _, cells in rows[::-1]).most_common(1)[0]
            full = [row for row in rows if len(row[2]) == width]
            first = next((row for row in full if 2 * sum(map(bool, row[2])) > width), full[0])
            guesses.append(((width > 1, -first[0], count, width), delimiter, first))
    if not guesses:
        raise InputError(f"{name} has no header and no rows. Check the step that wrote it.")
    _, delimiter, (start, end, cells) = max(guesses, key=lambda guess: guess[0])
    return _header(lines, delimiter, skipped + start, skipped + end, cells)


def _header(lines: list[str], delimiter: str, start: int, end: int, cells: list[str]) -> Header:
    above = [next(records([line], delimiter), (0, 0, []))[2] for line in lines[:start]]
    below = itertools.islice(records(lines[end:], delimiter), _SAMPLE_ROWS)
    rows = [row for _, _, row in below if not is_blank(row)]
    is_short = False
    if rows and all(len(row) == len(cells) + 1 for row in rows):
        cells, is_short = _completed(cells, rows, lines[start : end + 1], delimiter)
    return Header(delimiter, cells, end, above, rows, is_short)


def _completed(
    cells: list[str], rows: list[list[str]], lines: list[str], delimiter: str
) -> tuple[list[str], bool]:
    """Add the field that a header lacks: R's row names in front, or an empty one at the end.

    Also say whether it could be either.
    """
    firsts = [row[0] for row in rows]
    is_quoted = all(line.startswith('"') for line in lines)
    # R quotes its row names even when they are numbers, and no other number.
    bare = [cell for cell in lines[-1].split(delimiter) if parse_number(cell) is not None]
    is_like_r = is_quoted and bool(bare) and all(map(str.isdigit, firsts))
    is_unique = len(set(firsts)) == len(firsts) and set(firsts) != {"0", "1"}  # Not two labels.
    could_be_names = is_unique and not any(
        isinstance(parse_number(first.replace(",", ".")), float) for first in firsts
    )
    ends_blank = not any(row[-1].strip() for row in rows)
    # R without quotes, and a frame that pandas has printed, count their rows from 1 or 0.
    if delimiter == " " and firsts in ([str(k + one) for k in range(len(rows))] for one in (0, 1)):
        return ["", *cells], False
    if is_quoted and (not ends_blank or (is_like_r and could_be_names)):
        is_settled = is_like_r and could_be_names and not ends_blank
        return ["", *cells], not is_settled
    if not ends_blank:
        return cells, False  # The first row is refused, for its length.
    return [*cells, ""], could_be_names


def _checked(header: Header, wanted: list[str], name: str) -> Header:
    """Titles above the header are skipped, but data above it must not be."""
    picks = [find(column, header.columns, textual=True) for column in wanted]
    places = [header.columns.index(pick.root) for pick in picks if pick]
    below = {k: {row[k] for row in header.rows if len(row) > k} - {""} for k in places}
    for line, row in enumerate(header.above, 1):
        if len(row) == len(header.columns) and all(
            row[k] in below[k] or parse_number(row[k].replace(",", ".")) is not None for k in places
        ):
            raise InputError(
                f"Line {line} of {name} looks like data, but the header is further down, at line "
                f"{header.lines}. Move the header to the top, or remove that line."
            )
    return header


def _shortened(line: str, delimiter: str, longest: int) -> str:
    pieces = ([piece[:longest] for piece in part.split(delimiter)] for part in line.split('"'))
    return '"'.join(map(delimiter.join, pieces))
