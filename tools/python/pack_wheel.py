"""Packs a wheel that needs nothing of the build environment.

pack_wheel.py PYPROJECT BUNDLE_SCRIPT PATCHELF NANOBIND_LICENSE WHEEL BINARY_OR_SOURCE...
"""

import base64
import hashlib
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path
from typing import Any

SOURCE_ROOT = "tools/python/hypha/"


def make_self_contained(
    package: Path, licenses: Path, binaries: list[Path], bundle: str, patchelf: str
) -> None:
    libraries = package / "lib"
    libraries.mkdir()
    prefix = subprocess.check_output([bundle, libraries, licenses, *binaries], text=True).strip()
    # Exceptions work only if a process has one unwinder, so that library is the system's.
    (libraries / "libgcc_s.so.1").unlink()
    # Under its own name, a library would clash with another version that NumPy or PyTorch loads.
    names = {path.name: f"libhypha_{path.name.removeprefix('lib')}" for path in libraries.iterdir()}
    renaming = [word for old, new in names.items() for word in ("--replace-needed", old, new)]
    copies = [Path(shutil.copy(binary, package)) for binary in binaries]
    copies += [(libraries / old).rename(libraries / new) for old, new in names.items()]
    for copy in copies:
        copy.chmod(0o755)
        subprocess.run(
            [f"{prefix}/x86_64-conda-linux-gnu/bin/strip", "--strip-unneeded", copy], check=True
        )
        is_library = copy.parent == libraries
        search = ["--force-rpath", "--set-rpath", "$ORIGIN" if is_library else "$ORIGIN/lib"]
        for change in (renaming, search, ["--set-soname", copy.name] if is_library else []):
            if change:
                subprocess.run([patchelf, *change, copy], check=True)


def write_metadata(folder: Path, project: dict[str, Any], tag: str) -> None:
    fields = [
        ("Metadata-Version", "2.1"),
        ("Name", project["name"]),
        ("Version", project["version"]),
        ("Summary", project["description"]),
        ("Requires-Python", project["requires-python"]),
        *(("Requires-Dist", requirement) for requirement in project["dependencies"]),
    ]
    (folder / "METADATA").write_text("".join(f"{name}: {value}\n" for name, value in fields))
    (folder / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: hypha\nRoot-Is-Purelib: false\nTag: {tag}\n"
    )
    scripts = "".join(f"{name} = {target}\n" for name, target in project["scripts"].items())
    (folder / "entry_points.txt").write_text(f"[console_scripts]\n{scripts}")


def write_archive(stage: Path, information: Path, wheel: Path) -> None:
    record = f"{information.name}/RECORD"
    rows = []
    with zipfile.ZipFile(wheel, "w") as archive:

        def add(name: str, contents: bytes, mode: int) -> None:
            # The default date makes each build the same, byte for byte.
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100000 | mode) << 16
            archive.writestr(entry, contents, zipfile.ZIP_DEFLATED)

        for file in sorted(path for path in stage.rglob("*") if path.is_file()):
            name, contents = file.relative_to(stage).as_posix(), file.read_bytes()
            digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).rstrip(b"=")
            rows.append(f"{name},sha256={digest.decode()},{len(contents)}\n")
            add(name, contents, 0o755 if contents.startswith(b"\x7fELF") else 0o644)
        add(record, f"{''.join(rows)}{record},,\n".encode(), 0o644)


def main(
    pyproject: str, bundle: str, patchelf: str, nanobind_license: str, wheel: str, *files: str
) -> None:
    project = tomllib.loads(Path(pyproject).read_text())["project"]
    name, version, tag = Path(wheel).stem.split("-", 2)
    if version != project["version"]:
        sys.exit(f"{wheel} must be named for the version in {pyproject}")
    with tempfile.TemporaryDirectory() as stage:
        package, information = Path(stage, name), Path(stage, f"{name}-{version}.dist-info")
        for source in (file for file in files if SOURCE_ROOT in file):
            copy = package / source.partition(SOURCE_ROOT)[2]
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
        licenses = information / "licenses"
        (licenses / "nanobind").mkdir(parents=True)
        shutil.copyfile(nanobind_license, licenses / "nanobind/LICENSE")
        binaries = [Path(file) for file in files if SOURCE_ROOT not in file]
        make_self_contained(package, licenses, binaries, bundle, patchelf)
        write_metadata(information, project, tag)
        write_archive(Path(stage), information, Path(wheel))


if __name__ == "__main__":
    main(*sys.argv[1:])
