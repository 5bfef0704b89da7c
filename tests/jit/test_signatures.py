import json
import re

import pytest

from fastroc.jit.signature import KERNELS, listed
from tests.helpers import ROOT, cli, python


@pytest.mark.slow
def test_the_list_has_exactly_what_ordinary_jobs_use_and_they_then_need_no_numba():
    done = cli("warmup", "--json")
    assert json.loads(done.stdout)["kernels"] == len(listed()) and not done.stderr
    found = json.loads(python(None, "-m", "tests.jit.ordinary_jobs", cwd=ROOT).stdout)
    used, on_the_list = set(found["signatures"]), set(map(str, listed()))
    assert not used - on_the_list, "Add these to fastroc/kernels/signatures.txt."
    assert not on_the_list - used, "Take these off the list, or add a job that uses them."
    assert not found["imported_numba"]


def test_every_kernel_is_on_the_list():
    """One that the ordinary jobs never reach would otherwise go unnoticed."""
    kernels = {
        (path.stem, name)
        for path in KERNELS.glob("*.py")
        for name in re.findall(r"@\w*kernel\ndef (\w+)", path.read_text("utf-8"))
    }
    assert kernels == {(signature.module, signature.name) for signature in listed()}
