"""Functions of NumPy and `itertools` that go through items one at a time."""

from __future__ import annotations

import itertools
import operator
from typing import Any

import numpy as np

from hypha._frontend import calls, iteration, trees
from hypha._frontend.builder import require
from hypha._frontend.iteration import Generator
from hypha._frontend.values import Array, Range, new_array, new_list
from hypha._library import builtin_functions, conversion, creation, indexing, layout, table


def _combinations(items: Any, count: int, take: Any, start: Any = 0, before: Any = ()) -> None:
    if len(before) == count:
        take(before)
        return
    found = iteration.items_of(items)

    def visit(position: Any, _: Any) -> None:
        _combinations(items, count, take, position + 1, (*before, found.at(position)))

    iteration.for_each(builtin_functions.make_range(start, found.length()), visit)


@table.raw(itertools.combinations)
def combinations(iterable: Any, r: Any) -> Any:
    require(operator.index(r) >= 0, ValueError, "r must not be negative")
    items = iterable if isinstance(iterable, tuple | Range) else iteration.to_list(iterable)
    return Generator.of(_combinations, items, operator.index(r))


def _elements(array: Array, take: Any) -> None:
    def visit(index: Any, _: Any) -> None:
        take((index, indexing.get(array, index, is_in_range=True)))

    ranges = map(builtin_functions.make_range, indexing.shape(array))
    iteration.for_each(builtin_functions.product(*ranges), visit)


table.raw(np.ndenumerate)(lambda arr: Generator.of(_elements, creation.as_array(arr)))


@table.raw(np.fromiter)
def from_iterable(iter: Any, dtype: Any) -> Any:
    items, dtype = new_list(()), conversion.as_dtype(dtype)

    def add(item: Any, _: Any) -> None:
        item = conversion.for_storing(trees.snapshot(item), dtype)
        if item.ndim > 0:
            raise TypeError("each item must be a number")
        iteration.append(items, item)

    iteration.for_each(iter, add)
    return creation.array(items, dtype)


@table.raw(np.apply_along_axis)
def apply_along_axis(func1d: Any, axis: Any, arr: Any, *args: Any, **kwargs: Any) -> Any:
    array = creation.as_array(arr)
    axis = conversion.as_axis(axis, array.ndim)

    def mapped(x: Array) -> Any:
        if x.ndim == 1:
            return conversion.as_tensor(trees.snapshot(calls.call(func1d, x, *args, **kwargs)))
        require(indexing.shape(x)[0] > 0, ValueError, "there is no vector to apply it to")
        results = new_list(())
        iteration.for_each(
            x, lambda part, _: iteration.append(results, trees.revived(mapped(part)))
        )
        return conversion.as_tensor(trees.snapshot(results))

    result = new_array(mapped(layout.move_axis(array, axis, -1)))
    added = range(result.ndim - (array.ndim - 1))
    return layout.move_axis(
        result, tuple(array.ndim - 1 + i for i in added), tuple(axis + i for i in added)
    )
