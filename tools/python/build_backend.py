"""Lets pip build the package, by the interface of PEP 517. Bazel does the work."""

import os
import shutil
import subprocess
import tempfile
import tomllib
from pathlib import Path
from typing import Any


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    target = "host_wheel" if (config_settings or {}).get("native") == "true" else "wheel"
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "hypha/actions")
    # pip builds each clone in a new folder, so only the cache of actions is worth keeping.
    with tempfile.TemporaryDirectory() as scratch:
        bazel = ["tools/bazel", "--batch", f"--output_base={scratch}/output", "build"]
        options = [f"--disk_cache={cache}", f"--symlink_prefix={scratch}/", "--noshow_progress"]
        # These would make the build's own Python load what pip has set up for this one.
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith("PYTHON")
        }
        subprocess.run([*bazel, *options, f"//tools/python:{target}"], check=True, env=environment)
        (wheel,) = Path(scratch, "bin/tools/python", target).glob("*.whl")
        shutil.copyfile(wheel, Path(wheel_directory, wheel.name))
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: dict[str, Any] | None = None) -> str:
    version = tomllib.loads(Path("pyproject.toml").read_text())["project"]["version"]
    name = f"hypha-{version}"
    metadata = f"Metadata-Version: 2.1\nName: hypha\nVersion: {version}\n"
    information = f"--add-virtual-file={name}/PKG-INFO:{metadata}"
    output = f"--output={sdist_directory}/{name}.tar.gz"
    subprocess.run(["git", "archive", f"--prefix={name}/", information, output, "HEAD"], check=True)
    return f"{name}.tar.gz"
