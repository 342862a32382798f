"""The table of the functions, methods and attributes that compiled code can use."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any, TypeVar

import numpy as np

from hypha import _arguments
from hypha._errors import CompileError
from hypha._frontend import control, trees
from hypha._frontend.builder import CURRENT, refusal
from hypha._frontend.values import (
    UNBOUND,
    Array,
    Native,
    OneOf,
    describe,
    is_constant,
    new_array,
    new_list,
)

Rule = TypeVar("Rule", bound=Callable[..., Any])

# Not every callable can be hashed, so the key is an id. Each holds a subject and its rule.
FUNCTIONS: dict[int, tuple[Any, Callable[..., Any]]] = {}
SUBSCRIPTS: dict[int, tuple[Any, Callable[..., Any]]] = {}
METHODS: dict[tuple[type, str], Callable[..., Any]] = {}
PROPERTIES: dict[tuple[type, str], Callable[[Any], Any]] = {}

# The likeliest come first.
_RARER_FAMILIES = (
    "mathematics",
    "linalg",
    "searching",
    "records",
    "patterns",
    "selection",
    "traversal",
    "least_squares",
)

_HINTS = {
    "numpy.random": "draw the numbers outside and pass them in, or use hypha.random",
    "random": "draw the numbers outside and pass them in, or use hypha.random",
}


def is_translating() -> bool:
    return CURRENT.get(None) is not None


def name_of(function: Any) -> str:
    if type(function) is str:
        return function
    name = getattr(function, "__name__", None) or describe(function)
    module = (
        getattr(function, "__module__", None)
        or type(getattr(function, "__self__", None)).__module__
    )
    # Functions such as `operator.add` are defined in `_operator`.
    module = module.removeprefix("_")
    public = [
        part for part in module.split(".") if part not in ("builtins", "mtrand") and part[:1] != "_"
    ]
    return ".".join([*public, name])


def is_foreign(x: Any) -> bool:
    return _arguments.is_foreign_module(
        x.__name__ if isinstance(x, ModuleType) else x.__module__ or ""
    )


def unsupported(function: Any) -> CompileError:
    name = name_of(function)
    hint = _HINTS.get(name.rpartition(".")[0], "call it outside, and pass the result in")
    return refusal(f"{name} cannot be compiled", hint=hint)


def checked(subject: Any, rule: Callable[..., Any], splits: bool = True) -> Callable[..., Any]:
    """Makes a rule safe to call with whatever the user passes."""

    def call(*arguments: Any, **keywords: Any) -> Any:
        if splits and any([type(x) in (OneOf, tuple) for x in (*arguments, *keywords.values())]):
            count = len(arguments)
            return control.with_each_option(
                lambda *all: attempt(*all[:count], **dict(zip(keywords, all[count:], strict=True))),
                *arguments,
                *keywords.values(),
            )
        return attempt(*arguments, **keywords)

    def attempt(*arguments: Any, **keywords: Any) -> Any:
        try:
            return rule(*arguments, **keywords)
        except (TypeError, ValueError, AttributeError, LookupError) as error:
            reason = str(error).rpartition("() ")[2]
            raise refusal(
                f"{name_of(subject)} cannot be compiled with these arguments: {reason}"
            ) from error

    return call


def on_tensors(rule: Callable[..., Any], gives_array: bool = False) -> Callable[..., Any]:
    """Adapts a rule that reads arrays as tensors and makes new ones. It gains the keyword `out`."""

    def call(*arguments: Any, out: Any = None, **keywords: Any) -> Any:
        named = {name: trees.snapshot(value) for name, value in keywords.items()}
        result = rule(*map(trees.snapshot, arguments), **named)
        if out is not None:
            return store_in(out, result)
        return new_array(result, True) if gives_array else trees.revived(result)

    return call


def store_in(out: Any, result: Any) -> Any:
    from hypha._library import indexing  # It registers rules here.

    (target,) = out if type(out) is tuple else (out,)
    if type(target) is not Array:
        raise TypeError("`out` must be an array")
    indexing.store_result(target, result, may_stretch=True)
    return target


def raw(*functions: Any, method: str = "", splits: bool = True) -> Callable[[Rule], Rule]:
    """Registers a rule that sees the front end's own values, such as an Array."""

    def register(rule: Rule) -> Rule:
        for function in functions:
            FUNCTIONS[id(function)] = function, checked(function, rule, splits)
        for name in method.split():
            METHODS[np.ndarray, name] = METHODS[np.generic, name] = checked(name, rule)
        return rule

    return register


def function(
    *functions: Any, method: str = "", gives_array: bool = False
) -> Callable[[Rule], Rule]:
    """Registers a rule on tensors. With `gives_array`, its result is an array in C order."""

    def register(rule: Rule) -> Rule:
        raw(*functions, method=method)(on_tensors(rule, gives_array))
        return rule

    return register


def method(kind: type, name: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        METHODS[kind, name] = checked(name, rule, splits=kind not in (list, dict, tuple))
        return rule

    return register


def subscript(owner: Any, name: str, rule: Callable[[Any], Any]) -> None:
    """Registers a rule on tensors for an object that is subscripted, such as `np.mgrid`."""
    SUBSCRIPTS[id(owner)] = name, checked(name, on_tensors(rule))


def array_property(name: str, rule: Callable[[Any], Any]) -> None:
    PROPERTIES[np.ndarray, name] = PROPERTIES[np.generic, name] = rule


def add_rarer_rules(is_enough: Callable[[], bool] = lambda: False) -> None:
    """These wait for a lookup that finds nothing, so that the package imports quickly."""
    for family in _RARER_FAMILIES:
        if is_enough():
            return
        importlib.import_module(f"hypha._library.{family}")


def rule_for(function: Any) -> Callable[..., Any] | None:
    if id(function) not in FUNCTIONS and (
        type(function) is not FunctionType or is_foreign(function)
    ):
        add_rarer_rules(lambda: id(function) in FUNCTIONS)
    return FUNCTIONS.get(id(function), (None, None))[1]


def subscript_rule_for(owner: Any) -> Callable[..., Any] | None:
    return SUBSCRIPTS.get(id(owner), (None, None))[1]


def attribute(kind: Any, name: str, owner: Any) -> Any:
    if (kind, name) in PROPERTIES:
        return PROPERTIES[kind, name](owner)
    if kind is not None and (kind, name) not in METHODS:
        add_rarer_rules(lambda: (kind, name) in METHODS)
    return Native(METHODS[kind, name], owner) if (kind, name) in METHODS else UNBOUND


def evaluated(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """Calls a function that has no effect now. What it raises, the run will raise."""
    try:
        with np.errstate(all="ignore"):
            return function(*arguments, **keywords)
    except Exception as error:
        control.fail(error.with_traceback(None))


def constant_result(x: Any) -> Any:
    if isinstance(x, complex | np.complexfloating):
        raise refusal("complex numbers cannot be compiled")
    return new_list(x) if type(x) is list else trees.revived(x) if type(x) is np.ndarray else x


def on_constants(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    if not is_constant((*arguments, *keywords.values())):
        raise refusal(f"{name_of(function)} can be compiled only for constant arguments")
    return constant_result(evaluated(function, *arguments, **keywords))


def for_constants(*functions: Any) -> None:
    for each in functions:
        raw(each)(functools.partial(on_constants, each))
