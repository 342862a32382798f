"""Translates the transforms. Each wraps a call in a graph, for the compiler's own to work on."""

from __future__ import annotations

import contextlib
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hypha._frontend import calls, control, iteration, memory, numbers, trees
from hypha._frontend.builder import (
    F64,
    Expression,
    Value,
    bind,
    current,
    emit,
    refusal,
    require,
    spell,
)
from hypha._frontend.numbers import shape_of, to_tensor
from hypha._frontend.trees import leaves, tree_map, with_leaves
from hypha._frontend.values import (
    Mutable,
    Native,
    OneOf,
    describe,
    dtype_of,
    is_list,
    is_number,
    is_python,
    ndim_of,
    new_array,
)
from hypha._library import conversion, layout, table, ufuncs


def _own(x: Any) -> Value:
    """A Value that nothing else holds, so that it is an output of its own."""
    x = numbers.to_type(x, (dtype_of(x), is_python(x) is True))
    return emit("Identity", x, dtype=dtype_of(x), ndim=ndim_of(x), is_python=is_python(x))  # type: ignore[no-any-return]


def _like(x: Value) -> Value:
    return current().new_value(x.dtype, x.ndim, x.is_python is True)


def _copied(tree: Any) -> Any:
    return tree_map(lambda x: x, tree)


def _fitted(x: Any, like: Value, what: str) -> Any:
    """A tangent or a sensitivity, with the type of the value that it belongs to."""
    x = conversion.operand(x)
    if ndim_of(x) != like.ndim:
        raise refusal(f"a {what} has {ndim_of(x)} dimensions, but its value has {like.ndim}")
    for given, wanted in zip(shape_of(x), shape_of(like), strict=True):
        require(
            numbers.equal(given, wanted), ValueError, f"a {what} differs in shape from its value"
        )
    return numbers.to_type(x, (like.dtype, like.is_python is True))


class _Graph:
    """A function of the leaves of some arguments, as a graph. It works on copies of them.

    `result` is the function's result, whose leaves are the first of `outputs`. The caller calls the
    graph and binds those.
    """

    def __init__(
        self, function: Callable[[Any], Any], arguments: Any, parameters: Any = None
    ) -> None:
        self.inputs = [_own(x) for x in leaves(arguments)]
        parameters = parameters or [_like(x) for x in self.inputs]
        before = current().store

        def body() -> Any:
            return tree_map(_own, function(with_leaves(arguments, parameters)))

        self.name, merge = control.as_graph("transformed", parameters, body)
        if any(held is not before.get(box, box.initial) for box, held in merge.store.items()):
            raise refusal(
                "a transformed function cannot change what lies outside it",
                hint="pass that as an argument, and return its new value",
            )
        self.outputs: list[Value] = merge.parameters
        self.result = merge.enter(current().block)

    def position(self, leaf: Value) -> int:
        return next(i for i, output in enumerate(self.outputs) if output is leaf)


@contextlib.contextmanager
def _with_more_derivatives(count: int) -> Iterator[None]:
    current().derivatives += count
    try:
        yield
    finally:
        current().derivatives -= count


def _require_floats(tree: Any, what: str) -> None:
    for leaf in leaves(tree):
        if dtype_of(leaf).kind != "f":
            raise refusal(
                f"only floats have derivatives, but {what} holds {describe(leaf)}",
                hint="write 1.0 for 1, or convert the array with astype(float)",
            )


def _pull_back(
    backward: str, inputs: Any, outputs: Any, places: Any, result: Any, sensitivity: Any
) -> Any:
    seeds: list[Any] = [Expression(f"ZerosLike({x.name})") for x in outputs]
    for place, seed in zip(places, leaves(result, sensitivity), strict=True):
        seeds[place] = _fitted(seed, outputs[place], "sensitivity")
    gradients = [_like(x) for x in leaves(inputs)]
    current().add(f"(_, {''.join(x.name + ', ' for x in gradients)}) = {backward}({spell(seeds)})")
    return with_leaves(inputs, gradients)


def vjp(function: Any, *primals: Any, has_aux: Any = False) -> Any:
    _require_floats(primals, "an argument")

    def forward(arguments: Any) -> Any:
        result = calls.call(function, *arguments)
        return iteration.unpacked_into(result, 2) if has_aux else (result,)

    with _with_more_derivatives(1):
        graph = _Graph(forward, primals)
    backward = f"%{next(current().serials)}"
    current().add(f"({spell(graph.outputs)}, {backward}) = J({graph.name}){spell(graph.inputs)}")
    result, *aux = graph.result
    # These copies are safe from whatever the caller writes next.
    inputs, shape = with_leaves(primals, graph.inputs), _copied(result)
    places = [graph.position(leaf) for leaf in leaves(result)]

    def pull_back(sensitivity: Any) -> Any:
        return _pull_back(backward, inputs, graph.outputs, places, shape, sensitivity)

    return result, Native(pull_back), *aux


def forward_pass(function: Any, has_aux: Any, *primals: Any) -> Any:
    result, _, *aux = vjp(function, *primals, has_aux=has_aux)
    return _copied(primals), result, *aux


def backward_pass(function: Any, has_aux: Any, primals: Any, sensitivity: Any) -> Any:
    return calls.call(vjp(function, *primals, has_aux=has_aux)[1], sensitivity)


def _of_some(
    function: Any, argnums: Any, arguments: Any, keywords: Any
) -> tuple[Native, tuple[Any, ...]]:
    """A function of the arguments at `argnums` alone, and those arguments."""
    positions = [
        operator.index(i) for i in (argnums if isinstance(argnums, list | tuple) else [argnums])
    ]
    if not all(-len(arguments) <= i < len(arguments) for i in positions):
        raise refusal(f"argnums is {argnums}, but there are {len(arguments)} positional arguments")
    if len({i % len(arguments) for i in positions}) < len(positions):
        raise refusal("argnums names an argument twice")

    def call(*chosen: Any) -> Any:
        given = list(_copied(arguments))
        for position, value in zip(positions, chosen, strict=True):
            given[position] = value
        return calls.call(function, *given, **{name: _copied(x) for name, x in keywords.items()})

    return Native(call), tuple(arguments[i] for i in positions)


def _as_loss(x: Any) -> Any:
    if type(x) is OneOf:
        return control.split(x, lambda option: to_tensor(_as_loss(option), F64))
    x = memory.read(x)
    if not is_number(x) or (dtype_of(x).kind != "f" and is_python(x) is not True):
        raise refusal(
            f"grad needs a function whose result is one float, but this gives {describe(x)}",
            hint="sum the result, or use jacobian",
        )
    return x if dtype_of(x).kind == "f" else numbers.to_scalar(x, F64)


def gradient(
    function: Any, argnums: Any, has_aux: Any, with_value: bool, /, *arguments: Any, **keywords: Any
) -> Any:
    partial, primals = _of_some(function, argnums, arguments, keywords)

    def loss(*chosen: Any) -> Any:
        result = calls.call(partial, *chosen)
        current().site = site or current().outside.site
        value, *aux = iteration.unpacked_into(result, 2) if has_aux else (result,)
        return (_as_loss(value), *aux) if has_aux else _as_loss(value)

    site = current().site
    value, pull_back, *aux = vjp(Native(loss), *primals, has_aux=has_aux)
    gradients = calls.call(pull_back, 1.0)
    gradients = gradients if isinstance(argnums, list | tuple) else gradients[0]
    if with_value:
        return (value, *aux) if has_aux else value, gradients
    return (gradients, *aux) if has_aux else gradients


def jvp(function: Any, primals: Any, tangents: Any) -> Any:
    primals, tangents = iteration.unpacked(primals), iteration.unpacked(tangents)
    _require_floats(primals, "an argument")
    with _with_more_derivatives(1):
        graph = _Graph(lambda arguments: calls.call(function, *arguments), primals)
    pairs = zip(leaves(primals, tangents), graph.inputs, strict=True)
    directions = "".join(f", {spell(_fitted(x, like, 'tangent'))}" for x, like in pairs)
    derivatives = [_like(x) for x in graph.outputs]
    targets = f"({spell(graph.outputs)}, {spell(derivatives)})"
    current().add(f"{targets} = Jvp({graph.name}{directions}){spell(graph.inputs)}")
    return graph.result, tree_map(lambda x: derivatives[graph.position(x)], graph.result)


def _axis_of_each(axes: Any, tree: Any) -> list[Any]:
    """An axis or None for each leaf. `axes` has the structure of the tree, or of its top."""
    if is_list(axes):
        axes = iteration.unpacked(axes)
    if axes is None or is_number(axes):
        return [axes if axes is None else operator.index(axes)] * len(leaves(tree))
    if type(axes) is Mutable:
        pairs = [(trees.entries(axes)[key], item) for key, item in trees.entries(tree).items()]
    else:
        pairs = list(zip(axes, iteration.unpacked(tree), strict=True))
    return [axis for pair in pairs for axis in _axis_of_each(*pair)]


def _vmap(function: Any, in_axes: Any, out_axes: Any, /, *arguments: Any, **keywords: Any) -> Any:
    everything = arguments, tuple(keywords.values())
    axes = _axis_of_each((in_axes, 0), everything)
    given = leaves(everything)
    mapped = [(x, axis) for x, axis in zip(given, axes, strict=True) if axis is not None]
    if not mapped or any(ndim_of(x) == 0 for x, _ in mapped):
        raise refusal(
            "vmap needs an array to map over, and a number has no axis",
            hint="give None as its axis",
        )
    samples = [current().new_value(x.dtype, x.ndim - 1) for x, _ in mapped]

    def one_sample(_: Any) -> Any:
        remaining = iter(samples)
        values = [
            x if axis is None else next(remaining) for x, axis in zip(given, axes, strict=True)
        ]
        positional, named = with_leaves(everything, values)
        result = calls.call(function, *positional, **dict(zip(keywords, named, strict=True)))
        return tree_map(to_tensor, result)

    graph = _Graph(one_sample, (), samples)
    found = leaves(graph.result)
    if len(found) != len(graph.outputs):
        raise refusal(
            "the result of a mapped function must have one type and structure on every path"
        )
    stacked = [current().new_value(x.dtype, x.ndim + 1) for x in graph.outputs]
    along = spell([conversion.as_axis(axis, x.ndim) for x, axis in mapped])
    bind(stacked, f"Vmap({graph.name}, {along}){spell([x for x, _ in mapped])}")
    moved = [
        memory.read(layout.move_axis(new_array(stacked[graph.position(x)]), 0, axis))
        for x, axis in zip(found, _axis_of_each(out_axes, graph.result), strict=True)
    ]
    return with_leaves(graph.result, moved)


def vmap(*arguments: Any, **keywords: Any) -> Any:
    return table.checked("vmap", _vmap, splits=False)(*arguments, **keywords)


def jacobian(function: Any, argnums: Any, has_aux: Any, /, *arguments: Any, **keywords: Any) -> Any:
    partial, primals = _of_some(function, argnums, arguments, keywords)
    result, pull_back, *aux = vjp(partial, *primals, has_aux=has_aux)
    _require_floats(result, "the result")
    outputs = leaves(result)

    def rows_of(output: Any) -> Any:
        sizes = shape_of(output)

        def row(position: Any) -> Any:
            unit = to_tensor(
                ufuncs.apply(np.equal, conversion.iota(math.prod(sizes)), position), output.dtype
            )
            seeds = [
                conversion.reshaped(unit, sizes) if x is output else emit("ZerosLike", to_tensor(x))
                for x in outputs
            ]
            gradients = calls.call(pull_back, with_leaves(result, seeds))
            return gradients if isinstance(argnums, list | tuple) else gradients[0]

        rows = _vmap(Native(row), 0, 0, new_array(conversion.iota(math.prod(sizes))))
        return tree_map(lambda x: conversion.reshaped(x, (*sizes, *shape_of(x)[1:])), rows)

    blocks = tree_map(rows_of, result)
    return (blocks, *aux) if has_aux else blocks


def checkpoint(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    name, merge = control.as_graph(
        "checkpoint", [], lambda: calls.call(function, *arguments, **keywords)
    )
    bind(merge.parameters, f"Checkpoint({name})()")
    return merge.enter(current().block)


def stop_gradient(x: Any) -> Any:
    return tree_map(
        lambda leaf: (
            emit("StopGradient", leaf, is_python=leaf.is_python is True)
            if type(leaf) is Value
            else leaf
        ),
        x,
    )


def custom_gradient(
    function: Any, fixed: Any, forward: Any, backward: Any, /, *arguments: Any
) -> Any:
    if forward is None:
        raise refusal("this custom_vjp has no gradient yet", hint="call its defvjp first")
    varying = tuple(i for i in range(len(arguments)) if i not in fixed)
    partial, primals = _of_some(function, varying, arguments, {})
    graph = _Graph(lambda chosen: calls.call(partial, *chosen), primals)
    builder = current()
    if builder.derivatives == 0:
        bind(graph.outputs, f"{graph.name}{spell(graph.inputs)}")
        return graph.result
    parameters = [_like(x) for x in graph.inputs]
    sensitivities = [_like(x) for x in graph.outputs]
    # These two stand for tuples, which no Value can describe.
    result, sensitivity = builder.new_value(F64, 0), builder.new_value(F64, 0)

    def pull_back() -> Any:
        bind(sensitivities, sensitivity.name)
        again, _ = _of_some(forward, varying, arguments, {})
        _, residuals = iteration.unpacked_into(
            calls.call(again, *with_leaves(primals, parameters)), 2
        )
        seed = tree_map(lambda x: sensitivities[graph.position(x)], graph.result)
        given = calls.call(backward, *(arguments[i] for i in fixed), residuals, seed)
        zeros = with_leaves(
            primals, [emit("ZerosLike", x, is_python=x.is_python) for x in parameters]
        )
        pairs = zip(iteration.unpacked_into(given, len(primals)), zeros, strict=True)
        found = leaves(primals, tuple(zero if x is None else x for x, zero in pairs))
        return tuple(
            _own(_fitted(x, like, "gradient")) for x, like in zip(found, parameters, strict=True)
        )

    # `forward` may call this very function. That is no recursion: it ends with the derivatives.
    outer_calls, builder.calls = builder.calls, []
    try:
        with _with_more_derivatives(-1):
            name, _ = control.as_graph("backward", [*parameters, result, sensitivity], pull_back)
    finally:
        builder.calls = outer_calls
    bind(graph.outputs, f"CustomGradient({graph.name}, {name}){spell(graph.inputs)}")
    return graph.result
