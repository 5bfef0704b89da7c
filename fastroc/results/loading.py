"""Open `.tally` files as the results that were saved."""

from collections.abc import Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from fastroc.errors import InputError
from fastroc.readers.file import File
from fastroc.readers.opening import reading
from fastroc.reducers.classes import ClassScores
from fastroc.results.classes import Multiclass, multiclass_of
from fastroc.results.curve import Curve
from fastroc.results.curve_state import CurveState, Description
from fastroc.results.evaluation import Evaluation, evaluation_of
from fastroc.results.labels import Multilabel, MultilabelState
from fastroc.results.per_class import class_curves
from fastroc.results.shards import holding
from fastroc.results.writing import decoded
from fastroc.runtime.cluster import each_task
from fastroc.runtime.job import Job
from fastroc.runtime.shelf import Shelf
from fastroc.tally.file import Saved, load

Savable: TypeAlias = Curve | Evaluation | Multiclass | Multilabel


def load_files(files: Sequence[File], job: Job, shelf: Shelf) -> list[Savable]:
    """Open each file: here, onto `shelf`, or on a worker of the job's cluster."""
    if job.engine.dask is None:
        contents = [load(file, job, shelf) for file in files]
    else:
        contents = list(each_task(job, [partial(load, file, job) for file in files], leave=True))
    results = []
    for file, saved in zip(files, contents, strict=True):
        with reading(file):
            results.append(holding(_result(saved, file.name), saved.shards))
    return results


def _result(saved: Saved, name: str) -> Savable:
    header, first = saved.header, saved.curves[0]
    if not header or header["kind"] == "curve":
        return Curve(CurveState(saved.tallies[0], _description(first)))
    if header["kind"] == "evaluation":
        curves: dict[Any, dict[str, Any]] = {}
        for tally, own in zip(saved.tallies, saved.curves, strict=True):
            key = tuple(map(decoded, own["slice"]))
            curves.setdefault(key, {})[own["name"]] = tally, _description(own)
        return evaluation_of(curves, header["by"])
    if header["kind"] not in ("multiclass", "multilabel"):
        raise InputError(f"{name} holds a {header['kind']}, which is newer. Upgrade fastroc.")
    classes, counts = (
        [decoded(own["class"]) for own in saved.curves],
        (first["rows"], first["dropped"], first.get("repairs")),
    )
    if header["kind"] == "multilabel":
        state = MultilabelState(decoded(header["positive"]))
        return Multilabel(class_curves(classes, saved.tallies, *counts), state)
    mass, cells = np.float64 if first["weighted"] else np.int64, header["cells"]
    matrix, ranks = np.zeros((len(classes),) * 2, mass), np.array(header["ranks"], mass)
    matrix[cells["label"], cells["predicted"]] = cells["count"]
    scores = ClassScores(saved.tallies, matrix, ranks, header["normalized"], None)
    return multiclass_of(scores, classes, *counts)


def _description(own: dict[str, Any]) -> Description:
    counts = own["rows"], own["dropped"], own.get("lost_positives", 0), own.get("repairs")
    return Description(own["name"], decoded(own["positive"]), *counts)
