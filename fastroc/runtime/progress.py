"""A progress bar on standard error, when that is a terminal."""

import contextlib
import sys
from collections.abc import Callable, Iterator

from fastroc.runtime.config import Engine


@contextlib.contextmanager
def progress(engine: Engine, what: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances the bar by some rows. Without a total, the bar pulses."""
    if not (engine.progress and sys.stderr is not None and sys.stderr.isatty()):
        yield lambda rows: None
        return
    from rich import progress as bars
    from rich.console import Console

    rows = bars.TextColumn("{task.completed:,.0f} rows" if what == "Reading" else "")
    columns = (bars.TextColumn(what), bars.BarColumn(), rows, bars.TimeElapsedColumn())
    console = Console(stderr=True)
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(what, total=total)
        yield lambda rows: bar.advance(task, rows)
