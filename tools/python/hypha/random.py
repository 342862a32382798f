"""Random numbers that an explicit key decides. A key is an integer: take a new one for each draw."""

import operator as _operator
from typing import Any

import numpy as _np

from hypha._compiled import builtin as _builtin
from hypha._frontend import builder as _builder
from hypha._frontend.numbers import shape_of as _shape_of
from hypha._library import conversion as _conversion
from hypha._library import searching as _searching
from hypha._library import ufuncs as _ufuncs

__all__ = ["bernoulli", "fold_in", "key", "normal", "permutation", "randint", "split", "uniform"]


def _derived(key: Any, index: Any) -> Any:
    return _builder.emit_scalar("RandomKey", _conversion.as_size(key), _conversion.as_size(index))


def _draw(primitive: str, key: Any, shape: Any, dtype: Any = float) -> Any:
    sizes, dtype = _conversion.as_shape(shape), _conversion.as_dtype(dtype)
    return _builder.emit(primitive, _conversion.as_size(key), sizes, dtype, dtype=dtype, ndim=len(sizes))


@_builtin
def key(seed: int) -> Any:
    """The key for a seed."""
    return _conversion.as_size(seed)


@_builtin
def split(key: Any, num: int = 2) -> Any:
    """An array of `num` new keys."""
    return _conversion.as_tensor([_derived(key, -1 - i) for i in range(_operator.index(num))])


@_builtin
def fold_in(key: Any, index: int) -> Any:
    """A new key for each index that is not negative, such as the trip of a loop."""
    return _derived(key, index)


@_builtin
def uniform(key: Any, shape: Any = (), dtype: Any = float, minval: Any = 0.0, maxval: Any = 1.0) -> Any:
    """Numbers spread evenly from `minval` up to `maxval`."""
    return _draw("RandomUniform", key, shape, dtype) * (maxval - minval) + minval


@_builtin
def normal(key: Any, shape: Any = (), dtype: Any = float) -> Any:
    """Numbers of the standard normal distribution."""
    return _draw("RandomNormal", key, shape, dtype)


@_builtin
def bernoulli(key: Any, p: Any = 0.5, shape: Any = None) -> Any:
    """Bools that are each true with the probability `p`."""
    p = _conversion.as_tensor(p)
    return _draw("RandomUniform", key, _shape_of(p) if shape is None else shape) < p


@_builtin
def randint(key: Any, shape: Any, minval: Any, maxval: Any) -> Any:
    """Integers from `minval` up to, but not including, `maxval`."""
    _ufuncs.require_none(maxval <= minval, ValueError, "maxval must be above minval")
    offsets = _ufuncs.apply(_np.floor, _draw("RandomUniform", key, shape) * (maxval - minval))
    return _conversion.as_tensor(offsets, _builder.I64) + minval


@_builtin
def permutation(key: Any, x: Any) -> Any:
    """The rows of an array, or the integers below a number, in a random order."""
    x = _conversion.as_tensor(x)
    order = _searching.argsort(_draw("RandomUniform", key, _shape_of(x)[:1] or x))
    return x[order] if x.ndim else order
