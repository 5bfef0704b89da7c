"""CSV and its kin. Arrow parses each block, with pinned types; odd blocks take a slower way."""

import functools
import itertools
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv as pacsv

from fastroc._text import plural, quoted
from fastroc.columns import arrow
from fastroc.columns.fields import Kind, Origin
from fastroc.columns.nested import checked_type, type_at
from fastroc.columns.text.numbers import NumberStyle, detect_style, needs_text
from fastroc.columns.text.printed_lists import is_printed_list
from fastroc.columns.text.spellings import NULL_WORDS, parse_number
from fastroc.errors import OTHER_TOOLS, InputError
from fastroc.kernels.text import last_record_end
from fastroc.readers.formats.layout import Block
from fastroc.readers.formats.text.blocks import LONGEST_RECORD, TextLayout
from fastroc.readers.formats.text.encoding import SAMPLE_BYTES
from fastroc.readers.formats.text.header import (
    DEEPEST_HEADER,
    find_header,
    has_content,
    named_header,
    records,
    squeezed,
)
from fastroc.readers.names import Pick
from fastroc.readers.paths.file import File
from fastroc.readers.paths.streams import Bytes, format_by_name
from fastroc.readers.request import Cell, Request
from fastroc.readers.source import Source

_WORDS = pa.dictionary(pa.int32(), pa.string())
_NULLS = sorted(
    {case(word) for word in NULL_WORDS - {"nan"} | {"."} for case in (str.lower, str.upper)}
)


class DelimitedLayout(TextLayout):
    """A file of delimited text."""

    has_multiline_fields = True

    def __init__(self, file: File, stream: Bytes, source: Source, wanted: list[str]) -> None:
        super().__init__(file, stream, source)
        if b"\0" in self.head()[0][:4096] and format_by_name(file.path) is None:
            raise pa.ArrowInvalid("it is neither text, nor Parquet, nor Arrow")
        given = source.delimiter or ("\t" if source.format == "tsv" else None)
        size = SAMPLE_BYTES
        while True:  # A preamble may fill the sample.
            data, is_all = self.head(size)
            texts = _decoded(self.uncommented(data).splitlines(keepends=True))
            depth = sum(map(has_content, texts))
            is_last = is_all or size >= LONGEST_RECORD or depth > DEEPEST_HEADER + 4
            if depth > 4 or is_last:
                if source.columns:
                    header = named_header(texts, given, source.columns, file.name)
                else:
                    header = find_header(texts, given, wanted, file.name)
                if is_last or (header.is_sure and len(header.rows) > 3):
                    break
            size *= 4
        self._header, self.columns, self._delimiter = header, header.columns, header.delimiter
        self._has_runs = header.delimiter == " " and not given
        self._ends = re.escape(header.delimiter.encode()) + b"\r\n"  # Of a field.
        self._escapes = False
        if not header.is_sure:
            self.hint = _no_header_hint(texts, depth)
        if header.is_short and wanted:
            names = [name for name in header.columns if name]
            raise InputError(
                f"The header of {file.name} has {len(names)} names and its rows have one field "
                "more: row names in front, or nothing at the end. Name them all with columns=, as "
                f"in --columns {quoted(','.join(['row', *names]))} or "
                f"--columns {quoted(','.join([*names, 'end']))}."
            )
        self.header_bytes = sum(map(len, data.splitlines(keepends=True)[: header.lines]))

    def types(self) -> list[str]:
        """Judge each column by a sample of its cells."""
        return [_describe(self._sample(k)) for k in range(len(self.columns))]

    def bind(self, request: Request, picks: dict[int, Pick]) -> dict[int, np.dtype[Any] | None]:
        """Settle how each numeric column writes its numbers."""
        self.picks = picks
        self._places = {k: self.columns.index(pick.root) for k, pick in picks.items()}
        numeric = [k for k in picks if request.fields[k].kind in (Kind.NUMBER, Kind.MATRIX)]
        listed = set()
        self._styles = dict.fromkeys(picks, NumberStyle())
        for k, pick in picks.items():
            field = request.fields[k]
            if pick.steps or field.kind in (Kind.MATRIX, Kind.SETS):
                listed.add(k)
                is_list = any(map(is_printed_list, self._sample(self._places[k])))
                type_ = pa.list_(pa.float64()) if is_list else pa.string()
                checked_type(
                    type_at(type_, pick.steps, field, self.file.name), field, self.file.name
                )
        for k in filter(request.may_hold_numbers, picks.keys() - listed):
            self._styles[k] = detect_style(
                self._sample(self._places[k]),
                itertools.chain.from_iterable(self._sample(self._places[j]) for j in numeric),
                self.source.decimal,
                ",." if self._delimiter == ";" else ",",
            )
        self._kinds = {  # Lists and times are parsed later, from plain text.
            k: None if k in listed or pick.binning else request.fields[k].kind
            for k, pick in picks.items()
        }
        self._pin_types()
        del self._header
        self.release()
        return {k: self._styles[k].dtype if k in numeric else None for k in picks}

    def doubt_points(self) -> None:
        """Refuse a point that could group thousands, in each column that has proved no mark."""
        for k, style in self._styles.items():
            if style.suspect:
                self._styles[k] = replace(style, suspect=",.")
        self._pin_types()

    def _pin_types(self) -> None:
        styles = {k: s for k, s in self._styles.items() if self._kinds[k] is Kind.NUMBER}
        marks = {style.decimal for style in styles.values()}
        self.has_decimal_comma = "," in marks
        self._decimal = marks.pop() if len(marks) == 1 else "."
        plain = [k for k, style in styles.items() if not (style.integers or "." in style.suspect)]
        self._quick: dict[str, Any] = {}
        for k, place in self._places.items():
            type_ = _WORDS if self._kinds[k] is Kind.CATEGORY else pa.string()
            if k in plain and styles[k].decimal == self._decimal:
                type_ = pa.float64()
            shared = self._quick.setdefault(str(place), type_)
            self._quick[str(place)] = type_ if shared == type_ else pa.string()

    def record_end(self, data: bytes, line: int, *, final: bool) -> int:
        """A line break inside quotes ends no record."""
        if b'"' not in data:
            return super().record_end(data, line, final=final)
        scan = functools.partial(
            last_record_end, np.frombuffer(data, np.uint8), ord(self._delimiter)
        )
        end, unclosed, stray = scan(self._escapes)
        if not self._escapes and b'\\"' in data:
            # Spark writes a quote inside quotes as \". That shows where plain CSV makes no sense.
            proof = rb'(?<![^%s])"[^"]*\\"(?:[^"%s]|"[%s](?:[^"]*[%s])?"[^"%s])'
            closed = data + b'\n"x' if final else data  # Gives the last record a successor.
            if re.search(proof.replace(b"%s", self._ends), closed):
                self._escapes = True
                end, unclosed, stray = scan(True)
        if stray or (final and unclosed):
            line += len(data[:end].splitlines())
            raise InputError(
                f"A quote in the record at line {line} of {self.file.name} is never closed where "
                f"a field ends. {_quote_hint(data) or 'Mend that line, or write the file again.'}"
            )
        return len(data) if final else end

    def parse(self, data: bytes, line: int) -> Block:
        """Parse a block, as numbers where Arrow can and as text where it cannot."""
        if self._has_runs:
            data = squeezed(data)
        if self._escapes and b"\\" in data:
            data = re.sub(rb'(?s)(?<![^%s])"(?:[^"\\]++|\\.|"")*+"' % self._ends, _unescaped, data)
        columns = self._parse_quickly(data)
        if columns is None or _may_have_blank_rows(columns):
            whole = self._without_blank_rows(data)
            if len(whole) < len(data):
                columns = self._parse_quickly(whole)
            try:
                columns = columns or self._parse(whole, dict.fromkeys(self._quick, pa.string()))
            except pa.ArrowInvalid as error:
                raise self._malformed(data, line, error) from error
        cells = [
            Cell(columns[str(p)], self.picks[k], self._styles[k]) for k, p in self._places.items()
        ]
        origin = Origin(self.file.name, line_of=functools.partial(self._line_of, data, line))
        return cells, origin, len(cells[0].array)

    def _parse_quickly(self, data: bytes) -> dict[str, Any] | None:
        try:
            columns = self._parse(data, self._quick)
        except pa.ArrowInvalid:
            return None
        return None if any(map(needs_text, columns.values())) else columns

    def _parse(self, data: bytes, types: dict[str, Any]) -> dict[str, Any]:
        names = [str(k) for k in range(len(self.columns))]
        table = pacsv.read_csv(
            arrow.reader_of(data),
            pacsv.ReadOptions(use_threads=False, block_size=len(data) + 2, column_names=names),
            pacsv.ParseOptions(delimiter=self._delimiter, newlines_in_values=b'"' in data),
            pacsv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=_NULLS,
                decimal_point=self._decimal,
            ),
        )
        return {name: arrow.unwrapped(table.column(name)) for name in types}

    def _without_blank_rows(self, data: bytes) -> bytes:
        cell = b'[ \t]*(?:"")?'
        mark = re.escape(self._delimiter.encode())
        blank = rb"(?>%s)(?>%s%s)*[\x1a]?(?=[\r\n]|\Z)" % (cell, mark, cell)
        starts = rb'(?=[ \t"\x1a%s])' % mark
        data = b"\n" + data
        for end in (b"\n", b"\r"):  # A pattern that starts with one plain byte is found quickly.
            data = re.sub(end + starts + blank, end, data)
        return data[1:]

    def _records(self, data: bytes, line: int) -> Any:
        lines = _decoded(self._without_blank_rows(data).splitlines(keepends=True))
        found = records(lines, self._delimiter)
        return ((line + start, cells) for start, _, cells in found if cells)

    def _line_of(self, data: bytes, line: int, row: int) -> int:
        return int(next(itertools.islice(self._records(data, line), row, None), (line,))[0])

    def _malformed(self, data: bytes, first_line: int, error: Exception) -> InputError:
        for line, cells in self._records(data, first_line):
            if len(cells) != len(self.columns):
                way_out = _quote_hint(data) or "Mend or remove it, or set delimiter= (--delimiter)."
                if mark := re.match(r"\s*(#|%|//|--)", cells[0]):
                    way_out = f"If it is a comment, set comment= (--comment '{mark[1]}')."
                fields = plural(len(cells), "field")
                return InputError(
                    f"Line {line} of {self.file.name} has {fields} where the header has "
                    f"{len(self.columns)}: {quoted(self._delimiter.join(cells))}. {way_out}"
                )
        way_out = "Name its encoding with encoding= (--encoding)." if "UTF8" in str(error) else ""
        return InputError(
            f"Cannot parse {self.file.name} from line {first_line} on: {str(error)[:200]}. "
            + (way_out or "Mend the file.")
        )

    def _sample(self, place: int) -> list[str]:
        return [row[place] for row in self._header.rows if len(row) == len(self.columns)]


def _no_header_hint(lines: list[str], depth: int) -> str:
    if any(line.lower().startswith("@attribute") for line in lines):
        return f" It is an ARFF file: {OTHER_TOOLS}"
    hint = " If it has no header, name its columns with columns= (--columns a,b,c)."
    if depth > DEEPEST_HEADER:
        hint += (
            f" A header is sought under at most {DEEPEST_HEADER:,} lines, not counting those that "
            "start with # or with comment= (--comment)."
        )
    return hint


def _unescaped(field: re.Match[bytes]) -> bytes:
    """Respell a quoted field of Spark's as plain CSV."""
    if b"\\" not in field[0]:
        return field[0]
    return re.sub(rb'\\(["\\])', lambda found: b'""' if found[1] == b'"' else b"\\", field[0])


def _quote_hint(data: bytes) -> str:
    if b'\\"' not in data:
        return ""
    return 'Write quotes doubled, not as \\" (in Spark, set the option escape to ").'


def _decoded(lines: list[bytes]) -> list[str]:
    return [line.decode(errors="replace") for line in lines]


def _may_have_blank_rows(columns: dict[str, Any]) -> bool:
    """Say whether some row has nothing in any of the columns that were read."""
    blank: Any = True
    for array in sorted(columns.values(), key=lambda array: arrow.is_text(array.type)):
        empty = _blanks(array) if arrow.is_text(array.type) else arrow.nulls(array)
        if empty is None or not (blank := blank & empty).any():
            return False
    return True


def _blanks(texts: Any) -> Any:
    import pyarrow.compute as pc

    if pa.types.is_dictionary(texts.type):
        return _blanks(texts.dictionary)[arrow.view(texts.indices)]
    return arrow.view(pc.binary_length(pc.ascii_trim_whitespace(texts))) == 0


def _describe(cells: list[str]) -> str:
    present = [cell for cell in cells if cell.strip().lower() not in NULL_WORDS]
    values = [parse_number(cell.replace(",", ".").strip().removesuffix("%")) for cell in present]
    if not values or None in values:
        return "text"
    if all(cell.strip().isalpha() and "inf" not in cell.lower() for cell in present):
        return "boolean"
    return "integer" if all(isinstance(value, int) for value in values) else "float"
