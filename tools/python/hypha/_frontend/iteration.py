"""`for` loops: what can be iterated, and when a loop is unrolled."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from hypha._errors import CompileError
from hypha._frontend import control, memory, numbers, stacks, trees
from hypha._frontend.builder import I64, NeedsConstant, Value, current, refusal, require
from hypha._frontend.control import Join, Path
from hypha._frontend.stacks import Row, Stacked
from hypha._frontend.values import (
    Array,
    Box,
    Node,
    OneOf,
    Range,
    describe,
    is_dict,
    is_list,
    is_number,
    new_list,
)
from hypha._library import indexing, views

# A loop of constant length is unrolled up to this many trips if its lists then keep a structure.
MOST_TRIPS_WISHED = 64
# It is unrolled up to this many if it cannot be compiled otherwise.
MOST_TRIPS_NEEDED = 1024
# The most items that a tuple or a list of fixed structure is given.
MOST_ITEMS = 65_536

Body = Callable[[Any, Join], Any]


class DictView(Node):
    """The keys, values or items, as `tag` says, of the dict that is its part."""


class Lazy(Node):
    """An iterator. Its first part is a box that says whether it has been used."""

    @classmethod
    def of(cls, tag: Any, *parts: Any) -> Lazy:
        return cls(tag, Box(False), *parts)

    def start(self) -> tuple[Any, ...]:
        used, *parts = self.parts
        if memory.get(used) is not False:
            raise refusal("this iterator may have been used already", hint="make a list of it")
        memory.put(used, True)
        return tuple(parts)


class Generator(Lazy):
    """An iterator whose `tag` takes its parts and a function, which it calls with each item."""


class Indexed(Lazy):
    """An iterator whose `tag` makes Items of its parts."""


class Items(NamedTuple):
    """An iterable, as a length and a way to get the item at a position."""

    length: Callable[[], Any]  # A list may grow while it is iterated.
    at: Callable[[Any], Any]
    is_structure: bool = False  # Whether its items may differ in type, so that a loop is unrolled.


def _range_items(start: Any, stop: Any, step: Any) -> Items:
    length = views.range_length(start, stop, step)
    return Items(lambda: length, lambda position: views.range_item(start, step, position))


def for_position(count: int, position: Any, function: Callable[[int], Any]) -> Any:
    """Calls a function with a position below `count` as a constant, by a branch for each."""
    if count == 0:
        control.fail(IndexError("index out of range"))
    current().unrolling_wishes += type(position) is Value
    return control.choose(position, {i: functools.partial(function, i) for i in range(count)})


def pick(items: Any, position: Any) -> Any:
    """An item of a Python sequence, at a position that is in range and not negative."""
    if type(position) is not Value:
        return items[position]
    if (
        items
        and all(map(is_number, items))
        and numbers.common_type(list(map(numbers.type_of, items)))
    ):
        stacked = stacks.stack(tuple(items))
        return stacks.item(new_list(stacked), stacked, position)
    return for_position(len(items), position, items.__getitem__)


def _list_items(x: Any) -> Items:
    def length() -> Any:
        if type(x) is Row:
            return numbers.size_of(memory.contents(x.parts[0].box).columns.parts[0], 1)
        held = memory.contents(x.box)
        return stacks.length(held) if type(held) is Stacked else len(held)

    def at(position: Any) -> Any:
        owner, *before = x.parts if type(x) is Row else (x,)
        held = memory.contents(owner.box)
        if type(held) is Stacked:
            return stacks.item(owner, held, *before, position)
        return pick(held, position)

    held = None if type(x) is Row else memory.contents(x.box)
    is_long = type(held) is tuple and len(held) > 16 and all(map(is_number, held))
    return Items(length, at, type(held) is tuple and not is_long)


def _dict_items(view: DictView) -> Items:
    (owner,) = view.parts
    keys = list(trees.entries(owner))

    def length() -> int:
        if list(trees.entries(owner)) != keys:
            control.fail(RuntimeError("dictionary changed size during iteration"))
        return len(keys)

    def at(position: Any) -> Any:
        key = keys[operator.index(position)]
        value = trees.entries(owner)[key]
        return {"keys": key, "values": value, "items": (key, value)}[view.tag]

    return Items(length, at, True)


def items_of(x: Any) -> Items:
    kind = type(x)
    if kind is Range:
        return _range_items(*x.parts)
    if kind is Array and x.ndim > 0:
        count = indexing.shape(x)[0]
        return Items(lambda: count, lambda position: indexing.get(x, position, is_in_range=True))
    if isinstance(x, tuple | str | bytes):
        return Items(lambda: len(x), lambda position: pick(x, position), True)
    if kind is Row or is_list(x):
        return _list_items(x)
    if kind is DictView or is_dict(x):
        return _dict_items(x if kind is DictView else DictView("keys", x))
    if kind is Indexed:
        return x.tag(*x.start())  # type: ignore[no-any-return]
    if kind is Generator:
        return items_of(to_list(x))
    if x is None or kind is Array or is_number(x):
        control.fail(TypeError(f"{describe(x)} is not iterable"))
    raise refusal(f"a loop over {describe(x)} cannot be compiled")


def _enumerate_lazily(generator: Generator, start: Any, take: Callable[[Any], None]) -> None:
    counter = Box(start)

    def number(item: Any, _: Join) -> None:
        position = memory.get(counter)
        memory.put(counter, position + 1)
        take((position, item))

    for_each(generator, number)


def enumerate_over(x: Any, start: Any) -> Lazy:
    if type(x) is Generator:
        return Generator.of(_enumerate_lazily, x, start)
    return Indexed.of(_enumerated, x, start)


def _by_position(x: Any) -> Items:
    # A list of its items would be made before the loop's body has changed what they depend on.
    if type(x) is Generator:
        raise refusal("a generator cannot be zipped or reversed", hint="make a list of it")
    return items_of(x)


def _enumerated(x: Any, start: Any) -> Items:
    inner = items_of(x)
    is_plain = type(start) is int and start == 0
    return inner._replace(at=lambda i: (i if is_plain else start + i, inner.at(i)))


def zipped(is_strict: bool, *sources: Any) -> Items:
    inner = [_by_position(x) for x in sources]
    for other in inner[1:] if is_strict else ():
        is_equal = numbers.equal(inner[0].length(), other.length())
        require(is_equal, ValueError, "the arguments of zip() differ in length")

    def length() -> Any:
        count = inner[0].length() if inner else 0
        for other in inner[1:]:
            count = numbers.smaller(count, other.length())
        return count

    return Items(
        length, lambda i: tuple([x.at(i) for x in inner]), any(x.is_structure for x in inner)
    )


def reversed_items(x: Any) -> Items:
    inner = _by_position(x)
    count = inner.length()
    return Items(lambda: count, lambda i: inner.at(count - 1 - i), inner.is_structure)


def _trip(body: Body, item: Any, dead: Collection[Box]) -> None:
    with Join(dead) as next_trip:
        next_trip.follow(lambda: body(item, next_trip))
    next_trip.close()


def _unroll(items: Items, body: Body, dead: Collection[Box]) -> None:
    position = 0
    while True:
        count = items.length()
        if type(count) is Value:
            _repeat(items, body, lambda: None, dead, position)
            return
        if position >= count:
            return
        if position > MOST_ITEMS:
            raise refusal("this loop is too long to unroll", hint="loop over an array")
        _trip(body, items.at(position), dead)
        position += 1


def _repeat(items: Items, body: Body, guess: Path, dead: Collection[Box], first: int = 0) -> None:
    counter = Box(first)

    def guess_more() -> None:
        memory.put(counter, current().new_value(I64, 0, True))
        guess()

    def trip(next_trip: Join) -> None:
        position = memory.get(counter)
        memory.put(counter, position + 1)
        body(items.at(position), next_trip)

    control.repeat_while(lambda: memory.get(counter) < items.length(), trip, guess_more, dead)
    current().store.pop(counter, None)


def for_each(x: Any, body: Body, guess: Path = lambda: None, dead: Collection[Box] = ()) -> None:
    """Calls `body` with each item, and with the Join that `continue` jumps to."""
    if type(x) is OneOf:
        control.split(x, lambda option: for_each(option, body, guess, dead))
        return
    if type(x) is Generator:
        x.tag(*x.start(), lambda item: _trip(body, item, dead))
        return
    items = items_of(x)
    count = items.length()
    if type(count) is Value:
        _repeat(items, body, guess, dead)
    elif items.is_structure or count <= 1 or not _repeats_well(items, body, guess, dead):
        _unroll(items, body, dead)


def _repeats_well(items: Items, body: Body, guess: Path, dead: Collection[Box]) -> bool:
    """Writes a loop of constant length as a loop, and takes that back if unrolling is better."""
    builder = current()
    count, wishes = items.length(), builder.unrolling_wishes
    checkpoint = control.Checkpoint()
    try:
        _repeat(items, body, guess, dead)
        if count > MOST_TRIPS_WISHED or builder.unrolling_wishes == wishes:
            return True
    except CompileError as error:
        is_argument = isinstance(error, NeedsConstant) and builder.outside.is_input(error.value)
        if count > MOST_TRIPS_NEEDED or is_argument:
            raise
    checkpoint.restore()
    builder.unrolling_wishes = wishes
    return False


def append(owner: Any, *new: Any) -> None:
    def extended(held: Any) -> Any:
        if type(held) is tuple:
            return held + new
        stacks.require_distinct_rows([owner.box, *stacks.boxes_in(new)])
        for box in stacks.boxes_in(new):
            memory.overlap(owner.box, box)
        return stacks.joined(held, new)

    # A list of numbers cannot be the same list as one that holds lists.
    holds_lists = stacks.holds_containers(memory.get(owner.box))
    memory.change(
        owner.box, extended, lambda other: holds_lists and stacks.holds_numbers(memory.get(other))
    )


def to_list(x: Any) -> Any:
    if type(x) is Row or is_list(x):
        copy = new_list(trees.list_contents(x))
        if stacks.holds_containers(copy.box.initial):
            memory.overlap(copy.box, x.box)
        return copy
    result = new_list(())
    for_each(x, lambda item, _: append(result, item))
    return result


def unpacked(x: Any) -> tuple[Any, ...]:
    """The items of an iterable whose length is known when it is compiled."""
    if isinstance(x, tuple):
        return x
    items = items_of(x)
    count = items.length()
    if type(count) is Value:
        raise refusal(f"this needs the length of {describe(x)}, which is known only at run time")
    if count > MOST_ITEMS:
        raise refusal("this has too many items to list one by one", hint="use an array")
    return tuple([items.at(position) for position in range(count)])


def unpacked_into(x: Any, count: int, error: type[Exception] = ValueError) -> tuple[Any, ...]:
    """The items of an iterable, for an assignment to so many targets."""
    if type(x) is OneOf:
        return control.split(x, lambda option: unpacked_into(option, count))  # type: ignore[no-any-return]
    items = items_of(x)
    found = items.length()
    message = f"the number of values to unpack is not {count}"
    if type(found) is not Value and found != count:
        control.fail(error(message))
    require(numbers.equal(found, count), error, message)
    return tuple([items.at(position) for position in range(count)])
