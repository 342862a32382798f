"""Times MindSpore for tools/bench/run, with the requests and answers of tools/bench/peer.py.

A network that is run is first exported beside its results, with its input, for Hypha to time.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import mindspore as ms
import numpy as np
import recording
from cases import CASES, PROGRAMS
from mindspore import Tensor, nn, ops


class MlpStep(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        hidden = [nn.Dense(784, 256, activation="relu"), nn.Dense(256, 128, activation="relu")]
        self.layers = nn.SequentialCell([*hidden, nn.Dense(128, 10)])
        self.weights = ms.ParameterTuple(self.layers.trainable_params())

    def loss(self, labels: Tensor, x: Tensor) -> Tensor:
        return -(labels * ops.log_softmax(self.layers(x))).sum(1).mean()

    def construct(self, labels: Tensor, x: Tensor) -> Tensor:
        loss, gradients = ms.value_and_grad(self.loss, None, self.weights)(labels, x)
        for i in range(len(gradients)):
            ops.assign_sub(self.weights[i], 0.01 * gradients[i])
        return loss


class RnnGradient(nn.Cell):
    def loss(self, wx: Tensor, wh: Tensor, b: Tensor, xs: Tensor, steps: int) -> Tensor:
        h, i = ops.zeros((16, 64)), Tensor(0)
        while i < steps:
            h, i = ops.tanh(ops.gather(xs, i, 0) @ wx + h @ wh + b), i + 1
        return h.sum()

    def construct(self, xs: Tensor, wx: Tensor, wh: Tensor, b: Tensor, steps: int) -> Any:
        return ms.grad(self.loss, (0, 1, 2))(wx, wh, b, xs, steps)


class ScalarLoop(nn.Cell):
    def construct(self, x: Tensor, steps: int) -> Tensor:
        i = Tensor(0)
        while i < steps:
            x, i = x * 0.999 + 1.0, i + 1
        return x


# The programs of tools/bench/programs, as one writes them for MindSpore.
CELLS = {"mlp_step": MlpStep, "rnn_grad": RnnGradient, "scalar_loop": ScalarLoop}


def compile_timer(workload: str) -> Callable[[], float]:
    inputs = [recording.to_mindspore(value) for value in PROGRAMS[workload][1]]

    def measure() -> float:
        cell = CELLS[workload]()  # What is compiled is cached by cell.
        start = time.perf_counter()
        cell.compile(*inputs)
        return time.perf_counter() - start

    return measure


def run_timer(workload: str, results: Path) -> Callable[[], float]:
    case = CASES[workload]
    recording.export(case, results.with_suffix(".mindir"))
    np.save(results.with_suffix(".npy"), case.inputs[0][0])
    cell, x = recording.build(case), Tensor(case.inputs[0][0])
    np.savez(results, cell(x).asnumpy())

    def measure() -> float:
        start = time.perf_counter()
        cell(x).asnumpy()
        return time.perf_counter() - start

    return measure


def serve() -> None:
    ms.set_context(mode=ms.GRAPH_MODE)
    ms.device_context.cpu.op_tuning.threads_num(len(os.sched_getaffinity(0)))
    timers: dict[str, Callable[[], float]] = {}
    for line in sys.stdin:
        request = json.loads(line)
        workload = request["workload"]
        if workload not in timers:
            runs = request["phase"] == "run"
            timers[workload] = (
                run_timer(workload, Path(request["results"])) if runs else compile_timer(workload)
            )
            timers[workload]()
        deadline = time.perf_counter() + request["seconds"]
        times = [timers[workload]()]
        while time.perf_counter() < deadline:
            times.append(timers[workload]())
        print(median(times), flush=True)


if __name__ == "__main__":
    serve()
