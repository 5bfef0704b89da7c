"""Write the sample files. Run it from anywhere; it needs scikit-learn."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

HERE = Path(__file__).parent


def held_out(model, features, labels):
    """Return each row's class probabilities from a model that was not trained on it."""
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    pipeline = make_pipeline(StandardScaler(), model)
    return cross_val_predict(pipeline, features, labels, cv=folds, method="predict_proba")


def breast_cancer():
    """Return two models' cross-validated probabilities that a tumour is malignant."""
    features, benign = load_breast_cancer(return_X_y=True)
    label = (1 - benign).astype(np.int8)
    models = {"logistic": LogisticRegression(max_iter=1000), "naive_bayes": GaussianNB()}
    scores = {name: held_out(model, features, label)[:, 1] for name, model in models.items()}
    return pa.table({"label": label, **scores})


def digits():
    """Return a heavily regularised model's cross-validated probabilities of ten digits."""
    features, label = load_digits(return_X_y=True)
    scores = held_out(LogisticRegression(C=0.002), features, label).astype(np.float32)
    probability = pa.FixedSizeListArray.from_arrays(scores.ravel(), 10)
    return pa.table(
        {"label": label, "probability": probability, "predicted": scores.argmax(axis=1)}
    )


def synthetic_fraud(rows=80_000, users=6_000):
    """Return made-up payments. The old model ranks worse overall but is surer of blatant fraud."""
    random = np.random.default_rng(0)
    user = random.integers(0, users, rows)
    risk = random.normal(size=users)[user]
    countries = np.array(["US", "DE", "BR", "IN", "NA", None])
    country = random.choice(countries, users, p=[0.4, 0.2, 0.2, 0.12, 0.05, 0.03])[user]
    label = random.random(rows) < 1 / (1 + np.exp(4.1 - risk))
    blatant = label & (random.random(rows) < 0.3)
    shared = 0.6 * random.normal(size=rows) + 0.3 * risk

    def score(signal):
        logit = signal + shared + 0.75 * random.normal(size=rows) - 4
        return (1 / (1 + np.exp(-logit))).astype(np.float32)

    return pa.table(
        {
            "label": label.astype(np.int8),
            "new_model": score(label * np.where(country == "BR", 1.5, 2.1)),
            "old_model": score(0.7 * label + 3.6 * blatant),
            "weight": np.where(label, 1, random.choice([1, 2, 4], rows)).astype(np.float32),
            "country": pa.array(country, pa.string()),
            "user_id": user.astype(np.int32),
            "time": np.datetime64("2026-01-05", "s")
            + 60 * np.sort(random.integers(0, 80_640, rows)),
            "amount": np.exp(random.normal(3.5 + 0.8 * label, 1)).round(2).astype(np.float32),
        }
    )


if __name__ == "__main__":
    for make, origin in (
        (breast_cancer, "Predictions on Breast Cancer Wisconsin (Diagnostic), UCI, CC BY 4.0."),
        (digits, "Predictions on Optical Recognition of Handwritten Digits, UCI, CC BY 4.0."),
        (synthetic_fraud, "Synthetic: no real payments, people or models."),
    ):
        table = make().replace_schema_metadata({"origin": origin})
        repeated = ["label", "weight", "country"]
        pq.write_table(
            table,
            HERE / f"{make.__name__}.parquet",
            compression="zstd",
            use_dictionary=repeated,
            column_encoding={"time": "DELTA_BINARY_PACKED"}
            if "time" in table.column_names
            else None,
        )
