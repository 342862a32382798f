"""Subscripts of tuples, lists and dicts, and the methods of those."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from hypha._frontend import calls, control, iteration, memory, numbers, operators, stacks, trees
from hypha._frontend.builder import NeedsConstant, Value, refusal, require
from hypha._frontend.control import Join
from hypha._frontend.iteration import DictView
from hypha._frontend.stacks import Row, Stacked
from hypha._frontend.values import (
    ABSENT,
    UNBOUND,
    Array,
    Box,
    Deferred,
    Mutable,
    OneOf,
    Range,
    describe,
    is_constant,
    is_dict,
    is_list,
    is_number,
    is_python,
    new_dict,
    new_list,
)
from hypha._library import creation, indexing, table, views


def bound(value: Any, error: Exception) -> Any:
    """A value that was looked up. It raises `error` on the paths that have none."""
    if value is UNBOUND:
        control.fail(error)
    if type(value) is not OneOf or not any(option is UNBOUND for option in value.options):
        return value
    missing = next(i for i, option in enumerate(value.options) if option is UNBOUND)
    control.branch(numbers.equal(value.index, missing), lambda: control.fail(error), lambda: None)
    options = [ABSENT if option is UNBOUND else option for option in value.options]
    left = [option for option in options if option is not ABSENT]
    return left[0] if len(left) == 1 else OneOf(value.index, options)


def require_constant(x: Any) -> Any:
    for part in x.parts if type(x) is Deferred else x if isinstance(x, tuple) else ():
        require_constant(part)
    if type(x) is Value:
        raise NeedsConstant(x)
    if not is_constant(x):
        raise refusal(f"the key of a dict must be a constant, and this is {describe(x)}")
    return x


def _position(count: int, index: Any, name: str) -> Any:
    """Checks an index into so many items, and counts it from the front."""
    error = IndexError(f"{name} index out of range")
    is_outside = numbers.either(index >= count, index < -count)
    control.branch(is_outside, lambda: control.fail(error), lambda: None)
    return numbers.select(index < 0, index + count, index)


def _constant_slice(key: slice) -> slice:
    bounds = (key.start, key.stop, key.step)
    return slice(*[x if x is None else operator.index(indexing.as_index(x)) for x in bounds])


def _list_slice(owner: Any, key: slice) -> Any:
    held = trees.list_contents(owner)
    if type(held) is tuple and (is_constant(key) or not all(map(is_number, held)) or not held):
        return new_list(table.evaluated(operator.getitem, held, _constant_slice(key)))
    result = iteration.to_list(owner)
    step = views.Index.of((indexing.as_slice(key),))
    memory.put(result.box, stacks.transformed(stacks.stack(held), step.read))
    return result


def _get_item(owner: Any, key: Any) -> Any:
    if type(owner) is Array:
        return indexing.get(owner, key)
    if is_dict(owner):
        return bound(memory.contents(owner.box).get(require_constant(key), UNBOUND), KeyError(key))
    if is_number(owner) and is_python(owner) is False:
        return indexing.get(creation.as_array(owner), key)
    if type(owner) is Mutable and not is_list(owner):
        return calls.call(
            bound(calls.class_attribute(owner.kind, "__getitem__"), TypeError("not subscriptable")),
            owner,
            key,
        )
    if type(owner) is Row or is_list(owner):
        if type(key) is slice:
            return _list_slice(owner, key)
        items, index = iteration.items_of(owner), indexing.as_index(key)
        count = items.length()
        return items.at(index if type(count) is Value else _position(count, index, "list"))
    if isinstance(owner, tuple | str | bytes):
        if type(key) is slice:
            return table.evaluated(operator.getitem, owner, _constant_slice(key))
        return iteration.pick(owner, _position(len(owner), indexing.as_index(key), "tuple"))
    if type(owner) is Range and type(key) is not slice:
        items = iteration.items_of(owner)
        return items.at(_position(items.length(), indexing.as_index(key), "range"))
    if owner is None or is_number(owner):
        control.fail(TypeError(f"{describe(owner)} is not subscriptable"))
    rule = table.subscript_rule_for(owner)
    if rule is None:
        raise refusal(f"a subscript of {describe(owner)} cannot be compiled")
    return rule(key)


def _with_key(function: Any, owner: Any, key: Any) -> Any:
    """Calls a function for each option of the owner and the key, but not of the owner's items."""
    if type(owner) is OneOf:
        return control.split(owner, lambda option: _with_key(function, option, key))
    return control.with_each_option(lambda known: function(owner, known), key)


def get_item(owner: Any, key: Any) -> Any:
    return _with_key(_get_item, owner, key)


def _set_in_list(owner: Any, key: Any, value: Any) -> None:
    if type(key) is slice:
        if key.step is not None or type(owner) is Row:
            raise refusal("this slice of a list cannot be assigned to", hint="use an array")
        _splice(owner, key, value)
        return
    index = indexing.as_index(key)
    if type(owner) is Row:
        owner, row = owner.parts
        memory.change(owner.box, lambda held: stacks.with_item(held, value, row, index))
        return
    held = memory.contents(owner.box)
    is_numeric = type(held) is tuple and held and all(map(is_number, (*held, value)))
    if type(held) is Stacked or (type(index) is Value and is_numeric):
        memory.change(owner.box, lambda held: stacks.with_item(stacks.stack(held), value, index))
        return

    def replace(position: int) -> None:
        memory.change(owner.box, lambda held: (*held[:position], value, *held[position + 1 :]))

    iteration.for_position(len(held), _position(len(held), index, "list assignment"), replace)


def set_item(owner: Any, key: Any, value: Any) -> None:
    def store(owner: Any, key: Any) -> None:
        if type(owner) is Array:
            control.with_each_option(lambda known: indexing.assign(owner, key, known), value)
        elif is_dict(owner):
            require_constant(key)
            memory.change(owner.box, lambda held: {**held, key: value})
        elif type(owner) is Row or is_list(owner):
            _set_in_list(owner, key, value)
        elif (
            type(owner) is Mutable
            and calls.class_attribute(owner.kind, "__setitem__") is not UNBOUND
        ):
            calls.call(calls.class_attribute(owner.kind, "__setitem__"), owner, key, value)
        elif owner is None or isinstance(owner, tuple | str) or is_number(owner):
            control.fail(TypeError(f"{describe(owner)} does not support item assignment"))
        else:
            raise refusal(f"an assignment into {describe(owner)} cannot be compiled")

    _with_key(store, owner, key)


def delete_item(owner: Any, key: Any) -> None:
    if type(key) is slice or not (is_list(owner) or is_dict(owner)):
        raise refusal("only one item of a list or a dict can be deleted")
    (pop if is_list(owner) else pop_entry)(owner, key)


def as_dict(x: Any) -> dict[Any, Any]:
    if is_dict(x):
        return trees.entries(x)
    pairs = [iteration.unpacked_into(pair, 2) for pair in iteration.unpacked(x)]
    return {require_constant(key): value for key, value in pairs}


def find(items: Any, wanted: Any) -> Any:
    """The position of the first item that equals `wanted`, or -1."""

    def compare(pair: Any, _: Join) -> None:
        position, item = pair
        is_equal = item is wanted or operators.truth(operators.apply(operator.eq, item, wanted))
        control.branch(is_equal, lambda: found.jump(position), lambda: None)

    def search() -> int:
        iteration.for_each(iteration.enumerate_over(items, 0), compare)
        return -1

    with Join() as found:
        found.follow(search)
    return found.close()


def contains(owner: Any, item: Any) -> Any:
    """`item in owner`, as a Python bool."""
    if type(owner) is OneOf:
        return control.split(owner, lambda option: contains(option, item))
    if is_constant((owner, item)):
        return table.evaluated(operator.contains, owner, item)
    if type(owner) is DictView and owner.tag == "keys":
        owner = owner.parts[0]
    if is_dict(owner) and is_constant(item):
        value = memory.contents(owner.box).get(item, UNBOUND)
        if type(value) is OneOf:
            return control.split(value, lambda option: option is not UNBOUND)
        return value is not UNBOUND
    if type(owner) is Array:
        return operators.truth(calls.call(np.any, operators.apply(operator.eq, owner, item)))
    if isinstance(owner, str | Deferred):
        raise refusal("compiled code can search only a constant string for a constant")
    return find(owner, item) >= 0


@table.method(list, "append")
def append(owner: Mutable, item: Any, /) -> None:
    if type(item) is OneOf and type(memory.contents(owner.box)) is Stacked:
        control.split(item, lambda option: append(owner, option))
    else:
        iteration.append(owner, item)


@table.method(list, "pop")
def pop(owner: Mutable, index: Any = -1, /) -> Any:
    index = indexing.as_index(index)
    item = get_item(owner, index)
    held = memory.contents(owner.box)
    if type(held) is tuple:
        position = operator.index(index) % len(held)
        memory.change(owner.box, lambda _: held[:position] + held[position + 1 :])
        return item
    stacks.require_no_rows(held)

    def part(start: Any, stop: Any) -> Any:
        return stacks.transformed(held, views.Index.of((slice(start, stop),)).read)

    if type(index) is int and index in (0, -1):
        memory.change(owner.box, lambda _: part(1, None) if index == 0 else part(None, -1))
    else:
        position = index % stacks.length(held)
        memory.change(
            owner.box, lambda _: stacks.joined(part(None, position), part(position + 1, None))
        )
    return item


@table.method(list, "insert")
def insert(owner: Mutable, index: Any, item: Any, /) -> None:
    _splice(owner, slice(index, index), (item,))


def _splice(owner: Mutable, key: slice, new: Any) -> None:
    start, _, length = views.resolve(indexing.as_slice(key), iteration.items_of(owner).length())
    result = new_list(()) if key.start is None else _list_slice(owner, slice(start))
    operators.extend(result, new)
    if key.stop is not None:
        operators.extend(result, _list_slice(owner, slice(start + length, None)))
    _replace(owner, result)


def _replace(owner: Mutable, other: Mutable) -> None:
    held = memory.contents(other.box)
    stacks.require_no_rows(memory.contents(owner.box))
    memory.change(owner.box, lambda _: held)
    if stacks.holds_containers(held):
        memory.overlap(owner.box, other.box)


@table.method(list, "reverse")
def reverse(owner: Mutable, /) -> None:
    _replace(owner, _list_slice(owner, slice(None, None, -1)))


@table.method(list, "sort")
def sort(owner: Mutable, /, **options: Any) -> None:
    _replace(owner, calls.call(sorted, owner, **options))


@table.method(list, "index")
@table.method(tuple, "index")
def index_of(owner: Any, item: Any, /) -> Any:
    position = find(owner, item)
    require(position >= 0, ValueError, "the item is not in the sequence")
    return position


@table.method(list, "count")
@table.method(tuple, "count")
def count_of(owner: Any, wanted: Any, /) -> Any:
    total = Box(0)

    def add(item: Any, _: Join) -> None:
        is_equal = item is wanted or operators.truth(operators.apply(operator.eq, item, wanted))
        memory.put(total, memory.get(total) + is_equal)

    iteration.for_each(owner, add)
    return memory.get(total)


table.method(list, "extend")(operators.extend)
table.method(list, "copy")(iteration.to_list)
table.method(list, "clear")(lambda owner: _replace(owner, new_list(())))
table.method(dict, "copy")(lambda owner: new_dict(memory.contents(owner.box), owner.kind))
for _name in ("keys", "values", "items"):
    table.method(dict, _name)(lambda owner, name=_name: DictView(name, owner))


@table.method(dict, "get")
def get_entry(owner: Mutable, key: Any, default: Any = None, /) -> Any:
    return control.branch(
        contains(owner, require_constant(key)), lambda: get_item(owner, key), lambda: default
    )


@table.method(dict, "setdefault")
def set_default(owner: Mutable, key: Any, default: Any = None, /) -> Any:
    set_item(owner, key, get_entry(owner, key, default))
    return get_item(owner, key)


@table.method(dict, "pop")
def pop_entry(owner: Mutable, key: Any, default: Any = UNBOUND, /) -> Any:
    value = bound(get_entry(owner, key, default), KeyError(key))
    memory.change(owner.box, lambda held: {k: v for k, v in held.items() if k != key})
    return value


@table.method(dict, "update")
def update(owner: Mutable, more: Any = (), /, **named: Any) -> None:
    entries = as_dict(more) | named
    memory.change(owner.box, lambda held: held | entries)
