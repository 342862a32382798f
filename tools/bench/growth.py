"""How time and memory grow with the size of a program, and with the trips of a loop."""

import itertools
from collections.abc import Callable

from bench import HERE, Bench, BenchError
from figures import mebibytes, print_table, seconds, verdict

NODE_COUNTS = (10_000, 100_000, 1_000_000)
MOST_GROWTH = 13  # For ten times the nodes.
MOST_SECONDS = 15
MOST_BYTES = 2 * 2**30

TRIP_COUNTS = (1_000, 100_000, 10_000_000)
MEMORY_NOISE = 2**20

# Each of these gives the text of @f(%v0, %y, %n), and of what it calls, with about so many calls.


def long_graph(nodes: int) -> str:
    calls = ("Add(%v{}, %y)", "Mul(%v{}, %y)", "Tanh(%v{})")
    body = "".join(f"  %v{i + 1} = {calls[i % 3].format(i)}\n" for i in range(nodes))
    return f"graph @f(%v0, %y, %n) {{\n{body}  return %v{nodes}\n}}\n"


def call_chain(nodes: int) -> str:
    depth = nodes // 3
    graphs = "".join(
        f"graph @f{i}(%x, %y) {{ return Tanh(@f{i + 1}(Add(%x, %y), %y)) }}\n" for i in range(depth)
    )
    last = f"graph @f{depth}(%x, %y) {{ return %x }}\n"
    return f"graph @f(%v0, %y, %n) {{ return @f0(%v0, %y) }}\n{graphs}{last}"


def branches(nodes: int) -> str:
    count = nodes // 5
    body = "".join(
        f"  graph @then{i}() {{ return Add(%v{i}, %y) }}\n"
        f"  graph @else{i}() {{ return Tanh(%v{i}) }}\n"
        f"  %v{i + 1} = Switch(Less(%n, {i}), @then{i}, @else{i})()\n"
        for i in range(count)
    )
    return f"graph @f(%v0, %y, %n) {{\n{body}  return %v{count}\n}}\n"


SHAPES = {"one long graph": long_graph, "a deep call chain": call_chain, "branches": branches}


def with_main(graphs: str, gradient: bool) -> str:
    callee = "Grad(@f, (0, 1))" if gradient else "@f"
    main = f"graph @main(%x: f32[8,8], %y: f32[8,8], %n: i64) {{ return {callee}(%x, %y, %n) }}\n"
    return graphs + main


def compile_cost(bench: Bench, text: str, repeats: int) -> tuple[float, int]:
    """The least seconds to read and compile a program, and the peak memory to run it too."""
    program = bench.folder / "growth.anf"
    program.write_text(text)
    arguments = ["x=f32[8,8]{0.5}", "y=f32[8,8]{0.25}", "n=1000", "--run"]
    runs = [bench.hypha(program, *arguments)["stats"] for _ in range(repeats)]
    times = [stats["seconds"]["read"] + stats["seconds"]["compile"] for stats in runs]
    return min(times), runs[0]["peak_bytes"]


def growth_row(bench: Bench, name: str, write: Callable[[int], str], gradient: bool) -> list[str]:
    name = f"gradient of {name}" if gradient else name
    try:
        costs = [
            compile_cost(bench, with_main(write(nodes), gradient), repeats)
            for nodes, repeats in zip(NODE_COUNTS, (3, 2, 1), strict=True)
        ]
    except BenchError as error:
        raise BenchError(f"{name}: {error}") from error
    steps = list(itertools.pairwise(costs))
    time_growth = max(after[0] / before[0] for before, after in steps)
    memory_growth = max(after[1] / before[1] for before, after in steps)
    return [
        name,
        *(f"{seconds(time)}, {mebibytes(memory)}" for time, memory in costs),
        f"{time_growth:.1f}×, {memory_growth:.1f}×",
        verdict(max(time_growth, memory_growth) <= MOST_GROWTH),
        verdict(costs[-1][0] < MOST_SECONDS and costs[-1][1] < MOST_BYTES),
    ]


def loop_row(bench: Bench, workload: str, x: str) -> list[str]:
    program = HERE / "programs" / f"{workload}.anf"
    peaks = [
        bench.hypha(program, f"x={x}", f"steps={trips}", "--run")["stats"]["peak_bytes"]
        for trips in TRIP_COUNTS
    ]
    is_constant = peaks[-1] - peaks[0] <= MEMORY_NOISE
    return [
        f"`{workload}` on `{x.partition('{')[0]}`",
        *map(mebibytes, peaks),
        verdict(is_constant),
    ]


def print_growth(bench: Bench) -> None:
    heads = [
        "Program",
        *(f"{nodes:,} nodes" for nodes in NODE_COUNTS),
        "Worst growth",
        f"At most {MOST_GROWTH}×",
        f"Under {MOST_SECONDS} s, {MOST_BYTES // 2**30} GiB",
    ]
    rows = (
        growth_row(bench, name, write, gradient)
        for gradient in (False, True)
        for name, write in SHAPES.items()
    )
    print_table("Time to read and compile, and peak memory, by size", heads, rows)
    print_table(
        "Peak memory of a forward loop",
        ["Loop", *(f"{trips:,} trips" for trips in TRIP_COUNTS), "Constant"],
        (loop_row(bench, "scalar_loop", x) for x in ("f32[]{0}", "f32[64]{0}")),
    )
