"""Entry points for before a job: look at the data, check the outputs, compile the kernels."""

from pathlib import Path
from typing import Any

from fastroc._output import Paths, check_target, exists, overwrites_input, path_list, protect
from fastroc.errors import InputError
from fastroc.readers.source import as_source, is_lake_table, is_paths
from fastroc.readers.sql import SHARE, Query
from fastroc.runtime.config import Engine
from fastroc.runtime.job import Job


def columns_of(data: Any) -> tuple[str, list[tuple[str, str]]]:
    """Return a name for some files or a query, and each column with its type.

    `data` can be a `Source`, and then has the columns of its `join` too.
    """
    from fastroc.readers.file_reader import describe_columns

    source = as_source(data)
    if isinstance(source.data, Query):
        name = "The query"
        columns = [(field.name, str(field.type)) for field in source.data.schema]
    elif not (is_paths(source.data) or is_lake_table(source.data)):
        raise InputError("columns_of takes paths, a lake table or a query, not data in memory.")
    else:
        name, columns = describe_columns(source)
    if source.on is None:
        return name, columns
    other, more = columns_of(source.join)
    columns += [(column, kind) for column, kind in more if column not in source.on]
    return f"{name} with {other}", columns


def query(sql: str, *, engine: Engine | None = None, joined: bool = False) -> Query:
    """Return a DuckDB query, to pass as `data=`. DuckDB keeps to half of the engine's memory.

    If the rows will be `joined`, it leaves half of that to the join. Any statements before the
    last are run at once. `close()` frees the database.
    """
    job = Job(engine)
    share = SHARE / 2 if joined else SHARE
    return Query(sql, job.allowance._replace(memory=int(job.memory * share)))


def check_outputs(outputs: Paths, inputs: Paths = ()) -> None:
    """Refuse, before any work, outputs that cannot be written or would replace an input."""
    outputs, inputs = path_list(outputs), path_list(inputs)
    if "-" in inputs:
        protect(0)  # Standard input may be redirected from a file.
    targets = {check_target(path): path for path in outputs}
    if len(targets) < len(outputs):
        raise InputError("Two outputs have the same path. Give each a name of its own.")
    if inputs and any(map(exists, outputs)):
        from fastroc.readers.paths.listing import list_files

        for file in (file for path in inputs for file in list_files([path], None)):
            if path := targets.get(file.address):
                raise overwrites_input(path)


def warmup() -> list[Path]:
    """Compile and cache the kernels that did not come ready for this machine. Return all files."""
    from fastroc.jit.build import warm_up

    return warm_up()
