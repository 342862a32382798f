"""Loops on numbers and elements that run long enough to become machine code, replayed in NumPy."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import as_text
import dtypes
import exact
import numpy as np
from as_text import graph, spell, tuple_of
from cases import Case
from draws import Draws
from graph import Graph, Value

Numbers = dict[str, Any]
ERRORS = {"index": "out of range", "division": "by zero"}


def trip_count(draws: Draws) -> int:
    """The machine samples every 1,021 jumps, and compiles a loop that it has sampled twice."""
    return draws.randint(2100, 2600)


def subscript(indices: list[str]) -> str:
    """The options with which StridedSlice and UpdateSlice address one element."""
    rank = len(indices)
    bounds = ", ".join(map(tuple_of, [indices, ["0"] * rank, ["1"] * rank]))
    return f"{bounds}, shrink_axis_mask={2**rank - 1}"


def loop(name: str, count: str, state: list[str], body: list[str], after: list[str]) -> list[str]:
    """A graph that takes a counter and `state`, runs `body`, and calls itself on `after`."""
    again = f"return @{name}({', '.join([f'Add(%{name}, 1)', *after])})"
    return graph(
        f"@{name}({', '.join([f'%{name}', *state])})",
        [
            *graph("@step()", [*body, again]),
            *graph("@done()", [f"return {tuple_of(state)}"]),
            f"return Switch(Less(%{name}, {count}), @step, @done)()",
        ],
    )


def assign(numbers: Numbers, targets: list[Value], values: list[Value]) -> None:
    numbers.update({y.name: numbers[x.name] for y, x in zip(targets, values, strict=True)})


@dataclass
class Block:
    """Statements as text and as actions on NumPy's numbers, and the values that they can see."""

    values: list[Value]
    lines: list[str] = field(default_factory=list)
    actions: list[Callable[[Numbers], None]] = field(default_factory=list)

    def run(self, numbers: Numbers) -> None:
        for action in self.actions:
            action(numbers)


class Writer:
    def __init__(self, draws: Draws) -> None:
        self.draws, self.g = draws, Graph(draws, is_onnx=False)
        self.g.is_on_scalars = True
        extra = draws.choice([dtypes.ALL, ("i32", "f32", "f64")])
        self.kinds = ("i64", draws.choice(["f64", "f32"]), draws.choice(extra))
        self.tables = [self.table(dtype) for dtype in self.kinds]
        self.written = [self.table(dtype) for dtype in self.kinds]
        # Each write makes a new version of a table, which NumPy updates in place.
        self.versions = {table: spell(table) for table in self.written}

    def table(self, dtype: str) -> Value:
        shape = self.draws.sizes(self.draws.choice([1, 1, 2, 3]), 3000, 0)
        return self.g.source(self.draws.anything(dtype, shape), "input")

    def fresh(self, dtype: str) -> Value:
        return Value(self.g.new_name(), np.ones((), dtypes.NUMPY[dtype]))

    def rename_tables(self) -> list[str]:
        self.versions = {table: f"%{self.g.new_name()}" for table in self.versions}
        return list(self.versions.values())

    def flush(self, block: Block) -> None:
        """Moves the steps that the graph has recorded into the block."""
        steps = [(s.results[0], s.replay, [x.name for x in s.operands]) for s in self.g.steps]
        block.lines += map(as_text.statement, self.g.steps)
        self.g.steps = []

        def run(numbers: Numbers) -> None:
            for result, replay, operands in steps:
                assert replay
                numbers[result] = replay(*[numbers[name] for name in operands])

        block.actions.append(run)

    def pick(self, block: Block, dtype: str) -> Value:
        values = [x for x in block.values if x.dtype == dtype]
        if values and self.draws.chance(0.8):
            return self.draws.choice(values + values[-2:])
        if self.draws.chance(0.3):
            return exact.cast(self.g, self.draws.choice(block.values), dtype)
        return self.g.source(self.draws.anything(dtype, ()), "literal")

    def indices(self, block: Block, table: Value) -> list[Value]:
        """Indices from minus the size up to the size, which move with the counter."""
        indices = []
        for size in table.shape:
            index = exact.apply(self.g, "Add", block.values[0], self.pick(block, "i64"))
            indices.append(
                exact.apply(self.g, "Sub", exact.apply(self.g, "Mod", index, 2 * size), size)
            )
        return indices

    def read(self, block: Block, table: Value, indices: list[Value]) -> None:
        self.flush(block)
        y, name = self.fresh(table.dtype), self.versions.get(table, spell(table))
        element = f"StridedSlice({name}, {subscript(list(map(spell, indices)))})"
        if len(indices) == 1 and self.draws.chance(0.3):
            element = f"Gather({name}, {spell(indices[0])})"
        block.lines.append(f"{spell(y)} = TensorToScalar({element})")
        block.values.append(y)

        def run(numbers: Numbers) -> None:
            numbers[y.name] = numbers[table.name][tuple(int(numbers[i.name]) for i in indices)]

        block.actions.append(run)

    def write(
        self, block: Block, table: Value, indices: list[Value], x: Value | None = None
    ) -> None:
        x = x or self.pick(block, table.dtype)
        self.flush(block)
        old, new = self.versions[table], f"%{self.g.new_name()}"
        options = subscript(list(map(spell, indices)))
        block.lines.append(f"{new} = UpdateSlice({old}, {spell(x)}, {options})")
        self.versions[table] = new

        def run(numbers: Numbers) -> None:
            numbers[table.name][tuple(int(numbers[i.name]) for i in indices)] = numbers[x.name]

        block.actions.append(run)

    def branch(self, block: Block, depth: int) -> None:
        compared = self.draws.choice([kind for kind in self.kinds if kind != "bool"])
        name = self.draws.choice(
            ["Less", "LessEqual", "Greater", "GreaterEqual", "Equal", "NotEqual"]
        )
        condition = exact.apply(
            self.g, name, self.pick(block, compared), self.pick(block, compared)
        )
        self.flush(block)
        joined = [self.fresh(self.draws.choice(self.kinds)) for _ in range(2)]
        before, arms, labels = self.versions, [], []
        for _ in range(2):
            arm, self.versions = Block(list(block.values)), dict(before)
            self.fill(arm, self.draws.randint(0, 3), depth + 1)
            results = [self.pick(arm, y.dtype) for y in joined]
            self.flush(arm)
            labels.append(f"@{self.g.new_name()}")
            returned = spell([*results, *self.versions.values()])
            block.lines += graph(f"{labels[-1]}()", [*arm.lines, f"return {returned}"])
            arms.append((arm, results))
        target = spell([*joined, *self.rename_tables()])
        block.lines.append(f"{target} = Switch({spell(condition)}, {', '.join(labels)})()")
        block.values += joined

        def run(numbers: Numbers) -> None:
            arm, results = arms[0 if numbers[condition.name] else 1]
            arm.run(numbers)
            assign(numbers, joined, results)

        block.actions.append(run)

    def inner_loop(self, block: Block, depth: int) -> None:
        count = exact.apply(self.g, "Mod", self.indices(block, self.tables[0])[0], 4)
        starts = [self.pick(block, self.draws.choice(self.kinds)) for _ in range(3)]
        self.flush(block)
        counter = self.fresh("i64")
        state, finals = ([self.fresh(x.dtype) for x in starts] for _ in range(2))
        arguments = ", ".join(map(spell, [*starts, *self.versions.values()]))
        parameters = [*map(spell, state), *self.rename_tables()]
        body = Block([*block.values, counter, *state])
        self.fill(body, self.draws.randint(1, 3), depth + 1)
        after = [self.pick(body, x.dtype) for x in state]
        self.flush(body)
        passed = [*map(spell, after), *self.versions.values()]
        block.lines += loop(counter.name, spell(count), parameters, body.lines, passed)
        target = spell([*finals, *self.rename_tables()])
        block.lines.append(f"{target} = @{counter.name}(0, {arguments})")
        block.values += finals

        def run(numbers: Numbers) -> None:
            assign(numbers, state, starts)
            for trip in range(int(numbers[count.name])):
                numbers[counter.name] = np.int64(trip)
                body.run(numbers)
                assign(numbers, state, after)
            assign(numbers, finals, state)

        block.actions.append(run)

    def tensor_work(self, block: Block) -> None:
        """Machine code hands this back to the machine, and must not lose its registers."""
        table = self.written[0]
        y = self.fresh(table.dtype)
        block.lines.append(f"{spell(y)} = TensorToScalar(ReduceSum({self.versions[table]}))")
        block.actions.append(lambda numbers: numbers.update({y.name: numbers[table.name].sum()}))
        block.values.append(y)

    def divide_by_literal(self, block: Block) -> None:
        """Machine code shifts, masks or multiplies instead, and must still round downwards."""
        x = exact.apply(self.g, "Sub", self.pick(block, "i64"), block.values[0])
        divisor = 2 ** self.draws.choice([1, 2, 7, 8, 40]) + self.draws.choice([0, 0, -1, 1])
        block.values.append(exact.apply(self.g, self.draws.choice(["FloorDiv", "Mod"]), x, divisor))

    def fill(self, block: Block, count: int, depth: int) -> None:
        for _ in range(count):
            way = self.draws.random()
            if way < 0.12:
                table = self.draws.choice(self.tables + self.written)
                self.read(block, table, self.indices(block, table))
            elif way < 0.22 and depth < 2:
                self.branch(block, depth)
            elif way < 0.28:
                table = self.draws.choice(self.written)
                self.write(block, table, self.indices(block, table))
            elif way < 0.32 and depth == 0:
                self.inner_loop(block, depth)
            elif way < 0.34:
                self.tensor_work(block)
            elif way < 0.42:
                self.divide_by_literal(block)
            else:
                x = self.draws.choice(block.values + block.values[-3:])
                y = exact.any_step(self.g, x, lambda dtype: self.pick(block, dtype), self.kinds)
                block.values.append(y)

    def plant(self, block: Block, fault: str, trip: int) -> None:
        """Adds a statement that fails on one trip, whether or not its result is used."""
        is_due = exact.apply(self.g, "Equal", block.values[0], trip)
        if fault == "division":
            divisor = exact.apply(self.g, "Select", is_due, exact.number(self.g, 0, "i64"), 3)
            name = self.draws.choice(exact.DIVISIONS)
            block.values.append(exact.apply(self.g, name, self.pick(block, "i64"), divisor))
            return
        table = self.draws.choice(self.written)
        indices, axis = self.indices(block, table), self.draws.randrange(len(table.shape))
        size = table.shape[axis]
        outside = self.draws.choice([size, size, -size - 1, -size - 1, 2**32, 2**63 - 1, -(2**63)])
        indices[axis] = exact.apply(self.g, "Select", is_due, outside, indices[axis])
        self.draws.choice([self.read, self.write])(block, table, indices)


def program(draws: Draws) -> Case:
    writer, trips = Writer(draws), trip_count(draws)
    g, counter = writer.g, Value("i", np.zeros((), np.int64))
    # Some loops carry more numbers than the processor has registers.
    state = [writer.fresh(draws.choice(writer.kinds)) for _ in range(draws.choice([1, 3, 6, 30]))]
    starts = [g.source(draws.anything(x.dtype, ()), "literal") for x in state]
    block = Block([counter, *state])
    for table in writer.tables:
        writer.read(block, table, writer.indices(block, table))
    writer.fill(block, draws.randint(4, 16), 0)
    fault = draws.choice([None] * 12 + ["index", "index", "division"])
    if fault:
        writer.plant(block, fault, draws.randint(2050, trips - 1))
    after = [writer.pick(block, x.dtype) for x in state]
    # A wrong number could be overwritten on a later trip, so each trip leaves some in a table.
    for x in draws.sample(block.values[-10:], 4):
        trace = g.source(np.zeros(trips, dtypes.NUMPY[x.dtype]), "input")
        writer.written.append(trace)
        writer.versions[trace] = spell(trace)
        writer.write(block, trace, [counter], x)
    writer.flush(block)

    numbers: Numbers = {source.value.name: source.array.copy()[()] for source in g.sources}
    assign(numbers, state, starts)
    for trip in range(0 if fault else trips):
        numbers[counter.name] = np.int64(trip)
        block.run(numbers)
        assign(numbers, state, after)
    finals = [numbers[x.name] for x in [*state, *writer.written]]
    results = [Value(g.new_name(), np.asarray(final)) for final in finals]

    parameters = list(map(spell, [*state, *writer.written]))
    body = loop(
        "i", str(trips), parameters, block.lines, [*map(spell, after), *writer.versions.values()]
    )
    call = f"{spell(results)} = @i(0, {', '.join(map(spell, [*starts, *writer.written]))})"
    case = as_text.write(g, results, [*as_text.literals(g), *body, call])
    if fault:
        case.error, case.expected = ERRORS[fault], {peer: [] for peer in case.expected}
    return case
