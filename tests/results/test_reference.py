"""Values from R's pROC and ROCR, and files from real writers."""

import json

import pytest
from deltalake import DeltaTable
from scipy import stats

import fastroc as fr
from tests.helpers import REFERENCE, needs_reference, same_counts

pytestmark = needs_reference


def expected(folder):
    path = REFERENCE / folder / "expected.json"
    return json.loads(path.read_text()) if path.exists() else None


DATASETS = (expected("curves") or {}).get("datasets", {})


def reading(dataset):
    return {"data": REFERENCE / "curves" / dataset["file"], "positive": dataset["positive_label"]}


def among(point, optima):
    return (point.tp, point.fp, point.threshold) in [
        (o["tp"], o["fp"], o["threshold_ge"]) for o in optima
    ]


@pytest.mark.parametrize(
    ("name", "score"), [(n, s) for n, d in DATASETS.items() for s in d["scores"]]
)
def test_curves_match_proc_and_rocr(name, score):
    dataset = DATASETS[name]
    curve, want = (
        fr.curve(dataset["label_column"], score, **reading(dataset)),
        dataset["scores"][score],
    )
    interval = curve.auc_interval()
    pairs = [
        (curve.auc(), want["auc"]),
        (curve.average_precision(), want["average_precision_sklearn"]),
        (interval.std_error**2, want["delong_variance"]),
        (interval.estimate - stats.norm.ppf(0.975) * interval.std_error, want["delong_ci95"][0]),
    ]
    for key, limit in (("specificity", {"max_fpr": 0.1}), ("sensitivity", {"min_tpr": 0.9})):
        area = want[f"pauc_{key}_90_100"]
        pairs.append((curve.partial_auc(**limit), area["raw"]))
        pairs.append((curve.partial_auc(**limit, standardize=True), area["mcclish"]))
    assert [ours for ours, _ in pairs] == pytest.approx([theirs for _, theirs in pairs], abs=1e-12)
    assert len(curve.counts().thresholds) == want["n_distinct_scores"]
    assert {c: [getattr(v, c) for v in curve.hull().vertices] for c in ("fp", "tp")} == want[
        "hull_rocr"
    ]
    assert among(curve.best(), want["best_youden"])
    assert among(curve.best("corner_distance"), want["best_closest_topleft"])
    for case in want["best_weighted_youden"]:
        assert among(
            curve.cheapest(cost_fn=case["cost"], prevalence=case["prevalence"]), case["optima"]
        )


@pytest.mark.parametrize(
    "name", [name for name, dataset in DATASETS.items() if "groups" in dataset]
)
def test_paired_tests_and_slices_match_proc(name):
    dataset = DATASETS[name]
    label = dataset["label_column"]
    for want in dataset["paired_delong"]:
        result = fr.compare(label, want["a"], want["b"], **reading(dataset))
        found = result.z, result.difference.low, result.difference.high
        assert found == pytest.approx((want["z"], *want["diff_ci95"]), abs=1e-10)
        assert result.p_value == pytest.approx(want["p"], rel=1e-9)
    sliced = fr.evaluate(
        label, list(dataset["scores"]), by=dataset["group_column"], **reading(dataset)
    )
    assert [str(key) for (key,) in sliced.slices] == list(dataset["groups"])
    for (key,), models in sliced.slices.items():
        for score, want in dataset["groups"][str(key)]["scores"].items():
            found = models[score].auc(), models[score].auc_interval().std_error ** 2
            assert found == pytest.approx((want["auc"], want["delong_variance"]), abs=1e-12)


@pytest.mark.parametrize("case", expected("writers") or [], ids=lambda case: case["path"])
def test_files_from_real_writers(case):
    path = REFERENCE / "writers" / case["path"]
    options = {"data": path, "weight": case.get("weight"), "positive": case.get("positive")}
    if case.get("must_fail") == "Delta":  # Only its files must fail.
        current = DeltaTable(path).to_pyarrow_table()
        same_counts(*(fr.curve("label", "score", data=data) for data in (path, current)))
        options["data"] = path / "*.parquet"
    if "must_fail" in case:
        with pytest.raises(fr.InputError) as caught:
            fr.curve(case["label"], case["score"], **options)
        assert case["must_fail"] in str(caught.value).replace(str(path), "")
        return
    curve = fr.curve(case["label"], case["score"], **options)
    found = curve.rows, curve.auc(), curve.average_precision()
    assert found == pytest.approx((case["rows"], case["auc"], case["average_precision"]), abs=1e-12)
