"""Print results and warnings."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import click

import fastroc as fr
from fastroc import _text
from fastroc.cli.shared import Shared
from fastroc.errors import warn_undefined


def show(flags: Shared, result: Any, **options: Any) -> None:
    """Print a result as tables or, with --json, as JSON."""
    if "json" in flags.given:
        print_json(result.to_dict(**options))
    else:
        click.echo(fr.summary(result, bold=True, **options))


def print_json(summary: Mapping[str, Any]) -> None:
    """Print a summary as a versioned JSON document."""
    click.echo(json.dumps(_text.document(dict(summary)), allow_nan=False))


def warn(notes: Iterable[str]) -> None:
    """Print warnings on standard error, unless --quiet was given."""
    for note in notes:
        warn_undefined(note)
