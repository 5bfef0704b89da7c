"""Calibration, capacity, money and guarantees."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.isotonic import IsotonicRegression

import fastroc as fr
from bench import timing
from bench.test_arrays import TEN_MILLION, prevalences, sorting, without_answer

FIVE = ["log_loss", "brier", "normalized_entropy", "calibration_ratio", "ece"]
QUESTIONS = {
    "The five calibration metrics": (1, lambda curve: curve.to_dict(FIVE)),
    "isotonic": (0.2, lambda curve: curve.isotonic()),
    "gains": (0.2, lambda curve: curve.gains()),
    "precision@top=1%": (0.2, lambda curve: curve.metric("precision@top=1%")),
    "A guaranteed threshold": (0.2, lambda curve: curve.best("recall", max_fpr=0.01, level=0.95)),
}


@prevalences
@pytest.mark.parametrize("question", QUESTIONS)
def test_on_a_built_curve(race, data, question, prevalence):
    (y, s), (target, ask) = data(TEN_MILLION, prevalence), QUESTIONS[question]

    def ours():  # A new curve each time, since one remembers its answers and its order.
        return timing.call(without_answer(ask, fr.curve(y, s)))

    case = f"{question} on a built curve, 10M, {prevalence:.0%} positive"
    race(case, ours, floors=sorting(s), target=f"{target}x np.sort")


def test_isotonic(race, data):
    y, s = data(TEN_MILLION)
    race(
        "Curve + isotonic, 10M",
        lambda: fr.curve(y, s).isotonic().predict(s[:1000]),
        peers={"scikit-learn": lambda: IsotonicRegression().fit(s, y).predict(s[:1000])},
        target="30x as fast",
        tolerance=0.01,  # It pools float32 scores that lie within 1e-6.
        rounds=3,
    )


@pytest.mark.parametrize("job", ["arrays", "Parquet", "100 slices", "cheapest by value"])
def test_value(race, data, folder, job):
    (y, s), random = data(TEN_MILLION), np.random.default_rng(1)
    columns = {"y": y, "s": s, "v": random.lognormal(3, 1, len(y)).round(2).astype("f4")}
    columns["by"] = random.integers(0, 100, len(y))
    pq.write_table(pa.table(columns), path := folder / "a.parquet")

    def run(value):
        options = {"data": path if job == "Parquet" else columns, "value": value}
        result = fr.evaluate("y", "s", by="by" if job == "100 slices" else None, **options)
        if job == "cheapest by value":
            result["s"].cheapest(cost_fn="value" if value else 33)
        return result.to_dict()["results"][0]["auc"]

    floors = {"without it": lambda: run(None)}
    race(f"value=, 10M: {job}", lambda: run("v"), floors=floors, target="2x")
