"""Translates statements."""

from __future__ import annotations

import ast
import importlib
from types import FunctionType
from typing import Any

import numpy as np

from hypha._frontend import (
    attributes,
    calls,
    containers,
    control,
    iteration,
    memory,
    numbers,
    operators,
)
from hypha._frontend.builder import F64, Value
from hypha._frontend.control import Join
from hypha._frontend.expressions import OPERATORS, Evaluator
from hypha._frontend.scopes import Changes, Definition
from hypha._frontend.values import UNBOUND, Array, Box, dtype_of, is_number, is_python, new_array
from hypha._library import text


class Frame(Evaluator):
    """One call of a function."""

    def __init__(
        self,
        definition: Definition,
        owner: FunctionType,
        captured: dict[str, Box],
        returned: Join,
        take: Any,
    ) -> None:
        super().__init__(definition, owner, captured | {name: Box() for name in definition.locals})
        self._returned = returned
        self._take = take  # In a generator: translates the loop body that each item goes to.
        self._exits: list[tuple[Join, Join]] = []  # Where `break` and `continue` lead.

    def run(self, arguments: dict[str, Any]) -> None:
        for name, value in arguments.items():
            self.boxes[name].initial = value
        self._execute(self.definition.body)

    def _execute(self, body: list[Any]) -> None:
        for node in body:
            getattr(self, f"_{type(node).__name__}", self.unsupported)(node)

    def _dead_boxes(self, live: frozenset[str]) -> set[Box]:
        needed = live | self.definition.captured
        return {self.boxes[name] for name in self.definition.locals if name not in needed}

    def _Pass(self, node: ast.AST) -> None:
        pass

    _Nonlocal = _Global = _Pass

    def _Expr(self, node: ast.Expr) -> None:
        if isinstance(node.value, ast.Yield):
            self._take(node.value.value and self.evaluate(node.value.value))
        elif isinstance(node.value, ast.YieldFrom):
            iteration.for_each(self.evaluate(node.value.value), lambda item, _: self._take(item))
        else:
            self.evaluate(node.value)

    def _Return(self, node: ast.Return) -> None:
        self._returned.jump(node.value and self.evaluate(node.value))

    def _Assign(self, node: ast.Assign) -> None:
        value = self.evaluate(node.value)
        for target in node.targets:
            self.assign(target, value)

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.assign(node.target, self.evaluate(node.value))

    def _AugAssign(self, node: ast.AugAssign) -> None:
        def updated(old: Any) -> Any:
            operand = self.evaluate(node.value)
            self.at(node)
            return operators.apply_in_place(OPERATORS[type(node.op)], old, operand)

        target = node.target
        if isinstance(target, ast.Name):
            self.assign(target, updated(self.evaluate(target)))
        elif isinstance(target, ast.Attribute):
            owner = self.evaluate(target.value)
            self.at(target)
            old = attributes.get_attribute(owner, target.attr)
            attributes.set_attribute(owner, target.attr, updated(old))
        else:
            owner, key = self.evaluate(target.value), self.evaluate(target.slice)
            self.at(target)
            old = containers.get_item(owner, key)
            new = updated(old)
            # An update through a view has changed the array already.
            if not (type(old) is Array and type(owner) is Array and old.box is owner.box):
                containers.set_item(owner, key, new)

    def _Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if isinstance(target, ast.Name):
                self.evaluate(target)
                self.assign(target, UNBOUND)
            elif isinstance(target, ast.Subscript):
                owner, key = self.evaluate(target.value), self.evaluate(target.slice)
                self.at(target)
                containers.delete_item(owner, key)
            else:
                self.unsupported(node)

    def _bind(self, name: str, value: Any, node: ast.AST) -> None:
        self.assign(ast.copy_location(ast.Name(name), node), value)

    def _FunctionDef(self, node: ast.FunctionDef) -> None:
        decorators = [self.evaluate(decorator) for decorator in node.decorator_list]
        function = self.closure(node)
        self.at(node)
        for decorator in reversed(decorators):
            function = calls.call(decorator, function)
        self._bind(node.name, function, node)

    def _Import(self, node: ast.Import) -> None:
        for alias in node.names:
            module = importlib.import_module(alias.name)
            top = alias.name.partition(".")[0]
            self._bind(
                alias.asname or top, module if alias.asname else importlib.import_module(top), node
            )

    def _ImportFrom(self, node: ast.ImportFrom) -> None:
        package = self.owner.__globals__.get("__package__")
        module = importlib.import_module("." * node.level + (node.module or ""), package)
        self.at(node)
        for alias in node.names:
            self._bind(
                alias.asname or alias.name, attributes.get_attribute(module, alias.name), node
            )

    def _With(self, node: ast.With) -> None:
        # Compiled code gives no floating-point warnings, so there are none to silence.
        for item in node.items:
            manager = item.context_expr
            if (
                not isinstance(manager, ast.Call)
                or self.evaluate(manager.func) is not np.errstate
                or any(
                    self.evaluate(option.value) not in ("ignore", "warn")
                    for option in manager.keywords
                )
            ):
                self.unsupported(node)
        self._execute(node.body)

    def _Raise(self, node: ast.Raise) -> None:
        if node.exc is None:
            self.unsupported(node)
        error = self.evaluate(node.exc)
        self.at(node)
        control.with_each_option(text.throw, error)

    def _Assert(self, node: ast.Assert) -> None:
        def fail() -> None:
            arguments = [self.evaluate(node.msg)] if node.msg else []
            self.at(node)
            text.throw(text.deferred(AssertionError, *arguments))

        if __debug__:
            control.branch(numbers.negated(self.test(node.test)), fail, lambda: None)

    def _If(self, node: ast.If) -> None:
        control.branch(
            self.test(node.test),
            lambda: self._execute(node.body),
            lambda: self._execute(node.orelse),
            self._dead_boxes(self.definition.live_after[node]),
        )

    def _Break(self, node: ast.Break) -> None:
        self._exits[-1][0].jump()

    def _Continue(self, node: ast.Continue) -> None:
        self._exits[-1][1].jump()

    def _guess_changes(self, node: Any) -> None:
        """Does to the variables what a trip of a loop is likely to."""
        changes, new_value = Changes(node.body), self.builder.new_value
        is_double = all(x.dtype.kind != "f" or x.dtype == F64 for x in self.builder.outside.inputs)
        for name in sorted((changes.rebound | changes.written) & self.boxes.keys()):
            box = self.boxes[name]
            held = memory.get(box)
            if is_number(held) and name in changes.rebound and type(is_python(held)) is bool:
                is_numpys = is_double and name in changes.from_numpy and dtype_of(held) == F64
                memory.put(box, new_value(dtype_of(held), 0, is_python(held) and not is_numpys))
            elif type(held) is Array and type(elements := memory.get(held.box)) is Value:
                if name in changes.computed:
                    memory.put(box, new_array(new_value(held.dtype, held.ndim)))
                elif name in changes.written:
                    memory.put(held.box, new_value(elements.dtype, elements.ndim))

    def _trip(self, node: Any, end: Join, next_trip: Join) -> None:
        self._exits.append((end, next_trip))
        try:
            self._execute(node.body)
        finally:
            self._exits.pop()

    def _While(self, node: ast.While) -> None:
        def whole() -> None:
            control.repeat_while(
                lambda: self.test(node.test),
                lambda next_trip: self._trip(node, end, next_trip),
                lambda: self._guess_changes(node),
                self._dead_boxes(self.definition.live_in_loop[node]),
            )
            self._execute(node.orelse)

        self.at(node)
        with Join(self._dead_boxes(self.definition.live_after[node])) as end:
            end.follow(whole)
        end.close()

    def _For(self, node: ast.For) -> None:
        def body(item: Any, next_trip: Join) -> None:
            self.assign(node.target, item)
            self._trip(node, end, next_trip)

        def whole() -> None:
            dead = self._dead_boxes(self.definition.live_in_loop[node])
            iteration.for_each(items, body, lambda: self._guess_changes(node), dead)
            self._execute(node.orelse)

        items = self.evaluate(node.iter)
        self.at(node)
        with Join(self._dead_boxes(self.definition.live_after[node])) as end:
            end.follow(whole)
        end.close()
