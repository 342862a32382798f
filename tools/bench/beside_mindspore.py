"""Compile time, run time and the memory to load a model, beside MindSpore's graph mode."""

import subprocess
from collections.abc import Iterator

import numpy as np
from bench import HERE, Bench, arrays_of, check_agreement
from figures import Comparison, mebibytes, print_comparisons, print_table, verdict
from speed import beside_peers, compilation, program_of

PEER = "MindSpore"
PROGRAMS = ("scalar_loop", "rnn_grad", "mlp_step")
NETWORKS = ("resnet18", "mobilenet_v2")


def start_peer(bench: Bench) -> None:
    """MindSpore has an environment of its own, so Bench cannot start it."""
    folder = HERE.parent / "mindspore"
    bench.peers[PEER] = subprocess.Popen(
        [folder / "python", folder / "timing.py"],
        cwd=bench.folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def run_time(bench: Bench, network: str) -> Comparison:
    bench.time_peer(PEER, network, "run")  # Exports it.
    results = bench.results_path(PEER, network)
    model, argument = results.with_suffix(".mindir"), f"0={results.with_suffix('.npy')}"
    with np.load(results) as theirs:
        ours = arrays_of(bench.hypha(model, argument, "--run")["result"])
        check_agreement(f"{network} in Hypha and {PEER}", ours, list(theirs.values()))
    times = beside_peers(bench, network, "run", bench.run_timer(model, argument), [PEER])
    return Comparison(f"run `{network}` on one 224×224 image", *times, 1)


def loading(bench: Bench, network: str) -> list[str]:
    model = bench.results_path(PEER, network).with_suffix(".mindir")
    peak, idle = (
        bench.hypha(program, "--emit=signature")["stats"]["peak_bytes"]
        for program in (model, program_of("fib"))
    )
    ratio = (peak - idle) / model.stat().st_size
    sizes = [mebibytes(model.stat().st_size), mebibytes(peak), mebibytes(idle)]
    return [f"`{network}`", *sizes, f"{ratio:.2f}×", "2×", verdict(ratio <= 2)]


def print_all(bench: Bench) -> None:
    def comparisons() -> Iterator[Comparison]:
        yield from (compilation(bench, name, PEER) for name in PROGRAMS)
        yield from (run_time(bench, network) for network in NETWORKS)

    start_peer(bench)
    print_comparisons("Beside MindSpore", comparisons())
    heads = ["Model", "File", "Peak", "Peak with no model", "Growth / file", "Target", ""]
    print_table("Loading a model", heads, (loading(bench, network) for network in NETWORKS))
