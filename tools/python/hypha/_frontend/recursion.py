"""Writes each call of a function in place, unless the function turns out to call itself."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from hypha._frontend import control, memory
from hypha._frontend.builder import Block, Line, bind, current, refusal, require
from hypha._frontend.control import Checkpoint, Join, PathEnded
from hypha._frontend.lending import Loan
from hypha._frontend.merging import Edge, Merge, here, resume
from hypha._frontend.values import Array, Box, Mutable, Node, OneOf

# Translates a function's statements, given its arguments and the Join that `return` jumps to.
Body = Callable[[tuple[Any, ...], Join], Any]

_LEAST_DEPTH_ALLOWED = 100_000


class _Recursive(BaseException):
    def __init__(self, activation: _Activation) -> None:
        self.activation = activation


def _structure(x: Any, depth: int = 0) -> Any:
    """A recursion whose arguments differ in this is walking a structure, and is unrolled."""
    held = memory.get(x.box) if type(x) is Mutable and depth < 50 else x
    if isinstance(held, dict):
        return [(key, _structure(item, depth + 1)) for key, item in held.items()]
    if isinstance(held, tuple) and (type(x) is not Mutable or any(map(_is_container, held))):
        return [_structure(item, depth + 1) for item in held]
    if type(x) is Array:
        return x.ndim
    return x if x is None or type(x) is str else getattr(x, "kind", ...)


def _is_container(x: Any) -> bool:
    return isinstance(x, tuple | Mutable | Array)


def _boxes_in(x: Any, found: dict[Box, None]) -> dict[Box, None]:
    """The boxes that can be reached from a value, in order."""
    if isinstance(x, Array | Mutable | Box):
        box = x if isinstance(x, Box) else x.box
        if box not in found:
            found[box] = None
            # What lies outside the function is loaded only if it is used.
            _boxes_in(memory.get(box) if box.serial > 0 else None, found)
    elif isinstance(x, tuple | dict | OneOf | Node):
        parts: Any = (
            x.values() if isinstance(x, dict) else getattr(x, "options", getattr(x, "parts", x))
        )
        for part in parts:
            _boxes_in(part, found)
    return found


class _Activation:
    """A call that is being translated."""

    def __init__(self, identity: Any, arguments: tuple[Any, ...]) -> None:
        self.identity = identity
        self.structure = _structure(arguments)
        self.graph: _RecursiveGraph | None = None


class _RecursiveGraph:
    """A function that calls itself. Its calls merge at its start, as the trips of a loop do, and
    its results merge at its end. It is translated again until neither merge changes.
    """

    def __init__(self, arguments: tuple[Any, ...], lent: list[int]) -> None:
        self._horizon = next(current().serials)
        self._lent = lent  # The positions of the arguments that it writes to.
        self._first_loan = Loan(arguments, lent)
        self._origin = here((0, self._first_loan.arguments))
        self._calls = [self._origin]
        self._returns: list[Edge] = []  # Each brings a result, and the arrays that were lent.
        # For each call of this pass: its place among the calls, and a graph that will make it.
        self._lines: list[tuple[int, Block]] = []
        self._depth: Any = 0
        self._arguments: tuple[Any, ...] = ()
        # For the boxes in the parameters of every pass: a place among the lent arrays, or None.
        self._parameters: dict[Box, int | None] = {}
        resume(self._origin)

    def position_of(self, parameter: Box) -> int | None:
        """The position of the argument that is an array with this box, if one is."""
        boxes = [x.box if type(x) is Array else None for x in self._arguments]
        return boxes.index(parameter) if parameter in boxes else None

    def _merge(self, edges: list[Edge]) -> Merge:
        return Merge(edges, self._origin, self._horizon)

    def _begin_pass(self, start: Merge, graph: Block) -> None:
        self._lines = []
        self._depth, self._arguments = start.enter(graph)
        places = {self._arguments[position].box: i for i, position in enumerate(self._lent)}
        for box in start.new_boxes():
            self._parameters[box] = places.get(box)
            box.is_parameter = box not in places

    def _parameters_in(self, result: Merge) -> dict[Box, set[int | None]]:
        """For each new box of a result, the places of the parameters that it may overlap."""
        return {
            box: {self._parameters[source] for source in sources if source in self._parameters}
            for box, sources in result.new_boxes().items()
        }

    def _receive(self, result: Merge, loan: Loan, passed: list[Box]) -> Any:
        """Continues after a call, which may have written to what was there before the recursion.

        `passed` has the boxes that the callee could reach, other than those.
        """
        for box, held in result.store.items():
            if held is not self._origin.store.get(box, box.initial):
                memory.put(box, held)
                for other in current().aliases.get(box, ()):
                    if other.serial > self._horizon:
                        memory.lose_track(other)
        value, copies = result.value
        value = loan.end(copies, value)
        for box, places in self._parameters_in(result).items():
            for other in result.aliases.get(box, ()):
                memory.link(box, other, memory.OVERLAPS)
            for place in places:
                for other in passed if place is None else [loan.arrays[place].box]:
                    memory.overlap(box, other)
        return value

    def call_again(self, arguments: tuple[Any, ...]) -> Any:
        builder = current()
        loan = Loan(arguments, self._lent)
        edge = here((self._depth + 1, loan.arguments))
        call = builder.new_block("call")
        self._calls.append(edge._replace(block=call))
        self._lines.append((len(self._calls) - 1, call))
        resume(here())
        if not self._returns:
            raise PathEnded
        result = self._merge(self._returns)
        bind(result.parameters, f"{call.name}()")
        shared = tuple(held for box, held in edge.store.items() if box.serial < self._horizon)
        reached = _boxes_in((loan.arguments, shared), {})
        passed = [box for box in reached if box.serial > self._horizon]
        return self._receive(result, loan, passed)

    def write(self, body: Body) -> Any:
        builder = current()
        site, block = builder.site, builder.block
        checkpoint = Checkpoint()
        earlier_form = None
        for _ in range(control.MOST_PASSES):
            start = self._merge(self._calls)
            graph = builder.new_block("recursion", start.parameters)
            with Join() as returned:
                self._begin_pass(start, graph)
                limit = max(sys.getrecursionlimit(), _LEAST_DEPTH_ALLOWED)
                require(self._depth < limit, RecursionError, "maximum recursion depth exceeded")
                returned.follow(lambda: body(self._arguments, returned))  # noqa: B023
            lent = tuple(self._arguments[position] for position in self._lent)
            self._returns += [edge._replace(value=(edge.value, lent)) for edge in returned.edges]
            if not self._returns:
                raise refusal("this function calls itself on every path, so it never returns")
            found, result = self._merge(self._calls), self._merge(self._returns)
            form = result.form, list(self._parameters_in(result).values())
            if form == earlier_form and found.form == start.form:
                break
            earlier_form = form
            checkpoint.restore()
        else:
            raise refusal("the types in this recursion change at every call")
        returned.return_from_edges(result)
        for position, call in self._lines:
            call.tail = Line(f"{graph.name}({', '.join(found.arguments[position])})", site)
        resume(self._origin, block)
        first = control.forgetting_constants(found.parameters, found.arguments[0])
        bind(result.parameters, f"{graph.name}({first})")
        return self._receive(result, self._first_loan, [])


def call(identity: Any, arguments: tuple[Any, ...], body: Body) -> Any:
    builder = current()
    activation = _Activation(identity, arguments)
    for outer in reversed(builder.calls):
        if outer.identity == identity and outer.structure == activation.structure:
            if outer.graph is None:
                raise _Recursive(outer)
            return outer.graph.call_again(arguments)
    checkpoint = Checkpoint()
    builder.calls.append(activation)
    try:
        try:
            with Join() as returned:
                returned.follow(lambda: body(arguments, returned))
            return returned.close()
        except _Recursive as found:
            if found.activation is not activation:
                raise
        lent: list[int] = []
        while True:
            checkpoint.restore()
            activation.graph = _RecursiveGraph(arguments, lent)
            try:
                return activation.graph.write(body)
            except memory.WriteToParameter as error:
                position = activation.graph.position_of(error.parameter)
                if position is None:
                    raise
                lent = [*lent, position]
    finally:
        builder.calls.pop()
