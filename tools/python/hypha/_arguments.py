"""Takes a call's arguments apart, into numbers, arrays and the structure that holds them."""

from __future__ import annotations

import array
import collections
import functools
import sys
from types import SimpleNamespace
from typing import Any

import numpy as np

# A structure is None for a leaf, and otherwise (class, keys, children). These stand for the keys
# of a constant, which is then the third item, and of a long list of numbers, which is one leaf.
CONSTANT = "constant"
NUMBERS = "numbers"

_LONGEST_FIXED_NUMBERS = 16
_LEAVES = frozenset([np.ndarray, float, int, bool])
_HOOKS = ("__new__", "__getattr__", "__getattribute__", "__setattr__", "__del__", "__dlpack__")


def is_foreign_module(name: str) -> bool:
    """Whether a module's functions are for the library's table to know, and not to be compiled."""
    package = name.partition(".")[0]
    return package in sys.stdlib_module_names or package in (
        "numpy",
        "scipy",
        "hypha",
        "torch",
        "jax",
    )


@functools.cache
def is_plain_class(kind: type) -> bool:
    """Whether an instance is no more than its attributes."""
    if kind is SimpleNamespace:
        return True
    is_frozen = getattr(getattr(kind, "__dataclass_params__", None), "frozen", False)
    hooks = [hook for hook in _HOOKS if not (is_frozen and hook == "__setattr__")]
    bases = [base for base in kind.__mro__[:-1] if base.__module__ not in ("abc", "typing")]
    return bool(bases) and not any(
        is_foreign_module(base.__module__) or any(hook in vars(base) for hook in hooks)
        for base in bases
    )


def is_container(kind: type) -> bool:
    return kind in (list, dict, collections.OrderedDict) or is_plain_class(kind)


def fields_of(x: Any) -> dict[str, Any]:
    slots = [name for base in type(x).__mro__ for name in vars(base).get("__slots__", ())]
    if not slots:
        return getattr(x, "__dict__", {})
    held = {name: getattr(x, name) for name in slots if name[:2] != "__" and hasattr(x, name)}
    return held | getattr(x, "__dict__", {})


def as_array(x: Any) -> Any:
    """An ndarray on the memory of another library's array. Anything else is given as it is."""
    if isinstance(x, np.ndarray):
        return np.asarray(x) if type(x) is np.memmap else x
    if hasattr(type(x), "__dlpack__"):
        return np.from_dlpack(x)
    return np.asarray(x) if isinstance(x, memoryview | array.array | bytearray) else x


def flatten(x: Any, leaves: list[Any], containers: list[Any]) -> Any:
    """Gives a structure that can be hashed, and adds to the lists in the order of a walk."""
    kind = type(x)
    if kind in _LEAVES or isinstance(x, np.number | np.bool_):
        leaves.append(x)
        return None
    if isinstance(x, tuple):
        return kind, None, tuple([flatten(item, leaves, containers) for item in x])
    if not is_container(kind):
        leaf = as_array(x)
        if isinstance(leaf, np.ndarray):
            leaves.append(leaf)
            return None
        return kind, CONSTANT, x
    containers.append(x)
    if kind is not list:
        fields = x if isinstance(x, dict) else fields_of(x)
        return (
            kind,
            tuple(fields),
            tuple([flatten(item, leaves, containers) for item in fields.values()]),
        )
    if len(x) > _LONGEST_FIXED_NUMBERS and set(map(type, x)) in ({float}, {int}, {bool}):
        leaves.append(np.array(x, type(x[0])))
        return kind, NUMBERS, None
    return kind, None, tuple([flatten(item, leaves, containers) for item in x])
