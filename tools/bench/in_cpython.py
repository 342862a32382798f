"""The workload that neither JAX nor PyTorch compiles, in plain Python."""

from collections.abc import Callable
from typing import Any


def fib(n: int) -> int:
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def prepare(workload: str, _phase: str, inputs: list[Any]) -> Callable[[], Any]:
    function = globals()[workload]
    return lambda: [function(*inputs)]
