"""Describe the public surface. At a release: `python -m tests.released.surface`."""

import inspect
import json
import os
import tempfile
from pathlib import Path

import fastroc as fr
from fastroc.cli.main import main
from tests.helpers import ROOT, cli_json, write_parquet

# Only entry points make these, from arguments that are not public.
MADE_BY_US = {
    *("Curve", "Evaluation", "GroupedAuc", "Hull", "Verdict", "Sweep"),
    *("Multiclass", "Multilabel", "ConfusionMatrix", "Multioutput"),
}

FRAUD = "data/synthetic_fraud.parquet --label label --score new_model"
DIGITS = "data/digits.parquet --label label"
SMALL = "small.parquet --label y --score s"

# They run in this order, in a folder that has the samples.
COMMANDS = [
    f"eval {FRAUD} --save a.tally",
    f"eval {FRAUD} --score old_model --by country --group user_id --weight weight --level 0.9",
    f"eval {FRAUD} --metric ks --metric recall@fpr=0.01 --cost-fn 20 --prevalence 0.01",
    f"eval {SMALL} --by k --drop-missing --group k --level 0.95",
    "eval a.tally",
    f"threshold {FRAUD} --value amount --cost-fn value --max-fpr 0.01 --level 0.9 --output r.json",
    f"eval {FRAUD} --rule r.json --by time:month --sort brier --min-positives 99 --fill label=0",
    "check a.tally --baseline a.tally --rule r.json --require delta.auc.low>-1 --require fpr<1",
    "merge a.tally --output b.tally",
    f"threshold {FRAUD} --best f1",
    f"threshold {FRAUD} --score old_model --cost-fn 5 --where country==NA",
    f"threshold {FRAUD} --max-fpr 0.01 --mix",
    f"compare {FRAUD} --baseline old_model --cluster user_id",
    f"compare {SMALL} --baseline z --drop-missing",
    f"check {FRAUD} --baseline old_model --by country --min-positives 100 "
    "--require delta.auc.low>=0 --require auc.low>0.5 --require delta.ks>0 --require dropped<=0",
    "check b.tally --require auc>0.9",
    f"confusion {FRAUD} --threshold 0.2",
    "confusion small.parquet --label y --predicted z",
    "confusion small.parquet --label y --predicted z --classes 0,1,2",
    f"multiclass {DIGITS} --score probability",
    f"multiclass {DIGITS} --predicted predicted",
    "multilabel small.parquet --label tags --score p --classes a,b,c --threshold 0.5,0.7,0.1",
    f"multioutput {DIGITS} --predicted predicted",
]


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [
        {"name": p.name, "kind": p.kind.name, "default": repr(p.default)}
        for p in found
        if p.name != "self" and not p.name.startswith("_")
    ]


def members(kind):
    names = {*dir(kind), *getattr(kind, "__dataclass_fields__", ())}
    kept = names - {name for name in names if name.startswith("_")} - set(dir(BaseException))
    kept |= names & {"__enter__", "__getitem__", "__iter__", "__len__"}
    methods = {name: getattr(kind, name, None) for name in sorted(kept)}
    return {
        name: parameters(method) if inspect.isfunction(method) or inspect.ismethod(method) else None
        for name, method in methods.items()
    }


def returned_types():
    """The types that results hand out, and that `fastroc` does not export by name."""
    curve = fr.curve([0, 1], [0.25, 0.75])
    return {
        "counts()": type(curve.counts()),
        "roc()": type(curve.roc()),
        "pr()": type(curve.pr()),
        "a vertex": type(curve.hull().vertices[0]),
        "a step": type(curve.best().rule.steps[0]),
        "Multilabel.at()": type(fr.multilabel([[0, 1], [1, 0]], [[0, 1], [1, 0]]).at(1)),
    }


def signatures():
    found = {name: {"members": members(kind)} for name, kind in returned_types().items()}
    for module in (fr, fr.metrics, fr.plot):
        for name in module.__all__:
            thing, entry = getattr(module, name), {}
            if inspect.isclass(thing):
                bases = [base.__name__ for base in thing.__mro__]
                entry["members"] = members(thing)
                entry["is"] = {
                    base.__name__: None
                    for base in thing.__mro__
                    if base.__name__ in fr.__all__ or not base.__module__.startswith("fastroc")
                    if base.__name__ != "Generic"
                }
                if name not in MADE_BY_US and "BaseException" not in bases:
                    entry["call"] = parameters(thing)
            else:
                entry["call"] = parameters(thing)
            found[f"{module.__name__}.{name}"] = entry
    return found


def flags():
    keys = ("is_flag", "multiple", "required", "default", "nargs")
    return {
        name: {
            flag: {"type": info["type"]["name"], **{key: info.get(key) for key in keys}}
            for info in (option.to_info_dict() for option in command.params)
            for flag in info["opts"]
        }
        for name, command in main.commands.items()
    }


def documents(commands):
    before = os.getcwd()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "data").symlink_to(ROOT / "data")
        write_parquet(
            Path(folder, "small.parquet"),
            y=[1, 0, 0, 1],
            z=[0, 0, 0, 0],
            s=[float("inf"), 1, 2, None],
            k=list("aabb"),
            tags=[["a"], ["b"], [], ["a", "b"]],
            p=[[0.9, 0.6, 0], [0.2, 0.7, 0], [0.1, 0.1, 0], [0.15, 0.8, 0.5]],
        )
        os.chdir(folder)
        try:
            return {command: cli_json(*command.split()) for command in commands}
        finally:
            os.chdir(before)


if __name__ == "__main__":
    surface = {"signatures": signatures(), "flags": flags(), "documents": documents(COMMANDS)}
    parts = [
        f"{json.dumps(title)}: {{\n"
        + ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
        + "\n}"
        for title, entries in surface.items()
    ]
    with (ROOT / f"tests/data/surface-{fr.__version__}.json").open("x") as file:
        file.write("{\n" + ",\n".join(parts) + "\n}\n")
