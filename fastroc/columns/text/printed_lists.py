"""Lists that pandas, NumPy, PyTorch or a database has printed into a cell of text."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from fastroc._text import quoted
from fastroc._types import Array
from fastroc.columns import arrow
from fastroc.columns.fields import Field, Kind, Origin, offsets_of
from fastroc.columns.text.numbers import NumberStyle
from fastroc.columns.text.spellings import NULL_PATTERN

# As in [1, 2], [1 2], (1, 2), {1,2} and tensor([1, 2], device='cuda:0').
_OPENING = r"^\s*((array|tensor)\(\[|[\[({])\s*"
_CLOSING = r"[\s,]*(\](,\s+\w+=.*)?\)|[\])}])\s*$"
_BLANK = rf"(?i)^\s*({NULL_PATTERN})\s*$"
_FLAG = r"(?i)^(-?[\d.]+|nan|true|false)$"
_GAP = "\x1f"


def is_printed_list(cell: str) -> bool:
    """Say whether a cell opens as a list does."""
    return bool(re.match(_OPENING, cell))


def parsed_lists(cells: Any, field: Field, origin: Origin) -> Any:
    """Return text as lists: of numbers if the field is a matrix or all are, and else of text."""
    import pyarrow.compute as pc

    cells = arrow.unwrapped(cells).cast(pa.string())
    null = arrow.matches(cells, _BLANK)
    bare = pc.replace_substring_regex(pc.replace_substring_regex(cells, _OPENING, ""), _CLOSING, "")
    if (odd := ~(null | (arrow.matches(cells, _OPENING) & arrow.matches(cells, _CLOSING)))).any():
        what = f"{quoted(cells[int(odd.argmax())].as_py())}, which is not a list,"
        raise origin.fault(field, int(odd.argmax()), what, "Write every cell as in [0.1, 0.9].")
    way_out = "NumPy left values out when it printed it. Write it with tolist(), or as Parquet."
    origin.refuse(field, arrow.matches(bare, r"[\s,]\.\.\.[\s,]"), "a list with ... in it", way_out)
    if arrow.matches(bare, r"""[('"]""").any():
        bare = pc.replace_substring_regex(bare, r"np\.\w+\(([^()]*)\)", r"\1")
        item = r"""(?:'([^']*)'|"([^"]*)"|([^\s,]+))[\s,]*"""
        bare = pc.utf8_rtrim(pc.replace_substring_regex(bare, item, rf"\1\2\3{_GAP}"), _GAP)
        lists = pc.split_pattern(bare, _GAP)
    else:  # Commas part the items if there are any, so that a label may have a space.
        spaced = ~arrow.matches(bare, ",|[a-df-zA-DF-Z]{4}")
        if spaced.any():
            commas = pc.replace_substring_regex(bare, r"\s+", ",")
            bare = pc.if_else(arrow.from_numpy(spaced), commas, bare)
        lists = pc.split_pattern(bare, ",")
    lengths = np.diff(arrow.view(lists.offsets))
    is_full = ~null & (arrow.view(pc.binary_length(bare)) > 0)
    items = pc.utf8_trim_whitespace(
        lists.flatten().filter(arrow.from_numpy(is_full.repeat(lengths)))
    )
    lengths[~is_full] = 0
    if field.kind is Kind.SETS and arrow.matches(items, _FLAG).all():
        field = replace(field, kind=Kind.MATRIX)
    return as_lists(items, lengths, null, field, origin)


def as_lists(items: Any, lengths: Array, null: Array, field: Field, origin: Origin) -> Any:
    """Cut text into lists of these lengths. Those of a matrix are read as numbers."""
    if field.kind is Kind.MATRIX:
        of_items = origin.of_items(np.arange(len(lengths)).repeat(lengths))
        column = NumberStyle().parse(items, field, of_items)
        items = arrow.from_numpy(column.values, column.null)
    offsets = arrow.from_numpy(offsets_of(lengths).astype(np.int32))
    return pa.ListArray.from_arrays(offsets, items, mask=arrow.from_numpy(null))
