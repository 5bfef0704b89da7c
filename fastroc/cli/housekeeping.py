"""`fastroc merge` and `fastroc warmup`."""

import time
from collections.abc import Sequence

import click

import fastroc as fr
from fastroc import _text
from fastroc._secrets import redacted
from fastroc.cli import options
from fastroc.cli.printing import print_json
from fastroc.cli.shared import Shared, shared


@click.command()
@click.option("--output", metavar="FILE", required=True, help="The .tally file to write.")
@click.option("--name", metavar="MODEL", help="Pool curves of different names under this one.")
@options.columns("--score", "Merge only this model. Can be repeated.")
@shared
def merge(flags: Shared, output: str, name: str | None, score: Sequence[str]) -> None:
    """Merge saved tallies into the tally of all their rows. Each shard counts once."""
    flags.refuse_for_tallies()
    fr.check_outputs([output])  # It may be an input: a running total is merged into itself.
    result = fr.merge(flags.paths, name=name, models=score, output=output, engine=flags.engine)
    first = result if isinstance(result, fr.Curve) else result.first
    row = {"output": redacted(output), **first.row_counts.to_dict()}
    if isinstance(result, fr.Curve | fr.Evaluation):
        row |= {"positives": first.positives, "negatives": first.negatives}
    else:
        row["classes"] = len(result)
    if "json" in flags.given:
        print_json(row)
    else:
        cells = {
            name: cell if isinstance(cell, str) else _text.mass(cell) for name, cell in row.items()
        }
        click.echo(fr.summary([cells], bold=True))


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print strict JSON.")
@click.option("--quiet", is_flag=True, help="Print nothing.")
def warmup(as_json: bool, quiet: bool) -> None:
    """Compile and cache the kernels that did not come ready for this machine."""
    start = time.perf_counter()
    kernels = fr.warmup()
    folders = sorted({str(path.parent) for path in kernels})
    seconds = time.perf_counter() - start
    if as_json:
        print_json({"kernels": len(kernels), "folders": folders, "seconds": seconds})
    elif not quiet:
        size = _text.size(sum(path.stat().st_size for path in kernels))
        places = _text.printable(", ".join(folders))
        click.echo(f"{len(kernels)} kernels ({size}) are ready in {places} ({seconds:.0f} s).")
