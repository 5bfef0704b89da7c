"""What there is to draw in a result, and how each model looks."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from fastroc._text import quoted
from fastroc.errors import InputError
from fastroc.plot.style import GREY, Axes, draw, named_looks
from fastroc.results.base import Slices
from fastroc.results.curve import Curve
from fastroc.results.decisions.confusion import LONE_SWEEP, Confusion
from fastroc.results.decisions.sweep import Sweep

MOST_NAMED = 12

_NAMED_OF_A_CROWD = 6
_MOST_FAINT = 100
_FAINT = {"color": GREY, "linewidth": 0.6, "alpha": 0.4, "rasterized": True}


class Series(NamedTuple):
    """One model, and its name as a label. Without one it is drawn faintly, as one of a crowd."""

    name: str | None
    model: Any
    look: dict[str, Any]

    def label(self, metric: str, measure: Callable[[Any], float]) -> str | None:
        """Return its entry in the legend, with its value of any metric that is named."""
        if not (self.name and metric):
            return self.name
        return f"{self.name} ({metric} {measure(self.model):.4f})"


def models_of(result: Any) -> dict[Any, Any]:
    """Return a result's curves, sweeps and confusions by name."""
    if isinstance(result, Curve):
        return {result.name: result}
    if isinstance(result, Confusion):
        return {getattr(result, "model", None) or "classifier": result}
    if isinstance(result, Sweep):
        return {LONE_SWEEP: result}
    models = dict(result) if isinstance(result, Mapping) else {}
    if isinstance(result, Slices) and all(isinstance(part, Mapping) for part in models.values()):
        models = {}
        for part in result.values():
            for name, curve in part.items():
                place = curve.scope.removeprefix(" in ")
                models[f"{name}, {place}" if len(part) > 1 else place] = curve
    if models and all(isinstance(model, Curve | Confusion | Sweep) for model in models.values()):
        return models
    raise InputError(
        f"Cannot draw {quoted(result)}. Give a Curve, a Confusion, a Sweep, a mapping of them by "
        "name, the result of evaluate or its slices, or that of multiclass or multilabel."
    )


def curves_of(result: Any) -> dict[Any, Curve]:
    """As `models_of`, for a picture that needs scores."""
    if curves := {name: m for name, m in models_of(result).items() if isinstance(m, Curve)}:
        return curves
    raise InputError("This picture needs scores. Give a Curve, or several by name.")


def is_defined(model: Any) -> bool:
    """Say whether a model has both classes."""
    return isinstance(model, Sweep) or bool(model.positives and model.negatives)


def series_of(
    models: Mapping[Any, Any], ax: Axes, label: str | None = None, color: Any = None
) -> Iterator[Series]:
    """Yield what can be drawn, and list the rest. Of a crowd, the worst few are named."""
    if (label, color) != (None, None) and len(models) > 1:
        raise InputError("label= and color= are for one model. Draw each with a call of its own.")
    named = list(models.items())
    if len(named) > MOST_NAMED:
        named = sorted((pair for pair in named if is_defined(pair[1])), key=lambda p: _area(p[1]))
        named, rest = named[:_NAMED_OF_A_CROWD], named[_NAMED_OF_A_CROWD:]
        crowd = f"the {len(named)} with the lowest AUC of {len(models):,}, others in grey"
        ax.set_title(f"{ax.get_title()}:\n{crowd}", fontsize=10)
        for _, model in rest[:: max(math.ceil(len(rest) / _MOST_FAINT), 1)]:
            yield Series(None, model, _FAINT)
    names = [name for name, _ in named] if label is None else [label]
    for (_, name, look), (_, model) in zip(named_looks(ax, names), named, strict=False):
        if is_defined(model):
            yield Series(name, model, look if color is None else look | {"color": color})
        else:
            draw(ax, [], [], f"{name} (undefined: one class)", linestyle="none", color="none")


def _area(model: Any) -> float:
    return float(model.balanced_accuracy if isinstance(model, Confusion) else model.auc())
