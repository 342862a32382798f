"""Compares the gradients of random loops with complex-step derivatives that NumPy computes.

The loops have branches, early exits, inner loops and recursion, on numbers and on tensors that are
small, large or stretched. They run for long enough to become machine code, and then on other sizes.
Run this file with a first seed and a count to try more of them.
"""

import importlib.util
import random
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import hypha

NUMBERS = ("a", "b", "x[i % m]", "x[0]", "v[(i + 1) % m]", "w[0]", "np.sum(v) / m", "(v @ x) / m")
VECTORS = ("v", "x", "a", "w", "np.roll(v, 1)", "v[::-1]", "(v * w + x)", "np.where(v > 0, v, x)")
FORMULAS = (
    "({0} + {1}) * 0.5",
    "np.sin({0} * {1})",
    "np.tanh({0} - {1})",
    "{0} / (2.0 + {1} * {1})",
    "-{0} * 0.7",
    "np.sin({0} + i * 0.01)",
    "{0} * (i % 3) * 0.3",
)
HEADS = (
    ["for i in range(n):"],
    ["for i in range(n, 0, -1):"],
    ["while i * i < n * n:", "    i += 1"],
    ["for i in range(0, n + 50, 2):", "    if i > n: break"],
)
PRELUDE = """
import numpy as np
def halves(x, low, high):
    if high - low < 2:
        return x[low % len(x)] ** 2
    middle = (low + high) // 2
    return 0.5 * halves(x, low, middle) + np.sin(halves(x, middle, high)) * 0.4
def f(x, w, n):
    m, i, a, b, v = len(x), 0, x[0] * 1.0, x[-1] * 0.5, x * 1.0
"""


def formula(rng, names, depth):
    if depth == 0:
        return rng.choice(names)
    return f"({rng.choice(FORMULAS).format(*(formula(rng, names, depth - 1) for _ in range(2)))})"


def statements(rng, numbers, has_vectors, depth):
    def nested():
        return ["    " + line for line in statements(rng, numbers, has_vectors, depth - 1)]

    def condition():
        if rng.random() < 0.5:
            return f"i % {rng.randint(2, 5)} == 1"
        return f"{rng.choice(numbers)} > {rng.choice([-0.3123, 0.1234, 0.4567])}"

    lines = []
    for _ in range(rng.randint(1, 3)):
        kind = rng.randrange(12 if depth > 0 else 7)
        number = formula(rng, numbers, rng.randint(0, 2))
        if kind == 3:
            lines.append(f"v[i % m] = 0.9 * v[i % m] + 0.05 * {number}")
        elif kind == 4 and has_vectors:
            lines.append(f"v = 0.99 * v + 0.005 * {formula(rng, VECTORS, 2)}")
        elif kind == 5 and has_vectors:
            lines.append("v[1:-1] = 0.97 * v[1:-1] + 0.01 * (v[2:] + v[:-2] * a)")
        elif kind == 6 and rng.random() < 0.3:
            lines.append(rng.choice(["a, b = b, a", "b = 0.99 * b + 0.01 * halves(x, i, i + 5)"]))
        elif kind < 7:
            name = rng.choice("ab")
            lines.append(f"{name} = 0.99 * {name} + 0.01 * {number}")
        elif kind < 9:
            lines += [f"if {condition()}:", *nested(), *(["else:", *nested()] * rng.randint(0, 1))]
        elif kind == 9:
            lines += [f"for j{depth} in range(i % 4):", *nested()]
        elif kind == 10:
            lines += [f"if {condition()}:", *nested(), "    continue"]
        else:
            leave = rng.choice(["break", "return a * b + v[0]"])
            lines.append(f"if i % 1000 == {rng.choice([3, 61, 999])} and {condition()}: {leave}")
    return lines


def function_of(seed, folder):
    rng = random.Random(seed)
    numbers = NUMBERS[: rng.choice([2, 4, 6, 8])]
    body = statements(rng, numbers, rng.random() < 0.5, depth=2)
    lines = [*rng.choice(HEADS), *("    " + x for x in body), "return a + b * b + np.sum(v * v)"]
    path = folder / f"loop_{seed}.py"
    path.write_text(PRELUDE + "".join(f"    {line}\n" for line in lines))
    specification = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module.f


def check(seed, folder):
    f = function_of(seed, folder)
    gradient = hypha.value_and_grad(f, (0, 1))
    rng = np.random.default_rng(seed)
    for trips in (0, 1, 1500, 70, 900):
        size = rng.choice([1, 3, 8, 17, 65, 600])
        x, dx = rng.normal(size=(2, size))
        w, dw = rng.normal(size=(2, rng.choice([1, size])))
        expected = f(x + 1e-30j * dx, w + 1e-30j * dw, trips)
        value, (by_x, by_w) = gradient(x, w, trips)
        found = value, by_x @ dx + by_w @ dw
        assert np.allclose(found, (expected.real, expected.imag * 1e30), 1e-6, 1e-9), (seed, trips)


@pytest.mark.parametrize("seed", range(40))
def test_a_random_loop_has_the_derivative_that_a_complex_step_gives(seed, tmp_path):
    check(seed, tmp_path)


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        for each in range(first, first + count):
            check(each, Path(scratch))
    print(f"{count} passed, 0 failed")
