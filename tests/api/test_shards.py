"""A saved shard counts once, unlike results are not pooled, and no output replaces an input."""

import os
import pickle
import shutil
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastroc as fr
from tests.helpers import FRAUD, ROOT, classes_sample, cli, cli_json, python, sample, write_parquet


@pytest.fixture
def shards(tmp_path):
    """Three shards with the same contents."""
    for name in "abc":
        fr.curve(*sample(100)[:2]).save(tmp_path / f"{name}.tally")
    return {name: tmp_path / f"{name}.tally" for name in ("a", "b", "c", "ab", "bc", "all")}


def test_merging_a_folder_into_itself_again_changes_nothing(shards, tmp_path):
    for again in range(3):
        done = cli("merge", *sorted(tmp_path.glob("*.tally")), "--output", shards["all"])
        assert fr.load(shards["all"]).rows == 300
        assert ("Counted once" in done.stderr) == bool(again)
    fr.curve(*sample(50)[:2]).save(tmp_path / "d.tally")
    assert cli_json("merge", tmp_path, "--output", shards["all"])["rows"] == 350
    assert cli_json("eval", tmp_path)["results"][0]["rows"] == 350


def test_an_overlap_is_undone_or_refused(shards):
    for pair in ("ab", "bc"):
        fr.merge([shards[name] for name in pair]).save(shards[pair])
    with pytest.raises(fr.InputError, match="Merge the original shards"):
        fr.merge([shards["ab"], shards["bc"]])
    for names in (["ab", "bc", "c"], ["ab", "bc", "a"], ["a", "b", "c", "ab", "bc"]):
        with pytest.warns(UserWarning, match="Counted once"):
            assert fr.merge([shards[name] for name in names]).rows == 300


def test_copies_are_the_same_shard(shards, tmp_path):
    shutil.copy(shards["a"], tmp_path / "copy.tally")
    pickled = pickle.loads(pickle.dumps(fr.load(shards["a"])))
    pickled.save(tmp_path / "pickled.tally")
    fr.load(shards["a"]).save(tmp_path / "again.tally")
    cli("eval", shards["a"], "--save", tmp_path / "saved.tally")
    copies = [tmp_path / f"{name}.tally" for name in ("a", "copy", "again", "saved", "pickled")]
    with pytest.warns(UserWarning, match="Counted once"):
        assert fr.merge([*copies, pickled]).rows == 100


@pytest.mark.filterwarnings("error::UserWarning")
def test_running_totals_and_old_files_add_up(shards, tmp_path):
    curve = fr.load(shards["a"])
    curve.save(shards["all"])
    for day in range(3):
        fr.curve(*sample(100)[:2]).save(tmp_path / "today.tally")
        fr.merge([shards["all"], tmp_path / "today.tally"]).save(shards["all"])
        assert fr.load(shards["all"]).rows == 200 + 100 * day
    old = ROOT / "tests" / "data" / "v1.tally"
    assert fr.merge([old, shutil.copy(old, tmp_path)]).rows == 2 * fr.load(old).rows


def test_the_parts_of_a_file_are_shards_of_their_own(tmp_path):
    labels, scores, _ = sample(200)
    fr.evaluate(labels, scores, by=np.arange(200) % 2).save(tmp_path / "whole.tally")
    for key, part in fr.load(tmp_path / "whole.tally").slices.items():
        part["score"].save(tmp_path / f"part{key[0]}.tally")
    assert fr.merge([tmp_path / "part*.tally"]).rows == 200
    fr.multiclass(*classes_sample(90)[:2]).save(tmp_path / "m1.tally")
    fr.merge([tmp_path / "m1.tally"]).save(tmp_path / "m2.tally")
    with pytest.warns(UserWarning, match="Counted once"):
        assert fr.merge([tmp_path / "m?.tally"]).rows == 90


def test_unlike_results_are_not_pooled():
    models = fr.evaluate("label", ["new_model", "old_model"], data=FRAUD)
    with pytest.raises(fr.InputError, match="'new_model'.*'old_model'.*name="):
        fr.merge(list(models.values()))
    pooled = fr.merge(list(models.values()), name="both")
    assert (pooled.name, pooled.rows) == ("both", 2 * models.rows)
    truth, chances, _ = classes_sample(60)
    chances /= chances.sum(axis=1, keepdims=True)
    with pytest.raises(fr.InputError, match="softmax"):
        fr.merge([fr.multiclass(truth, chances), fr.multiclass(truth, chances, softmax=True)])
    labels, scores, weights = sample(60)
    for make in (fr.curve, fr.evaluate, fr.confusion, fr.confusion_matrix):
        column = scores if make in (fr.curve, fr.evaluate) else scores > 0.5
        with pytest.raises(fr.InputError, match="item 1 is weighted but item 0 is not"):
            fr.merge([make(labels, column), make(labels, column, weight=weights)])


def test_one_hot_labels_are_not_flattened():
    labels, chances, _ = classes_sample(48, 2)
    one_hot = np.eye(2)[labels]
    images = np.moveaxis(one_hot.reshape(3, 4, 4, 2), -1, 1)
    for label in (one_hot, one_hot.tolist(), images):
        for score in (fr.Accumulator().update, fr.curve):
            with pytest.raises(fr.InputError, match="one-hot"):
                score(label, chances.reshape(np.shape(label)))
    with warnings.catch_warnings(action="error"):
        for shape in ((48, 1), (6, 8), (3, 4, 4), (1, 48)):
            fr.Accumulator().update(labels.reshape(shape), chances[:, 0].reshape(shape))


def test_no_output_replaces_the_rows_that_were_scored(tmp_path):
    path, text = tmp_path / "d.csv", "label,score\n1,0.9\n0,0.1\n"
    path.write_text(text)
    flags = "--label", "label", "--score", "score", "--curve", path
    with path.open() as rows:
        done = python(None, "-m", "fastroc", "eval", "-", *flags, stdin=rows, check=False)
    assert done.returncode == 2 and b"also an input" in done.stderr
    curve = fr.curve("label", "score", data=tmp_path)
    link = os.symlink if os.name == "posix" else os.link  # Windows restricts the symbolic kind.
    link(path, tmp_path / "_link.csv")
    for write in (curve.write_table, curve.save, curve.best().rule.save):
        for target in (path, tmp_path / "_link.csv"):
            with pytest.raises(fr.InputError, match="also an input"):
                write(target)
    assert path.read_text() == text


def test_a_file_that_has_no_id_counts_once_too(tmp_path):
    old = fr.load(shutil.copy(ROOT / "tests" / "data" / "v1.tally", tmp_path))
    old.save(tmp_path / "a.tally")
    for _ in range(2):
        found = cli_json("merge", *tmp_path.glob("*.tally"), "--output", tmp_path / "all.tally")
        assert found["rows"] == old.rows


def day(folder, seed):
    labels, scores, _ = sample(100, seed=seed)
    return write_parquet(folder / "rows" / f"{seed}.parquet", y=labels, a=scores, b=1 - scores)


def test_a_shard_that_is_scored_again_counts_once(tmp_path):
    def scored(path, name, *flags):
        cli("eval", path, "--label", "y", "--score", "a", *flags, "--save", tmp_path / name)
        return tmp_path / name

    first = scored(day(tmp_path, 0), "0.tally")
    retried = scored(day(tmp_path, 0), "retried.tally")  # Its rows were copied anew, too.
    other = scored(day(tmp_path, 1), "1.tally")
    both = scored(tmp_path / "rows", "both.tally")
    halves = [scored(tmp_path / "rows", f"h{k}.tally", "--where", f"y == {k}") for k in (0, 1)]
    assert fr.merge(halves).rows == 200
    in_python = fr.curve("y", "a", data=tmp_path / "rows" / "1.parquet")
    for parts in ([first, retried, other], [first, both], [first, other, in_python]):
        with pytest.warns(UserWarning, match="Counted once"):
            assert fr.merge(parts).rows == 200
    os.replace(day(tmp_path, 2), tmp_path / "rows" / "0.parquet")  # New rows under an old name.
    assert fr.merge([first, scored(tmp_path / "rows" / "0.parquet", "2.tally")]).rows == 200


def test_ids_survive_a_choice_of_models(tmp_path):
    (days := tmp_path / "days").mkdir()
    for seed in range(2):
        fr.evaluate("y", ["a", "b"], data=day(tmp_path, seed)).save(days / f"{seed}.tally")
    cli("eval", days, "--score", "b", "--score", "a", "--save-all", days / "total.tally")
    assert [one["rows"] for one in cli_json("eval", days)["results"]] == [200, 200]
    for model in "ab":
        cli("eval", days, "--score", model, "--save", tmp_path / f"{model}.tally")
    found = cli_json("eval", tmp_path / "a.tally", tmp_path / "b.tally")["results"]
    assert [(one["score"], one["rows"]) for one in found] == [("a", 200), ("b", 200)]


def test_merges_into_one_total_all_land(tmp_path):
    total, parts = tmp_path / "total.tally", [tmp_path / f"{k}.tally" for k in range(4)]
    for path in (total, *parts):
        fr.curve(*sample(100)[:2]).save(path)
    command = [sys.executable, "-m", "fastroc", "merge", "--output", total, total]
    merges = [subprocess.Popen([*command, part], stdout=subprocess.DEVNULL) for part in parts]
    assert [merge.wait() for merge in merges] == [0] * 4
    assert fr.load(total).rows == 500
    assert len(list(tmp_path.iterdir())) == 5


def test_totals_in_a_store_and_claims_that_have_run_out(store, tmp_path):
    total = store.uri(f"{store.bucket}/total.tally")
    fr.curve(*sample(100)[:2]).save(total)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: fr.merge([total, fr.curve(*sample(100)[:2])], output=total), "abc"))
    fr.merge([total], output=(local := tmp_path / "total.tally"))
    (stale := tmp_path / ".total.tally.claim-0").touch()
    os.utime(stale, (0, 0))
    assert fr.merge([local], output=local).rows == 400
    assert not stale.exists()
