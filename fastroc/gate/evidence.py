"""`Evidence`: the curves that a gate judges, gathered for all the rows and for each slice."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fastroc._text import listing
from fastroc.columns.counts import RowCounts
from fastroc.columns.slices import SliceKey, by_columns, sorted_keys
from fastroc.errors import InputError
from fastroc.results.applying_rules import in_each_part
from fastroc.results.curve import Curve
from fastroc.results.decisions.confusion import Confusion
from fastroc.results.decisions.rule import Rule
from fastroc.results.decisions.rule_set import RuleSet
from fastroc.results.differences import have_same_rows, require_comparable
from fastroc.results.evaluation import Evaluation
from fastroc.results.ranking import possible_positives


class Evidence(NamedTuple):
    """What a gate has of all the rows, or of a slice."""

    curve: Curve
    baseline: Curve | None
    under_rule: Confusion | None

    @property
    def curves(self) -> list[Curve]:
        """Every curve that it has."""
        return [self.curve] if self.baseline is None else [self.curve, self.baseline]

    @property
    def is_paired(self) -> bool:
        """Whether the baseline has the same rows. If not, its own count as independent of them."""
        return self.baseline is not None and have_same_rows(self.curve, self.baseline)

    @property
    def positives(self) -> int:
        """The most positive rows that it has had: a slice that has shrunk is not a small one."""
        return max(map(possible_positives, self.curves))


class Roles(NamedTuple):
    """Some curves, and which of their models plays each role in a gate."""

    curves: Evaluation
    score: str
    baseline: str | None
    rule_models: Mapping[str | None, str]  # As from `Rule.matched`.


def gather(
    roles: Roles, rule: Rule | RuleSet | None, earlier: Mapping[SliceKey, Curve]
) -> dict[SliceKey, Evidence]:
    """Return the evidence under each slice's key. `earlier` is a baseline of other rows."""
    under_rule = in_each_part(rule, roles.curves, roles.rule_models) if rule else {}
    found = {}
    for key, part in roles.curves.parts.items():
        baseline = earlier.get(key) if roles.baseline is None else part[roles.baseline]
        found[key] = Evidence(part[roles.score], baseline, under_rule.get(key))
    whole = found[()].curve
    if earlier:
        require_comparable(whole, earlier[()])
        # This refuses slices of two types, none of which would find its baseline.
        sorted_keys(filter(None, {*found, *earlier}), by_columns(roles.curves.by))
    for key, before in earlier.items():
        if key not in found:  # A slice that has vanished is an outage, and must not pass unseen.
            empty = whole.tally.emptied()
            gone = Curve(empty, whole.name, whole.positive, RowCounts(), before.scope)
            found[key] = Evidence(gone, before, gone.at(None) if rule else None)
    return found


def baseline_by_slice(baseline: Evaluation, model: str, by: Sequence[str]) -> dict[SliceKey, Curve]:
    """Return the curves of a baseline that has rows of its own: its only model's, or `model`'s."""
    if len(baseline) == 1:
        (model,) = baseline
    if not by:
        return {(): baseline[model]}
    if sorted(by) != sorted(baseline.by):
        raise InputError(
            f"The baseline is sliced by {listing(baseline.by) or 'nothing'}, and the rows to check "
            f"by {listing(by)}. Save both with the same slices (--save-all), or neither."
        )
    order = [baseline.by.index(name) for name in by]
    slices = {tuple(key[k] for k in order): part[model] for key, part in baseline.slices.items()}
    return slices | {(): baseline[model]}
