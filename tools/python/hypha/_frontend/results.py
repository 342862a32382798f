"""Carries values out of a program: its result, what it wrote, and what it prints or raises."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hypha._frontend import memory, trees
from hypha._frontend.builder import Value, current, refusal
from hypha._frontend.stacks import Column, Row, Stacked
from hypha._frontend.values import (
    ABSENT,
    UNBOUND,
    Array,
    Box,
    Deferred,
    Mutable,
    OneOf,
    Range,
    describe,
    is_constant,
    like_tuple,
)

# The first argument of a Print that hands values to Python, which tells it from a model's own.
CALLBACK = "hypha.callback"


class Run(NamedTuple):
    """What a Python object is made from, once the program has given its outputs."""

    outputs: tuple[Any, ...]
    inputs: Any = ()
    containers: Any = ()
    made: Any = None  # The arrays and containers that have been made, by their boxes.


Maker = Callable[[Run], Any]


def fill(container: Any, held: Any) -> Any:
    if type(container) is list:
        container[:] = held
    elif isinstance(container, dict):
        container.clear()
        container.update(held)
    else:
        for name, value in held.items():
            object.__setattr__(container, name, value)
    return container


class Outputs:
    """Collects the values that a program must give for some Python objects to be made."""

    def __init__(self, keeps_inputs: bool) -> None:
        self.values: list[Value] = []
        # Whether an argument comes out as the very object that went in.
        self._keeps_inputs = keeps_inputs
        self._makers: dict[Box, Maker] = {}

    def _output(self, value: Value) -> Maker:
        position = len(self.values)
        self.values.append(value)
        return lambda run: run.outputs[position]

    def maker(self, x: Any) -> Maker:
        x = trees.without_views(x) if type(x) is OneOf else x
        kind = type(x)
        if kind is Value:
            output = self._output(x)
            if type(x.is_python) is bool:
                return output
            is_python = self._output(x.is_python)
            return lambda run: output(run).item() if is_python(run) else output(run)
        if is_constant(x):
            return lambda _: x
        if kind is Array and x.steps:
            return self._array(x)
        if kind is Array or kind is Mutable:
            return self._mutable(x)
        if kind is OneOf:
            index, options = self.maker(x.index), list(map(self.maker, x.options))
            return lambda run: options[index(run)](run)
        if kind is Row or kind is Stacked:
            return self._columns((trees.list_contents(x) if kind is Row else x).columns)
        if isinstance(x, tuple):
            items = list(map(self.maker, x))
            return lambda run: like_tuple(x, [item(run) for item in items])
        if kind is Deferred or kind is Range or kind is slice:
            function = x.tag if kind is Deferred else range if kind is Range else slice
            parts = self.maker((x.start, x.stop, x.step) if kind is slice else x.parts)
            return lambda run: function(*parts(run))
        raise refusal(f"{describe(x)} cannot leave compiled code")

    def _array(self, x: Array) -> Maker:
        elements = self.maker(memory.read(x))
        return elements if x.ndim > 0 else lambda run: np.asarray(elements(run))

    def contents(self, box: Box) -> Maker:
        held = memory.contents(box)
        if type(held) is not dict:
            return self.maker(held)
        makers = {key: self.maker(value) for key, value in held.items()}
        return lambda run: {k: v for k, make in makers.items() if (v := make(run)) is not UNBOUND}

    def _mutable(self, x: Any) -> Maker:
        box, outside = x.box, current().outside
        if self._keeps_inputs and box in outside.array_positions:
            position = outside.array_positions[box]
            return lambda run: run.inputs[position]
        if self._keeps_inputs and box in outside.container_positions:
            position = outside.container_positions[box]
            return lambda run: run.containers[position]

        def once(run: Run) -> Any:
            if box in run.made:
                return run.made[box]
            if type(x) is Array:
                return run.made.setdefault(box, self._makers[box](run))
            run.made[box] = x.kind.__new__(x.kind)
            return fill(run.made[box], self._makers[box](run))

        if box not in self._makers:
            self._makers[box] = once  # A container may hold itself.
            self._makers[box] = self._array(x) if type(x) is Array else self.contents(box)
        return once

    def _columns(self, columns: Any) -> Maker:
        if type(columns) is not Column:
            places = list(map(self._columns, columns))
            return lambda run: [
                like_tuple(columns, item) for item in zip(*(p(run) for p in places), strict=True)
            ]
        data, flags = map(self.maker, columns.parts)

        def items(rows: Any, is_python: Any) -> list[Any]:
            if is_python is True:
                return rows.tolist()  # type: ignore[no-any-return]
            if columns.tag is np.ndarray:
                return [np.asarray(row) for row in rows]
            pairs = zip(rows, np.broadcast_to(is_python, rows.shape), strict=True)
            return [items(x, flag) if x.ndim else x.item() if flag else x for x, flag in pairs]

        return lambda run: items(data(run), flags(run))


def as_returned(x: Any, seen: set[Box]) -> Any:
    """An operand that a run gives back as just this Python object, or ABSENT if there is none."""
    kind = type(x)
    if kind is tuple:
        items = tuple([as_returned(item, seen) for item in x])
        return ABSENT if any(item is ABSENT for item in items) else items
    if kind is Array and x.ndim > 0 and x.box.serial > 0 and x.box not in seen:
        seen.add(x.box)
        return memory.read(x)
    is_plain = type(x.is_python) is bool if kind is Value else x is None or kind in (bool, float)
    return x if is_plain else ABSENT


def as_outputs(x: Any) -> Any:
    """The numbers and arrays of a result, for a program that others will run."""

    def check(x: Any) -> None:
        children = trees.children(x)
        if children is None and not (trees.is_leaf(x) or x is None):
            raise refusal(f"an exported function cannot give {describe(x)}")
        for child in (
            children.values()
            if type(children) is dict
            else children
            if isinstance(children, tuple)
            else ()
        ):
            check(child)

    check(x)
    found = trees.leaves(x)
    return found[0] if trees.is_leaf(x) else found
