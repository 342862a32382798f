"""Runs the workloads in one peer, in a process of its own.

    peer.py PEER serve           answers requests, one JSON line each, until its input ends
    peer.py PEER once WORKLOAD   prints its peak memory in bytes as soon as it has one result

A request names a workload and a phase, and gives the seconds to spend on it. The answer is the
median time of one call, after a call to warm up. Results are saved at the path in the request.
"""

import importlib
import json
import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import workloads


def median_seconds(call: Callable[[], Any], budget: float, reset: Callable[[], Any]) -> float:
    times: list[float] = []
    deadline = time.perf_counter() + budget
    while not times or time.perf_counter() < deadline:
        reset()
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def prepare(peer: Any, workload: str, phase: str) -> Callable[[], Any]:
    return peer.prepare(workload, phase, list(workloads.inputs_of(workload).values()))


def serve(peer: Any) -> None:
    calls: dict[tuple[str, str], Callable[[], Any]] = {}
    for line in sys.stdin:
        request = json.loads(line)
        workload, phase = key = request["workload"], request["phase"]
        if key not in calls:
            calls[key] = prepare(peer, workload, phase)
            results = calls[key]()
            if phase == "run":
                np.savez(request["results"], *map(np.asarray, results))
        reset = (lambda: None) if phase == "run" else peer.clear_caches
        print(median_seconds(calls[key], request["seconds"], reset), flush=True)


def peak_bytes() -> int:
    # Not getrusage, which starts from the peak of the parent process.
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024


def once(peer: Any, workload: str) -> None:
    prepare(peer, workload, "run")()
    print(peak_bytes(), flush=True)


if __name__ == "__main__":
    name, mode, *arguments = sys.argv[1:]
    module = importlib.import_module(f"in_{name.lower()}")
    serve(module) if mode == "serve" else once(module, *arguments)
