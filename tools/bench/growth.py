"""How time and memory grow with the size of a program, and with the trips of a loop."""

import itertools
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path

import shapes
from bench import HERE, Bench, BenchError
from figures import mebibytes, print_table, seconds, verdict

NODE_COUNTS = (10_000, 100_000, 1_000_000)
HARD_NODE_COUNTS = (1_000, 10_000, 100_000)
MOST_GROWTH = 13  # For ten times the nodes.
MOST_SECONDS = 8
MOST_BYTES = 2**30
RUNS_ON_EACH_SIDE = 5
# On a shared machine the ratio within one turn varies by a quarter, so a median needs many turns.
TURNS = 9
HARD_TURNS = 15

# The seconds and the peak memory at each size.
Costs = Sequence[tuple[float, int]]

TRIP_COUNTS = (1_000, 100_000, 10_000_000)
MEMORY_NOISE = 2**20

VECTOR_LENGTHS = (10_000, 100_000, 1_000_000)
# The graphs of programs/array_loops.anf, by what they do to a vector.
ARRAY_LOOPS = {
    "read by index": "by_index",
    "read by a slice": "by_slice",
    "read on another axis": "on_another_axis",
    "read in a branch": "in_a_branch",
    "read in an inner loop": "in_an_inner_loop",
    "read in a recursion": "in_a_recursion",
    "update each element": "by_update",
    "append to a trajectory": "by_appending",
}

# Each row is a name, a shape, and what @main does with it.
Row = tuple[str, shapes.Shape, Callable[[str], str]]

# A million nodes of these must also compile within MOST_SECONDS and MOST_BYTES.
COMMON_SHAPES: tuple[Row, ...] = (
    ("one long graph", shapes.long_graph, shapes.plain),
    ("a deep call chain", shapes.call_chain, shapes.plain),
    ("branches", shapes.branches, shapes.plain),
    ("gradient of one long graph", shapes.long_graph, shapes.gradient),
    ("gradient of a deep call chain", shapes.call_chain, shapes.gradient),
    ("gradient of branches", shapes.branches, shapes.gradient),
)

# A compiler that takes the direct way needs quadratic or exponential time for these.
HARD_SHAPES: tuple[Row, ...] = (
    ("`if`s that each may scale a constant", shapes.ifs_that_scale, shapes.plain),
    ("`if`s that each may set a flag", shapes.ifs_that_set_a_flag, shapes.plain),
    ("`if`s that each may count", shapes.ifs_that_count, shapes.plain),
    ("`if`s that each may wrap a closure", shapes.ifs_that_wrap, shapes.plain),
    ("closures chosen in a row", shapes.chosen_closures, shapes.plain),
    ("closures composed in a row", shapes.composed_closures, shapes.plain),
    ("loops nested 20 deep", shapes.nested_loops, shapes.plain),
    ("updates of one tuple", shapes.tuple_updates, shapes.plain),
    ("updates that change its type", shapes.tuple_filled, shapes.plain),
    ("gradient of graphs that share callees", shapes.shared_callees, shapes.gradient),
    ("gradient of weights in a call chain", shapes.weights_in_a_chain, shapes.weight_gradient),
    ("the same behind branches", shapes.weights_behind_branches, shapes.weight_gradient),
    ("the same behind `if`s in a row", shapes.weights_behind_continuations, shapes.weight_gradient),
    ("the same in a `SwitchLayer`", shapes.weights_in_a_switch_layer, shapes.weight_gradient),
)


def compile_costs(bench: Bench, texts: Sequence[str], rounds: int) -> list[Costs]:
    """For each turn and program, the seconds to read and compile it, and the memory to run it."""
    programs = [bench.folder / f"growth_{position}.anf" for position in range(len(texts))]
    for program, text in zip(programs, texts, strict=True):
        program.write_text(text)

    def cost(program: Path) -> tuple[float, int]:
        stats = bench.hypha(program, *shapes.INPUTS, "--run")["stats"]
        return stats["seconds"]["read"] + stats["seconds"]["compile"], stats["peak_bytes"]

    def turn() -> Costs:
        """The smaller programs run on both sides of the largest, and for about as long as it does.

        One short run would escape most of the machine's slow moments, which a long run cannot.
        """
        *smaller, largest = programs
        runs: dict[Path, list[tuple[float, int]]] = {program: [] for program in programs}
        for program in [*smaller * RUNS_ON_EACH_SIDE, largest, *smaller * RUNS_ON_EACH_SIDE]:
            runs[program].append(cost(program))
        return [(statistics.mean(time for time, _ in each), each[0][1]) for each in runs.values()]

    return [turn() for _ in range(rounds)]


def typical(turns: Sequence[Costs]) -> Costs:
    return [
        (statistics.median(time for time, _ in runs), runs[0][1])
        for runs in zip(*turns, strict=True)
    ]


def growth_cells(turns: Sequence[Costs]) -> list[str]:
    """Each ratio is taken within a turn, since the machine's speed changes between turns."""
    steps = list(zip(*map(itertools.pairwise, turns), strict=True))
    time_growth, memory_growth = (
        max(statistics.median(after[i] / before[i] for before, after in step) for step in steps)
        for i in (0, 1)
    )
    return [
        *(f"{seconds(time)}, {mebibytes(memory)}" for time, memory in typical(turns)),
        f"{time_growth:.1f}×, {memory_growth:.1f}×",
        verdict(max(time_growth, memory_growth) <= MOST_GROWTH),
    ]


def growth_row(bench: Bench, row: Row, node_counts: Sequence[int]) -> list[str]:
    name, shape, with_main = row
    try:
        texts = [with_main(shape(nodes)) for nodes in node_counts]
        turns = compile_costs(bench, texts, TURNS if node_counts == NODE_COUNTS else HARD_TURNS)
    except BenchError as error:
        raise BenchError(f"{name}: {error}") from error
    time, memory = typical(turns)[-1]
    return [name, *growth_cells(turns), verdict(time < MOST_SECONDS and memory < MOST_BYTES)]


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


def run_cost(bench: Bench, function: str, length: int) -> tuple[float, int]:
    """The least seconds to call a function of array_loops.anf on a vector, and the peak memory."""
    program = bench.folder / "array_loop.anf"
    program.write_text(
        (HERE / "programs/array_loops.anf").read_text()
        + f"graph @main(%n: i64) {{ return ReduceSum({function}(Sin(Range(0, %n, 1, f64)))) }}"
    )
    runs = [bench.hypha(program, f"n={length}", "--run")["stats"] for _ in range(3)]
    return min(stats["seconds"]["run"] for stats in runs), runs[0]["peak_bytes"]


def array_loop_row(bench: Bench, name: str, graph: str) -> list[str]:
    costs = [run_cost(bench, f"Grad(@{graph})", length) for length in VECTOR_LENGTHS]
    function_seconds, _ = run_cost(bench, f"@{graph}", VECTOR_LENGTHS[-1])
    return [name, *growth_cells([costs]), f"{costs[-1][0] / function_seconds:.1f}×"]


def print_array_loops(bench: Bench) -> None:
    heads = [
        "Loop",
        *(f"{length:,} elements" for length in VECTOR_LENGTHS),
        "Worst growth",
        f"At most {MOST_GROWTH}×",
        "Gradient / function",
    ]
    rows = (array_loop_row(bench, name, graph) for name, graph in ARRAY_LOOPS.items())
    print_table("Time and peak memory of the gradient of a loop over a vector", heads, rows)


def print_growth_table(
    bench: Bench, title: str, rows: Sequence[Row], node_counts: Sequence[int]
) -> None:
    heads = [
        "Program",
        *(f"{nodes:,} nodes" for nodes in node_counts),
        "Worst growth",
        f"At most {MOST_GROWTH}×",
        f"Under {MOST_SECONDS} s, {MOST_BYTES // 2**30} GiB",
    ]
    print_table(title, heads, (growth_row(bench, row, node_counts) for row in rows))


def print_growth(bench: Bench) -> None:
    title = "Time to read and compile, and peak memory, by size"
    print_growth_table(bench, title, COMMON_SHAPES, NODE_COUNTS)
    print_growth_table(
        bench, "The same for shapes that could explode", HARD_SHAPES, HARD_NODE_COUNTS
    )
    print_array_loops(bench)
    print_table(
        "Peak memory of a forward loop",
        ["Loop", *(f"{trips:,} trips" for trips in TRIP_COUNTS), "Constant"],
        (loop_row(bench, "scalar_loop", x) for x in ("f32[]{0}", "f32[64]{0}")),
    )
