"""Small MindSpore programs: control flow, effects, gradients, and semantics easy to get wrong."""

from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Parameter, Tensor, nn, ops

Tensors = tuple[Tensor, ...]


class Branch(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.scale = Parameter(Tensor(np.array([2, 3, 4], np.float32)), name="scale")

    def construct(self, x: Tensor, y: Tensor) -> Tensor:
        if x.sum() > y.sum():  # noqa: SIM108 (a statement is what is tested)
            z = x * self.scale
        else:
            z = ops.tanh(y) - x
        return z * z


class Loop(nn.Cell):
    def construct(self, x: Tensor, n: Tensor) -> Tensor:
        i = Tensor(0, ms.int32)
        y = x
        while i < n:
            y = ops.tanh(y * x) + 0.5
            i += 1
        return y


class NestedLoops(nn.Cell):
    def construct(self, x: Tensor, n: Tensor) -> Tensor:
        i = Tensor(0, ms.int32)
        while i < n:
            j = Tensor(0, ms.int32)
            while j <= i:
                x = x * 0.9 + j
                j = j + 1
            i = i + 1
        return x


class WrittenConstants(nn.Cell):
    """`+=` changes the constant, so neither `j` nor `total` starts from 0 on the second trip."""

    def construct(self, x: Tensor, n: Tensor) -> Tensors:
        i = Tensor(0, ms.int32)
        while i < n:
            j = Tensor(0, ms.int32)
            while j <= i + 1:
                x = x * 0.9 + j
                j += 1
            total = Tensor(0, ms.float32)
            total += x.sum()
            x = x + total
            i += 1
        return x, i


class LoopAddingToWeight(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.total = Parameter(Tensor(np.array([1, 2, 3], np.float32)), name="total")

    def construct(self, x: Tensor, n: Tensor) -> Tensor:
        total = self.total
        i = Tensor(0, ms.int32)
        while i < n:
            total += x
            i = i + 1
        return total * 2


class Break(nn.Cell):
    def construct(self, x: Tensor, n: Tensor) -> Tensors:
        i = Tensor(0, ms.int32)
        while i < n:
            x = x * 2
            if x.abs().max() > 20:
                break
            i += 1
        return x, i


def nest(x: Tensor, n: Tensor) -> Tensor:
    if n < 1:
        return x
    return ops.tanh(nest(x, n - 1)) * x


class Recursion(nn.Cell):
    def construct(self, x: Tensor, n: Tensor) -> Tensor:
        return nest(x, n)


class Guarded(nn.Cell):
    def construct(self, x: Tensor, y: Tensor) -> Tensor:
        if x.shape != y.shape:
            raise ValueError("x and y must have one shape")
        return x * y


class IndexedCells(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.choices = nn.CellList([nn.Dense(3, 3), nn.Tanh(), nn.Dense(3, 3, activation="relu")])

    def construct(self, x: Tensor, index: Tensor) -> Tensor:
        return self.choices[index](x)


class TwoShapes(nn.Cell):
    def halve(self, x: Tensor) -> Tensor:
        while x.abs().sum() > 1:
            x = x / 2
        return x

    def construct(self, x: Tensor, y: Tensor) -> Tensors:
        return self.halve(x), self.halve(y)


class LoopWithWrites(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.total = Parameter(Tensor(np.array([1, 2, 3], np.float32)), name="total")

    def construct(self, x: Tensor, n: Tensor) -> Tensors:
        before = self.total * 1
        i = Tensor(0, ms.int32)
        while i < n:
            x = x + self.total
            ops.assign(self.total, self.total * 0.5 + x)
            i = i + 1
        return before, x, self.total + 1


class Gradient(nn.Cell):
    """The gradient of `network` for its first input, if that is wanted, and for its weights."""

    def __init__(self, network: nn.Cell, of_input: bool = True) -> None:
        super().__init__()
        self.network = network
        weights = ms.ParameterTuple(network.trainable_params()) or None
        self.gradient = ms.grad(network, 0 if of_input else None, weights)

    def construct(self, *inputs: Tensor) -> Any:
        return self.gradient(*inputs)


def training_step(network: nn.Cell, loss: nn.Cell, optimizer: Callable[[Any], nn.Cell]) -> nn.Cell:
    step = nn.TrainOneStepCell(
        nn.WithLossCell(network, loss), optimizer(network.trainable_params())
    )
    return step.set_train()


class Reshaping(nn.Cell):
    def construct(self, x: Tensor) -> Tensors:
        rows = x.reshape(x.shape[0], -1)
        return ops.softmax(rows, -1), rows.sum(0) / x.shape[0], ops.cat((x, x * 2))[1:]


class AnyRank(nn.Cell):
    def construct(self, x: Tensor) -> Tensors:
        return ops.relu(x) + 1, x.sum(), x.reshape(-1)


class ScalarsAndTuples(nn.Cell):
    def construct(self, pair: Tensors, count: int, scale: float) -> Tensors:
        return pair[0] * scale + count, pair[1] * (count * 2 + 1)


class Promotion(nn.Cell):
    def construct(self, f16: Tensor, i32: Tensor, u8: Tensor, i8: Tensor) -> Tensors:
        mixed = f16 + i32, u8 + i8, i32 * i8, (i32 > 0) + i8, f16 * f16.astype(ms.float32)
        scalars = i32 * 2.5, f16 * 2.5, u8 + 3, i8 + 1, (i32 > 0) * 2, (i32 > 0) * 0.5
        return mixed + scalars + (i32 / 4, i32 // 4, i32 % 4, ops.pow(i32, 2), i32.sum())


class Slicing(nn.Cell):
    def construct(self, x: Tensor) -> Tensors:
        indexed = x[1], x[:, ::-1], x[..., 1:3], x[None, -1, :, None], x[-9:9, 3:0:-2, -2]
        return indexed + (
            ops.strided_slice(x, (1, 2, 0), (2, 3, 4), (1, 1, 2), begin_mask=2, end_mask=1),
            ops.strided_slice(x, (1, 0, 1), (2, 0, 3), (1, 1, 1), ellipsis_mask=2),
            ops.strided_slice(x, (0, 1, 0), (2, 3, 1), (1, 1, 1), new_axis_mask=4),
            ops.strided_slice(x, (1, -1), (2, 0), (1, 1), shrink_axis_mask=2),
        )


class Windows(nn.Cell):
    """`same` padding that cannot be split evenly, and averages at the edges."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.CellList(
            [
                nn.Conv2d(2, 3, (2, 4), stride=(2, 3)),
                nn.Conv2d(2, 2, 3, dilation=2, group=2),
                nn.Conv2d(2, 3, 3, pad_mode="pad", padding=(0, 1, 2, 3)),
                nn.MaxPool2d((2, 3), 2, "same"),
                nn.AvgPool2d((3, 2), 2, "same"),
                nn.AvgPool2d(3, 2, "valid"),
            ]
        )

    def construct(self, x: Tensor) -> list[Tensor]:
        return [layer(x) for layer in self.layers]


class Ties(nn.Cell):
    """Gradients where several elements are the largest, and at the kinks of activations."""

    def __init__(self) -> None:
        super().__init__()
        self.pool = ops.MaxPool(2, 2)

    def construct(self, x: Tensor) -> Tensors:
        return (
            ms.grad(lambda v: ops.ReduceMax()(v, 3))(x),
            ms.grad(lambda v: ops.maximum(v, ops.ones_like(x)))(x),
            ms.grad(lambda v: ops.minimum(ops.ones_like(x), v))(x),
            ms.grad(lambda v: self.pool(v))(x),
            ms.grad(lambda v: ops.relu(v))(x),
            ms.grad(ops.relu6)(x * 6),
            ms.grad(ops.abs)(x),
        )


class Operators(nn.Cell):
    """Operators that Hypha composes from its own primitives."""

    def elementwise(self, x: Tensor) -> Tensors:
        rounded = ops.sign(x), ops.floor(x), ops.ceil(x), ops.fmod(x, 0.75), x % 0.75, x // 0.5
        chosen = ops.clamp(x, -0.5, 0.5), x.masked_fill(x > 0, 2.0), ops.triu(x), ops.tril(x, 1)
        return rounded + chosen + (ops.reciprocal(x), ops.erfc(x), ops.isfinite(x))

    def activated(self, x: Tensor) -> Tensor:
        hard = ops.hardswish(x) + ops.hardsigmoid(x) + ops.abs(x)
        smooth = ops.silu(x) + ops.elu(x) + ops.gelu(x, approximate="tanh") + ops.rsqrt(x * x + 1)
        return hard + smooth + ops.log_softmax(x, 1) * x

    def moved(self, x: Tensor) -> tuple[Any, ...]:
        parts = ops.split(x, [1, 3], 2), ops.split(x, 3, 2), ops.chunk(x, 2, 1), ops.unstack(x, 1)
        padded = ops.pad(x, (1, 2, 0, 1), value=3.0)
        return parts + (padded, ops.flip(x, (1, 3)), ops.narrow(x, 2, 1, 2), ops.stack((x, x), 1))

    def resized(self, x: Tensor) -> Tensors:
        return (
            ops.interpolate(x, (5, 3), mode="bilinear"),
            ops.interpolate(x, (5, 3), mode="bilinear", align_corners=True),
            ops.ResizeNearestNeighborV2(align_corners=True)(x, (5, 3)),
            ops.ResizeNearestNeighborV2(half_pixel_centers=True)(x, (5, 3)),
        )

    def construct(self, x: Tensor) -> tuple[Any, ...]:
        reduced = x.prod(1), x.argmin(2), ops.max(x, 1), (x > 0).any(1), (x > -1).all(2)
        activations = self.activated(x), ms.grad(self.activated)(x), ops.leaky_relu(x, 0.1)
        return self.elementwise(x), activations, self.moved(x), self.resized(x), reduced
