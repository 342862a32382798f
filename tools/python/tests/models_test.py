"""Loading, running, differentiating and saving models, and exporting functions."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import assert_same

import hypha

W = np.arange(6, dtype=np.float32).reshape(3, 2) / 4
X = np.array([[1, 0, -1], [2, 1, 0.5]], np.float32)
FORMATS = [".anf", ".onnx", ".mindir"]


def dense(x):
    return np.tanh(x @ W)


def from_text(folder, text):
    path = folder / "model.anf"
    path.write_text(text)
    return hypha.load(path)


@pytest.fixture(params=FORMATS)
def model(request, tmp_path):
    path = tmp_path / f"dense{request.param}"
    hypha.export(dense, path, X if request.param == ".mindir" else "f32[N,3]")
    return hypha.load(path)


def test_a_model_runs_by_position_and_by_name(model):
    (name,) = model.inputs
    assert name.endswith("x") and list(model.outputs.values())[0].endswith(",2]")
    assert_same(
        [model(X), model(**{name: X[::-1]}), model(X[:1])], [dense(X), dense(X[::-1]), dense(X[:1])]
    )
    assert "result f32[5,2]" in model.signature(**{name: "f32[5,3]"})
    with pytest.raises(hypha.CompileError, match="cannot multiply"):
        model(X.T)
    with pytest.raises(TypeError, match="needs a value"):
        model()


def test_weights_can_be_changed_saved_and_pickled(model, tmp_path):
    (name,) = model.weights
    calls_model = hypha.jit(lambda x: model(x))
    assert_same(calls_model(X), dense(X))
    model.weights[name] *= 2
    assert_same(
        [model(X), calls_model(X), model.apply({name: W}, X)],
        [dense(2 * X), dense(2 * X), dense(X)],
    )
    model.weights = {name: 3 * W}
    for suffix in FORMATS[:2]:
        model.save(tmp_path / f"saved{suffix}")
        assert_same(hypha.load(tmp_path / f"saved{suffix}")(X), dense(3 * X))
    copy = pickle.loads(pickle.dumps(model))
    assert_same(
        [copy(X), calls_model(X), copy.outputs], [dense(3 * X), dense(3 * X), model.outputs]
    )
    model.weights[name] = W.astype(float)
    for use in (lambda: model(X), lambda: model.save(tmp_path / "wrong.anf")):
        with pytest.raises(ValueError, match="f64"):
            use()


def test_gradient_through_a_model(model):
    (name,) = model.weights

    def loss(weights, x):
        return np.sum(model.apply(weights, x)) + np.sum(model(x[:1]))

    by_weight, by_input = hypha.grad(loss, (0, 1))(model.weights, X)
    slopes = 1 - dense(X) ** 2
    assert_same(by_weight, {name: X.T @ slopes})
    assert_same(by_input, slopes @ W.T * np.float32([[2], [1]]))


def test_rebatch(tmp_path):
    model = from_text(tmp_path, "graph @main(%x: f32[1,2,2]) { return Reshape(%x, (1, 4)) }")
    assert model.rebatch("B").outputs == {"0": "f32[B,4]"}
    assert model.rebatch(3)(np.ones((3, 2, 2), np.float32)).shape == (3, 4)


def test_a_model_keeps_its_writes_and_takes_defaults(tmp_path):
    text = "weight %total: f32[] = 0\ngraph @main(%by: f32 = 1) { return AssignAdd(%total, %by) }"
    model = from_text(tmp_path, text)
    assert [model(), model(2), model(by=0.5), model.weights["total"]] == [1, 3, 3.5, 3.5]
    with pytest.raises(hypha.CompileError, match="Assign"):
        hypha.jit(lambda: model())()


def test_errors_inside_a_model_name_both_places(tmp_path):
    model = from_text(tmp_path, "graph @main(%x: f64[?], %i: i64) {\n  return Gather(%x, %i)\n}")
    with pytest.raises(ValueError, match=r"return Gather\(%x, %i\).*out of range") as raised:
        hypha.jit(lambda x: model(x, 5))(np.ones(2))
    assert "model(x, 5)" in raised.value.__notes__[0]
    with pytest.raises(FileNotFoundError):
        hypha.load(tmp_path / "missing.onnx")


def newton(a, options):
    x = a
    while np.max(np.abs(x * x - a)) > options["tolerance"]:
        x = (x + a / x) / 2
    return x.sum()


def test_an_exported_gradient_runs_without_python(tmp_path):
    path = tmp_path / "gradient.anf"
    hypha.export(hypha.value_and_grad(newton), path, "f64[N]", {"tolerance": 1e-3})
    command = [
        Path(sys.executable).with_name("compile_graph"),
        path,
        "a=f64[2]{4, 16}",
        "options.tolerance=0",
        "--run",
    ]
    assert subprocess.check_output(command, text=True) == "(f64[]{6}, f64[2]{0.25, 0.125})\n"


@pytest.mark.parametrize("suffix", FORMATS)
def test_control_flow_is_exported(suffix, tmp_path):
    def smooth(x, steps, axis):
        x = x.copy()
        for i in range(steps):
            if x[0, i % 3] > 0:
                x[1] += x[0] / 2
        return {"sums": x.sum(axis), "first": x[0, 0]}

    hypha.export(smooth, tmp_path / f"smooth{suffix}", X, np.int64(4), 1)
    sums, first = hypha.load(tmp_path / f"smooth{suffix}")(X, np.int64(7))
    assert_allclose([*sums, first], [*smooth(X, 7, 1)["sums"], 1])


def test_what_cannot_be_exported(tmp_path):
    def writes(x):
        x[0] = 1

    for function, name, words in [
        (writes, "f.anf", "cannot change its arguments"),
        (lambda x: (x, "text"), "f.anf", "cannot give a str"),
        (lambda x: np.linalg.inv(x[:, :2]), "f.onnx", "Inverse"),
        (dense, "f.txt", "onnx"),
    ]:
        with pytest.raises(hypha.CompileError, match=words):
            hypha.export(function, tmp_path / name, X)
    assert list(tmp_path.iterdir()) == []


def test_a_print_of_a_model_is_not_taken_for_one_of_its_caller(tmp_path, capsys):
    model = from_text(tmp_path, "graph @main(%x: f32[2,3]) {\n  Print(0, 7)\n  return %x\n}")

    def noisy(x):
        print("total", x.sum())
        return model(x)

    assert_same(hypha.jit(noisy)(X), X)
    assert capsys.readouterr() == ("total 3.5\n", "0 7\n")
