"""`Rule`: a decision that can be saved and applied."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastroc import _text
from fastroc._output import PathLike
from fastroc.columns.order import ScoreOrder, comparator
from fastroc.errors import InputError
from fastroc.folds.arguments import whole
from fastroc.readers.names import UNNAMED, path_in
from fastroc.readers.new_scores import checked_scores
from fastroc.storage import rule_file
from fastroc.storage.rule_file import Step as Step


class Expecting:
    """The rates that a rule, or a set of them, had on the rows that it was chosen on."""

    fpr: float
    tpr: float
    precision: float
    weighted: bool

    @property
    def expected(self) -> dict[str, float]:
        """The rates that it expects, by name."""
        known = {} if math.isnan(self.precision) else {"precision": self.precision}
        return {"tpr": self.tpr, "fpr": self.fpr, **known}

    def expectation(self) -> str:
        """Put those into words."""
        *others, last = (f"{name} {_text.rate(rate)}" for name, rate in self.expected.items())
        return f"It expected {', '.join(others)} and {last}."

    def sentence(self) -> str:
        """Put what it does into words."""
        raise NotImplementedError


@dataclass(frozen=True, repr=False)
class Rule(rule_file.SavedRule, Expecting):
    """One threshold, or a random choice per row between two.

    Attributes:
        steps: The (model, threshold) pairs.
        probability: The chance that a row gets the second step; None if there is only one.
        fpr: The expected false positive rate.
        tpr: The expected true positive rate.
        lower: Whether it flags `score <= threshold` instead.
        precision: The expected precision. It is NaN in a rule that was saved without one.
        weighted: Whether it was chosen on weighted rows. It is then judged only on such rows.
    """

    flaw: str | None = field(default=None, compare=False)  # Why it must not be shipped.

    @property
    def models(self) -> list[str]:
        """The models whose scores it needs."""
        return list(dict.fromkeys(model for model, _ in self.steps if model is not None))

    def predict(self, scores: Any, *, seed: int | None = None) -> NDArray[np.bool_]:
        """Return which scores are flagged, in their own shape.

        Args:
            scores: An array, an image or a single score. If the rule uses two models, a mapping
                from name to those.
            seed: Makes a mixture's random choices repeatable.
        """
        columns, shape = checked_scores(self._by_model(scores))
        flags = []
        for model, threshold in self.steps:
            column = columns.get(model, columns[None])
            flags.append(ScoreOrder(column.dtype, self.lower).flags(column, threshold))
        if self.probability is not None:
            random = np.random.default_rng(None if seed is None else whole("seed", seed, 0))
            takes_second = random.random(len(flags[0])) < self.probability
            flags = [np.where(takes_second, flags[1], flags[0])]
        return flags[0].reshape(shape)[()]

    def to_sql(self, dialect: str | None = None, *, column: str | None = None) -> str:
        """Return a SQL condition that flags the same rows. A null or NaN is not flagged.

        Args:
            dialect: "duckdb", "sqlite", "postgres", "mysql", "spark", "bigquery", "snowflake" or
                "trino". Without one, the condition is one that all of them read alike.
            column: Replaces the score's name. Double quotes around it keep it whole.
        """
        from fastroc.results.decisions import sql

        self.require_sound()
        sql.check_dialect(dialect)
        if self.probability is not None:
            raise InputError(
                "A mixture chooses at random for each row, and standard SQL has no random numbers. "
                "Use predict, or choose one threshold."
            )
        ((model, threshold),) = self.steps
        if model is None or threshold is None:
            return "1 = 0" if threshold is None else "1 = 1"
        path = self.paths.get(model, path_in(model)) if column is None else sql.path_of(column)
        return sql.flagging(path, threshold, self.lower, dialect)

    def save(self, path: PathLike) -> None:
        """Write the rule as strict, versioned JSON."""
        self.require_sound()
        rule_file.save(self.to_dict(), path)

    @classmethod
    def load(cls, path: PathLike) -> "Rule":
        """Read a rule that `save` wrote."""
        saved = rule_file.load(path)
        if isinstance(saved, rule_file.SavedRuleSet):
            raise InputError(f"{path} holds several rules. Open it with RuleSet.load.")
        return cls.of_saved(saved)

    @classmethod
    def of_saved(cls, saved: rule_file.SavedRule) -> "Rule":
        """Make one of what a file holds."""
        return cls(**vars(saved))

    def matched(self, names: Sequence[str], *, columns: bool = False) -> dict[str | None, str]:
        """Return, for the model of each step, the name that it has among these.

        A lone model of arrays has no name, so it can be any; a column cannot. The ends of a hull,
        whose model is None, need only the labels.
        """
        models = self.models
        if len(models) == 1 and list(names) == [UNNAMED] and not columns:
            return dict.fromkeys([None, *models], names[0])
        if lacking := [model for model in models if model not in names]:
            raise InputError(
                f"The rule needs the scores of {_text.listing(lacking)}, and this data is scored "
                f"by {_text.listing(names)}. Score the rule's own columns, or rename the model in "
                "its file."
            )
        return {None: (models or names)[0], **{model: model for model in models}}

    def sentence(self) -> str:
        """Put it into words."""
        words = []
        for model, threshold in self.steps:
            if threshold is None:
                words.append("flag nothing")
            elif model is None:
                words.append("flag everything")
            else:
                words.append(f"flag {model} {comparator(self.lower)} {threshold!r}")
        if self.probability is None:
            return words[0]
        return f"with probability {self.probability!r} {words[1]}, otherwise {words[0]}"

    def __repr__(self) -> str:
        rates = f"fpr={_text.rate(self.fpr)}, tpr={_text.rate(self.tpr)}"
        return f"Rule({_text.printable(self.sentence())}; {rates})"

    def require_sound(self) -> None:
        """Refuse a rule that must not be shipped."""
        if self.flaw is not None:
            raise InputError(self.flaw)

    def _by_model(self, scores: Any) -> dict[str | None, Any]:
        """Return the scores of each model that it needs. A lone array has the key None."""
        models = self.models
        if isinstance(scores, Mapping) or hasattr(scores, "columns"):
            keys = getattr(scores, "column_names", getattr(scores, "columns", scores))
            names = {str(key): key for key in keys}
            if not names or any(model not in names for model in models):
                raise InputError(
                    f"The rule needs the scores of {_text.listing(models) or 'any model'}, but "
                    f"was given {_text.listing(names) or 'none'}."
                )
            return {model: scores[names[model]] for model in models or list(names)[:1]}
        if len(models) > 1:
            raise InputError(
                f"This rule mixes the models {_text.listing(models)}. Pass a mapping from each "
                "name to its scores."
            )
        return {None: scores}
