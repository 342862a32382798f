"""Walks nested tuples, lists, dicts and objects."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from hypha._frontend import control, memory, stacks
from hypha._frontend.builder import Value, emit, refusal
from hypha._frontend.stacks import Row, Stacked
from hypha._frontend.values import (
    UNBOUND,
    Array,
    Mutable,
    OneOf,
    describe,
    is_list,
    is_number,
    like_tuple,
    new_array,
    new_dict,
    new_list,
)


def list_contents(x: Any) -> Any:
    """The tuple or the Stacked that a list or a Row holds."""
    return stacks.row_contents(x) if type(x) is Row else memory.contents(x.box)


def entries(x: Mutable) -> dict[Any, Any]:
    """What a dict or an object holds, which must have the same keys on every path."""
    held: dict[Any, Any] = memory.contents(x.box)
    if any(
        type(item) is OneOf and any(o is UNBOUND for o in item.options) for item in held.values()
    ):
        raise refusal("which keys this has depends on the path that the run takes")
    return held


def snapshot(x: Any) -> Any:
    """What the library works on: tensors in place of arrays, and plain lists in place of ours."""
    kind = type(x)
    if kind is Array:
        return memory.read(x)
    if kind is tuple:
        return tuple([snapshot(item) for item in x])
    if kind is Row or is_list(x):
        held = list_contents(x)
        return held if type(held) is Stacked else [snapshot(item) for item in held]
    return like_tuple(x, map(snapshot, x)) if isinstance(x, tuple) else x


def revived(x: Any) -> Any:
    """The inverse of `snapshot`, which makes new arrays and lists."""
    kind = type(x)
    if kind is Value:
        return new_array(x) if x.ndim > 0 else x
    if kind is np.ndarray:
        return new_array(emit("Identity", x))
    if kind is list or kind is Stacked:
        return new_list(x if kind is Stacked else map(revived, x))
    return like_tuple(x, map(revived, x)) if isinstance(x, tuple) else x


def is_leaf(x: Any) -> bool:
    return type(x) is Array or is_number(x)


def children(x: Any) -> Any:
    """A tuple or a dict of what a container holds. For anything else it is None."""
    if isinstance(x, tuple):
        return x
    if type(x) is not Mutable:
        return None
    return memory.contents(x.box) if x.kind is list else entries(x)


def _holds_views(x: Any) -> bool:
    held = (
        x.options
        if type(x) is OneOf
        else memory.get(x.box)
        if type(x) is Mutable and x.box.serial
        else x
    )
    if isinstance(held, list | tuple | dict):
        return any(map(_holds_views, held.values() if type(held) is dict else held))
    return type(x) is Row or (type(x) is Array and bool(x.steps))


def without_views(one_of: OneOf) -> Any:
    """Copies the views in each option, since reading one that the run did not take may fail."""
    if not _holds_views(one_of):
        return one_of
    return control.split(one_of, lambda option: tree_map(lambda x: x, option))


def tree_map(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """A copy of a structure, with a function applied to what each number or array holds.

    The function also gets the values that lie at the same place in the other structures.
    """
    if type(tree) is OneOf:
        tree = without_views(tree)
    if type(tree) is OneOf:
        return OneOf(tree.index, [tree_map(function, option, *others) for option in tree.options])
    held = list_contents(tree) if type(tree) is Row else children(tree)
    if held is None:
        if not is_leaf(tree):
            return tree
        new = function(memory.read(tree), *map(snapshot, others))
        is_array = (
            type(tree) is Array and tree.ndim == 0 and type(new) is Value and new.is_python is False
        )
        return new_array(new) if is_array else revived(new)
    if type(held) is Stacked:
        if others:
            raise refusal(
                "this needs a list of fixed length", hint="make it an array with np.array"
            )
        return new_list(stacks.transformed(held, function))
    keys = list(held) if type(held) is dict else range(len(held))
    rows = [children(other) for other in others]
    for other, row in zip(others, rows, strict=True):
        if not isinstance(row, tuple | dict) or set(keys) != set(
            row if type(row) is dict else range(len(row))
        ):
            wanted = f"{describe(tree)} of {len(keys)} items"
            raise refusal(f"expected a structure like {wanted}, not {describe(other)}")
    items = [tree_map(function, held[key], *(row[key] for row in rows)) for key in keys]
    if isinstance(tree, tuple):
        return like_tuple(tree, items)
    return (
        new_list(items)
        if tree.kind is list
        else new_dict(dict(zip(keys, items, strict=True)), tree.kind)
    )


def leaves(tree: Any, *others: Any) -> list[Any]:
    """What the numbers and arrays of a structure hold, in order. Given others, it lists theirs."""
    found: list[Any] = []

    def note(*values: Any) -> Any:
        found.append(values[-1])
        return values[0]

    tree_map(note, tree, *others)
    return found


def with_leaves(tree: Any, values: list[Any]) -> Any:
    remaining = iter(values)
    return tree_map(lambda _: next(remaining), tree)
