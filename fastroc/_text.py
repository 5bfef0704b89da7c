"""Users' text and our numbers, made safe and readable for messages and outputs."""

import math
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from fastroc._flat import flattened
from fastroc._secrets import redacted

JSON_FORMAT = 1


def printable(text: object) -> str:
    """Spell out control characters, which a terminal would obey and XML would reject."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def shortened(text: object, longest: int) -> str:
    """As `printable`, with its middle cut out if it has more than `longest` characters."""
    whole = printable(text)
    tail = (longest - 1) // 2
    return whole if len(whole) <= longest else f"{whole[: longest - 1 - tail]}…{whole[-tail:]}"


def told_apart(names: Iterable[object], longest: int) -> list[str]:
    """Shorten names. Those that would then be equal show where they first differ, or a number."""
    wholes = list(map(printable, names))
    alike: dict[str, list[int]] = {}
    for k, whole in enumerate(wholes):
        alike.setdefault(shortened(whole, longest), []).append(k)
    shown: dict[int, str] = {}
    for short, group in alike.items():
        if len(group) == 1:
            shown[group[0]] = short
            continue
        common = os.path.commonprefix([wholes[k] for k in group])  # noqa: RUF071  Not paths.
        start = max(len(common) - longest // 3, 0)
        lead = "…" if start else ""
        parts = [lead + shortened(wholes[k][start:], longest - 1) for k in group]
        if len(set(parts)) < len(group):
            parts = [f"{short} ({k + 1})" for k in group]
        shown |= dict(zip(group, parts, strict=True))
    return [shown[k] for k in range(len(wholes))]


def plural(count: int, noun: str) -> str:
    """Count things, as in "1 model" and "2,000 rows"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def inert_cell(text: str) -> str:
    """Keep a spreadsheet from running a CSV cell as a formula."""
    would_run = text.lstrip().startswith(tuple("=+-@")) or text.startswith(("\t", "\r"))
    return "'" + text if would_run else text


def quoted(value: object) -> str:
    """Return a repr that is short enough for a message."""
    text = redacted(repr(value))
    return text if len(text) <= 80 else text[:76] + "..." + text[-1]


def listing(values: Iterable[object], most: int = 12) -> str:
    """Join the first few values for a message."""
    items = list(values)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(quoted, items[:most])) + rest


def suggestion(name: str, names: Iterable[str]) -> str:
    """Return " Did you mean ...?" for the nearest of `names`, or nothing."""
    import difflib

    folded = {other.strip().casefold(): other for other in names}
    near = difflib.get_close_matches(name.strip().casefold(), folded, n=1)
    return f" Did you mean {quoted(folded[near[0]])}?" if near else ""


def p_value(value: float, equals: str = "") -> str:
    """Format a p-value, after `equals` unless it is too small to give."""
    if math.isnan(value):
        return "undefined"
    return f"{equals}{value:.3g}" if value else "< 1e-300"


def mass(value: float) -> str:
    """Format a count, or a sum of weights."""
    if value == int(value) and abs(value) < 1e18:
        return f"{int(value):,}"
    return f"{value:,.2f}" if 1 <= value < 1e18 else f"{value:.4g}"


def rate(value: float | None) -> str:
    """Format a metric to four decimals, or to three digits when it is nearly zero."""
    if value is None or math.isnan(value):
        return "undefined"
    return f"{value:.3g}" if 0 < abs(value) < 1e-3 else f"{value:.4f}"


def size(count: float) -> str:
    """Format bytes as `Engine(memory=)` reads them, rounding up."""
    return f"{math.ceil(count / 1e8) / 10:g}GB" if count >= 1e9 else f"{math.ceil(count / 1e6)}MB"


def threshold(value: float | None) -> str:
    """Format a threshold with every digit that `score >= t` needs."""
    return "none (flag nothing)" if value is None else repr(value)


def slice_name(columns: Iterable[str], values: Iterable[object]) -> str:
    """Name a slice, as in "country=DE, device=null"."""
    pairs = zip(columns, values, strict=True)
    return ", ".join(f"{name}={slice_value(value)}" for name, value in pairs)


def slice_value(value: object) -> str:
    """Show one of a slice's values. Text that could be taken for another value is quoted."""
    if not isinstance(value, str):
        return "null" if value is None else str(value)
    is_unclear = re.search(r'^null\Z|^"|\\[nrtxuU]|, .*=', value, re.S)
    return '"' + re.sub(r'["\\]', r"\\\g<0>", value) + '"' if is_unclear else value


def slice_of(values: Mapping[str, object]) -> str:
    """As `slice_name`, given its values by column. No values stand for all the rows."""
    return slice_name(values, values.values()) or "(all)"


def strict_json(value: Any) -> Any:
    """Copy nested data, with NaN as null and the infinities as "inf" and "-inf"."""
    if isinstance(value, dict):
        return {str(key): strict_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else repr(float(value))
    return value if isinstance(value, str | int | float | None) else str(value)


def strict_dict(summary: dict[str, Any], *, flat: bool = False) -> dict[str, Any]:
    """As `strict_json`, for what `to_dict` returns. If `flat`, it is one level of numbers."""
    plain: dict[str, Any] = strict_json(summary)
    return flattened(plain) if flat else plain


def document(summary: dict[str, Any], *, flat: bool = False) -> dict[str, Any]:
    """Return a summary as a command prints it with --json."""
    return strict_dict({"format": JSON_FORMAT, **summary}, flat=flat)
