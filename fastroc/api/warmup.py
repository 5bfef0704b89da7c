"""Run small jobs of every kind, so that their kernels are compiled and cached."""

import itertools
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from fastroc.api.accumulator import Accumulator
from fastroc.api.binary import compare, curve, evaluate, grouped_auc
from fastroc.api.classes import confusion_matrix, multiclass, multilabel
from fastroc.api.decisions import confusion
from fastroc.api.duels import vote
from fastroc.api.storage import merge
from fastroc.kernels.cache import cached_files
from fastroc.kernels.geometry import list_turns
from fastroc.runtime.config import Engine

_ROWS = 600_000  # Enough to take the bucketed path.
_FEW = 3000


def warm_up() -> list[Path]:
    """Compile the kernels for every type of score, label and slice; return the cached files."""
    random = np.random.default_rng(0)
    labels, uniform = random.random(_ROWS) < 0.1, random.random(_ROWS)
    for dtype, weights in itertools.product(("f4", "f8"), (None, uniform)):
        for scores in (
            uniform,
            (1 + uniform) / 2,
            (1 + uniform / 100) / 2,
            uniform.round(2),
            np.minimum(uniform, 0.5),
        ):
            _ask_everything(labels, scores.astype(dtype), weights)
        _small_jobs(labels[:_FEW], uniform[: 3 * _FEW].astype(dtype).reshape(-1, 3), weights)
    _small_jobs(labels[:_FEW], uniform[: 3 * _FEW].astype("f2").reshape(-1, 3), None)
    for code in "bhiqBHIQfd":
        curve(labels[:_FEW].astype(code), uniform[:_FEW], engine=Engine())
        evaluate(labels[:_FEW], uniform[:_FEW], by=(np.arange(_FEW) % 3).astype(code))
    evaluate(labels, uniform, by=np.arange(_ROWS) % 50, engine=Engine(threads=2))
    compare(labels, uniform.astype("f4"), uniform)
    list_turns(uniform[:3], uniform[:3], True, np.empty(3, np.int64))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        path.write_text('label,score,id\n1,0.5,"2026-01-01"\n0,0.25,"2026-01-01"\n')
        grouped_auc("label", "score", "id", by="id:day", data=path)
    return cached_files()


def _ask_everything(labels: Any, scores: Any, weights: Any) -> None:
    one = curve(labels, scores, weight=weights)
    one.to_dict(level=0.95)
    one.roc(tolerance=0.01)
    one.hull()
    one.metric("brier")
    one.bootstrap("average_precision", replicates=2)
    merge([one, one]).average_precision()


def _small_jobs(labels: Any, matrix: Any, weights: Any) -> None:
    options: dict[str, Any] = {"weight": None if weights is None else weights[:_FEW]}
    ids, scores = np.arange(_FEW) % 3, matrix[:, 0]
    accumulator = Accumulator()
    for _ in range(2):
        accumulator.update(labels, scores, **options)
        accumulator.curve().auc()
    evaluate(labels, scores, by=ids, **options)
    grouped_auc(labels, scores, ids, **options)
    compare(labels, scores, matrix[:, 1], cluster=ids, **options)
    confusion(labels, scores > 0.5, **options)
    confusion_matrix(ids, ids, **options)
    vote(matrix)
    multiclass(ids, matrix, **options)
    multilabel(np.eye(3)[ids], matrix, **options)
