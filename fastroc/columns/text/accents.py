"""Text that is not UTF-8 is read as Windows-1252. Refuse the values that show that to be wrong."""

from typing import Any

import pyarrow as pa

from fastroc._text import quoted
from fastroc.columns import arrow
from fastroc.columns.fields import Field, Kind, Origin
from fastroc.errors import InputError

# What UTF-8 looks like in Windows-1252, whose five unassigned bytes are spelt out.
_TRAILER = "(?:[" + bytes(range(0x80, 0xC0)).decode("cp1252", "ignore") + r"]|\\x[89].)"
_UTF8 = f"[Â-ß]{_TRAILER}|[à-ï]{_TRAILER}{{2}}|[ð-ô]{_TRAILER}{{3}}"
# Another alphabet becomes runs of accents, and Central European letters become signs.
_OTHER_CODE_PAGE = r"^[^\x00-\x7f]{2,}$|[^\x00-\x7f]{4}|(^|\pL)[£¥¯³¹¼¾]\pL|\pL[¿¥¹]"


def check_accents(array: Any, field: Field, origin: Origin) -> None:
    """Refuse a column of labels, slices, ids or conditions that would be misread."""
    texts = array.flatten() if pa.types.is_list(array.type) else array
    if field.kind in (Kind.NUMBER, Kind.MATRIX) or not arrow.is_text(texts.type):
        return
    texts = getattr(texts, "dictionary", texts).drop_null()
    if (is_mixed := arrow.matches(texts, _UTF8)).any():
        value = texts[int(is_mixed.argmax())].as_py()
        raise InputError(
            f"{origin.file} mixes UTF-8 with another encoding, so its {field} has {quoted(value)}. "
            "Write the whole file in one. If only columns that you do not use have the other, give "
            "encoding= (--encoding utf-8)."
        )
    # Any encoding keeps ids apart.
    if field.kind is not Kind.ID and (is_odd := arrow.matches(texts, _OTHER_CODE_PAGE)).any():
        raise unknown_encoding(
            f"its {field} has {quoted(texts[int(is_odd.argmax())].as_py())}", origin
        )


def unknown_encoding(sign: str, origin: Origin) -> InputError:
    """Return the error for text that does not seem to be Windows-1252 either."""
    return InputError(
        f"{origin.file} is not UTF-8, and if it is Windows-1252, {sign}. Name its encoding with "
        "encoding= (--encoding), such as cp1252, cp1250 or cp1251."
    )
