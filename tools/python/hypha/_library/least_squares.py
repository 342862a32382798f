"""The QR factorization, and the problems of least squares that it solves."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from hypha._errors import CompileError, error_at
from hypha._frontend import control, memory, numbers, trees
from hypha._frontend.builder import F64, current, emit, require
from hypha._frontend.numbers import shape_of, size_of, to_tensor
from hypha._frontend.values import Unusable, new_array
from hypha._library import assembly, conversion, creation, patterns, reductions, table
from hypha._library.conversion import as_tensor, concatenated, inexact, iota
from hypha._library.linalg import matmul, norm, swapped
from hypha._library.ufuncs import apply, pick

_EPSILON = float(np.finfo(F64).eps)
_DEFICIENT = "this matrix may not have full rank, which compiled least squares needs"


def _matrix(a: Any) -> Any:
    a = inexact(a)
    if a.ndim != 2 or a.dtype == np.float16:
        raise TypeError("it takes one matrix, and not of float16")
    return a


def _reflector(column: Any, j: Any) -> tuple[Any, Any]:
    """The unit normal of the reflection that clears a column below row `j`, and that row's sign.

    LAPACK leaves a column alone if it is clear already. Reflecting it and then changing the sign
    gives the same value, and keeps the derivative that the cleared elements would have.
    """
    rows = iota(size_of(column, 0))
    unit = to_tensor(apply(np.equal, rows, j), F64)
    x = pick(rows >= j, column, 0.0)
    sign = pick(reductions.any_true(x[j + 1 :]), 1.0, -1.0)
    # Scaling keeps the squares in range.
    scale = emit("StopGradient", reductions.largest(abs(x)))
    is_zero = apply(np.equal, scale, 0)
    x = pick(is_zero, unit, x / pick(is_zero, 1.0, scale))
    normal = x + unit * apply(np.copysign, norm(x), x[j])
    return normal / norm(normal), sign


def _reflected(a: Any, normal: Any) -> Any:
    return a - 2 * normal[:, None] * matmul(normal, a)


def _householder(a: Any, is_complete: bool = False) -> tuple[Any, Any]:
    """Q and R of a matrix of float64, with the signs that NumPy gives them."""
    m, n = shape_of(a)
    steps = numbers.smaller(m, n)
    inner = m if is_complete else steps

    def clear(j: Any, r: Any, normals: Any, signs: Any) -> Any:
        normal, sign = _reflector(r[:, j], j)
        signs = pick(apply(np.equal, iota(inner), j), sign, signs)
        return j + 1, _reflected(r, normal), concatenated([normals, normal[None]]), signs

    start = 0, a, creation.full((0, m), 0.0), creation.full(inner, 1.0)
    _, r, normals, signs = reductions.repeat_while(start, lambda j, *_: j < steps, clear)
    q = reductions.fold(normals[::-1], creation.eye(m, inner), _reflected)
    return q * signs, assembly.triu(signs[:, None] * r[:inner])


@table.function(np.linalg.qr)
def qr(a: Any, mode: Any = "reduced") -> Any:
    a = _matrix(a)
    is_complete = {"reduced": False, "r": False, "complete": True}[mode]
    q, r = (to_tensor(x, a.dtype) for x in _householder(to_tensor(a, F64), is_complete))
    return r if mode == "r" else type(np.linalg.qr([[1]]))(q, r)


def _pseudo_inverse(a: Any, cutoff: Any) -> Any:
    """Stops the run unless every singular value surely exceeds `cutoff` times the largest."""
    site, is_wide = current().site, size_of(a, 0) < size_of(a, 1)

    def swapped_if_wide(x: Any) -> Any:
        return control.branch(is_wide, lambda: swapped(x), lambda: x)

    q, r = _householder(swapped_if_wide(to_tensor(a, F64)))
    inverse = emit("Inverse", r, failing=lambda _: error_at(site, _DEFICIENT))
    # This product is no less than the ratio of the largest singular value to the least.
    condition = norm(r) * norm(inverse)
    require(reductions.holds_everywhere(condition * cutoff < 0.5), CompileError, _DEFICIENT)
    return swapped_if_wide(matmul(inverse, swapped(q)))


def _cutoff(rcond: Any, size: Any) -> Any:
    return _EPSILON * size if rcond is None else apply(np.maximum, rcond, _EPSILON)


@table.function(np.linalg.pinv)
def pseudo_inverse(a: Any, rcond: Any = None) -> Any:
    a = _matrix(a)
    return to_tensor(_pseudo_inverse(a, _cutoff(1e-15 if rcond is None else rcond, 1)), a.dtype)


@table.raw(np.linalg.lstsq)
def least_squares(a: Any, b: Any, rcond: Any = None) -> Any:
    a, b, rcond = trees.snapshot((a, b, rcond))
    a, b = conversion.promoted(_matrix(a), inexact(b))
    m, n = shape_of(a)
    columns = _matrix(b[:, None] if b.ndim == 1 else b)
    require(numbers.equal(m, size_of(b, 0)), np.linalg.LinAlgError, "the dimensions differ")
    x = matmul(_pseudo_inverse(a, _cutoff(rcond, numbers.larger(m, n))), columns)
    residuals = reductions.total((matmul(a, x) - columns) ** 2, 0)
    residuals = residuals[: numbers.select(m > n, size_of(columns, 1), 0)]
    singular_values = new_array(creation.full(0, 0, a.dtype))
    memory.put(singular_values.box, Unusable("singular values cannot be compiled", None))
    return (
        new_array(to_tensor(x[:, 0] if b.ndim == 1 else x, a.dtype)),
        new_array(to_tensor(residuals, a.dtype)),
        to_tensor(numbers.smaller(m, n), np.dtype(np.int32)),
        singular_values,
    )


@table.function(np.polyfit)
def fit_polynomial(x: Any, y: Any, deg: Any) -> Any:
    x, y = inexact(x), inexact(y)
    if x.dtype != F64 or x.ndim != 1 or y.ndim not in (1, 2):
        raise TypeError("x must be a vector of float64 or of integers, and y a vector or a matrix")
    require(operator.index(deg) >= 0, ValueError, "the degree must not be negative")
    count = size_of(x, 0)
    is_paired = numbers.both(count > 0, numbers.equal(count, size_of(y, 0)))
    require(is_paired, TypeError, "x and y must have one length, above zero")
    # NumPy judges the rank after it has given each column a length of one.
    powers = patterns.vandermonde(x, deg + 1)
    lengths = norm(powers, axis=0)
    inverse = _pseudo_inverse(powers / lengths, _cutoff(None, count))
    return matmul(inverse / lengths[:, None], as_tensor(y, F64))
