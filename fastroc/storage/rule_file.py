"""The rule file: strict JSON."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fastroc._output import PathLike, first_bytes, write_text
from fastroc._text import strict_dict
from fastroc.columns.order import comparator, flag_everything
from fastroc.errors import FastrocError, InputError
from fastroc.readers.names import Path, path_in
from fastroc.storage import migrations
from fastroc.storage.records import decoded, encoded

_LARGEST_FILE = 64 << 20


class Step(NamedTuple):
    """Flag a model's `score >= threshold`. With no model, None flags no row and -inf every row."""

    model: str | None
    threshold: float | None


@dataclass(frozen=True)
class SavedRule:
    """The fields of a `Rule` that a file holds. That class describes them."""

    steps: tuple[Step, ...]
    probability: float | None
    fpr: float
    tpr: float
    lower: bool = False
    paths: Mapping[str, Path] = field(default_factory=dict, compare=False)  # To models' scores.
    precision: float = field(default=math.nan, compare=False)
    weighted: bool = field(default=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Return what `save` writes."""
        steps: list[dict[str, Any]] = []
        for model, threshold in self.steps:
            steps.append({"model": model, "threshold": threshold})
            if model and model in self.paths and self.paths[model] != path_in(model):
                steps[-1]["path"] = self.paths[model]
        precision = {} if math.isnan(self.precision) else {"precision": self.precision}
        return strict_dict(
            {
                "format": migrations.RULE_FORMAT,
                **({"weighted": True} if self.weighted else {}),
                "comparator": comparator(self.lower),
                "steps": steps,
                "probability": self.probability,
                "expected": {"fpr": self.fpr, "tpr": self.tpr, **precision},
            }
        )


class SavedRuleSet(NamedTuple):
    """The fields of a `RuleSet`."""

    rules: Mapping[Any, SavedRule]
    by: Mapping[str, Path]
    overall: SavedRule | None
    truth: str | list[str] | None
    positive: Any
    expected: Mapping[str, float]

    def to_dict(self) -> dict[str, Any]:
        """Return what `save` writes."""
        found: dict[str, Any] = {"format": migrations.RULE_FORMAT, "kind": "rule_set"}
        if any(rule.weighted for rule in self.rules.values()):
            found["weighted"] = True
        if self.overall is None:
            found |= {"truth": self.truth, "positive": encoded(self.positive)}
            heads = [{"label": encoded(label)} for label in self.rules]
        else:
            found["by"] = [{"name": name, "path": path} for name, path in self.by.items()]
            found["overall"] = _entry(self.overall)
            heads = [{"slice": list(map(encoded, key))} for key in self.rules]
        rules = [head | _entry(rule) for head, rule in zip(heads, self.rules.values(), strict=True)]
        return strict_dict(found | {"expected": dict(self.expected), "rules": rules})


def save(document: dict[str, Any], path: PathLike) -> None:
    """Write the `to_dict` of a rule, or of a set of them."""
    write_text(path, json.dumps(document, indent=2, allow_nan=False) + "\n")


def load(path: PathLike) -> SavedRule | SavedRuleSet:
    """Read and verify a file."""
    try:
        text = first_bytes(path, _LARGEST_FILE)
        document = json.loads(text, parse_constant=_refuse, object_pairs_hook=_unique)
        version = document["format"]
        if type(version) is not int or version < 1:
            raise ValueError("it has no format version")
        migrations.refuse_newer(path, version, migrations.RULE_FORMAT)
        if type(weighted := document.get("weighted", False)) is not bool:
            raise ValueError("its key 'weighted' is not true or false")
        if document.get("kind") == "rule_set":
            return _parsed_set(document, weighted)
        return _parsed(migrations.rule_document(document), weighted)
    except FastrocError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot read the rule {path}: {error.strerror}. Check the path."
        ) from error
    except (ValueError, TypeError, KeyError, RecursionError, ArithmeticError) as error:
        cause = f"it lacks the key {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path} is damaged, or is not a rule file: {cause}. Restore it or save it again."
        ) from error


def _parsed(document: dict[str, Any], weighted: bool) -> SavedRule:
    if document["comparator"] not in (">=", "<="):
        raise ValueError("its comparator is not >= or <=")
    lower, probability = document["comparator"] == "<=", document["probability"]
    steps = tuple(_step(step["model"], step["threshold"], lower) for step in document["steps"])
    if len(steps) != (1 if probability is None else 2):
        raise ValueError("it needs one step, or two and a probability")
    if probability is not None:
        probability = _rate(probability, "probability")
    expected = document["expected"]
    fpr, tpr = _rate_or_nan(expected, "fpr"), _rate_or_nan(expected, "tpr")
    paths = {step["model"]: _path(step["path"]) for step in document["steps"] if "path" in step}
    precision = _rate(expected["precision"], "precision") if "precision" in expected else math.nan
    return SavedRule(steps, probability, fpr, tpr, lower, paths, precision, weighted)


def _entry(rule: SavedRule) -> dict[str, Any]:
    of_the_file = ("format", "weighted")
    return {name: value for name, value in rule.to_dict().items() if name not in of_the_file}


def _parsed_set(document: dict[str, Any], weighted: bool) -> SavedRuleSet:
    by = {str(column["name"]): _path(column["path"]) for column in document.get("by", ())}
    entries = document["rules"]
    keys = [tuple(map(decoded, e["slice"])) if by else decoded(e["label"]) for e in entries]
    rules = {key: _parsed(entry, weighted) for key, entry in zip(keys, entries, strict=True)}
    if not rules or len(rules) < len(keys) or (by and {len(key) for key in keys} != {len(by)}):
        raise ValueError("it needs one rule for each of some labels or slices")
    overall = _parsed(document["overall"], weighted) if by else None
    every = [*rules.values(), *([overall] if overall else [])]
    if any(rule.probability is not None or rule.lower != every[0].lower for rule in every):
        raise ValueError("its rules are not single thresholds with one comparator")
    if by and len({rule.steps[0].model for rule in every}) > 1:
        raise ValueError("its rules are for several models")
    truth = document.get("truth")
    if not isinstance(truth, str | None) and list(map(type, truth)) != [str] * len(rules):
        raise ValueError("its truth is not a column, or one for each label")
    expected = {n: _rate_or_nan(document["expected"], n) for n in ("fpr", "tpr", "precision")}
    return SavedRuleSet(rules, by, overall, truth, decoded(document.get("positive", 1)), expected)


def _path(path: Any) -> Path:
    if type(path) is not list or not path or not set(map(type, path)) <= {str, int}:
        raise ValueError("a path is not a list of names and positions")
    return tuple(path)


def _step(model: Any, threshold: Any, lower: bool) -> Step:
    if threshold in ("inf", "-inf"):
        threshold = float(threshold)
    if type(threshold) not in (int, float, type(None)) or not isinstance(model, str | None):
        raise ValueError("a step is not a model's name and a threshold")
    if model is None and threshold not in (None, flag_everything(lower)):
        raise ValueError("a threshold has no model")
    return Step(model, threshold)


def _rate(value: Any, name: str) -> float:
    if type(value) not in (int, float) or not 0 <= value <= 1:
        raise ValueError(f"its {name} is not a number from 0 to 1")
    return float(value)


def _rate_or_nan(expected: dict[str, Any], name: str) -> float:
    return math.nan if expected[name] is None else _rate(expected[name], name)


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key occurs twice")
    return dict(pairs)
