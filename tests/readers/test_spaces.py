"""Text with odd spaces, or numbers spelt in two ways, gives the answer of the plain text."""

import numpy as np
import pandas as pd
import pytest

import fastroc as fr
from tests.helpers import FRAUD as PARQUET
from tests.helpers import assert_close, python, sample

Y, S, _ = sample(400, dtype="f8", digits=3)
CLEAN = pd.DataFrame(
    {
        "y": np.where(Y, "is fraud", "not fraud"),
        "s": S,
        "city": np.resize(["New York", "São Paulo", "Oslo"], 400),
        "guess": np.resize(["Oslo", "New York"], 400),
        "user": [f"João {k % 20}" for k in range(400)],
    }
)
FRAUD = {"positive": "is fraud"}
SPELLINGS = {
    "no-break inside": lambda text: text.replace(" ", "\xa0"),
    "narrow inside": lambda text: text.replace(" ", "\u202f"),
    "ideographic inside": lambda text: text.replace(" ", "\u3000"),
    "at the edges": lambda text: f"\xa0{text}\u2009",
    "unseen at the edges": lambda text: f"\ufeff{text}\u200b\0",
    "accents apart": lambda text: text.replace("ã", "a\u0303"),
}


def written(path, frame):
    if path.suffix == ".csv":
        path.write_text(
            "\n".join(",".join(map(str, row)) for row in [frame.columns, *frame.to_numpy()]),
            "utf-8",
        )
    else:
        frame.to_json(path, orient="records", lines=True)
    return path


def respelt(spell, every):
    frame = CLEAN.copy()
    frame.loc[::every, ["y", "city", "user"]] = frame[["y", "city", "user"]][::every].map(spell)
    return frame


def answers(path):
    results = [
        fr.evaluate("y", "s", by="city", data=path, **FRAUD),
        fr.scan("y", "s", "city", cluster="user", data=path, **FRAUD),
        fr.grouped_auc("y", "s", "user", data=path, **FRAUD),
        fr.confusion_matrix("city", "guess", data=path),
        fr.evaluate("y", "s", data=fr.Source(path, where=[("city", "==", "New York")]), **FRAUD),
    ]
    return [result.to_dict() for result in results]


@pytest.mark.filterwarnings("ignore::fastroc.UndefinedMetricWarning")
@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
@pytest.mark.parametrize("every", [1, 7])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_labels_slices_ids_and_conditions(tmp_path, spelling, every, suffix):
    odd = written(tmp_path / f"odd{suffix}", respelt(SPELLINGS[spelling], every))
    assert answers(odd) == answers(written(tmp_path / f"clean{suffix}", CLEAN))


@pytest.mark.parametrize("spelling", ["no-break inside", "accents apart"])
@pytest.mark.parametrize("name", ["João ", "João\xa0", "Joa\u0303o "])
def test_a_key_in_text_matches_a_typed_one_however_it_is_spelt(tmp_path, name, spelling):
    left = written(tmp_path / "left.csv", respelt(SPELLINGS[spelling], 7))
    users = {"user": [f"{name}{k}" for k in range(20)], "w": np.arange(1, 21)}
    joined = fr.Source(left, join=users, on="user")
    found = fr.curve("y", "s", weight="w", data=joined, **FRAUD)
    assert found.auc() == pytest.approx(fr.curve(Y, S, weight=np.arange(400) % 20 + 1).auc())


def test_rules_from_typed_rows_find_their_slices_in_text(tmp_path):
    typed = CLEAN.assign(city=CLEAN.city.str.replace(" ", "\xa0"))
    rules = fr.evaluate("y", "s", by="city", data=typed, **FRAUD).best("recall", max_fpr=0.3)
    assert ("New\xa0York",) in rules  # Typed text is taken as it is.
    path = written(tmp_path / "rows.csv", typed)
    point = fr.evaluate("y", "s", rule=rules, data=path, **FRAUD).at(rules)
    assert (point.tpr, point.fpr) == (rules.tpr, rules.fpr)


def test_a_plain_parquet_job_does_not_pay_for_importing_arrows_functions():
    code = """
import sys, fastroc
fastroc.curve("label", "new_model", data=sys.argv[1]).auc()
assert "pyarrow.compute" not in sys.modules
"""
    python(code, PARQUET)


def shards(tmp_path, suffix, ids):
    """Write the second half of the rows as pandas does once one of its integers is missing."""
    frame = pd.DataFrame({"y": Y, "s": S, "id": ids})
    later = frame[200:].astype({"id": float})
    paths = [tmp_path / f"{name}.{suffix}" for name in "ab"]
    for path, part in zip(paths, [frame[:200], later], strict=True):
        if suffix == "csv":
            part.to_csv(path, index=False)
        else:
            part.to_json(path, orient="records", lines=True)
    return frame, paths


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_a_whole_number_with_a_point_is_the_same_slice_group_and_cluster(tmp_path, suffix):
    frame, paths = shards(tmp_path, suffix, np.arange(400) % 12 - 2)

    def found(data):
        sliced = fr.evaluate("y", "s", by="id", data=data)
        return [
            {key: part["s"].auc() for key, part in sliced.slices.items()},
            fr.grouped_auc("y", "s", "id", data=data).to_dict(),
            fr.curve("y", "s", cluster="id", data=data).auc_interval().low,
            sorted(row["rows"] for row in fr.scan("y", "s", "id", data=data).to_dict()["slices"]),
        ]

    assert_close(found(paths), found(frame))


def test_a_version_with_a_point_keeps_its_name_and_its_threshold(tmp_path):
    frame = pd.DataFrame({"y": Y, "s": S, "v": np.resize(["1.10", "2.0"], 400)})
    frame.to_csv(text := tmp_path / "a.csv", index=False)
    result = fr.evaluate("y", "s", by="v", data=text)
    assert list(result.slices) == [("1.10",), ("2.0",)]
    rules = fr.evaluate("y", "s", by="v", data=frame).best()
    ruled = [fr.evaluate("y", "s", rule=rules, data=data).at(rules) for data in (text, frame)]
    assert ruled[0].counts == ruled[1].counts

    assert {row["slice"] for row in fr.scan("y", "s", "v", data=text).to_dict()["slices"]} == {
        "1.10",
        "2.0",
    }

    frame.to_parquet(typed := tmp_path / "b.parquet")
    assert list(fr.evaluate("y", "s", by="v", data=[text, typed]).slices) == list(result.slices)
    for role in ("group", "cluster"):
        with pytest.raises(fr.InputError, match="Write every part in one format"):
            fr.evaluate("y", "s", data=[text, typed], **{role: "v"})


def test_the_two_zeros_are_one_slice_with_its_dropped_rows(tmp_path):
    frame = pd.DataFrame({"y": Y, "s": S, "g": np.resize([-0.0, 0.0, 10.0, 2.5], 400)})
    frame.loc[:2, "s"] = np.nan
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    slices = fr.evaluate("y", "s", by="g", data=path, missing="drop").slices
    found = [(str(key), part.rows, part.dropped) for (key,), part in slices.items()]
    assert found == [("0.0", 198, 2), ("2.5", 100, 0), ("10.0", 99, 1)]


def test_results_whose_text_became_two_types_are_refused_by_a_merge_and_a_gate(tmp_path):
    paths = [
        written(tmp_path / f"{last}.csv", CLEAN.assign(y=Y, city=np.resize(["2", last], 400)))
        for last in ("10", "x")
    ]
    new, old = (fr.evaluate("y", "s", by="city", data=path) for path in paths)
    with pytest.raises(fr.InputError, match="score such files in one call"):
        fr.merge([new, old])
    with pytest.raises(fr.InputError, match="score such files in one call"):
        fr.check(new, None, "delta.auc >= -1", baseline=old)


def test_rules_by_date_find_their_days_in_text_or_refuse_it(tmp_path):
    days = pd.Series(np.resize(pd.date_range("2026-03-01", periods=3), 400))
    frame = pd.DataFrame({"y": Y, "s": S, "day": days.dt.date})
    rules = fr.evaluate("y", "s", by="day", data=frame).best()

    def counts(form):
        path = written(tmp_path / "a.csv", frame.assign(day=days.dt.strftime(form)))
        return fr.evaluate("y", "s", rule=rules, data=path).at(rules).counts

    expected = fr.evaluate("y", "s", rule=rules, data=frame).at(rules).counts
    assert counts("%Y-%m-%d") == counts("%Y-%m-%dT00:00:00.000") == expected
    with pytest.raises(fr.InputError, match="Give the column the type that it had"):
        counts("%d/%m/%Y")


def test_numbers_in_text_are_numbers_beside_another_slice_column(tmp_path):
    frame = CLEAN.assign(y=Y, shop=np.resize([10, 2], 400))
    path = written(tmp_path / "a.csv", frame)
    keys = [list(fr.evaluate("y", "s", by=["shop", "city"], data=d).slices) for d in (path, frame)]
    assert keys[0] == keys[1] and keys[0][0] == (2, "New York")
