"""Compiles and differentiates plain Python and NumPy, and runs saved models."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from hypha._garbage import age_all, collection_paused

with collection_paused():
    from hypha._compiled import Function, jit
    from hypha._errors import CompileError
    from hypha._threads import set_threads
    from hypha._transforms import (
        checkpoint,
        custom_vjp,
        grad,
        hessian,
        jacobian,
        jvp,
        stop_gradient,
        value_and_grad,
        vjp,
        vmap,
    )

    age_all()

if TYPE_CHECKING:
    from hypha import nn, random
    from hypha._export import export
    from hypha._model import Model, load

__all__ = [
    "CompileError",
    "Function",
    "Model",
    "checkpoint",
    "custom_vjp",
    "export",
    "grad",
    "hessian",
    "jacobian",
    "jit",
    "jvp",
    "load",
    "nn",
    "random",
    "set_threads",
    "stop_gradient",
    "value_and_grad",
    "vjp",
    "vmap",
]

# These are imported when they are first used, so that importing the package is quick.
_LAZY = {"Model": "_model", "load": "_model", "export": "_export", "nn": "nn", "random": "random"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'hypha' has no attribute {name!r}")
    module = importlib.import_module(f"hypha.{_LAZY[name]}")
    return module if _LAZY[name] == name else getattr(module, name)


def __dir__() -> list[str]:
    return __all__
