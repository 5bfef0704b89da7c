"""The spaces in Arrow arrays of untyped text. `spellings.tidied` treats single values alike."""

from typing import Any

import pyarrow.compute as pc

from fastroc.columns.text.spellings import ODD_SPACES, PADDING


def trimmed(texts: Any) -> Any:
    """Trim each text, and make the spaces inside it plain."""
    return with_plain_spaces(pc.utf8_trim(texts, PADDING))


def with_plain_spaces(texts: Any) -> Any:
    """Replace each no-break space, or the like, with a plain one."""
    if pc.all(pc.string_is_ascii(texts)).as_py():  # Far quicker than the search.
        return texts
    return pc.replace_substring_regex(texts, f"[{ODD_SPACES}]", " ")


def comparable(texts: Any) -> Any:
    """As `trimmed`, with every accent stored apart from its letter."""
    return pc.utf8_normalize(trimmed(texts), "NFD")
