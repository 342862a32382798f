"""Checks the build graph: no edge runs against the layers, and each include has its dependency.

The compiler finds every library of the pinned environment whether or not a target declares it, so
a missing dependency would otherwise show only in a workspace with its own copies.
"""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# The folders that each folder's code may use, beside itself. Test code may use any.
LAYERS = {
    "ir": set(),
    "abstract": {"ir"},
    "ops": {"ir", "abstract"},
    "pipeline": {"ir", "abstract", "ops"},
    "backend": {"ir", "abstract", "ops", "pipeline"},  # Of pipeline, only ssa is visible to it.
    "": {"ir", "abstract", "ops", "pipeline", "backend"},
}

# The start of a library's include paths, and the start of the labels that provide them.
LIBRARIES = {
    "Eigen/": "@eigen//",
    "unsupported/Eigen/": "@eigen//",
    "glog/": "@com_github_google_glog//",
    "gmock/": "@com_google_googletest//",
    "gtest/": "@com_google_googletest//",
    "google/protobuf/": "@com_google_protobuf//",
    "nanobind/": "@python_3",
}


@dataclass(frozen=True)
class Target:
    label: str
    testonly: bool
    is_public: bool
    deps: list[str]
    exported_deps: list[str]  # Those whose headers reach its users.
    headers: list[Path]
    sources: list[Path]


def path_of(label: str) -> Path:
    return Path(*label.removeprefix("//").split(":"))


def layer_of(label: str) -> str:
    return re.split("[/:]", label.removeprefix("//"))[0]


def parse_target(line: str) -> Target:
    rule = json.loads(line)["rule"]
    attributes = {attribute["name"]: attribute for attribute in rule["attribute"]}

    def labels(name: str) -> list[str]:
        return list(attributes.get(name, {}).get("stringListValue", []))

    return Target(
        label=rule["name"],
        testonly=attributes["testonly"]["booleanValue"],
        is_public="//visibility:public" in labels("visibility"),
        deps=labels("deps") + labels("implementation_deps"),
        exported_deps=labels("deps"),
        headers=[path_of(label) for label in labels("hdrs") + labels("textual_hdrs")],
        sources=[path_of(label) for label in labels("srcs")],
    )


def query_targets() -> list[Target]:
    bazel = os.environ.get("BAZEL", "tools/bazel")
    query = [bazel, "query", "--noshow_progress", "--output=streamed_jsonproto", "kind(cc_, //...)"]
    return [parse_target(line) for line in subprocess.check_output(query, text=True).splitlines()]


def layering_faults(target: Target) -> Iterator[str]:
    layer = layer_of(target.label)
    if target.testonly or layer not in LAYERS:
        return
    for dep in target.deps:
        if dep.startswith("//") and layer_of(dep) not in LAYERS[layer] | {layer}:
            yield f"{target.label} depends on {dep}, against the layers of docs/architecture.md"


def library_of(include: str) -> str | None:
    if include.startswith("absl/"):
        return f"@com_google_absl//absl/{include.split('/')[1]}:"
    return next((label for start, label in LIBRARIES.items() if include.startswith(start)), None)


def headers_of(target: Target, targets: dict[str, Target]) -> set[Path]:
    """A public target stands for the targets that it exports, which its users cannot name."""
    headers = set(target.headers)
    for dep in target.exported_deps:
        if target.is_public and dep in targets:
            headers |= headers_of(targets[dep], targets)
    return headers


def include_faults(target: Target, targets: dict[str, Target]) -> Iterator[str]:
    own = target.headers + target.sources
    deps = [targets[dep] for dep in target.deps if dep in targets]
    provided = {*own, *(header for dep in deps for header in headers_of(dep, targets))}
    for file in (file for file in own if file.exists()):
        for bracket, include in re.findall(r'^#include ([<"])(.+?)[>"]', file.read_text(), re.M):
            if library := library_of(include):
                if not any(dep.startswith(library) for dep in target.deps):
                    yield f"{file} includes {include}: {target.label} needs a dep in {library}"
            elif bracket == '"' and Path(include) not in provided:
                owners = [
                    other.label for other in targets.values() if Path(include) in other.headers
                ]
                yield f"{file} includes {include}: {target.label} needs {' or '.join(owners)}"


def faults(files: set[Path]) -> list[str]:
    """Returns what is wrong with the targets that hold any of `files` or are declared by one."""
    targets = {target.label: target for target in query_targets()}
    found: list[str] = []
    for target in targets.values():
        build_file = path_of(target.label).with_name("BUILD")
        if files.intersection([build_file, *target.headers, *target.sources]):
            found += [*layering_faults(target), *include_faults(target, targets)]
    return found
