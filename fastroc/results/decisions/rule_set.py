"""`RuleSet`: a threshold for each label, or for each slice of one model."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from fastroc import _text
from fastroc._output import PathLike
from fastroc.columns.decoders import Scores
from fastroc.columns.keyed_flags import KeyedFlags, flagged_score
from fastroc.errors import InputError
from fastroc.readers.names import UNNAMED, Path
from fastroc.readers.new_scores import scores_in
from fastroc.results.base import MOST_SHOWN, Keyed, Shown, slice_cell, sliced_by
from fastroc.results.decisions.rule import Expecting, Rule
from fastroc.results.table import Name, Table
from fastroc.runtime.job import Job
from fastroc.storage import rule_file


class RuleSet(Keyed[Any, Rule], Expecting, Shown):
    """A mapping from label, or from slice, to `Rule`. Make one with `best`.

    Attributes:
        by: The names of the slice columns, or nothing for a set of labels.
        overall: For slices: the rule of any slice that it has not seen.
        truth: For labels: the column that they were read from, or that of each, if it is known.
        positive: For labels: the value that marks one as true.
        fpr: With `tpr` and `precision`, what it expects of all its decisions together.
        weighted: As in `Rule`.
    """

    _noun = "rule for"

    def __init__(
        self,
        rules: Mapping[Any, Rule],
        expected: Mapping[str, float],
        *,
        by: Mapping[str, Path] | None = None,
        overall: Rule | None = None,
        truth: str | list[str] | None = None,
        positive: Any = 1,
    ) -> None:
        self._items, self._paths = dict(rules), dict(by or {})
        self.by, self.overall = tuple(self._paths), overall
        self.truth, self.positive, self.lower = truth, positive, self.first.lower
        self.fpr, self.tpr = expected["fpr"], expected["tpr"]
        self.precision = expected.get("precision", math.nan)
        self.weighted = self.first.weighted

    @property
    def models(self) -> list[str]:
        """The columns of scores that it needs: one, or that of each label."""
        if self.overall is not None:
            return self.overall.models
        columns = ((label, rule.models[0]) for label, rule in self.items())
        return [str(label) if column == UNNAMED else column for label, column in columns]

    def predict(self, data: Any) -> Any:
        """Return which rows are flagged: an array or, for labels, a dict with one for each.

        `data` is a frame or a mapping that has the scores and any slice columns. Labels that were
        scored from a matrix can be given one again.
        """
        allowance = Job(None).allowance
        if self.by:
            flags = self.flags_of(self.models[0], self.by)
            (found,) = scores_in(data, [flags], flags.keys, allowance)
            return found == flagged_score(self.lower)
        if not hasattr(data, "columns") and getattr(data, "shape", ())[1:] == (len(self),):
            columns = [data[:, k] for k in range(len(self))]
        else:
            data = {str(key): data[key] for key in data} if isinstance(data, Mapping) else data
            columns = scores_in(data, list(map(Scores, self.models)), [], allowance)
        pairs = zip(self.items(), columns, strict=True)
        return {label: rule.predict(scores) for (label, rule), scores in pairs}

    def to_sql(self, dialect: str | None = None) -> Any:
        """Return SQL that flags the same rows: one `CASE` or, for labels, a dict of conditions.

        `dialect` is as in `Rule.to_sql`.
        """
        from fastroc.results.decisions import sql

        if self.overall is None:
            return {
                label: rule.to_sql(dialect, column=None if [name] == rule.models else f'"{name}"')
                for (label, rule), name in zip(self.items(), self.models, strict=True)
            }
        otherwise = self.overall.to_sql(dialect)
        conditions = sql.slice_conditions(self._paths, list(self), dialect)
        cases = (
            f"WHEN {test} THEN {self[key].to_sql(dialect)}" for key, test in conditions.items()
        )
        return f"CASE {' '.join(cases)} ELSE {otherwise} END" if conditions else otherwise

    def save(self, path: PathLike) -> None:
        """Write all the rules to one file of strict, versioned JSON."""
        for key, rule in self.items():
            if rule.flaw is not None:
                raise InputError(f"For {self.name_of(key)}: {rule.flaw}")
        rule_file.save(self.to_dict(), path)

    @classmethod
    def load(cls, path: PathLike) -> "RuleSet":
        """Read a rule set that `save` wrote."""
        if not isinstance(found := load_rule(path), RuleSet):
            raise InputError(f"{path} holds a single rule. Open it with Rule.load.")
        return found

    def to_dict(self) -> dict[str, Any]:
        """Return what `save` writes."""
        expected = {"fpr": self.fpr, "tpr": self.tpr, "precision": self.precision}
        return rule_file.SavedRuleSet(
            self, self._paths, self.overall, self.truth, self.positive, expected
        ).to_dict()

    def multilabel_arguments(self, labels: Any = None) -> dict[str, Any]:
        """Return the arguments with which `fastroc.multilabel` reads these labels' columns."""
        if self.by:
            raise InputError("This rule set is for slices of one model. Score that with evaluate.")
        if (labels := labels or self.truth) is None:
            raise InputError(
                "This rule set does not know its labels' columns. Name them (--label)."
            )
        if labels == self.truth and isinstance(labels, list):
            labels = dict(zip(self, labels, strict=True))
        scores = dict(zip(self, self.models, strict=True))
        found = {"labels": labels, "scores": scores, "classes": list(self), "lower": self.lower}
        return found if self.positive == 1 else found | {"positive": self.positive}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, RuleSet):
            return False
        return self.by == other.by and self.overall == other.overall and super().__eq__(other)

    def __repr__(self) -> str:
        size = _text.plural(len(self), "label")
        if self.by:
            size = sliced_by(self.by, len(self)).removeprefix(", ")
        lines = (
            f"{self.name_of(key)}: {rule!r}" for key, rule in itertools.islice(self.items(), 10)
        )
        return "\n  ".join([f"RuleSet({size})", *map(_text.printable, lines)])

    # What the rest of fastroc asks of a rule set.

    def matched(self, names: Sequence[str], *, columns: bool = False) -> dict[str | None, str]:
        """As `Rule.matched`, for the one model of its slices."""
        if self.overall is None:
            raise InputError("This rule set is for several labels. Score them with multilabel.")
        return self.overall.matched(names, columns=columns)

    def flags_of(self, score: Any, by: Sequence[Any]) -> KeyedFlags:
        """Return the decoder that applies it to a column of scores, given its slice columns."""
        assert self.overall is not None
        thresholds = {key: rule.steps[0].threshold for key, rule in self.items()}
        return KeyedFlags(score, by, thresholds, self.overall.steps[0].threshold, self.lower)

    def name_of(self, key: Any) -> str:
        """Name a label or a slice in a message."""
        return _text.slice_name(self.by, key) if self.by else f"the label {_text.quoted(key)}"

    def cells_of(self, key: Any) -> dict[str, Any]:
        """Name a label or a slice in a table, with its rule."""
        head = {"slice": slice_cell(self.by, key)} if self.by else {"label": Name(key)}
        return head | {"rule": Name(self[key].sentence())}

    def sentence(self) -> str:
        """Put it into words."""
        each = f"slice of {', '.join(self.by)}" if self.by else "label"
        return f"a threshold for each {each}"

    def overview(self) -> Table:
        """Return the first rules, and what they expect."""
        shown = itertools.islice(self.items(), MOST_SHOWN + 1)
        return Table([self.cells_of(key) | {"tpr": r.tpr, "fpr": r.fpr} for key, r in shown])


def load_rule(path: PathLike) -> Rule | RuleSet:
    """Read a file that `Rule.save` or `RuleSet.save` wrote, whichever it is."""
    saved = rule_file.load(path)
    if isinstance(saved, rule_file.SavedRule):
        return Rule.of_saved(saved)
    return RuleSet(
        {key: Rule.of_saved(rule) for key, rule in saved.rules.items()},
        saved.expected,
        by=saved.by,
        overall=None if saved.overall is None else Rule.of_saved(saved.overall),
        truth=saved.truth,
        positive=saved.positive,
    )


def checked_rule(rule: Any) -> Rule | RuleSet:
    """Refuse anything but a rule or a set of them."""
    if not isinstance(rule, Rule | RuleSet):
        raise InputError(
            f"rule must be a fastroc.Rule or RuleSet, not {_text.quoted(rule)}. Use load_rule."
        )
    return rule
