"""MindSpore's side of the comparison: exports a case, runs it, or loads and runs a file."""

import multiprocessing
import os
import tempfile
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import mindspore as ms
import numpy as np
from cases import Case, Inputs
from mindspore import nn

TIMEOUT_SECONDS = 120


class MindSporeError(Exception):
    """MindSpore raised an error, crashed, or did not finish."""


def isolated(job: Callable[[], Any]) -> Any:
    """Does `job` in a child process, since MindSpore keeps state, and may crash or hang."""

    def work(pipe: Connection, folder: str) -> None:
        os.chdir(folder)  # It leaves dumps where it fails.
        ms.set_context(mode=ms.GRAPH_MODE)
        try:
            pipe.send(job())
        except Exception as error:
            lines = [line for line in str(error).splitlines() if line and line[0] != "-"]
            pipe.send(MindSporeError(lines[0] if lines else repr(error)))

    reader, writer = multiprocessing.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as folder:
        child = multiprocessing.get_context("fork").Process(target=work, args=(writer, folder))
        child.start()
        writer.close()
        try:
            answer = reader.recv() if reader.poll(TIMEOUT_SECONDS) else MindSporeError("it hangs")
        except EOFError:
            answer = MindSporeError("it crashes")
        finally:
            child.kill()
            child.join()
    if isinstance(answer, MindSporeError):
        raise answer
    return answer


def from_mindspore(value: Any) -> Any:
    """Tensors become arrays, lists become tuples, and scalars stay numbers."""
    if isinstance(value, (tuple, list)):
        return tuple(map(from_mindspore, value))
    return value.asnumpy().copy() if isinstance(value, ms.Tensor) else value


def to_mindspore(value: Any) -> Any:
    """Numbers and tuples are marked mutable, or MindSpore would compile them in as constants."""
    if isinstance(value, np.ndarray):
        return ms.Tensor(value)
    return ms.mutable(tuple(map(to_mindspore, value)) if isinstance(value, tuple) else value)


def build(case: Case) -> nn.Cell:
    """The case's cell, with the same weights each time. No norm is left as the identity."""
    cell = case.build()
    random = np.random.default_rng(1)
    for name, weight in cell.parameters_and_names():
        if name.endswith(("gamma", "moving_variance")):
            data = random.uniform(0.8, 1.2, weight.shape)
        elif weight.requires_grad or name.endswith("moving_mean"):
            fan_in = np.prod(weight.shape[1:]) / 2 if weight.ndim > 1 else 25
            data = random.standard_normal(weight.shape) / np.sqrt(fan_in)
        else:
            continue
        weight.set_data(ms.Tensor(data, weight.dtype))
    return cell


def export(case: Case, path: Path) -> None:
    inputs = case.declared() if case.declared else map(to_mindspore, case.inputs[0])
    ms.export(build(case), *inputs, file_name=str(path), file_format="MINDIR")


def run(cell: nn.Cell, inputs: Inputs, steps: int) -> Any:
    """The last step's result."""
    arguments = [to_mindspore(value) for value in inputs]
    return [from_mindspore(cell(*arguments)) for _ in range(steps)][-1]


def run_case(case: Case, model: Path, inputs: Inputs) -> tuple[Any, dict[str, np.ndarray]]:
    """The result, and the weights afterwards."""
    if case.as_exported:
        return run_file(model, inputs, case.steps), {}
    cell = build(case)
    result = run(cell, inputs, case.steps)
    return result, {weight.name: from_mindspore(weight) for weight in cell.get_parameters()}


def run_file(path: Path, inputs: Inputs, steps: int) -> Any:
    return run(nn.GraphCell(ms.load(str(path))), inputs, steps)
