"""NumPy's functions that lay out blocks, powers and windows."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from hypha._frontend.builder import F64, I64, require
from hypha._frontend.numbers import size_of, to_tensor
from hypha._library import assembly, conversion, reductions, table
from hypha._library.conversion import as_size, as_tensor, flat, iota
from hypha._library.ufuncs import apply, pick


def _depths_and_ranks(x: Any, depth: int = 0) -> list[tuple[int, int]]:
    if isinstance(x, tuple) or (isinstance(x, list) and not x):
        raise TypeError("the blocks must be in lists, none of them empty")
    if isinstance(x, list):
        return [found for item in x for found in _depths_and_ranks(item, depth + 1)]
    return [(depth, as_tensor(x).ndim)]


@table.function(np.block, gives_array=True)
def block(arrays: Any) -> Any:
    depths, ranks = zip(*_depths_and_ranks(arrays), strict=True)
    if len(set(depths)) > 1:
        raise ValueError("the lists differ in depth")
    rank = max(depths[0], *ranks)

    def join(x: Any, axis: int) -> Any:
        if axis == rank:
            return conversion.with_rank(as_tensor(x), rank)
        return assembly.concatenate([join(item, axis + 1) for item in x], axis)

    return join(arrays, rank - depths[0])


@table.function(np.vander)
def vandermonde(x: Any, N: Any = None, increasing: Any = False) -> Any:
    x = as_tensor(x)
    require(x.ndim == 1, ValueError, "x must be a vector")
    x = to_tensor(x, np.promote_types(x.dtype, I64))
    count = size_of(x, 0) if N is None else as_size(N)
    require(count >= 0, ValueError, "negative dimensions are not allowed")
    powers = reductions.cumprod(pick(iota(count) > 0, x[:, None], x.dtype.type(1)), 1)
    return powers if increasing else powers[:, ::-1]


def _define_window(function: Any, *coefficients: float) -> None:
    def window(M: Any) -> Any:
        count = as_size(M)
        angles = to_tensor(2 * iota(count) + (1 - count), F64) * math.pi / to_tensor(count - 1, F64)
        total = sum(c * apply(np.cos, k * angles) for k, c in enumerate(coefficients))
        return pick(as_tensor(count) > 1, total, 1.0)

    table.function(function)(window)


_define_window(np.hanning, 0.5, 0.5)
_define_window(np.hamming, 0.54, 0.46)
_define_window(np.blackman, 0.42, 0.5, 0.08)
table.raw(np.diagflat)(lambda v, k=0: assembly.diag(table.on_tensors(flat)(v), k))
