"""Times the analysis of saved ONNX models beside ONNX Runtime's, and weighs their loading."""

import logging
import math
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import onnx
from bench import Bench, first_output
from figures import mebibytes, print_table, seconds
from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference


def without_large_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """The peer copies a model more than once, which would add the weights to its time."""
    for tensor in model.graph.initializer:
        if len(tensor.raw_data) > 1 << 16 and len(tensor.dims) > 1:
            model.graph.input.append(
                onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
            )
    inputs = {value.name for value in model.graph.input}
    for index in reversed(range(len(model.graph.initializer))):
        if model.graph.initializer[index].name in inputs:
            del model.graph.initializer[index]
    return model


def time_peer(path: Path) -> float:
    """Gives infinity if symbolic_shape_infer gives up."""
    logging.disable()
    model = without_large_weights(onnx.load(path))
    start = time.perf_counter()
    try:
        SymbolicShapeInference.infer_shapes(model, auto_merge=True)
    except Exception:  # It gives up with exceptions of many kinds.
        return math.inf
    return time.perf_counter() - start


def row(bench: Bench, idle_bytes: int, path: Path) -> list[str]:
    def stats() -> Any:
        return bench.hypha(path, "--emit=signature")["stats"]

    peer = [sys.executable, "-B", __file__, str(path)]
    times = bench.in_turns(
        {
            "hypha": lambda: stats()["seconds"]["analyze"],
            "peer": lambda: float(first_output(peer)[1]),
        }
    )
    has_ended = math.isfinite(times["peer"])
    file_bytes = sum(file.stat().st_size for file in path.parent.glob(f"{path.name}*"))
    return [
        path.parent.name,
        seconds(times["hypha"]),
        seconds(times["peer"]) if has_ended else "gives up",
        f"{times['peer'] / times['hypha']:.1f}×" if has_ended else "",
        mebibytes(file_bytes),
        mebibytes(max(stats()["peak_bytes"] - idle_bytes, 0)),
    ]


def print_all(bench: Bench) -> None:
    if bench.onnx_models is None:
        print("\nThe section `onnx` needs --onnx_models.")
        return
    idle_bytes = bench.idle_bytes()
    heads = ["Model", "Analysis", "`symbolic_shape_infer`", "Ratio", "Files", "Memory to load"]
    paths = sorted(bench.onnx_models.glob("*/model.onnx"))
    print_table("ONNX models", heads, map(partial(row, bench, idle_bytes), paths))


if __name__ == "__main__":
    print(time_peer(Path(sys.argv[1])))
