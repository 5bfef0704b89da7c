"""Open `.tally` files as the results that were saved."""

from collections.abc import Sequence
from functools import partial
from typing import TypeAlias

from fastroc.errors import InputError
from fastroc.readers.formats.opening import reading
from fastroc.readers.paths.file import File
from fastroc.results.classes.multiclass import Multiclass
from fastroc.results.classes.multilabel import Multilabel
from fastroc.results.curve import Curve
from fastroc.results.evaluation import Evaluation
from fastroc.runtime.cluster import each_task
from fastroc.runtime.job import Job
from fastroc.runtime.shelf import Shelf
from fastroc.storage.records import Record
from fastroc.storage.tally_file import load

Savable: TypeAlias = Curve | Evaluation | Multiclass | Multilabel


def load_files(files: Sequence[File], job: Job, shelf: Shelf) -> list[Savable]:
    """Open each file: here, onto `shelf`, or on a worker of the job's cluster."""
    if job.engine.dask is None:
        records = [load(file, job, shelf) for file in files]
    else:
        records = list(each_task(job, [partial(load, file, job) for file in files], leave=True))
    results = []
    for file, record in zip(files, records, strict=True):
        with reading(file):
            results.append(_result(record, file.name))
    return results


def _result(record: Record, name: str) -> Savable:
    match record.kind:
        case "curve":
            (curve,) = record.curves
            return Curve.of_saved(curve)
        case "evaluation":
            return Evaluation.of_curves(record.curves, record.details["by"])
        case "multiclass" | "sliced_multiclass":
            return Multiclass.of_record(record)
        case "multilabel" | "sliced_multilabel":
            return Multilabel.of_record(record)
    raise InputError(f"{name} holds a {record.kind}, which is newer. Upgrade fastroc.")
