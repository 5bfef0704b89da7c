"""Time this tree against a commit: `make bench-compare BASE=<commit> [FLAGS="-k name"]`.

Both run this tree's cases, each in a pytest process of its own. They take turns lap by lap, so a
slow minute of the machine falls on both. A slow case is marked; only a failed one fails the run.
"""

import json
import shutil
import socket
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from bench.timing import seconds

ROOT = Path(__file__).parent.parent
TOLERATED = 1.15


class Side:
    """A pytest process that works only while it has the turn."""

    def __init__(self, tree, scratch, flags):
        ours, theirs = socket.socketpair()
        command = [sys.executable, "-m", "pytest", "bench", "-q", "--benchmark-disable", *flags]
        # These need modules that are not public, and a whole checkout.
        command += ["--ignore=bench/test_kernels.py", "--ignore=bench/test_first_runs.py"]
        if (tree / "fastroc/jit").exists():  # Time the kernels that a wheel of it would have.
            subprocess.run([sys.executable, "-m", "fastroc.jit.build"], cwd=tree, check=True)
        command += [f"--turns={theirs.fileno()}", f"--basetemp={scratch}"]
        self.log = scratch.with_suffix(".log")
        with theirs, self.log.open("w") as log:
            self.process = subprocess.Popen(
                command, cwd=tree, stdout=log, stderr=log, pass_fds=[theirs.fileno()]
            )
        self.channel = ours.makefile("rw")
        self.laps = defaultdict(list)
        self.waiting = bool(self.channel.readline())

    def take_turn(self):
        """Let it run one lap, and say whether its test has more."""
        print(file=self.channel, flush=True)
        line = self.channel.readline()
        self.waiting, lap = bool(line), line and json.loads(line)
        if lap:
            self.laps[lap["case"]].append(lap["seconds"])
        return bool(lap)


def main(commit, *flags):
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder, "tree")
        shutil.copytree(ROOT / "bench", tree / "bench")
        archive = subprocess.check_output(["git", "archive", commit, "fastroc"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", tree], input=archive, check=True)
        base, head = (
            Side(tree, Path(folder, "base"), flags),
            Side(ROOT, Path(folder, "head"), flags),
        )
        print(f"{commit[:10]:>10} {'this tree':>10} {'ratio':>6}")
        slower = 0
        while busy := [side for side in (base, head) if side.waiting]:
            while busy:
                busy = [side for side in busy if side.take_turn()]
            for case in list(head.laps):
                new, old = min(head.laps.pop(case)), min(base.laps.pop(case, [0]))
                marked = 0 < old * TOLERATED < new
                slower += marked
                before, ratio = (seconds(old), f"{new / old:.2f}") if old else ("absent", "")
                mark = "  <-- SLOWER" if marked else ""
                print(f"{before:>10} {seconds(new):>10} {ratio:>6}  {case}{mark}", flush=True)
        base.process.wait()
        if head.process.wait():
            sys.exit(head.log.read_text())
    print(
        f"Over {TOLERATED - 1:.0%} slower: {slower}. Time any of those again before believing it."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
