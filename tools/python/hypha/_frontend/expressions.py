"""Translates expressions."""

from __future__ import annotations

import ast
import copy
import operator
from collections.abc import Callable
from types import FunctionType
from typing import Any

from hypha._errors import Site, describe_syntax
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
from hypha._frontend.builder import current, refusal
from hypha._frontend.calls import Closure
from hypha._frontend.iteration import Generator
from hypha._frontend.scopes import Definition
from hypha._frontend.values import UNBOUND, Array, Box, OneOf, Unusable, new_dict, new_list
from hypha._library import text

OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.MatMult: operator.matmul,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


class Evaluator:
    """The expressions of one call of a function. `owner` has its globals and outer variables."""

    def __init__(self, definition: Definition, owner: FunctionType, boxes: dict[str, Box]) -> None:
        self.definition = definition
        self.owner = owner
        self.boxes = boxes
        self.builder = current()
        self.caller = self.builder.site

    def at(self, node: ast.AST) -> None:
        """Says where the statements that follow come from."""
        self.builder.site = Site(self.definition.file, self.definition.name, node, self.caller)

    def unsupported(self, node: ast.AST) -> Any:
        self.at(node)
        raise refusal(f"{describe_syntax(node)} cannot be compiled")

    def evaluate(self, node: Any) -> Any:
        return getattr(self, "_" + type(node).__name__, self.unsupported)(node)

    def test(self, node: Any) -> Any:
        """Whether an expression is true, as a Python bool."""
        if type(node) is ast.BoolOp:
            return self._short_circuit(node, node.values, self.test)
        value = self.evaluate(node)
        self.at(node)
        return operators.truth(value)

    def assign(self, target: Any, value: Any) -> None:
        kind = type(target)
        if kind is ast.Name:
            self.at(target)
            if target.id not in self.boxes or target.id in self.definition.globals:
                raise refusal(
                    f"compiled code cannot rebind {target.id}, which lies outside it",
                    hint="return the new value, or write to an element of an array",
                )
            memory.rebind(self.boxes[target.id], value)
        elif kind is ast.Subscript:
            owner, key = self.evaluate(target.value), self.evaluate(target.slice)
            self.at(target)
            containers.set_item(owner, key, value)
        elif kind is ast.Attribute:
            owner = self.evaluate(target.value)
            self.at(target)
            attributes.set_attribute(owner, target.attr, value)
        else:
            self._unpack(target, value)

    def _unpack(self, target: Any, value: Any) -> None:
        self.at(target)
        targets = target.elts
        star = next((i for i, item in enumerate(targets) if type(item) is ast.Starred), None)
        if star is None:
            items = iteration.unpacked_into(value, len(targets))
        else:
            items = iteration.unpacked(value)
            end = len(items) - (len(targets) - star - 1)
            if end < star:
                control.fail(ValueError("not enough values to unpack"))
            items = (*items[:star], new_list(items[star:end]), *items[end:])
        for item, part in zip(targets, items, strict=True):
            self.assign(item.value if type(item) is ast.Starred else item, part)

    def closure(self, node: Any) -> Closure:
        definition = self.definition.inner(node)
        declared = node.args
        positional = reversed([*declared.posonlyargs, *declared.args])
        pairs = [*zip(positional, reversed(declared.defaults), strict=False)][::-1]
        pairs += zip(declared.kwonlyargs, declared.kw_defaults, strict=True)
        defaults = tuple([(name.arg, self.evaluate(value)) for name, value in pairs if value])
        names = tuple(sorted(definition.free & self.boxes.keys()))
        return Closure((definition, self.owner, names), tuple(map(self.boxes.get, names)), defaults)

    def _Lambda(self, node: ast.Lambda) -> Any:
        return self.closure(node)

    def _Constant(self, node: ast.Constant) -> Any:
        return node.value

    def _Name(self, node: ast.Name) -> Any:
        name = node.id
        if name not in self.boxes or name in self.definition.globals:
            self.at(node)
            return self.builder.outside.variable(self.owner, name)
        held = memory.get(self.boxes[name])
        if held is not UNBOUND and type(held) not in (OneOf, Unusable):
            return held
        self.at(node)
        message = f"cannot access local variable {name!r} where it is not associated with a value"
        return containers.bound(memory.contents(self.boxes[name]), UnboundLocalError(message))

    def _NamedExpr(self, node: ast.NamedExpr) -> Any:
        value = self.evaluate(node.value)
        self.assign(node.target, value)
        return value

    def _items(self, nodes: list[Any], count_needed: Callable[[], Any] = lambda: None) -> list[Any]:
        items: list[Any] = []
        for position, node in enumerate(nodes, 1):
            if type(node) is ast.Starred:
                value = self.evaluate(node.value)
                self.at(node)
                # An array's length is not known yet, but a call may leave only one possible.
                total = count_needed() if type(value) is Array else None
                rest = nodes[position:]
                if total is None or any(type(other) is ast.Starred for other in rest):
                    items += iteration.unpacked(value)
                else:
                    items += iteration.unpacked_into(
                        value, total - len(items) - len(rest), TypeError
                    )
            else:
                items.append(self.evaluate(node))
        return items

    def _Tuple(self, node: ast.Tuple) -> Any:
        return tuple(self._items(node.elts))

    def _List(self, node: ast.List) -> Any:
        return new_list(self._items(node.elts))

    def _Dict(self, node: ast.Dict) -> Any:
        result = new_dict({})
        for key, value in zip(node.keys, node.values, strict=True):
            parts = [self.evaluate(part) for part in (key, value) if part]
            self.at(key or value)
            (containers.set_item if key else containers.update)(result, *parts)
        return result

    def _Slice(self, node: ast.Slice) -> Any:
        return slice(
            *[part and self.evaluate(part) for part in (node.lower, node.upper, node.step)]
        )

    def _Subscript(self, node: ast.Subscript) -> Any:
        owner, key = self.evaluate(node.value), self.evaluate(node.slice)
        self.at(node)
        return containers.get_item(owner, key)

    def _Attribute(self, node: ast.Attribute) -> Any:
        owner = self.evaluate(node.value)
        self.at(node)
        return attributes.get_attribute(owner, node.attr)

    def _BinOp(self, node: ast.BinOp) -> Any:
        left, right = self.evaluate(node.left), self.evaluate(node.right)
        self.at(node)
        return operators.apply(OPERATORS[type(node.op)], left, right)

    def _UnaryOp(self, node: ast.UnaryOp) -> Any:
        if type(node.op) is ast.Not:
            return numbers.negated(self.test(node.operand))
        operand = self.evaluate(node.operand)
        self.at(node)
        return operators.apply(OPERATORS[type(node.op)], operand)

    def _short_circuit(self, node: Any, operands: list[Any], evaluate: Callable[[Any], Any]) -> Any:
        value = evaluate(operands[0])
        if len(operands) == 1:
            return value
        self.at(operands[0])
        paths = [lambda: self._short_circuit(node, operands[1:], evaluate), lambda: value]
        on_true, on_false = paths if type(node.op) is ast.And else paths[::-1]
        return control.branch(operators.truth(value), on_true, on_false)

    def _BoolOp(self, node: ast.BoolOp) -> Any:
        return self._short_circuit(node, node.values, self.evaluate)

    def _IfExp(self, node: ast.IfExp) -> Any:
        condition = self.test(node.test)
        self.at(node)
        return control.branch(
            condition, lambda: self.evaluate(node.body), lambda: self.evaluate(node.orelse)
        )

    def _compare(self, node: ast.Compare, left: Any, position: int) -> Any:
        comparator, kind = node.comparators[position], type(node.ops[position])
        is_membership = kind is ast.In or kind is ast.NotIn
        is_set = is_membership and type(comparator) is ast.Set
        right = tuple(self._items(comparator.elts)) if is_set else self.evaluate(comparator)  # type: ignore[attr-defined]
        self.at(node)
        if kind in OPERATORS:
            result = operators.apply(OPERATORS[kind], left, right)
        else:
            result = (
                containers.contains(right, left)
                if is_membership
                else operators.is_same(left, right)
            )
            result = numbers.negated(result) if kind is ast.NotIn or kind is ast.IsNot else result
        if position + 1 == len(node.ops):
            return result
        return control.branch(
            operators.truth(result),
            lambda: self._compare(node, right, position + 1),
            lambda: result,
        )

    def _Compare(self, node: ast.Compare) -> Any:
        return self._compare(node, self.evaluate(node.left), 0)

    def _Call(self, node: ast.Call) -> Any:
        function = self.evaluate(node.func)
        arguments = self._items(node.args, lambda: None if node.keywords else calls.arity(function))
        keywords: dict[str, Any] = {}
        for keyword in node.keywords:
            value = self.evaluate(keyword.value)
            self.at(keyword)
            more = {keyword.arg: value} if keyword.arg else containers.as_dict(value)
            if more.keys() & keywords.keys():
                control.fail(TypeError("got multiple values for a keyword argument"))
            keywords |= more
        self.at(node)
        if function is super and not arguments:
            return attributes.parent(self)
        return calls.call(function, *arguments, **keywords)

    def _JoinedStr(self, node: ast.JoinedStr) -> Any:
        return text.deferred(text.concatenate, *[self.evaluate(part) for part in node.values])

    def _FormattedValue(self, node: ast.FormattedValue) -> Any:
        value = self.evaluate(node.value)
        specification = self.evaluate(node.format_spec) if node.format_spec else ""
        self.at(node)
        return text.deferred(text.formatted, value, node.conversion, specification)

    def _inside(self, node: Any) -> Evaluator:
        """A scope in which a comprehension has variables of its own."""
        inner = copy.copy(self)
        inner.boxes = self.boxes | {
            name: Box() for name in sorted(self.definition.comprehensions[node][0])
        }
        return inner

    def _loops(self, clauses: list[Any], items: Any, innermost: Callable[[], Any]) -> None:
        clause = clauses[0]

        def body(item: Any, next_trip: control.Join) -> None:
            self.assign(clause.target, item)
            for condition in clause.ifs:
                control.branch(self.test(condition), lambda: None, next_trip.jump)
            if len(clauses) == 1:
                innermost()
            else:
                self._loops(clauses[1:], self.evaluate(clauses[1].iter), innermost)

        self.at(clause.iter)
        names = [name.id for name in ast.walk(clause.target) if type(name) is ast.Name]
        iteration.for_each(items, body, dead=[self.boxes[name] for name in names])

    def _ListComp(self, node: ast.ListComp) -> Any:
        items, inner, result = (
            self.evaluate(node.generators[0].iter),
            self._inside(node),
            new_list(()),
        )
        inner._loops(
            node.generators, items, lambda: iteration.append(result, inner.evaluate(node.elt))
        )
        return result

    def _DictComp(self, node: ast.DictComp) -> Any:
        items, inner, result = (
            self.evaluate(node.generators[0].iter),
            self._inside(node),
            new_dict({}),
        )

        def add() -> None:
            containers.set_item(result, inner.evaluate(node.key), inner.evaluate(node.value))

        inner._loops(node.generators, items, add)
        return result

    def _GeneratorExp(self, node: ast.GeneratorExp) -> Any:
        names = sorted(self.definition.comprehensions[node][1] & self.boxes.keys())

        def run(items: Any, boxes: tuple[Box, ...], take: Callable[[Any], None]) -> None:
            outer = copy.copy(self)
            outer.boxes = dict(zip(names, boxes, strict=True))
            inner = outer._inside(node)
            inner._loops(node.generators, items, lambda: take(inner.evaluate(node.elt)))

        return Generator.of(
            run, self.evaluate(node.generators[0].iter), tuple(map(self.boxes.get, names))
        )
