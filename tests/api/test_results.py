"""What every result can do: become plain values, be pickled and be copied."""

import copy
import io
import json
import os
import pickle
import weakref
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from sklearn import metrics

import fastroc as fr
from tests.helpers import (
    DIGITS,
    FRAUD,
    assert_close,
    classes_sample,
    cli,
    cli_json,
    needs_posix,
    python,
    sample,
    shrunk,
)

pytestmark = pytest.mark.filterwarnings("ignore::fastroc.errors.UndefinedMetricWarning")

Y, S, W = sample(300)
S[0], W = np.inf, W / 7
K, P, TAGS = classes_sample(300)
BY = np.where(np.arange(300) < 1, "lone", np.array(["a", "b"])[K % 2])


def accumulated(accumulator, labels, scores):
    for picked in (slice(0, 100), slice(100, 300)):
        accumulator.update(labels[picked], scores[picked], W[picked])
        accumulator.result()
    return accumulator


RESULTS = {
    "curve": lambda: fr.curve(Y, S, weight=W),
    "counts": lambda: fr.curve(Y, S).counts(),
    "roc": lambda: fr.curve(Y, S).roc(),
    "pr": lambda: fr.curve(Y, S).pr(),
    "interval": lambda: fr.curve(Y, S).bootstrap("auc", replicates=5),
    "point": lambda: fr.curve(Y, S).at(None),
    "confusion": lambda: fr.confusion(Y, S > 2),
    "hull": lambda: fr.evaluate(Y, {"a": S, "b": P[:, 0]}).hull(),
    "vertex": lambda: fr.curve(Y, S).hull().vertices[1],
    "mixture": lambda: fr.curve(Y, S).hull().mixture(fpr=0.2),
    "rule": lambda: fr.curve(Y, S).best().rule,
    "evaluation": lambda: fr.evaluate(Y, {"a": S, "b": K}, by=BY, weight=W),
    "comparison": lambda: fr.compare(Y, S, P[:, 0], by=BY, cluster=K),
    "grouped": lambda: fr.grouped_auc(Y, S, K.astype(str), by=BY),
    "verdict": lambda: fr.check(Y, S, "auc.low > 0.5", by=BY),
    "multiclass": lambda: fr.multiclass(K, P, weight=W),
    "multilabel": lambda: fr.multilabel(TAGS, P, weight=W),
    "decisions": lambda: fr.multilabel(TAGS, P).at(0.5),
    "matrix": lambda: fr.confusion_matrix(K, P.argmax(1)),
    "multioutput": lambda: fr.multioutput(TAGS, P > 0.5),
    "accumulated classes": lambda: accumulated(fr.MulticlassAccumulator(3), K, P).result(),
    "accumulated labels": lambda: accumulated(fr.MultilabelAccumulator(3), TAGS, P).result(),
}


class OnlyPublic(pickle.Unpickler):
    def find_class(self, module, name):
        assert not module.startswith("fastroc."), f"{module}.{name}"
        return super().find_class(module, name)


def unpickled(thing):
    return pickle.loads(pickle.dumps(thing))


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_is_plain_values_and_survives_pickles_and_copies(name):
    with shrunk(batch=64, slab=16, spill=True):
        result = RESULTS[name]()
    result.to_dict()  # An accumulator's layers are merged by now, which can move a last bit.
    expected = result.to_dict()
    assert json.loads(json.dumps(expected, allow_nan=False)) == expected
    for other in (unpickled(result), copy.copy(result), copy.deepcopy(result)):
        assert (type(other), repr(other)) == (type(result), repr(result))
        assert_close(other.to_dict(), expected)
        if hasattr(result, "table"):
            assert other.table() == result.table()


@pytest.mark.parametrize(
    ("make", "labels", "scores"),
    [
        (fr.Accumulator, Y, S),
        (lambda: fr.MulticlassAccumulator(3), K, P),
        (lambda: fr.MultilabelAccumulator(3), TAGS, P),
    ],
)
def test_an_accumulators_pickle_names_only_public_classes(make, labels, scores):
    accumulator = accumulated(make(), labels, scores)
    restored = OnlyPublic(io.BytesIO(pickle.dumps(accumulator))).load()
    assert_close(restored.result().to_dict(), accumulator.result().to_dict())
    assert repr(unpickled(make())) == repr(make())


def test_to_dict_is_what_the_command_prints():
    fraud, digits = {"data": FRAUD}, {"data": DIGITS}
    new = [FRAUD, "--label", "label", "--score", "new_model"]
    both, curve = (
        [*new, "--baseline", "old_model", "--by", "country"],
        fr.curve("label", "new_model", **fraud),
    )
    ten = [DIGITS, "--label", "label", "--predicted", "predicted"]
    gate = fr.check(
        "label", "new_model", "delta.auc.low > 0", baseline="old_model", by="country", **fraud
    )
    for result, command in (
        (
            fr.evaluate("label", "new_model", by="country", **fraud),
            ["eval", *new, "--by", "country"],
        ),
        (fr.compare("label", "new_model", "old_model", by="country", **fraud), ["compare", *both]),
        (gate, ["check", *both, "--require", "delta.auc.low > 0"]),
        (curve.best(), ["threshold", *new]),
        (
            fr.confusion("label", "predicted", positive=3, rest=True, **digits),
            ["confusion", *ten, "--positive", 3, "--rest"],
        ),
        (
            fr.multiclass("label", "probability", **digits),
            ["multiclass", *ten[:3], "--score", "probability"],
        ),
        (fr.confusion_matrix("label", "predicted", **digits), ["multiclass", *ten]),
        (fr.multioutput("label", "predicted", **digits), ["multioutput", *ten]),
    ):
        assert_close(result.to_dict(), cli_json(*command))
    (printed,) = cli_json("eval", *new, "--group", "user_id")["results"]
    grouped = fr.grouped_auc("label", "new_model", "user_id", **fraud).to_dict()
    assert printed.pop("grouped_auc").items() <= grouped.items()
    assert_close(curve.to_dict(), printed)


def test_a_result_holds_no_more_of_its_input_than_it_needs():
    labels, scores, _ = sample(200_000, digits=1)
    ids, (truth, chances, _) = np.arange(200_000) % 2, classes_sample(200_000)
    for result in (
        fr.grouped_auc(labels, scores, ids),
        fr.compare(labels, scores, -scores, cluster=ids, by=ids),
        fr.check(labels, scores, "auc > 0", by=ids),
        fr.multiclass(truth, chances.round()),
        fr.confusion_matrix(truth, truth),
    ):
        assert len(pickle.dumps(result)) < 5000
    alive, accumulator = weakref.ref(ids), fr.Accumulator()
    accumulator.update(ids, scores)
    results = fr.grouped_auc(labels, scores, ids), fr.evaluate(labels, scores, by=ids)
    del ids
    assert alive() is None and results[0].groups_used == 2


def test_a_copy_outlives_the_curve_and_a_closed_one_pickles():
    curve = fr.curve(Y, S)
    other = copy.copy(curve)
    curve.close()
    assert other.auc() == fr.curve(Y, S).auc() and repr(unpickled(curve)) == repr(curve)


def test_replacing_a_field_of_a_point_keeps_what_its_intervals_need():
    point = fr.curve(Y, S, weight=W).best()
    assert replace(point).interval("recall") == point.interval("recall")
    by_hand = fr.Confusion(**point.counts)
    assert by_hand.interval("recall") != point.interval("recall")


def test_the_curves_of_a_pickled_result_share_one_budget():
    result = unpickled(fr.evaluate(Y, S, by=K, engine=fr.Engine(memory="70MB", threads=3)))
    (job,) = {models["score"].tally.job for models in (result, *result.slices.values())}
    assert (job.memory, job.engine.threads) == (70_000_000, 3)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@needs_posix
def test_curves_from_other_processes_stay_other_models():
    code = "import fastroc, pickle; pickle.dump(fastroc.curve([0, 1], [0, 1]), open(1, 'wb'))"
    curves = [pickle.loads(python(code).stdout) for _ in range(2)]
    read, write = os.pipe()
    if not (child := os.fork()):
        os.write(write, pickle.dumps(fr.curve([0, 1], [0, 1])))
        os._exit(0)
    os.waitpid(child, 0)
    forked = [fr.curve([0, 1], [0, 1]), pickle.loads(os.read(read, 1 << 16))]

    def models(a, b):
        return [step.model for step in fr.mix(a.at(1), b.at(0), 0.5).rule.steps]

    assert models(*curves) == models(*forked) == ["left", "right"]
    assert models(curves[0], unpickled(curves[0])) == ["score", "score"]


def test_by_gives_each_slice_the_result_of_its_own_rows():
    with pytest.warns(fr.UndefinedMetricWarning, match="by=lone"):
        compared = fr.compare(Y, S, P[:, 0], by=BY, cluster=np.arange(300) // 3, weight=W)
    grouped = fr.grouped_auc(Y, S, K // 2, by=BY, weighting="pairs")
    assert list(compared.slices) == list(grouped.slices) == [("a",), ("b",), ("lone",)]
    for key in ((), ("a",), ("b",)):
        picked = np.isin(BY, key or BY)
        ours = [result.slices[key] if key else result for result in (compared, grouped)]
        alone = fr.compare(
            Y[picked],
            S[picked],
            P[picked, 0],
            cluster=(np.arange(300) // 3)[picked],
            weight=W[picked],
        )
        assert_close(replace(ours[0], by=()).to_dict(), alone.to_dict())
        alone = fr.grouped_auc(Y[picked], S[picked], K[picked] // 2, weighting="pairs")
        assert ours[1].value == pytest.approx(alone.value) and ours[1].table() == alone.table()
    shown = cli(
        "compare",
        FRAUD,
        "--label",
        "label",
        "--score",
        "new_model",
        "--baseline",
        "old_model",
        "--by",
        "country",
    )
    assert "country=null" in shown.stdout


def test_a_slice_whose_rows_were_all_dropped_is_still_listed():
    scores = np.where(BY == "lone", np.nan, S)
    for result in (
        fr.compare(Y, scores, S, by=BY, missing="drop"),
        fr.grouped_auc(Y, scores, K, by=BY, missing="drop"),
        fr.evaluate(Y, scores, by=BY, missing="drop"),
    ):
        assert (result.slices["lone",].rows, result.slices["lone",].dropped) == (0, 1)
        assert not hasattr(result, "table") or result.slices["lone",].table().num_rows <= 1


def test_the_gate_in_python(tmp_path):
    scores = np.nan_to_num(S)
    area = {key: metrics.roc_auc_score(Y[key == BY], scores[key == BY]) for key in "ab"}
    bound, worse = sum(area.values()) / 2, min(area, key=area.get)
    verdict = fr.check(Y, scores, [f"auc >= {bound}", "rows > 0"], by={"k": BY}, min_positives=2)
    failed = [check for check in verdict.checks if not check.passed and check.slice]
    assert not verdict and not verdict.passed and f"k={worse}" in repr(verdict)
    assert [(check.slice, check.value) for check in failed] == [
        ({"k": worse}, pytest.approx(area[worse]))
    ]
    assert [small.slice for small in verdict.skipped] == [{"k": "lone"}]
    verdict.write_junit(tmp_path / "a.xml")
    assert ElementTree.parse(tmp_path / "a.xml").find("testsuite").get("tests") == "8"
    assert fr.check(
        Y, S, "delta.auc.low > 0", baseline=-S, cluster=np.arange(len(Y)) // 2, level=0.5
    )
    assert fr.check(fr.curve(Y, S), None, "auc > 0.5") and not fr.check(Y, S, "auc > 0", by=BY)


@pytest.mark.parametrize(
    ("require", "options", "message"),
    [
        ([], {}, "at least one"),
        (0.8, {}, "Cannot read"),
        ("delta.auc > 0", {}, "baseline="),
        ("ece.low > 0", {}, "needs an interval"),
        ("auc > 0", {"min_positives": -1}, "min_positives"),
        ("auc > 0", {"level": 95}, "level"),
    ],
)
def test_a_gate_that_makes_no_sense_is_refused(require, options, message):
    with pytest.raises(fr.InputError, match=message):
        fr.check(Y, S, require, **options)


def test_a_verdicts_entries_are_plain_values_too():
    verdict = fr.check(
        [0, 1, 1, 0], [1, 2, 3, 4], "auc > 0", by=np.array(list("aabc")), min_positives=1
    )
    assert [check.to_dict()["value"] for check in verdict.checks] == [0.5, 1, None]
    assert [check.to_dict() for check in verdict.checks] == verdict.to_dict()["checks"]
    assert [skipped.to_dict() for skipped in verdict.skipped] == [
        {"slice": {"by": "c"}, "positives": 0}
    ]


def test_an_empty_slice_name_is_written_as_it_is(tmp_path):
    fr.evaluate([0, 1, 0, 1], [1, 2, 3, 4], by=["", "", "a", "a"]).write_table(tmp_path / "a.csv")
    assert "'" not in (tmp_path / "a.csv").read_text()


def test_one_model_is_selected_by_its_name_and_none_is_refused():
    result = fr.evaluate([0, 1, 0, 1], {"old": [1, 9, 4, 3], "new": [1, 9, 2, 3]}, baseline="old")
    assert list(result.select("new")) == ["new"]
    for ask in (result.select, result.differences):
        with pytest.raises(fr.InputError, match="at least one"):
            ask([])


def test_two_models_cannot_have_names_that_print_alike():
    with pytest.raises(fr.InputError, match="repeat a name"):
        fr.evaluate([0, 1], {1: [1, 2], "1": [2, 1]})


def test_a_summary_of_dicts_goes_by_their_keys():
    assert fr.summary([{"a": 1, "b": 2}, {"b": 3, "a": 4}]).split() == list("ab1243")
    with pytest.raises(fr.InputError, match="no summary"):
        fr.summary([{"a": 1}, {"b": 2}])
