"""The flags that commands share, and the API arguments that they stand for."""

import contextlib
import functools
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import click

import fastroc as fr
from fastroc._output import address_of, check_target, exists, protect
from fastroc._stores import Stores
from fastroc._text import listing, printable, quoted
from fastroc.errors import InputError, MachineError, MissingExtraError

if TYPE_CHECKING:
    from fastroc.folds.arguments import Costs

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_CONDITION = re.compile(r"\s*(.+?)\s*(==|!=|<=|>=|<|>|=)\s*(.+?)\s*", re.S)
_MEMBERSHIP = re.compile(r"\s*([^=<>]+?)\s+(in)\b\s*([^=<>]+?|[(\['\"].*?)\s*", re.S)
_READING = (
    "weight",
    "positive",
    "rest",
    "ignore",
    "lower",
    "where",
    "drop_missing",
    "format",
    "delimiter",
    "decimal",
    "encoding",
    "columns",
    "comment",
    "join",
    "on",
    "fill",
    "sql",
)


class _ColumnsNeeded(click.ClickException):
    exit_code = 2


class NumberOr(click.types.FloatParamType):
    """A number, or text that matches a pattern."""

    def __init__(self, pattern: str) -> None:
        self._pattern = pattern

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        """Leave such text as it is."""
        is_text = re.fullmatch(self._pattern, str(value))
        return value if is_text else super().convert(value, param, ctx)


def _all(*decorators: Decorator) -> Decorator:
    return lambda function: functools.reduce(lambda f, d: d(f), reversed(decorators), function)


def _only_once(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> str | None:
    if len(values) > 1:
        raise click.BadParameter("this command takes only one.")
    return values[0] if values else None


def column(flag: str, help: str, *, many: bool = False) -> Decorator:
    """An option that names a column. Click would silently keep the last of several."""
    return click.option(
        flag, metavar="COLUMN", multiple=True, callback=None if many else _only_once, help=help
    )


label = column("--label", "The true classes.")
scores = column("--score", "A model's scores. Repeat for several models.", many=True)
by = column("--by", "Also score each slice of this column. Can be repeated.", many=True)
value = column("--value", "What each positive is worth, such as an amount of money.")
min_positives = click.option(
    "--min-positives",
    type=click.IntRange(min=0),
    default=0,
    help="Set apart the slices with fewer positive rows.",
)
rule = click.option("--rule", metavar="FILE", help="Apply a rule that threshold has saved.")
plot = click.option("--plot", metavar="FILE", help="Draw a picture: .png, .svg or .pdf.")
report = click.option("--report", metavar="FILE", help="Write a self-contained HTML report.")

costs = _all(
    click.option("--cost-fp", type=float, help="The cost of a false positive.  [default: 1]"),
    click.option(
        "--cost-fn", type=NumberOr("value"), help="The cost of a miss, or 'value'.  [default: 1]"
    ),
    click.option("--prevalence", type=float, help="The share of positives in production."),
)

_SHARED = _all(
    column("--weight", "Sampling weights."),
    click.option("--positive", metavar="LABEL", help="The positive label, unless it is 1 or true."),
    click.option("--rest", is_flag=True, help="With --positive: every other label is negative."),
    click.option(
        "--ignore", metavar="LABELS", multiple=True, help="Leave these labels out: 255, or null."
    ),
    click.option("--lower", is_flag=True, help="Lower scores mean positive, as p-values do."),
    click.option(
        "--where",
        metavar="TEST",
        multiple=True,
        help="Keep matching rows: 'split == test', 'day in 1,2'.",
    ),
    click.option("--join", metavar="PATH", multiple=True, help="Add the columns of this data."),
    click.option(
        "--on", metavar="COLUMN", multiple=True, help="The key of --join. Can be repeated."
    ),
    click.option("--fill", metavar="COLUMN=VALUE", multiple=True, help="A value for its nulls."),
    click.option("--sql", metavar="QUERY", help="Score a DuckDB query, in place of PATH."),
    click.option("--drop-missing", is_flag=True, help="Drop and count rows with a null or NaN."),
    click.option("--format", metavar="NAME", help="parquet, arrow, csv, tsv, jsonl or npz."),
    click.option("--delimiter", metavar="CHAR", help="The delimiter of a text file, or 'tab'."),
    click.option("--decimal", metavar="MARK", help="The decimal mark of a text file: . or ,"),
    click.option("--encoding", metavar="NAME", help="The encoding of a text file."),
    click.option("--columns", metavar="A,B,C", help="Names for a text file without a header."),
    click.option("--comment", metavar="MARK", help="Skip the lines that start with this."),
    click.option("--threads", type=int, help="The most threads to use.  [default: all CPUs]"),
    click.option("--memory", metavar="SIZE", help="Spill past this, as in 2GB.  [default: half]"),
    click.option("--spill-dir", metavar="FOLDER", help="Where to spill."),
    click.option("--dask", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler."),
    click.option("--json", "as_json", is_flag=True, help="Print strict JSON."),
    click.option("--quiet", is_flag=True, help="Show no progress bar and no warnings."),
    click.argument("paths", metavar="PATH...", nargs=-1),
)


@dataclass(frozen=True)
class Shared:
    """The values of the shared flags."""

    paths: tuple[str, ...]
    weight: str | None
    positive: str | None
    rest: bool
    ignore: tuple[str, ...]
    lower: bool
    where: tuple[str, ...]
    join: tuple[str, ...]
    on: tuple[str, ...]
    fill: tuple[str, ...]
    sql: str | None
    drop_missing: bool
    format: str | None
    delimiter: str | None
    decimal: str | None
    encoding: str | None
    columns: str | None
    comment: str | None
    threads: int | None
    memory: str | None
    spill_dir: str | None
    dask: str | None
    as_json: bool
    quiet: bool

    def __post_init__(self) -> None:
        if bool(self.paths) == bool(self.sql):
            raise click.UsageError(
                "Give PATH or --sql, not both." if self.sql else "Missing argument 'PATH...'."
            )

    @functools.cached_property
    def source(self) -> "fr.Source":
        """The data to read."""
        text: Any = {"decimal": self.decimal, "encoding": self.encoding, "comment": self.comment}
        if any("=" not in pair for pair in self.fill):
            raise InputError("--fill takes a column and a value, as in --fill label=0.")
        return fr.Source(
            self._query() if self.sql else list(self.paths),
            format=self.format,
            where=[parse_condition(text) for text in self.where],
            delimiter=self.delimiter,
            columns=None if self.columns is None else parse_list(self.columns),
            join=fr.Source(list(self.join), **text) if self.join else None,
            on=[key for keys in self.on for key in parse_list(keys)] or None,
            fill={k.strip(): _unquoted(v.strip()) for k, v in (p.split("=", 1) for p in self.fill)},
            **({} if self.sql and self.join else text),
        )

    def _query(self) -> Any:
        from fastroc.readers.sql import SHARE, Query
        from fastroc.runtime.job import Job

        job = Job(fr.Engine(threads=self.threads, memory=self.memory, spill_dir=self.spill_dir))
        share = SHARE / 2 if self.join else SHARE
        query = Query(self.sql or "", job.allowance._replace(memory=int(job.memory * share)))
        click.get_current_context().call_on_close(query.database.close)
        return query

    def description(self, label: str | None) -> dict[str, str]:
        """Say what was scored, for a report. A query is not shown: it may hold a secret."""
        joined = self.join and f"{listing(self.join, 5)} on {', '.join(self.on)}"
        facts = {"Data": listing(self.paths, 5) or "A SQL query", "Joined to": joined}
        facts |= {"Label": label or "", "Weight": self.weight or "", "Fill": ", ".join(self.fill)}
        return {k: v for k, v in (facts | {"Where": " and ".join(self.where)}).items() if v}

    def engine(self) -> "fr.Engine":
        """Return the engine."""
        settings = {"threads": self.threads, "memory": self.memory, "spill_dir": self.spill_dir}
        client = (
            click.get_current_context().with_resource(_client(self.dask)) if self.dask else None
        )
        return fr.Engine(**settings, progress=not self.quiet, dask=client)  # type: ignore[arg-type]

    def reading(self, *, binary: bool = True, scored: bool = True) -> dict[str, Any]:
        """Return the keywords that every entry point takes."""
        if (self.positive is not None or self.rest) and not binary:
            raise InputError(
                "--positive and --rest are for binary labels. Name the classes with --classes."
            )
        if self.lower and not scored:
            raise InputError("--lower is for scores, not for hard predictions. Leave it out.")
        ignored = [label for text in self.ignore for label in parse_list(text)]
        return {
            "data": self.source,
            "weight": self.weight,
            "ignore": [None if label == "null" else label for label in ignored],
            "missing": "drop" if self.drop_missing else "raise",
            "engine": self.engine(),
            **({"positive": self.positive, "rest": self.rest} if binary else {}),
            **({"lower": self.lower} if scored else {}),
        }

    def require_value(
        self, value: str | None, costs: "Costs | None", asked: Sequence[str] = ()
    ) -> None:
        """Refuse, before any rows are read, costs and metrics that they could not give."""
        needs = ["--cost-fn value"] if costs and costs.by_value else []
        for need in needs + [text for text in asked if "value_recall" in text] if not value else ():
            raise InputError(f"{need} needs what each positive is worth. Add --value.")

    def require(self, **columns: Any) -> None:
        """Refuse to go on without these column flags, and list the columns to choose from."""
        absent = [f"--{name}" for name, value in columns.items() if not value]
        if not absent:
            return
        from fastroc.readers.files import describe_columns

        if self.sql:
            name, found = "The query", [(f.name, str(f.type)) for f in self.source.data.schema]
        else:
            name, found = describe_columns(self.source)
        if keys := self.source.on:
            other, more = describe_columns(self.source.join)
            name, found = f"{name} with {other}", found + [c for c in more if c[0] not in keys]
        rows = [(printable(column), printable(type_)[:70]) for column, type_ in found[:500]]
        width = min(max((len(column) for column, _ in rows), default=0), 40)
        lines = [f"  {column:{width}}  {type_}" for column, type_ in rows]
        lines += [f"  and {len(found) - 500:,} more"] * (len(found) > 500)
        raise _ColumnsNeeded(
            f"Name the columns with {' and '.join(absent)}. {printable(name)} has:\n"
            + "\n".join(lines)
        )

    def refuse_for_tallies(self, **others: Any) -> None:
        """Refuse flags that only rows could obey."""
        for name, value in ({name: getattr(self, name) for name in _READING} | others).items():
            if value:
                raise InputError(
                    f"--{name.replace('_', '-')} does not apply to a saved tally, which has only "
                    "counts per score. Leave it out, or score the rows themselves."
                )

    def check_outputs(self, *paths: str | None, inputs_too: bool = True) -> None:
        """Refuse, before any work, outputs that cannot be written or would destroy something."""
        if "-" in self.paths:
            protect(0)
        if self.sql:
            self.source  # noqa: B018  Reading the query protects the files that it names.
        targets = {check_target(path): path for path in paths if path is not None}
        if len(targets) < len(paths) - paths.count(None):
            raise InputError("Two outputs have the same path. Give each a name of its own.")
        for path in targets.values() if inputs_too else ():
            if self._reads(path):
                raise InputError(f"The output {path} is also an input. Write it somewhere else.")

    def finds(self, path: str) -> bool:
        """Say whether a file is an input only through a folder or glob."""
        named = {address_of(*Stores().locate(own)) for own in self.paths}
        return check_target(path) not in named and self._reads(path)

    def _reads(self, path: str) -> bool:
        from fastroc.readers.listing import list_files

        inputs = [own for own in (self.paths, self.join) if own and exists(path)]
        files = (file for own in inputs for file in list_files(list(own), None))
        return check_target(path) in {address_of(file.filesystem, file.path) for file in files}


def shared(command: Callable[..., None]) -> Callable[..., Any]:
    """Add the shared flags, and pass them to the command as its first argument."""

    @functools.wraps(command)
    def gather(**values: Any) -> None:
        flags = Shared(**{field.name: values.pop(field.name) for field in fields(Shared)})
        click.get_current_context().meta["quiet"] = flags.quiet
        command(flags, **values)

    return _SHARED(gather)


def parse_costs(
    cost_fp: float | None, cost_fn: float | str | None, prevalence: float | None
) -> "Costs | None":
    """Return the costs, or None if no cost flag was given."""
    from fastroc.folds.arguments import Costs

    if cost_fp is None and cost_fn is None and prevalence is None:
        return None
    return Costs(1 if cost_fp is None else cost_fp, 1 if cost_fn is None else cost_fn, prevalence)


def parse_condition(text: str) -> tuple[str, str, Any]:
    """Split a --where test. Values stay text, to be read as the column's type."""
    match = _MEMBERSHIP.fullmatch(text) or _CONDITION.fullmatch(text)
    if match is None or match[3][0] in "=<>" or match[1].endswith(" not"):
        raise InputError(
            f"Cannot read --where {quoted(text)}. Write a column, one of == != < <= > >= in, and a "
            "value, as in 'split == test' or 'country in DE,FR'."
        )
    name, op, value = _unquoted(match[1]), match[2].strip(), match[3]
    bare = re.sub(r"""(?<!\w)('[^']*'|"[^"]*")""", "x", value)
    if re.search(r"\s(or|\|\|?)\s.*(=|<|>|\sin\b)", bare, re.I):
        raise InputError(
            f"--where {quoted(text)} has an 'or', but every test must hold. For one column, list "
            "its values, as in 'country in DE,FR'. For several, filter the rows beforehand."
        )
    if re.search(r"\s(and|&&?)\s.*(=|<|>|\sin\b)", bare, re.I):
        raise InputError(f"--where {quoted(text)} has several tests. Give each its own --where.")
    if op != "in" and "," in bare:
        raise InputError(
            f"--where {quoted(text)} has a comma. List values with 'in', write numbers with a "
            "decimal point, or put the value in quotes."
        )
    if op == "in":
        return name, op, parse_list(value[1:-1] if value[0] + value[-1] in ("()", "[]") else value)
    return name, "==" if op == "=" else op, None if value == "null" else _unquoted(value)


def parse_list(text: str) -> list[str]:
    """Split comma-separated values. Quotes protect a comma."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters, lexer.escape = ",", True, "", ""
    lexer.quotes = "".join(mark for mark in "'\"" if re.search(rf"(^|,)\s*{mark}", text))
    try:
        return [item.strip() for item in lexer]
    except ValueError:
        raise InputError(f"A quote in {quoted(text)} is never closed.") from None


def check_pictures(plot: str | None, report: str | None = None) -> None:
    """Make sure, before any data is read, that pictures can be made."""
    if plot is not None:
        from fastroc.plot.style import picture_format

        picture_format(plot)
    if report is not None:
        import fastroc.report.page  # noqa: F401


def class_names(text: str | None) -> Sequence[Any] | None:
    """Read --classes, as numbers if all are."""
    from fastroc.columns.spellings import typed

    return None if text is None else typed(parse_list(text))


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"`" else text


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
