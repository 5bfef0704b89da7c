"""DuckDB, under our budget and in our spill folder."""

import contextlib
import glob
import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from typing import Any

from fastroc._output import protect
from fastroc._text import size
from fastroc.columns.fields import Allowance
from fastroc.errors import InputError, MachineError, MissingExtraError

SHARE = 0.5  # Of the budget.

_UNCOUNTED = 0.25  # Of DuckDB's memory, what its own limit does not cover.
_THREAD_BYTES = 64 << 20
_SETTINGS: dict[str, Any] = {"preserve_insertion_order": False}


class Database:
    """A connection that spills to a folder of its own, which goes with it."""

    def __init__(self, allowance: Allowance, needed_by: str) -> None:
        try:
            import duckdb
        except ImportError:
            raise MissingExtraError(f"{needed_by} needs DuckDB", "sql") from None
        folder = tempfile.mkdtemp(prefix="fastroc-", dir=allowance.spill_dir)
        self._memory = int(allowance.memory * (1 - _UNCOUNTED))
        self._needed_by = needed_by
        limits = {"memory_limit": f"{self._memory}B", "temp_directory": folder}
        threads = max(min(allowance.threads, self._memory // _THREAD_BYTES), 1)
        self.connection = duckdb.connect(config=_SETTINGS | limits | {"threads": threads})
        self.close = weakref.finalize(self, _close, self.connection, folder)
        self.connection.execute("set enable_progress_bar = false; set TimeZone = 'UTC'")

    @contextlib.contextmanager
    def faults(self) -> Iterator[None]:
        """Turn DuckDB's errors into ours, without the query, which may hold a secret."""
        import duckdb
        import pyarrow as pa

        try:
            yield
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            cause = re.split(r"\n\s*(LINE \d|Possible solutions)", str(error))[0]
            said = " ".join(cause.split())[:400]
            if re.match("INTERRUPT Error|Query interrupted", said, re.I):
                raise KeyboardInterrupt from None
            if re.search("could not allocate|failed to (pin|allocate)", said, re.I):
                raise InputError(
                    f"{self._needed_by} does not fit in the {size(self._memory)} that the budget "
                    "leaves DuckDB. Raise memory= (--memory)."
                ) from None
            is_machine = re.search("No space left|temp_directory|HTTP Error|Could not write", said)
            kind = MachineError if is_machine else InputError
            raise kind(f"{self._needed_by} failed. DuckDB says: {said}") from None


class Query:
    """A query as the data. Any statements before the last are run at once."""

    def __init__(self, text: str, allowance: Allowance) -> None:
        self.database = Database(allowance, "--sql")
        for literal in re.findall(r"""'((?:[^']|'')+)'|"([^"]+)"|([\w./-]+\.\w+)""", text):
            for path in glob.glob(
                os.path.expanduser("".join(literal).replace("''", "'")), recursive=True
            ):
                protect(path)
        with contextlib.ExitStack() as on_failure, self.database.faults():
            on_failure.callback(self.close)
            self._relation = self.database.connection.sql(text)
            if self._relation is None:
                raise InputError("--sql must end in a query that gives rows, such as a select.")
            self.schema = self._relation.limit(0).to_arrow_table().schema
            on_failure.pop_all()

    def close(self) -> None:
        """Close its database, and remove what that has spilled."""
        self.database.close()

    def batches(self, columns: list[str], batch_rows: int) -> Iterator[Any]:
        """Run it, for some of its columns."""
        with self.database.faults():
            chosen = ", ".join('"' + name.replace('"', '""') + '"' for name in columns)
            yield from self._relation.select(chosen).to_arrow_reader(batch_rows)


def _close(connection: Any, folder: str) -> None:
    connection.close()
    shutil.rmtree(folder, ignore_errors=True)
