"""The section `models`: runs saved ONNX models beside ONNX Runtime and OpenVINO."""

import json
import math
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from bench import HERE, TURN_SECONDS, Bench, BenchError, first_output
from figures import mebibytes, print_table, seconds

HYPHA, RUNTIME = "Hypha", "ONNX Runtime"
PEERS = (RUNTIME, "OpenVINO")
SIDES = (HYPHA, *PEERS)

# A model's figures by side: the seconds of a `run`, those to the `first` result, and its `memory`.
Figures = dict[str, dict[str, float]]


def inputs_of(model: Path) -> list[Path]:
    paths = model.parent.glob("0/input.*.npy")
    return sorted(paths, key=lambda path: int(path.suffixes[0][1:]))


def check_agreement(bench: Bench, model: Path) -> None:
    """Quantized models amplify rounding, so this only guards against timing the wrong work."""
    with np.load(bench.results_path(RUNTIME, "model")) as results:
        expected = list(results.values())
    saved = sorted((bench.folder / "saved").glob("result*.npy"), key=lambda p: (len(p.name), p))
    for path, theirs in zip(saved, expected, strict=True):
        if not np.allclose(np.load(path), theirs, atol=0.06 * np.abs(theirs).max(initial=0)):
            raise BenchError(f"{model}: {path.name} differs from that of {RUNTIME}")


def measure(bench: Bench, model: Path) -> Figures:
    inputs = inputs_of(model)
    arguments = [f"{position}={path}" for position, path in enumerate(inputs)]
    samples: dict[str, list[dict[str, float]]] = defaultdict(list)
    time_runs = bench.run_timer(model, *arguments)
    idle_bytes = bench.idle_bytes()

    def in_hypha() -> float:
        stats = bench.hypha(model, *arguments, "--run")["stats"]
        first = sum(stats["seconds"][phase] for phase in ("read", "compile", "run"))
        samples[HYPHA].append({"first": first, "memory": stats["peak_bytes"] - idle_bytes})
        return time_runs()

    def in_peer(peer: str) -> float:
        results = bench.results_path(peer, "model")
        command = [HERE / "in_runtimes.py", peer, model, TURN_SECONDS, results, *inputs]
        samples[peer].append(
            json.loads(first_output([sys.executable, "-B", *map(str, command)])[1])
        )
        return samples[peer][-1]["run"]

    runs = bench.in_turns({HYPHA: in_hypha, **{p: partial(in_peer, p) for p in PEERS}})
    for old in (bench.folder / "saved").glob("result*.npy"):
        old.unlink()
    bench.hypha(model, *arguments, "--run", f"--save={bench.folder / 'saved'}")
    check_agreement(bench, model)
    return {
        side: {"run": runs[side]}
        | {key: statistics.median(turn[key] for turn in turns) for key in ("first", "memory")}
        for side, turns in samples.items()
    }


def ratio(figures: Figures, key: str, peer: str) -> float:
    """Is NaN if the peer refused the model."""
    return figures[peer][key] / figures[HYPHA][key]


def print_figures(
    title: str, models: dict[str, Figures], key: str, spell: Callable[[dict[str, float]], str]
) -> None:
    def times(value: float) -> str:
        return "" if math.isnan(value) else f"{value:.2f}×"

    def mean(peer: str) -> str:
        ratios = [ratio(figures, key, peer) for figures in models.values()]
        return times(statistics.geometric_mean([x for x in ratios if not math.isnan(x)]))

    rows = [
        [name]
        + ["refuses" if math.isnan(figures[side][key]) else spell(figures[side]) for side in SIDES]
        + [times(ratio(figures, key, peer)) for peer in PEERS]
        for name, figures in models.items()
    ]
    heads = ["Model", *SIDES, *(f"{peer} / {HYPHA}" for peer in PEERS)]
    print_table(title, heads, [*rows, ["geometric mean", "", "", "", *map(mean, PEERS)]])


def print_all(bench: Bench) -> None:
    if bench.onnx_models is None:
        print("\nThe section `models` needs --onnx_models.")
        return
    paths = sorted(bench.onnx_models.glob("*/model.onnx"))
    models = {path.parent.name: measure(bench, path) for path in paths}
    print_figures("Running ONNX models", models, "run", lambda side: seconds(side["run"]))
    print_figures(
        "From an ONNX file to its first result",
        models,
        "first",
        lambda side: f"{seconds(side['first'])}, {mebibytes(side['memory'])}",
    )
