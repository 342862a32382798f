"""Runs a saved ONNX model in one peer, in a process of its own, and prints what it measured.

in_runtimes.py PEER MODEL SECONDS RESULTS INPUT...
"""

import json
import math
import os
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from peer import median_seconds, peak_bytes

# Given a model's path, gives a function from its inputs to its outputs.
Loader = Callable[[str], Callable[[list[np.ndarray]], Sequence[np.ndarray]]]

THREADS = len(os.sched_getaffinity(0))


def onnx_runtime() -> Loader:
    import onnxruntime

    onnxruntime.disable_telemetry_events()

    def load(path: str) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = THREADS
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(path, options)
        names = [value.name for value in session.get_inputs()]
        return lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))

    return load


def open_vino() -> Loader:
    # Without this module, OpenVINO sends no statistics of its use.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    def load(path: str) -> Any:
        # It would otherwise compute in bf16 where the processor can.
        options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": THREADS}
        request = openvino.Core().compile_model(path, "CPU", options).create_infer_request()
        return lambda inputs: request.infer(inputs, True, True).to_tuple()

    return load


PEERS = {"ONNX Runtime": onnx_runtime, "OpenVINO": open_vino}


def main(peer: str, model: str, seconds: str, results: str, *input_paths: str) -> None:
    load = PEERS[peer]()
    idle = peak_bytes()
    start = time.perf_counter()
    inputs = [np.load(path) for path in input_paths]
    try:
        run = load(model)
    except RuntimeError:  # OpenVINO lacks some operators.
        print(json.dumps(dict.fromkeys(("first", "memory", "run"), math.nan)))
        return
    outputs = run(inputs)
    figures = {"first": time.perf_counter() - start, "memory": peak_bytes() - idle}
    np.savez(results, *outputs)
    figures["run"] = median_seconds(lambda: run(inputs), float(seconds), lambda: None)
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
