"""Exact ROC and PR curves, AUC and thresholds for billions of rows, in bounded memory.

    >>> import fastroc as fr
    >>> fr.curve([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).auc()
    0.75

Names load on first use, so importing this package loads neither Numba nor PyArrow. Only
`fastroc`, `fastroc.metrics` and `fastroc.plot` are public modules.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from fastroc import metrics as metrics
    from fastroc import plot as plot
    from fastroc.api.accumulator import Accumulator as Accumulator
    from fastroc.api.binary import compare as compare
    from fastroc.api.binary import curve as curve
    from fastroc.api.binary import evaluate as evaluate
    from fastroc.api.binary import grouped_auc as grouped_auc
    from fastroc.api.classes import confusion_matrix as confusion_matrix
    from fastroc.api.classes import multiclass as multiclass
    from fastroc.api.classes import multilabel as multilabel
    from fastroc.api.classes import multioutput as multioutput
    from fastroc.api.decisions import best as best
    from fastroc.api.decisions import confusion as confusion
    from fastroc.api.decisions import hull as hull
    from fastroc.api.decisions import mix as mix
    from fastroc.api.storage import load as load
    from fastroc.api.storage import merge as merge
    from fastroc.errors import FastrocError as FastrocError
    from fastroc.errors import InfeasibleError as InfeasibleError
    from fastroc.errors import InputError as InputError
    from fastroc.errors import UndefinedMetricWarning as UndefinedMetricWarning
    from fastroc.folds.intervals import Interval as Interval
    from fastroc.readers.source import Source as Source
    from fastroc.report import write_report as write_report
    from fastroc.results.classes import Multiclass as Multiclass
    from fastroc.results.classes import Multilabel as Multilabel
    from fastroc.results.comparison import Comparison as Comparison
    from fastroc.results.confusion import Confusion as Confusion
    from fastroc.results.confusion import OperatingPoint as OperatingPoint
    from fastroc.results.curve import Curve as Curve
    from fastroc.results.evaluation import Evaluation as Evaluation
    from fastroc.results.grouped import GroupedAuc as GroupedAuc
    from fastroc.results.hull import Hull as Hull
    from fastroc.results.hull import Mixture as Mixture
    from fastroc.results.matrix import ConfusionMatrix as ConfusionMatrix
    from fastroc.results.matrix import Multioutput as Multioutput
    from fastroc.results.rule import Rule as Rule
    from fastroc.runtime.config import Engine as Engine

_HOMES = {
    "results.classes": "Multiclass Multilabel",
    "results.confusion": "Confusion OperatingPoint",
    "results.curve": "Curve",
    "results.evaluation": "Evaluation",
    "results.grouped": "GroupedAuc",
    "results.hull": "Hull Mixture",
    "folds.intervals": "Interval",
    "results.matrix": "ConfusionMatrix Multioutput",
    "results.comparison": "Comparison",
    "results.rule": "Rule",
    "api.accumulator": "Accumulator",
    "api.binary": "compare curve evaluate grouped_auc",
    "api.classes": "confusion_matrix multiclass multilabel multioutput",
    "api.decisions": "best confusion hull mix",
    "api.storage": "load merge",
    "runtime.config": "Engine",
    "errors": "FastrocError InfeasibleError InputError UndefinedMetricWarning",
    "report": "write_report",
    "readers.source": "Source",
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names.split()}

if not TYPE_CHECKING:  # Checkers see the imports above, and so still catch a misspelt name.
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name in ("metrics", "plot"):
            return importlib.import_module(f"fastroc.{name}")
        if name not in _MODULES:
            raise AttributeError(f"module 'fastroc' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"fastroc.{_MODULES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__", "metrics", "plot"]
