import json
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import fastroc as fr
from tests.helpers import FRAUD, layouts, rows, sample
from tests.oracle import Oracle, upper_hull

MERITS = {
    "youden": lambda tp, fp, fn, tn: tp / (tp + fn) - fp / (fp + tn),
    "accuracy": lambda tp, fp, fn, tn: tp + tn,
    "precision": lambda tp, fp, fn, tn: Fraction(tp) / (tp + fp),
    "recall": lambda tp, fp, fn, tn: tp,
    "fpr": lambda tp, fp, fn, tn: -fp,
    "npv": lambda tp, fp, fn, tn: tn / (tn + fn),
    "f2": lambda tp, fp, fn, tn: 5 * tp / (5 * tp + 4 * fn + fp),
    "f0.5": lambda tp, fp, fn, tn: 5 * tp / (5 * tp + fn + 4 * fp),
    "corner_distance": lambda tp, fp, fn, tn: -((fp / (fp + tn)) ** 2) - (fn / (tp + fn)) ** 2,
    "mcc": lambda tp, fp, fn, tn: (
        (tp * tn - fp * fn) * abs(tp * tn - fp * fn) / ((tp + fp) * (tn + fn))
    ),
}
RATES = st.none() | st.sampled_from(["0", "0.2", "0.5", "0.75", "1"])
LIMITS = st.fixed_dictionaries(
    {
        "max_fpr": RATES,
        "min_tpr": RATES,
        "min_precision": RATES,
        "max_flagged": st.none() | st.just("9"),
    }
).map(lambda limits: {name: Fraction(text) for name, text in list(limits.items()) if text})


@given(rows(weights=(0, 0.5, 1, 3)), layouts, LIMITS)
def test_best_matches_exhaustive_search(data, layout, limits):
    oracle = Oracle(*data)
    with layout:
        curve = fr.curve(*data[:2], weight=data.weights)

    def allowed(tp, fp):
        return (
            fp <= limits.get("max_fpr", 1) * oracle.negatives
            and tp >= limits.get("min_tpr", 0) * oracle.positives
            and tp + fp <= limits.get("max_flagged", math.inf)
            and (
                "min_precision" not in limits or Fraction(tp) / (tp + fp) >= limits["min_precision"]
            )
        )

    for name, merit in MERITS.items():
        try:
            point = curve.best(name, **{key: float(value) for key, value in limits.items()})
            found = point.tp, point.fp, point.threshold
        except fr.InfeasibleError:
            found = None
        assert found == oracle.best(merit, allowed), name


@pytest.mark.parametrize("prevalence", [0.02, 0.5])
def test_pruning_large_slabs_loses_no_optimum(prevalence):
    labels, scores, _ = sample(600_000, prevalence=prevalence)
    curve = fr.curve(labels, scores)
    tn, fp, fn, tp, cuts = metrics.confusion_matrix_at_thresholds(labels, scores)
    with np.errstate(invalid="ignore"):
        for name in ("youden", "f2", "corner_distance", "mcc"):
            assert curve.best(name).threshold == cuts[np.nanargmax(MERITS[name](tp, fp, fn, tn))]
    floor = min(prevalence * 4, 0.9)
    assert curve.best("recall", min_precision=floor).tp == tp[tp / (tp + fp) >= floor].max()
    assert curve.best("recall", max_flagged=500).tp == tp[tp + fp <= 500].max()
    assert curve.cheapest(cost_fn=7).threshold == cuts[np.argmin(fp + 7 * fn)]
    hull = curve.hull()
    assert (np.interp(fp / fp[-1], hull.fpr, hull.tpr) >= tp / tp[-1] - 1e-12).all()


@given(
    rows(weights=(1, 2)),
    st.sampled_from(["0", "0.1", "1", "3"]),
    st.sampled_from([None, "0.1", "0.5"]),
)
def test_cheapest_matches_exhaustive_search(data, cost_fp, prevalence):
    def merit(tp, fp, fn, tn):
        share = Fraction(prevalence or (tp + fn) / (tp + fp + fn + tn))
        return -(Fraction(cost_fp) * (1 - share) * fp / (fp + tn) + share * fn / (tp + fn))

    curve, expected = fr.curve(*data[:2], weight=data.weights), Oracle(*data).best(merit)
    costs = {
        "cost_fp": float(cost_fp),
        "cost_fn": 1,
        "prevalence": prevalence and float(prevalence),
    }
    point, vertex = curve.cheapest(**costs), curve.hull().cheapest(**costs)
    assert (point.tp, point.fp, point.threshold) == expected
    assert (vertex.tp, vertex.fp) == expected[:2]
    assert point.cost(**costs) == pytest.approx(
        -merit(*map(Fraction, (point.tp, point.fp, point.fn, point.tn))), abs=1e-15
    )


@given(
    st.lists(rows(dtypes=["i1"], weights=(1, 2)), min_size=1, max_size=3),
    st.integers(0, 4),
    st.integers(0, 4),
)
def test_hull_across_models_matches_the_definition(sets, tp, fp):
    models = {f"m{k}": fr.curve(*data[:2], weight=data.weights) for k, data in enumerate(sets)}
    hull = fr.hull(models | {"hard": fr.Confusion(tp=tp, fp=fp, fn=4 - tp, tn=4 - fp)})
    points = [point for data in sets for point in Oracle(*data).rates()]
    expected = upper_hull([*points, (Fraction(fp, 4), Fraction(tp, 4))])
    assert list(zip(hull.fpr, hull.tpr, strict=True)) == [(float(x), float(y)) for x, y in expected]
    assert hull.vertices[0].model is hull.vertices[-1].model is None
    for vertex in hull.vertices[1:-1]:
        assert vertex.slopes[0] < vertex.slopes[1]
        assert (
            vertex.threshold == 1
            if vertex.model == "hard"
            else models[vertex.model].at(vertex.threshold).tp == vertex.tp
        )
    for rate in (0, 0.3, 1):
        assert hull.mixture(fpr=rate).fpr == hull.mixture(tpr=rate).tpr == rate
        assert hull.mixture(fpr=rate).tpr == pytest.approx(np.interp(rate, hull.fpr, hull.tpr))


def test_worked_confusion_matrices():
    one, doubled = fr.Confusion(tp=4, fn=2, fp=1, tn=3), fr.Confusion(tp=8, fn=4, fp=1, tn=3)
    assert (one.accuracy, one.precision, one.tpr, one.fpr) == (0.7, 0.8, 2 / 3, 1 / 4)
    assert (doubled.tpr, doubled.fpr) == (one.tpr, one.fpr)
    timid, everyone = (
        fr.Confusion(tp=1, fn=5, fp=0, tn=4),
        fr.confusion([1] * 6 + [0] * 4, [1] * 10),
    )
    assert (timid.precision, timid.accuracy) == (1, 0.5)
    assert (everyone.recall, everyone.precision, everyone.fpr) == (1, 0.6, 1)
    assert (
        fr.best({"timid": timid, "one": one, "all": everyone}, "recall", max_fpr=0.5).model == "one"
    )
    with pytest.warns(fr.UndefinedMetricWarning, match="nothing is flagged"):
        assert math.isnan(fr.Confusion(tp=0, fp=0, fn=1, tn=1).precision)


def test_named_matrix_metrics_agree_with_scikit_learn():
    labels, scores, weights = sample(300)
    point, pair = fr.confusion(labels, scores > 0.4, weight=weights), (labels, scores > 0.4)
    assert point.mcc == pytest.approx(metrics.matthews_corrcoef(*pair, sample_weight=weights))
    assert point.metric("f0.5") == pytest.approx(
        metrics.fbeta_score(*pair, beta=0.5, sample_weight=weights)
    )
    assert point.balanced_accuracy == pytest.approx(
        metrics.balanced_accuracy_score(*pair, sample_weight=weights)
    )
    assert point.npv == pytest.approx(
        metrics.precision_score(*pair, pos_label=0, sample_weight=weights)
    )
    assert point.specificity == pytest.approx(
        metrics.recall_score(*pair, pos_label=0, sample_weight=weights)
    )


@pytest.mark.parametrize(("ratio", "negatives"), [(r, n) for r in (1, 2, 0.5) for n in (1, 9)])
def test_iso_cost_slopes(ratio, negatives):
    from fastroc.folds.arguments import Costs

    assert Costs(ratio, 1).slope(10, 10 * negatives) == ratio * negatives
    assert Costs(ratio, 1, 1 / (1 + negatives)).slope(3, 7) == ratio * negatives


def staircase(count, seed):
    random = np.random.default_rng(seed)
    labels = np.arange(count) % 2
    return labels, labels + 2 * (np.arange(count) // 2 % 2) + random.random(count)


def test_a_mixture_reaches_what_no_threshold_can(tmp_path):
    curve = fr.curve(*staircase(4000, 0))
    mixture = curve.hull().mixture(fpr=0.25)
    assert (curve.auc(), curve.hull().auc(), curve.metric("recall@fpr=0.25")) == (0.75, 0.875, 0.5)
    assert (mixture.probability, mixture.fpr, mixture.tpr) == (0.5, 0.25, 0.75)
    assert fr.mix(mixture.left, mixture.right, 0.5).rule == mixture.rule
    mixture.rule.save(tmp_path / "rule.json")
    labels, scores = staircase(200_000, 1)
    flags = fr.Rule.load(tmp_path / "rule.json").predict(scores, seed=0)
    assert np.array_equal(flags, mixture.rule.predict({"score": scores}, seed=0))
    fresh = fr.confusion(labels, flags)
    assert (fresh.fpr, fresh.tpr) == pytest.approx((0.25, 0.75), abs=0.005)


def test_a_model_with_the_lower_auc_can_own_the_optimum():
    models = fr.evaluate("label", ["new_model", "old_model"], data=FRAUD)
    assert models["old_model"].auc() < models["new_model"].auc()
    assert models.hull().cheapest().model == fr.best(models, "accuracy").model == "old_model"
    assert models.hull().cheapest(cost_fn=20).model == "new_model"
    weak = fr.Confusion(tp=5, fp=40, fn=5, tn=60)
    hull = fr.hull({**models, "weak": weak})
    assert hull.dominated == ["weak"]
    with pytest.raises(fr.InputError, match="prevalence"):
        hull.cheapest()


def test_two_unnamed_curves_are_not_mixed_as_one():
    a, b = (fr.curve(*sample(50, seed=seed)[:2]).best() for seed in (1, 2))
    with pytest.raises(fr.InputError, match="'left', 'right'"):
        fr.mix(a, b, 0.5).rule.predict([0.5])


def test_an_impossible_limit_says_how_near_one_can_get():
    curve = fr.curve([0, 1, 1, 0], [4, 3, 2, 1])
    with pytest.raises(fr.InfeasibleError, match="precision 0.666667, at threshold 2"):
        curve.best("recall", min_precision=0.9)


@given(rows(dtypes=["f4", "f8", "i8", "u8"]))
def test_a_saved_rule_reproduces_its_counts(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "rule.json"
    for point in fr.curve(*data[:2]).hull().vertices:
        point.rule.save(path)
        json.loads(path.read_text(), parse_constant=pytest.fail)
        flags = fr.Rule.load(path).predict(data.scores)
        assert ((flags & data.labels).sum(), (flags & ~data.labels).sum()) == (point.tp, point.fp)


@pytest.mark.parametrize(
    ("old", "new", "word"),
    [
        ('"format": 2', '"format": 3', "newer"),
        ('">="', '">"', "damaged"),
        ("0.75", "NaN", "damaged"),
        ("0.75", '"high"', "damaged"),
        ('"probability": null', '"probability": 0.5', "damaged"),
        ("}", "", "damaged"),
    ],
)
def test_a_damaged_or_newer_rule_is_refused_by_name(tmp_path, old, new, word):
    path = tmp_path / "shipped.json"
    fr.curve([0, 1], [0.25, 0.75]).best().rule.save(path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(fr.InputError, match=f"shipped.json.*{word}"):
        fr.Rule.load(path)


def test_a_rule_refuses_nan():
    with pytest.raises(fr.InputError, match="NaN or null at row 1"):
        fr.curve([0, 1], [0.25, 0.75]).best().rule.predict([0.1, math.nan])


def test_settings_can_name_models(tmp_path):
    curve = fr.curve([0, 1, 1], [0.2, 0.4, 0.9])
    point = fr.best({0.1: curve.at(0.3), 0.2: curve.at(0.5)})
    point.rule.save(tmp_path / "rule.json")
    assert point.model == 0.1
    assert fr.Rule.load(tmp_path / "rule.json").predict({0.1: [0.35]}).tolist() == [True]


def test_a_stretch_that_starts_with_negatives_is_not_pruned():
    assert (
        fr.curve([1, 0, 0], [-math.inf, -math.inf, math.inf]).best("mcc", min_precision=0).fp == 1
    )
