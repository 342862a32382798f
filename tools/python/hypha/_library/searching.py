"""NumPy's functions that sort, search and count."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from hypha._errors import CompileError
from hypha._frontend import control, memory, numbers
from hypha._frontend.builder import BOOL, F64, I64, Value, emit, require
from hypha._frontend.numbers import shape_of, size_of, to_tensor
from hypha._frontend.values import Array, is_number
from hypha._library import conversion, creation, indexing, reductions, table, ufuncs, views
from hypha._library.conversion import as_axis, as_size, as_tensor, concatenated, flat
from hypha._library.ufuncs import apply, pick


def _sortable(a: Any, axis: Any) -> tuple[Any, int]:
    a = flat(a) if axis is None else as_tensor(a)
    return to_tensor(a, np.dtype(np.uint8)) if a.dtype == BOOL else a, as_axis(axis or 0, a.ndim)


@table.function(np.sort)
def sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    a = as_tensor(a)
    return to_tensor(emit("Sort", *_sortable(a, axis)), a.dtype)


@table.raw(method="sort")
def sort_in_place(a: Array, axis: Any = -1, kind: Any = None) -> None:
    memory.write(a, lambda x: sort(x, as_axis(axis, a.ndim)))


@table.function(np.argsort, method="argsort")
def argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    return to_tensor(emit("Argsort", *_sortable(a, axis), dtype=np.dtype(np.int32)), I64)


table.function(np.nonzero, method="nonzero")(lambda a: indexing.nonzero(as_tensor(a)))
table.function(np.flatnonzero)(lambda a: indexing.nonzero(flat(a))[0])
table.function(np.argwhere)(lambda a: emit("NonZero", as_tensor(a), dtype=I64, ndim=2))


@table.function(np.unravel_index)
def unravel_index(indices: Any, shape: Any) -> Any:
    places, sizes = as_tensor(indices, I64), conversion.as_shape(shape)
    is_outside = (places < 0) | (places >= math.prod(sizes))
    ufuncs.require_none(is_outside, ValueError, "an index is out of bounds for the shape")
    return views.unravel(places, sizes)


def _is_before(a: Any, b: Any) -> Any:
    """The order of a sort, in which NaN comes last."""
    return (a < b) | (apply(np.isnan, b) & ~apply(np.isnan, a)) if a.dtype.kind == "f" else a < b


@table.function(np.searchsorted, method="searchsorted")
def search_sorted(a: Any, v: Any, side: Any = "left") -> Any:
    a, v = conversion.promoted(a, v)
    (size,), is_left = shape_of(a), {"left": True, "right": False}[side]

    # The answer lies from `low` to `low + length`, and every search halves that length in step.
    def halve(low: Any, length: Any) -> Any:
        half = (length + 1) // 2
        probe = a[low + (half - 1)]
        goes_right = _is_before(probe, v) if is_left else ~_is_before(v, probe)
        return pick(goes_right, low + (length - length // 2), low), length // 2

    start = creation.full(shape_of(v), 0, I64)
    return reductions.repeat_while((start, size), lambda _, length: length > 0, halve)[0]


@table.function(np.digitize)
def digitize(x: Any, bins: Any, right: Any = False) -> Any:
    bins = as_tensor(bins)
    ufuncs.require_none(bins[1:] < bins[:-1], CompileError, "the bins must increase")
    return search_sorted(bins, x, "left" if right else "right")


def _sums(amounts: Any, groups: Any, count: Any) -> Any:
    """For each group below `count`, the sum of its amounts. A negative group is left out."""
    return emit("UnsortedSegmentSum", amounts, groups, count)


@table.function(np.bincount)
def bin_count(x: Any, weights: Any = None, minlength: Any = 0) -> Any:
    x = as_tensor(x)
    if x.dtype.kind == "f" or x.ndim != 1:
        raise TypeError("it counts a vector of integers")
    x = to_tensor(x, I64)
    ufuncs.require_none(x < 0, ValueError, "the array must have no negative elements")
    count = reductions.largest(concatenated([x + 1, conversion.flat(as_size(minlength))]))
    return _sums(
        emit("OnesLike", x) if weights is None else as_tensor(weights, F64), x, as_size(count)
    )


def _even_edges(a: Any, count: Any, limits: Any) -> Any:
    require(count > 0, ValueError, "the number of bins must be positive")
    if limits is None:
        a = conversion.inexact(a)
        limits = control.branch(
            size_of(a, 0) > 0,
            lambda: (reductions.least(a), reductions.largest(a)),
            lambda: (a.dtype.type(0), a.dtype.type(1)),
        )
    low, high = limits
    dtype = conversion.weakly_promoted(conversion.inexact(a), low, high)
    low, high = as_tensor(low, F64), as_tensor(high, F64)
    is_wrong = (low > high) | ~apply(np.isfinite, high - low)
    ufuncs.require_none(is_wrong, ValueError, "the range must be finite and must not decrease")
    margin = to_tensor(apply(np.equal, low, high), F64) / 2
    ends = [
        to_tensor(end, F64 if is_number(limits[0]) and type(limits[0]) is not Value else dtype)
        for end in (low - margin, high + margin)
    ]
    return creation.linspace(ends[0], ends[1], count + 1, dtype=dtype)


@table.function(np.histogram)
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    a = flat(a)
    edges = _even_edges(a, as_size(bins), range) if is_number(bins) else as_tensor(bins)
    ufuncs.require_none(edges[1:] < edges[:-1], ValueError, "the bins must increase")
    # The last bin also takes what lies on its upper edge.
    groups = pick(a <= edges[-1], search_sorted(edges[:-1], a, "right") - 1, -1)
    amounts = emit("OnesLike", groups) if weights is None else flat(weights)
    counts = _sums(amounts, groups, size_of(edges, 0) - 1)
    if density:
        return counts / to_tensor(reductions.difference(edges), F64) / reductions.total(
            counts
        ), edges
    return counts, edges


@table.function(np.interp)
def interpolate(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    x, xp, fp = (as_tensor(each, F64) for each in (x, xp, fp))
    (size,) = shape_of(xp)
    require(
        numbers.both(numbers.equal(size, size_of(fp, 0)), size > 0),
        ValueError,
        "xp and fp must have one length, above zero",
    )
    below = apply(np.maximum, search_sorted(xp, x, "right") - 1, 0)
    above = apply(np.minimum, below + 1, size - 1)
    is_inside = (above > below) & (x >= xp[0])
    slope = (fp[above] - fp[below]) / pick(is_inside, xp[above] - xp[below], 1.0)
    result = pick(is_inside | apply(np.isnan, x), slope * (x - xp[below]) + fp[below], fp[below])
    for is_outside, value in ((x < xp[0], left), (x > xp[-1], right)):
        result = result if value is None else pick(is_outside, as_tensor(value, F64), result)
    return result


@table.function(np.unique)
def unique(
    ar: Any, return_index: Any = False, return_inverse: Any = False, return_counts: Any = False
) -> Any:
    ar = as_tensor(ar)
    order = argsort(ar, None)
    x = flat(ar)[order]
    is_first = concatenated([creation.full(size_of(x[:1], 0), True), _is_before(x[:-1], x[1:])])
    values = x[is_first]
    groups = reductions.cumsum(is_first) - 1
    results = [values]
    if return_index:
        results.append(order[is_first])
    if return_inverse:
        results.append(conversion.reshaped(groups[argsort(order)], shape_of(ar)))
    if return_counts:
        results.append(_sums(emit("OnesLike", groups), groups, size_of(values, 0)))
    return tuple(results) if len(results) > 1 else values


@table.function(np.isin, gives_array=True)
def is_in(element: Any, test_elements: Any) -> Any:
    element, known = as_tensor(element), sort(test_elements, None)
    is_found = search_sorted(known, element, "right") > search_sorted(known, element)
    return is_found & apply(np.equal, element, element)
