"""Compares --grad on exported networks with PyTorch, in Hypha and as ONNX in ONNX Runtime.

    tools/bench/python tools/onnx/check_gradients.py

Each network is exported at one shape and run at another. PyTorch computes in f64.
"""

import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import networks
import runs
import torch
from torch import Tensor, nn

TOLERANCE = 1e-4


class Network(NamedTuple):
    make: Callable[[], nn.Module]
    inputs: Callable[[int, int], list[Tensor]]  # From the size of the batch, and one more size.
    free_axes: tuple[int, ...] = (1,)


def sentences(batch: int, length: int) -> list[Tensor]:
    mask = torch.arange(length) < torch.randint(2, length, (batch, 1))
    return [torch.randint(100, (batch, length)), mask.long(), torch.randn(batch, length, 64)]


def series(batch: int, length: int) -> list[Tensor]:
    return [torch.randn(batch, length, 8)]


NETWORKS = {
    "resnet18": Network(networks.resnet18, lambda n, s: [torch.randn(n, 3, 5 * s, 5 * s)], (2, 3)),
    "encoder": Network(networks.Encoder, sentences),
    "loops": Network(lambda: torch.jit.script(networks.Loops()), series),
    "recurrent": Network(networks.Recurrent, series),
}


def check(network: Network, folder: Path) -> dict[str, str]:
    """Gives the first difference from PyTorch on each route."""
    torch.manual_seed(0)
    module = network.make().eval()
    inputs = {f"x{i}": value for i, value in enumerate(network.inputs(3, 11))}
    axes = {0: "batch"} | dict.fromkeys(network.free_axes, "size")
    path = folder / "model.onnx"
    torch.onnx.export(
        module,
        tuple(network.inputs(2, 8)),
        path,
        dynamo=False,
        do_constant_folding=False,  # Folding renames weights, and merges some.
        input_names=list(inputs),
        dynamic_axes=dict.fromkeys(inputs, axes),
    )
    floats = {
        name: x.double().requires_grad_() for name, x in inputs.items() if x.is_floating_point()
    }
    results = module.double()(*(inputs | floats).values())
    results = results if isinstance(results, tuple) else (results,)
    seeds = [torch.randn(result.shape) for result in results]
    variables = floats | dict(module.named_parameters())
    gradients = torch.autograd.grad(results, list(variables.values()), [s.double() for s in seeds])

    want = [value.detach().float().numpy() for value in (*results, *gradients)]
    arrays = [value.numpy() for value in (*inputs.values(), *seeds)]
    flag = f"--grad={','.join(variables)}"
    got = {
        "Hypha": runs.in_hypha(path, arrays, flag),
        "ONNX Runtime": runs.in_runtime(runs.exported(path, folder, flag), arrays),
    }
    return {
        route: runs.difference(values, want, TOLERANCE, TOLERANCE, scaled=True)
        for route, values in got.items()
    }


def main() -> int:
    faults = []
    for name, network in NETWORKS.items():
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            for route, fault in check(network, Path(folder)).items():
                print(f"{name} in {route}: {fault or 'agrees'}", flush=True)
                faults.append(bool(fault))
    print(f"{faults.count(False)} passed, {faults.count(True)} failed")
    return int(any(faults))


if __name__ == "__main__":
    sys.exit(main())
