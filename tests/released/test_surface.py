"""A program written against any release keeps working: the surface may only grow."""

import copy
import inspect
import json

import pytest

from tests.helpers import ROOT
from tests.released import surface

REQUIRED = repr(inspect.Parameter.empty)


@pytest.fixture(params=sorted(ROOT.glob("tests/data/surface-*.json")), ids=lambda path: path.stem)
def released(request):
    return json.loads(request.param.read_text())


def losses(old, new, path=""):
    """Yield what `old` has and `new` lacks or has changed."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key in new:
                yield from losses(value, new[key], f"{path}/{key}")
            else:
                yield f"{path}/{key} is gone"
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for k, pair in enumerate(zip(old, new, strict=True)):
            yield from losses(*pair, f"{path}/{k}")
    elif type(old) is not type(new) or new != (
        pytest.approx(old, rel=1e-9) if isinstance(old, float) else old
    ):
        yield f"{path} was {old!r} and is {new!r}"


def calls(entry):
    """Key parameters by name, with their position where callers can rely on it."""
    if isinstance(entry, dict):
        return {key: calls(value) for key, value in entry.items()}
    if not isinstance(entry, list):
        return entry
    needed = [p["name"] for p in entry if p["default"] == REQUIRED and "VAR" not in p["kind"]]
    return {"(required)": needed} | {
        p["name"]: p | ({"position": k} if "POSITIONAL" in p["kind"] else {})
        for k, p in enumerate(entry)
    }


def test_signatures(released):
    assert not list(losses(calls(released["signatures"]), calls(surface.signatures())))


def test_flags(released):
    flags = surface.flags()
    for command, old in released["flags"].items():
        for name in (name for name in old if old[name]["required"] and name in flags[command]):
            flags[command][name]["required"] = True  # It is no loss if one becomes optional.
    assert not list(losses(released["flags"], flags))
    for command, old in released["flags"].items():
        assert not [
            flag for flag in flags[command].keys() - old if flags[command][flag]["required"]
        ]


def test_json_of_every_command(released):
    assert {line.split()[0] for line in released["documents"]} == set(released["flags"]) - {
        "warmup"
    }
    assert not list(losses(released["documents"], surface.documents(released["documents"])))


@pytest.mark.parametrize(
    "change",
    [
        lambda call: call.pop(),
        lambda call: call.reverse(),
        lambda call: call[-1].update(default="1"),
        lambda call: call.append({"name": "new", "kind": "KEYWORD_ONLY", "default": REQUIRED}),
    ],
)
def test_a_break_would_be_noticed(released, change):
    old = released["signatures"]["fastroc.curve"]
    new = copy.deepcopy(old)
    change(new["call"])
    assert list(losses(calls(old), calls(new)))
