"""What a compiled function sees of the Python process: its arguments, and its globals."""

from __future__ import annotations

import builtins
import functools
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from hypha import _arguments, _core
from hypha._errors import Site
from hypha._frontend import calls
from hypha._frontend.builder import Value, current, refusal
from hypha._frontend.results import CALLBACK
from hypha._frontend.stacks import Column, Stacked
from hypha._frontend.values import (
    UNBOUND,
    Array,
    Box,
    Mutable,
    Range,
    dtype_of,
    like_tuple,
)
from hypha._library import table


class _LazyBox(Box):
    """A global container, which is read only if it is used: it may lead to a great many objects."""

    def __init__(self, kind: type, load: Callable[[], Any]) -> None:
        super().__init__(kind=kind)
        del self.initial
        self.serial = 0
        self._load = load

    def __getattr__(self, name: str) -> Any:
        self.initial = self._load()
        return self.initial


class Outside:
    """The inputs of one program. Their boxes have the serial number 0, since they come first."""

    def __init__(self, is_exported: bool, keeps_views_apart: bool) -> None:
        self.keeps_views_apart = keeps_views_apart  # See merging.py.
        # How many values may be made. Views that are kept apart can multiply without end.
        self.budget = 20_000 if keeps_views_apart else 1_000_000
        self.is_exported = is_exported  # Whether the program will run without Python.
        self.inputs: list[Value] = []  # One for each leaf of the arguments, then for each global.
        self.global_arrays: list[np.ndarray] = []
        self.global_containers: list[Any] = []
        self.array_positions: dict[Box, int] = {}  # Among the inputs.
        self.container_positions: dict[Box, int] = {}  # The arguments' come first.
        self.guards: list[tuple[Any, Any, Any]] = []  # As _core.unchanged takes them.
        self.callbacks: list[Callable[..., None]] = []  # By the number that follows CALLBACK.
        self.models: dict[str, Any] = {}  # The _model.Call that each graph without a body makes.
        self.assumes_row_major = False
        self.is_written = False  # Whether any path writes to an input, even one that then fails.
        self.site: Site | None = None  # Of the first Python function that is called.
        self._known: dict[int, tuple[Any, Any]] = {}  # By id: an object, and what it stands for.
        self._guarded: set[tuple[int, Any]] = set()

    def on_print(self, *values: Any) -> None:
        """Receives each Print of a run. One that is no callback comes from a loaded model."""
        if values and type(values[0]) is str and values[0] == CALLBACK:
            self.callbacks[values[1]](*values[2:])
        else:
            print(*values, file=sys.stderr)

    def is_input(self, value: Value) -> bool:
        return any(value is other for other in self.inputs)

    def _input(self, leaf: Any) -> Value:
        is_python = not isinstance(leaf, np.ndarray | np.generic)
        value = current().new_value(np.dtype(dtype_of(leaf).name), np.ndim(leaf), is_python)
        value.serial = 0
        self.inputs.append(value)
        return value

    def _array(self, array: np.ndarray) -> Array:
        value = self._input(array)
        box = Box(value, Array)
        box.serial, box.is_row_major = 0, True
        self.array_positions[box] = len(self.inputs) - 1
        return Array(box, value.dtype, value.ndim)

    def _leaf(self, leaf: Any, is_constant: bool) -> Any:
        if type(leaf) is np.ndarray:
            return self._array(leaf)
        value = self._input(leaf)
        return leaf if is_constant else value

    def arguments(self, structure: Any, leaves: Any, containers: int, constants: Any) -> Any:
        """What _arguments.flatten took apart. The leaves at some positions become constants."""
        # Arguments take the first positions, since a constant among them may bring in globals.
        values = iter([self._leaf(leaf, i in constants) for i, leaf in enumerate(leaves)])
        boxes = [Box() for _ in range(containers)]
        self.container_positions = {box: position for position, box in enumerate(boxes)}

        def build(structure: Any) -> Any:
            if structure is None:
                return next(values)
            kind, keys, children = structure
            if keys is _arguments.CONSTANT:
                return self.constant(children)
            if issubclass(kind, tuple):
                return tuple.__new__(kind, map(build, children))
            box = boxes.pop(0)
            box.serial, box.kind = 0, list if kind is list else dict
            if keys is _arguments.NUMBERS:
                box.initial = Stacked(None, Column(float, next(values).box.initial, True))
            elif kind is list:
                box.initial = tuple(map(build, children))
            else:
                box.initial = dict(zip(keys, map(build, children), strict=True))
            return Mutable(kind, box)

        return build(structure)

    def _guard(self, container: Any, key: Any, value: Any) -> None:
        if (id(container), key) not in self._guarded:
            self._guarded.add((id(container), key))
            self.guards.append((container, key, value))

    def _load(self, x: Any) -> Any:
        """The contents of a global container. Changing them compiles the function again."""
        items = x if isinstance(x, list | dict) else _arguments.fields_of(x)
        held = dict(enumerate(x)) if type(x) is list else dict(items)
        if items is x or items is getattr(x, "__dict__", None):
            self._guard(items, ..., len(held))
            for key, value in held.items():
                self._guard(items, key, value)
        values = map(self.constant, held.values())
        return tuple(values) if type(x) is list else dict(zip(held, values, strict=True))

    def constant(self, x: Any) -> Any:
        """What an object that is not an argument stands for."""
        if id(x) in self._known:
            return self._known[id(x)][1]
        kind = type(x)
        if isinstance(x, tuple):
            return like_tuple(x, map(self.constant, x))
        if kind is range:
            return Range(None, x.start, x.stop, x.step)
        if kind is functools.partial:
            named = {name: self.constant(value) for name, value in x.keywords.items()}
            return calls.partial(*self.constant((x.func, *x.args)), **named)
        if kind is np.ndarray and _core.signature((x,)):
            self.global_arrays.append(x)
            value: Any = self._array(x)
        elif _arguments.is_container(kind) and not isinstance(x, calls.Compilable):
            self.global_containers.append(x)
            box = _LazyBox(list if kind is list else dict, lambda: self._load(x))
            self.container_positions[box] = len(self.container_positions)
            value = Mutable(kind, box)
        else:
            return x
        self._known[id(x)] = x, value
        return value

    def variable(self, function: FunctionType, name: str) -> Any:
        """A variable of an enclosing Python function, a global or a built-in."""
        if name in function.__code__.co_freevars:
            cell = (function.__closure__ or ())[function.__code__.co_freevars.index(name)]
            try:
                self._guard(cell, None, cell.cell_contents)
            except ValueError:
                raise refusal(f"the variable {name} has no value yet") from None
            return self.constant(cell.cell_contents)
        if name in function.__globals__:
            self._guard(function.__globals__, name, function.__globals__[name])
            return self.constant(function.__globals__[name])
        if not hasattr(builtins, name):
            raise refusal(f"the name {name} is not defined")
        return getattr(builtins, name)

    def attribute(self, owner: Any, name: str) -> Any:
        """An attribute of a module or of a class."""
        if not hasattr(owner, name):
            raise refusal(f"{owner.__name__} has no attribute {name}")
        if table.is_foreign(owner):
            found = getattr(owner, name)
            return (
                self.constant(found)
                if isinstance(found, tuple | list | dict | np.ndarray)
                else found
            )
        if name in vars(owner):
            self._guard(vars(owner), name, vars(owner)[name])
        return self.constant(getattr(owner, name))

    def attribute_of_instance(self, owner: Any, name: str) -> Any:
        self._guard(vars(owner), name, vars(owner)[name])
        return self.constant(vars(owner)[name])

    def class_attribute(self, kind: type, name: str) -> Any:
        """What a class of the user's defines under a name, as it stands there, or UNBOUND."""
        for base in kind.__mro__:
            if name in vars(base) and not table.is_foreign(base):
                self._guard(vars(base), name, vars(base)[name])
                return self.constant(vars(base)[name])
        return UNBOUND
