"""NumPy's products and linear algebra."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

import numpy as np

from hypha._errors import CompileError
from hypha._frontend import control, memory, numbers
from hypha._frontend.builder import BOOL, F64, I64, bind, current, emit, require
from hypha._frontend.numbers import shape_of, size_of, to_tensor
from hypha._frontend.values import new_array
from hypha._library import conversion, creation, layout, reductions, table
from hypha._library.conversion import (
    as_axes,
    as_tensor,
    flat,
    inexact,
    promoted,
    reshaped,
    transposed,
)
from hypha._library.ufuncs import apply, pick


def _multiplied(primitive: str, first: list[Any], operands: Any, rank: int) -> Any:
    """A sum of products, which for bools says whether any is true."""
    operands = promoted(*operands)
    dtype = operands[0].dtype
    working = dtype if dtype.kind == "f" else I64
    tensors = [to_tensor(x, working) for x in operands]
    return to_tensor(emit(primitive, *first, *tensors, dtype=working, ndim=rank), dtype)


@table.function(np.matmul)
def matmul(a: Any, b: Any, /) -> Any:
    a, b = as_tensor(a), as_tensor(b)
    if a.ndim == 0 or b.ndim == 0:
        control.fail(ValueError("matmul: an operand does not have enough dimensions"))
    rank = max(a.ndim, b.ndim, 2) - (a.ndim == 1) - (b.ndim == 1)
    return _multiplied("MatMul" if a.ndim == b.ndim == 2 else "MatrixProduct", [], (a, b), rank)


@table.function(np.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = as_tensor(a), as_tensor(b)
    if not isinstance(axes, list | tuple):
        axes = [*range(-operator.index(axes), 0)], [*range(axes)]
    inner_a, inner_b = as_axes(axes[0], a.ndim), as_axes(axes[1], b.ndim)
    for i, j in zip(inner_a, inner_b, strict=True):
        require(
            numbers.equal(size_of(a, i), size_of(b, j)),
            ValueError,
            "the summed axes differ in size",
        )
    outer_a, outer_b = (
        [i for i in range(x.ndim) if i not in inner] for x, inner in ((a, inner_a), (b, inner_b))
    )
    rows, inner, columns = (
        [size_of(x, i) for i in each] for x, each in ((a, outer_a), (a, inner_a), (b, outer_b))
    )
    left = reshaped(transposed(a, [*outer_a, *inner_a]), (math.prod(rows), math.prod(inner)))
    right = reshaped(transposed(b, [*inner_b, *outer_b]), (math.prod(inner), math.prod(columns)))
    return reshaped(matmul(left, right), rows + columns)


@table.function(np.dot, method="dot")
def dot(a: Any, b: Any) -> Any:
    a, b = as_tensor(a), as_tensor(b)
    if a.ndim == 0 or b.ndim == 0:
        return a * b
    return matmul(a, b) if b.ndim <= 2 else tensordot(a, b, (-1, -2))


@table.function(np.inner)
def inner_product(a: Any, b: Any, /) -> Any:
    a, b = as_tensor(a), as_tensor(b)
    return dot(a, b) if min(a.ndim, b.ndim) == 0 or b.ndim == 1 else tensordot(a, b, (-1, -1))


table.function(np.vdot)(lambda a, b: matmul(flat(a), flat(b)))
table.function(np.outer)(lambda a, b: flat(a)[:, None] * flat(b))
table.function(np.linalg.multi_dot)(lambda arrays: functools.reduce(dot, arrays))


@table.function(np.trace, method="trace")
def trace(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Any:
    return reductions.total(
        memory.read(layout.diagonal(new_array(as_tensor(a)), offset, axis1, axis2)), -1
    )


@table.raw(np.einsum)
def einsum(subscripts: str, *operands: Any, optimize: Any = False, out: Any = None) -> Any:
    def contract(*given: Any) -> Any:
        tensors = list(map(as_tensor, given))
        rank = np.ndim(np.einsum(subscripts, *(np.ones((1,) * x.ndim) for x in tensors)))
        return _multiplied("Einsum", [subscripts], tensors, rank)

    result = table.on_tensors(contract)(*operands, out=out)
    # With one operand and nothing to sum, NumPy gives a view.
    if len(operands) == 1 and out is None and getattr(result, "ndim", 0) > 0:
        return memory.maybe_view(memory.read(result), operands[0])
    return result


@table.function(np.cross)
def cross(a: Any, b: Any) -> Any:
    a, b = promoted(a, b)
    for x in (a, b):
        require(
            numbers.equal(size_of(x, -1), 3),
            CompileError,
            "only vectors of 3 elements have a cross product",
        )
    return a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]]


@table.function(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    x = inexact(x)
    axes = as_axes(axis, x.ndim)
    ord = ord if ord is None or type(ord) in (str, float) else operator.index(ord)
    if ord is None or (ord, len(axes)) in ((2, 1), ("fro", 2)):
        return apply(np.sqrt, reductions.total(x**2, axes, keepdims=keepdims))
    extreme = reductions.largest if ord > 0 else reductions.least
    if len(axes) == 2 and abs(ord) in (1, math.inf):
        return extreme(
            reductions.total(abs(x), axes[abs(ord) != 1], keepdims=True), axes, keepdims=keepdims
        )
    if len(axes) != 1:
        raise ValueError(f"the norm {ord} of a matrix is not supported")
    if abs(ord) == math.inf:
        return extreme(abs(x), axes, keepdims=keepdims)
    if ord in (0, 1):
        return reductions.total(
            abs(x) if ord else to_tensor(x, BOOL), axes, x.dtype, keepdims=keepdims
        )
    return reductions.total(abs(x) ** ord, axes, keepdims=keepdims) ** (1 / ord)


def _failure(message: str) -> BaseException:
    is_numerical = any(word in message for word in ("singular", "definite", "square"))
    return (np.linalg.LinAlgError if is_numerical else ValueError)(message)


def _square_matrices(a: Any) -> Any:
    a = inexact(a)
    message = "the last two dimensions of the array must be square"
    require(
        a.ndim >= 2 and numbers.equal(size_of(a, -1), size_of(a, -2)),
        np.linalg.LinAlgError,
        message,
    )
    return a


def swapped(a: Any) -> Any:
    return transposed(a, [*range(a.ndim - 2), a.ndim - 1, a.ndim - 2])


@table.function(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    a, b = promoted(_square_matrices(a), inexact(b))
    if b.ndim == 1:
        return solve(a, b[:, None])[..., 0]
    return emit("Solve", a, b, ndim=max(a.ndim, b.ndim), failing=_failure)


@table.function(np.linalg.inv)
def inverse(a: Any) -> Any:
    return emit("Inverse", _square_matrices(a), failing=_failure)


@table.function(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: Any = False) -> Any:
    a = _square_matrices(a)
    if upper:
        return swapped(cholesky(swapped(a)))
    # NumPy reads only the lower triangle.
    symmetric = pick(creation.offsets(size_of(a, -1), size_of(a, -1)) <= 0, a, swapped(a))
    return emit("Cholesky", symmetric, failing=_failure)


@table.function(np.linalg.slogdet)
def log_determinant(a: Any) -> Any:
    a = _square_matrices(a)
    results: Any = [current().new_value(a.dtype, a.ndim - 2) for _ in range(2)]
    bind(results, f"LogDet({a.name})")
    return type(np.linalg.slogdet([[1]]))(*results)


@table.function(np.linalg.det)
def determinant(a: Any) -> Any:
    sign, logarithm = log_determinant(a)
    return sign * apply(np.exp, logarithm)


@table.function(np.linalg.matrix_power)
def matrix_power(a: Any, n: Any) -> Any:
    a, n = as_tensor(a), operator.index(n)
    if n <= 0:
        return (
            matrix_power(inverse(a), -n)
            if n
            else conversion.broadcast(creation.eye(size_of(a, -1), dtype=a.dtype), shape_of(a))
        )
    half = matrix_power(matmul(a, a), n // 2) if n > 1 else None
    return a if half is None else matmul(half, a) if n % 2 else half


@table.function(np.cov, gives_array=True)
def covariance(
    m: Any, y: Any = None, rowvar: Any = True, bias: Any = False, ddof: Any = None
) -> Any:
    def variables(x: Any) -> Any:
        x = as_tensor(x, F64)
        return x[None] if x.ndim == 1 else x if rowvar else swapped(x)

    x = conversion.concatenated([variables(each) for each in (m, y) if each is not None])
    is_single = y is None and as_tensor(m).ndim == 1
    require(is_single or size_of(x, 0) > 1, CompileError, "give a single variable as a vector")
    x = x - reductions.mean(x, 1, keepdims=True)
    freedom = numbers.larger(
        size_of(x, 1) - (int(not bias) if ddof is None else conversion.as_size(ddof)), 0
    )
    result = matmul(x, swapped(x)) / freedom
    return result[0, 0] if is_single else result


@table.function(np.corrcoef)
def correlation(x: Any, y: Any = None, rowvar: Any = True) -> Any:
    c = covariance(x, y, rowvar)
    if c.ndim == 0:
        return c / c
    deviations = apply(np.sqrt, memory.read(layout.diagonal(new_array(c))))
    return apply(np.minimum, apply(np.maximum, c / deviations[:, None] / deviations, -1), 1)


@table.function(np.convolve)
def convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    a, v = promoted(conversion.with_rank(as_tensor(a), 1), conversion.with_rank(as_tensor(v), 1))
    (m,), (n,) = shape_of(a), shape_of(v)
    shorter, longer = numbers.smaller(m, n), numbers.larger(m, n)
    require(shorter > 0, ValueError, "neither array can be empty")
    signal, taps = control.branch(m >= n, lambda: (a, v), lambda: (v, a))
    padded = emit("Pad", signal, [(shorter - 1, shorter - 1)])
    first, count = {
        "full": (0, m + n - 1),
        "same": ((shorter - 1) // 2, longer),
        "valid": (shorter - 1, longer - shorter + 1),
    }[mode]

    def add_tap(i: Any, so_far: Any) -> Any:
        start = first + shorter - 1 - i
        return i + 1, so_far + taps[i] * padded[start : start + count]

    return reductions.repeat_while(
        (0, creation.full(count, 0, a.dtype)), lambda i, _: i < shorter, add_tap
    )[1]


@table.function(np.correlate)
def correlate(a: Any, v: Any, mode: Any = "valid") -> Any:
    a, v = as_tensor(a), as_tensor(v)
    return control.branch(
        size_of(a, 0) >= size_of(v, 0),
        lambda: convolve(a, v[::-1], mode),
        lambda: convolve(v, a[::-1], mode)[::-1],
    )
