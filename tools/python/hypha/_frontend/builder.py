"""Writes a program in Hypha's text form, and remembers where in Python each line came from."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from hypha._errors import CompileError, Site, error_at

BOOL = np.dtype(bool)
I64 = np.dtype(np.int64)
F64 = np.dtype(np.float64)

DTYPE_NAMES: dict[np.dtype, str] = {BOOL: "bool"} | {
    np.dtype(f"{kind}{size}"): f"{kind}{8 * size}"
    for kind, sizes in {"i": (1, 2, 4, 8), "u": (1, 2, 4, 8), "f": (2, 4, 8)}.items()
    for size in sizes
}

_UNKNOWN_SIZES = [f"[{','.join('?' * rank)}]" for rank in range(65)]

# Makes the exception for a statement that fails, from the compiler's message.
Failing = Callable[[str], BaseException]


class Value:
    """An immutable number or tensor that is known only when the program runs.

    `is_python` tells a Python number, which is a scalar in the program, from NumPy's scalars and
    arrays, which are tensors. For a number that may be either, it is itself a Value.
    """

    __slots__ = ("dtype", "is_python", "name", "ndim", "serial")
    # NumPy's scalars then leave their operators to ours, which _library/arithmetic.py defines.
    __array_ufunc__ = None

    def __init__(self, serial: int, dtype: np.dtype, ndim: int, is_python: Any = False) -> None:
        self.serial = serial
        self.name = f"%{serial}"
        self.dtype = dtype
        self.ndim = ndim
        self.is_python = is_python

    def type(self) -> str:
        name = DTYPE_NAMES[self.dtype]
        return name if self.is_python is True else name + _UNKNOWN_SIZES[self.ndim]

    def with_flag(self, is_python: Any) -> Value:
        """The same tensor, with another answer to whether it stands for a Python number."""
        flagged = Value(self.serial, self.dtype, 0, is_python)
        if isinstance(is_python, Value):
            flagged.serial = max(self.serial, is_python.serial)
        flagged.name = self.name
        return flagged

    def __bool__(self) -> bool:
        raise NeedsConstant(self)

    def __index__(self) -> int:
        raise NeedsConstant(self)


class NeedsConstant(CompileError):
    """An option such as an axis is known only at run time. An argument can be made a constant."""

    def __init__(self, value: Value) -> None:
        super().__init__(*refusal("this needs a value that is known when it is compiled").args)
        self.value = value


class Expression(str):
    """An operand that is spelled already."""


class Line(NamedTuple):
    text: str
    site: Site | None
    failing: Failing | None = None


class Block:
    """A graph under construction. It holds lines and other graphs, and ends in its `tail`."""

    __slots__ = ("items", "name", "parameters", "tail")

    def __init__(self, name: str, parameters: Sequence[str] = ()) -> None:
        self.name = name
        self.parameters = list(parameters)
        self.items: list[Line | Block] = []
        self.tail = Line("()", None)

    def lines(self) -> Iterator[Line]:
        pending: list[Line | Block] = [self]
        while pending:
            item = pending.pop()
            if isinstance(item, Line):
                yield item
                continue
            yield Line(f"graph {item.name}({', '.join(item.parameters)}) {{", item.tail.site)
            pending.append(Line(f"return {item.tail.text} }}", item.tail.site))
            pending += reversed(item.items)


class Builder:
    """The state of one translation: the program so far, and the path that is being followed."""

    def __init__(self, outside: Any) -> None:
        self.serials = itertools.count(1)
        self.block = Block("@main")
        self.site: Site | None = None
        self.outside = outside  # The outside.Outside, which holds globals and callbacks.
        self.store: dict[Any, Any] = {}  # See memory.py.
        self.aliases: dict[Any, dict[Any, Any]] = {}
        self.joins: list[Any] = []  # See control.py.
        self.dead_ends: list[Block] = []
        self.calls: list[Any] = []  # See calls.py.
        self.derivatives = 0  # How many will be taken of the code that is being written.
        self.unrolling_wishes = 0  # See iteration.py.

    @property
    def place(self) -> Site | None:
        """Where to point an error. Outside every statement, that is the function's `def`."""
        return self.site or self.outside.site

    def add(self, text: str, failing: Failing | None = None) -> None:
        self.block.items.append(Line(text, self.place, failing))

    def end(self, tail: str) -> None:
        self.block.tail = Line(tail, self.site)

    def new_block(self, label: str, parameters: Sequence[Value] = ()) -> Block:
        """Makes a graph inside the current one."""
        block = Block(f"@{label}{next(self.serials)}", [value.name for value in parameters])
        self.block.items.append(block)
        return block

    def new_value(self, dtype: np.dtype, ndim: int, is_python: Any = False) -> Value:
        return Value(next(self.serials), dtype, ndim, is_python)


CURRENT: ContextVar[Builder] = ContextVar("hypha_builder")
current = CURRENT.get


def refusal(message: str, *notes: str, hint: str = "") -> CompileError:
    return error_at(current().place, message, *notes, hint=hint)


def quote(text: str) -> str:
    plain = (chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\{c:03o}" for c in text.encode())
    return f'"{"".join(plain)}"'


def spell(operand: Any) -> str:
    """The text of an operand. A NumPy constant is a tensor, like a Value of its type."""
    kind = type(operand)
    if kind is Value:
        return operand.name  # type: ignore[no-any-return]
    if kind is int:
        if not -(2**63) <= operand < 2**63:
            raise refusal(f"{operand} does not fit the 64 bits of an integer")
        return repr(operand)
    if kind is float:
        return repr(operand)
    if kind is bool or operand is None:
        return repr(operand).lower()
    if kind is tuple or kind is list:
        return f"({''.join([spell(item) + ', ' for item in operand])})"
    if kind is Expression:
        return str(operand)
    if kind is str:
        return quote(operand)
    if isinstance(operand, np.dtype):
        return DTYPE_NAMES[operand]
    if isinstance(operand, np.generic | np.ndarray) and operand.dtype in DTYPE_NAMES:
        elements = ", ".join(map(repr, operand.ravel().tolist())).lower()
        return f"{DTYPE_NAMES[operand.dtype]}[{','.join(map(str, operand.shape))}]{{{elements}}}"
    raise refusal(f"expected a number or an array, but this is a {kind.__name__}")


def emit(
    primitive: str,
    *operands: Any,
    dtype: np.dtype | None = None,
    ndim: int | None = None,
    is_python: bool = False,
    failing: Failing | None = None,
) -> Any:
    """Calls a primitive. By default the result has the dtype and the rank of the first operand.

    The type is written as an annotation, so that analysis checks what the front end believes.
    """
    builder = current()
    result = Value(
        next(builder.serials),
        operands[0].dtype if dtype is None else dtype,
        operands[0].ndim if ndim is None else ndim,
        is_python,
    )
    text = f"{result.name}: {result.type()} = {primitive}({', '.join(map(spell, operands))})"
    builder.block.items.append(Line(text, builder.site, failing))
    return result


def emit_scalar(primitive: str, *operands: Any, dtype: np.dtype = I64) -> Any:
    return emit(primitive, *operands, dtype=dtype, ndim=0, is_python=True)


def bind(targets: Sequence[Value], expression: str) -> None:
    """Takes apart a tuple that has an item for each target."""
    current().add(f"{spell(list(targets))} = {expression}" if targets else expression)


def require(condition: Any, error: type[BaseException], message: str) -> None:
    """Raises an exception at run time unless the condition holds."""
    if condition is True:
        return
    site = current().site

    def failing(_: str) -> BaseException:
        return error_at(site, message) if error is CompileError else error(message)

    current().add(f"Assert({spell(condition)}, {quote(f'{error.__name__}: {message}')})", failing)
