"""Delta and Iceberg. Their own libraries say which files make a snapshot, and we read those."""

from collections.abc import Sequence
from typing import Any

from fastroc._stores import store_faults
from fastroc.errors import FastrocError, InputError, MissingExtraError
from fastroc.readers.conditions import Condition
from fastroc.readers.paths.file import File


def snapshot(table: Any, conditions: Sequence[Condition]) -> list[File]:
    """Return the current files that may meet the conditions, given a table or its `File`."""
    is_path = isinstance(table, File)
    if is_path:
        kind, name = table.lake, table.name
    else:
        kind = "Delta" if hasattr(table, "get_add_actions") else "Iceberg"
        name = "the table"
    try:
        if kind == "Delta":
            from fastroc.readers.formats.lakes.delta import table_files
        else:
            from fastroc.readers.formats.lakes.iceberg import table_files
    except ImportError as error:
        library = "deltalake" if kind == "Delta" else "PyIceberg"
        need = f"{name} is a lake table ({kind}), and reading one needs {library} ({error})"
        raise MissingExtraError(need, kind.lower()) from error
    try:
        files = table_files(table, [condition.column for condition in conditions])
    except (FastrocError, MemoryError):
        raise
    except Exception as error:  # Both libraries raise errors of many unrelated types.
        if is_path and table.is_remote and isinstance(error, OSError):
            with store_faults(name, "read"):
                raise
        raise InputError(
            f"Cannot read the log of {name} ({kind}): {str(error)[:300]}. Check that it is "
            "whole, and has not been moved; or export it as Parquet."
        ) from None
    # One file stays, so that the columns are still checked.
    return [file for file in files if file.may_match(conditions)] or list(files[:1])
