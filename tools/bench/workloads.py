"""The inputs of each workload, which Hypha and its peers share."""

import numpy as np

Inputs = dict[str, np.ndarray | int]

CHAIN_LENGTH = 10_000
RNN_STEPS = 200
LOOP_STEPS = 1_000_000


def random_arrays(**shapes: tuple[int, ...]) -> Inputs:
    generator = np.random.default_rng(0)
    return {
        name: 0.1 * generator.standard_normal(shape, dtype=np.float32)
        for name, shape in shapes.items()
    }


def dense_shapes(*widths: int) -> dict[str, tuple[int, ...]]:
    """w1, b1, w2, b2, ... for layers of these widths."""
    shapes: dict[str, tuple[int, ...]] = {}
    for layer in range(1, len(widths)):
        shapes[f"w{layer}"] = (widths[layer - 1], widths[layer])
        shapes[f"b{layer}"] = (widths[layer],)
    return shapes


def inputs_of(workload: str) -> Inputs:
    """By their names in the workload's program, and in the order that the peers take them."""
    match workload:
        case "chain":
            return random_arrays(x=(8, 8), y=(8, 8))
        case "mlp_step":
            labels = np.eye(10, dtype=np.float32)[np.arange(64) % 10]
            return {
                "labels": labels,
                **random_arrays(x=(64, 784), **dense_shapes(784, 256, 128, 10)),
            }
        case "lenet":
            return random_arrays(
                x=(32, 1, 32, 32),
                k1=(6, 1, 5, 5),
                c1=(6,),
                k2=(16, 6, 5, 5),
                c2=(16,),
                **dense_shapes(400, 120, 84, 10),
            )
        case "rnn_grad":
            arrays = random_arrays(xs=(RNN_STEPS, 16, 32), wx=(32, 64), wh=(64, 64), b=(64,))
            return {**arrays, "steps": RNN_STEPS}
        case "matmul":
            return random_arrays(a=(1024, 1024), b=(1024, 1024))
        case "scalar_loop":
            return {"x": np.zeros((), np.float32), "steps": LOOP_STEPS}
        case "fib":
            return {"n": 25}
    raise ValueError(f"there is no workload {workload}")
