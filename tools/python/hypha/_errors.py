"""The errors of compiling, and the places in Python source that they point at."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any, NamedTuple

_CALLERS_SHOWN = 8


class CompileError(Exception):
    """Hypha cannot give what CPython would. The message shows the place and the reason."""

    __module__ = "hypha"


class Failure(Exception):
    """A failed status of the C++ API. Each remark is a line number, its text and a message."""

    def __init__(self, text: str, code: str, remarks: list[tuple[int, str, str]]) -> None:
        super().__init__(text)
        self.code = code
        self.remarks = remarks


class SourceFile(NamedTuple):
    path: str
    lines: list[str]


class Site(NamedTuple):
    """A place in a Python function, and the call that led there."""

    file: SourceFile
    function: str
    node: Any
    caller: Site | None

    def remark(self, label: str, message: str) -> str:
        """Spells a message as the C++ compiler does, with the line and a caret."""
        line = self.file.lines[self.node.lineno - 1].rstrip()
        before = line.encode()[: self.node.col_offset].decode(errors="ignore")
        indent = len(line) - len(line.lstrip())
        heading = f"{self.file.path}:{self.node.lineno}:{len(before) + 1}: {label}: {message}"
        return f"{heading}\n  {line[indent:]}\n  {' ' * (len(before) - indent)}^"

    def callers(self) -> Iterator[str]:
        site = self
        for _ in range(_CALLERS_SHOWN):
            if site.caller is None:
                return
            yield site.caller.remark("note", f"in {site.function}, called here")
            site = site.caller


def error_at(site: Site | None, message: str, *notes: str, hint: str = "") -> CompileError:
    if site is None:
        lines = [f"error: {message}", *notes]
    else:
        lines = [site.remark("error", message), *notes, *site.callers()]
    return CompileError("\n".join([*lines, f"hint: {hint}"] if hint else lines))


def with_place(error: BaseException, site: Site | None) -> BaseException:
    """Notes where compiled code raised an exception, since it has no frames of its own."""
    if site is not None and not isinstance(error, CompileError):
        error.add_note("\n".join([site.remark("note", "raised here"), *site.callers()]))
    return error


def describe_syntax(node: ast.AST) -> str:
    first_line = ast.unparse(node).partition("\n")[0]
    return f"`{first_line if len(first_line) < 40 else first_line[:37] + '...'}`"
