"""Attributes of modules, objects, named tuples, numbers and arrays."""

from __future__ import annotations

import enum
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from hypha._frontend import calls, containers, control, memory
from hypha._frontend.builder import current, refusal
from hypha._frontend.stacks import Row
from hypha._frontend.values import (
    UNBOUND,
    Array,
    Mutable,
    Native,
    Node,
    OneOf,
    describe,
    is_constant,
    is_dict,
    is_list,
    is_number,
    is_python,
)
from hypha._library import table

# Constants whose attributes never change, and whose methods have no effect.
_IMMUTABLE = (str, bytes, int, float, slice, np.dtype, np.finfo, np.iinfo, enum.Enum, FunctionType)


class Parent(Node):
    """What `super()` gives. The tag is the class that holds the method, and the part is `self`."""


def parent(frame: Any) -> Parent:
    kind = current().outside.variable(frame.owner, "__class__")
    return Parent(kind, memory.contents(frame.boxes[frame.definition.node.args.args[0].arg]))


def _from_class(owner: Any, kind: type, found: Any) -> Any:
    if type(found) is FunctionType or isinstance(found, calls.Compilable):
        return calls.partial(found, owner)
    if type(found) is property:
        return calls.call(found.fget, owner)
    if type(found) is staticmethod:
        return found.__func__
    if type(found) is classmethod:
        return calls.partial(found.__func__, kind)
    if hasattr(type(found), "__get__"):
        raise refusal(f"{describe(found)} cannot be compiled")
    return found


def _require_unmangled(name: str) -> None:
    if name.startswith("__") and not name.endswith("__"):
        raise refusal(f"the private name {name} cannot be compiled", hint="use one underscore")


def _of_object(owner: Mutable, name: str) -> Any:
    _require_unmangled(name)
    missing = AttributeError(f"{owner.kind.__name__!r} object has no attribute {name!r}")
    found = calls.class_attribute(owner.kind, name)
    own = memory.contents(owner.box).get(name, UNBOUND)
    if found is UNBOUND or type(found) is MemberDescriptorType:
        if own is UNBOUND and hasattr(owner.kind, name) and found is UNBOUND:
            raise refusal(f"the attribute {name} cannot be compiled")
        return containers.bound(own, missing)
    if type(own) is OneOf:
        return control.split(
            own, lambda x: _from_class(owner, owner.kind, found) if x is UNBOUND else x
        )
    return _from_class(owner, owner.kind, found) if own is UNBOUND else own


def _of_named_tuple(owner: Any, name: str) -> Any:
    if name in owner._fields:
        return owner[owner._fields.index(name)]
    if name == "_fields":
        return owner._fields
    if name == "_replace":
        return Native(lambda old, /, **new: table.evaluated(old._replace, **new), owner)
    if name == "_asdict":
        return Native(lambda old: calls.call(dict, **old._asdict()), owner)
    found = calls.class_attribute(type(owner), name)
    return found if found is UNBOUND else _from_class(owner, type(owner), found)


def _table_kind(owner: Any) -> type | None:
    if type(owner) is Array:
        return np.ndarray
    if is_number(owner):
        return float if is_python(owner) is True else np.generic
    if is_list(owner) or is_dict(owner):
        return list if is_list(owner) else dict
    if isinstance(owner, tuple):
        return tuple
    return type(owner) if type(owner) is str or type(owner) is np.ufunc else None


def get_attribute(owner: Any, name: str) -> Any:
    if isinstance(owner, ModuleType):
        return current().outside.attribute(owner, name)
    if type(owner) is OneOf:
        return control.split(owner, lambda option: get_attribute(option, name))
    if type(owner) is Parent:
        instance = owner.parts[0]
        found = getattr(super(owner.tag, instance.kind), name)
        return Native(lambda: None) if found is object.__init__ else calls.partial(found, instance)
    kind = _table_kind(owner)
    if type(owner) is Mutable and kind is None:
        return _of_object(owner, name)
    if hasattr(owner, "_fields") and kind is tuple:
        found = _of_named_tuple(owner, name)
        if found is not UNBOUND:
            return found
    found = table.attribute(kind, name, owner)
    if found is not UNBOUND:
        return found
    if isinstance(owner, calls.Compilable) and hasattr(owner, f"_translate_{name}"):
        return getattr(owner, f"_translate_{name}")()
    if isinstance(owner, type) and hasattr(owner, name):
        return current().outside.attribute(owner, name)
    if (
        isinstance(owner, _IMMUTABLE)
        and hasattr(owner, name)
        and (is_constant(owner) or type(owner) is slice)
    ):
        found = getattr(owner, name)
        is_method = callable(found) and not isinstance(found, type | FunctionType)
        return Native(table.on_constants, found) if is_method else current().outside.constant(found)
    if owner is None:
        control.fail(AttributeError(f"'NoneType' object has no attribute {name!r}"))
    hint = "copy it with list()" if type(owner) is Row else ""
    raise refusal(f"the attribute {name} of {describe(owner)} cannot be compiled", hint=hint)


def set_attribute(owner: Any, name: str, value: Any) -> None:
    if type(owner) is OneOf:
        control.split(owner, lambda option: set_attribute(option, name, value))
        return
    if type(owner) is not Mutable or is_list(owner) or is_dict(owner):
        raise refusal(f"the attribute {name} of {describe(owner)} cannot be set in compiled code")
    _require_unmangled(name)
    if hasattr(owner.kind, "__dataclass_params__") and owner.kind.__dataclass_params__.frozen:
        from dataclasses import FrozenInstanceError

        control.fail(FrozenInstanceError(f"cannot assign to field {name!r}"))
    found = calls.class_attribute(owner.kind, name)
    if type(found) is property:
        calls.call(found.fset, owner, value)
    else:
        memory.change(owner.box, lambda held: {**held, name: value})
