"""`fastroc.metrics` against the installed scikit-learn: values, types, shapes and refusals."""

import inspect
import json
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as theirs
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

import fastroc as fr
from fastroc import metrics as ours
from tests.helpers import ROOT, python, sample

more = settings(max_examples=3 * settings().max_examples)
RANDOM = st.integers(0, 2**32).map(np.random.default_rng)
LABEL_SETS = [
    [0, 1],
    [-1, 1],
    [False, True],
    [0.0, 1.0],
    [1, 2],
    ["a", "b"],
    [0],
    [1],
    [0, 1, 2],
    [3, 5, 2000],
    ["x", "y", "z"],
]
AVERAGES = ["macro", "micro", "weighted", "samples", None]


def outcome(module, name, args, options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return getattr(module, name)(*args, **options)
        except (ValueError, NotImplementedError) as error:
            return ValueError if isinstance(error, ValueError) else type(error)


def assert_same(name, *args, **options):
    found, expected = (outcome(module, name, args, options) for module in (ours, theirs))
    if isinstance(expected, type) or isinstance(found, type):
        assert found is expected, (name, args, options)
        return
    pairs = (
        zip(found, expected, strict=True) if isinstance(expected, tuple) else [(found, expected)]
    )
    for a, b in pairs:
        assert isinstance(a, np.ndarray) == isinstance(b, np.ndarray)
        np.testing.assert_allclose(
            np.asarray(a, float),
            np.asarray(b, float),
            atol=1e-12,
            strict=True,
            err_msg=f"{name} {args} {options}",
        )
        assert np.asarray(a).dtype == np.asarray(b).dtype, (name, args, options)


def pick(random, options):
    return options[random.integers(len(options))]


def weights(random, count):
    return pick(
        random, [None, None, random.integers(0, 4, count), random.integers(0, 9, count) / 4]
    )


@pytest.mark.parametrize("name", ours.__all__)
def test_signatures(name):
    def shape(module):
        return [
            (p.name, p.kind, p.default)
            for p in inspect.signature(getattr(module, name)).parameters.values()
        ]

    expected = shape(theirs)
    if name == "confusion_matrix_at_thresholds":  # It shows keywords, but takes them by position.
        expected = [(n, inspect.Parameter.POSITIONAL_OR_KEYWORD, d) for n, _, d in expected]
    assert shape(ours) == expected


@more
@given(RANDOM)
def test_binary_scores_and_curves(random):
    count, values = random.integers(1, 25), pick(random, LABEL_SETS)
    labels = random.choice(values, count)
    scores = (random.normal(size=count).round(random.integers(3)) * 4).astype(
        pick(random, ["f4", "f8", "i8"])
    )
    if scores.dtype.kind == "f" and random.random() < 0.05:
        scores[0] = pick(random, [np.inf, np.nan])
    if random.random() < 0.2:
        labels, scores = labels.tolist(), scores[:, None]
    options = {"sample_weight": weights(random, count)}
    assert_same("roc_auc_score", labels, scores, max_fpr=pick(random, [None, 0.3, 1]), **options)
    options |= pick(random, [{}, {}, {"pos_label": values[0]}, {"pos_label": values[-1]}])
    assert_same("average_precision_score", labels, scores, **options)
    assert_same("confusion_matrix_at_thresholds", labels, scores, **options)
    for name in ("roc_curve", "precision_recall_curve", "det_curve"):
        assert_same(name, labels, scores, drop_intermediate=bool(random.integers(2)), **options)


@more
@given(RANDOM)
def test_multiclass_and_multilabel_scores(random):
    count, width = random.integers(2, 20), random.integers(2, 5)
    scores = random.integers(1, 6, (count, width)) / 1.0
    scores /= scores.sum(axis=1, keepdims=True) if random.random() < 0.9 else 1
    classes = pick(random, [np.arange(width), np.array(list("abcd")[:width])])
    labels = pick(random, [random.choice(classes, count), random.integers(0, 2, (count, width))])
    options = {"average": pick(random, AVERAGES), "sample_weight": weights(random, count)}
    assert_same("average_precision_score", labels, scores, **options)
    options |= {
        "multi_class": pick(random, ["ovr", "ovr", "ovo", "ovo", "raise"]),
        "max_fpr": pick(random, [None] * 4 + [0.5]),
    }
    assert_same(
        "roc_auc_score",
        labels,
        scores,
        labels=pick(random, [None, classes, classes[::-1]]),
        **options,
    )


@more
@given(RANDOM)
def test_hard_predictions(random):
    count, values = random.integers(1, 20), pick(random, LABEL_SETS)
    truth, guess = random.choice(values, (2, count))
    if random.random() < 0.25:
        values, (truth, guess) = [0, 1, 2], random.integers(0, 2, (2, count, 3))
    labels = pick(random, [None, None, values[::-1], values[:1]])
    options = {"sample_weight": weights(random, count)}
    assert_same("accuracy_score", truth, guess, normalize=bool(random.integers(2)), **options)
    options["labels"] = labels
    assert_same(
        "confusion_matrix",
        truth,
        guess,
        normalize=pick(random, [None, None, "true", "pred", "all"]),
        **options,
    )
    options |= {
        "average": pick(random, [*AVERAGES, "binary", "binary"]),
        "pos_label": pick(random, [1, values[0]]),
    }
    for name in ("precision_score", "recall_score", "f1_score"):
        assert_same(
            name, truth, guess, zero_division=pick(random, ["warn", 0, 1, np.nan]), **options
        )


def test_large_inputs_and_auc():
    labels, scores, weight = sample(300_000)
    for name in ("roc_auc_score", "average_precision_score", "roc_curve", "precision_recall_curve"):
        assert_same(name, labels.astype(int), scores)
        assert_same(name, labels, scores, sample_weight=weight)
    for x in ([0, 1, 3], [3, 1, 0], [0, 3, 1], [0]):
        assert_same("auc", x, [1, 2, 5][: len(x)])


def test_in_a_parallel_grid_search():
    features, labels = make_classification(200, random_state=0)

    def search(module):
        scoring = {
            "auc": theirs.make_scorer(module.roc_auc_score, response_method="predict_proba"),
            "ap": theirs.make_scorer(
                module.average_precision_score, response_method="predict_proba"
            ),
            "f1": theirs.make_scorer(module.f1_score),
        }
        grid = GridSearchCV(
            LogisticRegression(),
            {"C": [0.01, 1]},
            scoring=scoring,
            refit=False,
            n_jobs=2,
            error_score="raise",
        )
        return [grid.fit(features, labels).cv_results_[f"mean_test_{name}"] for name in scoring]

    np.testing.assert_allclose(search(ours), search(theirs))


def test_scikit_learn_is_not_imported():
    code = "import sys, fastroc.metrics as m; m.roc_auc_score([0, 1], [0, 1]); print(*sys.modules)"
    assert b"sklearn" not in python(code).stdout


def native(case, labels, scores):
    if case["kwargs"].get("multi_class"):
        return fr.multiclass(labels, scores, softmax=False).auc()
    curve = fr.curve(labels, scores)
    if case["function"] == "delong_variance":
        return curve.auc(), curve.auc_interval().std_error ** 2
    if case["function"] == "roc_curve":
        assert curve.counts().thresholds.tolist() == case["expected"]["thresholds"][1:]
        return curve.roc().fpr, curve.roc().tpr, curve.roc().thresholds
    return curve.auc()


@pytest.mark.parametrize(
    "case", json.loads((ROOT / "tests/data/cases.json").read_text()), ids=lambda case: case["id"]
)
@pytest.mark.filterwarnings("ignore::fastroc.errors.UndefinedMetricWarning")
def test_faults_reported_against_other_libraries(case):
    def column(key, dtype):
        values = np.array(case[key], dtype).repeat(case.get("repeat", 1), axis=0)
        return values.repeat(case.get("stride", 1), axis=0)[:: case.get("stride", 1)]

    labels, scores, options = (
        column("y_true", None),
        column("y_score", case["dtype"]),
        dict(case["kwargs"]),
    )
    if "sample_weight" in case:
        options["sample_weight"] = column("sample_weight", case.get("weight_dtype", "f8"))
    if "expected_error" in case:
        with pytest.raises(ValueError, match="NaN|negative"):
            getattr(ours, case["function"])(labels, scores, **options)
        return
    if "chunks" in case:
        parts = np.split(np.arange(len(labels)), np.cumsum(case["chunks"])[:-1])
        assert fr.merge([fr.curve(labels[p], scores[p]) for p in parts]).auc() == case["expected"]
    found = (
        native(case, labels, scores)
        if case.get("native_only")
        else getattr(ours, case["function"])(labels, scores, **options)
    )
    expected = case["expected"]
    for a, b in (
        zip(found, expected.values(), strict=True)
        if isinstance(expected, dict)
        else [(found, expected)]
    ):
        np.testing.assert_allclose(a, np.array(b, float), rtol=0, atol=1e-14)


def test_indicator_frames_of_nullable_and_mixed_types():
    random = np.random.default_rng(0)
    truth, guess = random.random((2, 40, 3)) < 0.5
    scores = random.random((40, 3))
    for types in (["Int64"] * 3, ["boolean"] * 3, [bool, int, float], [bool, "Int8", "Float64"]):
        a, b = (pd.DataFrame(m).astype(dict(enumerate(types))) for m in (truth, guess))
        assert ours.roc_auc_score(a, scores) == pytest.approx(theirs.roc_auc_score(truth, scores))
        expected = theirs.f1_score(truth, guess, average="macro")
        assert ours.f1_score(a, b, average="macro") == pytest.approx(expected)


def test_pos_label_by_position_and_huge_integer_weights():
    found = ours.confusion_matrix_at_thresholds(["a", "b"], [0.1, 0.9], "a")
    assert [column.tolist() for column in found[:4]] == [[0, 0], [1, 1], [1, 0], [0, 1]]
    matrix = ours.confusion_matrix([0, 0, 1], [0, 0, 1], sample_weight=[2**62, 2**62, 1])
    assert matrix.tolist() == [[2**63, 0], [0, 1]]


@pytest.mark.parametrize("name", ["log_loss", "brier_score_loss"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_losses(name, dtype):
    labels, scores, weights = sample(300, dtype=dtype)
    scores[:2], three = (0, 1), np.arange(300) % 3
    matrix = np.column_stack([scores / 2, scores / 2, 1 - scores])
    cases = [
        (labels, scores, {}),
        (labels + 1, np.column_stack([1 - scores, scores]), {"sample_weight": weights}),
        (np.array(["b", "a", "c"])[three], matrix, {}),
        (np.eye(3)[three], matrix, {"sample_weight": weights}),
        (three % 2, matrix, {"labels": [0, 1, 2]}),
        (three, matrix, {"normalize": False} if name == "log_loss" else {"scale_by_half": True}),
    ]
    for truth, chances, options in cases:
        expected = getattr(theirs, name)(truth, chances, **options)
        assert getattr(ours, name)(truth, chances, **options) == pytest.approx(expected, rel=1e-5)
    for truth, chances in [
        (labels, 2 * scores),
        (three % 2, matrix),
        (three, scores),
        (labels[1:], scores),
    ]:
        for library in (ours, theirs):
            with pytest.raises(ValueError):
                getattr(library, name)(truth, chances)


@pytest.mark.parametrize("name", ["roc_curve", "precision_recall_curve", "det_curve"])
def test_a_label_of_no_weight_still_needs_pos_label(name):
    for library in (ours, theirs):
        with pytest.raises(ValueError, match="pos_label"):
            getattr(library, name)([1, 2, 1], [0, 0.25, 0.5], sample_weight=[1, 0, 1])
