"""Runs models in MindSpore and in Hypha, in both directions, and compares types and values.

For each case and each of its inputs, three results must agree with MindSpore's own:

  import    Hypha runs the file that MindSpore exported
  export    MindSpore runs the file that Hypha writes from it
  reimport  Hypha runs that file

For Hypha's own programs, the last two must agree with Hypha's result.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import recording
from cases import CASES, PROGRAMS, ROOT, Case, Inputs
from recording import MindSporeError, isolated

DTYPES = {
    "bool": "bool",
    "u8": "uint8",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
}
SPELLINGS = {name: spelling for spelling, name in DTYPES.items()}

Check = tuple[str, Callable[[], None]]


class Mismatch(Exception):
    """Hypha failed, or the two sides differ."""


def literal(value: Any) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, np.ndarray):
        elements = ", ".join(str(x).lower() for x in value.ravel())
        return f"{SPELLINGS[value.dtype.name]}[{','.join(map(str, value.shape))}]{{{elements}}}"
    return json.dumps(value)


def from_json(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(from_json, value))
    if isinstance(value, dict):
        return np.array(value["data"], DTYPES[value["dtype"]]).reshape(value["shape"])
    return float(value) if isinstance(value, str) else value


def leaves(value: Any) -> list[Any]:
    return (
        [leaf for item in value for leaf in leaves(item)] if isinstance(value, tuple) else [value]
    )


def check_values(got: Any, wanted: Any, tolerance: float) -> None:
    """Floats must agree to within `tolerance` of the largest in their tensor."""
    got, wanted = leaves(got), leaves(wanted)
    if len(got) != len(wanted):
        raise Mismatch(f"there are {len(got)} results, not {len(wanted)}")
    for index, (ours, theirs) in enumerate(zip(got, wanted, strict=True)):
        kinds = [(type(x).__name__, str(np.asarray(x).dtype), np.shape(x)) for x in (ours, theirs)]
        if kinds[0] != kinds[1]:
            raise Mismatch(f"result {index} is {kinds[0]}, not {kinds[1]}")
        if np.asarray(theirs).dtype.kind == "f":
            # A gradient that is zero in theory is all rounding, hence the floor.
            scale = np.abs(np.asarray(theirs))[np.isfinite(theirs)].max(initial=0.01)
            agree = np.allclose(ours, theirs, rtol=0, atol=tolerance * scale, equal_nan=True)
        else:
            agree = np.array_equal(ours, theirs)
        if not agree:
            raise Mismatch(f"result {index} is {np.ravel(ours)[:6]}, not {np.ravel(theirs)[:6]}")


def check_inferred_type(spelled: str, wanted: Any) -> None:
    """Each tensor must lie within the type that analysis gave it."""
    types = re.findall(r"(\w+)\[([^\]]*)\]", spelled)
    tensors = [leaf for leaf in leaves(wanted) if isinstance(leaf, np.ndarray)]
    for (dtype, sizes), tensor in zip(types, tensors, strict=True):
        pattern = ".*" if sizes == "*" else sizes.replace("?", r"\d+")
        shape = ",".join(map(str, tensor.shape))
        if DTYPES[dtype] != tensor.dtype.name or not re.fullmatch(pattern, shape):
            raise Mismatch(f"{tensor.dtype}[{shape}] was inferred as {dtype}[{sizes}]")


@dataclass
class Trial:
    """One model on one set of inputs."""

    compile_graph: Path
    model: Path
    inputs: Inputs
    folder: Path
    steps: int = 1
    tolerance: float = 2e-4

    def hypha(self, model: Path, *flags: str) -> str:
        command = [str(self.compile_graph), str(model), *flags]
        for position, value in enumerate(self.inputs):
            if isinstance(value, np.ndarray):
                np.save(path := self.folder / f"input{position}.npy", value)
                command.append(f"{position}={path}")
            else:
                command.append(f"{position}={literal(value)}")
        process = subprocess.run(command, capture_output=True, text=True)
        if process.returncode != 0 or process.stderr:
            raise Mismatch(process.stderr.strip() or f"exit status {process.returncode}")
        return process.stdout

    def run(self, model: Path, *flags: str) -> Any:
        return json.loads(self.hypha(model, "--run", "--json", f"--repeat={self.steps}", *flags))

    def check_run(self, model: Path, result: Any, weights: dict[str, Any]) -> None:
        report = self.run(model)
        check_values(from_json(report["result"]), result, self.tolerance)
        check_inferred_type(report["type"], result)
        # To MindSpore, a constant that it writes in place is no weight.
        written = {
            k: v for k, v in report.get("weights", {}).items() if not k.startswith("constant.")
        }
        wanted = tuple(weights[name] for name in written)
        check_values(from_json(list(written.values())), wanted, self.tolerance)

    def round_trip(self, result: Any, weights: dict[str, Any], *flags: str) -> list[Check]:
        saved = self.folder / f"{self.model.stem}.hypha.mindir"

        def export() -> None:
            saved.unlink(missing_ok=True)
            self.hypha(self.model, "--emit=mindir", f"--output={saved}", *flags)
            loaded = isolated(partial(recording.run_file, saved, self.inputs, self.steps))
            check_values(loaded, result, self.tolerance)

        return [("export", export), ("reimport", partial(self.check_run, saved, result, weights))]


def check_case(name: str, case: Case, compile_graph: Path, folder: Path) -> Iterator[Check]:
    model = folder / f"{name}.mindir"
    isolated(partial(recording.export, case, model))
    for number, inputs in enumerate(case.inputs):
        result, weights = isolated(partial(recording.run_case, case, model, inputs))
        trial = Trial(compile_graph, model, inputs, folder, case.steps, case.tolerance)
        yield f"inputs {number}, import", partial(trial.check_run, model, result, weights)
        for label, check in trial.round_trip(result, weights):
            yield f"inputs {number}, {label}", check


def check_program(path: Path, inputs: Inputs, compile_graph: Path, folder: Path) -> Iterator[Check]:
    trial = Trial(compile_graph, path, inputs, folder, steps=3)
    report = trial.run(path, "--random=0")
    weights = {name: from_json(w) for name, w in report.get("weights", {}).items()}
    yield from trial.round_trip(from_json(report["result"]), weights, "--random=0")


def failures_of(checks: Iterator[Check]) -> tuple[int, list[str]]:
    passed, failures = 0, []
    try:
        for label, check in checks:
            try:
                check()
                passed += 1
            except (Mismatch, MindSporeError) as error:
                failures.append(
                    f"{label}: {'MindSpore: ' * isinstance(error, MindSporeError)}{error}"
                )
    except MindSporeError as error:
        failures.append(f"MindSpore cannot export or run its own model: {error}")
    except Mismatch as error:
        failures.append(str(error))
    return passed, failures


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/mindspore/compare",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    names = [*CASES, *PROGRAMS]
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help=f"{', '.join(names)}; by default, all"
    )
    parser.add_argument("--compile_graph", type=Path, help="use this binary, and build none")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the models in this folder")
    options = parser.parse_args()
    if unknown := [name for name in options.cases if name not in names]:
        parser.error(f"there is no case {unknown[0]}; choose from {', '.join(names)}")
    options.cases = options.cases or names
    return options


def main() -> int:
    options = parse_options()
    if options.compile_graph is None:
        subprocess.run(
            [ROOT / "tools/bazel", "build", "//tools:compile_graph"], cwd=ROOT, check=True
        )
    compile_graph = (options.compile_graph or ROOT / "bazel-bin/tools/compile_graph").resolve()
    passed = failed = 0
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.keep or Path(temporary)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        for name in options.cases:
            if name in CASES:
                checks = check_case(name, CASES[name], compile_graph, folder)
            else:
                checks = check_program(*PROGRAMS[name], compile_graph, folder)
            count, failures = failures_of(checks)
            print(
                f"{name}: {count} of {count + len(failures)} agree",
                *failures,
                sep="\n  ",
                flush=True,
            )
            passed, failed = passed + count, failed + len(failures)
    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
