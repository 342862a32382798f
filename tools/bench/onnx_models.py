"""Times the analysis of saved ONNX models beside ONNX Runtime's, and weighs their loading."""

import logging
import time
from functools import partial
from pathlib import Path

import onnx
from bench import Bench
from figures import mebibytes, print_table, seconds
from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference


def peer_seconds(model: onnx.ModelProto) -> tuple[float, bool]:
    """The time that symbolic_shape_infer takes, and whether it got to the end."""
    start = time.perf_counter()
    try:
        SymbolicShapeInference.infer_shapes(model, auto_merge=True)
        has_ended = True
    except Exception:  # It gives up with exceptions of many kinds.
        has_ended = False
    return time.perf_counter() - start, has_ended


def without_weights(path: Path) -> onnx.ModelProto:
    """The peer copies a model more than once, which would add the weights to its time."""
    model = onnx.load(path, load_external_data=False)
    for tensor in model.graph.initializer:
        if tensor.data_location == tensor.EXTERNAL and len(tensor.dims) < 2:
            onnx.external_data_helper.load_external_data_for_tensor(tensor, str(path.parent))
        elif len(tensor.raw_data) > 1 << 16:
            tensor.raw_data = b""
    return model


def row(bench: Bench, idle_bytes: int, path: Path) -> list[str]:
    def stats() -> dict:
        return bench.hypha(path, "--emit=signature")["stats"]

    model = without_weights(path)
    times = bench.in_turns(
        {"hypha": lambda: stats()["seconds"]["analyze"], "peer": lambda: peer_seconds(model)[0]}
    )
    has_ended = peer_seconds(model)[1]
    file_bytes = sum(file.stat().st_size for file in path.parent.glob(f"{path.name}*"))
    loaded_bytes = max(stats()["peak_bytes"] - idle_bytes, 0)
    return [
        path.parent.name,
        seconds(times["hypha"]),
        seconds(times["peer"]) if has_ended else f"gives up after {seconds(times['peer'])}",
        f"{times['peer'] / times['hypha']:.1f}×" if has_ended else "",
        mebibytes(file_bytes),
        mebibytes(loaded_bytes),
    ]


def print_all(bench: Bench) -> None:
    if bench.onnx_models is None:
        print("\nThe section `onnx` needs --onnx_models.")
        return
    logging.disable()
    idle = bench.folder / "idle.anf"
    idle.write_text("graph @main(%x: f32[N]) { return %x }")
    idle_bytes = bench.hypha(idle)["stats"]["peak_bytes"]
    heads = ["Model", "Analysis", "`symbolic_shape_infer`", "Ratio", "Files", "Memory to load"]
    paths = sorted(bench.onnx_models.glob("*/model.onnx"))
    print_table("ONNX models", heads, map(partial(row, bench, idle_bytes), paths))
