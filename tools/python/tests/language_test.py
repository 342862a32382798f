"""Statements, containers and aliasing behave as in CPython, or are refused at the user's line."""

import dataclasses
import functools
import importlib.util
import math
import os
import time
from typing import NamedTuple

import numpy as np
import pytest
from oracle import check, define

import hypha

V = np.array([0.5, -1.0, 2.0, 3.5, -0.25])
M = np.arange(12.0).reshape(3, 4)


def agrees(*calls):
    """Makes a test of a function, which must give CPython's outcome for each tuple of arguments."""

    def decorate(function):
        return lambda: check(function, *calls)

    return decorate


def refused(words, *arguments):
    def decorate(function):
        def test():
            with pytest.raises(hypha.CompileError, match=words) as raised:
                hypha.jit(function)(*arguments)
            assert str(raised.value).startswith(__file__)

        return test

    return decorate


# Control flow


@agrees((V, 2.0), (V, 9.0), (V[:0], 1.0))
def test_loop_with_else(x, wanted):
    for position, value in enumerate(x):  # noqa: B007
        if value == wanted:
            break
    else:
        return None
    return position


@agrees((7,), (0,), (30,))
def test_nested_exits(n):
    total = 0
    while n > 0:
        n -= 1
        for i in range(n):
            if i == 20:
                return -total
            if i % 2:
                continue
            if i * n > 18:
                break
            total += i
        else:
            total += 100
            continue
        total -= 1
    return total


@agrees((3,), (0,))
def test_variable_that_a_loop_may_not_bind(n):
    for i in range(n):
        last = np.ones(i)
    return last


@agrees((V,), (V[:0],))
def test_none_until_found(x):
    best = None
    for value in x:
        if best is None or value > best:
            best = value
    return best, "empty" if best is None else "found"


@agrees((V,), (V[:0],))
def test_arithmetic_on_none(x):
    previous = None
    for value in x:
        previous = value
    return previous + 1


@agrees((V, 3), (V[:0], 0), (V, 0))
def test_only_python_numbers_refuse_to_divide_by_zero(x, count):
    total = 0.0
    for value in x:
        total += value
    return total / count


@agrees((V.astype(np.float32),), (V[:0].astype(np.float32),), (M,), (M[:0],))
def test_accumulator_takes_the_type_of_its_terms(x):
    total = 0
    for value in x:
        total = total + value
    return total


@agrees((1.0,), (-1.0,))
def test_function_chosen_at_run_time(x):
    function = np.sin if x > 0 else lambda y: y * x
    return function(2.0)


@agrees((10,), (0,))
def test_mutual_recursion(n):
    def is_even(k):
        return True if k == 0 else is_odd(k - 1)

    def is_odd(k):
        return False if k == 0 else is_even(k - 1)

    return is_even(n), is_odd(n)


@agrees((V,))
def test_recursion_that_writes(x):
    def sort(a, low, high):
        if low >= high:
            return
        middle = low
        for i in range(low, high):
            if a[i] < a[high]:
                a[i], a[middle] = a[middle], a[i]
                middle += 1
        a[middle], a[high] = a[high], a[middle]
        sort(a, low, middle - 1)
        sort(a, middle + 1, high)

    sort(x, 0, len(x) - 1)


@agrees((np.arange(9.0),))
def test_recursion_on_slices(x):
    def halves(a):
        if len(a) == 1:
            return a
        return np.concatenate([halves(a[len(a) // 2 :]), halves(a[: len(a) // 2])])

    return halves(x)


@agrees((V,), (M.ravel()[::-1],), (V[:0],))
def test_recursion_that_writes_to_slices(x):
    def merge_sort(a):
        if len(a) < 2:
            return
        left, right = a[: len(a) // 2], a[len(a) // 2 :]
        merge_sort(left)
        merge_sort(right)
        merged, i, j = np.empty_like(a), 0, 0
        for k in range(len(a)):
            if j == len(right) or (i < len(left) and left[i] <= right[j]):
                merged[k], i = left[i], i + 1
            else:
                merged[k], j = right[j], j + 1
        a[:] = merged

    merge_sort(x)


@agrees((np.zeros(17), np.sin(np.arange(17.0))))
def test_recursion_that_writes_to_new_arrays(u, f):
    def cycle(u, f):
        u[1:-1] = (u[2:] + u[:-2] + f[1:-1]) / 2
        if len(u) > 3:
            coarse = np.zeros(len(u) // 2 + 1)
            for _ in range(2):
                coarse = cycle(coarse, 4 * f[::2])
            u[::2] += coarse
        return u

    result = cycle(u, f)
    result[0] = 7
    return result.sum()


@agrees((V, 2), (-V, 3))
def test_recursion_that_writes_through_a_choice_of_views(x, n):
    def mark(a, depth):
        if depth == 0:
            part = a[1:] if a[0] > 0 else a[::-1]
            part[0] = 100
            return 0.0
        local = a * 2
        return mark(local, depth - 1) + local.sum()

    return mark(x * 1, n)


@refused("changed through another name", V, 1)
def test_a_view_that_a_recursion_returns_is_not_taken_for_a_copy(x, n):
    def part(a, depth):
        if depth == 0:
            return a[1:] if a[0] > 0 else a[::-1]
        local = a + 1
        view = part(local, depth - 1)
        local[1] = 100
        return view

    return part(x, n).sum()


@refused("changed through another name", V, 1)
def test_an_array_that_a_recursion_finds_in_a_dict_is_not_taken_for_a_copy(x, n):
    state = {"last": x * 1}

    def last(depth):
        if depth == 0:
            return state["last"]
        state["last"] = local = x + depth
        found = last(depth - 1)
        local[1] = 100
        return found * 1

    return last(n)


@refused("cannot also reach it in another way", V, 2)
def test_recursion_that_writes_to_an_argument_with_two_names(x, n):
    def bump(a, depth):
        a[0] += 1
        return x[0] if depth == 0 else bump(a * 2, depth - 1)

    return bump(x, n)


@refused("one object", V, 2)
def test_recursion_that_compares_an_argument_with_its_other_name(x, n):
    first = x * 1

    def bump(a, depth):
        a[0] += 1
        return (a is first) + (bump(a * 2, depth - 1) if depth else 0)

    return bump(first, n)


@refused("differs from call to call", 2)
def test_recursion_that_writes_to_a_new_list(n):
    def fill(items, depth):
        items[0] = depth
        return 0 if depth == 0 else fill([0], depth - 1)

    return fill([0], n)


@agrees((6,))
def test_recursion_that_counts_and_collects(n):
    calls, seen = 0, []

    def fibonacci(k):
        nonlocal calls
        calls += 1
        seen.append(k)
        return k if k < 2 else fibonacci(k - 1) + fibonacci(k - 2)

    return fibonacci(n), calls, seen


@agrees((((1.0, (2.0, V)), [3.0]),))
def test_recursion_over_a_structure(tree):
    def total(node):
        return sum(map(total, node)) if isinstance(node, (tuple, list)) else node

    return total(tree)


@agrees((1,))
def test_endless_recursion(n):
    def deeper(k):
        return 0 if k == 0 else 1 + deeper(k + 1)

    return deeper(n)


@agrees((2.0,))
def test_closures_share_their_variables(x):
    def counter():
        count = 0

        def step(by=1):
            nonlocal count
            if x > 0:
                count += by
            return count

        return step

    first, second = counter(), counter()
    late = [lambda: i for i in range(3)]  # noqa: B023
    return first(), first(by=5), second(), late[0]()


@agrees((1.0, 2.0))
def test_arguments_of_every_kind(x, y):
    def combine(a, /, b=2, *rest, c, d=4, **others):
        return a, b, rest, c, d, others

    first, *middle, last = x, y, 3, 4
    return (
        combine(x, c=y),
        combine(*middle, last, c=1, **{"e": first}),
        functools.partial(combine, c=0)(y),
    )


@agrees((V, 2), (V, 9))
def test_generators_run_in_step_with_their_loop(x, size):
    def batches():
        for start in range(0, len(x), size):
            yield x[start : start + size].copy()
        yield from (x[:i] * 1 for i in range(1, 99))

    sums = []
    for i, batch in enumerate(batches()):
        x += 1
        sums.append(batch.sum())
        if i == 4:
            break
    return sums


@agrees((1, 3), (4, 2), (-9, 9))
def test_slices_of_lists_are_replaced(start, stop):
    items = other = list(range(5))
    items[start:stop] = [7, 8]
    items[:] = items[::-1]
    return other


class Diverged(Exception):
    pass


@agrees((V, 1.0), (V, 9.0), (V, -1.0))
def test_writes_before_an_exception_stay(x, limit):
    assert limit > 0, "the limit must be positive"
    for i in range(len(x)):
        x[i] *= 2
        print(f"step {i}: {x[i]:.1f}", end=";")
        if x[i] > limit:
            raise Diverged(i, x[i])


def test_exception_whose_class_makes_its_message():
    class Coded(Exception):
        def __init__(self, code, unit):
            super().__init__(f"code {code}{unit}")

    def fails():
        raise Coded(3, "!")

    with pytest.raises(Coded, match="^code 3!\n"):
        hypha.jit(fails)()


def test_exception_has_its_values_and_its_place():
    def checked(x):
        if x < 0:
            raise ValueError(f"{x:.2f} is negative")

    with pytest.raises(ValueError) as raised:
        hypha.jit(lambda x: checked(x - 1))(0.5)
    assert raised.value.args == ("-0.50 is negative",)
    assert "raise ValueError(f" in raised.value.__notes__[0]
    assert "in checked, called here" in raised.value.__notes__[0]


# Aliasing


@agrees((M,), (np.asfortranarray(M),), (M[::-1, ::2],))
def test_views_see_writes(a):
    row, column, turned = a[1], a[:, 0], a.T
    row[0] = 7
    column += 1
    turned[1, ::-1][0] = -1
    for line in a:
        line /= 2
    return row.sum(), column.copy(), turned * 1


@agrees((V, V * 2, 3), (V, V * 2, 4), (V, V * 2, 0))
def test_buffers_that_swap(old, new, steps):
    for _ in range(steps):
        for i in range(1, len(old)):
            new[i] = old[i - 1] + old[i]
        old, new = new, old
    return old


@agrees((V, 0), (V, 3))
def test_argument_written_on_the_first_trip_only(x, steps):
    for _ in range(steps):
        x[0] += 1
        x = x * 2
    return x


@agrees((V, V + 1, True), (V, V + 1, False))
def test_write_to_one_of_two(a, b, first):
    chosen = a if first else b
    chosen[0] = 9
    a[1] = 8
    return chosen.sum()


@agrees((M,))
def test_write_through_a_reshape(a):
    flat = a.reshape(-1)
    flat[5] = -1
    a[0, 0] = 3
    return flat[:6].copy()


@agrees((np.array(1.0), np.float64(1.0), 1.0))
def test_only_arrays_change_in_place(array, scalar, number):
    kept = array, scalar, number
    array += 1
    scalar += 1
    number += 1
    return kept


@agrees((V,), (V.astype(int),))
def test_assignments_convert_and_overlap(x):
    x[1:] = x[:-1]
    x[::2] += x[::-2]
    x[[0, 0, 1]] += 1
    x[x > 2] = 2.7
    x[x < 0] *= -1
    x[:2] = np.array([[1.9, 2]])
    x /= 2


@agrees((V, M), (V[:1], V))
def test_update_cannot_grow_an_array(a, b):
    a += b


def test_an_argument_comes_back_as_itself():
    x, items = V.copy(), [1.0]
    same, copied, also, kept = hypha.jit(lambda a, b: (a, c := a.copy(), c, b))(x, items)
    assert same is x and kept is items and copied is also
    assert not np.shares_memory(copied, x)


def test_results_are_the_callers_to_write():
    function = hypha.jit(lambda x: (np.zeros(5000), x.copy(), x + 0, x.copy()))
    x = np.ones(5000)
    for result in function(x):
        result += 7
    assert [result.max() for result in (x, *function(x))] == [1, 0, 1, 1, 1]


@agrees((M, 2), (M, 0))
def test_view_chosen_at_run_time(a, n):
    part = a[0] if n > 1 else a[:, 0]
    a[0, 0] = 5
    part[1] = 6
    return part


@refused("another name", V, 2)
def test_overlap_that_cannot_be_followed(a, n):
    a = part = a.copy()
    for _ in range(n):
        part = part[1:]
    a[3] = 5
    return part


@refused("shares its memory", *[V.copy()] * 2)
def test_one_array_written_and_passed_twice(a, b):
    a[0] = 1
    return b[0]


@refused("another name", V, 2)
def test_array_changed_after_it_joined_a_list(x, n):
    x, history = x.copy(), []
    for _ in range(n):
        x += 1
        history.append(x)
    return history


# Containers


@agrees((V, 4), (V, 0))
def test_lists_that_grow(x, n):
    numbers, pairs, arrays = [0], [], []
    for i in range(n):
        numbers.append(numbers[-1] + x[i])
        pairs += [(i, x * i)]
        if i % 2:
            arrays.append(x[:2].copy())
    return numbers, pairs, arrays, len(arrays), numbers[::-1], [i for i, _ in pairs]


@agrees((5,))
def test_list_as_a_stack(n):
    pending, order = [n], []
    while pending:
        k = pending.pop()
        order.insert(0, k)
        if k > 1:
            pending.extend([k // 2, k - 2])
    order.sort()
    order.reverse()
    del order[1]
    return order, order.pop(0), order.index(1)


@agrees((np.array([1, 3, 4, 1]), np.array([3, 4, 1, 2, 1])))
def test_table_as_a_list_of_lists(a, b):
    table = [[0] * (len(b) + 1) for _ in range(len(a) + 1)]
    for i in range(len(a)):
        for j in range(len(b)):
            best = max(table[i][j + 1], table[i + 1][j])
            table[i + 1][j + 1] = table[i][j] + 1 if a[i] == b[j] else best
    return table[-1][-1], table, np.array(table)


@agrees((6,))
def test_rows_that_replace_each_other(n):
    row, rows = [1], []
    for _ in range(n):
        row = [1] + [row[i] + row[i + 1] for i in range(len(row) - 1)] + [1]
        rows.append(sum(row))
    return row, rows


@agrees(([M[:, :3], M[:, :2], M[:2, :1]], V[:3]))
def test_loop_over_layers_of_different_sizes(weights, x):
    activations, cache = [x], {}
    for layer in range(len(weights)):
        activations.append(np.tanh(activations[-1] @ weights[layer]))
        cache[f"a{layer}"] = activations[-1]
    return activations, cache


@agrees(({"w": V, "rate": 0.1}, [1.0], 3), ({"w": V, "rate": 0.1}, [0.5] * 40, 0))
def test_containers_among_the_arguments_change(state, log, steps):
    for _ in range(steps):
        state["w"] = state["w"] - state["rate"] * state["w"]
        state["last"] = state["w"].sum()
        log.append(float(state["last"]))
    state.setdefault("rate", 9)
    state.update(done=True)
    return "last" in state, state.pop("rate"), state.get("last")


class Point(NamedTuple):
    x: float
    y: float = 1.0

    def norm(self):
        return math.hypot(self.x, self.y)


@dataclasses.dataclass
class Body:
    position: np.ndarray
    mass: float = 1.0
    trail: list = dataclasses.field(default_factory=list)

    @property
    def moment(self):
        return self.mass * self.position

    def move(self, by):
        self.position = self.position + by
        self.trail.append(by)


@agrees((Point(3.0, 4.0), Body(V), 2))
def test_named_tuples_and_dataclasses(point, body, n):
    for _ in range(n):
        body.move(point.norm())
        point = point._replace(x=point.y, y=point[0])
    return Point(1.0), point._asdict(), Body(body.moment, mass=2), dataclasses.replace(body, mass=3)


def test_classes():
    make = define("""
        class Layer:
            scale = 2.0
            def __init__(self, w):
                self.w = w
            def __call__(self, x):
                self.last = x
                return self.scale * x @ self.w
        class Biased(Layer):
            def __init__(self, w, b):
                super().__init__(w)
                self.b = b
            def __call__(self, x):
                return super().__call__(x) + self.b
            def __add__(self, other):
                return Biased(self.w + other.w, self.b)
        def f(w):
            return Layer(w), lambda layer, x: (layer(x), (Biased(layer.w, 1.0) + layer)(x))
    """)
    layer, function = make(M)
    check(function, (layer, V[:3]))


@agrees((V, 1.0), (V, 9.0))
def test_an_empty_list_makes_floats(x, limit):
    return np.array([i for i in range(len(x)) if x[i] > limit])


@refused("list is empty", 0)
def test_an_empty_list_has_no_second_axis(n):
    return np.array([V * i for i in range(n)])


@refused("put twice", 3)
def test_one_row_appended_many_times(n):
    row, rows = [0] * n, []
    for _ in range(n):
        rows.append(row)
    rows[0][0] = 1
    return rows


@refused("only be appended to", 3)
def test_rows_that_move(n):
    rows = [[i] * n for i in range(n)]
    first = rows[0]
    rows.reverse()
    return first[0]


@refused("one shape", 3)
def test_ragged_list(n):
    return [np.ones(i) for i in range(n)]


@refused("change on every trip", 3)
def test_tuple_that_grows(n):
    items = ()
    for i in range(n):
        items += (i,)
    return items


# What lies outside the function


def test_globals_are_read_again_when_they_are_rebound():
    function = define(
        "def f(x):\n    return x * rate + table[0] + options['shift']",
        rate=2,
        table=V.copy(),
        options={"shift": 0},
    )
    compiled = hypha.jit(function)
    assert compiled(1.0) == 2.5
    function.__globals__["rate"] = 3
    function.__globals__["table"][0] = 10
    assert compiled(1.0) == 13
    function.__globals__["options"]["shift"] = 1
    assert compiled(1.0) == 14


def test_writes_reach_arrays_and_lists_outside():
    counts, log = np.zeros(2), []

    @hypha.jit
    def note(i):
        counts[i] += 1
        log.append(i)

    note(1)
    note(1)
    assert counts.tolist() == [0, 2] and log == [1, 1]


@agrees((M, 0, True), (M, 1, False), (M, 0, False))
def test_arguments_that_must_be_constants(a, axis, keep):
    return a.sum(axis, keepdims=keep)


def test_one_program_serves_every_size():
    function = hypha.jit(lambda x, n: x[1:] * n)
    for size in range(5):
        assert function(np.ones(size), size).tolist() == [size] * max(size - 1, 0)
    assert sum(map(len, function._variants.values())) == 1


def test_lambdas_on_one_line():
    functions = [lambda x: x + 1, lambda x: x * 5, (lambda: lambda x: -x)()]
    assert [hypha.jit(function)(2) for function in functions] == [3, 10, -2]


def test_source_that_cannot_be_read():
    with pytest.raises(hypha.CompileError, match="cannot be read"):
        hypha.jit(eval("lambda x: x"))(1)


@pytest.mark.parametrize(
    "text",
    [
        "def f(x):\n    return (x +\n1\n)\nprint",
        "def f(x):\n    return x + 1\n    '''never\nreached'''\n",
        "def f(x):\n    y = x\n# in the margin\n\n    return y + 1\n",
        "def g():\n\tdef f(x):\n\t\treturn x + 1\n\treturn f\nf = g()\n",
        "def keep(f): return f\n@keep\n@keep\ndef f(\n    x,\n): return x + 1\n",
    ],
)
def test_the_end_of_a_function_is_found_however_it_is_laid_out(tmp_path, text):
    path = tmp_path / "laid_out.py"
    path.write_text(text)
    names = {}
    exec(compile(text, path, "exec"), names)
    assert hypha.jit(names["f"])(1) == 2


def test_source_that_changed_after_it_was_imported(tmp_path):
    path = tmp_path / "edited.py"
    path.write_text("def f(a, b):\n    return a - b\n")
    specification = importlib.util.spec_from_file_location("edited", path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    path.write_text("def f(a, b):\n    return b - a\n")
    os.utime(path, (time.time() + 5,) * 2)
    with pytest.raises(hypha.CompileError, match="changed since"):
        hypha.jit(module.f)(1, 2)


def test_error_shows_the_line_a_caret_and_the_calls():
    function = define("""
        def helper(x):
            return 1 + np.fft.fft(x)
        def f(x):
            return helper(x)
    """)
    with pytest.raises(hypha.CompileError) as raised:
        hypha.jit(function)(V)
    assert str(raised.value).replace(function.__code__.co_filename, "cell").splitlines() == [
        "cell:3:16: error: numpy.fft.fft cannot be compiled",
        "  return 1 + np.fft.fft(x)",
        "             ^",
        "cell:5:12: note: in helper, called here",
        "  return helper(x)",
        "         ^",
        "hint: call it outside, and pass the result in",
    ]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("try: return x\n    except ValueError: pass", "`try:` cannot be compiled"),
        ("return list(zip(x, (a for a in x)))", "cannot be zipped"),
        ("return np.random.rand(3)", "hypha.random"),
        ("return x * 1j", "complex"),
        ("return {x[0]: 1}", "known when it is compiled"),
        ("return {1, 2}", "cannot be compiled"),
        ("global g; g = x", "cannot rebind g"),
        ("return np.sum(x, initial=1)", "initial"),
        ("return np.zeros(3) + np.zeros(4)", r"f64\[3\].*f64\[4\]"),
        ("return lambda: x", "cannot leave compiled code"),
        ("return x + 2**64", "64 bits"),
        ("return undefined", "undefined is not defined"),
        ("z = zip(x, x); return list(z), list(z)", "used already"),
        ("return x" + " + (x" * 150 + ")" * 150 + " + f(x)", "never returns"),
    ],
)
def test_refusals(body, words):
    with pytest.raises(hypha.CompileError, match=words):
        hypha.jit(define(f"def f(x):\n    {body}"))(np.arange(3))


@pytest.mark.parametrize(
    "argument", [V * 1j, V.astype(">f8"), np.ma.array(V), np.array(["a"]), {1}]
)
def test_arguments_that_cannot_be_compiled(argument):
    with pytest.raises(hypha.CompileError):
        hypha.jit(lambda x: x)(argument)


def depth_of(n):
    return 0 if n == 0 else 1 + depth_of(n - 1)


def test_a_recursion_that_is_too_deep_raises_recursion_error():
    compiled = hypha.jit(depth_of)
    assert compiled(5000) == 5000
    with pytest.raises(RecursionError):
        compiled(10**7)


def test_an_error_outside_every_statement_points_at_the_function():
    total = np.zeros(2)

    def keeps_total(x):
        total[0] = x
        return x * x

    with pytest.raises(hypha.CompileError, match=r"language_test.py:\d+:\d+: error: a transformed"):
        hypha.grad(keeps_total)(1.0)
