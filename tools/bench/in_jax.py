"""The workloads in JAX. Each gives its results in the order that Hypha does, then its weights."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import workloads
from jax import Array, lax, nn

clear_caches = jax.clear_caches


def chain(x: Array, y: Array) -> list[Array]:
    for i in range(workloads.CHAIN_LENGTH):
        x = x + y if i % 3 == 0 else x * y if i % 3 == 1 else jnp.tanh(x)
    return [x]


def dense_layers(x: Array, weights: Sequence[Array]) -> Array:
    w1, b1, w2, b2, w3, b3 = weights
    return nn.relu(nn.relu(x @ w1 + b1) @ w2 + b2) @ w3 + b3


def mlp_step(labels: Array, x: Array, *weights: Array) -> list[Array]:
    def loss(weights: Sequence[Array]) -> Array:
        return -(labels * nn.log_softmax(dense_layers(x, weights))).sum(1).mean()

    value, gradients = jax.value_and_grad(loss)(weights)
    return [value, *(w - 0.01 * g for w, g in zip(weights, gradients, strict=True))]


def lenet(x: Array, *weights: Array) -> list[Array]:
    for kernel, bias in (weights[0:2], weights[2:4]):
        x = nn.relu(lax.conv(x, kernel, (1, 1), "VALID") + bias[:, None, None])
        x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")
    return [dense_layers(x.reshape(x.shape[0], -1), weights[4:])]


def rnn_grad(xs: Array, wx: Array, wh: Array, b: Array, _steps: Array) -> list[Array]:
    """A scan of fixed length, since JAX has no reverse mode through a while_loop."""

    def loss(wx: Array, wh: Array, b: Array) -> Array:
        def step(h: Array, x: Array) -> tuple[Array, None]:
            return jnp.tanh(x @ wx + h @ wh + b), None

        return lax.scan(step, jnp.zeros((16, 64)), xs)[0].sum()

    return list(jax.grad(loss, (0, 1, 2))(wx, wh, b))


def matmul(a: Array, b: Array) -> list[Array]:
    return [a @ b]


def scalar_loop(x: Array, steps: Array) -> list[Array]:
    return [lax.fori_loop(0, steps, lambda _, value: value * 0.999 + 1.0, x)]


def prepare(workload: str, phase: str, inputs: list[Any]) -> Callable[[], Any]:
    function = globals()[workload]
    arguments = [jax.device_put(value) for value in inputs]
    # Weights are updated in place, as they are in Hypha.
    weights = range(2, len(inputs)) if workload == "mlp_step" else range(0)
    jitted = jax.jit(function, donate_argnums=tuple(weights))

    def run() -> list[Array]:
        results = jax.block_until_ready(jitted(*arguments))
        if weights:
            arguments[weights.start :] = results[1:]
        return results

    return {
        "analyze": lambda: jax.eval_shape(function, *arguments),
        "compile": lambda: jitted.lower(*arguments).compile(),
        "run": run,
    }[phase]
