"""Which names a function defines, which it captures, and where each is still needed."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from hypha._errors import SourceFile

COMPREHENSIONS = (ast.ListComp, ast.DictComp, ast.SetComp, ast.GeneratorExp)


class Names:
    """The names that some expressions use."""

    def __init__(self, owner: Definition, nodes: Iterable[Any]) -> None:
        self.read: set[str] = set()
        self.bound: set[str] = set()
        self.maybe_bound: set[str] = set()  # By `:=`, which may not be reached.
        pending = list(nodes)
        while pending:
            node = pending.pop()
            kind = type(node)
            if kind is ast.Name:
                (self.bound if type(node.ctx) is ast.Store else self.read).add(node.id)
            elif kind is list:
                pending += node
            elif kind is ast.Lambda or kind is ast.FunctionDef:
                pending += (node.args.defaults, node.args.kw_defaults)
                pending += getattr(node, "decorator_list", ())
                owner.captured |= owner.inner(node).free
            elif kind in COMPREHENSIONS:
                pending.append(node.generators[0].iter)
                self._add_comprehension(owner, node)
            elif kind is ast.NamedExpr:
                self.maybe_bound.add(node.target.id)
                pending.append(node.value)
            elif kind is not ast.Constant and isinstance(node, ast.AST):
                owner.is_generator |= kind is ast.Yield or kind is ast.YieldFrom
                pending += [getattr(node, field) for field in node._fields]

    def _add_comprehension(self, owner: Definition, node: Any) -> None:
        first, *others = node.generators
        parts = [getattr(node, field) for field in node._fields if field != "generators"]
        outer_captured, owner.captured = owner.captured, set()
        inner = Names(owner, [parts, first.target, first.ifs, others])
        free = (inner.read | inner.maybe_bound | owner.captured) - inner.bound
        # A generator runs later, as a closure does.
        is_lazy = type(node) is ast.GeneratorExp
        owner.captured = outer_captured | (free if is_lazy else owner.captured - inner.bound)
        owner.comprehensions[node] = inner.bound, free
        self.read |= free
        self.maybe_bound |= inner.maybe_bound


class _Exits(NamedTuple):
    """The variables that are live where `break` and `continue` lead."""

    on_break: frozenset[str] = frozenset()
    on_continue: frozenset[str] = frozenset()


class Definition:
    """A `def` or a `lambda`, with what translation needs to know of its variables."""

    def __init__(self, node: Any, file: SourceFile) -> None:
        self.node = node
        self.file = file
        self.name: str = getattr(node, "name", "<lambda>")
        self.body = (
            [ast.copy_location(ast.Return(node.body), node.body)]
            if type(node) is ast.Lambda
            else node.body
        )
        self.captured: set[str] = set()  # The names that inner functions use.
        self.globals: set[str] = set()
        self.is_generator = False
        # For each comprehension: the names that it binds, and the others that it uses.
        self.comprehensions: dict[ast.AST, tuple[set[str], set[str]]] = {}
        # The variables that are live after each `if` and loop, and at the start of each trip.
        self.live_after: dict[ast.AST, frozenset[str]] = {}
        self.live_in_loop: dict[ast.AST, frozenset[str]] = {}
        self._inner: dict[ast.AST, Definition] = {}
        self._names: dict[ast.AST, Names] = {}
        self._outer: set[str] = set()

        self._live_before(self.body, frozenset(), _Exits())
        arguments = node.args
        parameters = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
        parameters += filter(None, (arguments.vararg, arguments.kwarg))
        bound = {parameter.arg for parameter in parameters}
        used = self.captured | self._outer
        for names in self._names.values():
            bound |= names.bound | names.maybe_bound
            used |= names.read
        self.locals = sorted(bound - self._outer - self.globals)
        self.free = used.difference(self.locals, self.globals)

    def inner(self, node: ast.AST) -> Definition:
        if node not in self._inner:
            self._inner[node] = Definition(node, self.file)
        return self._inner[node]

    def _names_in(self, node: Any) -> Names:
        if node in self._names:
            return self._names[node]
        names = self._names[node] = Names(self, [node])
        kind = type(node)
        if kind is ast.AugAssign:
            names.read |= names.bound
        elif kind is ast.AnnAssign and node.value is None:
            names.maybe_bound, names.bound = names.bound, set()
        elif kind is ast.FunctionDef:
            names.bound.add(node.name)
        elif kind is ast.Import or kind is ast.ImportFrom:
            names.bound |= {(alias.asname or alias.name).partition(".")[0] for alias in node.names}
        elif kind is ast.Nonlocal:
            self._outer.update(node.names)
        elif kind is ast.Global:
            self.globals.update(node.names)
        return names

    def _live_before(
        self, body: Sequence[Any], live: frozenset[str], exits: _Exits
    ) -> frozenset[str]:
        for node in reversed(body):
            kind = type(node)
            if kind is ast.If:
                self.live_after[node] = live
                arms = [self._live_before(arm, live, exits) for arm in (node.body, node.orelse)]
                live = arms[0] | arms[1] | self._names_in(node.test).read
            elif kind is ast.For or kind is ast.While:
                live = self._live_before_loop(node, live, exits)
            elif kind is ast.With:
                live = self._live_before(node.body, live, exits)
                live = live.union(*(self._names_in(item).read for item in node.items))
            elif kind is ast.Break or kind is ast.Continue:
                live = exits.on_break if kind is ast.Break else exits.on_continue
            else:
                names = self._names_in(node)
                live = frozenset() if kind is ast.Return or kind is ast.Raise else live
                live = live - names.bound | names.read
        return live

    def _live_before_loop(self, node: Any, after: frozenset[str], exits: _Exits) -> frozenset[str]:
        self.live_after[node] = after
        head = self._names_in(node.test if type(node) is ast.While else node.target)
        live = self._live_before(node.orelse, after, exits) | head.read
        # Sets only grow, so starting from an earlier answer keeps nested loops from taking long.
        live |= self.live_in_loop.get(node, frozenset())
        while True:
            found = self._live_before(node.body, live, _Exits(after, live)) - head.bound
            if found <= live:
                break
            live |= found
        self.live_in_loop[node] = live
        return live | self._names_in(node.iter).read if type(node) is ast.For else live


class Changes:
    """Guesses what some statements do to variables. A wrong guess costs only time."""

    def __init__(self, body: Sequence[Any]) -> None:
        self.rebound: set[str] = set()
        self.written: set[str] = set()  # In place.
        self.computed: set[str] = set()  # Rebound to a new array, if they hold one.
        self.from_numpy: set[str] = set()  # Rebound to a NumPy scalar, if they hold a number.
        pending = list(body)
        while pending:
            node = pending.pop()
            kind = type(node)
            if kind is ast.Assign or kind is ast.AugAssign:
                for target in node.targets if kind is ast.Assign else [node.target]:
                    self._assign(target, node.value, kind is ast.AugAssign)
            elif kind is ast.If or kind is ast.For or kind is ast.While:
                pending += (*node.body, *node.orelse)

    def _assign(self, target: Any, value: Any, is_augmented: bool) -> None:
        if type(target) is ast.Tuple:
            is_paired = type(value) is ast.Tuple and len(value.elts) == len(target.elts)
            for position, item in enumerate(target.elts):
                self._assign(item, value.elts[position] if is_paired else None, False)
        elif type(target) is ast.Name:
            self.rebound.add(target.id)
            if is_augmented:
                self.written.add(target.id)
            elif type(value) is ast.BinOp or _is_numpy_call(value):
                self.computed.add(target.id)
            if _uses_numpy(value):
                self.from_numpy.add(target.id)
        else:
            while type(target) is ast.Subscript:
                target = target.value
            self.written.add(getattr(target, "id", ""))


def _is_numpy_call(node: Any) -> bool:
    module = getattr(node.func, "value", None) if type(node) is ast.Call else None
    return getattr(module, "id", "") in ("np", "numpy")


def _uses_numpy(node: Any) -> bool:
    if type(node) is ast.BinOp:
        return _uses_numpy(node.left) or _uses_numpy(node.right)
    return type(node) is ast.Subscript or _is_numpy_call(node)
