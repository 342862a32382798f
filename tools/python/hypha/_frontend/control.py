"""Control flow: branches, loops and the places where their paths meet.

Every construct opens a Join, follows each of its paths, and closes the Join. Usually the construct
becomes a call that returns what has changed. If a path has left it by `break`, `continue` or
`return`, the code that follows becomes a graph instead, and the other paths end by calling that.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any, NoReturn

from hypha._arguments import is_foreign_module
from hypha._errors import CompileError
from hypha._frontend import numbers
from hypha._frontend.builder import (
    Block,
    Failing,
    Line,
    Value,
    bind,
    current,
    quote,
    refusal,
)
from hypha._frontend.merging import Edge, Merge, here, resume
from hypha._frontend.values import ABSENT, Box, OneOf

# How often the body of a loop or of a recursion is translated before its types must have settled.
MOST_PASSES = 10

Path = Callable[[], Any]


class PathEnded(BaseException):
    """Unwinds the translation of a path that has jumped away or raised an exception."""


class TooLarge(CompileError):
    """Translation has made more values than its budget allows."""


def as_tuple(arguments: Sequence[str]) -> str:
    return f"({''.join([argument + ', ' for argument in arguments])})"


class Join:
    """A place that paths lead to. Use it in a `with` block while they are followed."""

    def __init__(self, dead: Collection[Box] = ()) -> None:
        builder = current()
        self.origin = here()
        resume(self.origin)
        self.horizon = next(builder.serials)
        if self.horizon > builder.outside.budget:
            raise TooLarge(
                *refusal("this function is too large once its calls are written out").args
            )
        self.dead = dead  # The variables that nothing reads from here on.
        self.edges: list[Edge] = []
        self.is_bypassed = False
        self._site = builder.site
        self._depth = len(builder.joins)
        self._first_dead_end = len(builder.dead_ends)

    def __enter__(self) -> Join:
        current().joins.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        current().joins.pop()
        current().site = self._site

    def arrive(self, value: Any = None) -> None:
        self.edges.append(here(value))
        for inner in current().joins[self._depth + 1 :]:
            inner.is_bypassed = True

    def jump(self, value: Any = None) -> NoReturn:
        self.arrive(value)
        raise PathEnded

    def follow(self, path: Path) -> None:
        """Translates a path, which arrives here unless it ends in some other way."""
        try:
            self.arrive(path())
        except PathEnded:
            return

    def merge(self, edges: list[Edge] | None = None) -> Merge:
        return Merge(edges or self.edges, self.origin, self.horizon, self.dead)

    def return_from_edges(self, merge: Merge) -> None:
        """Makes each path return its arguments, and each that raised a tuple of their types."""
        builder = current()
        for edge, arguments in zip(self.edges, merge.arguments[-len(self.edges) :], strict=True):
            edge.block.tail = Line(as_tuple(arguments), self._site)
        nothing = [numbers.placeholder(x.dtype, x.ndim, x.is_python) for x in merge.parameters]
        for block in builder.dead_ends[self._first_dead_end :]:
            block.tail = Line(as_tuple(nothing), self._site)
        del builder.dead_ends[self._first_dead_end :]

    def close(self) -> Any:
        """Continues where the paths meet, and gives the value that they brought."""
        builder = current()
        if not self.edges:
            raise PathEnded
        only = self.edges[0]
        if len(self.edges) == 1 and (self.is_bypassed or only.block is self.origin.block):
            builder.block, builder.store, builder.aliases = only[:3]
            return only.value
        merge = self.merge()
        builder.block = self.origin.block
        if not self.is_bypassed:
            self.return_from_edges(merge)
            bind(merge.parameters, builder.block.tail.text)
            return merge.enter(builder.block)
        after = builder.new_block("after", merge.parameters)
        for edge, arguments in zip(self.edges, merge.arguments, strict=True):
            edge.block.tail = Line(f"{after.name}({', '.join(arguments)})", self._site)
        return merge.enter(after)


class Checkpoint:
    """Lets the front end take back all that it has written since now."""

    def __init__(self) -> None:
        builder = current()
        self._origin = here()
        resume(self._origin)
        self._site = builder.site
        self._counts = len(builder.block.items), len(builder.dead_ends)
        self._joins = [(join, len(join.edges), join.is_bypassed) for join in builder.joins]

    def restore(self) -> None:
        builder = current()
        resume(self._origin)
        builder.site = self._site
        del builder.block.items[self._counts[0] :], builder.dead_ends[self._counts[1] :]
        for join, count, was_bypassed in self._joins:
            del join.edges[count:]
            join.is_bypassed = was_bypassed


def stop(failing: Failing, message: str) -> NoReturn:
    """Ends this path with an exception at run time."""
    builder = current()
    builder.add(f"Assert(false, {quote(message)})", failing)
    builder.dead_ends.append(builder.block)
    raise PathEnded


def _another(error: BaseException) -> BaseException:
    if is_foreign_module(type(error).__module__):
        return copy.copy(error)
    # A copy would pass `args` to the constructor, which the user's class may not expect.
    fresh = type(error).__new__(type(error), *error.args)
    vars(fresh).update(vars(error))
    return fresh


def fail(error: BaseException) -> NoReturn:
    """Ends this path with the exception that CPython would raise here."""
    stop(lambda _: _another(error), f"{type(error).__name__}: {error}")


def _only_failure(arm: Block) -> Line | None:
    """The statement of an arm that does nothing but raise."""
    dead_ends = current().dead_ends
    if dead_ends and dead_ends[-1] is arm and len(arm.items) == 1:
        assert isinstance(arm.items[0], Line)
        return arm.items[0]
    return None


def branch(condition: Any, on_true: Path, on_false: Path, dead: Collection[Box] = ()) -> Any:
    """Follows one of two paths, by a Python bool, and gives the value of the one taken."""
    if type(condition) is not Value:
        return on_true() if condition else on_false()
    builder = current()
    site = builder.site
    with Join(dead) as join:
        origin = builder.block
        first = builder.block = builder.new_block("then")
        join.follow(on_true)
        resume(join.origin)
        builder.site = site
        failure = _only_failure(first)
        if failure is None:
            second = builder.new_block("else")
            builder.end(f"Switch({condition.name}, {first.name}, {second.name})()")
            builder.block = second
            join.follow(on_false)
    if failure is None:
        return join.close()
    # An assertion is cheaper than a branch, and transforms and file formats deal with it better.
    builder.dead_ends.pop()
    text = failure.text.replace("false", f"LogicalNot({condition.name})", 1)
    origin.items[-1] = failure._replace(text=text)
    return on_false()


def choose(index: Any, paths: dict[int, Path]) -> Any:
    """Follows the path that an integer names, which is sure to be one of the keys."""
    if type(index) is not Value:
        return paths[index]()
    if len(paths) <= 2:
        (key, first), *others = paths.items()
        return branch(numbers.equal(index, key), first, others[0][1]) if others else first()
    builder = current()
    site = builder.site
    with Join() as join:
        arms = {key: builder.new_block("case") for key in paths}
        any_arm = next(iter(arms.values()))
        names = [arms.get(key, any_arm).name for key in range(max(arms) + 1)]
        builder.end(f"SwitchLayer({index.name}, {as_tuple(names)})()")
        for key, path in paths.items():
            resume(join.origin, arms[key])
            builder.site = site
            join.follow(path)
    return join.close()


def split(one_of: OneOf, function: Callable[[Any], Any]) -> Any:
    """Applies a function to each option. One that does not compile is an error if it is met."""
    errors = []

    def attempt(option: Any) -> Any:
        checkpoint = Checkpoint()
        try:
            return function(option)
        except CompileError as error:
            if type(error) is not CompileError:
                raise
            errors.append(error)
            checkpoint.restore()
            fail(error)

    options = {i: option for i, option in enumerate(one_of.options) if option is not ABSENT}
    try:
        return choose(one_of.index, {i: functools.partial(attempt, x) for i, x in options.items()})
    except PathEnded:
        if errors:
            raise errors[0] from None
        raise


def with_each_option(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls a function with arguments of which none is a OneOf, or a tuple that holds one."""
    for position, argument in enumerate(arguments):
        if type(argument) is OneOf or (type(argument) is tuple and _holds_options(argument)):
            before, after = arguments[:position], arguments[position + 1 :]

            def again(x: Any, before: Any = before, after: Any = after) -> Any:
                return with_each_option(function, *before, x, *after)

            if type(argument) is OneOf:
                return split(argument, again)
            items: Any = argument
            return with_each_option(lambda *known, then=again: then(known), *items)
    return function(*arguments)


def _holds_options(items: tuple[Any, ...]) -> bool:
    return any(type(x) is OneOf or (type(x) is tuple and _holds_options(x)) for x in items)


def forgetting_constants(parameters: list[Value], arguments: list[str]) -> str:
    """The arguments of a first call, written so that analysis does not unroll what follows."""
    return ", ".join(
        f"Depend({argument})" if parameter.ndim == 0 else argument
        for parameter, argument in zip(parameters, arguments, strict=True)
    )


def _loop(trip: Callable[[Join], Any], guess: Path, dead: Collection[Box] = ()) -> None:
    """Repeats `trip` until it jumps out. Jumping to the Join that it is given starts the next one.

    The trip is translated again until the merge at its start no longer changes. `guess` writes to
    what the loop is likely to change, so that once is usually enough.
    """
    builder = current()
    with Join(dead) as start:
        builder.block = Block("@guess")
        guess()
        edges = [start.origin, here()]
        resume(start.origin)
        checkpoint = Checkpoint()
        assumed = start.merge(edges)
        for _ in range(MOST_PASSES):
            body = builder.new_block("loop", assumed.parameters)
            assumed.enter(body)
            start.follow(lambda: trip(start))
            edges += start.edges
            found = start.merge(edges)
            if found.form == assumed.form:
                break
            checkpoint.restore()
            assumed = start.merge(edges)
        else:
            raise refusal(
                "the types of the values in this loop change on every trip",
                hint="keep the length of each tuple and the rank of each array the same",
            )
    for edge, arguments in zip(reversed(start.edges), reversed(found.arguments), strict=False):
        edge.block.tail = Line(f"{body.name}({', '.join(arguments)})", builder.site)
    first = forgetting_constants(found.parameters, found.arguments[0])
    start.origin.block.tail = Line(f"{body.name}({first})", builder.site)


def repeat_while(
    test: Path, body: Callable[[Join], Any], guess: Path, dead: Collection[Box] = ()
) -> None:
    """A `while` loop. Its body is given the Join that `continue` jumps to."""

    def trip(next_trip: Join) -> None:
        def go_on() -> None:
            body(next_trip)
            next_trip.jump()

        branch(test(), go_on, end.jump)

    with Join(dead) as end:
        _loop(trip, guess, dead)
    end.close()


def as_graph(label: str, parameters: list[Value], path: Path) -> tuple[str, Merge]:
    """Translates a path as a graph that returns the merge's parameters, for the caller to call."""
    builder = current()
    with Join() as join:
        graph = builder.block = builder.new_block(label, parameters)
        join.follow(path)
    if not join.edges:
        raise refusal("this transforms a function that always raises an exception")
    merge = join.merge()
    join.return_from_edges(merge)
    resume(join.origin)
    return graph.name, merge
