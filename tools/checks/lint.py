"""Runs the formatters and linters on the named files and folders, or on the whole repository."""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import compile_commands
import dependencies

ROOT = Path(__file__).resolve().parents[2]

# Buildifier wants a file for each of these, but Bazel 7's own rules_cc has only cc/defs.bzl.
NATIVE_RULES = "cc-binary cc-common cc-info cc-library cc-test cc-toolchain cc-toolchain-suite"
BUILDIFIER_WARNINGS = ",".join(f"-native-{rule}" for rule in NATIVE_RULES.split())


def repository_files() -> list[Path]:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    paths = [Path(name) for name in subprocess.check_output(listing, text=True).split("\0")]
    return [path for path in paths if path.is_file()]


def with_suffix(files: list[Path], *suffixes: str) -> list[Path]:
    return [file for file in files if file.suffix in suffixes]


def run(command: list[str], files: list[Path]) -> bool:
    """Runs a linter on `files`, if there are any, and shows its output only when it objects."""
    if not files:
        return True
    done = subprocess.run(
        [*command, *files], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if done.returncode != 0:
        print(done.stdout, end="", flush=True)
    return done.returncode == 0


def clang_format(files: list[Path], fix: bool) -> bool:
    mode = ["-i"] if fix else ["--dry-run", "--Werror", "--ferror-limit=3"]
    return run(["clang-format", *mode], with_suffix(files, ".cc", ".h", ".proto"))


def clang_tidy(files: list[Path], _fix: bool) -> bool:
    compile_commands.write(repository_files())
    precompiled = compile_commands.precompile_common_headers(repository_files())

    def check(file: Path) -> bool:
        command = ["clang-tidy", "--quiet", "-p", "."]
        if not compile_commands.has_exceptions(file):
            command += ["--extra-arg=-include-pch", f"--extra-arg={precompiled}"]
        return run(command, [file])

    # Headers are checked through the sources that include them.
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(check, with_suffix(files, ".cc"))))


def buildifier(files: list[Path], fix: bool) -> bool:
    starlark = [
        f for f in files if f.suffix in (".bzl", ".bazel") or f.name in ("BUILD", "WORKSPACE")
    ]
    command = ["buildifier", f"--warnings={BUILDIFIER_WARNINGS}"]
    if fix:
        run([*command, "--lint=fix"], starlark)
    return run([*command, "--mode=check", "--lint=warn"], starlark)


def ruff(files: list[Path], fix: bool) -> bool:
    python = with_suffix(files, ".py", ".pyi")
    formatted = run(["ruff", "format", *([] if fix else ["--check"])], python)
    return run(["ruff", "check", *(["--fix"] if fix else [])], python) and formatted


def mypy(files: list[Path], _fix: bool) -> bool:
    source = [file for file in with_suffix(files, ".py") if not file.stem.endswith("_test")]
    # A folder at a time: scripts import their neighbours, and two folders may use the same name.
    folders = sorted({file.parent for file in source})
    return all([run(["mypy"], [f for f in source if f.parent == folder]) for folder in folders])


def deps(files: list[Path], _fix: bool) -> bool:
    faults = dependencies.faults(set(files))
    for fault in faults:
        print(fault)
    return not faults


CHECKS: dict[str, Callable[[list[Path], bool], bool]] = {
    "clang-format": clang_format,
    "buildifier": buildifier,
    "ruff": ruff,
    "mypy": mypy,
    "deps": deps,
    "clang-tidy": clang_tidy,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/lint", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH")
    parser.add_argument("--fix", action="store_true", help="reformat the files in place")
    parser.add_argument("--only", action="append", choices=CHECKS, help="run only this check")
    parser.add_argument("--skip", action="append", choices=CHECKS, help="leave this check out")
    parser.add_argument(
        "--compile_commands", action="store_true", help="only write compile_commands.json"
    )
    options = parser.parse_args()
    places = [path.resolve() for path in options.paths] or [ROOT]
    for place in places:
        if not place.exists():
            parser.error(f"{place} does not exist")

    os.chdir(ROOT)
    if options.compile_commands:
        compile_commands.write(repository_files())
        return 0
    files = [f for f in repository_files() if any(map((ROOT / f).is_relative_to, places))]
    names = [name for name in options.only or CHECKS if name not in (options.skip or [])]
    failed = [name for name in names if not CHECKS[name](files, options.fix)]
    for name in failed:
        print(f"FAIL {name}")
    print(f"{len(names) - len(failed)} passed, {len(failed)} failed")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
