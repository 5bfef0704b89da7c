"""Finding, checking and making the kernels' object files, in fresh processes."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from fastroc.jit import compiler, cpus
from fastroc.jit.signature import Signature
from fastroc.kernels.checks import all_within, first_other, mark_labels
from tests.helpers import FRAUD, ROOT, assert_close, cli_json, python

pytestmark = pytest.mark.slow

LISTED = "checks.all_within(float64[:], float64, float64)"

CALL = """
import sys
import numpy as np
from fastroc.kernels.checks import all_within
ones = np.ones(3, sys.argv[1])
assert all_within(ones, 0.0, 2.0) and not all_within(ones, 2.0, 3.0)
try:
    all_within(ones[::2], 0.0, 2.0)
    sys.exit("A strided array was taken.")
except TypeError:
    pass
print("compiled" if "numba" in sys.modules else "loaded")
"""

WITHOUT_AVX2 = """
import llvmlite.binding as llvm
features = llvm.get_host_cpu_features()
features.update({name: False for name in features if name.startswith(("avx2", "avx512"))})
llvm.get_host_cpu_features = lambda: features
"""


class Install:
    """A copy of the package that lists one signature, with a cache of its own."""

    def __init__(self, folder):
        ignored = shutil.ignore_patterns("__pycache__", "objects")
        shutil.copytree(ROOT / "fastroc", folder / "fastroc", ignore=ignored)
        self.folder, self.kernels, self.cache = folder, folder / "fastroc/kernels", folder / "cache"
        (self.kernels / "signatures.txt").write_text(LISTED)
        self.env = {"XDG_CACHE_HOME": str(self.cache), "NUMBA_CACHE_DIR": ""}
        self.env["NUMBA_BOUNDSCHECK"] = "0"

    def python(self, code, *args, check=True, **env):
        return python(code, *args, cwd=self.folder, env=self.env | env, check=check)

    def call(self, dtype="f8", first="", **env):
        return self.python(first + CALL, dtype, **env).stdout.decode().strip()

    def build(self):
        self.python(None, "-m", "fastroc.jit.build")
        (path,) = self.kernels.rglob("*.o")
        return path


@pytest.fixture
def install(tmp_path):
    return Install(tmp_path)


def test_a_checkout_compiles_once_until_a_source_or_the_bounds_flag_changes(install):
    assert [install.call(), install.call()] == ["compiled", "loaded"]
    assert install.call(NUMBA_BOUNDSCHECK="1") == "compiled"
    for source in ("kernels/keys.py", "jit/entry.py"):
        with (install.folder / "fastroc" / source).open("a") as file:
            file.write("# changed\n")
        assert install.call() == "compiled"


def test_a_built_package_compiles_only_a_rare_signature(install):
    install.build()
    assert install.call() == "loaded" and not install.cache.exists()
    assert [install.call("i2"), install.call("i2")] == ["compiled", "loaded"]


@pytest.mark.skipif(cpus.shipped_level().name == "generic", reason="there is no lower level")
def test_a_cpu_below_the_built_level_compiles_for_itself(install):
    install.build()
    assert [install.call(first=WITHOUT_AVX2) for _ in range(2)] == ["compiled", "loaded"]


def test_a_damaged_or_misplaced_object_is_never_run(install):
    path = install.build()
    sound = path.read_bytes()
    install.call("i2")
    (other,) = install.cache.rglob("*.o")
    flipped = sound[:200] + bytes([sound[200] ^ 1]) + sound[201:]
    for content in (b"", sound[:-1], flipped, other.read_bytes()):
        path.write_bytes(content)
        shutil.rmtree(install.cache)
        assert install.call() == "compiled"
    (cached,) = install.cache.rglob("*.o")
    cached.write_bytes(flipped)
    assert [install.call(), install.call()] == ["compiled", "loaded"]


def test_a_stale_object_is_not_run_even_under_the_right_name(install):
    stale = install.build().read_bytes()
    shutil.rmtree(install.kernels / "objects")
    with (install.kernels / "checks.py").open("a") as file:
        file.write("# changed\n")
    install.build().write_bytes(stale)
    assert install.call() == "compiled"


def test_without_a_cache_every_process_compiles_and_warmup_says_why(install):
    install.cache.touch()  # A file in the folder's place stops even root, whom permissions do not.
    assert [install.call(), install.call()] == ["compiled", "compiled"]
    done = install.python(None, "-m", "fastroc", "warmup", check=False)
    assert done.returncode == 3 and b"NUMBA_CACHE_DIR" in done.stderr


def test_without_a_home_nothing_is_cached_in_the_working_folder(install):
    homeless = "import os; os.path.expanduser = lambda path: path\n"
    assert install.call(first=homeless, XDG_CACHE_HOME="") == "compiled"
    assert not list(install.folder.rglob("*.o"))


def test_warmup_fills_the_chosen_cache_unless_the_package_is_built(install):
    chosen = {"NUMBA_CACHE_DIR": str(install.folder / "chosen")}

    def warm_up():
        done = install.python(None, "-m", "fastroc", "warmup", "--json", **chosen)
        return json.loads(done.stdout)

    assert warm_up()["kernels"] == 1
    assert install.call(**chosen) == "loaded" and not install.cache.exists()
    packaged = install.build().parent
    assert warm_up()["folders"] == [str(packaged)]


def test_processes_may_fill_one_cache_at_once(install):
    options = {"cwd": install.folder, "env": os.environ | install.env, "stdout": subprocess.PIPE}
    jobs = [subprocess.Popen([sys.executable, "-c", CALL, "f8"], **options) for _ in range(3)]
    assert b"compiled" in b"".join(job.communicate()[0] for job in jobs)
    assert [job.returncode for job in jobs] == [0, 0, 0]
    assert install.call() == "loaded" and len(list(install.cache.rglob("*.*"))) == 1


FORK_WHILE_COMPILING = """
import os, sys, threading, time
import numpy as np
from fastroc.kernels.checks import all_within, first_other
thread = threading.Thread(target=all_within, args=(np.ones(3), 0.0, 2.0))
thread.start()
while "numba" not in sys.modules:
    time.sleep(0.001)
if not os.fork():
    os._exit(first_other(np.array([0, 1, 0, 1, 0, 5]), 0, 1) + all_within(np.ones(3), 0.0, 2.0))
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system does not fork")
def test_a_child_that_is_forked_during_a_compilation_can_compile(install):
    assert install.python(FORK_WHILE_COMPILING).stdout.strip() == b"6"


def test_kernels_are_compiled_even_if_numba_is_told_not_to(install):
    code = "import fastroc as fr, numba\n"
    code += "print(fr.curve([0, 1, 1], [1, 0, 2]).auc(), numba.config.DISABLE_JIT)"
    assert install.python(code, NUMBA_DISABLE_JIT="1").stdout.split() == [b"0.5", b"1"]


def test_an_object_that_needs_numba_at_run_time_is_refused():
    module = compiler.llvm.parse_assembly("declare void @NRT_incref(ptr)")
    with pytest.raises(RuntimeError, match="needs NRT_incref"):
        compiler._check_needs(module, Signature.parse(LISTED))


def test_arrays_that_a_kernel_would_misread_are_refused():
    values, out = np.zeros(8, "i8"), np.zeros(8, "u1")
    assert mark_labels(values, 0, 1, out) and out.all()
    frozen = out.copy()
    frozen.flags.writeable = False
    for bad_values, bad_out, message in [
        (values[::2], out, "values in mark_labels must be a contiguous 1-D"),
        (values.reshape(2, 4), out, "values in mark_labels must be a contiguous 1-D"),
        (values, frozen, "out in mark_labels must be a writable"),
        (values.astype(values.dtype.newbyteorder()), out, "byte order"),
        (values.tolist(), out, "takes numbers"),
    ]:
        with pytest.raises(TypeError, match=message):
            mark_labels(bad_values, 0, 1, bad_out)
    with pytest.raises(OverflowError):
        first_other(values, 2**64, 0)


def test_subclasses_of_arrays_are_told_apart_by_their_dtype():
    for dtype in ("f8", "f4"):
        values = np.array([0, 1, 2.5], dtype)
        assert first_other(values.view(np.memmap), *values[:2]) == 2


def test_a_call_keeps_no_reference_to_its_arguments():
    values, bound = np.ones(3), 1e300
    all_within(values, 0.0, bound)
    before = sys.getrefcount(values), sys.getrefcount(bound)
    for _ in range(100):
        all_within(values, 0.0, bound)
    assert (sys.getrefcount(values), sys.getrefcount(bound)) == before


@pytest.mark.skipif(os.environ["NUMBA_BOUNDSCHECK"] != "1", reason="NUMBA_BOUNDSCHECK is off")
def test_bounds_checks_are_really_on():
    with pytest.raises(IndexError):
        mark_labels(np.ones(9, "i8"), np.int64(1), np.int64(0), np.empty(64, "u1")[:3])


def test_kernels_without_bounds_checks_give_the_same_answers():
    """Users run those, and only those are vectorised."""
    flags = ["eval", FRAUD, "--label", "label", "--score", "new_model", "--level", 0.9]
    unchecked = python(None, "-m", "fastroc", *flags, "--json", env={"NUMBA_BOUNDSCHECK": "0"})
    assert_close(json.loads(unchecked.stdout), cli_json(*flags))


def test_a_kernels_definition_outlives_it_at_exit():
    """So large a definition is unmapped when it is freed, and reading it then always crashes."""
    code = """
import ctypes
import fastroc as fr
from fastroc.jit import linker
class Padded(linker._MethodDefinition):
    _fields_ = [("padding", ctypes.c_char * (40 << 20))]
linker._MethodDefinition = Padded
print(fr.curve([0, 1, 0, 1], [0.1, 0.9, 0.5, 0.4]).auc())
"""
    assert float(python(code).stdout) == 0.75
