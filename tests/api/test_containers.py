"""Whatever holds the columns, every entry point answers as it does for the arrays themselves."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fastroc as fr
from tests.helpers import assert_close, classes_sample, sample

truth, matrix, marks = classes_sample(60)
COLUMNS = {
    "truth": truth,
    "guess": matrix.argmax(axis=1),
    "hot": np.eye(3, dtype=int)[truth],
    "marks": marks.astype(int),
    "matrix": matrix,
    "y": marks[:, 0],
    "a": matrix[:, 0],
    "b": matrix[:, 1],
    "w": sample(60).weights,
    "user": np.arange(60) // 2,
}
LISTS = {name: column.tolist() for name, column in COLUMNS.items()}

CONTAINERS = {
    "arrays": COLUMNS,
    "masked arrays": {name: np.ma.array(column) for name, column in COLUMNS.items()},
    "lists": LISTS,
    "series": {name: pd.Series(column) for name, column in LISTS.items()},
    "filtered arrays": fr.Source(COLUMNS, where=[("truth", ">=", 0)]),
    "data frame": pd.DataFrame(LISTS),
    "table": pa.table(LISTS),
}
CALLS = [
    (fr.curve, {"label": "y", "score": "a"}),
    (fr.compare, {"label": "y", "score": "a", "baseline": "b", "cluster": "user"}),
    (fr.grouped_auc, {"label": "y", "score": "a", "group": "guess"}),
    (fr.multiclass, {"label": "truth", "scores": "matrix"}),
    (fr.multiclass, {"label": "hot", "scores": "matrix"}),
    (fr.multilabel, {"labels": "marks", "scores": "matrix"}),
    (fr.confusion_matrix, {"label": "truth", "predicted": "guess"}),
    (fr.multioutput, {"labels": "marks", "predicted": "hot"}),
]


def numbers(plain):
    """Leave out text: results are named for their columns, if those have names."""
    if isinstance(plain, dict):
        return {key: numbers(value) for key, value in plain.items() if not isinstance(value, str)}
    return list(map(numbers, plain)) if isinstance(plain, list) else plain


@pytest.mark.parametrize("data", CONTAINERS.values(), ids=CONTAINERS)
@pytest.mark.parametrize(("call", "names"), CALLS, ids=[call.__name__ for call, _ in CALLS])
def test_named_columns_give_the_answer_of_the_arrays(call, names, data):
    arrays = {role: COLUMNS[name] for role, name in names.items()}
    expected = call(**arrays, weight=COLUMNS["w"]).to_dict()
    assert_close(numbers(call(**names, weight="w", data=data).to_dict()), numbers(expected))


@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_a_dict_may_hold_one_column_of_classes(shape):
    data = COLUMNS | {"truth": truth.reshape(shape)}
    assert fr.multiclass("truth", "matrix", data=data).auc() == fr.multiclass(truth, matrix).auc()


def test_a_matrix_in_a_dict_can_be_indexed():
    found = fr.curve("y", "matrix[1]", data=COLUMNS)
    assert found.auc() == fr.curve(COLUMNS["y"], matrix[:, 1]).auc()
