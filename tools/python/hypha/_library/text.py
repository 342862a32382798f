"""Strings, `print` and `raise`. Python makes the text, when the run hands it the values."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, NoReturn

from hypha._errors import with_place
from hypha._frontend import control, trees
from hypha._frontend.builder import current, refusal, spell
from hypha._frontend.results import CALLBACK, Outputs, Run
from hypha._frontend.values import Deferred, describe, is_constant
from hypha._library import table


def concatenate(*parts: str) -> str:
    return "".join(parts)


def formatted(value: Any, conversion: int, specification: str) -> str:
    convert = {ord("r"): repr, ord("s"): str, ord("a"): ascii}.get(conversion)
    return format(convert(value) if convert else value, specification)  # type: ignore[operator]


def _with_keywords(function: Callable[..., Any], arguments: Any, keywords: Any) -> Any:
    return function(*arguments, **dict(keywords))


def _later(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Deferred:
    # The copy keeps a later write from changing the text.
    return Deferred(
        _with_keywords, function, *trees.tree_map(lambda x: x, (arguments, tuple(keywords.items())))
    )


def deferred(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """Calls a function that makes a string or an exception: now if it can, or else in the run."""
    if is_constant((*arguments, *keywords.values())):
        return table.evaluated(function, *arguments, **keywords)
    return _later(function, *arguments, **keywords)


def _call_in_run(call: Deferred, function: Callable[[Any], None]) -> None:
    """Has the run pass a call's result to a function. An exported program leaves that out."""
    builder = current()
    if builder.outside.is_exported:
        return
    outputs = Outputs(keeps_inputs=False)
    make = outputs.maker(call)
    builder.add(f"Print{spell([CALLBACK, len(builder.outside.callbacks), *outputs.values])}")
    builder.outside.callbacks.append(lambda *values: function(make(Run(values, made={}))))


def throw(error: Any) -> NoReturn:
    if isinstance(error, type):
        error = table.evaluated(error)
    if isinstance(error, BaseException):
        control.fail(error)
    kind = error.parts[0] if type(error) is Deferred else None
    if not isinstance(kind, type) or not issubclass(kind, BaseException):
        raise refusal(f"only an exception can be raised, and this is {describe(error)}")
    site = current().site

    def raise_it(made: BaseException) -> None:
        raise with_place(made, site)

    _call_in_run(error, raise_it)
    control.stop(kind, kind.__name__)


@table.raw(print, splits=False)
def print_later(*values: Any, file: Any = None, **options: Any) -> None:
    if file not in (None, sys.stdout, sys.stderr):
        raise refusal("compiled code can print only to sys.stdout and sys.stderr")
    stream = "stderr" if file is sys.stderr else "stdout"
    call = _later(
        lambda *given, **named: print(*given, file=getattr(sys, stream), **named),
        *values,
        **options,
    )
    _call_in_run(call, lambda _: None)


for _function in (str, repr, format):
    table.raw(_function)(lambda *arguments, function=_function: deferred(function, *arguments))
for _name in ("format", "join"):
    table.method(str, _name)(
        lambda *arguments, _name=_name, **keywords: deferred(
            getattr(str, _name), *arguments, **keywords
        )
    )
