"""The rule file: strict JSON."""

import json
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from fastroc._output import PathLike, first_bytes
from fastroc._text import strict_dict
from fastroc.columns.order import comparator, flag_everything
from fastroc.errors import FastrocError, InputError
from fastroc.readers.names import Path, path_in
from fastroc.storage import migrations

_LARGEST_FILE = 1 << 20


class SavedRule(NamedTuple):
    """The fields of a `Rule`. A step is a model's name and a threshold."""

    steps: tuple[tuple[str | None, float | None], ...]
    probability: float | None
    fpr: float
    tpr: float
    lower: bool
    paths: Mapping[str, Path]
    precision: float

    def document(self) -> dict[str, Any]:
        """Return what the file holds."""
        steps: list[dict[str, Any]] = []
        for model, threshold in self.steps:
            steps.append({"model": model, "threshold": threshold})
            if model and model in self.paths and self.paths[model] != path_in(model):
                steps[-1]["path"] = self.paths[model]
        precision = {} if math.isnan(self.precision) else {"precision": self.precision}
        return strict_dict(
            {
                "format": migrations.RULE_FORMAT,
                "comparator": comparator(self.lower),
                "steps": steps,
                "probability": self.probability,
                "expected": {"fpr": self.fpr, "tpr": self.tpr, **precision},
            }
        )


def load(path: PathLike) -> SavedRule:
    """Read and verify a file."""
    try:
        text = first_bytes(path, _LARGEST_FILE)
        document = json.loads(text, parse_constant=_refuse, object_pairs_hook=_unique)
        version = document["format"]
        if type(version) is not int or version < 1:
            raise ValueError("it has no format version")
        migrations.refuse_newer(path, version, migrations.RULE_FORMAT)
        return _parsed(migrations.rule_document(document))
    except FastrocError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot read the rule {path}: {error.strerror}. Check the path."
        ) from error
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        cause = f"it lacks the key {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path} is damaged, or is not a rule file: {cause}. Restore it or save it again."
        ) from error


def _parsed(document: dict[str, Any]) -> SavedRule:
    if document["comparator"] not in (">=", "<="):
        raise ValueError("its comparator is not >= or <=")
    lower, probability = document["comparator"] == "<=", document["probability"]
    steps = tuple(_step(step["model"], step["threshold"], lower) for step in document["steps"])
    if len(steps) != (1 if probability is None else 2):
        raise ValueError("it needs one step, or two and a probability")
    if probability is not None:
        probability = _rate(probability, "probability")
    expected = document["expected"]
    fpr, tpr = (math.nan if expected[n] is None else _rate(expected[n], n) for n in ("fpr", "tpr"))
    paths = {step["model"]: _path(step["path"]) for step in document["steps"] if "path" in step}
    precision = _rate(expected["precision"], "precision") if "precision" in expected else math.nan
    return SavedRule(steps, probability, fpr, tpr, lower, paths, precision)


def _path(path: Any) -> Path:
    if type(path) is not list or not path or not set(map(type, path)) <= {str, int}:
        raise ValueError("a path is not a list of names and positions")
    return tuple(path)


def _step(model: Any, threshold: Any, lower: bool) -> tuple[str | None, float | None]:
    if threshold in ("inf", "-inf"):
        threshold = float(threshold)
    if type(threshold) not in (int, float, type(None)) or not isinstance(model, str | None):
        raise ValueError("a step is not a model's name and a threshold")
    if model is None and threshold not in (None, flag_everything(lower)):
        raise ValueError("a threshold has no model")
    return model, threshold


def _rate(value: Any, name: str) -> float:
    if type(value) not in (int, float) or not 0 <= value <= 1:
        raise ValueError(f"its {name} is not a number from 0 to 1")
    return float(value)


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key occurs twice")
    return dict(pairs)
