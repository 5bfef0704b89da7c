"""The `fastroc` command: its subcommands, and how errors become exit codes."""

import os
import sys
import traceback
import warnings
from typing import Any

import click

from fastroc import __version__
from fastroc._platform import is_broken_pipe
from fastroc._secrets import redacted
from fastroc._text import printable
from fastroc.cli import classes, comparing, evaluating, housekeeping, scanning, thresholds
from fastroc.errors import FastrocError, MachineError

_BAD_INPUT, _MACHINE_FAULT = 2, 3
_INTERRUPTED, _BROKEN_PIPE = 130, 141  # As a shell reports SIGINT and SIGPIPE.


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        def show(message: Warning | str, *_: Any, **__: Any) -> None:
            if not ctx.meta.get("quiet"):
                click.echo(f"Warning: {printable(message)}", err=True)

        try:
            with warnings.catch_warnings():
                warnings.simplefilter("default", UserWarning)
                warnings.showwarning = show
                return super().invoke(ctx)
        except KeyboardInterrupt:
            message, code = "Interrupted.", _INTERRUPTED
        except MemoryError:
            message, code = "Out of memory. Set a smaller --memory, to spill.", _MACHINE_FAULT
        except FastrocError as error:
            message = str(error)
            code = _MACHINE_FAULT if isinstance(error, MachineError) else _BAD_INPUT
        except OSError as error:
            # What is still buffered for a full or closed stdout would fail again at exit.
            if sys.stdout is sys.__stdout__:
                os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            if is_broken_pipe(error):  # Exit code 1 would read as a failed check.
                ctx.exit(_BROKEN_PIPE)
            message, code = str(error), _MACHINE_FAULT
        except click.ClickException as error:
            vars(error)["message"] = redacted(error.message)
            raise
        except click.exceptions.Exit:
            raise
        except Exception:  # Python would exit with 1, which is for a failed check.
            click.echo(redacted(traceback.format_exc()), err=True, nl=False)
            message, code = "This is a fault in fastroc or its installation.", _MACHINE_FAULT
        click.echo(f"Error: {printable(redacted(message))}", err=True)
        ctx.exit(code)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="fastroc", message="%(prog)s %(version)s")
def main() -> None:
    """Exact ROC and PR curves, AUC and thresholds for dumps of any size.

    \b
        fastroc eval predictions/ --label label --score score

    Exit codes: 0 success, 1 a failed check, 2 bad input or usage, 3 a fault of the machine,
    of a store or of fastroc.
    """


for _command in (
    evaluating.evaluate,
    thresholds.threshold,
    comparing.compare,
    scanning.scan,
    comparing.check,
    classes.confusion,
    classes.multiclass,
    classes.multilabel,
    classes.multioutput,
    housekeeping.merge,
    housekeeping.warmup,
):
    main.add_command(_command)
