"""The layers of neural networks that NumPy lacks. Images have the axes [batch, channel, ...]."""

from __future__ import annotations

import math
import operator
from typing import Any

from hypha._compiled import library_function
from hypha._frontend.builder import emit
from hypha._library import conversion, reductions
from hypha._library.ufuncs import op, test

__all__ = [
    "avg_pool",
    "batch_norm",
    "conv",
    "gelu",
    "layer_norm",
    "log_softmax",
    "logsumexp",
    "max_pool",
    "one_hot",
    "relu",
    "rms_norm",
    "sigmoid",
    "silu",
    "softmax",
    "softplus",
]


@library_function
def relu(x: Any) -> Any:
    """`maximum(x, 0)`, with a gradient of 0 at 0."""
    return op("ReLU", conversion.as_tensor(x))


@library_function
def sigmoid(x: Any) -> Any:
    """`1 / (1 + exp(-x))`."""
    return op("Sigmoid", conversion.inexact(x))


@library_function
def softplus(x: Any) -> Any:
    """`log(1 + exp(x))`, which does not overflow."""
    return op("Softplus", conversion.inexact(x))


@library_function
def silu(x: Any) -> Any:
    """`x * sigmoid(x)`."""
    x = conversion.inexact(x)
    return x * op("Sigmoid", x)


@library_function
def gelu(x: Any, approximate: bool = True) -> Any:
    """The Gaussian error linear unit, by default in its tanh form."""
    x = conversion.inexact(x)
    return op("GeLU", x) if approximate else 0.5 * x * op("Erfc", x * -math.sqrt(0.5))


@library_function
def softmax(x: Any, axis: int = -1) -> Any:
    """`exp(x)`, scaled to sum to one along an axis."""
    x = conversion.inexact(x)
    return emit("Softmax", x, conversion.as_axis(axis, x.ndim))


@library_function
def log_softmax(x: Any, axis: int = -1) -> Any:
    """The logarithm of `softmax`, without its underflow."""
    x = conversion.inexact(x)
    return emit("LogSoftmax", x, conversion.as_axis(axis, x.ndim))


@library_function
def logsumexp(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    """`log(sum(exp(x), axis))`, which does not overflow."""
    return reductions.reduced("LogSumExp", conversion.inexact(x), axis, keepdims)


@library_function
def one_hot(indices: Any, depth: int, dtype: Any = float) -> Any:
    """Adds a last axis of size `depth`, which is 1 at each index and 0 elsewhere."""
    places = conversion.as_tensor(indices)[..., None]
    is_hot = test("Equal", places, conversion.iota(conversion.as_size(depth)))
    return conversion.as_tensor(is_hot, conversion.as_dtype(dtype))


def _for_each_axis(option: Any, count: int) -> list[Any]:
    return list(option) if isinstance(option, list | tuple) else [option] * count


def _window_options(x: Any, stride: Any, padding: Any, dilation: Any) -> list[list[int]]:
    count = x.ndim - 2
    pads = [pad for pair in _for_each_axis(padding, count) for pad in _for_each_axis(pair, 2)]
    options = _for_each_axis(stride, count), pads, _for_each_axis(dilation, count)
    return [list(map(operator.index, option)) for option in options]


@library_function
def conv(
    x: Any,
    w: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Any:
    """Correlates images with filters [output, input / groups, ...], along one to three axes.

    An option is one number, or one for each axis. The padding of an axis may also be a pair.
    """
    x, w = conversion.promoted(conversion.inexact(x), w)
    y = emit("Conv", x, w, *_window_options(x, stride, padding, dilation), operator.index(groups))
    return y if bias is None else y + _along_channels(bias, y)


def _pool(mode: str, x: Any, size: Any, stride: Any, padding: Any) -> Any:
    x = conversion.inexact(x)
    sizes = list(map(operator.index, _for_each_axis(size, x.ndim - 2)))
    return emit(
        "Pool", x, sizes, *_window_options(x, sizes if stride is None else stride, padding, 1), mode
    )


@library_function
def max_pool(x: Any, size: Any, stride: Any = None, padding: Any = 0) -> Any:
    """The largest element of each window. By default the windows do not overlap."""
    return _pool("max", x, size, stride, padding)


@library_function
def avg_pool(x: Any, size: Any, stride: Any = None, padding: Any = 0) -> Any:
    """The mean of each window, in which padding does not count."""
    return _pool("mean", x, size, stride, padding)


def _along_channels(vector: Any, x: Any) -> Any:
    return conversion.as_tensor(vector)[(slice(None), *[None] * (x.ndim - 2))]


def _scaled(x: Any, scale: Any, bias: Any) -> Any:
    x = x if scale is None else x * conversion.operand(scale)
    return x if bias is None else x + conversion.operand(bias)


@library_function
def layer_norm(
    x: Any, scale: Any = None, bias: Any = None, axis: Any = -1, epsilon: float = 1e-5
) -> Any:
    """Gives `x` a mean of 0 and a variance of 1 along some axes, then scales and shifts it."""
    x = conversion.inexact(x)
    x = x - reductions.mean(x, axis, keepdims=True)
    return _scaled(
        x * op("Rsqrt", reductions.mean(x**2, axis, keepdims=True) + epsilon), scale, bias
    )


@library_function
def rms_norm(x: Any, scale: Any = None, axis: Any = -1, epsilon: float = 1e-6) -> Any:
    """Divides `x` by its root mean square along some axes, then scales it."""
    x = conversion.inexact(x)
    return _scaled(
        x * op("Rsqrt", reductions.mean(x**2, axis, keepdims=True) + epsilon), scale, None
    )


@library_function
def batch_norm(
    x: Any, scale: Any, bias: Any, mean: Any = None, variance: Any = None, epsilon: float = 1e-5
) -> Any:
    """Normalizes each channel by the statistics that are given, or else by those of the batch."""
    x = conversion.inexact(x)
    others = (0, *range(2, x.ndim))
    mean = reductions.mean(x, others) if mean is None else mean
    variance = reductions.variance(x, others) if variance is None else variance
    scale, bias, mean, variance = (
        _along_channels(each, x) for each in (scale, bias, mean, variance)
    )
    return (x - mean) * (scale * op("Rsqrt", variance + epsilon)) + bias
