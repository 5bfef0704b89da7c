"""Spaces and accents in Arrow arrays of untyped text. `spellings.tidied` does single values."""

import unicodedata
from typing import Any

import pyarrow.compute as pc

from fastroc.columns import arrow
from fastroc.columns.text.spellings import ODD_SPACES, PADDING

_STORED_APART = "[\\p{M}\u1100-\u11ff]"  # An accent, or a part of a Korean syllable.


def tidied(texts: Any) -> Any:
    """Trim each text, and spell its inside plainly."""
    return plainly_spelt(pc.utf8_trim(texts, PADDING))


def without_points(texts: Any) -> Any:
    """Write 7.0 as 7. pandas adds the point to the integers of any shard that has a null."""
    if not pc.any(pc.ends_with(texts, ".0")).as_py():  # Far quicker than the search.
        return texts
    return pc.replace_substring_regex(texts, r"^(-?\d+)\.0$", r"\1")


def plainly_spelt(texts: Any) -> Any:
    """Make no-break spaces and the like plain, and join to their letters any accents apart."""
    if pc.all(pc.string_is_ascii(texts)).as_py():  # Far quicker than the searches.
        return texts
    texts = pc.replace_substring_regex(texts, f"[{ODD_SPACES}]", " ")
    # Before PyArrow 26, `utf8_normalize` parts accents even when it is asked to join them.
    has_marks = pc.match_substring_regex(texts, _STORED_APART)
    joined = [unicodedata.normalize("NFC", text) for text in texts.filter(has_marks).to_pylist()]
    return pc.replace_with_mask(texts, has_marks, arrow.from_strings(joined).cast(texts.type))
