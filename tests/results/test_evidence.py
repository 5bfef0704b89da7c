"""No interval claims more than its rows can show, and a gate passes only on evidence."""

import math
import pickle
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

import fastroc as fr
from fastroc.folds import binomial
from tests.helpers import FRAUD, cli, cli_json, sample, shrunk

SHARES = {
    "recall": ("tp", "fn"),
    "fnr": ("fn", "tp"),
    "fpr": ("fp", "tn"),
    "specificity": ("tn", "fp"),
    "precision": ("tp", "fp"),
    "npv": ("tn", "fn"),
    "accuracy": ("tp tn", "fp fn"),
}


def clopper_pearson(k, n, level=0.95):
    tail = (1 - level) / 2
    low = stats.beta.ppf(tail, k, n - k + 1) if k > 0 else 0
    return low, stats.beta.isf(tail, k + 1, n - k) if k < n else 1


def separated(positives, negatives):
    return np.arange(positives + negatives) >= negatives, np.arange(positives + negatives) / 1e4


@pytest.mark.parametrize("level", [0.01, 0.5, 0.95, 0.999999])
def test_exact_bounds_match_scipy(level):
    for n in (1, 2, 7.5, 60, 1312, 10**6, 10**9):
        for k in {0, 0.3, 1, min(3, n), n / 3, n - 1, n}:
            expected = clopper_pearson(k, n, level)
            assert binomial.bounds(
                binomial.Side(k, k), binomial.Side(n - k, n - k), (1 - level) / 2
            ) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("rows", [2 * 10**8, 10**9, 10**10])
@pytest.mark.parametrize("hits", [999, 1000])
def test_a_thousand_hits_in_very_many_rows_have_poissons_bounds(hits, rows):
    found = fr.Confusion(tp=1, fn=1, fp=hits, tn=rows - hits).interval("fpr")
    expected = stats.gamma.ppf(0.025, hits), stats.gamma.ppf(0.975, hits + 1)
    assert (found.low * rows, found.high * rows) == pytest.approx(expected, rel=1e-5)


def test_sixty_of_sixty_is_not_certain():
    interval = fr.Confusion(tp=60, fp=0, fn=0, tn=1312).interval("recall")
    assert (interval.estimate, round(interval.low, 3), interval.high) == (1, 0.940, 1)
    with pytest.raises(fr.InputError, match="no share of rows"):
        fr.Confusion(tp=1, fp=1, fn=1, tn=1).interval("f1")
    with pytest.warns(fr.UndefinedMetricWarning, match="nothing is flagged"):
        assert math.isnan(fr.Confusion(tp=0, fp=0, fn=1, tn=1).interval("precision").low)
    where = "--label", "label", "--score", "new_model", "--where", "user_id < 100"
    found = cli_json("check", FRAUD, *where, "--require", "fpr@threshold=0.5.high <= 1e-6", code=1)
    assert found["checks"][0]["value"] == pytest.approx(0.0028, abs=5e-5)


@pytest.mark.parametrize("weighted", [False, True])
def test_every_kind_of_point_has_the_interval_of_its_weights(weighted):
    labels, scores, weights = sample(400, digits=2)
    scores[:2], labels[:2], weights[:2] = (0.505, 0.515), (True, False), 2  # The heaviest, untied.

    def fay_feuer(hits, misses):
        hits = np.append(hits, 2 if weighted else 1)
        (a, of_hits), (b, of_misses) = (
            (w.sum() ** 2 / (w @ w), (w @ w) / w.sum()) for w in (hits, misses)
        )
        share = stats.beta.ppf(0.975, a, b)
        return share * of_hits / (share * of_hits + (1 - share) * of_misses)

    masses = weights if weighted else np.ones(400)
    given = {"weight": weights if weighted else None}
    with shrunk(batch=50, slab=20):
        curve = fr.curve(labels, scores, **given)
    vertex = curve.hull().vertices[4]
    for point in (curve.at(0.5), curve.best(), vertex):
        flags = scores >= point.threshold
        cells = {"tp": labels & flags, "fp": ~labels & flags}
        cells |= {"fn": labels & ~flags, "tn": ~labels & ~flags}
        halves = [
            fr.confusion(labels[k::2], flags[k::2], weight=masses[k::2] if weighted else None)
            for k in (0, 1)
        ]
        for name, sides in SHARES.items():
            hits, misses = (sum(cells[cell] for cell in side.split()) for side in sides)
            ends = (
                1 - fay_feuer(masses * misses, masses * hits),
                fay_feuer(masses * hits, masses * misses),
            )
            expected = pytest.approx(ends)
            for one in (point, pickle.loads(pickle.dumps(point)), fr.merge(halves)):
                assert (one.interval(name).low, one.interval(name).high) == expected
            found = curve.to_dict([key := f"{name}@threshold={point.threshold}"], level=0.95)
            assert (found[f"{key}_low"], found[f"{key}_high"]) == expected
    for end in curve.hull().vertices[0], curve.hull().vertices[-1]:
        expected = curve.at(end.threshold).interval("fpr").to_dict()
        assert end.interval("fpr").to_dict() == pytest.approx(expected)


def test_a_weighted_matrix_says_why_it_has_no_interval():
    matrix = fr.confusion_matrix([0, 1, 1], [0, 1, 0], weight=[0.5, 2, 3])
    with pytest.warns(fr.UndefinedMetricWarning, match="fastroc.confusion"):
        assert math.isnan(matrix[1].interval("recall").low)
    assert fr.confusion_matrix([0, 1, 1], [0, 1, 0])[1].interval("recall").low > 0


def test_a_separated_sample_is_never_certain():
    labels, scores = separated(20, 500)
    cap, curve = 0.025 ** (1 / 20), fr.curve(labels, scores)
    interval, mirrored = curve.auc_interval(), fr.curve(labels, -scores).auc_interval()
    assert (interval.std_error, interval.low, interval.high) == (0, pytest.approx(cap), 1)
    assert (mirrored.low, mirrored.high) == (0, pytest.approx(1 - cap))
    assert curve.bootstrap("auc").low == pytest.approx(cap)
    assert fr.curve(labels, -scores).bootstrap("auc").high == pytest.approx(1 - cap)
    weights = np.where(np.arange(520) == 519, 10.0, 1.0)
    effective = 29**2 / 119
    assert fr.curve(labels, scores, weight=weights).auc_interval().low == pytest.approx(
        0.025 ** (1 / effective)
    )
    higher = ["average_precision", "gini", "hull_auc", "ks", "max_f1", "recall@fpr=0.1"]
    higher += ["standardized_auc@fpr=0.1", "precision@recall=0.5", "f1@threshold=0.05"]
    found = curve.to_dict([*higher, "eer", "fpr@recall=0.5"], level=0.95)
    assert all(found[f"{name}_low"] < 0.95 and found[name] == 1 for name in higher), found
    assert found["recall@fpr=0.1_low"] == pytest.approx(cap)
    assert found["eer_high"] == pytest.approx(1 - cap)
    assert found["fpr@recall=0.5_high"] == pytest.approx(1 - 0.025 ** (1 / 500))


@pytest.mark.parametrize("weight", [None, 0.1])
def test_only_identical_models_differ_by_exactly_nothing(weight):
    labels, scores = separated(30, 40)
    shuffled = np.concatenate([scores[:40][::-1], scores[40:]])
    given = {"weight": weight and np.full(70, weight)}
    same = fr.compare(labels, scores, scores.copy(), **given)
    assert (same.difference.low, same.difference.high, same.p_value) == (0, 0, 1)
    for baseline, gap in ((shuffled, 0), (-scores, 1), (np.zeros(70), 0.5)):
        with pytest.warns(fr.UndefinedMetricWarning, match="no variance"):
            test = fr.compare(labels, scores, baseline, **given)
        assert test.difference.estimate == pytest.approx(gap)
        assert np.isnan([test.difference.low, test.difference.high, test.z, test.p_value]).all()
        verdict = fr.check(labels, scores, "delta.auc.low >= -1", baseline=baseline, **given)
        assert not verdict and "no variance" in verdict.checks[0].undefined


def test_a_rate_that_the_rows_cannot_resolve_has_a_value_and_no_interval():
    labels, scores, _ = sample(4300)
    curve, negatives = fr.curve(labels, scores), int((~labels).sum())
    with pytest.warns(UserWarning, match=f"less than one of the {negatives:,} negatives"):
        found = curve.to_dict(["recall@fpr=1e-6"], level=0.95)
    assert found["recall@fpr=1e-6"] == curve.metric("recall@fpr=0")
    assert found["recall@fpr=1e-6_low"] is None
    assert "it takes 3,688,878" in found["undefined"]["recall@fpr=1e-6_low"]
    edge = 1 - 0.025 ** (1 / negatives)
    for name in ("recall@fpr", "partial_auc@fpr", "standardized_auc@fpr"):
        assert curve.bootstrap(f"{name}={edge * 1.001}").low >= 0
        with pytest.warns(fr.UndefinedMetricWarning, match="too few to resolve"):
            assert math.isnan(curve.bootstrap(f"{name}={edge * 0.999}").low)
    for name in ("fpr@recall=0.999", "precision@recall=0.999", "recall@precision=0.999"):
        (check,) = fr.check(labels, scores, f"{name}.high <= 1").checks
        assert not check.passed and "positives are too few" in check.undefined
    with pytest.warns(UserWarning, match="single extreme score"):
        curve.metric("fpr@recall=0.99999")


@pytest.mark.parametrize(
    ("name", "truth"),
    [
        ("recall@fpr=0.002", stats.norm.sf(stats.norm.isf(0.002) - 3)),
        ("recall@fpr=0.3", stats.norm.sf(stats.norm.isf(0.3) - 3)),
        ("fpr@recall=0.98", stats.norm.sf(3 + stats.norm.isf(0.98))),
        ("fpr@threshold=3.5", stats.norm.sf(3.5)),
        ("recall@threshold=0", stats.norm.sf(-3)),
    ],
)
def test_rates_near_zero_and_one_are_covered(name, truth):
    random, labels, covered = np.random.default_rng(0), np.arange(2300) < 300, 0
    for _ in range(150):
        curve = fr.curve(labels, random.normal(size=2300) + 3 * labels)
        if "threshold" in name:
            found = curve.to_dict([name], level=0.95)
            covered += found[f"{name}_low"] <= truth <= found[f"{name}_high"]
        else:
            interval = curve.bootstrap(name, replicates=200)
            covered += interval.low <= truth <= interval.high
    assert covered / 150 >= 0.88


@pytest.mark.parametrize("lost", ["score", "label"])
def test_an_outage_does_not_make_a_slice_small(lost, tmp_path):
    labels, scores, _ = sample(900)
    country = np.array(["a", "down", "rare"]).repeat(300)
    labels = labels & ((country != "rare") | (np.arange(900) % 20 == 0))
    holes = {"score": (country == "rare") & ~labels, "label": np.zeros(900, bool)}
    holes[lost] |= country == "down"
    table = pa.table(
        {
            "label": pa.array(labels, mask=holes["label"]),
            "score": pa.array(scores, mask=holes["score"]),
            "country": country,
        }
    )
    given = {"by": "country", "data": table, "missing": "drop"}
    fr.evaluate("label", "score", **given).save(tmp_path / "all.tally")
    for verdict in (
        fr.check("label", "score", "auc >= 0.5", min_positives=50, **given),
        fr.check(fr.merge([tmp_path / "all.tally"]), None, "auc >= 0.5", min_positives=50),
    ):
        assert [check.slice for check in verdict.checks if not check.passed] == [
            {"country": "down"}
        ]
        assert [(s.slice["country"], s.positives) for s in verdict.skipped] == [
            ("rare", labels[600:].sum())
        ]


def test_ranking_metrics_fail_a_gate_on_one_class():
    labels, scores = [1, 1, 1, None], [0.9, 0.8, 0.2, 0.4]
    ranking = ["average_precision", "max_f1", "recall@precision=0.5", "precision@recall=0.5"]
    rates = ["recall@threshold=0.5 >= 0.6", "recall@threshold=0.5.low >= 0.05"]
    verdict = fr.check(labels, scores, [f"{n} >= 0.9" for n in ranking] + rates, missing="drop")
    assert [check.undefined for check in verdict.checks] == ["there are no negatives"] * 4 + [
        None
    ] * 2
    assert [check.passed for check in verdict.checks] == [False] * 4 + [True] * 2


def test_every_slice_has_a_test_name_of_its_own(tmp_path):
    values = [None, "null", '"null"', "a\nb", "a\\nb", "x, by_1=y", "x"]
    others = ["z"] * 6 + ["y, by_1=z"]
    fr.check(
        [0, 1] * 7, [0, 1] * 7, "auc > 0", by=[np.repeat(values, 2), np.repeat(others, 2)]
    ).write_junit(tmp_path / "gate.xml")
    names = [case.get("name") for case in ElementTree.parse(tmp_path / "gate.xml").iter("testcase")]
    assert len(set(names)) == len(names) == 8


def test_one_huge_weight_does_not_swallow_the_unflagged(tmp_path):
    labels, scores = [1, 0, 1, 0, 0], [0.9, 0.8, 0.3, 0.2, 0.1]
    for heavy in (0, 1):
        weights = np.where(np.arange(5) == heavy, 1e17, 1.0)
        for layout in (shrunk(), shrunk(batch=2, slab=1, spill=True)):
            with layout:
                curve = fr.curve(labels, scores, weight=weights)
            assert curve.at(0.5).npv == curve.metric("npv@threshold=0.5") == pytest.approx(2 / 3)
            assert curve.counts().fn[1:].tolist() == [1, 0, 0, 0]
            assert curve.counts().tn[1:].tolist() == [2, 2, 1, 0]
        curve.write_table(tmp_path / "t.csv")
        assert (tmp_path / "t.csv").read_text().splitlines()[2].split(",")[3:5] == ["1", "2"]
        with pytest.raises(fr.InputError, match="Cap the weights"):
            curve.best("npv")
        matrix = fr.confusion_matrix(labels, [1, 1, 0, 0, 0], weight=weights)
        assert matrix[1].npv == pytest.approx(2 / 3)


def test_tiny_weights_are_refused_in_groups_too():
    labels, scores, _ = sample(200)
    groups = np.arange(200) % 4
    for weights in (np.full(200, 1e-162), np.where(groups == 0, 1e-162, 1)):
        with pytest.raises(fr.InputError, match="too little"):
            fr.grouped_auc(labels, scores, groups, weight=weights)
    with pytest.raises(fr.InputError, match="too little"):
        fr.compare(labels, scores, -scores, weight=np.full(200, 1e-170))


def test_max_flagged_takes_a_share_and_refuses_a_fraction_of_a_row(tmp_path):
    labels, scores, weights = sample(1000)
    curve = fr.curve(labels, scores)
    assert curve.best("recall", max_flagged="2.5%") == curve.best("recall", max_flagged=25)
    assert fr.curve(labels, scores, weight=weights / 1e4).best("recall", max_flagged=0.01).tp > 0
    for share in ("0%", "101%", "half"):
        with pytest.raises(fr.InputError, match="at most 100%"):
            curve.best(max_flagged=share)
    flags = "threshold", FRAUD, "--label", "label", "--score", "new_model", "--max-flagged"
    for more in ((), ("--mix",)):
        refused = cli(*flags, 0.01, *more, "--output", tmp_path / "r.json", code=2)
        assert "'1%'" in refused.stderr and not (tmp_path / "r.json").exists()
    found = cli_json(*flags, "1%")
    assert 0.009 < (found["tp"] + found["fp"]) / found["rows"] <= 0.01
    assert "1%" in cli(*flags, "1%", "--mix").stdout


def test_precision_is_shown_at_the_prevalence():
    flags = (
        FRAUD,
        "--label",
        "label",
        "--score",
        "new_model",
        "--cost-fn",
        50,
        "--prevalence",
        0.001,
    )
    found = cli_json("threshold", *flags)
    expected = 0.001 * found["tpr"] / (0.001 * found["tpr"] + 0.999 * found["fpr"])
    curve = fr.curve("label", "new_model", data=FRAUD)
    points = [one.cheapest(cost_fn=50, prevalence=0.001) for one in (curve, curve.hull())]
    summaries = [found, cli_json("eval", *flags)["results"][0]["cost"]]
    for summary in summaries + [point.to_dict() for point in points]:
        assert summary["precision_at_prevalence"] == pytest.approx(expected)
    for text in (cli("threshold", *flags).stdout, cli("eval", *flags).stdout, repr(points[0])):
        assert f"{expected:.4f}" in text and f"{found['precision']:.4f}" in text
