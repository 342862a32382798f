"""Holds compiled functions against CPython."""

import contextlib
import copy
import dataclasses
import io
import itertools
import linecache
import textwrap
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import hypha

_cells = itertools.count()


def define(source: str, **names: Any) -> Any:
    """Runs some source as a notebook runs a cell, and gives its function `f`."""
    text = textwrap.dedent(source)
    path = f"<cell {next(_cells)}>"
    linecache.cache[path] = (len(text), None, text.splitlines(True), path)
    scope = {"__name__": "cell", "np": np, "hypha": hypha, **names}
    exec(compile(text, path, "exec"), scope)
    return scope["f"]


def assert_same(got: Any, wanted: Any, tolerance: float = 1e-11) -> None:
    """Classes, dtypes, shapes and values must agree, but a Python int may have become a float."""
    if type(wanted) is int and type(got) in (float, np.float64):
        wanted = type(got)(wanted)
    assert type(got) is type(wanted), f"{got!r} is not of the class of {wanted!r}"
    if dataclasses.is_dataclass(wanted) or type(wanted).__module__ == "cell":
        got, wanted = (x if isinstance(x, tuple) else vars(x) for x in (got, wanted))
    if isinstance(wanted, dict):
        assert list(got) == list(wanted)
        got, wanted = list(got.values()), list(wanted.values())
    if isinstance(wanted, tuple | list):
        assert len(got) == len(wanted), f"{got!r} is not as long as {wanted!r}"
        for one, other in zip(got, wanted, strict=True):
            assert_same(one, other, tolerance)
    elif isinstance(wanted, np.ndarray | np.generic | float):
        got, wanted = np.asarray(got), np.asarray(wanted)
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind == "f":
            tolerance = max(tolerance, 20 * float(np.finfo(wanted.dtype).eps))
            np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(got, wanted)
    else:
        assert got == wanted


def outcome(function: Callable[..., Any], arguments: Any) -> tuple[Any, Any, str]:
    """The result or the exception, what became of the arguments, and what was printed."""
    arguments = copy.deepcopy(arguments)
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), warnings.catch_warnings(action="ignore"):
        try:
            result = function(*arguments)
        except hypha.CompileError:
            raise
        except Exception as error:
            result = error
    return result, arguments, printed.getvalue()


def check(function: Callable[..., Any], *calls: Any, tolerance: float = 1e-11) -> None:
    """Each call is a tuple of arguments."""
    compiled = hypha.jit(function)
    for arguments in calls:
        got, wanted = outcome(compiled, arguments), outcome(function, arguments)
        if isinstance(wanted[0], Exception):
            assert isinstance(got[0], Exception), f"{got[0]!r} in place of {wanted[0]!r}"
            # NumPy raises private subclasses of the usual exceptions.
            public = next(k for k in type(wanted[0]).__mro__ if "._" not in k.__module__)
            assert isinstance(got[0], public), f"{got[0]!r} in place of {wanted[0]!r}"
        elif isinstance(got[0], Exception):
            raise got[0]
        else:
            assert_same(got[0], wanted[0], tolerance)
        assert_same(got[1:], wanted[1:], tolerance)


def differences(function: Callable[..., Any], arguments: Any, position: int = 0) -> Any:
    """The gradient of a function by central differences."""
    step = 1e-6

    def moved(index: Any, by: float) -> Any:
        values = list(copy.deepcopy(arguments))
        x = np.array(values[position], dtype=float)
        x[index] += by
        values[position] = x if x.ndim else float(x)
        return function(*values)

    gradient = np.zeros(np.shape(arguments[position]))
    for index in np.ndindex(gradient.shape):
        gradient[index] = (moved(index, step) - moved(index, -step)) / (2 * step)
    return gradient
