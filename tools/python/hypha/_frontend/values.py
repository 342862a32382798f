"""What a Python expression stands for while it is translated.

It is a constant, which is any immutable Python object; a Value; a tuple or a slice of such things;
or one of the classes here.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from hypha._errors import Site
from hypha._frontend.builder import BOOL, F64, I64, Value, current

UNBOUND: Any = object()  # A variable, an attribute or a key that has no value.
ABSENT: Any = object()  # A value that no run can look at, so that any will do.


class Unusable:
    """Contents that the front end has lost track of. Reading them is a compile error."""

    def __init__(self, reason: str, site: Site | None = None) -> None:
        self.reason = reason
        self.site = site


class Box:
    """The identity of something mutable: a variable, an array's memory, a list, dict or object."""

    __slots__ = ("frozen", "initial", "is_parameter", "is_row_major", "kind", "serial")

    def __init__(self, initial: Any = UNBOUND, kind: type | None = None) -> None:
        self.serial = next(current().serials)
        self.kind = kind  # Array, list or dict. It is None for a variable.
        self.initial = initial
        self.frozen = ""  # Why it must not be written.
        self.is_parameter = False  # Whether it stands for another box at each call of a recursion.
        self.is_row_major = False  # Whether NumPy would hold these elements in C order.


class Node:
    """An immutable structure. Two that have one class and equal tags merge part by part."""

    __slots__ = ("parts", "tag")

    def __init__(self, tag: Any, *parts: Any) -> None:
        self.tag = tag
        self.parts = parts


class OneOf:
    """A value whose kind depends on the path that the run took, such as None or a float."""

    __slots__ = ("index", "options")

    def __init__(self, index: Any, options: list[Any]) -> None:
        self.index = index
        self.options = options  # Those that have been ruled out are ABSENT.


class Array:
    """An ndarray: the tensor in a box, seen through the steps of _library/views.py."""

    __slots__ = ("box", "dtype", "ndim", "steps")

    def __init__(self, box: Box, dtype: np.dtype, ndim: int, steps: tuple[Any, ...] = ()) -> None:
        self.box = box
        self.dtype = dtype
        self.ndim = ndim
        self.steps = steps


class Mutable:
    """A list, whose box holds a tuple or a Stacked; or a dict or object, whose box holds a dict."""

    __slots__ = ("box", "kind")

    def __init__(self, kind: type, box: Box) -> None:
        self.kind = kind
        self.box = box


class Range(Node):
    """The parts are the start, the stop and the step."""


class Native(Node):
    """A callable that calls `tag` with its parts, and then with the arguments."""


class Deferred(Node):
    """Text or an exception, which Python makes by calling `tag` once the parts are known."""


_NUMBER_DTYPES: dict[type, np.dtype] = {bool: BOOL, int: I64, float: F64}


def new_array(value: Any, is_row_major: bool = False) -> Array:
    box = Box(value, Array)
    box.is_row_major = is_row_major
    return Array(box, value.dtype, value.ndim)


def new_list(items: Any) -> Mutable:
    return Mutable(list, Box(items if isinstance(items, Node) else tuple(items), list))


def new_dict(items: dict[Any, Any], kind: type = dict) -> Mutable:
    return Mutable(kind, Box(items, dict))


def is_list(x: Any) -> bool:
    return type(x) is Mutable and x.kind is list


def is_dict(x: Any) -> bool:
    return type(x) is Mutable and issubclass(x.kind, dict)


def is_number(x: Any) -> bool:
    """Whether this is a Python number or a NumPy scalar, constant or not."""
    if type(x) is Value:
        return x.ndim == 0
    return type(x) in _NUMBER_DTYPES or (isinstance(x, np.generic) and x.dtype.kind in "biuf")


def dtype_of(x: Any) -> np.dtype:
    dtype = _NUMBER_DTYPES.get(type(x))
    return x.dtype if dtype is None else dtype


def ndim_of(x: Any) -> int:
    return 0 if type(x) in _NUMBER_DTYPES else x.ndim


def is_python(x: Any) -> Any:
    """Whether this is a Python number: True, False or a Value."""
    return x.is_python if type(x) is Value else type(x) in _NUMBER_DTYPES


def is_constant(x: Any) -> bool:
    if isinstance(x, tuple):
        return all(map(is_constant, x))
    if type(x) is slice:
        return is_constant((x.start, x.stop, x.step))
    # A container that is not one of ours is of a kind that compiled code cannot follow.
    return not isinstance(x, (Value, Array, Mutable, Node, OneOf, np.ndarray, list, dict, set))


def like_tuple(model: tuple[Any, ...], items: Any) -> tuple[Any, ...]:
    """A tuple of the class of `model`, which may be a named tuple."""
    return tuple.__new__(type(model), items)


def describe(x: Any) -> str:
    """Names the type of a value, for a message."""
    if isinstance(x, Value | Array):
        if x.ndim > 0 or type(x) is Array:
            return f"a {x.ndim}-dimensional array of {x.dtype}"
        name = type(x.dtype.type().item()).__name__ if is_python(x) is True else str(x.dtype)
    elif type(x) is OneOf:
        return " or ".join(describe(option) for option in x.options if option is not ABSENT)
    elif x is None:
        return "None"
    elif type(x) is Deferred:
        return "a string or an exception that is made at run time"
    else:
        name = (x.kind if type(x) is Mutable else type(x)).__name__
        name = name.lower() if isinstance(x, Node) else name
    return f"{'an' if name[0] in 'aeioAEIO' else 'a'} {name}"
