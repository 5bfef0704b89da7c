"""Times each case beside its rivals, round by round, checks the answers and prints ratios."""

import functools
import json
import os
import shutil
import socket

import numpy as np
import pytest

from bench import dumps, timing

ROWS = []
_SLOW_SECONDS = 3  # A rival that takes longer runs once.
_LEAST_COMPARED_ROUNDS = 3

# Every library gets two threads, however many the machine has.
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="a fiftieth of the rows, and one round")
    parser.addoption("--billion", action="store_true", help="also the billion-row case")
    parser.addoption("--no-peers", action="store_true", help="floors only, for tuning")
    parser.addoption("--turns", type=int, help="set by bench.compare: the socket that gives turns")


@pytest.fixture(scope="session")
def hand_over(request):
    """Under `bench.compare`: report a lap, or None between tests, and wait for the next turn."""
    if request.config.option.turns is None:
        return None
    channel = socket.socket(fileno=request.config.option.turns).makefile("rw")

    def hand_over(lap):
        print(json.dumps(lap), file=channel, flush=True)
        if not channel.readline():
            pytest.exit("bench.compare has gone")

    return hand_over


@pytest.fixture(scope="session", autouse=True)
def first_turn(hand_over):
    if hand_over:
        hand_over(None)


@pytest.fixture(autouse=True)
def in_step(hand_over):
    yield
    if hand_over:
        hand_over(None)


@pytest.fixture(scope="session")
def scale(request):
    """Turns a case's full number of rows into the number to run."""
    return (lambda rows: max(rows // 50, min(rows, 5000))) if request.config.option.quick else int


@pytest.fixture(scope="session")
def data(scale):
    """Labels and scores in memory."""
    return functools.lru_cache(2)(
        lambda rows, *args, **more: dumps.arrays(scale(rows), *args, **more)
    )


@pytest.fixture
def folder(tmp_path):
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.fixture
def race(benchmark, request, hand_over):
    """Race fastroc against `floors` and `peers`, which map names to functions.

    Every answer that is not None must match ours within `tolerance`.
    """
    option = request.config.option

    def race(case, ours, *, floors=None, peers=None, target="", rounds=7, repeat=1, tolerance=1e-9):
        rivals = {**(floors or {}), **({} if option.no_peers else peers or {})}
        laps = {name: [] for name in ("fastroc", *rivals)}

        def run_rivals():
            for name, rival in rivals.items():
                if not laps[name] or laps[name][-1].seconds < _SLOW_SECONDS:
                    laps[name].append(timing.call(rival, repeat))

        def run_ours():
            laps["fastroc"].append(timing.call(ours, repeat))

        ours()  # Loads the kernels, and warms the page cache.
        if hand_over:
            for _ in range(max(rounds, _LEAST_COMPARED_ROUNDS)):
                hand_over({"case": case, "seconds": timing.call(ours, repeat).seconds})
            return
        benchmark.pedantic(run_ours, setup=run_rivals, rounds=1 if option.quick else rounds)
        best = {name: min(found, key=lambda lap: lap.seconds) for name, found in laps.items()}
        for name, lap in best.items():
            if lap.answer is not None:
                np.testing.assert_allclose(
                    lap.answer, best["fastroc"].answer, rtol=0, atol=tolerance, err_msg=name
                )
        peaks = {name: max(lap.peak for lap in found) for name, found in laps.items()}
        times = {name: lap.seconds for name, lap in best.items()}
        benchmark.extra_info.update(case=case, target=target, seconds=times, peak_bytes=peaks)
        ROWS.append((case, target, best, peaks, set(floors or ())))

    return race


def pytest_terminal_summary(terminalreporter, config):
    write = terminalreporter.write_line
    terminalreporter.section("fastroc beside its floors and peers: best time, peak memory")
    if config.option.quick:
        write(
            "Quick run: a fiftieth of the rows named, so times say little and targets do not apply."
        )
    for case, target, best, peaks, floors in ROWS:
        write(f"{case}{target and f'  [target: {target}]'}", bold=True)
        for name, lap in best.items():
            ratio = best["fastroc"].seconds / lap.seconds
            verdict = (
                f"we take {ratio:.2f}x" if name in floors else f"we are {1 / ratio:.1f}x as fast"
            )
            line = f"  {name:24}{timing.seconds(lap.seconds):>10}{peaks[name] / 1e6:>8.0f} MB"
            write(line if name == "fastroc" else f"{line}   {verdict}")
