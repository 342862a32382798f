"""The section `training`: a step of gradient descent on two real networks."""

from pathlib import Path

import numpy as np
import workloads
from bench import Bench, check_agreement
from figures import Comparison, print_comparisons
from speed import FRAMEWORKS, beside_peers, program_of

WORK = {
    "resnet18_step": "a step of ResNet-18 on 16 images of 64×64",
    "encoder_step": "a step of a 6-layer encoder on 8×64 tokens",
}

STEP = """
graph @main(%labels: {labels}, %x: {x}) {{
  graph @loss() {{
    return Neg(ReduceMean(ReduceSum(Mul(%labels, LogSoftmax(@logits(%x, ({weights})))), 1)))
  }}
  (%value, %pullback) = J(@loss)()
  %env = TupleGetItem(%pullback(f32[]{{1}}), 0)
  graph @descend(%w) {{
    return AssignSub(%w, Mul(0.01, EnvGetItem(%env, RefToEmbed(%w), ZerosLike(%w))))
  }}
  HyperMap(@descend, ({weights}))
  return %value
}}
"""


def write_program(bench: Bench, workload: str) -> tuple[Path, list[str]]:
    """Also gives the names of its weights."""
    types = {name: f"f32{list(np.shape(x))}" for name, x in workloads.inputs_of(workload).items()}
    names = list(types)[2:]
    program = bench.folder / f"{workload}.anf"
    program.write_text(
        "".join(f"weight %{name}: {types[name]}\n" for name in names)
        + program_of(workload).read_text()
        + STEP.format(weights=", ".join(f"%{name}" for name in names), **types)
    )
    return program, names


def step_time(bench: Bench, workload: str) -> Comparison:
    program, weights = write_program(bench, workload)
    arguments = bench.input_arguments(workload)
    saved = bench.folder / workload
    times = beside_peers(bench, workload, "run", bench.run_timer(program, *arguments), FRAMEWORKS)
    bench.hypha(program, *arguments, "--run", f"--save={saved}")
    ours = [np.load(saved / "result.npy"), *(np.load(saved / f"weight.{w}.npy") for w in weights)]
    for peer in FRAMEWORKS:
        with np.load(bench.results_path(peer, workload)) as results:
            # A ReLU that is open on one side and shut on the other moves a gradient a little.
            check_agreement(f"{workload} in Hypha and {peer}", ours, list(results.values()), 1e-2)
    return Comparison(WORK[workload], *times, 1.2)


def print_all(bench: Bench) -> None:
    print_comparisons("Training", (step_time(bench, workload) for workload in WORK))
