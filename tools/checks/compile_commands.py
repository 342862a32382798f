"""Tells Clang's tools how to compile the sources. The workspace must be the current folder."""

import json
import re
import subprocess
from collections import Counter
from pathlib import Path

GENERATED = Path(".cache/generated")
LIBRARY_INCLUDE = re.compile(r'^#include (?:<\w+>|"absl/\S+")', re.MULTILINE)
EMBEDDED = re.compile(r'embed_graph\(\s+name = "(.+)",[^)]*function = "(.+)::(.+)"')


def environment(specification: str = "tools/environment.yml") -> Path:
    return Path(subprocess.check_output(["tools/environment", specification], text=True).strip())


def has_exceptions(file: Path) -> bool:
    """Whether a source is of the Python binding, or deals with an embedder's exceptions."""
    return file.is_relative_to("tools/python") or file.name.startswith("exceptions")


def write_embedded_headers(files: list[Path]) -> None:
    """Declares the function of each `embed_graph`, in place of the header that Bazel makes."""
    for build in (file for file in files if file.name == "BUILD"):
        package = Path() if (build.parent / "WORKSPACE").exists() else build.parent
        for name, namespace, function in EMBEDDED.findall(build.read_text()):
            header = GENERATED / package / f"{name}.h"
            header.parent.mkdir(parents=True, exist_ok=True)
            header.write_text(
                '#include "pipeline/pipeline.h"\n'
                f"namespace {namespace} {{ absl::StatusOr<hypha::Module> {function}(); }}\n"
            )


def compiler_command(prefix: Path) -> list[str]:
    # Left alone, Clang would read the standard library of another GCC.
    gcc = next(prefix.glob("lib/gcc/*-conda-linux-gnu/*"))
    return [
        "clang++",
        "-std=c++20",
        "-fno-exceptions",
        "-DNDEBUG",
        "-DGLOG_USE_GLOG_EXPORT",
        f"--gcc-install-dir={gcc}",
        f"--sysroot={prefix / gcc.parent.name}/sysroot",
        "-iquote.",
        f"-isystem{GENERATED}",
        f"-isystem{prefix}/include",
        f"-isystem{prefix}/include/eigen3",
    ]


def write(files: list[Path]) -> None:
    """Writes compile_commands.json for the C++ sources among `files`."""
    prefix = environment()
    GENERATED.mkdir(parents=True, exist_ok=True)
    for proto in (file for file in files if file.suffix == ".proto"):
        subprocess.run([prefix / "bin/protoc", f"--cpp_out={GENERATED}", proto], check=True)
    # Bazel fills this table with the composites' text, which Clang's tools have no use for.
    table = GENERATED / "ops/composite/sources.inc"
    table.parent.mkdir(parents=True, exist_ok=True)
    table.write_text('{"", ""},\n')

    write_embedded_headers(files)

    flags = compiler_command(prefix)
    python = environment("tools/python/environment.yml")
    binding_flags = [
        "-fexceptions",
        f"-isystem{next(python.glob('include/python3.*'))}",
        f"-isystem{next(python.glob('lib/python3.*/site-packages/nanobind/include'))}",
    ]
    commands = [
        {
            "directory": str(Path.cwd()),
            "file": str(file),
            "arguments": [
                *flags,
                *(binding_flags if has_exceptions(file) else []),
                "-c",
                str(file),
            ],
        }
        for file in files
        if file.suffix == ".cc"
    ]
    Path("compile_commands.json").write_text(json.dumps(commands, indent=1) + "\n")


def precompile_common_headers(files: list[Path]) -> Path:
    """Precompiles the library headers that many of `files` include, and returns the result.

    Parsing them again for each source would take half of clang-tidy's time.
    """
    sources = [file for file in files if file.suffix in (".cc", ".h")]
    uses = Counter(line for file in sources for line in LIBRARY_INCLUDE.findall(file.read_text()))
    common = sorted(line for line, count in uses.items() if count >= len(sources) / 30)
    header = GENERATED / "common.h"
    header.write_text("".join(f"{line}\n" for line in common))
    precompiled = header.with_suffix(".pch")
    options = ["--no-default-config", "-fpch-instantiate-templates", "-xc++-header", "-c"]
    command = [*compiler_command(environment()), *options]
    subprocess.run([*command, header, "-o", precompiled], check=True)
    return precompiled
