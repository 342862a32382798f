"""Compiles and differentiates plain Python and NumPy, and runs saved models."""

from hypha import nn, random
from hypha._compiled import Function, jit
from hypha._errors import CompileError
from hypha._export import export
from hypha._model import Model, load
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
