"""What all pictures share: colours, axes, legends, safe labels and saving."""

import io
import itertools
import math
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from colorsys import hsv_to_rgb
from typing import Any

import numpy as np

from fastroc._output import PathLike, picture_format, replacing
from fastroc._text import shortened, told_apart
from fastroc.errors import MissingExtraError

try:
    import matplotlib
    from matplotlib.axes import Axes
    from matplotlib.colors import to_hex
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import ConstrainedLayoutEngine
    from matplotlib.transforms import ScaledTranslation
except ImportError as error:
    raise MissingExtraError("Pictures need matplotlib", "plot") from error

__all__ = ["Axes"]

# Okabe and Ito's palette and then Tol's, which readers with colour blindness can tell apart.
_COLOURS: tuple[str, ...] = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_COLOURS += ("#332288", "#999933", "#882255", "#44AA99", "#661100", "#AA4499", "#117733")
GREY = "#8A8A8A"
UNIT = (-0.01, 1.01)

_DASHES = ("-", (0, (6, 1.5)), (0, (4, 1.5, 1, 1.5)), (0, (1.5, 1)))
_MARKERS = "osD^vP<X>*ph"
_SIZE = (5.6, 5.0)
_OURS = "fastroc"


def unused_looks(ax: Axes, first: Sequence[str] = ()) -> Iterator[dict[str, Any]]:
    """Yield looks for lines, whose colours are not in the legend yet. Later ones are dashed too."""
    # After the palette, hues that are a golden angle apart.
    more = (to_hex(hsv_to_rgb(k * 0.618 % 1, 0.8, 0.45 + k % 3 / 5)) for k in itertools.count())
    for k, colour in enumerate(itertools.chain(first, _COLOURS, more)):
        if to_hex(colour) not in {to_hex(line.get_color()) for line in _in_legend(ax)}:
            yield {
                "color": colour,
                "linestyle": _DASHES[0 if k < 3 else 1 + k % 3],
                "linewidth": 1.8,
            }


def named_looks(ax: Axes, names: Collection[Any]) -> Iterator[tuple[Any, str, dict[str, Any]]]:
    """Yield each model's name, its label, and a look of its own."""
    return zip(names, map(plain, told_apart(names, 32)), unused_looks(ax), strict=False)


def unused_marker(ax: Axes) -> str:
    """Return a marker that is not in the legend yet."""
    used = {line.get_marker() for line in _in_legend(ax)}
    markers = itertools.chain(_MARKERS, (f"${k}$" for k in itertools.count(1)))
    return next(marker for marker in markers if marker not in used)


def plain(text: object) -> str:
    """Return a user's text as a label, with no `$` to start mathematics."""
    return shortened(text, 60).replace("$", r"\$")


def prepare(ax: Axes | None, title: str, x: str, y: str, *, grid: bool = True) -> Axes:
    """Return titled Axes: those given, or new ones in a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot

        figure, ax = pyplot.subplots(figsize=_SIZE, layout="constrained")
        figure.set_gid(_OURS)
    ax.set(xlabel=x, ylabel=y)
    ax.set_title(title)
    ax.spines[["top", "right"]].set_visible(False)
    if grid:
        ax.grid(color="#E6E6E6", linewidth=0.7)
        ax.set_axisbelow(True)
    return ax


def legend(ax: Axes, place: str, most: int = 7) -> None:
    """Add a legend: below the axes, if it has over `most` entries."""
    lines = sorted(_in_legend(ax), key=lambda line: line.get_gid() == "guide")
    texts = [str(line.get_label()) for line in lines]
    options: dict[str, Any] = {"loc": place}
    if len(lines) > most:
        widest = max(len(part) for text in texts for part in text.split("\n"))
        under = ax.transAxes + ScaledTranslation(0, -0.52, ax.figure.dpi_scale_trans)
        options = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": under}
        options |= {"ncols": min(max(70 // (widest + 6), 1), 4), "frameon": False}
        if ax.figure.get_gid() == _OURS and isinstance(figure := ax.figure, Figure):
            # The figure grows, so the axes need not shrink.
            rows = math.ceil(len(lines) / options["ncols"])
            figure.set_figheight(figure.get_figwidth() * _SIZE[1] / _SIZE[0] + 0.18 * (rows - 1))
    box = ax.legend(
        lines, [""] * len(lines), fontsize=8.5, framealpha=0.9, markerscale=0.85, **options
    )
    # Matplotlib would have hidden a model whose name starts with an underscore.
    for entry, text in zip(box.get_texts(), texts, strict=True):
        entry.set_text(text)


def _in_legend(ax: Axes) -> list[Any]:
    return [line for line in ax.get_lines() if line.get_gid() in ("named", "guide")]


def guide(ax: Axes, x: Any, y: Any, label: str) -> None:
    """Draw a line of reference, such as chance. Those of one picture share an entry."""
    (line,) = ax.plot(x, y, color=GREY, linestyle=":", linewidth=1.2)
    others = [other for other in ax.get_lines() if other.get_gid() == "guide"]
    if not others:
        line.set(label=label, gid="guide")
    elif others[0].get_label() != label:  # "Prevalence (0.1)" becomes "Prevalences".
        others[0].set_label(label.partition(" (")[0].removesuffix("s") + "s")
    elif np.array_equal(others[0].get_xydata(), line.get_xydata()):
        line.remove()


def draw(ax: Axes, x: Any, y: Any, label: str | None = None, **look: Any) -> None:
    """Draw a line or some markers, with an entry in the legend if there is a label."""
    if label is not None:
        look |= {"label": label, "gid": "named"}
    ax.plot(x, y, **look)


def render(
    paint: Callable[[Axes], Any], format: str, size: Sequence[float] = _SIZE, most: int = 0
) -> bytes:
    """Paint on a new figure, without pyplot or a display, and return the file's bytes.

    In an SVG of over `most` bytes, if that is given, the lines become pixels. The text stays text.
    """
    layout = ConstrainedLayoutEngine()
    figure = Figure(figsize=(size[0], size[1]), layout=layout)
    figure.set_gid(_OURS)
    ax = figure.add_subplot()
    paint(ax)
    with warnings.catch_warnings(action="ignore" if format == "svg" else None):
        layout.execute(figure)
    figure.set_layout_engine(None)  # Or savefig would draw everything twice.
    data = _saved(figure, format)
    if most and len(data) > most:
        for artist in (*ax.get_lines(), *ax.collections):
            artist.set_rasterized(True)
        data = _saved(figure, format)
    return data


def _saved(figure: Figure, format: str) -> bytes:
    out = io.BytesIO()
    settings = {"svg.fonttype": "none", "svg.hashsalt": "fastroc"}
    with matplotlib.rc_context(settings), warnings.catch_warnings():  # type: ignore[arg-type]
        if format != "svg":
            figure.savefig(out, format=format, dpi=150)
            return out.getvalue()
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The viewer's fonts draw the text.
        blank = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(out, format=format, dpi=120, metadata=blank)
    # Each point of a line starts a line of the file, and a hundredth of a point is exact enough.
    return re.sub(rb"\n(L -?\d+\.\d\d)\d* (-?\d+\.\d\d)\d* ", rb"\1 \2", out.getvalue())


def save(path: PathLike, picture: Callable[..., Axes], result: Any, **options: Any) -> None:
    """Draw a `picture`, such as `roc`, into a .png, .svg or .pdf file, without pyplot."""
    data = render(lambda ax: picture(result, ax, **options), picture_format(path))
    with replacing(path) as file:
        file.write(data)
