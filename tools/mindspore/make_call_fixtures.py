"""Writes tests/cases/mindspore/calls_*: the calls of calls.py, with MindSpore's results.

tools/mindspore/python tools/mindspore/make_call_fixtures.py [FAMILY ...]
"""

import importlib
import re
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import mindspore as ms
import recording
from calls import CALLS, INPUTS
from exchange import literal
from make_fixtures import FOLDER
from mindspore import nn
from recording import MindSporeError, isolated

# MindSpore compiles a cell from its source, so the cell is written to a file.
SOURCE = """
import importlib, sys, types
import mindspore as ms
from calls import WEIGHT
from mindspore import Tensor, mint, nn, ops

op = sys.modules["op"] = types.ModuleType("op")
for name in ("auto_generate.gen_ops_prim", "operations._inner_ops", "operations._sequence_ops",
             "operations._grad_ops", "operations.random_ops", "operations.image_ops",
             "operations.nn_ops", "operations.math_ops",
             "operations.array_ops", "operations"):
    vars(op).update({{key: value for key, value in
                     vars(importlib.import_module("mindspore.ops." + name)).items()
                     if key[0].isupper()}})

def with_gradient(f, a):
    return f(a), ms.grad(lambda p: (f(p) ** 2).sum())(a)

def with_gradients(f, a, b):
    return f(a, b), ms.grad(lambda p, q: (f(p, q) ** 2).sum(), (0, 1))(a, b)

def last(images):
    return images.transpose(0, 2, 3, 1)

# The constructor refuses this format on a CPU.
conv_nhwc = op.Conv2D(2, 2, pad_mode="same", stride=(2, 1))
conv_nhwc.add_prim_attr("data_format", "NHWC").add_prim_attr("format", "NHWC")

class Calls(nn.Cell):
    def __init__(self):
        super().__init__()
        for name in {weights}:
            value = {{"w8": WEIGHT[:, 0], "w9": WEIGHT[0]}}.get(name[:2], WEIGHT)
            setattr(self, name, ms.Parameter(ms.Tensor(value.copy()), name))

    def construct(self, {inputs}):
{body}
"""

WEIGHT_NAME = re.compile(r"\bw\d\b")


def inputs_of(calls: list[str]) -> list[str]:
    return [name for name in INPUTS if re.search(rf"(?<![.\w]){name}\b", " ".join(calls))]


def build(calls: list[str], side: int) -> nn.Cell:
    """A cell that gives, for each call, its result or else the weights that it has written."""
    statements, weights = [], []
    for index, sides in enumerate(calls):
        call = sides.split(" => ")[side]
        own = [f"{name}_{index}" for name in sorted(set(WEIGHT_NAME.findall(call)))]
        statements.append(f"r{index} = " + WEIGHT_NAME.sub(rf"self.\g<0>_{index}", call))
        if own:
            statements.append(f"r{index} = " + "".join(f"self.{name} * 2, " for name in own))
        weights += own
    statements.append("return " + "".join(f"r{index}, " for index in range(len(calls))))
    body = "\n".join(" " * 8 + statement for statement in statements)
    inputs = ", ".join(inputs_of(calls))
    module = f"table{abs(side)}"
    Path(f"{module}.py").write_text(SOURCE.format(weights=weights, inputs=inputs, body=body))
    sys.path.insert(0, str(Path.cwd()))
    importlib.invalidate_caches()
    return importlib.import_module(module).Calls()


def record(calls: list[str], model: Path) -> Any:
    """Exports the calls, and gives their results."""
    inputs = tuple(INPUTS[name] for name in inputs_of(calls))
    exported = build(calls, side=0)
    ms.export(exported, *map(ms.Tensor, inputs), file_name=str(model), file_format="MINDIR")
    return recording.run(build(calls, side=-1), inputs, steps=1)


def blame(calls: list[str]) -> None:
    """Says which of the calls MindSpore cannot run."""
    with tempfile.TemporaryDirectory() as folder:
        for call in calls:
            try:
                isolated(partial(record, [call], Path(folder) / "call.mindir"))
            except MindSporeError as error:
                print(f"{call}: {error}")


def write_fixture(family: str) -> bool:
    calls, model = CALLS[family], FOLDER / f"calls_{family}.mindir"
    try:
        result = isolated(partial(record, calls, model))
    except MindSporeError as error:
        print(f"{family}: {error}")
        blame(calls)
        return False
    arguments = [f"{name}='{literal(INPUTS[name])}'" for name in inputs_of(calls)]
    lines = [
        f"# The calls that tools/mindspore/calls.py lists under {family}, with MindSpore's"
        " results.",
        "# Written by tools/mindspore/make_call_fixtures.py.",
        f"#$ {model.name} {' '.join(arguments)} --run",
        "#= error ApplyAddSign" if family == "unknown" else f"#= result {literal(result)}",
    ]
    model.with_suffix(".case").write_text("\n".join(lines) + "\n")
    return True


if __name__ == "__main__":
    written = [write_fixture(family) for family in sys.argv[1:] or CALLS]
    sys.exit(0 if all(written) else 1)
