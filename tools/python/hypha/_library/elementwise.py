"""Calls of ufuncs and of their methods, and NumPy's other element-wise functions."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

import numpy as np

from hypha._frontend import memory, trees
from hypha._frontend.builder import BOOL, Value, emit
from hypha._frontend.numbers import to_tensor
from hypha._frontend.values import Array, dtype_of, is_python, new_array
from hypha._library import conversion, indexing, reductions, table, ufuncs
from hypha._library.conversion import as_tensor, operand
from hypha._library.ufuncs import apply, pick


def _call(
    ufunc: np.ufunc, *arguments: Any, out: Any = None, where: Any = True, dtype: Any = None
) -> Any:
    (out,) = arguments[ufunc.nin :] or (out,)
    operands = [operand(trees.snapshot(x)) for x in arguments[: ufunc.nin]]
    if dtype is not None:
        operands = [as_tensor(x, conversion.as_dtype(dtype)) for x in operands]
    result = apply(ufunc, *operands)
    if dtype is not None and result.dtype != np.dtype(dtype):
        raise TypeError(f"it cannot compute in {np.dtype(dtype)}")
    if where is not True:
        if type(out) is not Array:
            raise TypeError("`where` needs `out`")
        old = to_tensor(memory.read(out), np.result_type(result.dtype, out.dtype))
        result = pick(as_tensor(trees.snapshot(where)), to_tensor(result, old.dtype), old)
    return trees.revived(result) if out is None else table.store_in(out, result)


for _ufunc in ufuncs.RULES:
    table.raw(_ufunc)(functools.partial(_call, _ufunc))


@table.method(np.ufunc, "outer")
@table.on_tensors
def outer(ufunc: np.ufunc, a: Any, b: Any, /) -> Any:
    a, b = as_tensor(a), as_tensor(b)
    return apply(ufunc, a[(..., *[None] * b.ndim)], b)


@table.method(np.ufunc, "reduce")
@table.on_tensors
def reduce(ufunc: np.ufunc, array: Any, axis: Any = 0, **options: Any) -> Any:
    return reductions.BY_UFUNC[ufunc](array, axis, **options)


@table.method(np.ufunc, "accumulate")
@table.on_tensors
def accumulate(ufunc: np.ufunc, array: Any, axis: Any = 0) -> Any:
    if ufunc in (np.add, np.multiply):
        return (reductions.cumsum if ufunc is np.add else reductions.cumprod)(array, axis)
    if ufunc not in (np.maximum, np.minimum):
        raise TypeError("only add, multiply, maximum and minimum can accumulate")
    return reductions.running(ufunc, as_tensor(array), axis)


@table.method(np.ufunc, "at")
def at(ufunc: np.ufunc, a: Array, indices: Any, b: Any, /) -> None:
    amounts = operand(trees.snapshot(b))
    if ufunc not in (np.add, np.subtract) or not np.can_cast(
        dtype_of(amounts), a.dtype, "same_kind"
    ):
        raise TypeError("only add and subtract have `at`, with amounts that fit the array's dtype")
    amounts = as_tensor(amounts, a.dtype)
    indexing.add_at(a, indices, amounts if ufunc is np.add else -amounts)


def choose(condition: Any, x: Any, y: Any) -> Any:
    x, y = operand(x), operand(y)
    for position, each in enumerate((x, y)):
        if type(is_python(each)) is Value:
            return ufuncs.by_class_at(position, functools.partial(choose, condition), (x, y))
    dtype = conversion.weakly_promoted(x, y)
    return pick(as_tensor(condition, BOOL), to_tensor(x, dtype), to_tensor(y, dtype))


@table.raw(np.where)
def where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return trees.revived(indexing.nonzero(as_tensor(trees.snapshot(condition))))
    return new_array(choose(*trees.snapshot((condition, *choices))))


@table.function(np.select)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = choose(condition, choice, default)
    return default


@table.function(np.clip, method="clip")
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    a = as_tensor(a)
    for ufunc, bounds in ((np.maximum, (a_min, min)), (np.minimum, (a_max, max))):
        for bound in bounds:
            if type(bound) is int and a.dtype.kind in "iu":
                limits = np.iinfo(a.dtype)
                if bound <= limits.min if ufunc is np.maximum else bound >= limits.max:
                    continue
            a = a if bound is None else apply(ufunc, a, operand(bound))
    return a


@table.function(np.round, np.around, method="round")
def round_to(a: Any, decimals: Any = 0) -> Any:
    a, decimals = as_tensor(a), operator.index(decimals)
    if a.dtype.kind != "f":
        if a.dtype == BOOL or decimals < 0:
            raise TypeError("only floats can be rounded in this way")
        return a
    scale = 10.0 ** abs(decimals)
    if decimals == 0:
        return apply(np.rint, a)
    return apply(np.rint, a * scale) / scale if decimals > 0 else apply(np.rint, a / scale) * scale


@table.function(np.nan_to_num)
def nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    x = as_tensor(x)
    if x.dtype.kind != "f":
        return x
    largest = np.finfo(x.dtype).max
    result = x
    for is_special, value in (
        (apply(np.isnan, x), nan),
        (x > largest, largest if posinf is None else posinf),
        (x < -largest, -largest if neginf is None else neginf),
    ):
        result = pick(is_special, as_tensor(value, x.dtype), result)
    return result


@table.function(np.isclose)
def is_close(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    a, b = operand(a), conversion.inexact(b) if is_python(operand(b)) is not True else b * 1.0
    is_near = apply(np.absolute, apply(np.subtract, a, b)) <= atol + rtol * abs(b)
    result = is_near & apply(np.isfinite, b) | apply(np.equal, a, b)
    return result | apply(np.isnan, a) & apply(np.isnan, b) if equal_nan else result


@table.raw(np.allclose)
@table.on_tensors
def all_close(*arguments: Any, **options: Any) -> Any:
    return reductions.holds_everywhere(is_close(*arguments, **options))


@table.function(np.sinc)
def sinc(x: Any) -> Any:
    x = conversion.inexact(x) * math.pi
    y = pick(apply(np.equal, x, 0), np.finfo(x.dtype).eps, x)
    return apply(np.sin, y) / y


@table.function(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    p, x = as_tensor(p), as_tensor(x)
    total = emit("ZerosLike", to_tensor(x, np.result_type(p.dtype, x.dtype)))
    return reductions.fold(p, total, lambda so_far, coefficient: so_far * x + coefficient)


table.function(np.divmod)(
    lambda a, b: tuple(apply(f, operand(a), operand(b)) for f in (np.floor_divide, np.remainder))
)
