"""What each system does in its own way: Ctrl-C, closed pipes, and files that are open."""

import os
import subprocess
import sys

import numpy as np
import pytest

import fastroc as fr
from tests.helpers import FRAUD, python, write_parquet

# Ctrl-C comes at the first write to a spill file, or as an output is about to get its name.
INTERRUPTED = """
import os, signal, sys
from fastroc.__main__ import run
from fastroc._platform import SharedFile
owner, name = {"spill": (SharedFile, "write_from"), "output": (os, "fsync")}[sys.argv.pop(1)]
real = getattr(owner, name)
def interrupt(*args):
    setattr(owner, name, real)
    signal.raise_signal(signal.SIGINT)
    return real(*args)
signal.signal(signal.SIGINT, signal.default_int_handler)
setattr(owner, name, interrupt)
run()
"""


@pytest.mark.parametrize("moment", ["spill", "output"])
def test_ctrl_c_stops_the_job_and_leaves_nothing(tmp_path, moment):
    scores = np.random.default_rng(0).random(6_000_000 if moment == "spill" else 100)
    rows = write_parquet(tmp_path / "rows.parquet", 500_000, y=scores > 0.5, s=scores)
    (out := tmp_path / "out").mkdir()
    flags = "--memory", "64MB", "--spill-dir", out, "--save", out / "a.tally"
    done = python(
        INTERRUPTED, moment, "eval", rows, "--label", "y", "--score", "s", *flags, check=False
    )
    assert (done.returncode, done.stderr.split()) == (130, [b"Error:", b"Interrupted."])
    assert not list(out.iterdir())


def test_a_closed_pipe_is_no_failed_check():
    command = [sys.executable, "-m", "fastroc", "eval", FRAUD, "--label", "label"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, "--score", "new_model"], **pipes) as job:
        job.stdout.close()
        assert (job.stderr.read(), job.wait()) == (b"", 141)


def test_a_loaded_tally_can_be_replaced(tmp_path):
    path = tmp_path / "total.tally"
    fr.curve([0, 1], [0.1, 0.9]).save(path)
    fr.merge([path, fr.curve([1, 0], [0.2, 0.8])], output=path)
    assert (fr.load(path).rows, fr.load(path).auc()) == (4, 0.75)


@pytest.mark.skipif(os.name != "nt", reason="other systems replace a file that is open")
def test_an_output_that_is_open_elsewhere_is_refused_and_kept(tmp_path):
    path = tmp_path / "curve.csv"
    path.write_text("old")
    with path.open(), pytest.raises(fr.InputError, match="has it open"):
        fr.curve([0, 1], [0.1, 0.9]).write_table(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
