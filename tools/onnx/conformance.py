"""Runs the operator cases that come with the `onnx` package.

    tools/onnx/python tools/onnx/conformance.py [--only PATTERN] [--written_back]

It takes the cases that use only standard operators on tensors of Hypha's dtypes, and that draw no
random numbers. With --written_back, Hypha writes each case as ONNX and ONNX Runtime runs that.
"""

import argparse
import re
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from os import sched_getaffinity
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import runs
from onnx import TensorProto
from onnx.backend.test.loader import load_model_tests

# The least number of cases that must pass, as read and as written back.
FLOORS = {False: 1940, True: 1930}

# docs/onnx.md says why the expected results of these are wrong.
MISTAKEN = re.compile(r"logsoftmax_small_log_probability.*_expanded|dft_inverse(_opset19)?$")

NAMES = "BOOL UINT8 UINT16 UINT32 UINT64 INT8 INT16 INT32 INT64 FLOAT16 BFLOAT16 FLOAT DOUBLE"
ELEMENT_TYPES = {getattr(TensorProto, name) for name in NAMES.split()}


def with_subgraphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for inner in (a.g for node in graph.node for a in node.attribute if a.HasField("g")):
        yield from with_subgraphs(inner)


def is_taken(case: Any) -> bool:
    if "training_dropout" in case.name and "zero_ratio" not in case.name:
        return False
    graphs = list(with_subgraphs(onnx.shape_inference.infer_shapes(case.model).graph))
    nodes = [node for graph in graphs for node in graph.node]
    types = [v.type for graph in graphs for v in (*graph.input, *graph.value_info, *graph.output)]
    return not any(
        node.domain or re.match("Random|Bernoulli|Multinomial", node.op_type) for node in nodes
    ) and all(not type.ByteSize() or type.tensor_type.elem_type in ELEMENT_TYPES for type in types)


def as_array(value: Any) -> np.ndarray:
    array = onnx.numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.array(value)
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def widen_interface(graph: onnx.GraphProto) -> bool:
    """Passes bf16 in and out as f32, since a .npy file has no bf16. Says whether there was any."""
    narrow = [
        (value, is_input)
        for values, is_input in ((graph.input, True), (graph.output, False))
        for value in values
        if value.type.tensor_type.elem_type == TensorProto.BFLOAT16
    ]
    for value, is_input in narrow:
        inner, value.name = value.name, f"wide {value.name}"
        value.type.tensor_type.elem_type = TensorProto.FLOAT
        source, target = (value.name, inner) if is_input else (inner, value.name)
        to = TensorProto.BFLOAT16 if is_input else TensorProto.FLOAT
        cast = onnx.helper.make_node("Cast", [source], [target], to=to)
        graph.node.insert(0 if is_input else len(graph.node), cast)
    return bool(narrow)


def judge(case: Any, written_back: bool) -> tuple[str, str]:
    """Gives `pass`, `refused` or `wrong`, and the reason."""
    inputs, outputs = ([as_array(value) for value in values] for values in case.data_sets[0])
    rtol = max(case.rtol, 2**-6) if widen_interface(case.model.graph) else case.rtol
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        onnx.save(case.model, path)
        try:
            if written_back:
                # Other operators round in other ways, which shows most in f16 and near zero.
                rtol *= 4 if any(value.dtype == np.float16 for value in inputs) else 1
                # ONNX Runtime's optimizer wrongly drops an Expand to a size of 0.
                optimize = all(value.size for value in outputs)
                results = runs.in_runtime(runs.exported(path, Path(folder)), inputs, optimize)
                fault = runs.difference(results, outputs, rtol, max(case.atol, rtol / 1000))
            else:
                fault = runs.difference(runs.in_hypha(path, inputs), outputs, rtol, case.atol)
        except runs.Refusal as refusal:
            return "refused", str(refusal).replace(f"{path}: ", "")
        except Exception as error:  # ONNX Runtime's errors have no narrower base class.
            fault = f"{type(error).__name__}: {error}"
    return ("wrong", fault) if fault else ("pass", "")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="PATTERN")
    parser.add_argument("--written_back", action="store_true")
    options = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):  # Some cases overflow on purpose.
        found = load_model_tests(kind="node")
    cases = [case for case in found if re.search(options.only, case.name) and is_taken(case)]
    if not cases:
        parser.error(f"no case matches {options.only}")
    with ThreadPoolExecutor(len(sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(lambda case: judge(case, options.written_back), cases))
    counts: Counter[str] = Counter()
    for case, (verdict, reason) in zip(cases, verdicts, strict=True):
        kind = "mistaken" if verdict == "wrong" and MISTAKEN.search(case.name) else verdict
        counts[kind] += 1
        if kind in ("refused", "wrong"):
            print(f"{kind} {case.name}: {reason[:300]}")
    print(f"Of {len(cases)} cases: " + ", ".join(f"{n} {kind}" for kind, n in counts.items()))
    floor = 0 if options.only else FLOORS[options.written_back]
    failed = counts["wrong"] + max(floor - counts["pass"] - counts["wrong"], 0)
    print(f"{counts['pass']} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
