"""The public transforms. _library/transforms.py translates them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from hypha._compiled import Function, jit
from hypha._frontend import trees
from hypha._frontend.values import Native
from hypha._library import table, transforms

AnyFunction = Callable[..., Any]
Positions = int | Sequence[int]


def _frozen(x: Any) -> Any:
    return tuple(map(_frozen, x)) if type(x) in (list, tuple) else x


@functools.lru_cache(maxsize=256, typed=True)
def _remembered(function: Any, rule: Any, *options: Any) -> Function:
    return Function(function, rule, *options)


def _transformed(function: Any, rule: Any, *options: Any) -> Any:
    """Remembers its results, so that `grad(f)(x)` in a loop compiles once."""
    if table.is_translating():
        return Native(rule, function, *map(trees.snapshot, options))
    options = _frozen(options)
    try:
        hash((function, options))
    except TypeError:
        return Function(function, rule, *options)
    return _remembered(function, rule, *options)


def grad(function: AnyFunction, argnums: Positions = 0, has_aux: bool = False) -> Function:
    """The gradient of a function whose result is one float, by the arguments at `argnums`.

    With `has_aux`, the function gives a pair, and the gradient comes with its second item.
    """
    return _transformed(function, transforms.gradient, argnums, has_aux, False)


def value_and_grad(
    function: AnyFunction, argnums: Positions = 0, has_aux: bool = False
) -> Function:
    """Like `grad`, but gives the pair of the function's result and its gradient."""
    return _transformed(function, transforms.gradient, argnums, has_aux, True)


def jacobian(function: AnyFunction, argnums: Positions = 0, has_aux: bool = False) -> Function:
    """The derivative of each element of the result by each of the arguments at `argnums`."""
    return _transformed(function, transforms.jacobian, argnums, has_aux)


def hessian(function: AnyFunction, argnums: Positions = 0, has_aux: bool = False) -> Function:
    """The Jacobian of the Jacobian."""
    return jacobian(jacobian(function, argnums, has_aux), argnums, has_aux)


def vmap(function: AnyFunction, in_axes: Any = 0, out_axes: Any = 0) -> Function:
    """Calls a function for each sample along an axis of its arguments, and stacks the results."""
    return _transformed(function, transforms.vmap, in_axes, out_axes)


def checkpoint(function: AnyFunction) -> Function:
    """The same function, which a gradient runs again instead of keeping its values."""
    return _transformed(function, transforms.checkpoint)


def jvp(function: AnyFunction, primals: Sequence[Any], tangents: Sequence[Any]) -> Any:
    """Gives `function(*primals)`, and its derivative along `tangents`."""
    return _called(_transformed(function, transforms.jvp), primals, tangents)


def vjp(function: AnyFunction, *primals: Any, has_aux: bool = False) -> Any:
    """Gives `function(*primals)`, and a function from a sensitivity of that to those of `primals`.

    Outside compiled code, that second function runs the first again.
    """
    if table.is_translating():
        return transforms.vjp(function, *primals, has_aux=has_aux)
    kept, *results = _transformed(function, transforms.forward_pass, has_aux)(*primals)
    pull_back = functools.partial(_transformed(function, transforms.backward_pass, has_aux), kept)
    return results[0], pull_back, *results[1:]


def stop_gradient(x: Any) -> Any:
    """The same numbers and arrays, through which no gradient passes."""
    return transforms.stop_gradient(x) if table.is_translating() else x


def _called(function: Any, *arguments: Any) -> Any:
    return (
        function.tag(*function.parts, *arguments)
        if type(function) is Native
        else function(*arguments)
    )


class custom_vjp(Function):
    """A function with a gradient of your own, which `defvjp` gives it."""

    __module__ = "hypha"

    def __init__(self, function: AnyFunction, nondiff_argnums: Sequence[int] = ()) -> None:
        super().__init__(function, transforms.custom_gradient, tuple(nondiff_argnums), None, None)

    def defvjp(self, fwd: AnyFunction, bwd: AnyFunction) -> None:
        """`fwd(*args)` gives the result and residuals; `bwd(residuals, dy)` gives the gradients."""
        self._options = self._options[0], fwd, bwd
        self._forget()


for _each in (grad, value_and_grad, jacobian, hessian, vmap, checkpoint, jvp, vjp, stop_gradient):
    _each.__module__ = "hypha"
    table.raw(_each)(_each)
table.raw(jit)(lambda function: function)
