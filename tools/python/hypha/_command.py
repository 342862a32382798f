"""The `compile_graph` command that the package installs."""

from __future__ import annotations

import os
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "compile_graph")
    os.execv(program, ["compile_graph", *sys.argv[1:]])
