"""The one-file HTML report."""

from typing import Any

from fastroc._output import PathLike


def write_report(result: Any, path: PathLike) -> None:
    """Write a self-contained HTML page of at most 2 MB, which makes no network request.

    `result` is a `Curve`, an `Evaluation` or other mapping of curves, a `Multiclass` or a
    `Multilabel`. This needs the `plot` extra.
    """
    from fastroc.report.page import write_page

    write_page(result, path, {}, None, 0.95)
