"""Pickles compiled functions. A pickle holds the Python function and its source, and no program."""

from __future__ import annotations

import sys
from types import FunctionType
from typing import Any

from hypha import _arguments
from hypha._frontend import source

_ALIAS = "_plain"


def _plain(function: Any) -> Any:
    while hasattr(type(function), "_translate_call") and "_function" in vars(function):
        function = function._function
    return function


def alias(compiled: Any, name: str) -> Any:
    """A copy of the Python function, which pickle can find by name under the compiled one.

    A decorator has taken the function's own name, so pickle would not find it there.
    """
    plain = _plain(compiled) if name == _ALIAS else None
    if type(plain) is not FunctionType:
        raise AttributeError(f"a compiled function has no attribute {name!r}")
    copy = FunctionType(
        plain.__code__, plain.__globals__, plain.__name__, plain.__defaults__, plain.__closure__
    )
    copy.__kwdefaults__ = plain.__kwdefaults__
    copy.__qualname__ = f"{plain.__qualname__}.{_ALIAS}"
    return vars(compiled).setdefault(_ALIAS, copy)


def _findable(function: Any) -> Any:
    if type(function) is not FunctionType:
        return function
    named: Any = sys.modules.get(function.__module__)
    for part in function.__qualname__.split("."):
        named = getattr(named, part, None)
    return (
        getattr(named, _ALIAS) if named is not function and _plain(named) is function else function
    )


def _sources(x: Any, found: dict[Any, list[str]]) -> dict[Any, list[str]]:
    """The source of each function that `x` may call, for a machine that lacks their files."""
    x = _plain(
        getattr(x, "__func__", getattr(x, "func", x))
        if callable(x) and not isinstance(x, type)
        else x
    )
    if isinstance(x, type) and x not in found and not _arguments.is_foreign_module(x.__module__):
        found[x] = []
        for member in vars(x).values():
            _sources(getattr(member, "fget", member), found)
    if (
        type(x) is not FunctionType
        or x in found
        or _arguments.is_foreign_module(x.__module__ or "")
    ):
        return found
    found[x] = source.lines_of(x)
    for name in source.referenced_names(x.__code__) & x.__globals__.keys():
        _sources(x.__globals__[name], found)
    for value in (*(cell.cell_contents for cell in x.__closure__ or ()), *(x.__defaults__ or ())):
        _sources(value, found)
    return found


def _blank(kind: type) -> Any:
    return object.__new__(kind)


def reduce(compiled: Any) -> Any:
    state = {
        name: value
        for name, value in vars(compiled).items()
        if name not in ("_variants", "_direct", "__wrapped__", _ALIAS)
    }
    state["_function"] = _findable(compiled._function)
    found: dict[Any, list[str]] = {}
    for function in (compiled._function, *compiled._options):
        _sources(function, found)
    sources = {source.key_of(x.__code__): lines for x, lines in found.items() if lines}
    # The state is set after the object is made, since a function may refer to its compiled self.
    return _blank, (type(compiled),), (state, sources)


def restore(compiled: Any, pickled: Any) -> None:
    state, sources = pickled
    vars(compiled).update(state, __wrapped__=state["_function"])
    compiled._forget()
    source.shipped.update(sources)
