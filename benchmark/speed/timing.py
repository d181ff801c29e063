"""Timing two calls side by side or one whole command, and printing the cases."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

_COLUMNS = ("case", "ours_s", "peer", "peer_s")


def side_by_side(case: str, ours: Callable[[], Any], peer: str, theirs: Callable[[], Any], repeats: int) -> dict:
    """Median seconds of each, alternating, after one call of each to warm up."""
    seconds: list[list[float]] = [[], []]
    for _ in range(1 + repeats):
        for times, call in zip(seconds, (ours, theirs), strict=True):
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    ours_s, peer_s = (statistics.median(times[1:]) for times in seconds)
    return {"case": case, "ours_s": ours_s, "peer": peer, "peer_s": peer_s}


def whole_command(words: list[str], folder: Path = Path()) -> tuple[float, int]:
    """Seconds and peak megabytes of a program of this environment, run in `folder`."""
    start, program = time.perf_counter(), Path(sys.executable).with_name(words[0])
    with subprocess.Popen([program, *words[1:]], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as run:
        output = run.stdout.read().decode()
        _, status, usage = os.wait4(run.pid, 0)
    if status:
        raise SystemExit(f"{output}\n{' '.join(words)} failed.")
    return time.perf_counter() - start, usage.ru_maxrss >> 10


def show(cases: list[dict], as_json: bool) -> None:
    if as_json:
        print(json.dumps(cases, indent=1))
        return
    for case in cases:
        ours, peer = case["ours_s"], case["peer_s"]
        rest = "".join(f"  {key} {value}" for key, value in case.items() if key not in _COLUMNS)
        print(f"{case['case']:24} {1e3 * ours:8.1f} ms  {case['peer']} {1e3 * peer:8.1f} ms  {peer / ours:6.2f}x{rest}")
