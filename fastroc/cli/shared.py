"""The flags that every command has, and the arguments of the API that they stand for."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import click

import fastroc as fr
from fastroc._output import picture_format
from fastroc._text import listing, printable, quoted
from fastroc.cli.options import ONE_COLUMN, Command
from fastroc.cli.parsing import parse_condition, parse_fills, parse_list, parse_lists
from fastroc.errors import InputError, MachineError, MissingExtraError

_MOST_COLUMNS_LISTED = 500


class Flag(click.Option):
    """A flag that stands for the keyword of its name.

    `parse` turns what was typed into the keyword's value. `elsewhere` ends the error of a command
    that has no use for the flag.
    """

    def __init__(
        self,
        *names: str,
        help: str,
        parse: Callable[[Any], Any] | None = None,
        elsewhere: str = "does not apply here. Leave it out",
        **settings: Any,
    ) -> None:
        super().__init__(names, help=help, **settings)
        self.parse, self.elsewhere = parse, elsewhere


_BINARY = "is for binary labels. Name the classes with --classes"


def _ignored(texts: Sequence[str]) -> list[str | None]:
    return [None if label == "null" else label for label in parse_lists(texts)]


# fmt: off
# Keywords of the entry points: the fields of `Inputs`, but for `data` and `value`.
_INPUTS = [
    Flag("--weight", help="Sampling weights.", **ONE_COLUMN),
    Flag("--cluster", help="Ids, such as users, whose rows are not independent.",
         elsewhere="is for intervals, which this command does not give. Leave it out",
         **ONE_COLUMN),
    Flag("--positive", help="The positive label, unless it is 1 or true.",
         metavar="LABEL", elsewhere=_BINARY),
    Flag("--rest", help="With --positive: every other label is negative.",
         is_flag=True, elsewhere=_BINARY),
    Flag("--ignore", help="Leave these labels out: 255, or null.",
         metavar="LABELS", multiple=True, parse=_ignored),
    Flag("--lower", help="Lower scores mean positive, as p-values do.",
         is_flag=True, elsewhere="is for scores, not for hard predictions. Leave it out"),
    Flag("--drop-missing", "missing", help="Drop and count rows with a null or NaN.",
         is_flag=True, parse=lambda _: "drop"),
]
# Keywords of `Source`. Those for text apply to the joined files too.
_SOURCE = [
    Flag("--where", help="Keep matching rows: 'split == test', 'day in 1,2'.",
         metavar="TEST", multiple=True, parse=lambda tests: list(map(parse_condition, tests))),
    Flag("--join", help="Add the columns of this data.", metavar="PATH", multiple=True, parse=list),
    Flag("--on", help="The key of --join, or id=txn_id. Can be repeated.",
         metavar="COLUMN", multiple=True, parse=parse_lists),
    Flag("--fill", help="A value for its nulls.",
         metavar="COLUMN=VALUE", multiple=True, parse=parse_fills),
    Flag("--format", help="parquet, arrow, csv, tsv, jsonl or npz.", metavar="NAME"),
    Flag("--delimiter", help="The delimiter of a text file, or 'tab'.", metavar="CHAR"),
    Flag("--columns", help="Names for a text file without a header.",
         metavar="A,B,C", parse=parse_list),
]
_TEXT = [
    Flag("--decimal", help="The decimal mark of a text file: . or ,", metavar="MARK"),
    Flag("--encoding", help="The encoding of a text file.", metavar="NAME"),
    Flag("--comment", help="Skip the lines that start with this.", metavar="MARK"),
]
_SQL = Flag("--sql", help="Score a DuckDB query, in place of PATH.", metavar="QUERY")
# Keywords of `Engine`.
_MACHINE = [
    Flag("--threads", help="The most threads to use.  [default: all CPUs]", type=int),
    Flag("--memory", help="Spill past this, as in 2GB.  [default: half]", metavar="SIZE"),
    Flag("--spill-dir", help="Where to spill.", metavar="FOLDER"),
]
_OTHERS = [
    Flag("--dask", help="Run on the Dask cluster with this scheduler.", metavar="ADDRESS"),
    Flag("--json", help="Print strict JSON.", is_flag=True),
    Flag("--quiet", help="Show no progress bar and no warnings.", is_flag=True),
]
# fmt: on
_FOR_ROWS = [*_INPUTS, *_SOURCE, _SQL, *_TEXT]
_ALL = [*_FOR_ROWS, *_MACHINE, *_OTHERS]


class _ColumnsNeeded(click.ClickException):
    exit_code = 2


class Shared:
    """The paths, and in `given` what was typed for each shared flag that was given, by keyword."""

    def __init__(self, paths: Sequence[str], given: dict[str, Any]) -> None:
        self.paths, self.given = list(paths), given
        for name in ("sql", "dask"):  # As from a shell variable that is not set.
            if given.get(name) == "":
                del given[name]
        if paths and "sql" in given:
            raise click.UsageError("Give PATH or --sql, not both.")
        if not paths and "sql" not in given:
            raise click.UsageError("Missing argument 'PATH...'.")

    @functools.cached_property
    def source(self) -> "fr.Source":
        """The data to read."""
        options, text = self._keywords(_SOURCE), self._keywords(_TEXT)
        if "join" in options:
            options["join"] = fr.Source(options["join"], **text)
        if self.paths:
            return fr.Source(self.paths, **options, **text)
        engine = fr.Engine(**self._keywords(_MACHINE))
        query = fr.query(self.given["sql"], engine=engine, joined="join" in options)
        click.get_current_context().call_on_close(query.close)
        return fr.Source(query, **options, **({} if "join" in options else text))

    @functools.cached_property
    def engine(self) -> "fr.Engine":
        """The threads, memory and cluster to use."""
        client = None
        if "dask" in self.given:
            client = click.get_current_context().with_resource(_client(self.given["dask"]))
        return fr.Engine(
            **self._keywords(_MACHINE), progress="quiet" not in self.given, dask=client
        )

    @property
    def are_tallies(self) -> bool:
        """Whether the paths name saved tallies."""
        return bool(self.paths) and fr.is_tally(self.paths)

    def call(self, entry_point: Callable[..., Any], *columns: Any, **more: Any) -> Any:
        """Call an entry point on the data, with the keywords that the flags stand for."""
        inputs = self._keywords(_INPUTS)
        self.refuse(*inputs.keys() - inspect.signature(entry_point).parameters.keys())
        return entry_point(*columns, data=self.source, engine=self.engine, **inputs | more)

    def refuse(self, *names: str) -> None:
        """Refuse any of these flags, which the command has no use for."""
        for flag in _INPUTS:
            if flag.name in names and flag.name in self.given:
                raise InputError(f"{flag.opts[0]} {flag.elsewhere}.")

    def refuse_for_tallies(self, **others: Any) -> None:
        """Refuse the flags that only rows could obey: shared ones, and `others` that are set."""
        flags = [flag.opts[0] for flag in _FOR_ROWS if flag.name in self.given]
        flags += [f"--{name}" for name, value in others.items() if value]
        if flags:
            raise InputError(
                f"{flags[0]} does not apply to a saved tally, which has only counts per score. "
                "Leave it out, or score the rows themselves."
            )

    def require(self, **columns: Any) -> None:
        """Refuse to go on without these column flags, and list the columns to choose from."""
        absent = [f"--{name}" for name, value in columns.items() if not value]
        if not absent:
            return
        name, found = fr.columns_of(self.source)
        shown = [
            (printable(column), printable(kind)[:70])
            for column, kind in found[:_MOST_COLUMNS_LISTED]
        ]
        width = min(max((len(column) for column, _ in shown), default=0), 40)
        lines = [f"Name the columns with {' and '.join(absent)}. {printable(name)} has:"]
        lines += [f"  {column:{width}}  {kind}" for column, kind in shown]
        if len(found) > len(shown):
            lines.append(f"  and {len(found) - len(shown):,} more")
        raise _ColumnsNeeded("\n".join(lines))

    def check_outputs(
        self,
        *outputs: str | None,
        plot: str | None = None,
        report: str | None = None,
        inputs: Sequence[str | None] = (),
    ) -> None:
        """Refuse, before any work, outputs that cannot be made or would destroy something.

        `inputs` are files that are read beside the data.
        """
        paths = [path for path in (*outputs, plot, report) if path is not None]
        if not paths:
            return
        if "sql" in self.given:
            self.source  # noqa: B018  Reading the query protects the files that it names.
        fr.check_outputs(paths, [*self.paths, *self.given.get("join", ()), *filter(None, inputs)])
        if plot is not None:
            picture_format(plot)
            fr.plot  # noqa: B018  It fails now, before any work, if its extra is missing.
        if report is not None:
            fr.write_report  # noqa: B018

    def description(self, label: str | None) -> dict[str, str]:
        """Say what was scored, for a report. A query is not shown: it may hold a secret."""
        given = self.given
        joined = None
        if "join" in given:
            joined = f"{listing(given['join'], 5)} on {', '.join(given['on'])}"
        facts = {
            "Data": listing(self.paths, 5) or "A SQL query",
            "Joined to": joined,
            "Label": label,
            "Weight": given.get("weight"),
            "Clusters": given.get("cluster"),
            "Fill": ", ".join(given.get("fill", ())),
            "Where": " and ".join(given.get("where", ())),
        }
        return {name: fact for name, fact in facts.items() if fact}

    def _keywords(self, flags: Sequence[Flag]) -> dict[str, Any]:
        keywords = {}
        for flag in flags:
            if flag.name in self.given:
                typed = self.given[flag.name]
                keywords[flag.name] = flag.parse(typed) if flag.parse else typed
        return keywords


def shared(function: Command) -> Command:
    """Add the paths and the shared flags to a command, as its first argument."""

    @functools.wraps(function)
    def gather(paths: Sequence[str], **values: Any) -> None:
        typed = {str(flag.name): values.pop(str(flag.name)) for flag in _ALL}
        given = {
            name: value
            for name, value in typed.items()
            if not (value is None or value is False or value == ())
        }
        click.get_current_context().meta["quiet"] = "quiet" in given
        function(Shared(paths, given), **values)

    # Click takes a function's parameters from here, last first.
    vars(gather)["__click_params__"] = [
        click.Argument(["paths"], metavar="PATH...", nargs=-1),
        *reversed(_ALL),
    ]
    return gather


@contextlib.contextmanager
def _client(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise MissingExtraError("--dask needs Dask", "dask") from None
    try:
        client = Client(address, set_as_default=False)
    except ValueError as error:
        raise InputError(
            f"--dask {quoted(address)} is not like tcp://host:8786: {error}"
        ) from error
    except OSError as error:
        raise MachineError(f"No Dask scheduler answers at {address}. Is it running?") from error
    with client:
        yield client
