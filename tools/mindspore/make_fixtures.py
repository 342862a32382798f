"""Writes tests/cases/mindspore: small exports, and the results that MindSpore gives for them.

tools/mindspore/python tools/mindspore/make_fixtures.py [NAME ...]
"""

import sys
from functools import partial

import recording
from cases import CASES, ROOT
from exchange import literal
from recording import isolated

FOLDER = ROOT / "tests/cases/mindspore"

FIXTURES = {
    "perceptron": "A network of dense layers, at two batch sizes.",
    "branch": "Either side of an `if` that reads a weight.",
    "break": "A loop that is left early, with a counter that is written in place.",
    "written_constants": "Constants that are written in place, and that a loop comes back to.",
    "loop_adding_to_weight": "A loop that carries a weight, and writes it in place.",
    "recursion": "A function that calls itself, and then goes on.",
    "indexed_cells": "A list of cells, indexed at run time.",
    "two_shapes": "One function, called at two shapes.",
    "loop_with_writes": "Reads and writes of a weight keep their order in a loop.",
    "loop_gradient": "MindSpore's own gradient of a loop.",
    "momentum_step": "Training steps through convolutions, pooling and batch statistics.",
    "adam_step": "Training steps with Adam.",
    "sgd_step": "Training steps with SGD, and a loss that gathers along an axis.",
    "unknown_sizes": "Sizes that are known only at run time.",
    "unknown_rank": "A rank that is known only at run time.",
    "guarded": "A branch that only raises an error.",
    "scalars_and_tuples": "Inputs that are not tensors.",
    "slicing": "Each mask of StridedSlice.",
    "windows": "Uneven `same` padding, and averages at the edges.",
    "ties": "Gradients at ties and kinks.",
    "operators": "Operators that are composed from several primitives.",
}


def write_fixture(name: str, purpose: str) -> None:
    case = CASES[name]
    model = FOLDER / f"{name}.mindir"
    isolated(partial(recording.export, case, model))
    lines = [f"# {purpose}", "# Written by tools/mindspore/make_fixtures.py."]
    for inputs in case.inputs:
        result, _ = isolated(partial(recording.run_case, case, model, inputs))
        arguments = [f"{position}='{literal(value)}'" for position, value in enumerate(inputs)]
        lines.append(f"#$ {name}.mindir {' '.join(arguments)} --run --repeat={case.steps}")
        lines.append(f"#= result {literal(result)}")
    (FOLDER / f"{name}.case").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name in sys.argv[1:] or FIXTURES:
        write_fixture(name, FIXTURES[name])
