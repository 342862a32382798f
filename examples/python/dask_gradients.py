"""Fits a model to data that lies on a Dask cluster. It needs Dask's `distributed` package.

    python dask_gradients.py [SCHEDULER_ADDRESS]

The gradient function is pickled once, with its source, and each worker compiles it. Only the
parameters and their gradients travel after that. Without an address, this starts two workers here.
"""

import sys
from typing import Any

import numpy as np
from distributed import Client

import hypha

Array = np.ndarray
TRUE_PARAMETERS = np.array([0.8, -0.3])


def load_shard(seed: int) -> Array:
    """Stands for reading a file: a series in which each value follows from the two before it."""
    series = np.random.default_rng(seed).standard_normal(5000)
    for t in range(2, len(series)):
        series[t] += TRUE_PARAMETERS[0] * series[t - 1] + TRUE_PARAMETERS[1] * series[t - 2]
    return series


@hypha.value_and_grad
def loss_and_gradient(parameters: Array, series: Array) -> Any:
    total = 0.0
    for t in range(2, len(series)):
        total += (series[t] - parameters[0] * series[t - 1] - parameters[1] * series[t - 2]) ** 2
    return total / len(series)


def call(function: Any, *arguments: Any) -> Any:
    return function(*arguments)


def main(address: str | None = None) -> Array:
    local = {} if address else {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with Client(address, **local) as client:
        shards = client.map(load_shard, range(4))
        function = client.scatter(loss_and_gradient, broadcast=True)
        parameters = np.zeros(2)
        for _ in range(30):
            parts = client.gather(
                [client.submit(call, function, parameters, shard) for shard in shards]
            )
            loss, gradient = (sum(column) / len(shards) for column in zip(*parts, strict=True))
            parameters = parameters - 0.2 * gradient
    print(f"parameters {parameters.round(3)}, loss {loss:.3f}")
    return parameters


if __name__ == "__main__":
    main(*sys.argv[1:2])
