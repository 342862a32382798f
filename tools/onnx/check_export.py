"""Writes programs as ONNX, and checks that ONNX Runtime computes what Hypha does.

    tools/onnx/python tools/onnx/check_export.py [--only PATTERN] [--show_refusals]

The programs are the calls of tests/primitives/samples.txt, in several dtypes and with their
gradients, and each command of tests/cases that runs.
"""

import argparse
import re
import shlex
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from os import sched_getaffinity
from pathlib import Path
from typing import NamedTuple

import numpy as np
import runs

# The least number of programs that must agree, so that refusing more is noticed too.
FLOOR = 1750

SIZES = {"A": 2, "B": 3, "C": 4, "D": 5}
DTYPES = {"f64": np.float64, "f32": np.float32, "i64": np.int64, "i8": np.int8, "bool": np.bool_}
# What the samples may name. tests/primitives/trial.cc has the same.
PRELUDE = """
weight %w: f64[2,3] = f64[2,3]{1, 2, 3, 4, 5, 6}
weight %v: f64[2,3] = f64[2,3]{0.5}
graph @cube(%x) { return Mul(%x, Square(%x)) }
graph @cube_backward(%x, %y, %dy) { return (Mul(Mul(3, Square(%x)), %dy),) }
graph @wave(%x, %y) { return Sin(Mul(%x, %y)) }
graph @keywords(**%named) { return %named }
"""


class Job(NamedTuple):
    name: str
    program: Path | str  # A file, or the text of one.
    arguments: list[str]


def sample_job(expression: str, dtype: str, with_gradient: bool) -> Job:
    """tests/primitives/sample.h has the notation. Options become constants."""
    random = np.random.default_rng(0)
    parameters: list[str] = []
    arguments: list[str] = []
    variables: list[str] = []

    def add_input(slot: re.Match[str]) -> str:
        name, text = f"x{len(parameters)}", slot[1].removeprefix("+")
        low, high = (1, 2) if slot[1].startswith("+") else (-2, 2)
        if text.startswith("["):
            array = random.uniform(low, high, eval(text, dict(SIZES)))
            parameters.append(f"%{name}: {dtype}{text}")
            value = np.asarray(array if dtype[0] == "f" else array * 2)
            arguments.append(f"{name}={runs.literal(value.astype(DTYPES[dtype]))}")
        elif not text:
            parameters.append(f"%{name}: f64")
            arguments.append(f"{name}={random.uniform(low, high)}")
        else:
            parameters.append("")  # A literal is no input, but it takes up a number.
            return text
        variables.append(name)
        return f"%{name}"

    body = re.sub(r"<(.*?)>", add_input, expression)
    signature = ", ".join(filter(None, parameters))
    flags = [f"--grad={','.join(variables)}"] if with_gradient and variables else []
    program = f"{PRELUDE}graph @main({signature}) {{ return {body} }}"
    return Job(f"{expression} in {dtype} {' '.join(flags)}", program, arguments + flags)


def jobs() -> Iterator[Job]:
    for line in (runs.ROOT / "tests/primitives/samples.txt").read_text().splitlines():
        if line and not line.startswith("#"):
            for dtype in DTYPES:
                yield sample_job(line.split(" | ")[0], dtype, with_gradient=False)
            yield sample_job(line.split(" | ")[0], "f32", with_gradient=True)
    for path in sorted((runs.ROOT / "tests/cases").glob("*/*")):
        is_case = path.suffix in (".anf", ".case") and path.parent.name not in ("cost", "limits")
        for number, line in enumerate(path.read_text().splitlines() if is_case else [], 1):
            words = shlex.split(line[2:]) if line.startswith("#$") else []
            if "--run" in words and not any(re.match("--random|--repeat", word) for word in words):
                program = path if path.suffix == ".anf" else path.parent / words.pop(0)
                words.remove("--run")
                yield Job(f"{path.relative_to(runs.ROOT)}:{number}", program, words)


def input_values(exported: Path, job: Job, folder: Path, results: runs.Arrays) -> runs.Arrays:
    """The inputs as arrays, which Hypha reads from their text, and then ones for each seed."""
    texts = dict(word.split("=", 1) for word in job.arguments if not word.startswith("--"))
    seeds = (np.ones_like(result) for result in results if result.dtype.kind == "f")
    echo = folder / "echo.anf"
    echo.write_text("graph @main(%x) { return %x }")
    arrays = []
    for position, declared in enumerate(runs.open_runtime(exported).get_inputs()):
        text = texts.get(declared.name, texts.get(str(position)))
        seed = next(seeds, None) if declared.name.endswith("_grad") else None
        if text is None and seed is not None:
            arrays.append(seed)
            continue
        if text is None:
            raise runs.Refusal(f"error: the input {declared.name} has no value of its own")
        home = job.program.parent if isinstance(job.program, Path) else None
        runs.compile_graph(echo, f"x={text}", "--run", f"--save={folder}", folder=home)
        element = declared.type.removeprefix("tensor(").removesuffix(")")
        arrays.append(runs.saved_results(folder)[0].astype({"float": "f4"}.get(element, element)))
    return arrays


def judge(job: Job) -> tuple[str, str]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        program = job.program if isinstance(job.program, Path) else folder / "program.anf"
        if isinstance(job.program, str):
            program.write_text(job.program)
        try:
            runs.compile_graph(
                program, *job.arguments, "--run", f"--save={folder}", folder=program.parent
            )
        except runs.Refusal:
            return "invalid", ""
        want = runs.saved_results(folder)
        try:
            path = runs.exported(program, folder, *job.arguments)
            got = runs.in_runtime(path, input_values(path, job, folder, want))
        except runs.Refusal as refusal:
            return "refused", str(refusal).partition("error: ")[2]
        except Exception as error:  # ONNX Runtime's errors have no narrower base class.
            return "wrong", f"{type(error).__name__}: {error}"
        if len(got) != len(want):  # A tuple of integers whose length is not known is a vector.
            got, want = ([np.hstack(list(arrays))] for arrays in (got, want))
        is_f64 = all(array.dtype != np.float32 for array in want) and "f32" not in str(job)
        rtol = 1e-2 if "f16" in str(job) else 1e-9 if is_f64 else 1e-4
        fault = runs.difference(got, want, rtol, rtol / 10)
        return ("wrong", fault) if fault else ("agree", "")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="PATTERN")
    parser.add_argument("--show_refusals", action="store_true")
    options = parser.parse_args()
    chosen = [job for job in jobs() if re.search(options.only, job.name)]
    if not chosen:
        parser.error(f"no program matches {options.only}")
    with ThreadPoolExecutor(len(sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(judge, chosen))
    for job, (verdict, reason) in zip(chosen, verdicts, strict=True):
        if verdict == "wrong" or (verdict == "refused" and options.show_refusals):
            print(f"{verdict} {job.name}: {reason[:300]}")
    counts = Counter(verdict for verdict, _ in verdicts)
    print(f"{counts['agree']} agree, {counts['refused']} refused, {counts['wrong']} wrong")
    floor = 0 if options.only else FLOOR
    failed = counts["wrong"] + max(floor - counts["agree"] - counts["wrong"], 0)
    print(f"{counts['agree']} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
