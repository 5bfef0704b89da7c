"""Sweeps and duels; names; and results in a notebook."""

import pickle
from xml.etree import ElementTree

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.metrics import f1_score
from sklearn.svm import SVC

import fastroc as fr
from tests.helpers import FRAUD, classes_sample, cli, cli_json, sample

DEPTHS = {
    5: fr.Confusion(tp=9, fn=1, fp=6, tn=4),
    1: fr.Confusion(tp=4, fn=6, fp=1, tn=9),
    3: fr.Confusion(tp=5, fn=5, fp=3, tn=7),
    4: fr.Confusion(tp=8, fn=2, fp=3, tn=7),
}


def test_a_sweep_is_a_curve_through_its_settings():
    sweep = pickle.loads(pickle.dumps(fr.sweep(DEPTHS)))
    assert (sweep.settings, sweep.fpr.tolist()) == ([1, 3, 4, 5], [0.1, 0.3, 0.3, 0.6])
    assert sweep.auc() == pytest.approx(np.trapezoid([0, *sweep.tpr, 1], [0, *sweep.fpr, 1]))
    assert (sweep.best().setting, sweep.best("recall", max_fpr=0.2).setting) == (4, 1)
    assert (sweep.cheapest(cost_fn=9).setting, sweep.cheapest(cost_fn=9, max_fpr=0.3).setting) == (
        5,
        4,
    )
    assert [vertex.setting for vertex in sweep.hull().vertices] == [None, 1, 4, 5, None]
    assert sweep.to_dict()["table"][0]["setting"] == 1
    with pytest.raises(fr.InfeasibleError, match="setting 1"):
        sweep.best(max_fpr=0.05)
    for bad in ({}, {1: 0.5}, {1: fr.Confusion(tp=0, fn=0, fp=1, tn=1)}):
        with pytest.raises(fr.InputError):
            fr.sweep(bad)


def test_a_sweep_of_every_threshold_is_the_curve():
    curve = fr.curve(*sample(300, digits=1)[:2])
    sweep = fr.sweep({cut: curve.at(cut) for cut in curve.counts().thresholds.tolist()})
    assert (sweep.auc(), sweep.hull().auc()) == pytest.approx((curve.auc(), curve.hull().auc()))
    assert sweep.best("f1").setting == curve.best("f1").threshold


def test_sweeps_stand_beside_curves_and_can_be_mixed():
    models = {"tree": fr.sweep(DEPTHS), "weak": fr.curve([0, 1, 0, 1], [1, 1, 2, 2])}
    best, mixture = fr.best(models), fr.hull(models).mixture(fpr=0.2)
    assert (best.model, best.setting, fr.hull(models).dominated) == ("tree", 4, ["weak"])
    assert (mixture.left.setting, mixture.right.setting, mixture.tpr) == (1, 4, 0.6)
    flags = mixture.rule.predict({"tree(1)": np.zeros(9999), "tree(4)": np.ones(9999)}, seed=0)
    assert flags.mean() == pytest.approx(0.5, abs=0.02)
    assert models["tree"].hull().mixture(fpr=0.2).rule.predict({1: [1], 4: [1]}).all()


def test_settings_that_were_tested_on_different_rows():
    sweep = fr.sweep(DEPTHS | {2: fr.Confusion(tp=70, fn=30, fp=150, tn=850)})
    assert (0.15, 0.7) in zip(sweep.hull().fpr, sweep.hull().tpr, strict=True)
    with pytest.raises(fr.InputError, match="prevalence"):
        sweep.cheapest()
    assert sweep.cheapest(prevalence=0.5).setting == 2


@pytest.mark.parametrize("count", [3, 7])
def test_votes_are_those_of_a_support_vector_machine(count):
    x, y = make_classification(900, n_informative=6, n_classes=count, flip_y=0.4, random_state=0)
    names = np.array(list("abcdefg"))[:count]
    model = SVC(decision_function_shape="ovo").fit(x[:300], names[y[:300]])
    duels, first_of_tied = model.decision_function(x), model.predict(x)
    model.set_params(decision_function_shape="ovr", break_ties=True)
    assert fr.vote(duels, classes=names).tolist() == model.predict(x).tolist()
    assert 0.8 < (names[fr.vote(duels.astype("f4"))] == first_of_tied).mean() < 1


def test_ties_and_bad_duels():
    assert fr.vote([[1, -1, 1], [1, -1, 3], [0, 0, 0], [0, -1, 0]]).tolist() == [0, 1, 0, 2]
    assert fr.vote(np.empty((0, 1))).tolist() == []
    for duels, why in (([[1] * 4], "4 columns"), ([1, 2, 3], "matrix"), ([[1], [np.nan]], "row 1")):
        with pytest.raises(fr.InputError, match=why):
            fr.vote(duels)
    with pytest.raises(fr.InputError, match="3 classes"):
        fr.vote([[1, 2, 3]], classes=["a", "b"])


@pytest.mark.parametrize("average", ["macro", "weighted", "micro", None])
def test_label_decisions_have_averaged_metrics(average):
    _, chances, marks = classes_sample(400)
    found = fr.multilabel(marks, chances).at(0.5).metric("f1", average=average)
    assert found == pytest.approx(f1_score(marks, chances >= 0.5, average=average))


def test_a_model_can_be_named():
    accumulator = fr.Accumulator(name="net")
    accumulator.update([0, 1], [1, 2])
    for curve in (
        pickle.loads(pickle.dumps(accumulator)).curve(),
        fr.curve(*sample(9)[:2], name="net"),
    ):
        assert curve.best().rule.steps[0].model == "net"


def test_slices_can_be_sorted_and_small_ones_set_apart():
    flags = (FRAUD, "--label", "label", "--score", "new_model", "--by", "country")
    results = cli_json("eval", *flags, "--sort", "brier", "--min-positives", 100)["results"]
    assert [entry["small"] for entry in results] == [False] * 5 + [True] * 2 and not results[0][
        "slice"
    ]
    assert [entry["brier"] for entry in results[1:5]] == sorted(
        entry["brier"] for entry in results[1:5]
    )[::-1]
    assert cli_json("eval", *flags, "--sort", "auc")["results"][1]["slice"] == {"country": "BR"}
    assert "country=NA" in cli("eval", *flags, "--min-positives", 100).output.partition("Under")[2]


def test_results_are_tables_in_a_notebook_and_names_stay_text():
    name, (y, s, _), (k, chances, marks) = "<b>&$x$", sample(200), classes_sample(200)
    by, classes = {name: y * 0}, [name, "b", "c"]
    named, models = np.array(classes)[k], fr.evaluate(y, {name: s}, by=by)
    labels = fr.multilabel(marks, chances, classes=classes)
    for result in (
        *(models, models[name], models.hull(), models[name].best(), labels, labels.at(0)),
        *(fr.multiclass(named, chances, classes=classes), fr.confusion_matrix(named, named)),
        *(fr.compare(y, s, s[::-1], by=by), fr.grouped_auc(y, s, k, by=by)),
        *(fr.check(y, s, "auc > 0", by=by), fr.multioutput({name: k}, {name: k})),
        *(fr.sweep({name: DEPTHS[1]}), models.hull().mixture(fpr=0.3)),
    ):
        page = ElementTree.fromstring(result._repr_html_())
        assert len(page.findall("table/*/tr")) > 1 and name in "".join(page.itertext()), result
    assert "probabilities" in models[name].isotonic()._repr_html_()
    models.close()
    assert models._repr_html_() is None


def test_a_confusion_matrix_prints_its_matrix():
    lines = str(fr.confusion_matrix(["a", "a", "b"], ["a", "b", "b"])).splitlines()
    assert [line.split() for line in lines[2:]] == [["a", "1", "1"], ["b", "0", "1"]]
    assert len(str(fr.confusion_matrix(np.arange(500), np.arange(500))).splitlines()) == 15
