"""Python's built-in functions, and those of `functools`, `itertools`, `operator` and `copy`."""

from __future__ import annotations

import copy
import functools
import itertools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from hypha._errors import CompileError
from hypha._frontend import (
    attributes,
    calls,
    containers,
    control,
    iteration,
    memory,
    numbers,
    operators,
    stacks,
    trees,
)
from hypha._frontend.builder import F64, Value, emit, refusal
from hypha._frontend.control import Join
from hypha._frontend.iteration import Generator, Indexed, Lazy
from hypha._frontend.stacks import Row
from hypha._frontend.values import (
    UNBOUND,
    Array,
    Box,
    Mutable,
    Native,
    Node,
    Range,
    describe,
    dtype_of,
    is_constant,
    is_dict,
    is_list,
    is_number,
    is_python,
    new_dict,
    new_list,
)
from hypha._library import (
    arithmetic,
    conversion,
    creation,
    indexing,
    table,
    ufuncs,
)


@table.raw(range)
def make_range(*bounds: Any) -> Range:
    start, stop, step = map(
        indexing.as_index, {1: (0, *bounds, 1), 2: (*bounds, 1), 3: bounds}[len(bounds)]
    )
    arithmetic.forbid(numbers.equal(step, 0), ValueError, "range() arg 3 must not be zero")
    return Range(None, start, stop, step)


@table.raw(len)
def length(x: Any, /) -> Any:
    if type(x) is Mutable and not is_list(x) and not is_dict(x):
        return calls.call(attributes.get_attribute(x, "__len__"))
    if isinstance(x, Lazy):
        control.fail(TypeError("an iterator has no len()"))
    return iteration.items_of(x).length()


table.raw(enumerate)(
    lambda iterable, start=0: iteration.enumerate_over(iterable, indexing.as_index(start))
)
table.raw(zip)(
    lambda *iterables, strict=False: Indexed.of(iteration.zipped, bool(strict), *iterables)
)
table.raw(reversed)(lambda sequence: Indexed.of(iteration.reversed_items, sequence))
table.raw(list)(lambda iterable=(): iteration.to_list(iterable))
table.raw(tuple)(lambda iterable=(): tuple(iteration.unpacked(iterable)))
table.raw(dict, splits=False)(
    lambda entries=(), /, **named: new_dict(containers.as_dict(entries) | named)
)
table.raw(slice)(slice)
table.raw(functools.partial, splits=False)(calls.partial)
table.raw(bool)(lambda x=False: operators.truth(x))
table.raw(getattr)(attributes.get_attribute)
table.raw(divmod)(
    lambda a, b: tuple(operators.apply(f, a, b) for f in (operator.floordiv, operator.mod))
)
table.raw(pow)(lambda base, exp: operators.apply(operator.pow, base, exp))
table.raw(abs)(lambda x: operators.apply(operator.abs, x))
for _name in [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "matmul",
    "neg",
    "lt",
    "le",
    "gt",
    "ge",
    "eq",
    "ne",
    "and_",
    "or_",
    "xor",
]:
    table.raw(getattr(operator, _name))(
        functools.partial(operators.apply, getattr(operator, _name))
    )
table.for_constants(ord, chr, np.dtype, np.finfo, np.iinfo, np.issubdtype, np.promote_types)
table.raw(np.result_type)(
    lambda *items: np.result_type(*(x.dtype if type(x) is Array else x for x in items))
)


def _only_number(x: Any) -> Any:
    x = memory.read(x)
    if not is_number(x):
        raise TypeError(f"expected a number, but this is {describe(x)}")
    return x


table.raw(int)(
    lambda x=0: (
        table.evaluated(int, x) if is_constant(x) else conversion.to_integer(_only_number(x))
    )
)
table.raw(float)(
    lambda x=0.0: table.evaluated(float, x) if is_constant(x) else conversion.as_real(x)
)


@table.raw(round)
def round_number(number: Any, ndigits: Any = None) -> Any:
    if is_constant((number, ndigits)):
        return table.evaluated(round, number, ndigits)
    x = _only_number(number)
    if ndigits is None:
        return conversion.to_integer(ufuncs.op("Round", x) if dtype_of(x).kind == "f" else x)

    def to_digits(x: Any) -> Any:
        rounded = calls.call(np.round, x, ndigits)
        return (
            _round_exactly(x, operator.index(ndigits))
            if is_python(x) and x.dtype == F64
            else numbers.to_type(rounded, numbers.type_of(x))
        )

    return ufuncs.by_class(x, to_digits)


def _round_exactly(x: Any, digits: int) -> Any:
    """Python rounds the exact value, so a tie in `x * scale` is settled by that product's error."""
    if not 0 <= digits <= 7:
        raise ValueError("a Python float can be rounded to between 0 and 7 digits")
    scale = 10.0**digits
    scaled = x * scale
    # Splitting x into halves of 26 bits makes each of their products exact.
    spread = x * (2.0**27 + 1)
    high = spread - (spread - x)
    error = (high * scale - scaled) + (x - high) * scale
    is_tie = numbers.equal(abs(scaled - ufuncs.op("Floor", scaled)), 0.5)
    nudged = numbers.select(is_tie, scaled + 0.25 * ufuncs.op("Sign", error), scaled)
    return numbers.select(abs(scaled) < 2.0**52, ufuncs.op("Round", nudged) / scale, x)


def _class_of(x: Any) -> Any:
    if type(x) is Value:
        return ufuncs.by_class(
            x, lambda y: type(y.dtype.type().item()) if y.is_python else y.dtype.type
        )
    kinds = {Array: np.ndarray, Row: list, Range: range, calls.Closure: type(_class_of)}
    if isinstance(x, Node) and type(x) not in kinds:
        raise refusal(f"the class of {describe(x)} is not known")
    return x.kind if type(x) is Mutable else kinds.get(type(x), type(x))


table.raw(type)(_class_of)
table.raw(isinstance)(lambda x, kinds: control.with_each_option(issubclass, _class_of(x), kinds))


@table.raw(callable)
def is_callable(x: Any) -> bool:
    if isinstance(x, calls.Closure | Native):
        return True
    return (
        calls.class_attribute(x.kind, "__call__") is not UNBOUND
        if type(x) is Mutable
        else callable(x)
    )


@table.raw(functools.reduce)
def reduce(function: Any, iterable: Any, initial: Any = UNBOUND, /) -> Any:
    return containers.bound(
        _fold(functools.partial(calls.call, function), iterable, initial),
        TypeError("reduce() of empty iterable with no initial value"),
    )


def _fold(combine: Callable[[Any, Any], Any], iterable: Any, initial: Any) -> Any:
    """With UNBOUND as its start, this starts from the first item, and gives UNBOUND for none."""
    so_far = Box(initial)

    def step(old: Any, item: Any) -> Any:
        return item if old is UNBOUND else combine(old, item)

    def add(item: Any, _: Join) -> None:
        old = memory.get(so_far)
        memory.put(
            so_far,
            control.with_each_option(lambda x: step(x, item), old)
            if initial is UNBOUND
            else combine(old, item),
        )

    iteration.for_each(iterable, add)
    return memory.get(so_far)


@table.raw(sum)
def add_up(iterable: Any, /, start: Any = 0) -> Any:
    return _fold(functools.partial(operators.apply, operator.add), iterable, start)


table.raw(math.prod)(
    lambda iterable, start=1: _fold(
        functools.partial(operators.apply, operator.mul), iterable, start
    )
)


def _select(condition: Any, a: Any, b: Any) -> Any:
    """`a if condition else b`, without a branch if they are numbers of one family."""
    common = (
        is_number(a)
        and is_number(b)
        and numbers.common_type([numbers.type_of(a), numbers.type_of(b)])
    )
    if type(condition) is not Value or not common:
        return control.branch(condition, lambda: a, lambda: b)
    chosen = ufuncs.pick(condition, numbers.to_type(a, common), numbers.to_type(b, common))
    if common[1] is numbers.EITHER:
        return chosen.with_flag(numbers.select(condition, is_python(a), is_python(b)))
    return chosen


def _define_extreme(function: Any, beats: Any) -> None:
    def extreme(*items: Any, key: Any = None, default: Any = UNBOUND) -> Any:
        def better(old: Any, new: Any) -> Any:
            scores = (new, old) if key is None else (calls.call(key, new), calls.call(key, old))
            return _select(operators.truth(operators.apply(beats, *scores)), new, old)

        if len(items) > 1:
            return functools.reduce(better, items)
        found = _fold(better, items[0], UNBOUND)
        if default is UNBOUND:
            return containers.bound(
                found, ValueError(f"{function.__name__}() iterable argument is empty")
            )
        return control.with_each_option(lambda x: default if x is UNBOUND else x, found)

    table.raw(function)(extreme)


_define_extreme(min, operator.lt)
_define_extreme(max, operator.gt)


def _search(iterable: Any, visit: Callable[[Any, Join], Any], otherwise: Callable[[], Any]) -> Any:
    """Visits items until one jumps to the Join with the answer."""

    def search() -> Any:
        iteration.for_each(iterable, lambda item, _: visit(item, found))
        return otherwise()

    with Join() as found:
        found.follow(search)
    return found.close()


def _define_quantifier(function: Any, deciding: bool) -> None:
    def visit(item: Any, found: Join) -> None:
        decides = operators.truth(item) if deciding else numbers.negated(operators.truth(item))
        control.branch(decides, lambda: found.jump(deciding), lambda: None)

    table.raw(function)(lambda iterable: _search(iterable, visit, lambda: not deciding))


_define_quantifier(any, True)
_define_quantifier(all, False)


@table.raw(next)
def first_item(iterator: Any, default: Any = UNBOUND, /) -> Any:
    if not isinstance(iterator, Lazy):
        raise TypeError(f"{describe(iterator)} is not an iterator")
    return _search(
        iterator,
        lambda item, found: found.jump(item),
        lambda: containers.bound(default, StopIteration()),
    )


def _map(function: Any, iterables: Any, take: Any) -> None:
    rows = iterables[0] if len(iterables) == 1 else Indexed.of(iteration.zipped, False, *iterables)
    iteration.for_each(
        rows, lambda row, _: take(calls.call(function, *((row,) if len(iterables) == 1 else row)))
    )


def _filter(function: Any, iterable: Any, take: Any) -> None:
    def visit(item: Any, _: Join) -> None:
        is_kept = operators.truth(item if function is None else calls.call(function, item))
        control.branch(is_kept, lambda: take(item), lambda: None)

    iteration.for_each(iterable, visit)


def _product(iterables: Any, take: Any, before: tuple[Any, ...] = ()) -> None:
    if not iterables:
        take(before)
    else:
        iteration.for_each(
            iterables[0], lambda item, _: _product(iterables[1:], take, (*before, item))
        )


@table.raw(itertools.product)
def product(*iterables: Any, repeat: Any = 1) -> Any:
    copies = [x if isinstance(x, tuple | Range) else iteration.to_list(x) for x in iterables]
    return Generator.of(_product, tuple(copies * operator.index(repeat)))


table.raw(map)(lambda function, *iterables: Generator.of(_map, function, iterables))
table.raw(filter)(lambda function, iterable: Generator.of(_filter, function, iterable))
table.raw(np.ndindex)(
    lambda *sizes: product(
        *map(make_range, sizes[0] if len(sizes) == 1 and type(sizes[0]) is tuple else sizes)
    )
)


@table.raw(sorted)
def in_order(iterable: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    items = iteration.to_list(iterable)
    keys = items if key is None else iteration.to_list(Generator.of(_map, key, (items,)))
    held, scores = memory.contents(items.box), memory.contents(keys.box)
    if is_constant(scores):
        order = table.evaluated(
            sorted, range(len(scores)), key=scores.__getitem__, reverse=bool(reverse)
        )
        return new_list(held[position] for position in order)
    values = stacks.stack(scores).columns.parts[0]
    if values.ndim != 1:
        raise TypeError("the keys must be numbers")
    ufuncs.require_none(
        ufuncs.apply(np.isnan, values), CompileError, "NaN has no place in a sorted list"
    )
    places = emit("Argsort", values, 0, bool(reverse), dtype=np.dtype(np.int32))
    result = new_list(
        stacks.transformed(stacks.stack(held), lambda x: emit("Gather", x, places, 0))
    )
    for box in stacks.boxes_in(held) + [items.box] * stacks.holds_containers(held):
        memory.overlap(result.box, box)
    return result


@table.raw(copy.copy)
def shallow_copy(x: Any) -> Any:
    if type(x) is Array:
        return creation.array(x)
    if type(x) is Row or is_list(x):
        return iteration.to_list(x)
    return new_dict(memory.contents(x.box), x.kind) if type(x) is Mutable else x


table.raw(copy.deepcopy)(lambda x: trees.tree_map(lambda leaf: leaf, x))
table.method(float, "is_integer")(lambda x: numbers.equal(x % 1, 0))
