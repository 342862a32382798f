"""Python's operators, on any operands. For numbers and arrays, see _library/arithmetic.py."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from hypha._errors import CompileError
from hypha._frontend import calls, control, iteration, memory, numbers, stacks, trees
from hypha._frontend.builder import BOOL, Value, current, emit, refusal, require
from hypha._frontend.iteration import DictView
from hypha._frontend.stacks import Row, Stacked
from hypha._frontend.values import (
    UNBOUND,
    Array,
    Deferred,
    Mutable,
    Node,
    OneOf,
    Range,
    Unusable,
    describe,
    dtype_of,
    is_constant,
    is_dict,
    is_list,
    is_number,
    is_python,
    new_list,
)
from hypha._library import arithmetic, conversion, indexing, table, text

Operator = Callable[..., Any]

_COMPARISONS = (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne)


def _is_sequence(x: Any) -> bool:
    return isinstance(x, tuple | Row | Range) or is_list(x)


def _is_numpys(x: Any) -> bool:
    return type(x) is Array or (is_number(x) and is_python(x) is False)


def _method(x: Any, name: str) -> Any:
    kind = x.kind if type(x) is Mutable else type(x) if isinstance(x, tuple) else None
    return UNBOUND if kind is None else calls.class_attribute(kind, f"__{name}__")


def truth(x: Any) -> Any:
    """`bool(x)`, as a Python bool."""
    if is_number(x):
        return numbers.to_scalar(x, BOOL)
    if type(x) is OneOf:
        return control.split(x, truth)
    if type(x) is Array:
        message = "the truth value of an array is ambiguous unless it has one element"
        require(numbers.equal(indexing.size(x), 1), ValueError, message)
        return numbers.to_scalar(emit("Reshape", memory.read(x), (), ndim=0), BOOL)
    for name in ("bool", "len"):
        if _method(x, name) is not UNBOUND:
            return truth(calls.call(_method(x, name), x))
    if isinstance(x, tuple | Row | Range | DictView) or is_list(x) or is_dict(x):
        return iteration.items_of(x).length() > 0
    if type(x) is Deferred:
        raise refusal(f"compiled code cannot test {describe(x)}")
    return isinstance(x, Node | Mutable) or bool(x)


def is_same(a: Any, b: Any) -> Any:
    """`a is b`."""
    if type(a) is OneOf:
        return control.split(a, lambda option: is_same(option, b))
    if type(b) is OneOf:
        return is_same(b, a)
    if a is None or b is None or (type(a) is Array) != (type(b) is Array):
        return a is b
    if type(a) is bool and type(b) is Value:
        a, b = b, a
    if type(a) is Value and type(b) is bool:
        is_equal = numbers.equal(numbers.to_scalar(a, BOOL), b)
        return a.dtype == BOOL and numbers.both(a.is_python, is_equal)
    if isinstance(a, Array | Mutable) and type(a) is type(b):
        if a.box is b.box and (a is b or not getattr(a, "steps", ()) + getattr(b, "steps", ())):
            return True
        are_inputs = a.box.serial == b.box.serial == 0
        # An array that has been lent to a recursion is the same as its copy there, and is no alias.
        is_lent = any(type(x) is Array and type(memory.get(x.box)) is Unusable for x in (a, b))
        may_be_one = a.box is b.box or b.box in current().aliases.get(a.box, ())
        if not (may_be_one or are_inputs or is_lent):
            return False
    elif a is b or (is_constant((a, b)) and not isinstance(a, tuple | str | float | np.generic)):
        return a is b
    raise refusal("whether these are one object is not known when they are compiled")


def _compare_sequences(compare: Operator, a: tuple[Any, ...], b: tuple[Any, ...]) -> Any:
    if not a or not b or (len(a) != len(b) and compare in (operator.eq, operator.ne)):
        return compare(len(a), len(b))

    def differ() -> Any:
        if compare in (operator.eq, operator.ne):
            return compare is operator.ne
        return apply(compare, a[0], b[0])

    is_equal = a[0] is b[0] or truth(apply(operator.eq, a[0], b[0]))
    return control.branch(is_equal, lambda: _compare_sequences(compare, a[1:], b[1:]), differ)


def _repeated(items: Any, count: Any) -> Any:
    """A list times an integer."""
    count = indexing.as_index(count)
    held = trees.list_contents(items)
    if type(held) is tuple and type(count) is int and (count * len(held) <= 64 or not held):
        return new_list(held * count)
    stacked = stacks.stack(held)
    if stacked is None:
        return new_list(())
    if stacks.holds_containers(stacked):
        raise refusal("this would put one array or list in many places", hint="use a comprehension")
    count = numbers.larger(count, 0)
    return new_list(stacks.transformed(stacked, lambda x: emit("Tile", x, (count,))))


def _on_sequences(function: Operator, a: Any, b: Any) -> Any:
    if function is operator.mul:
        items, count = (a, b) if _is_sequence(a) else (b, a)
        if isinstance(items, tuple):
            return items * operator.index(indexing.as_index(count))
        return _repeated(items, count)
    if isinstance(a, tuple) != isinstance(b, tuple) or not (_is_sequence(a) and _is_sequence(b)):
        if function in (operator.eq, operator.ne):
            return function is operator.ne
    elif function in _COMPARISONS:
        return _compare_sequences(function, iteration.unpacked(a), iteration.unpacked(b))
    elif function is operator.add and isinstance(a, tuple):
        return (*a, *b)
    elif function is operator.add and is_list(a):
        result = iteration.to_list(a)
        extend(result, b)
        return result
    raise _unsupported(function, a, b)


def extend(owner: Mutable, more: Any) -> None:
    more = more if isinstance(more, tuple) else iteration.to_list(more)
    held = more if isinstance(more, tuple) else memory.contents(more.box)
    if type(held) is not Stacked:
        iteration.append(owner, *held)
        return
    stacks.require_no_rows(held)
    boxes = stacks.boxes_in(memory.contents(owner.box))
    for box in [*boxes, more.box] if stacks.holds_containers(held) else boxes:
        memory.overlap(owner.box, box)
    memory.change(owner.box, lambda old: stacks.joined(old, held))


def _unsupported(function: Operator, *operands: Any) -> CompileError:
    described = " and ".join(map(describe, operands))
    return refusal(
        f"the operator `{function.__name__.strip('_')}` cannot be compiled for {described}"
    )


def apply(function: Operator, *operands: Any) -> Any:
    """Applies a function of the `operator` module."""
    if all(map(trees.is_leaf, operands)):
        values = list(map(memory.read, operands))
        if function is operator.matmul:
            from hypha._library import linalg  # The table loads it late too.

            return trees.revived(linalg.matmul(*values))
        return trees.revived(arithmetic.operate(function, *values))
    if any(type(x) is OneOf for x in operands):
        return control.with_each_option(apply, function, *operands)
    name = function.__name__.strip("_")
    for prefix, ordered in (("", operands), ("r", operands[::-1])):
        if _method(ordered[0], prefix + name) is not UNBOUND:
            return calls.call(_method(ordered[0], prefix + name), *ordered)
    if any(type(x) is complex for x in operands):
        raise refusal("complex numbers cannot be compiled")
    if is_constant(operands):
        return table.constant_result(table.evaluated(function, *operands))
    if any(x is None for x in operands):
        if function not in (operator.eq, operator.ne):
            control.fail(TypeError(f"unsupported operand type for `{name}`: 'NoneType'"))
        if not any(type(x) is Array for x in operands):
            return function is operator.ne
    if isinstance(operands[0], str | Deferred) and function in (operator.add, operator.mod):
        return text.deferred(function, *operands)
    if len(operands) == 2 and any(map(_is_sequence, operands)):
        # NumPy's scalars leave `*` by an integer to the sequence.
        is_count = function is operator.mul and any(
            is_number(x) and dtype_of(x).kind in "iu" for x in operands
        )
        if any(map(_is_numpys, operands)) and not is_count:
            arrays = [
                trees.revived(conversion.as_tensor(trees.snapshot(x))) if _is_sequence(x) else x
                for x in operands
            ]
            return apply(function, *arrays)
        return _on_sequences(function, *operands)
    raise _unsupported(function, *operands)


def apply_in_place(function: Operator, target: Any, operand: Any) -> Any:
    """An augmented assignment, which gives the value that the target is then bound to."""
    if type(target) is OneOf or type(operand) is OneOf:
        return control.with_each_option(apply_in_place, function, target, operand)
    if type(target) is Array:
        may_broadcast = not is_number(operand)
        indexing.store_result(target, memory.read(apply(function, target, operand)), may_broadcast)
        return target
    method = _method(target, "i" + function.__name__.strip("_"))
    if method is not UNBOUND:
        return calls.call(method, target, operand)
    if is_list(target) and function is operator.add and type(operand) is not Array:
        extend(target, operand)
        return target
    if type(target) is Row or is_list(target) or is_dict(target):
        raise _unsupported(function, target, operand)
    return apply(function, target, operand)
