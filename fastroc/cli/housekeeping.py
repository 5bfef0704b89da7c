"""`fastroc merge` and `fastroc warmup`."""

import time

import click

import fastroc as fr
from fastroc import _text
from fastroc._output import exists
from fastroc._secrets import redacted
from fastroc.cli import options, printing
from fastroc.errors import warn


@click.command()
@click.option("--output", metavar="FILE", required=True, help="The .tally file to write.")
@options.shared
def merge(flags: options.Shared, output: str) -> None:
    """Merge saved tallies into the tally of all their rows. Each shard counts once."""
    from fastroc.api.storage import shards_of
    from fastroc.readers.listing import list_files
    from fastroc.results.base import repairs_of
    from fastroc.results.merging import merge_results
    from fastroc.results.shards import shards_in
    from fastroc.runtime.job import Job

    flags.refuse_for_tallies()
    flags.check_outputs(output, inputs_too=False)  # A running total may be merged into itself.
    job = Job(flags.engine())
    shards = shards_of(flags.paths, job)
    # Shards that it holds have been left out. That misses files with no id, or a new one.
    was_rerun = len(shards) < len(list_files(list(flags.paths), None))
    is_unsure = not all(map(shards_in, shards.values())) if was_rerun else flags.finds(output)
    if is_unsure and len(shards) > 1 and exists(output):
        warn(
            f"{output} is itself among the tallies found. If it came from the others, their rows "
            "now count twice. Keep the output elsewhere, or name it as an input if it is a total."
        )
    result = merge_results(shards, job)
    result.save(output)
    first = result if isinstance(result, fr.Curve) else max(result.values(), key=lambda c: c.rows)
    counts: dict[str, float] = {"rows": first.rows, "dropped": first.dropped}
    counts |= repairs_of(result)
    if isinstance(result, fr.Curve | fr.Evaluation):
        counts |= {"positives": first.positives, "negatives": first.negatives}
    else:
        counts["classes"] = len(result)
    if flags.as_json:
        printing.print_json({"output": redacted(output), **counts})
    else:
        printing.print_table([{"output": redacted(output), **counts}])


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print strict JSON.")
@click.option("--quiet", is_flag=True, help="Print nothing.")
def warmup(as_json: bool, quiet: bool) -> None:
    """Compile and cache the kernels that did not come ready for this machine."""
    from fastroc.jit.build import warm_up

    start = time.perf_counter()
    kernels = warm_up()
    folders, seconds = sorted({str(path.parent) for path in kernels}), time.perf_counter() - start
    if as_json:
        printing.print_json({"kernels": len(kernels), "folders": folders, "seconds": seconds})
    elif not quiet:
        size = _text.size(sum(path.stat().st_size for path in kernels))
        printing.say(
            f"{len(kernels)} kernels ({size}) are ready in {', '.join(folders)} ({seconds:.0f} s)."
        )
