"""DuckDB, under our budget and in our spill folder."""

import contextlib
import functools
import glob
import os
import re
import shutil
import stat
import weakref
from collections.abc import Iterator
from typing import Any

from fastroc._output import protect, replacing
from fastroc._private_folder import PrivateFolder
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
        self.folder = folder = PrivateFolder(allowance.spill_dir)
        self._memory = int(allowance.memory * (1 - _UNCOUNTED))
        self._needed_by = needed_by
        limits = {"memory_limit": f"{self._memory}B", "temp_directory": folder.path}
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
        except (duckdb.Error, pa.ArrowException, OSError, RuntimeError) as error:
            cause = re.split(r"\n\s*(LINE \d|Possible solutions)", str(error))[0]
            said = " ".join(cause.split())[:400]
            if re.search("INTERRUPT Error|Query interrupted|KeyboardInterrupt|SystemExit", said):
                raise KeyboardInterrupt from None
            if type(error) is RuntimeError:
                raise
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
            self._relation = self.database.connection.sql(self._with_pipes_copied(text))
            if self._relation is None:
                raise InputError("--sql must end in a query that gives rows, such as a select.")
            self.schema = self._relation.limit(0).to_arrow_table().schema
            on_failure.pop_all()

    def close(self) -> None:
        """Close its database, and remove what that has spilled."""
        self.database.close()

    def keep_order(self) -> None:
        """Give the rows in the order that they are read in, which is slower."""
        self.database.connection.execute("set preserve_insertion_order = true")

    def _with_pipes_copied(self, text: str) -> str:
        """DuckDB opens a file more than once, and each time would take some of a pipe's rows."""

        @functools.cache
        def copy_of(path: str) -> str:
            name = f"{os.urandom(4).hex()}-{os.path.basename(path)}"  # Its ending tells the format.
            copy = os.path.join(self.database.folder.path, name)
            with open(path, "rb") as pipe, replacing(copy) as file:
                shutil.copyfileobj(pipe, file)
            return copy

        def replaced(literal: re.Match[str]) -> str:
            mark = literal[0][0]
            path = os.path.expanduser(literal[0][1:-1].replace(2 * mark, mark))
            if not _is_pipe(path):
                return literal[0]
            return mark + copy_of(path).replace(mark, 2 * mark) + mark

        return re.sub(r"""'(?:[^']|'')*'|"(?:[^"]|"")*\"""", replaced, text)

    def batches(self, columns: list[str], batch_rows: int) -> Iterator[Any]:
        """Run it, for some of its columns."""
        with self.database.faults():
            chosen = ", ".join('"' + name.replace('"', '""') + '"' for name in columns)
            for batch in self._relation.select(chosen).to_arrow_reader(batch_rows):
                yield batch.rename_columns(columns)


def _is_pipe(path: str) -> bool:
    try:
        mode = os.stat(path).st_mode
    except (OSError, ValueError):
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


def _close(connection: Any, folder: PrivateFolder) -> None:
    import duckdb

    with contextlib.suppress(duckdb.Error):  # After Ctrl-C, another thread may still be in a query.
        connection.interrupt()
        connection.close()
    folder.close()
