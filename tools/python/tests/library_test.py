"""Each function of the library gives what CPython and NumPy give, and has the right gradient."""

import copy
import functools
import itertools
import math
import operator
import re
from pathlib import Path

import numpy as np
import pytest
from oracle import check, define, differences

import hypha
from hypha._library import table

rng = np.random.default_rng(0)
ARGUMENTS = {
    "v": rng.standard_normal(5),
    "m": rng.standard_normal((3, 4)),
    "s": rng.standard_normal((4, 4)) + 3 * np.eye(4),
    "t": rng.standard_normal((2, 3, 4)),
    "w": rng.standard_normal(5),
    "h": rng.standard_normal(5).astype(np.float32),
    "z": np.array([-0.0, np.inf, np.nan, -np.inf, 1.5]),
    "e": np.zeros(0),
    "i": np.array([7, -7, 0, 2, -1], np.int32),
    "k": np.array([1, 4, 0, 2, 1]),
    "u": np.array([200, 100, 0, 7, 255], np.uint8),
    "b": np.array([True, False, False, True, True]),
    "x": 1.5,
    "n": 3,
}
MODULES = {module.__name__: module for module in (copy, functools, itertools, math, operator)}
TEXT = Path(__file__).with_name("calls.txt").read_text()
LINES = [line for line in TEXT.splitlines() if line and not line.startswith("#")]


def function_of(line):
    names = [name for name in ARGUMENTS if re.search(rf"(?<![\w.\"]){name}\b(?!\")", line)]
    function = define(f"def f({', '.join(names)}):\n    return {line}", **MODULES)
    return function, names, tuple(ARGUMENTS[name] for name in names)


def loss_of(result):
    if isinstance(result, (tuple, list)):
        return sum([loss_of(item) for item in result])
    if isinstance(result, (np.ndarray, np.float64)) and result.dtype == np.float64:
        return np.sum(np.sin(np.nan_to_num(result, posinf=0, neginf=0)))
    return np.sin(result) if isinstance(result, float) else 0.0


@pytest.mark.parametrize("line", LINES)
def test_value(line):
    function, _, arguments = function_of(line)
    check(function, arguments)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("line", [x for x in LINES if ", " in x and not x.endswith("# flat")])
def test_gradient(line):
    function, names, arguments = function_of(line)

    def loss(*values):
        return loss_of(function(*values))

    try:
        loss(*copy.deepcopy(arguments))
    except Exception:
        pytest.skip("it raises an exception")
    positions = [position for position, name in enumerate(names) if name in "vmst"]
    if not positions:
        pytest.skip("it has no argument to differentiate by")
    for position, got in zip(positions, hypha.grad(loss, positions)(*arguments), strict=True):
        np.testing.assert_allclose(got, differences(loss, arguments, position), 1e-5, 1e-5)


@pytest.mark.parametrize("matrix", [np.eye(4), np.triu(ARGUMENTS["s"])])
def test_least_squares_has_a_gradient_where_no_reflection_is_needed(matrix):
    def loss(a):
        return np.sum(np.sin(np.linalg.lstsq(a, ARGUMENTS["v"][:4])[0]))

    np.testing.assert_allclose(hypha.grad(loss)(matrix), differences(loss, (matrix,)), 1e-5, 1e-7)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("np.linalg.pinv(np.outer(v, w))", "full rank"),
        ("np.linalg.pinv(m * 0)", "full rank"),
        ("np.linalg.lstsq(s, m.T, rcond=0.9)[0]", "full rank"),
        ("np.polyfit(k, v, 4)", "full rank"),
        ("np.linalg.lstsq(s, m.T)", "singular values"),
    ],
)
def test_least_squares_refuses_what_needs_singular_values(line, reason):
    function, _, arguments = function_of(line)
    with pytest.raises(hypha.CompileError, match=reason):
        hypha.jit(function)(*arguments)


def test_every_function_is_called():
    table.add_rarer_rules()
    names = [table.name_of(x) for x, _ in (*table.FUNCTIONS.values(), *table.SUBSCRIPTS.values())]
    names += [name for kind, name in (*table.METHODS, *table.PROPERTIES) if kind is np.ndarray]
    tested_elsewhere = ("hypha.", "dataclasses.")
    words = set(re.findall(r"\w+", TEXT))
    assert [
        n for n in names if n.split(".")[-1] not in words and not n.startswith(tested_elsewhere)
    ] == []
