"""`Rule`: a decision that can be saved and applied. docs/file-formats.md defines its file."""

import json
import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastroc import _text
from fastroc._output import PathLike, first_bytes, write_text
from fastroc._public import public
from fastroc.columns.order import ScoreOrder
from fastroc.errors import FastrocError, InputError
from fastroc.folds.arguments import whole
from fastroc.results.new_scores import checked_scores

FORMAT_VERSION = 2

_COMPARATORS = (">=", "<=")  # The second needs version 2.
_LARGEST_FILE = 1 << 20


@public
class Step(NamedTuple):
    """Flag a model's `score >= threshold`. With no model, None flags no row and -inf every row."""

    model: str | None
    threshold: float | None

    @classmethod
    def of(cls, point: Any) -> "Step":
        """Return an operating point's step. In a rule, a model's name is always text."""
        return cls(None if point.model is None else str(point.model), point.threshold)


@public
@dataclass(frozen=True, repr=False)
class Rule:
    """One threshold, or a random choice per row between two.

    Attributes:
        steps: The (model, threshold) pairs.
        probability: The chance that a row gets the second step; None if there is only one.
        fpr: The expected false positive rate.
        tpr: The expected true positive rate.
        lower: Whether it flags `score <= threshold` instead.
    """

    steps: tuple[Step, ...]
    probability: float | None
    fpr: float
    tpr: float
    lower: bool = False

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
            flags = [np.where(random.random(len(flags[0])) < self.probability, *flags[::-1])]
        return flags[0].reshape(shape)[()]

    def to_sql(self) -> str:
        """Return a SQL condition that flags the same rows, with the model as a quoted column name.

        A null is not flagged. Some databases rank NaN above every number.
        """
        if self.probability is not None:
            raise InputError(
                "A mixture chooses at random for each row, and standard SQL has no random numbers. "
                "Use predict, or choose one threshold."
            )
        ((model, threshold),) = self.steps
        if model is None or threshold is None:
            return "1 = 0" if threshold is None else "1 = 1"
        return _sql('"' + model.replace('"', '""') + '"', threshold, self.lower)

    def save(self, path: PathLike) -> None:
        """Write the rule as strict, versioned JSON."""
        write_text(path, json.dumps(self.to_dict(), indent=2, allow_nan=False) + "\n")

    @classmethod
    def load(cls, path: PathLike) -> "Rule":
        """Read a rule that `save` wrote."""
        try:
            text = first_bytes(path, _LARGEST_FILE)
        except FastrocError:
            raise
        except OSError as error:
            raise InputError(
                f"Cannot read the rule {path}: {error.strerror}. Check the path."
            ) from error
        try:
            document = json.loads(text, parse_constant=_refuse, object_pairs_hook=_unique)
            version = document["format"]
            if type(version) is not int or version < 1:
                raise ValueError("it has no format version")
            if version <= FORMAT_VERSION:
                return _parsed(document)
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            cause = f"it lacks the key {error}" if isinstance(error, KeyError) else error
            raise InputError(
                f"{path} is damaged, or is not a rule file: {cause}. Restore it or save it again."
            ) from error
        raise InputError(
            f"{path} has format version {version}, which is newer than the version "
            f"{FORMAT_VERSION} that this fastroc reads. Upgrade fastroc."
        )

    def __repr__(self) -> str:
        return f"Rule({sentence(self)}; fpr={_text.rate(self.fpr)}, tpr={_text.rate(self.tpr)})"

    def to_dict(self) -> dict[str, Any]:
        """Return what `save` writes."""
        return _text.strict_dict(
            {
                "format": 1 + self.lower,
                "comparator": _COMPARATORS[self.lower],
                "steps": [step._asdict() for step in self.steps],
                "probability": self.probability,
                "expected": {"fpr": self.fpr, "tpr": self.tpr},
            }
        )

    def _by_model(self, scores: Any) -> dict[str | None, Any]:
        """Return the scores of each model that it needs. A lone array has the key None."""
        models = models_of(self)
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


def models_of(rule: Rule) -> list[str]:
    """Return the models whose scores a rule needs."""
    return list(dict.fromkeys(model for model, _ in rule.steps if model is not None))


def _sql(column: str, threshold: float, lower: bool) -> str:
    """A rule does not know its column's type, so this must be exact for all of them."""
    sign = _COMPARATORS[lower]
    if abs(threshold) > sys.float_info.max:  # SQL has no infinite literal.
        edge = -sys.float_info.max if lower else sys.float_info.max
        is_all = (threshold > 0) == lower
        return f"{column} IS NOT NULL" if is_all else f"{column} {sign[0]} {edge:.17e}"
    # An exponent makes a literal a double. With fewer digits, SQLite may misread the last bit.
    as_double, as_integer = f"{column} {sign} {threshold:.17e}", f"{column} {sign} {int(threshold)}"
    if threshold != int(threshold) or abs(threshold) > 2**64:
        return as_double
    if abs(threshold) <= 2**24 or float(threshold) != threshold:
        return as_integer
    return (
        f"({as_integer} AND {as_double})"  # Each rounds one kind of column, and lets too much by.
    )


def sentence(rule: Rule) -> str:
    """Put a rule into words."""
    words = [
        "flag nothing" if threshold is None
        else "flag everything" if model is None
        else f"flag {model} {_COMPARATORS[rule.lower]} {threshold!r}"
        for model, threshold in rule.steps
    ]  # fmt: skip
    if rule.probability is None:
        return words[0]
    return f"with probability {rule.probability!r} {words[1]}, otherwise {words[0]}"


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key occurs twice")
    return dict(pairs)


def _rate(value: Any, name: str) -> float:
    if type(value) not in (int, float) or not 0 <= value <= 1:
        raise ValueError(f"its {name} is not a number from 0 to 1")
    return float(value)


def _parsed(document: dict[str, Any]) -> Rule:
    known = _COMPARATORS[: document["format"]]
    if document["comparator"] not in known:
        raise ValueError(f"its comparator is not {' or '.join(known)}")
    steps, lower = [], document["comparator"] == "<="
    for step in document["steps"]:
        model, threshold = step["model"], step["threshold"]
        if threshold in ("inf", "-inf"):
            threshold = float(threshold)
        if type(threshold) not in (int, float, type(None)) or not isinstance(model, str | None):
            raise ValueError("a step is not a model's name and a threshold")
        if model is None and threshold not in (None, math.inf if lower else -math.inf):
            raise ValueError("a threshold has no model")
        steps.append(Step(model, threshold))
    mixed = document["probability"] is not None
    if len(steps) != 1 + mixed:
        raise ValueError("it needs one step, or two and a probability")
    rates = {name: document["expected"][name] for name in ("fpr", "tpr")}
    fpr, tpr = (math.nan if v is None else _rate(v, name) for name, v in rates.items())
    return Rule(
        tuple(steps),
        _rate(document["probability"], "probability") if mixed else None,
        fpr,
        tpr,
        lower,
    )
