"""The workloads in eager PyTorch, with results in the order of in_jax.py."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import conv2d, max_pool2d

torch.set_num_threads(len(os.sched_getaffinity(0)))


def dense_layers(x: Tensor, weights: Sequence[Tensor]) -> Tensor:
    w1, b1, w2, b2, w3, b3 = weights
    return torch.addmm(b3, torch.addmm(b2, torch.addmm(b1, x, w1).relu_(), w2).relu_(), w3)


def mlp_step(labels: Tensor, x: Tensor, *weights: Tensor) -> list[Tensor]:
    tracked = [weight.detach().requires_grad_() for weight in weights]
    loss = -(labels * dense_layers(x, tracked).log_softmax(1)).sum(1).mean()
    for weight, gradient in zip(weights, torch.autograd.grad(loss, tracked), strict=True):
        weight.sub_(gradient, alpha=0.01)
    return [loss.detach(), *weights]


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
