"""The workloads in eager PyTorch, with results in the order of in_jax.py."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import (
    batch_norm,
    conv2d,
    gelu,
    layer_norm,
    linear,
    max_pool2d,
    scaled_dot_product_attention,
)

torch.set_num_threads(len(os.sched_getaffinity(0)))


def dense_layers(x: Tensor, weights: Sequence[Tensor]) -> Tensor:
    w1, b1, w2, b2, w3, b3 = weights
    return torch.addmm(b3, torch.addmm(b2, torch.addmm(b1, x, w1).relu_(), w2).relu_(), w3)


def resnet18(x: Tensor, weights: Sequence[Tensor]) -> Tensor:
    def layer(x: Tensor, at: int, stride: int = 1) -> Tensor:
        filters, scale, bias = weights[at : at + 3]
        y = conv2d(x, filters, None, stride, filters.shape[-1] // 2)
        return batch_norm(y, None, None, scale, bias, training=True)

    def block(x: Tensor, shortcut: Tensor, at: int, stride: int = 1) -> Tensor:
        return layer(layer(x, at, stride).relu_(), at + 3).add_(shortcut).relu_()

    x = max_pool2d(layer(x, 0, 2).relu_(), 3, 2, 1)
    for at in (3, 9):
        x = block(x, x, at)
    for at in (15, 30, 45):
        x = block(x, layer(x, at, 2), at + 3, 2)
        x = block(x, x, at + 9)
    return torch.addmm(weights[-1], x.mean((2, 3)), weights[-2])


def encoder(x: Tensor, weights: Sequence[Tensor]) -> Tensor:
    def dense(x: Tensor, at: int) -> Tensor:
        return linear(x, weights[at].T, weights[at + 1])

    def norm(x: Tensor, at: int) -> Tensor:
        return layer_norm(x, x.shape[-1:], weights[at], weights[at + 1])

    for at in range(0, 96, 16):
        heads = [dense(x, at + i).unflatten(2, (12, 32)).transpose(1, 2) for i in (0, 2, 4)]
        mixed = scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
        x = norm(x + dense(mixed, at + 6), at + 8)
        x = norm(x + dense(gelu(dense(x, at + 10), approximate="tanh"), at + 12), at + 14)
    return dense(x.mean(1), 96)


def descend(
    network: Callable[..., Tensor], labels: Tensor, x: Tensor, *weights: Tensor
) -> list[Tensor]:
    tracked = [weight.detach().requires_grad_() for weight in weights]
    loss = -(labels * network(x, tracked).log_softmax(1)).sum(1).mean()
    for weight, gradient in zip(weights, torch.autograd.grad(loss, tracked), strict=True):
        weight.sub_(gradient, alpha=0.01)
    return [loss.detach(), *weights]


mlp_step = partial(descend, dense_layers)
resnet18_step = partial(descend, resnet18)
encoder_step = partial(descend, encoder)


def lenet(x: Tensor, *weights: Tensor) -> list[Tensor]:
    for kernel, bias in (weights[0:2], weights[2:4]):
        x = max_pool2d(conv2d(x, kernel, bias).relu_(), 2)
    return [dense_layers(x.flatten(1), weights[4:])]


def rnn_grad(xs: Tensor, wx: Tensor, wh: Tensor, b: Tensor, steps: Tensor) -> list[Tensor]:
    wx, wh, b = (weight.detach().requires_grad_() for weight in (wx, wh, b))
    h = xs.new_zeros(16, 64)
    for i in range(int(steps)):
        h = torch.tanh(xs[i] @ wx + h @ wh + b)
    return list(torch.autograd.grad(h.sum(), (wx, wh, b)))


def matmul(a: Tensor, b: Tensor) -> list[Tensor]:
    return [a @ b]


def prepare(workload: str, _phase: str, inputs: list[Any]) -> Callable[[], Any]:
    function = globals()[workload]
    arguments = [torch.tensor(value) for value in inputs]
    return lambda: function(*arguments)
