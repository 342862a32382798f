"""Writes tests/cases/onnx: the models of calls.txt and graphs.txt, with ONNX Runtime's results.

tools/onnx/python tools/onnx/make_fixtures.py
"""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
import runs
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

FOLDER = runs.ROOT / "tests/cases/onnx"
NEWEST_RUNTIME_OPSET = 28
IR_VERSION = 10


def _values(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).integers(-24, 25, shape).astype(np.float32) / 8


# The declared sizes and the value of each input.
INPUTS: dict[str, tuple[list[int | str], np.ndarray]] = {
    "v": (["n"], np.array([-1.5, 0.25, 0.5, 2.5], np.float32)),
    "unit": (["n"], np.array([0.125, 0.25, 0.5, 0.875], np.float32)),
    "i": (["n"], np.array([-7, 3, 0, 12], np.int32)),
    "j": (["n"], np.array([2, -2, 5, 1], np.int32)),
    "u": (["n"], np.array([1, 200, 17, 255], np.uint8)),
    "mask": (["n"], np.array([True, False, False, True])),
    "m": (["rows", "columns"], _values(2, 3)),
    "cube": (["rows", 2, "columns"], _values(2, 2, 3)),
    "line": (["batch", 2, "length"], _values(1, 2, 7)),
    "image": (["batch", 2, "height", "width"], _values(1, 2, 4, 5)),
    "plane": (["batch", 1, "low", "narrow"], _values(1, 1, 2, 3)),
    "volume": (["batch", 1, 3, 3, "columns"], _values(1, 1, 3, 3, 3)),
    "steps": (["time", "rows", 2], _values(3, 2, 2)),
    "tokens": (["batch", "time", 4], _values(1, 3, 4)),
    "axis": ([1], np.array([-1])),
    "sizes": ([2], np.array([0, -1])),
}


class Graph:
    """Gathers the nodes that calls make. A value is its name."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def weight(self, *sizes: int) -> str:
        name = f"w{len(self.weights)}"
        values = np.random.default_rng(len(self.weights)).integers(-20, 21, sizes) / 16
        self.weights.append(numpy_helper.from_array(values.astype(np.float32), name))
        return name

    def value(self, given: Any) -> str:
        if given is None or isinstance(given, str):
            return given or ""
        array = np.array(given)
        tensor = numpy_helper.from_array(array.astype("f4") if array.dtype.kind == "f" else array)
        return self.call("", "Constant", value=tensor)

    def call(self, domain: str, op: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
        sources = [self.value(given) for given in inputs]
        names = [f"{op}{len(self.nodes)}.{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(op, sources, names, domain=domain, **attributes))
        return names if outputs > 1 else names[0]

    def operators(self, domain: str) -> dict[str, Callable[..., Any]]:
        schemas = onnx.defs.get_all_schemas()
        return {s.name: partial(self.call, domain, s.name) for s in schemas if s.domain == domain}


def family_model(opset: int, calls: str) -> tuple[onnx.ModelProto, runs.Arrays]:
    graph = Graph()
    names = graph.operators("") | {name: name for name in INPUTS}
    scope = names | {"weight": graph.weight, "ml": SimpleNamespace(**graph.operators("ai.onnx.ml"))}
    outputs = []
    for call in filter(str.strip, calls.split(";")):
        results = eval(call.strip(), scope)
        outputs += results if isinstance(results, list) else [results]
    used = [name for name in INPUTS if any(name in node.input for node in graph.nodes)]
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), sizes)
        for name in used
        for sizes, value in [INPUTS[name]]
    ]
    untyped = [onnx.ValueInfoProto(name=name) for name in outputs]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "main", inputs, untyped, graph.weights),
        opset_imports=[helper.make_opsetid("", opset), helper.make_opsetid("ai.onnx.ml", 1)],
        ir_version=IR_VERSION,
    )
    return model, [INPUTS[name][1] for name in used]


def write(name: str, model: onnx.ModelProto, examples: list[runs.Arrays]) -> None:
    path = FOLDER / f"{name}.onnx"
    onnx.save(model, path)
    names = [value.name for value in model.graph.input]
    in_runtime = model.opset_import[0].version <= NEWEST_RUNTIME_OPSET
    peer = "ONNX Runtime" if in_runtime else "ONNX's reference evaluator"
    lines = [f"# Written by tools/onnx/make_fixtures.py, with the results of {peer}."]
    for inputs in examples:
        feeds = dict(zip(names, inputs, strict=True))
        if in_runtime:
            results = runs.in_runtime(path, inputs, optimize=False)
        else:
            results = ReferenceEvaluator(model).run(None, feeds)
        bindings = " ".join(f"{name}='{runs.literal(value)}'" for name, value in feeds.items())
        text = ", ".join(map(runs.literal, results))
        lines += [f"#$ {path.name} {bindings} --run"]
        lines += [f"#= result ({text})" if len(results) > 1 else f"#= result {text}"]
    path.with_suffix(".case").write_text("\n".join(lines) + "\n")


def entries(name: str) -> list[list[str]]:
    text = (runs.ROOT / "tools/onnx" / name).read_text()
    return [entry.splitlines() for entry in text.split("\n== ")[1:]]


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    for heading, *lines in entries("calls.txt"):
        family, opset = heading.split()
        model, inputs = family_model(int(opset), ";".join(lines))
        write(f"calls_{family}", model, [inputs])
    for name, *lines in entries("graphs.txt"):
        model = onnx.parser.parse_model("\n".join(x for x in lines if not x.startswith("--")))
        elements = [value.type.tensor_type.elem_type for value in model.graph.input]
        dtypes = list(map(helper.tensor_dtype_to_np_dtype, elements))
        examples = [eval(f"[{line[2:]}]") for line in lines if line.startswith("--")]
        write(name, model, [list(map(np.array, example, dtypes)) for example in examples])


if __name__ == "__main__":
    main()
