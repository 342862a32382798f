"""Programs of one shape at any size, which show how the cost of compiling grows.

Each function gives the text of @f(%v0, %y, %n), and of what it calls, with about `nodes` calls.
"""

from collections.abc import Callable, Iterable

Shape = Callable[[int], str]

INPUTS = ("x=f32[8,8]{0.5}", "y=f32[8,8]{0.25}", "n=1000")
NEST_DEPTH = 20


def graph_f(statements: Iterable[str], result: str) -> str:
    body = "".join(f"  {statement}\n" for statement in statements)
    return f"graph @f(%v0, %y, %n) {{\n{body}  return {result}\n}}\n"


def with_main(graphs: str, result: str) -> str:
    return f"{graphs}graph @main(%x: f32[8,8], %y: f32[8,8], %n: i64) {{\n  {result}\n}}\n"


def plain(graphs: str) -> str:
    return with_main(graphs, "return @f(%x, %y, %n)")


def gradient(graphs: str) -> str:
    return with_main(graphs, "return Grad(@f, (0, 1))(%x, %y, %n)")


def weight_gradient(graphs: str) -> str:
    """Sums the gradients of all the weights, which are named %w0, %w1 and so on."""
    terms = "".join(
        f"EnvGetItem(%env, RefToEmbed(%w{i}), ZerosLike(%w{i})), "
        for i in range(graphs.count("weight %w"))
    )
    return with_main(
        graphs,
        f"%env = TupleGetItem(TupleGetItem(J(@f)(%x, %y, %n), 1)(%x), 0)\n  return AddN(({terms}))",
    )


def long_graph(nodes: int) -> str:
    calls = ("Add(%v{}, %y)", "Mul(%v{}, %y)", "Tanh(%v{})")
    return graph_f((f"%v{i + 1} = {calls[i % 3].format(i)}" for i in range(nodes)), f"%v{nodes}")


def call_chain(nodes: int) -> str:
    depth = nodes // 3
    graphs = "".join(
        f"graph @f{i}(%x, %y) {{ return Tanh(@f{i + 1}(Add(%x, %y), %y)) }}\n" for i in range(depth)
    )
    return graph_f((), "@f0(%v0, %y)") + graphs + f"graph @f{depth}(%x, %y) {{ return %x }}\n"


def branches(nodes: int) -> str:
    count = nodes // 5
    statements = (
        f"graph @then{i}() {{ return Add(%v{i}, %y) }}\n"
        f"  graph @else{i}() {{ return Tanh(%v{i}) }}\n"
        f"  %v{i + 1} = Switch(Less(%n, {i}), @then{i}, @else{i})()"
        for i in range(count)
    )
    return graph_f(statements, f"%v{count}")


def continuations(count: int, start: str, change: Callable[[int], str], end: str) -> str:
    """Ifs in a row, whose arms call the graph of the next. One arm of each changes %k."""
    graphs = (
        f"graph @k{i}(%h, %k) {{\n"
        f"    graph @then() {{ return @k{i + 1}(Sin(%h), {change(i)}) }}\n"
        f"    graph @else() {{ return @k{i + 1}(%h, %k) }}\n"
        f"    return Switch(Less(%n, {i}), @then, @else)()\n  }}"
        for i in range(count)
    )
    last = f"graph @k{count}(%h, %k) {{ return {end} }}"
    return graph_f((*graphs, last), f"@k0(%v0, {start})")


def ifs_that_scale(nodes: int) -> str:
    return continuations(nodes // 7, "1.0", lambda i: f"Mul(%k, {1 - 1 / (i + 3)})", "Mul(%h, %k)")


def ifs_that_count(nodes: int) -> str:
    return continuations(nodes // 7, "0", lambda i: "Add(%k, 1)", "Mul(%h, %k)")


def ifs_that_set_a_flag(nodes: int) -> str:
    return continuations(nodes // 7, "false", lambda i: "true", "Mul(%h, %k)")


COMPOSE = "graph @compose(%f, %g) {\n  graph @both(%x) { return %g(%f(%x)) }\n  return @both\n}\n"


def ifs_that_wrap(nodes: int) -> str:
    return COMPOSE + continuations(nodes // 7, "Cos", lambda i: "@compose(%k, Sin)", "%k(%h)")


def chosen_closures(nodes: int) -> str:
    count = nodes // 4
    choices = (
        f"%c{i + 1} = Switch(Less(%n, {i}), @compose(%c{i}, Sin), @compose(%c{i}, Cos))"
        for i in range(count)
    )
    return COMPOSE + graph_f(("%c0 = Identity(Cos)", *choices), f"%c{count}(%v0)")


def composed_closures(nodes: int) -> str:
    links = (f"%c{i + 1} = @compose(%c{i}, Sin)" for i in range(nodes))
    return COMPOSE + graph_f(("%c0 = Identity(Cos)", *links), f"%c{nodes}(%v0)")


def shared_callees(nodes: int) -> str:
    """Each graph calls the two before it. A run would never end, so it takes the other arm."""
    count = nodes // 5
    graphs = "".join(
        f"graph @g{i + 2}(%x) {{ return Add(@g{i + 1}(Tanh(%x)), @g{i}(Neg(%x))) }}\n"
        for i in range(count)
    )
    first = "graph @g0(%x) { return Sin(%x) }\ngraph @g1(%x) { return Cos(%x) }\n"
    return first + graphs + graph_f((), f"Switch(Less(%n, 0), @g{count + 1}, @g1)(%v0)")


def weights(count: int) -> str:
    return "".join(f"weight %w{i}: f32[8,8] = f32[8,8]{{0.5}}\n" for i in range(count))


def weights_in_a_chain(nodes: int) -> str:
    depth = nodes // 6
    graphs = "".join(
        f"graph @f{i}(%x) {{ return Tanh(@f{i + 1}(Add(%x, %w{i}))) }}\n" for i in range(depth)
    )
    last = f"graph @f{depth}(%x) {{ return %x }}\n"
    return weights(depth) + graphs + last + graph_f((), "@f0(%v0)")


def weights_behind_branches(nodes: int) -> str:
    count = nodes // 8
    statements = (
        f"graph @then{i}() {{ return Add(%v{i}, %w{i}) }}\n"
        f"  graph @else{i}() {{ return Tanh(%v{i}) }}\n"
        f"  %v{i + 1} = Switch(Less(%n, {i}), @then{i}, @else{i})()"
        for i in range(count)
    )
    return weights(count) + graph_f(statements, f"%v{count}")


def weights_behind_continuations(nodes: int) -> str:
    count = nodes // 10
    return weights(count) + continuations(count, "%y", lambda i: f"Add(%k, %w{i})", "Mul(%h, %k)")


def weights_in_a_switch_layer(nodes: int) -> str:
    count = nodes // 5
    graphs = "".join(f"graph @g{i}(%x) {{ return Tanh(Mul(%x, %w{i})) }}\n" for i in range(count))
    layers = "".join(f"@g{i}, " for i in range(count))
    return weights(count) + graphs + graph_f((), f"SwitchLayer(Mod(%n, {count}), ({layers}))(%v0)")


def tuple_updates(nodes: int, first: str = "%v0") -> str:
    """Sets each item of one tuple from the item before it."""
    count = nodes // 3
    updates = (
        f"%t{i} = TupleSetItem(%t{i - 1}, {i}, Tanh(TupleGetItem(%t{i - 1}, {i - 1})))"
        for i in range(1, count)
    )
    start = f"%t0 = MakeTuple(%v0{f', {first}' * (count - 1)})"
    return graph_f((start, *updates), f"TupleGetItem(%t{count - 1}, {count - 1})")


def tuple_filled(nodes: int) -> str:
    """The same, but each update changes the type of the tuple."""
    return tuple_updates(nodes, first="0")


def loop_nest(name: str, start: str, trips: str) -> str:
    """The innermost loop reads the counters of all the loops around it."""
    total = "0"
    for level in range(NEST_DEPTH):
        total = f"Add({total}, %i{level})"
    graphs, result = "", f"Add(%h{NEST_DEPTH - 1}, {total})"
    for level in reversed(range(NEST_DEPTH)):
        loop = f"@{name}_{level}"
        graphs = (
            f"graph {loop}(%i{level}, %h{level}) {{\n"
            f"graph @body() {{\n{graphs}return {loop}(Add(%i{level}, 1), {result})\n}}\n"
            f"graph @exit() {{ return %h{level} }}\n"
            f"return Switch(Less(%i{level}, {trips}), @body, @exit)()\n}}\n"
        )
        result = f"{loop}(0, {f'%h{level - 1}' if level else start})"
    return f"{graphs}%{name} = {result}"


def nested_loops(nodes: int) -> str:
    """Nests in a row, each of whose loops takes one trip when it is run."""
    count = nodes // (7 * NEST_DEPTH)
    nests = (loop_nest(f"v{i + 1}", f"%v{i}", "%trips") for i in range(count))
    return graph_f(("%trips = Sub(%n, 999)", *nests), f"%v{count}")
