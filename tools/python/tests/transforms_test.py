"""The transforms have JAX's meanings. Right values are closed forms or central differences."""

import dataclasses
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import assert_same, differences

import hypha

V = np.array([0.5, -1.0, 2.0])
M = np.arange(6.0).reshape(2, 3) / 4


def kepler(m, e):
    x = m
    while abs(x - e * np.sin(x) - m) > 1e-13:
        x -= (x - e * np.sin(x) - m) / (1 - e * np.cos(x))
    return x


def power(x, n):
    return 1.0 if n == 0 else x * power(x, n - 1)


def test_derivatives_of_a_loop():
    x = kepler(1.0, 0.5)
    slope = 1 / (1 - 0.5 * np.cos(x))
    assert_allclose(hypha.value_and_grad(kepler, (0, 1))(1.0, 0.5)[1], (slope, np.sin(x) * slope))
    assert_allclose(hypha.grad(hypha.grad(kepler))(1.0, 0.5), -0.5 * np.sin(x) * slope**3)
    assert_allclose(hypha.jvp(kepler, (1.0, 0.5), (2.0, 0.0)), (x, 2 * slope))


def test_gradient_of_a_recursion_that_writes_to_its_arguments():
    def cycle(u, f):
        u[1:-1] = np.sin(u[2:] + u[:-2] + f[1:-1])
        if len(u) > 3:
            coarse = u[::2] * 0.5
            cycle(coarse, f[::2])
            cycle(u[: len(coarse)], coarse)
            u[::2] += coarse

    def loss(f):
        u = np.zeros_like(f)
        cycle(u, f)
        return np.sum(u**2)

    f = np.cos(np.arange(9.0))
    np.testing.assert_allclose(hypha.grad(loss)(f), differences(loss, (f,)), 1e-6, 1e-8)


def test_derivatives_of_a_recursion_to_the_fourth_order():
    function = power
    for wanted in (5 * 2**4, 20 * 2**3, 60 * 2**2, 120 * 2):
        function = hypha.grad(function)
        assert function(2.0, 5) == wanted


class Layer(NamedTuple):
    w: np.ndarray
    b: float


@dataclasses.dataclass
class Options:
    scale: float


def test_gradient_has_the_structure_of_its_argument():
    def loss(p, x, shift=0.0):
        layer = p["layers"][0]
        return p["options"].scale * np.sum(layer.w @ x + layer.b) + shift, {"size": len(x), "x": x}

    p = {"layers": [Layer(M.astype(np.float32), 1.0)], "options": Options(2.0), "unused": (V, None)}
    (value, aux), gradient = hypha.value_and_grad(loss, has_aux=True)(p, V, shift=1.0)
    total = np.sum(M @ V + 1)
    assert_same((value, aux), (2 * total + 1, {"size": 3, "x": V}))
    layer = Layer(np.array([2 * V] * 2, np.float32), 4.0)
    assert_same(
        gradient, {"layers": [layer], "options": Options(float(total)), "unused": (0 * V, None)}
    )


def test_gradient_leaves_its_arguments_alone():
    def loss(x, work):
        work[:] = x * x
        x[0] = 0
        return work.sum() + x.sum()

    x, work = V.copy(), np.zeros(3)
    assert_allclose(hypha.grad(loss)(x, work), 2 * V + [0, 1, 1])
    assert_same((x, work), (V, np.zeros(3)))


@pytest.mark.parametrize("size", [5, 700])
def test_gradient_through_elements_views_swaps_and_lists(size):
    def loss(x):
        old, new, kept = x.copy(), np.zeros_like(x), []
        for step in range(3):
            tail = new[1:]
            for i in range(len(tail)):
                tail[i] = np.sin(old[i]) * old[i + 1]
            new[:2] += old[step : step + 2]
            kept.append(new[::-1][:3].copy())
            old, new = new, old
        return np.sum(old**2) + np.stack(kept).sum()

    x = np.cos(np.arange(size))
    assert_allclose(hypha.grad(loss)(x), differences(hypha.jit(loss), (x,)), atol=1e-6)


def test_transforms_inside_a_compiled_function():
    @hypha.jit
    def descend(x, target):
        for _ in range(len(x) * 20):
            x = x - 0.25 * hypha.grad(lambda y: np.sum((y - target) ** 2))(x)
        y, pull_back = hypha.vjp(np.sin, x)
        return (
            x,
            pull_back(np.ones_like(y))[0],
            hypha.jvp(np.exp, [x], [x])[1],
            hypha.vmap(hypha.grad(np.tanh))(x),
        )

    assert_allclose(descend(np.zeros(3), V), [V, np.cos(V), V * np.exp(V), 1 - np.tanh(V) ** 2])


def test_vjp_from_plain_python():
    x = V.copy()
    y, pull_back, aux = hypha.vjp(lambda a, k: ({"y": M @ a * k}, len(a)), x, 2.0, has_aux=True)
    x[:] = 0
    assert_same((y, aux), ({"y": M @ V * 2}, 3))
    assert_same(pull_back({"y": np.ones(2)}), (2 * M.sum(0), float(np.sum(M @ V))))
    with pytest.raises(ValueError, match="differs in shape"):
        pull_back({"y": np.ones(3)})


def test_jacobian_and_hessian():
    assert_allclose(hypha.jacobian(lambda x: M @ x**2)(V), 2 * M * V)
    by_matrix, by_number = hypha.jacobian(lambda m, k: {"y": k * m @ V}, (0, 1))(M, 2.0)["y"]
    assert_allclose(by_matrix, 2 * np.einsum("ij,k->ijk", np.eye(2), V))
    assert_allclose(by_number, M @ V)
    assert_allclose(
        hypha.hessian(lambda x: np.sum((M @ x) ** 2) + x[0] ** 3)(V),
        2 * M.T @ M + np.diag([3, 0, 0]),
    )
    assert_allclose(hypha.hessian(kepler)(1.0, 0.5), hypha.grad(hypha.grad(kepler))(1.0, 0.5))


def test_vmap_gives_what_a_loop_would():
    assert_allclose(hypha.vmap(kepler, (0, None))(V, 0.5), [kepler(m, 0.5) for m in V])
    assert_allclose(hypha.vmap(power)(V, np.arange(3)), V ** np.arange(3))
    mapped = hypha.vmap(
        lambda p, k=1: {"y": p["w"] * p["x"] * k, "n": 7}, [{"w": None, "x": 1}], -1
    )
    assert_same(mapped({"w": V[:2], "x": M}, k=V), {"y": V[:2, None] * M * V, "n": np.full(3, 7)})
    assert_allclose(hypha.vmap(hypha.vmap(np.multiply, (None, 0)), (0, None))(V, V), np.outer(V, V))
    assert_allclose(
        hypha.vmap(hypha.grad(lambda w, x: (w @ x) ** 2), (None, 0))(V, M), 2 * (M @ V)[:, None] * M
    )
    with pytest.raises(ValueError):
        hypha.vmap(np.add)(V, V[:2])


def test_checkpoint_changes_no_value():
    def segment(x, k):
        for _ in range(k):
            x[0] = np.sin(x[1])
            x = np.roll(x, 1) * 1.1
        return x

    def loss(x, wrap):
        for k in range(4):
            x = wrap(segment)(x, k)
        return x.sum()

    assert_allclose(
        hypha.grad(loss)(V, hypha.checkpoint), differences(loss, (V, lambda f: f)), 1e-6
    )


def test_custom_vjp_and_stop_gradient():
    @hypha.custom_vjp
    def root(a, k):
        return hypha.stop_gradient(a ** (1 / k))

    root.defvjp(
        lambda a, k: (root(a, k), (root(a, k), k)),
        lambda kept, dy: (dy / (kept[1] * kept[0] ** (kept[1] - 1)), None),
    )
    assert_allclose(root(8.0, 3.0), 2)
    assert_allclose(hypha.grad(root, (0, 1))(8.0, 3.0), (1 / 12, 0))
    assert_allclose(hypha.grad(hypha.grad(root))(8.0, 3.0), -1 / 144)
    clipped = hypha.custom_vjp(lambda limit, x: x, nondiff_argnums=(0,))
    clipped.defvjp(lambda limit, x: (x, None), lambda limit, _, dy: (np.clip(dy, -limit, limit),))
    assert_allclose(hypha.grad(lambda x: np.sum(clipped(1.5, x) ** 2))(V), [1, -1.5, 1.5])


def test_a_gradient_in_a_loop_is_compiled_once():
    assert hypha.grad(kepler) is hypha.grad(kepler)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: hypha.grad(lambda x: x * 2)(V), "one float"),
        (lambda: hypha.grad(power)(2, 3), "only floats"),
        (lambda: hypha.grad(power, 2)(2.0, 3), "argnums"),
        (lambda: hypha.vmap(power)(2.0, 3), "no axis"),
        (lambda: hypha.grad(lambda x: V.fill(x) or x)(1.0), "outside it"),
        (lambda: hypha.jvp(np.sin, (V,), (M,)), "dimensions"),
        (lambda: hypha.custom_vjp(np.sin)(V), "defvjp"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(hypha.CompileError, match=words):
        call()


def test_layers():
    nn, rng = hypha.nn, np.random.default_rng(0)
    x, w, bias = (
        rng.standard_normal((2, 3, 6, 6)),
        rng.standard_normal((4, 3, 3, 3)),
        np.arange(4.0),
    )
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (0, 2)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))[:, :, ::2, ::2]
    wanted = np.einsum("ncijkl,ockl->noij", windows, w) + bias[:, None, None]
    assert_allclose(nn.conv(x, w, bias, stride=2, padding=(1, (0, 2))), wanted)
    blocks = x.reshape(2, 3, 3, 2, 3, 2)
    assert_allclose(
        [nn.max_pool(x, 2), nn.avg_pool(x, (2, 2))], [blocks.max((3, 5)), blocks.mean((3, 5))]
    )
    exp, sigmoid = np.exp(M), 1 / (1 + np.exp(-V))
    assert_allclose([nn.softmax(M, 0), np.exp(nn.log_softmax(M, axis=0))], [exp / exp.sum(0)] * 2)
    assert_allclose(nn.logsumexp(M + 1000, 1), 1000 + np.log(exp.sum(1)))
    assert_allclose(
        [nn.relu(V), nn.sigmoid(V), nn.silu(V), nn.softplus(V)],
        [V.clip(0), sigmoid, V * sigmoid, np.log1p(np.exp(V))],
    )
    assert_allclose([nn.gelu(1.0, approximate=False), nn.gelu(1.0)], [0.841344746, 0.841191991])
    assert_same(nn.one_hot([2, 0], 3), np.eye(3)[[2, 0]])
    assert_allclose(
        nn.layer_norm(M, V, 1.0),
        (M - M.mean(1)[:, None]) / np.sqrt(M.var(1) + 1e-5)[:, None] * V + 1,
    )
    assert_allclose(nn.rms_norm(V), V / np.sqrt(np.mean(V**2) + 1e-6))
    assert_allclose(nn.batch_norm(M, V, V), (M - M.mean(0)) / np.sqrt(M.var(0) + 1e-5) * V + V)

    def loss(filters):
        return np.sum(nn.max_pool(nn.gelu(nn.conv(x, filters, padding=1)), 2))

    assert_allclose(hypha.grad(loss)(w), differences(loss, (w,)), atol=1e-6)


def test_random_numbers():
    random, count = hypha.random, 100_000
    first, second = random.split(random.key(0))
    normal = random.normal(first, count)
    assert_same(hypha.jit(lambda key: random.normal(key, (count,)))(first), normal)
    uniform = random.uniform(second, count, np.float32, 2, 4)
    assert uniform.dtype == np.float32
    assert_allclose(
        [normal.mean(), normal.std(), uniform.mean(), uniform.min(), uniform.max()],
        [0, 1, 3, 2, 4],
        atol=0.02,
    )
    assert abs(np.corrcoef(normal, random.normal(random.fold_in(first, 0), count))[0, 1]) < 0.02
    assert_allclose(
        np.bincount(random.randint(first, count, 1, 4)) / count, [0] + [1 / 3] * 3, atol=0.01
    )
    assert_allclose(random.bernoulli(first, 0.2, count).mean(), 0.2, atol=0.01)
    order = random.permutation(first, 50).tolist()
    assert order != sorted(order) == list(range(50))
    assert random.permutation(first, np.arange(50)).tolist() == order
