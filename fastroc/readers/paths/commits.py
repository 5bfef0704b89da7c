"""Lakes and warehouses leave replaced and uncommitted files beside the good ones.

Where a small log says which those are, they are left out. Files from inside other tables are
refused.
"""

import contextlib
import itertools
import json
import os
import posixpath
import re
from collections.abc import Callable
from typing import Any

from fastroc.errors import InputError

_MARKERS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata": "Iceberg"}
_STREAM_LOG = "_spark_metadata"
_ID = r"(\d{1,5}|0\d+|\d{7})"  # A transaction's number, and not a date.
_HIVE_FOLDER = re.compile(rf"(?:base_{_ID}|(delete_)?delta_{_ID}_{_ID}(?:_\d+)?)(?:_v\d+)?")
_TRANSACTION = re.compile(r"-tid-(\d+)-")


def table_at(folder: str, names_in: Callable[[str], list[str]]) -> str | None:
    """Return the format of the table whose root a folder is, if it is one."""
    for marker in _MARKERS.keys() & names_in(folder):
        if marker != "metadata" or any(
            ".metadata.json" in n for n in names_in(f"{folder}/{marker}")
        ):
            return _MARKERS[marker]
    return None


class Commits:
    """Judges the files that one path names. `names_in` lists a folder, or gives nothing."""

    def __init__(
        self, filesystem: Any, names_in: Callable[[str], list[str]], top: str | None
    ) -> None:
        """In a store, only a partition's folders, or a table's data, are followed above `top`."""
        self._fs, self._names_in, self._top = filesystem, names_in, top
        self._streamed: dict[str, frozenset[str] | None] = {}
        self._void: dict[str, set[str]] = {}

    def counts(self, path: str, *, from_folder: bool) -> bool:
        """Say whether a file is part of its table."""
        folder, name = posixpath.split(path)
        if folder not in self._void:
            self._void[folder] = self._void_in(folder) | self._stale_in(folder)
        committed = self._stream_above(folder)
        if committed is not None and not committed and from_folder:
            raise InputError(
                f"{folder} is the output of a Spark stream, and its log shows no committed part. "
                "If all its parts are whole, pass them with a glob; otherwise export it."
            )
        return name not in self._void[folder] and (not committed or name in committed)

    def _stream_above(self, folder: str) -> frozenset[str] | None:
        """Refuse a folder inside a table. Inside a Spark stream, return the committed names."""
        if folder not in self._streamed:
            if kind := table_at(folder, self._marks_in):
                raise InputError(
                    f"{folder} is a lake table ({kind}): its files include replaced and deleted "
                    "rows, which only its log tells apart. "
                    + (
                        "In Python, pass what a Hudi reader gives for a snapshot as data=."
                        if kind == "Hudi"
                        else "Give the table's own folder, and choose rows with where= (--where)."
                    )
                )
            parent, base = posixpath.split(folder)
            climbs = parent not in (folder, "") and (
                parent.startswith(self._top or "") or "=" in base or base == "data"
            )
            above = self._stream_above(parent) if climbs else None
            is_stream = _STREAM_LOG in self._marks_in(folder)
            self._streamed[folder] = self._stream_log(folder) if is_stream else above
        return self._streamed[folder]

    def _marks_in(self, folder: str) -> list[str]:
        """The folders above a file on a disk may be huge, or closed to listing."""
        if self._top is not None or folder.endswith("/metadata"):
            return self._names_in(folder)
        return [mark for mark in (*_MARKERS, _STREAM_LOG) if os.path.isdir(f"{folder}/{mark}")]

    def _stream_log(self, folder: str) -> frozenset[str]:
        log = posixpath.join(folder, _STREAM_LOG)
        batches = [name for name in self._names_in(log) if re.fullmatch(r"\d+(\.compact)?", name)]
        entries = [entry for name in batches for entry in self._entries(log, name)]
        return frozenset(posixpath.basename(entry.get("path", "")) for entry in entries) - {""}

    def _void_in(self, folder: str) -> set[str]:
        """Return the files that Databricks has replaced, or has not committed."""
        names = self._names_in(folder)
        started, committed = (
            {name.removeprefix(mark) for name in names if re.fullmatch(mark + r"\d+", name)}
            for mark in ("_started_", "_committed_")
        )
        entries = [e for number in committed for e in self._entries(folder, f"_committed_{number}")]
        void = {name for entry in entries for name in entry.get("removed", ())}
        added = {name for entry in entries for name in entry.get("added", ())}
        if not (unfinished := started - committed):
            return void
        for name in names:
            if match := _TRANSACTION.search(name):
                if match[1] in unfinished:
                    void.add(name)
            elif name not in added and not name.startswith(("_", ".")) and "=" not in name:
                raise InputError(
                    f"{folder} has _started_{min(unfinished)} but no commit, so {name} may be from "
                    "a write that is running or has failed. Wait for it, or remove what it wrote."
                )
        return void

    def _stale_in(self, folder: str) -> set[str]:
        """Return the parts of a Redshift UNLOAD that are in the folder but not in its manifest."""
        names, stale = self._names_in(folder), set()
        for manifest in (name for name in names if re.search(r"(?<!\.)manifest$", name)):
            part = re.compile(re.escape(manifest.removesuffix("manifest")) + r"\d+(_part_\d+)?\b")
            with (
                contextlib.suppress(OSError, ValueError, LookupError, TypeError),  # Not Redshift's.
                self._fs.open_input_stream(posixpath.join(folder, manifest)) as stream,
            ):
                listed = {
                    posixpath.basename(e["url"]) for e in json.loads(stream.read())["entries"]
                }
                stale |= set(filter(part.match, names)) - listed
        return stale

    def _entries(self, folder: str, name: str) -> list[dict[str, Any]]:
        with self._fs.open_input_stream(path := posixpath.join(folder, name)) as stream:
            lines = stream.read().splitlines()
        try:
            return [json.loads(line) for line in lines if line.startswith(b"{")]
        except ValueError as error:
            raise InputError(f"The log {path} is damaged ({error}). Export the table.") from error


def check_transactions(paths: list[str]) -> None:
    """Refuse files from several folders of a transactional Hive table, if those may overlap."""
    tables: dict[str, dict[str, re.Match[str]]] = {}
    for folder in {posixpath.dirname(path) for path in paths}:
        parts = folder.split("/")
        for k, part in enumerate(parts):
            if match := _HIVE_FOLDER.fullmatch(part):
                tables.setdefault("/".join(parts[:k]), {})[part] = match
    for table, found in tables.items():
        bases = [match[1] for match in found.values() if match[1]]
        spans = sorted({(int(match[3]), int(match[4])) for match in found.values() if match[3]})
        if (
            (bases and spans)
            or sum(len(number) >= 7 for number in bases) > 1  # Hive pads its numbers.
            or any(match[2] for match in found.values())
            or any(a[1] >= b[0] for a, b in itertools.pairwise(spans))
        ):
            raise InputError(
                f"{table} is a transactional Hive table: {' and '.join(sorted(found)[:2])} may "
                "hold the same or deleted rows. Export it, or compact it and pass only the "
                "newest base."
            )
