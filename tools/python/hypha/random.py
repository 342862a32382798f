"""Random numbers that an explicit key decides. A key is an integer: use each for one draw."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from hypha._compiled import library_function
from hypha._frontend import builder
from hypha._frontend.numbers import shape_of
from hypha._library import conversion, searching, ufuncs

__all__ = ["bernoulli", "fold_in", "key", "normal", "permutation", "randint", "split", "uniform"]


def _derived(key: Any, index: Any) -> Any:
    return builder.emit_scalar("RandomKey", conversion.as_size(key), conversion.as_size(index))


def _draw(primitive: str, key: Any, shape: Any, dtype: Any = float) -> Any:
    sizes, dtype = conversion.as_shape(shape), conversion.as_dtype(dtype)
    return builder.emit(
        primitive, conversion.as_size(key), sizes, dtype, dtype=dtype, ndim=len(sizes)
    )


@library_function
def key(seed: int) -> Any:
    """The key for a seed."""
    return conversion.as_size(seed)


@library_function
def split(key: Any, num: int = 2) -> Any:
    """An array of `num` new keys."""
    return conversion.as_tensor([_derived(key, -1 - i) for i in range(operator.index(num))])


@library_function
def fold_in(key: Any, index: int) -> Any:
    """A new key for each index that is not negative, such as the trip of a loop."""
    return _derived(key, index)


@library_function
def uniform(
    key: Any, shape: Any = (), dtype: Any = float, minval: Any = 0.0, maxval: Any = 1.0
) -> Any:
    """Numbers spread evenly from `minval` up to `maxval`."""
    return _draw("RandomUniform", key, shape, dtype) * (maxval - minval) + minval


@library_function
def normal(key: Any, shape: Any = (), dtype: Any = float) -> Any:
    """Numbers of the standard normal distribution."""
    return _draw("RandomNormal", key, shape, dtype)


@library_function
def bernoulli(key: Any, p: Any = 0.5, shape: Any = None) -> Any:
    """Bools that are each true with the probability `p`."""
    p = conversion.as_tensor(p)
    return _draw("RandomUniform", key, shape_of(p) if shape is None else shape) < p


@library_function
def randint(key: Any, shape: Any, minval: Any, maxval: Any) -> Any:
    """Integers from `minval` up to, but not including, `maxval`."""
    ufuncs.require_none(maxval <= minval, ValueError, "maxval must be above minval")
    offsets = ufuncs.apply(np.floor, _draw("RandomUniform", key, shape) * (maxval - minval))
    return conversion.as_tensor(offsets, builder.I64) + minval


@library_function
def permutation(key: Any, x: Any) -> Any:
    """The rows of an array, or the integers below a number, in a random order."""
    x = conversion.as_tensor(x)
    order = searching.argsort(_draw("RandomUniform", key, shape_of(x)[:1] or x))
    return x[order] if x.ndim else order
