"""The models that are compared, each with the inputs it is exported for and then run on."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mindspore as ms
import networks
import numpy as np
import programs
from mindspore import nn

Inputs = tuple[Any, ...]  # Arrays, numbers, and tuples of them.

ROOT = Path(__file__).resolve().parents[2]

_random = np.random.default_rng(0)


@dataclass(frozen=True)
class Case:
    build: Callable[[], nn.Cell]
    # The first is what the model is exported for, unless `declared` is given.
    inputs: list[Inputs]
    declared: Callable[[], Inputs] | None = None
    # Runs in a row on the same inputs, keeping the weights.
    steps: int = 1
    tolerance: float = 2e-4
    # The cell and its own export compute different things, so MindSpore is asked about the file.
    as_exported: bool = False


def floats(*shape: int, dtype: type = np.float32) -> np.ndarray:
    """Multiples of 1/64, which are short to write down."""
    return np.asarray(np.round(64 * _random.standard_normal(shape)) / 64).astype(dtype)


def integers(low: int, high: int, *shape: int, dtype: type = np.int32) -> np.ndarray:
    return _random.integers(low, high, shape).astype(dtype)


def count(n: int) -> np.ndarray:
    return np.array(n, np.int32)


def unknown(*shape: int | None) -> ms.Tensor:
    return ms.Tensor(shape=shape or None, dtype=ms.float32)


def any_batch() -> Inputs:
    """A transformer that is exported for one batch size has it in every Reshape."""
    return (ms.Tensor(shape=(None, 7), dtype=ms.int32),)


def images(*shapes: tuple[int, int, int, int]) -> list[Inputs]:
    return [(floats(*shape),) for shape in shapes]


def counted(*counts: int) -> list[Inputs]:
    """A vector and a trip count; the last has another shape."""
    return [*((floats(3), count(n)) for n in counts), (floats(2, 3), count(counts[0]))]


def gradient(build: Callable[[], nn.Cell], of_input: bool = True) -> Callable[[], nn.Cell]:
    return lambda: programs.Gradient(build(), of_input)


def momentum_step() -> nn.Cell:
    loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
    return programs.training_step(
        networks.small_convnet(), loss, lambda w: nn.Momentum(w, 0.1, 0.9)
    )


def adam_step() -> nn.Cell:
    return programs.training_step(networks.perceptron(), nn.MSELoss(), lambda w: nn.Adam(w, 0.01))


def sgd_step() -> nn.Cell:
    loss = nn.CrossEntropyLoss()
    return programs.training_step(networks.perceptron(), loss, lambda w: nn.SGD(w, 0.1, 0.5))


_BRANCHES: list[Inputs] = [
    (floats(3) + 5, floats(3)),
    (floats(3) - 5, floats(3)),
    (floats(2, 3) + 5, floats(2, 3)),
]
_TOKENS: list[Inputs] = [(integers(0, 50, 2, 7),), (integers(0, 50, 3, 7),)]
_MIXED = (
    floats(4, dtype=np.float16),
    np.array([-7, -2, 5, 9], np.int32),
    integers(0, 200, 4, dtype=np.uint8),
    integers(-100, 100, 4, dtype=np.int8),
)

CASES: dict[str, Case] = {
    "resnet18": Case(networks.ResNet18, images((1, 3, 224, 224), (2, 3, 65, 80))),
    "mobilenet_v2": Case(networks.MobileNetV2, images((1, 3, 224, 224), (1, 3, 65, 80))),
    "unet": Case(networks.UNet, images((1, 3, 16, 16), (3, 3, 16, 16))),
    "transformer": Case(networks.Transformer, _TOKENS[:1]),
    "transformer_mint": Case(networks.MintTransformer, _TOKENS, declared=any_batch),
    "lstm": Case(networks.BidirectionalLstm, [(floats(2, 5, 6),), (floats(2, 9, 6),)]),
    "perceptron": Case(networks.perceptron, [(floats(2, 4),), (floats(5, 4),)]),
    "branch": Case(programs.Branch, _BRANCHES),
    "loop": Case(programs.Loop, counted(4, 0)),
    "nested_loops": Case(programs.NestedLoops, counted(3, 1)),
    "written_constants": Case(programs.WrittenConstants, counted(3, 1), as_exported=True),
    "loop_adding_to_weight": Case(programs.LoopAddingToWeight, counted(3, 0)[:2], steps=2),
    "break": Case(programs.Break, counted(30, 2)),
    "recursion": Case(programs.Recursion, counted(6, 1)),
    "indexed_cells": Case(
        programs.IndexedCells, [(floats(n, 3), count(i)) for n, i in [(2, 0), (2, 1), (5, 2)]]
    ),
    "two_shapes": Case(programs.TwoShapes, [(floats(3), floats(2, 4)), (floats(5, 2), floats(7))]),
    "loop_with_writes": Case(programs.LoopWithWrites, counted(3, 0)[:2], steps=2),
    "perceptron_gradient": Case(
        gradient(networks.perceptron),
        [(floats(2, 4),), (floats(6, 4),)],
        declared=lambda: (unknown(None, 4),),
    ),
    "convnet_gradient": Case(gradient(networks.small_convnet), images((2, 1, 8, 8))),
    "unet_gradient": Case(gradient(networks.UNet), images((1, 3, 8, 8))),
    "transformer_gradient": Case(gradient(networks.Transformer, of_input=False), _TOKENS[:1]),
    "branch_gradient": Case(gradient(programs.Branch), _BRANCHES[:2]),
    "loop_gradient": Case(gradient(programs.Loop), counted(4, 0)[:2]),
    "momentum_step": Case(momentum_step, [(floats(4, 1, 8, 8), integers(0, 3, 4))], steps=4),
    "adam_step": Case(adam_step, [(floats(6, 4), floats(6, 3))], steps=4),
    "sgd_step": Case(sgd_step, [(floats(6, 4), integers(0, 3, 6))], steps=4),
    "unknown_sizes": Case(
        programs.Reshaping,
        [(floats(2, 3, 4),), (floats(5, 3, 1),)],
        declared=lambda: (unknown(None, 3, None),),
    ),
    "unknown_batch": Case(networks.Transformer, _TOKENS, declared=any_batch),
    "unknown_rank": Case(
        programs.AnyRank, [(floats(4),), (floats(2, 3, 2),)], declared=lambda: (unknown(),)
    ),
    "guarded": Case(
        programs.Guarded, [(floats(3), floats(3))], declared=lambda: (unknown(None), unknown(None))
    ),
    "float16": Case(
        lambda: networks.perceptron(ms.float16),
        [(floats(n, 4, dtype=np.float16),) for n in (2, 5)],
        tolerance=1e-2,
    ),
    "scalars_and_tuples": Case(
        programs.ScalarsAndTuples,
        [((floats(2), floats(3)), 3, 0.5), ((floats(2), floats(3)), -2, 1.25)],
    ),
    "promotion": Case(programs.Promotion, [_MIXED], tolerance=2e-3),
    "slicing": Case(programs.Slicing, [(floats(3, 4, 5),)]),
    "windows": Case(programs.Windows, images((1, 2, 7, 8), (2, 2, 6, 5))),
    "ties": Case(programs.Ties, [(integers(0, 2, 1, 1, 4, 4, dtype=np.float32),)]),
    "operators": Case(programs.Operators, [(floats(1, 2, 4, 2) + np.float32(0.004),)]),
}

_BENCHMARKS = ROOT / "tools/bench/programs"
_GRADIENTS = ROOT / "tests/cases/gradients"

# Programs in Hypha's own language, which only go out to MindSpore.
PROGRAMS: dict[str, tuple[Path, Inputs]] = {
    "mlp_step": (
        _BENCHMARKS / "mlp_step.anf",
        (np.eye(10, dtype=np.float32)[integers(0, 10, 64)], floats(64, 784)),
    ),
    "rnn_grad": (
        _BENCHMARKS / "rnn_grad.anf",
        (floats(200, 16, 32), floats(32, 64) / 10, floats(64, 64) / 10, floats(64), 200),
    ),
    "scalar_loop": (_BENCHMARKS / "scalar_loop.anf", (floats(), 50)),
    "branch_inside_loop": (_GRADIENTS / "branch_inside_loop.anf", (floats(), 6)),
    "nested_loops_gradient": (_GRADIENTS / "nested_loops.anf", (floats(), 3)),
    "product_gradient": (
        _GRADIENTS / "of_a_product.anf",
        (np.array([[2, -3, 4], [0, -5, -6], [0, 0, 7]], np.float32),),
    ),
}
