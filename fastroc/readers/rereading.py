"""Copy what can be read only once, for a job that must look at its data first."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pyarrow as pa

from fastroc._output import replacing
from fastroc._private_folder import PrivateFolder
from fastroc.readers.formats.opening import reading
from fastroc.readers.paths.listing import list_files
from fastroc.readers.paths.streams import open_bytes
from fastroc.readers.source import as_source


@contextlib.contextmanager
def rereadable(data: Any, spill_dir: Any) -> Iterator[Any]:
    """Give the same data, with any pipe or Arrow stream copied to a temporary file."""
    source = as_source(data)
    is_stream = isinstance(source.data, pa.RecordBatchReader)
    if not (is_stream or source.is_piped):
        yield data
        return
    with contextlib.closing(PrivateFolder(spill_dir)) as folder:
        if is_stream:
            path = os.path.join(folder.path, "copy of the stream")
            with replacing(path) as copy, pa.ipc.new_stream(copy, source.data.schema) as writer:
                for batch in source.data:
                    writer.write_batch(batch)
            yield replace(source, data=path)
            return
        paths = []
        for k, file in enumerate(list_files(source.data, source.filesystem)):
            path = file.path if file.stamp else os.path.join(folder.path, f"copy {k} of a pipe")
            if not file.stamp:
                with reading(file), replacing(path) as copy:
                    shutil.copyfileobj(open_bytes(file)[0], copy, 1 << 20)
            paths.append(path)
        yield replace(source, data=paths)
