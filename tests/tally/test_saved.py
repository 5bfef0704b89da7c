import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given

import fastroc as fr
from tests.helpers import ROOT, layouts, rows, same_counts, sample


@given(rows(both=False), layouts)
def test_a_saved_curve_loads_whole(tmp_path_factory, data, layout):
    path = tmp_path_factory.getbasetemp() / "round.tally"
    with layout:
        curve = fr.curve(*data[:2], weight=data.weights)
        curve.save(path)
        loaded = fr.load(path)
        same_counts(loaded, curve)
    assert (loaded.rows, loaded.counts().thresholds.dtype) == (curve.rows, data.scores.dtype)


def test_version_1_files_always_open():
    # Labels fraud, ok, fraud, ok, ok, fraud with scores inf, .5, .5, .25, .25, NaN.
    plain = fr.load(ROOT / "tests/data/v1.tally")
    assert (plain.rows, plain.dropped, plain.auc()) == (5, 1, 5.5 / 6)
    assert plain.counts().thresholds.tolist() == [np.inf, 0.5, 0.25]
    # The same with weights 1, 2, 3, 4, 6, 1.
    weighted = fr.load(ROOT / "tests/data/v1-weighted.tally")
    assert (weighted.positives, weighted.negatives, weighted.auc()) == (4, 12, 45 / 48)
    assert weighted.auc_interval().std_error ** 2 == pytest.approx(
        2 * (1 * (1 - 45 / 48) ** 2 + 9 * (11 / 12 - 45 / 48) ** 2) / 16
        + 1.5 * (4 * (2.5 / 4 - 45 / 48) ** 2 + 52 * (1 - 45 / 48) ** 2) / 144
    )
    rule = fr.Rule.load(ROOT / "tests/data/v1-rule.json")
    assert (rule.steps, rule.probability) == ((("score", np.inf), ("score", 0.5)), 0.75)


def test_the_file_is_plain_parquet(tmp_path):
    curve = fr.curve(list("abab"), np.array([7, 7, 7, 2], "i2"), weight=[1, 2, 3, 4], positive="a")
    curve.save(tmp_path / "a.tally")
    table = pq.read_table(tmp_path / "a.tally")
    assert str(table["score"].type) == "int16"
    assert table.to_pydict() == {
        "curve": [0, 0],
        "score": [7, 2],
        "positive_rows": [2, 0],
        "negative_rows": [1, 1],
        "positive_weight": [4, 0],
        "negative_weight": [2, 4],
        "positive_weight_squared": [10, 0],
        "negative_weight_squared": [4, 16],
    }
    header = json.loads(pq.read_metadata(tmp_path / "a.tally").metadata[b"fastroc"])
    (entry,) = header["curves"]
    assert (header["format"], header["kind"], entry["positive"], entry["rows"]) == (
        2,
        "curve",
        "a",
        4,
    )


def test_merging_widens_types(tmp_path):
    labels, scores, weights = sample(900)
    parts = [
        scores[:300].astype("f2"),
        scores[300:600].astype("f8") / 3,
        np.arange(-150, 150, dtype="i4"),
    ]
    weights[300:] = 1
    fr.curve(labels[:300], parts[0], weight=weights[:300]).save(tmp_path / "a.tally")
    fr.curve(labels[300:600], parts[1], weight=weights[300:600]).save(tmp_path / "b.tally")
    merged = fr.merge(
        [
            tmp_path / "*.tally",
            tmp_path / "a.tally",
            fr.curve(labels[600:], parts[2], weight=weights[600:]),
        ]
    )
    whole = fr.curve(labels, np.concatenate(parts), weight=weights)
    same_counts(merged, whole)
    assert merged.auc_interval().low == pytest.approx(whole.auc_interval().low, abs=1e-12)


def test_merges_that_would_be_wrong_are_refused():
    floats = fr.curve([0, 1], [0.5, 1.5])
    with pytest.raises(fr.InputError, match="cannot hold"):
        fr.merge([floats, fr.curve([0, 1], [2**60, 2**60 + 1])])
    with pytest.raises(fr.InputError, match="positive label"):
        fr.merge([floats, fr.curve([0, 1], [1.0, 2.0], positive=0)])
    with pytest.raises(fr.InputError, match="one or more"):
        fr.merge([])


def test_newer_and_foreign_files_are_refused(tmp_path):
    path = tmp_path / "a.tally"
    fr.curve([0, 1], [0.5, 1.5]).save(path)
    path.write_bytes(path.read_bytes().replace(b'"format": 2', b'"format": 3'))
    with pytest.raises(fr.InputError, match="a.tally.*newer"):
        fr.load(path)
    with pytest.raises(fr.InputError, match="not a saved tally"):
        fr.load(ROOT / "data/digits.parquet")


def test_damage_is_refused_or_harmless(tmp_path):
    labels, scores, weights = sample(60)
    curve, path = fr.curve(labels, scores, weight=weights), tmp_path / "a.tally"
    curve.save(path)
    whole, refused = path.read_bytes(), 0
    for at in range(0, len(whole), 3):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        try:
            loaded = fr.load(path)
        except fr.InputError as error:
            assert "a.tally" in str(error)
            refused += 1
        else:
            same_counts(loaded, curve)
            assert loaded.rows == 60
    assert refused > len(whole) / 6
