"""The layers of neural networks that NumPy lacks. Images have the axes [batch, channel, ...]."""

import math as _math
import operator as _operator
from typing import Any

from hypha._compiled import builtin as _builtin
from hypha._frontend.builder import emit as _emit
from hypha._library import conversion as _conversion
from hypha._library import reductions as _reductions
from hypha._library.ufuncs import op as _op
from hypha._library.ufuncs import test as _test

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


@_builtin
def relu(x: Any) -> Any:
    """`maximum(x, 0)`, with a gradient of 0 at 0."""
    return _op("ReLU", _conversion.as_tensor(x))


@_builtin
def sigmoid(x: Any) -> Any:
    """`1 / (1 + exp(-x))`."""
    return _op("Sigmoid", _conversion.inexact(x))


@_builtin
def softplus(x: Any) -> Any:
    """`log(1 + exp(x))`, which does not overflow."""
    return _op("Softplus", _conversion.inexact(x))


@_builtin
def silu(x: Any) -> Any:
    """`x * sigmoid(x)`."""
    x = _conversion.inexact(x)
    return x * _op("Sigmoid", x)


@_builtin
def gelu(x: Any, approximate: bool = True) -> Any:
    """The Gaussian error linear unit, by default in its tanh form."""
    x = _conversion.inexact(x)
    return _op("GeLU", x) if approximate else 0.5 * x * _op("Erfc", x * -_math.sqrt(0.5))


@_builtin
def softmax(x: Any, axis: int = -1) -> Any:
    """`exp(x)`, scaled to sum to one along an axis."""
    x = _conversion.inexact(x)
    return _emit("Softmax", x, _conversion.as_axis(axis, x.ndim))


@_builtin
def log_softmax(x: Any, axis: int = -1) -> Any:
    """The logarithm of `softmax`, without its underflow."""
    x = _conversion.inexact(x)
    return _emit("LogSoftmax", x, _conversion.as_axis(axis, x.ndim))


@_builtin
def logsumexp(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    """`log(sum(exp(x), axis))`, which does not overflow."""
    return _reductions.reduced("LogSumExp", _conversion.inexact(x), axis, keepdims)


@_builtin
def one_hot(indices: Any, depth: int, dtype: Any = float) -> Any:
    """Adds a last axis of size `depth`, which is 1 at each index and 0 elsewhere."""
    places = _conversion.as_tensor(indices)[..., None]
    is_hot = _test("Equal", places, _conversion.iota(_conversion.as_size(depth)))
    return _conversion.as_tensor(is_hot, _conversion.as_dtype(dtype))


def _for_each_axis(option: Any, count: int) -> list[Any]:
    return list(option) if isinstance(option, list | tuple) else [option] * count


def _window_options(x: Any, stride: Any, padding: Any, dilation: Any) -> list[list[int]]:
    count = x.ndim - 2
    pads = [pad for pair in _for_each_axis(padding, count) for pad in _for_each_axis(pair, 2)]
    options = _for_each_axis(stride, count), pads, _for_each_axis(dilation, count)
    return [list(map(_operator.index, option)) for option in options]


@_builtin
def conv(
    x: Any, w: Any, bias: Any = None, stride: Any = 1, padding: Any = 0, dilation: Any = 1, groups: int = 1
) -> Any:
    """Correlates images with filters [output, input / groups, ...], along one to three axes.

    An option is one number, or one for each axis. The padding of an axis may also be a pair.
    """
    x, w = _conversion.promoted(_conversion.inexact(x), w)
    y = _emit("Conv", x, w, *_window_options(x, stride, padding, dilation), _operator.index(groups))
    return y if bias is None else y + _along_channels(bias, y)


def _pool(mode: str, x: Any, size: Any, stride: Any, padding: Any) -> Any:
    x = _conversion.inexact(x)
    sizes = list(map(_operator.index, _for_each_axis(size, x.ndim - 2)))
    return _emit("Pool", x, sizes, *_window_options(x, sizes if stride is None else stride, padding, 1), mode)


@_builtin
def max_pool(x: Any, size: Any, stride: Any = None, padding: Any = 0) -> Any:
    """The largest element of each window. By default the windows do not overlap."""
    return _pool("max", x, size, stride, padding)


@_builtin
def avg_pool(x: Any, size: Any, stride: Any = None, padding: Any = 0) -> Any:
    """The mean of each window, in which padding does not count."""
    return _pool("mean", x, size, stride, padding)


def _along_channels(vector: Any, x: Any) -> Any:
    return _conversion.as_tensor(vector)[(slice(None), *[None] * (x.ndim - 2))]


def _scaled(x: Any, scale: Any, bias: Any) -> Any:
    x = x if scale is None else x * _conversion.operand(scale)
    return x if bias is None else x + _conversion.operand(bias)


@_builtin
def layer_norm(x: Any, scale: Any = None, bias: Any = None, axis: Any = -1, epsilon: float = 1e-5) -> Any:
    """Gives `x` a mean of 0 and a variance of 1 along some axes, then scales and shifts it."""
    x = _conversion.inexact(x)
    x = x - _reductions.mean(x, axis, keepdims=True)
    return _scaled(x * _op("Rsqrt", _reductions.mean(x**2, axis, keepdims=True) + epsilon), scale, bias)


@_builtin
def rms_norm(x: Any, scale: Any = None, axis: Any = -1, epsilon: float = 1e-6) -> Any:
    """Divides `x` by its root mean square along some axes, then scales it."""
    x = _conversion.inexact(x)
    return _scaled(x * _op("Rsqrt", _reductions.mean(x**2, axis, keepdims=True) + epsilon), scale, None)


@_builtin
def batch_norm(x: Any, scale: Any, bias: Any, mean: Any = None, variance: Any = None, epsilon: float = 1e-5) -> Any:
    """Normalizes each channel by the statistics that are given, or else by those of the batch."""
    x = _conversion.inexact(x)
    others = (0, *range(2, x.ndim))
    mean = _reductions.mean(x, others) if mean is None else mean
    variance = _reductions.variance(x, others) if variance is None else variance
    scale, bias, mean, variance = (_along_channels(each, x) for each in (scale, bias, mean, variance))
    return (x - mean) * (scale * _op("Rsqrt", variance + epsilon)) + bias
