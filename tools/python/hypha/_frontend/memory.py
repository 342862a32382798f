"""Assignment and aliasing.

Programs have no mutation, so the front end follows it instead. Everything mutable has a Box, and
the builder's `store` says what each box holds on the path being translated. Names and views of one
array share a box, so each sees what another writes.

After `x = a if c else b`, the array x has a new box that may be the same memory as another. The
builder's `aliases` lists such pairs, with a run-time flag that says whether the two are one. A
write to either then updates both. Where no flag can say how they overlap, a write makes the other
unusable, and reading it is a compile error.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from hypha._errors import CompileError
from hypha._frontend.builder import Expression, current, emit, refusal
from hypha._frontend.numbers import placeholder
from hypha._frontend.values import Array, Box, Unusable, new_array

# The flag of two boxes that may overlap in some way.
OVERLAPS = None


def get(box: Box) -> Any:
    return current().store.get(box, box.initial)


def put(box: Box, contents: Any) -> None:
    current().store[box] = contents


class LostTrack(CompileError):
    """A write could not be followed. It may be possible if views are kept apart: see merging.py."""


class WriteToParameter(CompileError):
    """A write that a recursion's caller would not see. recursion.py may then lend the array."""

    parameter: Box


def _require_no_parameter(box: Box, written: Box) -> None:
    # What is older than a parameter is shared by all the calls, so they all see the write.
    if box.is_parameter and box.serial <= written.serial:
        reason = "a recursive function cannot change this, since it differs from call to call"
        hint = "pass an array as an argument of its own, or return the new value"
        error = WriteToParameter(*refusal(reason, hint=hint).args)
        error.parameter = box
        raise error


def unusable_error(lost: Unusable) -> CompileError:
    if lost.site is None:
        return refusal(lost.reason)
    note = lost.site.remark("note", "the change is made here")
    return LostTrack(*refusal(lost.reason, note, hint="copy it where the two names part").args)


def contents(box: Box) -> Any:
    held = current().store.get(box, box.initial)
    if type(held) is Unusable:
        raise unusable_error(held)
    return held


def lose_track(box: Box) -> None:
    reason = "this may have been changed through another name, which Hypha cannot follow"
    put(box, Unusable(reason, current().site))


def change(
    box: Box, update: Callable[[Any], Any], spares: Callable[[Box], bool] = lambda _: False
) -> None:
    """Writes to an array, a list, a dict or an object, and to whatever may be the same one.

    A stacked list overlaps what was put in it. Changing the list leaves its arrays as they are, and
    also the lists for which `spares` holds.
    """
    builder = current()
    if box.frozen:
        raise refusal(box.frozen)
    _require_no_parameter(box, box)
    old = contents(box)
    builder.outside.is_written |= box.serial == 0
    twins = []
    for other, flag in builder.aliases.get(box, {}).items():
        if (box.kind is list and other.kind is Array) or spares(other):
            continue
        _require_no_parameter(other, box)
        builder.outside.is_written |= other.serial == 0
        if flag is OVERLAPS or type(get(other)) is Unusable:
            lose_track(other)
            continue
        # The twin lets go of the tensor first, so that the update can be made in place.
        nothing = Expression(placeholder(old.dtype, old.ndim, False))
        twins.append((other, flag, _switch(flag, nothing, get(other), old)))
    new = update(old)
    put(box, new)
    for other, flag, kept in twins:
        put(other, _switch(flag, new, kept, old))


def rebind(variable: Box, value: Any) -> None:
    # Closures that have merged may or may not share a variable.
    if variable.is_parameter or variable in current().aliases:
        change(variable, lambda _: value)
    else:
        put(variable, value)


def _switch(flag: Any, a: Any, b: Any, like: Any) -> Any:
    return emit("Switch", flag, a, b, dtype=like.dtype, ndim=like.ndim)


def link(a: Box, b: Box, flag: Any) -> None:
    """Records that two boxes may be one. Paths share the inner dicts, so those never change."""
    aliases = current().aliases
    aliases[a] = {**aliases.get(a, {}), b: flag}
    aliases[b] = {**aliases.get(b, {}), a: flag}


def overlap(box: Box, source: Box) -> None:
    for other in (source, *current().aliases.get(source, ())):
        if other is not box:
            link(box, other, OVERLAPS)


def maybe_view(value: Any, source: Any) -> Array:
    """A new array that NumPy may or may not have made as a view of `source`."""
    array = new_array(value)
    if type(source) is Array:
        overlap(array.box, source.box)
    return array


def read(x: Any) -> Any:
    """The elements that an array has now. Anything else is given as it is."""
    if type(x) is not Array:
        return x
    value = contents(x.box)
    for step in x.steps:
        value = step.read(value)
    return value


def write(array: Array, update: Callable[[Any], Any]) -> None:
    """Replaces the elements of an array by a function of them, which keeps their type and shape."""

    def through(value: Any, steps: tuple[Any, ...]) -> Any:
        if not steps:
            return update(value)
        return steps[0].write(value, through(steps[0].read(value), steps[1:]))

    change(array.box, lambda value: through(value, array.steps))
