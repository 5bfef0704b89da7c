"""What `fastroc eval --baseline` and `fastroc scan` print."""

import itertools
from collections.abc import Sequence

from fastroc import _text
from fastroc.results.review import Contrast, Review
from fastroc.results.scan import Scan
from fastroc.results.table import Name, Table
from fastroc.terminal.lines import Lines, independence, lost_rows

_NAMED_SLICES = 3
_SCANNED_IN_WORDS, _SCANNED_IN_TABLE = 5, 10


def verdicts(review: Review) -> Lines:
    """Say in words how each candidate does against the baseline."""
    for model, group in itertools.groupby(review.contrasts, lambda contrast: contrast.model):
        contrasts = list(group)
        overall = [one for one in contrasts if not one.slice]
        yield f"{model} against {review.baseline}: {_overall(overall)}."
        if in_slices := [one for one in contrasts if one.slice]:
            yield f"  {_in_slices(in_slices)}"


def differences(review: Review) -> Lines:
    """Lay out every test."""
    is_sliced = any(one.slice for one in review.contrasts)
    rows = []
    for one in review.contrasts:
        place = {"slice": Name(_text.slice_of(one.slice))} if is_sliced else {}
        test = one.test
        verdict = f"no test: {test.why_untested}" if test.why_untested else one.verdict
        rows.append(
            {
                "score": one.model,
                **place,
                "metric": Name(test.metric),
                "difference": test.estimate,
                "p": _text.p_value(test.p_value),
                "p adjusted": _text.p_value(one.p_adjusted),
                "verdict": Name(verdict),
            }
        )
    yield Table(rows, f"Less {review.baseline}, with {100 * review.level:g}% intervals:")
    if (tests := sum(not one.test.why_untested for one in review.contrasts)) > 1:
        yield f"The verdicts are adjusted for {tests:,} tests. The intervals are not."


def scan(found: Scan) -> Lines:
    """Name the weak slices, and lay out the first that were tried."""
    lead, *weak = found.sentences(_SCANNED_IN_WORDS)
    yield lead
    yield from (f"  {sentence}" for sentence in weak)
    if why := found.why_unjudged():
        yield why
    rows = found.overview().rows[: max(len(found.weak), _SCANNED_IN_TABLE)]
    title = f"From the most surely weak, with {100 * found.level:g}% intervals:"
    yield Table(rows, title)
    if len(rows) < len(found.slices):
        yield f"These are {len(rows)} of {len(found.slices):,} slices; --json has them all."
    yield independence(found.is_clustered)
    yield from lost_rows(found.row_counts)


def _overall(contrasts: Sequence[Contrast]) -> str:
    words = {"worse": "worse on", "better": "better on", "unclear": "no clear difference in"}
    metrics: dict[str, list[str]] = {lead: [] for lead in (*words.values(), "no test of")}
    for one in contrasts:
        lead = "no test of" if one.test.why_untested else words[one.verdict]
        metrics[lead].append(one.test.metric)
    return "; ".join(f"{lead} {', '.join(names)}" for lead, names in metrics.items() if names)


def _in_slices(contrasts: Sequence[Contrast]) -> str:
    """Name the slices where it is most surely worse, and count the others."""
    places: dict[str, dict[str, list[str]]] = {"worse": {}, "better": {}}
    for one in sorted((c for c in contrasts if c.verdict in places), key=lambda c: c.p_adjusted):
        places[one.verdict].setdefault(_text.slice_of(one.slice), []).append(one.test.metric)
    every = {_text.slice_of(one.slice) for one in contrasts}
    untested = every - {_text.slice_of(one.slice) for one in contrasts if not one.test.why_untested}
    named = [f"{place} ({', '.join(metrics)})" for place, metrics in places["worse"].items()]
    if len(named) > _NAMED_SLICES:
        named[_NAMED_SLICES:] = [f"and {len(named) - _NAMED_SLICES:,} more"]
    worse = f"Worse in {'; '.join(named)}." if named else "Clearly worse in no slice."
    counted = f"Better on some metric in {len(places['better']):,} of {len(every):,} slices."
    return f"{worse} {counted}" + (f" No test in {len(untested):,}." if untested else "")
