"""Generates Python functions, and holds each against CPython: generator.py [COUNT [FIRST_SEED]].

The functions have loops, early exits, slices, lists, and writes through several names. Their
numbers stay small multiples of a quarter, so that the order of a sum cannot change a branch.
"""

import random
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from oracle import check, define

import hypha

HELPERS = """
def bump(array, position, by):
    array[position % len(array)] += by
    return array
"""
INTEGERS, FLOATS, VECTORS, MATRICES, LISTS = "ijk", "xyz", "abc", "pq", "st"
START = "k, z, c, q, s, t = 0, 0.0, a.copy(), p * 2, [], [1.0]"


class Writer:
    """Writes one function. Most of its indices are in range, so that most runs get far."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.counters = 0

    def pick(self, *choices: Any) -> str:
        choice = self.random.choice(choices)
        return str(choice() if callable(choice) else choice)

    def name(self, names: str) -> Callable[[], str]:
        return lambda: self.random.choice(names)

    def index(self, size: int = 4) -> str:
        if self.random.random() < 0.02:
            return self.integer(0)
        return self.pick(self.random.randrange(-size, size), f"{self.integer(0)} % {size}")

    def integer(self, depth: int = 2) -> str:
        if depth <= 0:
            return self.pick(self.name(INTEGERS), self.name(INTEGERS), self.random.randint(-2, 4))

        def inner() -> str:
            return self.integer(depth - 1)

        return self.pick(
            lambda: self.integer(0),
            lambda: f"({inner()} {self.pick('+', '-', '*', '&', '^')} {inner()})",
            lambda: f"({inner()} {self.pick('//', '%')} {self.pick(2, 3, -2, 2, 3, 5, inner)})",
            lambda: f"{self.pick('min', 'max')}({inner()}, {inner()})",
            lambda: f"len({self.pick(self.name(LISTS), lambda: self.part(depth - 1))})",
            lambda: f"int({self.real(depth - 1)})",
            lambda: f"{self.vector(depth - 1)}.argmax()",
            lambda: f"({inner()} if {self.condition(depth - 1)} else {inner()})",
        )

    def real(self, depth: int = 2) -> str:
        if depth <= 0:
            return self.pick(self.name(FLOATS), self.name(FLOATS), self.random.randint(-6, 6) / 4)

        def inner() -> str:
            return self.real(depth - 1)

        return self.pick(
            lambda: self.real(0),
            lambda: f"({inner()} {self.pick('+', '-')} {inner()})",
            lambda: f"({inner()} * {self.integer(0)})",
            lambda: f"({inner()} // {self.pick(2, 0.5, 2, 0.5, lambda: self.real(0))} % 9)",
            lambda: f"{self.pick('min', 'max')}({inner()}, {inner()})",
            lambda: f"{self.vector(depth - 1)}[{self.index()}]",
            lambda: f"{self.pick(*MATRICES)}[{self.index()}{self.pick(', ', '][')}{self.index()}]",
            lambda: f"{self.part(depth - 1)}.sum()",
            lambda: f"sum({self.pick(*LISTS)}, 0.0)",
            lambda: f"({self.pick(*LISTS)} or [0.5])[-1]",
            lambda: f"peek({self.index()})",
        )

    def vector(self, depth: int = 2) -> str:
        """An array of four elements, which may be a view."""
        if depth <= 0:
            return self.pick(*VECTORS)

        def inner() -> str:
            return self.vector(depth - 1)

        return self.pick(
            inner,
            inner,
            lambda: f"{inner()}[::-1]",
            lambda: f"{inner()}.copy()",
            lambda: f"{self.matrix()}[{self.pick('', ':, ')}{self.index()}]",
            lambda: f"(({inner()} + {self.pick(inner, lambda: self.real(depth - 1))}) % 7)",
            lambda: f"np.where({inner()} > 1, {inner()}, {self.real(0)})",
            lambda: f"({inner()} if {self.condition(0)} else {inner()})",
            lambda: f"bump({inner()}, {self.integer(0)}, 1)",
        )

    def matrix(self) -> str:
        return self.pick(*MATRICES) + self.pick("", "", "", ".T", "[::-1]", ".copy()")

    def bounds(self) -> str:
        first, last = (self.pick("", lambda: self.integer(0)) for _ in range(2))
        return f"{first}:{last}{self.pick('', '', ':2', ':-1')}"

    def part(self, depth: int) -> str:
        return f"{self.vector(depth)}[{self.bounds()}]"

    def condition(self, depth: int = 1) -> str:
        relation = self.pick("<", "<=", ">", "==", "!=")
        return self.pick(
            lambda: f"{self.integer(depth)} {relation} {self.integer(0)}",
            lambda: f"{self.real(depth)} {relation} {self.real(0)}",
            lambda: f"{self.integer(0)} < {self.integer(0)} <= {self.integer(depth)}",
            lambda: f"({self.pick(*INTEGERS)} % 2 {self.pick('and', 'or')} {self.real(depth)} > 0)",
        )

    def result(self) -> str:
        return self.pick(self.integer, self.real, self.vector, "(i, k, x, z, a, c, q, s, t)")

    def simple(self) -> str:
        update = self.pick("=", "+=", "-=")
        return self.pick(
            lambda: f"{self.pick(*INTEGERS)} = {self.integer()} % 11",
            lambda: f"{self.pick(*FLOATS)} = {self.real()} % 13",
            lambda: f"{self.pick(*FLOATS)} += {self.real(1)} % 3",
            lambda: f"{self.pick(*VECTORS)} = {self.vector()}",
            lambda: f"{self.pick(*MATRICES)} = {self.matrix()}",
            lambda: "{0}, {1} = {1}, {0}".format(*self.random.sample(VECTORS, 2)),
            lambda: f"{self.pick(*VECTORS)} += {self.pick(self.vector, self.real)} % 3",
            lambda: f"{self.vector(1)}[{self.index()}] {update} {self.real()} % 5",
            lambda: f"{self.part(1)} {update} {self.real(1)} % 5",
            lambda: f"{self.pick(*VECTORS)}[1:] {update} {self.vector(1)}[:-1] % 5",
            lambda: f"{self.vector(0)}[{self.vector(1)} > 1] {update} {self.real(0)} % 5",
            lambda: f"{self.matrix()}[{self.index()}] {update} {self.vector(1)} % 5",
            lambda: f"{self.matrix()}[{self.bounds()}, {self.index()}] {update} {self.real(0)} % 5",
            lambda: f"bump({self.vector(1)}, {self.integer(1)}, {self.real(0)} % 2)",
            lambda: f"{self.pick(*LISTS)}.append({self.real()} % 5)",
            lambda: self.pick(
                "s = t", "t = s[:]", "s = t + [x]", "t[:1] and t.pop()", "print(i, k)"
            ),
        )

    def block(self, depth: int, in_loop: bool, most: int = 3) -> list[str]:
        count = self.random.randint(1, most)
        return [f"    {line}" for _ in range(count) for line in self.statement(depth, in_loop)]

    def statement(self, depth: int, in_loop: bool) -> list[str]:
        chance = self.random.random()
        if depth <= 0 or chance < 0.55:
            return [self.simple()]
        if chance < 0.64:
            exits = ["break", "continue"] * 3 * in_loop + [f"return {self.result()}"] * 2
            return [f"if {self.condition()}:", f"    {self.pick(*exits, 'raise KeyError(k)')}"]
        otherwise = ["else:", *self.block(depth - 1, in_loop)] if self.random.random() < 0.3 else []
        if chance < 0.8:
            return [f"if {self.condition()}:", *self.block(depth - 1, in_loop), *otherwise]
        if chance < 0.95:
            head = self.pick(
                lambda: f"{self.pick(*INTEGERS)} in range({self.integer(1)} % 5)",
                lambda: f"{self.pick(*INTEGERS)} in range({self.pick(3, '3, 0, -1', 'j, 4, 2')})",
                lambda: f"{self.pick(*FLOATS)} in {self.part(0)}",
                lambda: f"k, {self.pick(*FLOATS)} in enumerate({self.vector(1)})",
                lambda: f"{self.pick(*VECTORS)} in {self.matrix()}",
            )
            return [f"for {head}:", *self.block(depth - 1, True), *otherwise]
        self.counters += 1
        fuel = f"fuel{self.counters}"
        start = [f"{fuel} = 3", f"while {fuel} > 0 and {self.condition()}:", f"    {fuel} -= 1"]
        return [*start, *self.block(depth - 1, True), *otherwise]

    def function(self) -> str:
        # Half of the functions work on copies, since more can be done with what no caller sees.
        copies = self.pick("pass", "a, b, p = a.copy(), b.copy(), p.copy()")
        head = ["def f(i, j, x, y, a, b, p):", f"    {copies}", f"    {START}"]
        head.append(f"    peek = lambda position: {self.pick('c', 'b', 'p[0]')}[position]")
        return "\n".join(
            [HELPERS, *head, *self.block(3, False, 6), f"    return {self.result()}\n"]
        )

    def arguments(self) -> tuple[Any, ...]:
        numbers = np.random.default_rng(self.random.getrandbits(32))
        arrays = [numbers.integers(-8, 12, shape) / 4 for shape in (4, 4, (4, 4))]
        i, j = (self.random.randint(-1, 4) for _ in range(2))
        return i, j, self.random.randint(-8, 8) / 4, self.random.randint(-8, 8) / 4, *arrays


def run(count: int, first_seed: int = 0) -> tuple[int, int]:
    """Gives how many functions differed from CPython, and how many were refused."""
    failed = refused = 0
    for seed in range(first_seed, first_seed + count):
        writer = Writer(seed)
        source = writer.function()
        try:
            check(define(source), *(writer.arguments() for _ in range(4)))
        except hypha.CompileError:
            refused += 1
        except Exception as error:
            failed += 1
            print(f"seed {seed}: {type(error).__name__}: {error}\n{source}")
    return failed, refused


if __name__ == "__main__":
    total, *first = list(map(int, sys.argv[1:])) or [1000]
    failures, refusals = run(total, *first)
    print(f"{refusals} of {total} functions raised CompileError")
    print(f"{total - failures} passed, {failures} failed")
    sys.exit(int(failures > 0))
