"""Finds the syntax tree of a Python function."""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
import os
import time
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from hypha._errors import SourceFile
from hypha._frontend.builder import refusal
from hypha._frontend.scopes import Definition


def _process_start() -> float:
    with open("/proc/self/stat", "rb") as status:
        ticks = int(status.read().rpartition(b")")[2].split()[19])
    age = time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")
    return time.time() - age


_STARTED = _process_start()

# The sources that came with pickled functions, whose files this machine may not have.
shipped: dict[Any, list[str]] = {}


def key_of(code: CodeType) -> Any:
    """Identifies a function's code across processes."""
    constants = [key_of(x) if isinstance(x, CodeType) else repr(x) for x in code.co_consts]
    return code.co_filename, code.co_firstlineno, code.co_code, code.co_names, *constants


def _code_within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_within(constant)


def referenced_names(code: CodeType) -> set[str]:
    return {name for inner in _code_within(code) for name in inner.co_names}


@functools.lru_cache(maxsize=8)
def _compiled(text: str) -> set[CodeType]:
    with warnings.catch_warnings(action="ignore"):
        return set(_code_within(compile(text, "", "exec", dont_inherit=True)))


def _is_as_loaded(code: CodeType, lines: list[str]) -> bool:
    """A file that was edited after it was imported no longer says what its functions do."""
    if not os.path.isfile(code.co_filename) or os.path.getmtime(code.co_filename) < _STARTED:
        return True
    # pytest rewrites the functions of a test file as it loads them.
    if "@pytest_ar" in referenced_names(code):
        return True
    try:
        return code in _compiled("".join(lines))
    except SyntaxError:
        return False


def lines_of(function: FunctionType) -> list[str]:
    """The whole source file of a function, or nothing if it cannot be read."""
    code = function.__code__
    if shipped and key_of(code) in shipped:
        return shipped[key_of(code)]
    linecache.checkcache(code.co_filename)
    lines = linecache.getlines(code.co_filename, function.__globals__)
    return lines if lines and _is_as_loaded(code, lines) else []


@functools.lru_cache(maxsize=8)
def _lambdas(text: str) -> list[ast.Lambda]:
    return [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Lambda)]


def _find_lambda(code: CodeType, lines: list[str]) -> ast.Lambda | None:
    """The innermost lambda whose body holds all the code, since a line may have several."""
    spans = [
        ((line, column), (end_line, end_column))
        for line, end_line, column, end_column in code.co_positions()
        if column is not None and (line, column) != (end_line, end_column)
    ]
    on_line = [node for node in _lambdas("".join(lines)) if node.lineno == code.co_firstlineno]
    found = [
        node
        for node in on_line
        if all(
            (node.body.lineno, node.body.col_offset) <= start  # type: ignore[operator]
            and end <= (node.body.end_lineno, node.body.end_col_offset)  # type: ignore[operator]
            for start, end in spans
        )
    ]
    return found[-1] if found and (spans or len(found) == 1) else None


def _lines_of_def(code: CodeType, lines: list[str]) -> list[str]:
    """They reach to the last line that has code, and on over what is indented below the `def`."""
    first = lines[code.co_firstlineno - 1]
    margin = len(first) - len(first.lstrip())
    end = max([last or line or 0 for line, last, _, _ in code.co_positions()])
    for line in lines[end:]:
        if line[: margin + 1].strip() and line.lstrip()[0] not in "#)]}":
            break
        end += 1
    return lines[code.co_firstlineno - 1 : end]


def _find_def(code: CodeType, lines: list[str]) -> ast.FunctionDef | None:
    # Only the function is parsed, since its file may be long. Blank lines keep its line numbers.
    before = code.co_firstlineno - 1
    text = "".join(_lines_of_def(code, lines))
    is_indented = text[:1] in " \t"
    header = "\n" * (before - 1) + "if True:\n" if is_indented else "\n" * before
    try:
        tree = ast.parse(header + text)
    except SyntaxError:
        # Code that is never reached may go on in the margin, as a string of many lines does.
        try:
            tree = ast.parse("".join(lines))
        except SyntaxError:
            return None
    for node in ast.walk(tree):
        if (
            type(node) is ast.FunctionDef
            and node.name == code.co_name
            and min([node.lineno, *(x.lineno for x in node.decorator_list)]) == code.co_firstlineno
        ):
            return node
    return None


_definitions: dict[tuple[CodeType, str], Definition] = {}


def definition_of(function: FunctionType) -> Definition:
    code = function.__code__
    key = code, code.co_filename
    if key in _definitions:
        return _definitions[key]
    if code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        raise refusal(f"{code.co_name} is `async`, which cannot be compiled")
    lines = lines_of(function)
    node = lines and (_find_lambda if code.co_name == "<lambda>" else _find_def)(code, lines)
    if not node:
        raise refusal(
            f"the source of {code.co_name} cannot be read from {code.co_filename}, or that file "
            "has changed since it was imported",
            hint="Hypha compiles source text: define the function in a file, IPython or a notebook",
        )
    _definitions[key] = Definition(node, SourceFile(code.co_filename, lines))
    return _definitions[key]
