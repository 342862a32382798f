"""Runs saved models in Hypha, and as Hypha writes them back, and compares with ONNX Runtime.

    tools/onnx/python tools/onnx/check_models.py FOLDER

FOLDER holds NAME/model.onnx, with the inputs of each example in NAME/EXAMPLE/input.POSITION.npy.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import runs


def examples_of(model: Path) -> list[runs.Arrays]:
    return [
        [np.load(folder / f"input.{i}.npy") for i, _ in enumerate(folder.glob("input.*.npy"))]
        for folder in sorted(first.parent for first in model.parent.glob("*/input.0.npy"))
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="*", metavar="GLOB")
    parser.add_argument("--tolerance", type=float, default=1e-4, help="of a tensor's largest value")
    options = parser.parse_args()
    faults = []
    for model in sorted(options.folder.resolve().glob(f"{options.only}/model.onnx")):
        for number, inputs in enumerate(examples_of(model)):
            want = runs.in_runtime(model, inputs, optimize=False)
            for route in ("read", "written back"):
                try:
                    with tempfile.TemporaryDirectory() as folder:
                        if route == "read":
                            got = runs.in_hypha(model, inputs)
                        else:
                            got = runs.in_runtime(runs.exported(model, Path(folder)), inputs)
                    fault = runs.difference(got, want, 1e-3, options.tolerance, scaled=True)
                except runs.Refusal as refusal:
                    fault = str(refusal)
                print(f"{model.parent.name} {number}, {route}: {fault or 'agrees'}", flush=True)
                faults.append(bool(fault))
    print(f"{faults.count(False)} passed, {faults.count(True)} failed")
    return int(any(faults) or not faults)


if __name__ == "__main__":
    sys.exit(main())
