"""Calls of Python functions and classes. A function is translated anew at each call."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

from hypha import _arguments
from hypha._errors import Site
from hypha._frontend import control, iteration, recursion, source
from hypha._frontend.builder import current
from hypha._frontend.control import Join
from hypha._frontend.scopes import Definition
from hypha._frontend.values import (
    UNBOUND,
    Mutable,
    Native,
    Node,
    OneOf,
    describe,
    is_number,
    new_dict,
)
from hypha._library import table, text

Keywords = dict[str, Any]


class Closure(Node):
    """A function that compiled code has defined.

    Its tag is its Definition, the outermost Python function that holds it, and the names that it
    captures. Its parts are their boxes, and a pair of a name and a value for each default.
    """


class Compilable:
    """An object of Hypha's own that compiled code can call."""

    def _translate_call(self, *arguments: Any, **keywords: Any) -> Any:
        raise NotImplementedError


def _bind(
    definition: Definition, default: Callable[[str], Any], arguments: Any, keywords: Keywords
) -> Keywords:
    def mismatch(message: str) -> None:
        control.fail(TypeError(f"{definition.name}() {message}"))

    declared = definition.node.args
    positional = [parameter.arg for parameter in (*declared.posonlyargs, *declared.args)]
    named = [parameter.arg for parameter in (*declared.args, *declared.kwonlyargs)]
    bound = dict(zip(positional, arguments, strict=False))
    if declared.vararg:
        bound[declared.vararg.arg] = tuple(arguments[len(positional) :])
    elif len(arguments) > len(positional):
        mismatch(f"takes {len(positional)} positional arguments but {len(arguments)} were given")
    others: Keywords = {}
    for name, value in keywords.items():
        if name in named and name in bound:
            mismatch(f"got multiple values for argument {name!r}")
        if name not in named and not declared.kwarg:
            mismatch(f"got an unexpected keyword argument {name!r}")
        (bound if name in named else others)[name] = value
    if declared.kwarg:
        bound[declared.kwarg.arg] = new_dict(others)
    for name in (*positional, *named):
        if name not in bound:
            bound[name] = default(name)
        if bound[name] is UNBOUND:
            mismatch(f"missing the required argument {name!r}")
    return bound


def _default_of(function: FunctionType, name: str) -> Any:
    code = function.__code__
    names = code.co_varnames[: code.co_argcount]
    defaults = dict(zip(reversed(names), reversed(function.__defaults__ or ()), strict=False))
    value = (defaults | (function.__kwdefaults__ or {})).get(name, UNBOUND)
    return current().outside.constant(value)


def _call_function(function: Any, arguments: Any, keywords: Keywords) -> Any:
    # The translator calls back into this module, so it cannot be imported at the top.
    from hypha._frontend.statements import Frame

    if type(function) is Closure:
        definition, owner, names = function.tag
        captured = dict(zip(names, function.parts[0], strict=True))
        default = lambda name: dict(function.parts[1]).get(name, UNBOUND)  # noqa: E731
    else:
        definition, owner, captured = source.definition_of(function), function, {}
        default = functools.partial(_default_of, function)
    outside = current().outside
    outside.site = outside.site or Site(definition.file, definition.name, definition.node, None)
    bound = _bind(definition, default, arguments, keywords)
    names = sorted(bound)

    def body(values: tuple[Any, ...], returned: Join, take: Any = None) -> Any:
        frame = Frame(definition, owner, captured, returned, take)
        return frame.run(dict(zip(names, values, strict=True)))

    def generate(values: tuple[Any, ...], take: Any) -> None:
        with Join() as returned:
            returned.follow(lambda: body(values, returned, take))
        returned.close()

    values = tuple([bound[name] for name in names])
    if definition.is_generator:
        return iteration.Generator.of(generate, values)
    return recursion.call((definition, owner, tuple(captured.values())), values, body)


def arity(function: Any) -> int | None:
    """How many positional arguments a Python function takes, if only one number will do."""
    if type(function) is FunctionType and not table.is_foreign(function):
        declared = source.definition_of(function).node.args
    elif type(function) is Closure:
        declared = function.tag[0].node.args
    else:
        return None
    return (
        None if declared.vararg or declared.defaults else len(declared.posonlyargs + declared.args)
    )


def class_attribute(kind: type, name: str) -> Any:
    return current().outside.class_attribute(kind, name)


def _construct(kind: Any, arguments: Any, keywords: Keywords) -> Any:
    if issubclass(kind, BaseException):
        return text.deferred(kind, *arguments, **keywords)
    if issubclass(kind, tuple) and "_fields" in vars(kind):
        defaults = {k: current().outside.constant(v) for k, v in kind._field_defaults.items()}  # type: ignore[attr-defined]
        left_out = {k: v for k, v in defaults.items() if k in kind._fields[len(arguments) :]}  # type: ignore[attr-defined]
        return table.evaluated(kind, *arguments, **(left_out | keywords))
    if not _arguments.is_plain_class(kind):
        raise table.unsupported(kind)
    initializer = class_attribute(kind, "__init__")
    if hasattr(kind, "__dataclass_fields__") and initializer.__code__.co_filename.startswith(
        "<string"
    ):
        from hypha._library import records  # Most programs have no dataclass.

        instance = new_dict(records.fields_of_new(kind, arguments, keywords), kind)
        initializer, arguments, keywords = class_attribute(kind, "__post_init__"), (), {}
    elif initializer is UNBOUND and (arguments or keywords):
        raise table.unsupported(kind)
    else:
        instance = new_dict({}, kind)
    if initializer is not UNBOUND:
        call(initializer, instance, *arguments, **keywords)
    return instance


def partial(function: Any, /, *arguments: Any, **keywords: Any) -> Native:
    return Native(_call_partial, function, arguments, tuple(keywords.items()))


def _call_partial(
    function: Any, first: Any, named: Any, /, *arguments: Any, **keywords: Any
) -> Any:
    return call(function, *first, *arguments, **(dict(named) | keywords))


def call(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    kind = type(function)
    if kind is OneOf:
        return control.split(function, lambda option: call(option, *arguments, **keywords))
    if kind is Native:
        return function.tag(*function.parts, *arguments, **keywords)
    if kind is Closure:
        return _call_function(function, arguments, keywords)
    if isinstance(function, Compilable):
        return function._translate_call(*arguments, **keywords)
    rule = table.rule_for(function)
    if rule is not None:
        return rule(*arguments, **keywords)
    if kind is FunctionType and not table.is_foreign(function):
        return _call_function(function, arguments, keywords)
    if kind is MethodType and not table.is_foreign(function):
        return call(
            function.__func__, current().outside.constant(function.__self__), *arguments, **keywords
        )
    if isinstance(function, type):
        return _construct(function, arguments, keywords)
    if kind is Mutable and class_attribute(function.kind, "__call__") is not UNBOUND:
        return call(class_attribute(function.kind, "__call__"), function, *arguments, **keywords)
    if function is None or is_number(function):
        control.fail(TypeError(f"{describe(function)} is not callable"))
    raise table.unsupported(function)
