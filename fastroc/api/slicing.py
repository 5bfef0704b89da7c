"""From a `by=` argument to the decoders of its columns."""

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastroc.api.arguments import named_columns
from fastroc.columns.bins import quantiles_in
from fastroc.columns.slices import SliceValues
from fastroc.readers.feed import Feed
from fastroc.readers.inputs import Inputs
from fastroc.runtime.config import Engine
from fastroc.runtime.job import checked_engine
from fastroc.runtime.run import run


class SlicedInputs(NamedTuple):
    """The inputs to read, and the names and decoders of their slice columns."""

    inputs: Inputs
    names: list[str]
    columns: list[SliceValues]


@contextlib.contextmanager
def sliced_inputs(by: Any, inputs: Inputs, engine: Engine | None) -> Iterator[SlicedInputs]:
    """Find any quantiles first, in a read of their own. The inputs last until the block ends."""
    specs = {} if by is None else named_columns(by, "by", inputs.data)
    with contextlib.ExitStack() as stack:
        if inputs.data is not None and any(map(quantiles_in, specs.values())):
            from fastroc.readers.rereading import rereadable

            data = stack.enter_context(rereadable(inputs.data, checked_engine(engine).spill_dir))
            inputs = inputs._replace(data=data)
        columns = [SliceValues(spec, _edges(spec, inputs.data, engine)) for spec in specs.values()]
        yield SlicedInputs(inputs, list(map(str, specs)), columns)


def _edges(spec: Any, data: Any, engine: Engine | None) -> list[Any] | None:
    if data is None or (count := quantiles_in(spec)) is None:
        return None
    from fastroc.columns.scanned import ScannedColumn
    from fastroc.reducers.scanning import Distribution
    from fastroc.reducers.slicers import quantile_edges

    column = ScannedColumn(spec, "by")
    plan = partial(Distribution, 0, False, np.dtype("f8"))
    (tally,) = run(plan, Feed(Inputs(data), over=[column]), engine)
    # A column that is itself named "x:q10" is not binned.
    return quantile_edges(tally, count, column.learnt) if column.learnt.binning else None
