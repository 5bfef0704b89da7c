import json
import os
import shutil

import numpy as np
import pytest

from fastroc.kernels.checks import mark_labels
from tests.helpers import FRAUD, ROOT, assert_close, cli_json, python

CALL = """
import numpy as np
from numba.core import event
from fastroc.kernels.checks import all_within, first_other
with event.install_recorder("numba:compile") as compiles:
    print(all_within(np.ones(3), 0.0, 2.0), "compiled" if compiles.buffer else "cached")
"""


@pytest.fixture
def install(tmp_path):
    """A copy of the package, and a way to call a kernel of it in a fresh process."""
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "fastroc", tmp_path / "fastroc", ignore=ignored)
    quiet = {
        "XDG_CACHE_HOME": str(tmp_path / "home"),
        "NUMBA_CACHE_DIR": "",
        "NUMBA_BOUNDSCHECK": "0",
    }
    return lambda **env: python(CALL, cwd=tmp_path, env=quiet | env).stdout.decode().split()


def test_cache_is_reused_until_any_kernel_or_the_bounds_flag_changes(install, tmp_path):
    assert install() == ["True", "compiled"]
    assert install() == ["True", "cached"]
    assert install(NUMBA_BOUNDSCHECK="1") == ["True", "compiled"]
    with (tmp_path / "fastroc/kernels/bits.py").open("a") as file:
        file.write("# changed\n")
    assert install() == ["True", "compiled"]


def test_a_damaged_cache_file_is_replaced(install, tmp_path):
    install()
    (path,) = tmp_path.rglob("*.kernel")
    path.write_bytes(path.read_bytes()[:-9] + b"123456789")
    assert install() == ["True", "compiled"]
    assert install() == ["True", "cached"]


def test_an_install_that_cannot_be_written_to_still_runs(install, tmp_path):
    # A file in the folder's place stops even root, whom permissions do not.
    (tmp_path / "fastroc/kernels/__pycache__").touch()
    assert install() == ["True", "compiled"]
    assert install() == ["True", "cached"]
    shutil.rmtree(tmp_path / "home")
    (tmp_path / "home").touch()
    assert install() == ["True", "compiled"]


def test_kernels_compile_where_numba_lacks_the_internals_of_the_cache():
    code = "import sys; sys.modules['fastroc.kernels.cache'] = None" + CALL
    assert python(code).stdout.split() == [b"True", b"compiled"]


@pytest.mark.skipif(os.environ["NUMBA_BOUNDSCHECK"] != "1", reason="NUMBA_BOUNDSCHECK is off")
def test_bounds_checks_are_really_on():
    with pytest.raises(IndexError):
        mark_labels(np.ones(9, "i8"), np.int64(1), np.int64(0), np.empty(64, "u1")[:3])


def test_kernels_without_bounds_checks_give_the_same_answers():
    """Users run those, and only those are vectorised."""
    flags = ["eval", FRAUD, "--label", "label", "--score", "new_model", "--level", 0.9]
    unchecked = python(None, "-m", "fastroc", *flags, "--json", env={"NUMBA_BOUNDSCHECK": "0"})
    assert_close(json.loads(unchecked.stdout), cli_json(*flags))
