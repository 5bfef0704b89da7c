"""The time and peak memory of one call, or of one whole process. Linux only."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

# A child starts with its parent's peak memory, so a small launcher stands in between.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - start, 1024 * usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Lap(NamedTuple):
    seconds: float
    peak: int  # Bytes added by a call, or all those of a process.
    answer: Any


def seconds(value):
    return f"{value:.2f} s" if value >= 1 else f"{value * 1e3:.3g} ms"


def _resident(field):
    return 1024 * int(re.search(field + r":\s+(\d+)", Path("/proc/self/status").read_text())[1])


def call(function, repeat=1):
    """Time a function, unless it has timed itself and returns a lap."""
    Path("/proc/self/clear_refs").write_text("5")
    before, start = _resident("VmRSS"), time.perf_counter()
    for _ in range(repeat):
        answer = function()
    seconds = (time.perf_counter() - start) / repeat
    return answer if isinstance(answer, Lap) else Lap(seconds, _resident("VmHWM") - before, answer)


def process(*args, **env):
    """Run Python with these arguments. Its answer is the JSON on its last line."""
    command = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | env)
    assert done.returncode == 0, done.stderr
    *_, answer, usage = done.stdout.splitlines()
    seconds, peak = usage.split()
    return Lap(float(seconds), int(peak), json.loads(answer))


def evaluate(path, *flags, **env):
    """Run `fastroc eval` on a dump. Its answer is the AUC."""
    columns = ["--label", "label", "--score", "score", "--threads", 2, "--json"]
    lap = process("-m", "fastroc", "eval", path, *columns, *flags, **env)
    return lap._replace(answer=lap.answer["results"][0]["auc"])
