"""Writes compile_commands.json, for clang-tidy and for editors."""

import json
import subprocess
from pathlib import Path

GENERATED = Path(".cache/generated")


def write(files: list[Path]) -> None:
    """Describes the C++ sources among `files`, with the workspace as the current folder."""
    environment = ["tools/environment", "tools/environment.yml"]
    prefix = Path(subprocess.check_output(environment, text=True).strip())

    GENERATED.mkdir(parents=True, exist_ok=True)
    for proto in (file for file in files if file.suffix == ".proto"):
        subprocess.run([prefix / "bin/protoc", f"--cpp_out={GENERATED}", proto], check=True)

    # Left alone, Clang would read the standard library of another GCC.
    gcc = next(prefix.glob("lib/gcc/*-conda-linux-gnu/*"))
    flags = [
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
    commands = [
        {"directory": str(Path.cwd()), "file": str(file), "arguments": [*flags, "-c", str(file)]}
        for file in files
        if file.suffix == ".cc"
    ]
    Path("compile_commands.json").write_text(json.dumps(commands, indent=1) + "\n")
