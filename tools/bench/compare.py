"""Times Hypha beside its peers, checks that their results agree, and prints Markdown tables."""

import argparse
import importlib.metadata
import os
import platform
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import beside_mindspore
import growth
import onnx_models
import onnx_runs
import python_package
import speed
import training
from bench import HERE, Bench, BenchError

SECTIONS = {
    "compile": speed.print_compile_times,
    "run": speed.print_run_times,
    "training": training.print_all,
    "growth": growth.print_growth,
    "mindspore": beside_mindspore.print_all,
    "onnx": onnx_models.print_all,
    "models": onnx_runs.print_all,
    "python": python_package.print_all,
}


def parse_options(cores: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench/run", description=__doc__)
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; by default, all"
    )
    parser.add_argument("--threads", type=int, default=cores, help="cores for each side")
    parser.add_argument("--rounds", type=int, default=5, help="turns that each side takes")
    parser.add_argument("--compile_graph", type=Path, help="time this binary, and build none")
    parser.add_argument("--onnx_models", type=Path, help="a folder of NAME/model.onnx")
    options = parser.parse_args()
    if unknown := [name for name in options.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]}; choose from {', '.join(SECTIONS)}")
    if not 1 <= options.threads <= cores:
        parser.error(f"--threads must be from 1 to {cores}, the cores that this process may use")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def build_compile_graph() -> Path:
    root = HERE.parent.parent
    command = [str(root / "tools/bazel"), "build", "//tools:compile_graph"]
    subprocess.run(command, cwd=root, stdout=sys.stderr, check=True)
    return root / "bazel-bin/tools/compile_graph"


def describe_setting(threads: int) -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    version = importlib.metadata.version
    return (
        f"{names[0] if names else platform.machine()}, {threads} of {os.cpu_count()} cores. "
        f"JAX {version('jax')}, PyTorch {version('torch')}, CPython {platform.python_version()}."
    )


def main() -> None:
    cores = sorted(os.sched_getaffinity(0))
    options = parse_options(len(cores))
    compile_graph = options.compile_graph or build_compile_graph()
    # Every side inherits these cores, and starts a thread for each.
    os.sched_setaffinity(0, cores[: options.threads])
    os.environ["JAX_PLATFORMS"] = "cpu"
    print(describe_setting(options.threads))
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(
            compile_graph.resolve(),
            Path(folder),
            options.threads,
            options.rounds,
            options.onnx_models,
        )
        for name in options.sections or SECTIONS:
            try:
                SECTIONS[name](bench)
            finally:
                bench.stop_peers()


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
