"""Drives compile_graph and the peers' processes, in turns."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import workloads

HERE = Path(__file__).resolve().parent

# How long one side is timed in one turn, and the rest after it, in which its threads fall asleep.
TURN_SECONDS = 0.3
REST_SECONDS = 0.05
# The first run maps the weights and the second packs them, so a median needs several more.
LEAST_RUNS = 9


class BenchError(Exception):
    """A side failed, or the sides disagree."""


def peer_command(peer: str, *arguments: str) -> list[str]:
    return [sys.executable, "-B", str(HERE / "peer.py"), peer, *arguments]


def first_output(command: Sequence[str]) -> tuple[float, str]:
    """The seconds from starting a process to its first output, and all of its output."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        output = process.stdout.read(1)
        elapsed = time.perf_counter() - start
        output += process.stdout.read()
    if process.returncode != 0:
        raise BenchError(f"{' '.join(command)} ended with status {process.returncode}")
    return elapsed, output.decode()


def arrays_of(value: Any) -> list[np.ndarray]:
    """The scalars and tensors in a value of compile_graph's JSON."""
    if isinstance(value, list):
        return [array for item in value for array in arrays_of(item)]
    if isinstance(value, dict):
        return [np.array(value["data"], np.float64).reshape(value["shape"])]
    return [np.array(value)]


def check_agreement(
    what: str, ours: Sequence[np.ndarray], theirs: Sequence[np.ndarray], tolerance: float = 1e-4
) -> None:
    """Every element must agree to within this share of the largest of its tensor."""
    if [array.shape for array in ours] != [array.shape for array in theirs]:
        raise BenchError(f"{what}: the results have different shapes")
    for index, (our, their) in enumerate(zip(ours, theirs, strict=True)):
        error = np.abs(our - their).max()
        if not error <= tolerance * np.abs(their).max():
            raise BenchError(f"{what}: result {index} differs by {error:.3g}")


@dataclass
class Bench:
    compile_graph: Path
    folder: Path  # For inputs, generated programs and results.
    threads: int
    rounds: int
    onnx_models: Path | None = None
    peers: dict[str, subprocess.Popen[str]] = field(default_factory=dict)

    def in_turns(self, sides: Mapping[str, Callable[[], float]]) -> dict[str, float]:
        """Each side's median over the rounds. Turns spread a machine's noise over all sides."""
        samples: dict[str, list[float]] = {name: [] for name in sides}
        for _ in range(self.rounds):
            for name, measure in sides.items():
                samples[name].append(measure())
                time.sleep(REST_SECONDS)
        return {name: statistics.median(values) for name, values in samples.items()}

    def command(self, program: Path, *arguments: str) -> list[str]:
        threads = f"--threads={self.threads}"
        return [str(self.compile_graph), str(program), *arguments, threads]

    def hypha(self, program: Path, *arguments: str) -> Any:
        """The JSON report of one compile_graph process."""
        return json.loads(first_output(self.command(program, *arguments, "--json", "--stats"))[1])

    def idle_bytes(self) -> int:
        """The peak memory of a compile_graph process that has next to nothing to do."""
        idle = self.folder / "idle.anf"
        idle.write_text("graph @main(%x: f32[N]) { return %x }")
        return self.hypha(idle)["stats"]["peak_bytes"]

    def run_timer(self, program: Path, *arguments: str) -> Callable[[], float]:
        """Gives the median of as many runs as fill a turn."""

        def time_runs(repeat: int) -> float:
            report = self.hypha(program, *arguments, "--run", f"--repeat={repeat}")
            return report["stats"]["seconds"]["run"]

        repeat = max(LEAST_RUNS, round(TURN_SECONDS / time_runs(3)))
        return lambda: time_runs(repeat)

    def input_arguments(self, workload: str) -> list[str]:
        arguments = []
        for name, value in workloads.inputs_of(workload).items():
            if isinstance(value, np.ndarray):
                path = self.folder / f"{workload}.{name}.npy"
                np.save(path, value)
                arguments.append(f"{name}={path}")
            else:
                arguments.append(f"{name}={value}")
        return arguments

    def time_peer(self, peer: str, workload: str, phase: str) -> float:
        if peer not in self.peers:
            self.peers[peer] = subprocess.Popen(
                peer_command(peer, "serve"),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
        process = self.peers[peer]
        assert process.stdin is not None and process.stdout is not None
        request = {
            "workload": workload,
            "phase": phase,
            "seconds": TURN_SECONDS,
            "results": str(self.results_path(peer, workload)),
        }
        print(json.dumps(request), file=process.stdin, flush=True)
        if not (answer := process.stdout.readline()):
            raise BenchError(f"{peer} failed to {phase} {workload}")
        return float(answer)

    def results_path(self, peer: str, workload: str) -> Path:
        """Where a peer leaves the results of its first run."""
        return self.folder / f"{workload}.{peer}.npz"

    def stop_peers(self) -> None:
        while self.peers:
            self.peers.popitem()[1].communicate()
