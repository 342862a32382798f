"""Runs a model with Hypha's command line or with ONNX Runtime, and compares results."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

ROOT = Path(__file__).resolve().parents[2]
COMPILER = ROOT / "bazel-bin/tools/compile_graph"

Arrays = Sequence[np.ndarray]


class Refusal(Exception):
    """Hypha reported an error. Any other failure is a fault."""


def literal(array: np.ndarray) -> str:
    dtype = "bool" if array.dtype == bool else f"{array.dtype.kind}{array.dtype.itemsize * 8}"
    elements = ", ".join(str(element).lower() for element in array.flat)
    return f"{dtype}[{','.join(map(str, array.shape))}]{{{elements}}}"


def compile_graph(*arguments: object, folder: Path | None = None) -> str:
    command = [str(word) for word in (COMPILER, *arguments)]
    done = subprocess.run(command, capture_output=True, errors="replace", cwd=folder, timeout=600)
    if done.returncode == 1:
        raise Refusal(next(line for line in done.stderr.splitlines() if "error" in line))
    done.check_returncode()
    return done.stdout


def saved_results(folder: Path) -> Arrays:
    """The tensors of the result that --save wrote, in order."""
    paths = folder.glob("result*.npy")
    ordered = sorted(paths, key=lambda path: [int(part) for part in path.stem.split(".")[1:]])
    return [np.load(path) for path in ordered]


def in_hypha(model: Path, inputs: Arrays, *flags: object) -> Arrays:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for position, array in enumerate(inputs):
            np.save(folder / f"{position}.npy", array)
        bindings = [f"{position}={folder / f'{position}.npy'}" for position in range(len(inputs))]
        compile_graph(model, *bindings, *flags, "--run", f"--save={folder}")
        return saved_results(folder)


def open_runtime(model: Path, optimize: bool = True) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def in_runtime(model: Path, inputs: Arrays, optimize: bool = True) -> Arrays:
    runtime = open_runtime(model, optimize)
    names = [value.name for value in runtime.get_inputs()]
    return runtime.run(None, dict(zip(names, inputs, strict=True)))


def exported(model: Path, folder: Path, *flags: object) -> Path:
    """Writes a program as ONNX, which must pass ONNX's checker."""
    path = folder / "exported.onnx"
    compile_graph(model, *flags, "--emit=onnx", f"--output={path}", folder=model.parent)
    onnx.checker.check_model(path, full_check=True)
    return path


def difference(got: Arrays, want: Arrays, rtol: float, atol: float, scaled: bool = False) -> str:
    """Describes the first result that differs, if any. A `scaled` atol is of the largest value."""
    if len(got) != len(want):
        return f"{len(got)} results instead of {len(want)}"
    for position, (ours, right) in enumerate(zip(got, want, strict=True)):
        if (ours.dtype, ours.shape) != (right.dtype, right.shape):
            return f"result {position} is {ours.dtype}{ours.shape}, not {right.dtype}{right.shape}"
        same = ours == right
        if right.dtype.kind == "f":
            scale = float(np.abs(right[np.isfinite(right)]).max(initial=0)) if scaled else 1
            same = np.isclose(ours.astype(float), right.astype(float), rtol, atol * scale, True)
        if not np.all(same):
            at = np.flatnonzero(~same)[0]
            return f"result {position} has {ours.flat[at]} at {at}, not {right.flat[at]}"
    return ""
