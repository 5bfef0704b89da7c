"""Numbers as people and spreadsheets write them. Nothing that the text leaves open is guessed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from fastroc._text import quoted
from fastroc.columns import arrow
from fastroc.columns.fields import Column, Field, Origin, or_null
from fastroc.columns.numeric import EXACT_INTEGERS
from fastroc.columns.text.spellings import INTEGER, NULL_PATTERN, NULL_WORDS
from fastroc.errors import OTHER_TOOLS, InputError

_MISSING = rf"^({NULL_PATTERN}|none|-nan|\.)$"
_FLOAT = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_MARKED = re.compile(r"[+\-\u2212]?[0-9.,' \u00a0\u202f]*[0-9.,](e[+-]?[0-9]+)?\s*%?", re.I)
_COULD_BE_THOUSANDS = re.compile(r"[+\-\u2212]?[1-9][0-9]{0,2}[.,][0-9]{3}\s*%?")


@dataclass(frozen=True)
class NumberStyle:
    """How one column writes numbers.

    `settled` says that the decimal mark is certain, so that the other mark can group thousands.
    """

    decimal: str = "."
    settled: bool = False
    suspect: str = ""  # Marks that may not stand alone before three digits.
    integers: bool = False  # Whole numbers too large for float64.
    decimals: int | None = None  # If the first rows all have this many, as 0.50 and 0.25 do.

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type that the column is read as."""
        return np.dtype("i8" if self.integers else "f8")

    def parse(self, array: Any, field: Field, origin: Origin) -> Column:
        """Read an array of text, or one that Arrow has already read as numbers."""
        array = arrow.decoded(array)
        if arrow.number_type(array.type) is not None:
            return arrow.numbers(array, field, origin)
        text, null = _folded(array)
        if self.suspect:
            unclear = arrow.matches(text, f"^[^0-9]?[1-9]\\d{{0,2}}[{self.suspect}]\\d{{3}}\\s*%?$")
            if (unclear := unclear & ~null).any():
                row = int(unclear.argmax())
                raise unclear_mark(array[row].as_py(), field, origin, row)
        text, valid = self._respelt(text)
        if field.role == "value":  # Only a positive's must be a number, which is checked later.
            null = null | ~valid
        if (bad := ~null & ~valid).any():
            row = int(bad.argmax())
            raise self._not_a_number(array[row].as_py(), field, origin, row)
        values = arrow.view(arrow.blanked(text, null).cast(pa.from_numpy_dtype(self.dtype)))
        if not self.integers:
            for row in np.flatnonzero(~null & (abs(values) >= EXACT_INTEGERS)).tolist():
                _check_exact(text[row].as_py(), field, origin, row)
        return Column(values, null if null.any() else None)

    def readings(self, array: Any) -> list[Any]:
        """Respell text as plain numbers, with null for the rest: once for each possible mark."""
        styles = [replace(self, integers=False)]
        if self.suspect:
            styles = [NumberStyle(".", "," in self.suspect), NumberStyle(",", "." in self.suspect)]
        text, null = _folded(array)
        respelt = (NumberStyle._respelt(style, text) for style in styles)
        return [arrow.blanked(found, null | ~valid) for found, valid in respelt]

    def _respelt(self, text: Any) -> tuple[Any, Any]:
        """Return the numbers as Arrow reads them, and which cells are numbers."""
        import pyarrow.compute as pc

        other = "," if self.decimal == "." else "."
        marks = "' \u00a0\u202f" + (other if self.settled else "")  # Those that group thousands.
        grouped = arrow.matches(
            text, f"^[^0-9]?[1-9]\\d{{0,2}}([{marks}]\\d{{3}})+([{self.decimal}]\\d*)?\\s*%?$"
        )
        if grouped.any():
            joined = pc.replace_substring_regex(text, f"[{marks}]", "")
            text = pc.if_else(arrow.from_numpy(grouped), joined, text)
        stray = arrow.matches(text, f"[{other}]")
        for pattern, replacement in (
            (",", "."),
            ("\u2212", "-"),
            (r"^\+", ""),
            (r"[\s\x{a0}\x{202f}]*%$", "e-2"),  # Shifting the point is exact; dividing is not.
            ("^true$", "1"),
            ("^false$", "0"),
        ):
            text = pc.replace_substring_regex(text, pattern, replacement)
        return text, ~stray & arrow.matches(text, r"^-?\d{1,19}$" if self.integers else _FLOAT)

    def _not_a_number(self, cell: str, field: Field, origin: Origin, row: int) -> InputError:
        if self.integers:
            way_out = "Its other values are integers too large for floats: write all in one way."
        elif cell.strip().casefold() == str(field.spec).casefold():
            way_out = "The header is repeated, as after joining files. Pass the files themselves."
        elif cell.lstrip().startswith("# "):
            way_out = "If that line is a comment, set comment= (--comment '#')."
        elif cell.lstrip().startswith("["):
            last = len(cell.strip("[], ").replace(",", " ").split()) - 1
            way_out = f"Pick one element of the list, as in {quoted(f'{field.spec}[{last}]')}."
        elif re.fullmatch(r"[\w.]+\(.*\)", cell.strip()):
            way_out = f"That is how Python prints an object: {OTHER_TOOLS}"
        elif _MARKED.fullmatch(cell.strip()):
            way_out = (
                f"It was read with {self.decimal!r} as the decimal mark. Write all numbers in one "
                "way, and name the mark with decimal= (--decimal)."
            )
        else:
            way_out = "Correct that cell, or leave it empty and drop it with --drop-missing."
        return origin.fault(field, row, f"{quoted(cell)}, which is not a number,", way_out)


def unclear_mark(cell: str, field: Field, origin: Origin, row: int) -> InputError:
    """Return the error for a number such as 1,234."""
    what = f"{quoted(cell)}, with a decimal mark or a thousands separator,"
    way_out = "Nothing before it says which: set decimal= (--decimal , or --decimal .)."
    return origin.fault(field, row, what, way_out)


def detect_style(
    cells: Iterable[str], evidence: Iterable[str], given: str | None, suspect: str
) -> NumberStyle:
    """Choose a column's style from a sample of its `cells`, then from other numbers in the file.

    A lone mark before three digits, as in 1,234, settles nothing. If that is all there is, the
    marks in `suspect` are refused.
    """
    cells = [text for cell in cells if (text := cell.strip()) != "."]
    present = [cell for cell in cells if cell.lower() not in NULL_WORDS]
    integers = all(map(INTEGER.fullmatch, present))
    if integers and any(EXACT_INTEGERS <= abs(int(cell)) < 2**63 for cell in present):
        return NumberStyle(given or ".", integers=all(abs(int(c)) < 2**63 for c in present))
    widths = {len(found[1]) for cell in present if (found := re.search(r"[.,](\d+)$", cell))}
    decimals = widths.pop() if len(widths) == 1 and len(set(present)) > 1 else None
    if given:
        return NumberStyle(given, settled=True, decimals=decimals)
    marks = [mark for cell in cells if (mark := _decimal_mark(cell))]
    others = {mark for cell in evidence if (mark := _decimal_mark(cell.strip()))}
    if marks or len(others) == 1:
        mark = marks[0] if marks else others.pop()
        return NumberStyle(mark, settled=len(set(marks)) == 1, decimals=decimals)
    return NumberStyle(suspect=suspect, decimals=decimals)


def _decimal_mark(cell: str) -> str | None:
    """Return the decimal mark that this one number proves, if any."""
    marks = [character for character in cell if character in ".,"]
    if (
        not marks
        or cell == "."
        or not _MARKED.fullmatch(cell)
        or _COULD_BE_THOUSANDS.fullmatch(cell)
    ):
        return None
    return marks[-1] if marks.count(marks[-1]) == 1 else None


def _folded(array: Any) -> tuple[Any, Any]:
    """Return text trimmed and in lower case, and where it is missing."""
    import pyarrow.compute as pc

    text = pc.utf8_lower(pc.utf8_trim_whitespace(array))
    return text, or_null(arrow.matches(text, _MISSING), arrow.nulls(text))


def _check_exact(cell: str, field: Field, origin: Origin, row: int) -> None:
    if INTEGER.fullmatch(cell) and int(cell) != float(cell):
        what = f"the integer {cell}, which the floats around it would round,"
        raise origin.fault(field, row, what, "Save the scores as int64 in Parquet or Arrow.")
    if "inf" not in cell and np.isinf(float(cell)):
        raise origin.fault(field, row, f"{quoted(cell)}, beyond float64,", "Scale the column.")


def needs_text(array: Any) -> bool:
    """Say whether Arrow's quick reading of a column as floats may have rounded an integer."""
    if not pa.types.is_floating(array.type) or array.null_count == len(array):
        return False
    values, null = arrow.view(array), arrow.nulls(array)
    values = values if null is None else values[~null]
    return bool(np.fmax.reduce(abs(values)) >= EXACT_INTEGERS)
