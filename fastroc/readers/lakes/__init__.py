"""Delta and Iceberg. Their own libraries say which files make a snapshot, and we read those."""

from collections.abc import Sequence
from typing import Any

from fastroc._stores import store_faults
from fastroc.errors import FastrocError, InputError, MissingExtraError
from fastroc.readers.file import File
from fastroc.readers.where import Condition


def snapshot(table: Any, conditions: Sequence[Condition]) -> list[File]:
    """Return the current files that may meet the conditions, given a table or its `File`."""
    is_path = isinstance(table, File)
    kind = table.lake if is_path else "Delta" if hasattr(table, "get_add_actions") else "Iceberg"
    name = table.name if is_path else "the table"
    try:
        if kind == "Delta":
            from fastroc.readers.lakes.delta import table_files
        else:
            from fastroc.readers.lakes.iceberg import table_files
    except ImportError as error:
        need = f"{name} is a lake table ({kind}), and reading one needs {error.name}"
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
