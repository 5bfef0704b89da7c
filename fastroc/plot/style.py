"""What all pictures share: colours, axes, legends, safe labels and saving."""

import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from fastroc._output import PathLike, replacing
from fastroc._stores import extension_of
from fastroc._text import shortened
from fastroc.errors import InputError, MissingExtraError

try:
    import matplotlib
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
except ImportError as error:
    raise MissingExtraError("Pictures need matplotlib", "plot") from error

__all__ = ["Axes"]

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#8A8A8A"

_DASHES = ("-", (0, (6, 1.5)), (0, (4, 1.5, 1, 1.5)), (0, (1.5, 1)))
_SIZE = (5.6, 5.0)


def line_style(number: int) -> dict[str, Any]:
    """Return the look of the n-th model. Past the first few, dashes differ as well as colour."""
    dashes = _DASHES[0 if number < 3 else 1 + number % 3]
    return {"color": COLOURS[number % len(COLOURS)], "linestyle": dashes, "linewidth": 1.8}


def plain(text: object, longest: int = 40) -> str:
    """Return a user's text as a label, short and with no `$` to start mathematics."""
    return shortened(text, longest).replace("$", r"\$")


def prepare(ax: Axes | None, title: str, x: str, y: str, *, grid: bool = True) -> Axes:
    """Return titled Axes: those given, or new ones in a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=_SIZE, layout="constrained")
    ax.set(xlabel=x, ylabel=y)
    ax.set_title(title)
    ax.spines[["top", "right"]].set_visible(False)
    if grid:
        ax.grid(color="#E6E6E6", linewidth=0.7)
        ax.set_axisbelow(True)
    return ax


def legend(ax: Axes, place: str) -> None:
    """Add a legend. Matplotlib would hide a model whose name starts with an underscore."""
    below = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.16), "ncols": 2, "frameon": False}
    options: dict[str, Any] = below if place == "below" else {"loc": place, "framealpha": 0.9}
    lines = [line for line in ax.get_lines() if line.get_gid() == "named"]
    box = ax.legend(lines, [""] * len(lines), fontsize=9, **options)
    for text, line in zip(box.get_texts(), lines, strict=True):
        text.set_text(str(line.get_label()))


def draw(ax: Axes, x: Any, y: Any, label: str | None = None, **look: Any) -> None:
    """Draw a line or some markers, with an entry in the legend if there is a label."""
    if label is not None:
        look |= {"label": label, "gid": "named"}
    ax.plot(x, y, **look)


def picture_format(path: PathLike) -> str:
    """Return "png", "svg" or "pdf", by a path's extension."""
    extension = extension_of(path)
    if extension not in ("png", "svg", "pdf"):
        raise InputError(f"Cannot tell what to draw to {path}. End its name in .png, .svg or .pdf.")
    return extension


def render(paint: Callable[[Axes], Any], format: str, size: Sequence[float] = _SIZE) -> bytes:
    """Paint on a new figure, without pyplot or a display, and return the file's bytes."""
    figure, out = Figure(figsize=(size[0], size[1]), layout="constrained"), io.BytesIO()
    paint(figure.add_subplot())
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fastroc"}),
        warnings.catch_warnings(),
    ):
        if format == "svg":  # The viewer's own fonts draw the text.
            warnings.filterwarnings("ignore", "Glyph .* missing")
        blank = dict.fromkeys(("Date", "Creator", "Format", "Type")) if format == "svg" else None
        figure.savefig(out, format=format, dpi=150, metadata=blank)
    return out.getvalue()


def save_picture(path: PathLike, paint: Callable[[Axes], Any]) -> None:
    """Paint a picture into a file."""
    data = render(paint, picture_format(path))
    with replacing(path) as file:
        file.write(data)
