"""Inputs and settings that many tests share."""

import contextlib
import json
import math
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from hypothesis import strategies as st

from fastroc.cli.main import main
from fastroc.runtime import budget, job

ROOT = Path(__file__).parent.parent
FRAUD = ROOT / "data" / "synthetic_fraud.parquet"
DIGITS = ROOT / "data" / "digits.parquet"

# Outside data whose licences keep it out of this repository.
REFERENCE = Path(os.environ.get("FASTROC_REFERENCE", ROOT.parent / "shared" / "reference"))
needs_reference = pytest.mark.skipif(
    not REFERENCE.is_dir(), reason="no outside reference data: set FASTROC_REFERENCE to its folder"
)
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs forks, links or limits")

SCORE_TYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]


@contextlib.contextmanager
def shrunk(*, batch=7, slab=4, spill=False):
    """Make a few dozen rows take the paths of billions: buckets, merges and, if asked, disk."""
    sizes = job.Sizes(
        batch, slab, 64 * slab, 3 * slab // 2, 2, 2, max(batch // 4, 2), 8 * batch, 1, 0
    )
    shares = {"waiting": 40 * batch * 52 / job.default_budget(), "kept": 0} if spill else {}
    # Without a ceiling, no spare working memory goes to the waiting rows.
    limits = mock.patch.multiple(job, LARGEST=sizes, _THREAD_CEILING=1 << 60)
    with limits, mock.patch.dict(budget.SHARES, shares):
        yield


layouts = st.one_of(
    st.builds(contextlib.nullcontext),
    st.builds(shrunk, batch=st.integers(1, 40), slab=st.integers(1, 9), spill=st.booleans()),
)


class Rows(NamedTuple):
    labels: np.ndarray
    scores: np.ndarray
    weights: np.ndarray | None


def score_values(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return st.booleans()
    if dtype.kind != "f":
        info = np.iinfo(dtype)
        edges = [info.min, info.min + 1, 0, 1, 2, info.max // 2, info.max - 1, info.max]
        return st.sampled_from(edges) | st.integers(info.min, info.max)
    one, info = dtype.type(1), np.finfo(dtype)
    edges = [-np.inf, np.inf, -0.0, 0.0, info.smallest_subnormal, -info.max, 0.5]
    neighbours = st.integers(-3, 6).map(lambda k: float(one + k * info.eps))
    return st.sampled_from(edges) | neighbours | st.floats(allow_nan=False, width=info.bits)


@st.composite
def rows(draw, dtypes=SCORE_TYPES, weights=(0, 0.1, 0.25, 1, 3, 1e6), both=True):
    dtype = draw(st.sampled_from(dtypes))
    pool = draw(st.lists(score_values(dtype), min_size=1, max_size=40))
    count = draw(st.integers(2, 60))
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    labels = random.random(count) < draw(st.sampled_from([0.2, 0.5, 0.8]))
    weight = random.choice(np.array(weights, float), count) if draw(st.booleans()) else None
    if both:
        labels[:2] = True, False
        if weight is not None:
            weight[:2] = 1
    return Rows(labels, random.choice(np.array(pool, dtype), count), weight)


def sample(count, *, seed=0, prevalence=0.3, dtype="f4", digits=None):
    random = np.random.default_rng(seed)
    labels = random.random(count) < prevalence
    scores = 1 / (1 + np.exp(0.6 - 1.2 * labels - random.normal(size=count)))
    scores = scores if digits is None else scores.round(digits)
    return Rows(labels, scores.astype(dtype), random.integers(0, 9, count) / 4)


def write_parquet(path, row_group_size=None, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, row_group_size=row_group_size)
    return path


def same_counts(a, b):
    left, right = a.counts(), b.counts()
    assert left.thresholds.tolist() == right.thresholds.tolist()
    np.testing.assert_allclose([left.tp, left.fp], [right.tp, right.fp], rtol=1e-12)


def assert_close(ours, theirs, path=""):
    """Compare what `to_dict` gives: floats to 1e-9, and all else exactly."""
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs), path
        for key in theirs:
            assert_close(ours[key], theirs[key], f"{path}/{key}")
    elif isinstance(theirs, list):
        assert len(ours) == len(theirs), path
        for k, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_close(*pair, f"{path}/{k}")
    else:
        close = isinstance(theirs, float) and math.isclose(
            ours, theirs, rel_tol=1e-9, abs_tol=1e-13
        )
        assert close or (type(ours), ours) == (type(theirs), theirs), (path, ours, theirs)


def classes_sample(count, classes=3, *, seed=0):
    """Return true classes, chances with some ties that do not sum to 1, and an indicator matrix."""
    random = np.random.default_rng(seed)
    labels = random.integers(0, classes, count)
    logits = (random.normal(size=(count, classes)) + np.eye(classes)[labels]).round(2)
    return labels, 1 / (1 + np.exp(-logits)), logits + random.normal(size=logits.shape) > 0.8


def cli(*args, code=0, **options):
    result = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False, **options)
    assert result.exit_code == code, result.output
    return result


def cli_json(*args, **options):
    def refuse(constant):
        raise AssertionError(f"{constant} is not strict JSON")

    document = json.loads(cli(*args, "--json", **options).stdout, parse_constant=refuse)
    assert document["format"] == 1
    return document


def python(code, *args, env=None, check=True, **options):
    """Run code in a fresh interpreter."""
    command = [sys.executable, *(["-c", code] if code else []), *map(str, args)]
    done = subprocess.run(
        command, capture_output=True, env=os.environ | (env or {}), timeout=600, **options
    )
    assert not check or done.returncode == 0, (done.stdout + done.stderr).decode()[-4000:]
    return done


def local_spark():
    """Return a Spark session that listens on 127.0.0.1 alone."""
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    from pyspark.sql import SparkSession

    settings = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
    settings |= {"spark.ui.enabled": "false", "spark.sql.shuffle.partitions": "2"}
    return SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
