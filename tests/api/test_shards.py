"""A saved shard counts once, pooling says what it pools, and no output replaces an input."""

import os
import shutil
import warnings

import numpy as np
import pytest

import fastroc as fr
from tests.helpers import FRAUD, ROOT, classes_sample, cli, cli_json, python, sample


@pytest.fixture
def shards(tmp_path):
    """Three shards with the same contents."""
    curve = fr.curve(*sample(100)[:2])
    for name in "abc":
        curve.save(tmp_path / f"{name}.tally")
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
    fr.load(shards["a"]).save(tmp_path / "again.tally")
    cli("eval", shards["a"], "--save", tmp_path / "saved.tally")
    copies = [tmp_path / f"{name}.tally" for name in ("a", "copy", "again", "saved")]
    with pytest.warns(UserWarning, match="Counted once"):
        assert fr.merge(copies).rows == 100


@pytest.mark.filterwarnings("error::UserWarning")
def test_running_totals_curves_in_memory_and_old_files_add_up(shards, tmp_path):
    curve = fr.load(shards["a"])
    assert fr.merge([curve, curve, shards["a"]]).rows == 300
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


def test_pooling_unlike_results_warns():
    models = fr.evaluate("label", ["new_model", "old_model"], data=FRAUD)
    with pytest.warns(UserWarning, match="'new_model', 'old_model' were pooled"):
        fr.merge(list(models.values()))
    labels, scores, weights = sample(60)
    for make in (fr.curve, fr.evaluate, fr.confusion, fr.confusion_matrix):
        column = scores if make in (fr.curve, fr.evaluate) else scores > 0.5
        with pytest.warns(UserWarning, match="item 1 is weighted but item 0 is not"):
            fr.merge([make(labels, column), make(labels, column, weight=weights)])


def test_an_accumulator_warns_of_a_class_axis():
    labels, logits, _ = classes_sample(48, 2)
    one_hot = np.eye(2)[labels]
    images = np.moveaxis(one_hot.reshape(3, 4, 4, 2), -1, 1)
    for label in (one_hot, one_hot.tolist(), images):
        with pytest.warns(UserWarning, match="one-hot"):
            fr.Accumulator().update(label, logits.reshape(np.shape(label)))
    with warnings.catch_warnings(action="error"):
        for shape in ((48, 1), (6, 8), (3, 4, 4), (1, 48)):
            fr.Accumulator().update(labels.reshape(shape), logits[:, 0].reshape(shape))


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


def test_a_rerun_warns_of_a_file_that_has_no_id(tmp_path):
    fr.load(shutil.copy(ROOT / "tests" / "data" / "v1.tally", tmp_path)).save(tmp_path / "a.tally")
    for again in range(2):
        done = cli("merge", *tmp_path.glob("*.tally"), "--output", tmp_path / "all.tally")
        assert ("count twice" in done.stderr) == bool(again)
