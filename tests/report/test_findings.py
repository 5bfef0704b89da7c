"""A report states what the rows support, and no more."""

import numpy as np
import pytest
from scipy.special import expit, ndtri

import fastroc as fr
from fastroc.report.findings import findings
from fastroc.report.survey import Survey
from fastroc.results.trends import trend_of
from tests import simulation


def said(result, metrics=("auc", "average_precision")):
    survey = Survey(result, fr.Questions(metrics=metrics, level=0.95), 0.95, None)
    return "\n".join(f"{finding.lead} {finding.text}" for finding in findings(survey))


def weekly(labels, models, users=None, **more):
    days = np.random.default_rng(0).integers(0, 56, len(labels))
    data = {"y": labels, **models, "time": np.datetime64("2026-01-05") + days}
    if users is not None:
        data["user"], more["cluster"] = users, "user"
    return fr.evaluate("y", list(models), by="time:week", data=data, **more)


def noisy_reports(clusters, samples):
    """Return the share of the reports on noise that find a difference, weak slice or trend."""
    claims = (
        "has the best",
        "is better",
        "better on",
        "worse on",
        "loses",
        "Weak slice",
        "over time",
    )
    count = 0
    for seed in range(samples):
        result = weekly(
            *simulation.sample(seed, clusters, dict.fromkeys("ab", 1.5), 3000), baseline="b"
        )
        text = said(result if seed % 2 else result.against(None))
        count += any(claim in text for claim in claims)
    return count / samples


def test_noise_gives_no_finding():
    """A few samples. bench/simulations.py has the long runs."""
    assert noisy_reports(100, 6) <= 1 / 6


@pytest.mark.parametrize("users", [None, np.arange(40_000) % 3000])
def test_a_trend_is_stated_and_one_bad_week_is_not(users):
    random = np.random.default_rng(1)
    labels, week = (
        random.random(40_000) < 0.05,
        np.random.default_rng(0).integers(0, 56, 40_000) // 7,
    )

    def model(aucs):
        return {"m": np.sqrt(2) * ndtri(np.array(aucs))[week] * labels + random.normal(size=40_000)}

    text = said(weekly(labels, model(np.linspace(0.94, 0.88, 8)), users))
    assert "m's AUC falls over time: the trend runs from 0.9" in text and "at 2026-02-23" in text
    text = said(weekly(labels, model([0.94] * 7 + [0.8]), users))
    assert "over time" not in text and "Weak slice: time:week=2026-02-23" in text


@pytest.mark.parametrize("users", [None, np.arange(20_000) // 9])
def test_the_reliability_diagram_is_judged(users):
    random = np.random.default_rng(0)
    logits = random.normal(size=20_000)
    labels = random.random(20_000) < expit(logits)
    assert "Not calibrated" not in said(fr.curve(labels, expit(logits), cluster=users))
    text = said(fr.curve(labels, expit(6 * logits), cluster=users))  # The sum is right.
    assert "are too low from 0 to 0." in text and " to 1, where they promise 9" in text


def test_reversed_scores_and_dropped_rows_are_findings():
    labels, models, _ = simulation.sample(0, None, {"m": 1.5}, 1000)
    text = said(
        fr.curve(labels, np.where(np.arange(1000) < 290, np.nan, -models["m"]), missing="drop")
    )
    assert "may be reversed" in text and "29% of the rows were dropped" in text


def test_claims_about_two_models_come_from_the_differences():
    labels, models, users = simulation.sample(0, 300, {"new": 2.2, "old": 1.5})
    text = said(fr.evaluate(labels, models, baseline="old", cluster=users))
    assert text.startswith("new against old: better on AUC")
    assert "Where old loses" in said(fr.evaluate(labels, models, baseline="new"))
    assert said(fr.evaluate(labels, models)).startswith("No model is shown to be the best")


def three_parts():
    random = np.random.default_rng(0)
    labels, part = random.random(9000) < 0.3, np.arange(9000) % 3
    return labels, part, lambda gap: expit(gap * labels + random.normal(size=9000))


def test_a_bad_candidate_does_not_crowd_out_where_a_good_one_loses():
    labels, part, model = three_parts()
    models = {"good": model(np.where(part, 3, 1.2)), "bad": model(0.2), "old": model(1.6)}
    text = said(fr.evaluate(labels, models, by={"part": part}, baseline="old"))
    assert "Where good loses: In part=0" in text and "Where bad loses" in text


def test_slices_are_judged_by_the_auc_if_the_metric_cannot_judge_them():
    labels, part, model = three_parts()
    assert "Weak" not in said(fr.evaluate(labels, model(1), by=part), ["precision@top=500"])
    assert "Weak slice:" in said(fr.evaluate(labels, model(1 * (part > 0)), by=part), ["ece"])


def test_a_metric_that_jumps_at_a_tie_has_no_trend_in_noise():
    """The true recall, 0.79, is just short of the limit, so a week's fpr is either 0.1 or 1."""
    random, false_trends = np.random.default_rng(0), 0
    for _ in range(200):
        labels = random.random(3200) < 0.25
        flags = random.random(3200) < np.where(labels, 0.79, 0.1)
        result = fr.evaluate(labels, flags, by=np.arange(3200) // 400)
        weeks = [week.first for week in result.slices.values()]
        trend = trend_of(weeks, np.arange(8.0), "fpr@recall=0.8", result.first)
        false_trends += trend.p_value < 0.05
    assert false_trends <= 15
