"""Merges what several paths know, at the place where they meet.

Whatever differs between the paths becomes a parameter of the code that follows, as at a phi node in
SSA, and each path passes its own value for it.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from hypha._errors import CompileError
from hypha._frontend import memory, numbers, stacks
from hypha._frontend.builder import I64, Block, Value, current, emit_scalar, refusal, spell
from hypha._frontend.memory import OVERLAPS
from hypha._frontend.stacks import Column, Stacked
from hypha._frontend.values import (
    ABSENT,
    UNBOUND,
    Array,
    Box,
    Mutable,
    Node,
    OneOf,
    Unusable,
    is_number,
    is_python,
    like_tuple,
)

# An array that may be any of more arrays than this gets no flags, which would grow quadratically.
_MOST_FLAGGED_ALIASES = 8
_DEAD = Unusable("this variable is read in a way that Hypha did not foresee")


class Edge(NamedTuple):
    """A path as it arrives, with the value that it brings."""

    block: Block
    store: dict[Box, Any]
    aliases: dict[Box, dict[Box, Any]]
    value: Any


def here(value: Any = None) -> Edge:
    builder = current()
    return Edge(builder.block, builder.store, builder.aliases, value)


def resume(edge: Edge, block: Block | None = None) -> None:
    """Continues from a copy of what an edge knows."""
    builder = current()
    builder.block = block or edge.block
    builder.store, builder.aliases = dict(edge.store), dict(edge.aliases)


def _constant_key(x: Any) -> Any:
    """Equal only for constants that no program can tell apart."""
    return (type(x), repr(x)) if is_number(x) or type(x) in (str, bytes, range) else id(x)


def _kind_of(x: Any) -> Any:
    """Values of one kind merge into one value, and those of several kinds into a OneOf."""
    kind = type(x)
    if kind is Array or (kind is Value and x.ndim > 0):
        return kind, x.dtype, x.ndim
    if kind is Mutable:
        return x.kind
    if isinstance(x, Node):
        return kind, x.tag, len(x.parts)
    if isinstance(x, tuple):
        return kind, len(x)
    return kind if kind is slice or kind is Box else _constant_key(x)


class Merge:
    """The merge of some edges that all come from `origin`.

    What was made before the serial number `horizon` is in scope where they meet. `form` is equal
    for two merges that differ only in the names of their parameters.
    """

    def __init__(
        self, edges: list[Edge], origin: Edge, horizon: int, dead: Collection[Box] = ()
    ) -> None:
        self._edges = edges
        self._horizon = horizon
        self._new_boxes: dict[tuple[Any, ...], Box] = {}
        # For each new box and edge: the boxes that it stands for, and whether it is all of one.
        self._sources: dict[Box, list[dict[Box, Any]]] = {}
        self.parameters: list[Value] = []
        self.arguments: list[list[str]] = [[] for _ in edges]
        self.form: list[Any] = []
        self.store = dict(origin.store)
        self.aliases = dict(origin.aliases)

        before = here()
        try:
            self.value = self._merge([edge.value for edge in edges])
            self._merge_stores(origin, dead)
            self._merge_aliases()
        finally:
            builder = current()
            builder.block, builder.store, builder.aliases = before[:3]

    def enter(self, block: Block) -> Any:
        """Continues in a block in which the parameters are defined."""
        resume(Edge(block, self.store, self.aliases, None))
        return self.value

    def new_boxes(self) -> dict[Box, set[Box]]:
        """For each box that the merge made, the boxes of the edges that may share its memory."""
        return {
            merged: {
                box
                for edge, sources in zip(self._edges, by_edge, strict=True)
                for source in sources
                for box in (source, *edge.aliases.get(source, ()))
            }
            for merged, by_edge in self._sources.items()
        }

    def _on_edges(self, function: Callable[[Any], Any], column: list[Any]) -> list[Any]:
        """Applies a function to each edge's value, at the end of that edge."""
        builder = current()
        results = []
        for edge, x in zip(self._edges, column, strict=True):
            builder.block, builder.store, builder.aliases = edge[:3]
            results.append(x if x is ABSENT else function(x))
        return results

    def _merge_stores(self, origin: Edge, dead: Collection[Box]) -> None:
        known = origin.store
        changed = {
            box
            for edge in self._edges
            for box, held in edge.store.items()
            if box.serial < self._horizon and held is not known.get(box, box.initial)
        }
        for box in sorted(changed, key=lambda box: box.serial):
            if box in dead:
                self.store[box] = _DEAD
            else:
                self.form.append(box)
                self.store[box] = self._contents(box, [box] * len(self._edges))

    def _contents(self, merged: Box, boxes: list[Any]) -> Any:
        column = self._on_edges(memory.get, boxes)
        present = [held for held in column if held is not ABSENT]
        lost = next((held for held in present if type(held) is Unusable), None)
        if lost is not None:
            self.form.append(Unusable)
            return lost
        if merged.kind is list:
            return self._list(merged, column)
        return self._dict(column) if merged.kind is dict else self._merge(column)

    def _dict(self, column: list[Any]) -> Any:
        orders = [list(held) for held in column if held is not ABSENT]
        keys = list(dict.fromkeys(key for order in orders for key in order))
        self.form.append(keys)
        if any(order != [key for key in keys if key in set(order)] for order in orders):
            return Unusable("the order of these keys depends on the path that the run takes")
        return {
            key: self._merge([x if x is ABSENT else x.get(key, UNBOUND) for x in column])
            for key in keys
        }

    def _list(self, merged: Box, column: list[Any]) -> Any:
        lengths = {type(held) is tuple and (len(held),) for held in column if held is not ABSENT}
        if len(lengths) == 1 and False not in lengths:
            return self._merge(column)
        for position, held in enumerate(column):
            for box in stacks.boxes_in(held if held is not ABSENT else ()):
                self._sources_of(merged)[position][box] = OVERLAPS
        try:
            stacked = self._on_edges(lambda held: stacks.stack(held) or (), column)
            return Stacked(
                None, self._columns([x if x is ABSENT else x and x.columns for x in stacked])
            )
        except CompileError as error:
            self.form.append(Unusable)
            return Unusable(str(error).partition("error: ")[2].partition("\n")[0])

    def _columns(self, column: list[Any]) -> Any:
        """Merges the columns of stacked lists. An empty tuple stands for an empty list."""
        present = [x for x in column if x is not ABSENT and x != ()]
        first = present[0]
        if type(first) is not Column and all(_kind_of(x) == _kind_of(first) for x in present):
            self.form.append(_kind_of(first))
            return like_tuple(
                first,
                [
                    self._columns([x if x is ABSENT or not x else x[i] for x in column])
                    for i in range(len(first))
                ],
            )
        common = stacks.common_type(present)
        if first.tag is not float:
            current().unrolling_wishes += 1
        # A placeholder has no elements, so it serves as an empty list.
        column = [ABSENT if x == () else x for x in column]
        column = self._on_edges(lambda x: stacks.converted(x, common), column)
        data, flags = ([x if x is ABSENT else x.parts[i] for x in column] for i in (0, 1))
        self.form.append(first.tag)
        self.form.append(common)
        is_python = self._tensors(flags) if common[1] is numbers.EITHER else common[1]
        return Column(first.tag, self._tensors(data), is_python)

    def _is_unchanged(self, values: list[Any]) -> bool:
        """Whether each edge brings one Value that is still in scope."""
        first = values[0]
        if type(first) is not Value or first.serial >= self._horizon:
            return False
        if any(x is not first for x in values):
            return False
        self.form.append(first.name)
        return True

    def _merge(self, column: list[Any]) -> Any:
        present = [x for x in column if x is not ABSENT]
        first = present[0]
        if self._is_unchanged(present):
            return first
        # This is the usual case, which needs no conversion.
        if type(first) is Value and all(
            type(x) is Value and x.type() == first.type() and type(x.is_python) is bool
            for x in present
        ):
            return self._parameter(column, first.dtype, first.ndim, first.is_python)
        options = [
            option
            for x in present
            for option in (x.options if type(x) is OneOf else (x,))
            if option is not ABSENT
        ]
        types = [numbers.type_of(option) for option in options if is_number(option)]

        def kind_of(x: Any) -> Any:
            # Each use of a OneOf costs a branch, so views are kept apart only where they must be.
            if type(x) is Array and x.steps and current().outside.keeps_views_apart:
                base = x.box if x.box.serial < self._horizon else id(x.box)
                return _kind_of(x), base, repr([step.form() for step in x.steps])
            return (
                numbers.family_of(numbers.type_of(x), types).char if is_number(x) else _kind_of(x)
            )

        kinds = list(dict.fromkeys(map(kind_of, options)))
        if len(kinds) == 1 and len(options) == len(present):
            chosen = iter(options)
            return self._alike([x if x is ABSENT else next(chosen) for x in column])
        return self._one_of(column, kinds, kind_of)

    def _one_of(self, column: list[Any], kinds: list[Any], kind_of: Callable[[Any], Any]) -> OneOf:
        groups = [[ABSENT] * len(column) for _ in kinds]
        positions = iter([position for position, x in enumerate(column) if x is not ABSENT])

        def sort_into_groups(x: Any) -> Any:
            position = next(positions)
            places: list[int] = []
            for option in x.options if type(x) is OneOf else (x,):
                places.append(len(places) if option is ABSENT else kinds.index(kind_of(option)))
                if option is ABSENT:
                    continue
                if groups[places[-1]][position] is not ABSENT:
                    raise refusal("a value here has too many types, which depend on the path taken")
                groups[places[-1]][position] = option
            if type(x) is not OneOf:
                return places[0]
            if places == list(range(len(places))):
                return x.index
            return emit_scalar("TupleGetItem", places, x.index, dtype=I64)

        index = self._numbers(self._on_edges(sort_into_groups, column))
        self.form.append(len(kinds))
        return OneOf(index, [self._alike(group) for group in groups])

    def _alike(self, column: list[Any]) -> Any:
        first = next(x for x in column if x is not ABSENT)
        kind = type(first)
        if is_number(first):
            return self._numbers(column)
        self.form.append(_kind_of(first))
        if kind is Value:
            return self._tensors(column)
        if kind is Array:
            return self._arrays(column)
        if kind is Box:
            return self._box(column)
        if kind is Mutable:
            return Mutable(first.kind, self._box([x if x is ABSENT else x.box for x in column]))
        if kind is slice:
            return slice(*self._parts(column, lambda x: (x.start, x.stop, x.step)))
        if isinstance(first, Node):
            return kind(first.tag, *self._parts(column, lambda x: x.parts))
        if isinstance(first, tuple):
            return like_tuple(first, self._parts(column, lambda x: x))
        return first

    def _parts(self, column: list[Any], parts_of: Callable[[Any], Any]) -> list[Any]:
        rows = [x if x is ABSENT else parts_of(x) for x in column]
        count = len(next(row for row in rows if row is not ABSENT))
        return [
            self._merge([row if row is ABSENT else row[i] for row in rows]) for i in range(count)
        ]

    def _numbers(self, column: list[Any]) -> Any:
        present = [x for x in column if x is not ABSENT]
        first = present[0]
        if self._is_unchanged(present):
            return first
        if all(type(x) is not Value and _constant_key(x) == _constant_key(first) for x in present):
            self.form.append(_constant_key(first))
            return first
        common = numbers.common_type([numbers.type_of(x) for x in present])
        assert common is not None
        converted = self._on_edges(lambda x: numbers.to_type(x, common), column)
        merged = self._parameter(converted, common[0], 0, common[1] is True)
        if common[1] is not numbers.EITHER:
            return merged
        flags = [x if x is ABSENT else is_python(x) for x in column]
        return merged.with_flag(self._parameter(flags, numbers.BOOL, 0, True))

    def _tensors(self, column: list[Any]) -> Value:
        first = next(x for x in column if x is not ABSENT)
        return self._parameter(column, first.dtype, first.ndim, False)

    def _parameter(self, column: list[Any], dtype: Any, ndim: int, is_scalar: bool) -> Value:
        parameter = current().new_value(dtype, ndim, is_scalar)
        self.parameters.append(parameter)
        self.form.append(parameter.type())
        for arguments, x in zip(self.arguments, column, strict=True):
            arguments.append(
                numbers.placeholder(dtype, ndim, is_scalar) if x is ABSENT else spell(x)
            )
        return parameter

    def _arrays(self, column: list[Any]) -> Array:
        present = [x for x in column if x is not ABSENT]
        first = present[0]
        forms = [[step.form() for step in x.steps] for x in present]
        if all(form == forms[0] for form in forms) and (
            not first.steps or all(x.box is first.box for x in present)
        ):
            box = self._box([x if x is ABSENT else x.box for x in column])
            steps = tuple(self._parts(column, lambda x: x.steps))
            return Array(box, first.dtype, first.ndim, steps)

        # These views have nothing in common, so the merged array has elements of its own.
        def elements(x: Array) -> Any:
            held = memory.get(x.box)
            return held if type(held) is Unusable else memory.read(x)

        key = tuple(map(id, column))
        if key not in self._new_boxes:
            values = self._on_edges(elements, column)
            lost = [value for value in values if type(value) is Unusable]
            self._new_boxes[key] = box = Box(lost[0] if lost else self._tensors(values), Array)
            box.frozen = next((x.box.frozen for x in present if x.box.frozen), "")
            for sources, x in zip(self._sources_of(box), column, strict=True):
                if x is not ABSENT:
                    sources[x.box] = OVERLAPS if x.steps else True
        self.form.append(list(self._new_boxes).index(key))
        return Array(self._new_boxes[key], first.dtype, first.ndim)

    def _box(self, boxes: list[Any]) -> Box:
        present = [box for box in boxes if box is not ABSENT]
        first: Box = present[0]
        if first.serial < self._horizon and all(box is first for box in present):
            self.form.append(first)
            return first
        key = tuple(boxes)
        if key not in self._new_boxes:
            self._new_boxes[key] = merged = Box(kind=first.kind)
            merged.is_row_major = all(box.is_row_major for box in present)
            merged.frozen = next((box.frozen for box in present if box.frozen), "")
            for sources, box in zip(self._sources_of(merged), boxes, strict=True):
                if box is not ABSENT:
                    sources[box] = True
            merged.initial = self._contents(merged, boxes)
        merged = self._new_boxes[key]
        self.form.append((list(self._new_boxes).index(key), merged.is_row_major, merged.frozen))
        return merged

    def _sources_of(self, box: Box) -> list[dict[Box, Any]]:
        return self._sources.setdefault(box, [{} for _ in self._edges])

    def _merge_aliases(self) -> None:
        """Finds which boxes may be the same memory after the merge, and when."""
        if not self._sources and all(edge.aliases == self.aliases for edge in self._edges):
            return
        count = len(self._edges)
        flags: dict[tuple[Box, Box], list[Any]] = {}
        for position, edge in enumerate(self._edges):
            # What each box of this edge has become. An old one also stays itself.
            heirs: dict[Box, list[tuple[Box, Any]]] = {}
            for merged, sources in self._sources.items():
                for source, flag in sources[position].items():
                    heirs.setdefault(source, []).append((merged, flag))
            for box in (*heirs, *edge.aliases):
                if box.serial < self._horizon and (box, True) not in heirs.setdefault(box, []):
                    heirs[box].append((box, True))
            for source, mine in heirs.items():
                for other, flag in [(source, True), *edge.aliases.get(source, {}).items()]:
                    for a, a_is_whole in mine:
                        for b, b_is_whole in heirs.get(other, ()):
                            if a.serial > b.serial and b not in self.aliases.get(a, ()):
                                column = flags.setdefault((a, b), [False] * count)
                                is_exact = a_is_whole and b_is_whole and column[position] is False
                                column[position] = flag if is_exact else OVERLAPS

        builder = current()
        places = {box: position for position, box in enumerate(self._sources)}
        for a, b in sorted(flags, key=lambda pair: (pair[0].serial, pair[1].serial)):
            column = flags[a, b]
            is_flagged = (
                a.kind is b.kind is Array
                and len(self.aliases.get(a, ())) < _MOST_FLAGGED_ALIASES
                and all(flag is not OVERLAPS for flag in column)
            )
            self.form.append((places.get(a, a), places.get(b, b), is_flagged))
            flag = self._numbers(column) if is_flagged else OVERLAPS
            builder.aliases = self.aliases
            memory.link(a, b, flag)
