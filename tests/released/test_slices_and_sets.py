"""What 0.3.0 stored opens whole: rule sets, clusters, bins, sliced classes and a metric's state.

Each docstring says what was stored. The rows are those of `test_format_2`.
"""

import numpy as np
import pytest

import fastroc as fr
from tests.released.test_format_2 import AMOUNT, CLASS, LABEL, MATRIX, MODELS, STORED, TAGS, areas

SCORE = MODELS["new"]
CITY = np.array(["Oslo", "L'Aquila"])[np.arange(60) % 2]
ROWS = {"y": LABEL, "p": SCORE, "city": CITY, "amount": AMOUNT, "user": np.arange(60) // 2}


def best_cut(truth, scores):
    """The highest threshold with the greatest tpr - fpr, by trying them all."""
    positives, negatives = scores[truth == 1], scores[truth == 0]

    def merit(cut):
        gain = (positives >= cut).sum() * len(negatives) - (negatives >= cut).sum() * len(positives)
        return gain, cut

    return max(scores, key=merit)


def test_a_clustered_evaluation_with_bins():
    """`evaluate("y", "p", by="amount:10", cluster="user", data=ROWS)`."""
    found = fr.load(STORED / "v3-clustered.tally")
    assert list(found.slices) == [("[-inf, 10)",), ("[10, inf]",)]
    for part, rows in zip(found.slices.values(), (AMOUNT < 10, AMOUNT >= 10), strict=True):
        assert part["p"].auc() == areas(LABEL[rows], SCORE[rows])
    with pytest.warns(fr.UndefinedMetricWarning, match="it has clusters"):
        assert found.table(["auc"], level=0.95)["auc_low"].null_count == 3


def test_sliced_classes_and_labels():
    """`multiclass(CLASS, MATRIX)` and `multilabel(TAGS, MATRIX)` of a, b and c, by CITY."""
    for name, truth in ("multiclass", CLASS[:, None] == ["a", "b", "c"]), ("multilabel", TAGS):
        found = fr.load(STORED / f"v3-sliced-{name}.tally")
        assert len(found.slices) == 2
        for (city,), part in found.slices.items():
            rows = city == CITY
            assert [part[label].auc() for label in "abc"] == areas(truth[rows], MATRIX[rows])


def test_a_rule_for_each_slice():
    """`evaluate("y", "p", by="city", data=ROWS).best()`, with each score raised by its label."""
    rules, scores = fr.load_rule(STORED / "v3-rules-by-city.json"), SCORE + LABEL / 4
    cuts = [best_cut(LABEL[city == CITY], scores[city == CITY]) for city in CITY]
    assert rules.predict({"city": CITY, "p": scores}).tolist() == (scores >= cuts).tolist()
    unseen = rules.predict({"city": ["Bern"] * 60, "p": scores})
    assert unseen.tolist() == (scores >= best_cut(LABEL, scores)).tolist()


def test_a_rule_for_each_label():
    """`multilabel(["a", "b"], ["p_a", "p_b"]).best()`, of TAGS and of MATRIX + TAGS / 4."""
    rules, scores = fr.load_rule(STORED / "v3-rules-by-label.json"), MATRIX + TAGS / 4
    flags = rules.predict({"p_a": scores[:, 0], "p_b": scores[:, 1]})
    for k, label in enumerate("ab"):
        expected = scores[:, k] >= best_cut(TAGS[:, k], scores[:, k])
        assert flags[label].tolist() == expected.tolist()


def test_the_state_of_a_torch_metric():
    """The `state_dict` of a persistent `AUROC("binary")`, given SCORE and LABEL."""
    torch = pytest.importorskip("torch")
    metric = pytest.importorskip("fastroc.torchmetrics").AUROC("binary")
    metric.load_state_dict(torch.load(STORED / "v3-auroc.pt"))
    metric.update(torch.tensor([0.5]), torch.tensor([1]))
    assert metric.compute().item() == areas(np.append(LABEL, 1), np.append(SCORE, 0.5))


def test_a_weighted_rule_still_asks_for_weights():
    """`curve(labels, scores, weight=weights).best().rule`, of the rows below."""
    rule = fr.load_rule(STORED / "v3-rule-weighted.json")
    labels, scores, weights = [0, 0, 1, 0, 1], [0.1, 0.2, 0.4, 0.6, 0.8], [4, 4, 1, 2, 3]
    assert rule.predict(scores).tolist() == [False, False, True, True, True]
    assert (rule.tpr, rule.fpr) == (1, 0.2)
    assert fr.curve(labels, scores, weight=weights).at(rule).fp == 2
    with pytest.raises(fr.InputError, match="chosen on weighted rows"):
        fr.curve(labels, scores).at(rule)
