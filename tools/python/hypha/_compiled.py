"""A compiled function: finds or makes the program for a call's arguments, and runs it."""

from __future__ import annotations

import contextlib
import functools
import io
from collections.abc import Callable
from types import MethodType
from typing import Any

import numpy as np

from hypha import _arguments, _core, _pickling
from hypha._errors import CompileError, Failure, error_at
from hypha._frontend import calls, memory, results
from hypha._frontend.builder import NeedsConstant, current
from hypha._frontend.outside import Outside
from hypha._frontend.program import Translation
from hypha._garbage import collection_paused
from hypha._library import assembly, builtin_functions, elementwise, table  # noqa: F401

# Translates a call, given what the function stands for and then the arguments.
Rule = Callable[..., Any]


class Call:
    """The arguments of one call, taken apart."""

    def __init__(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        leaves: list[Any] = []
        self.containers: list[Any] = []
        self.structure = _arguments.flatten(
            (arguments, tuple(keywords.items())), leaves, self.containers
        )
        self.leaves = tuple(leaves)

    def key(self) -> Any:
        """Equal for the calls that one program can serve."""
        signature = _core.signature(self.leaves)
        if signature is None:
            leaf = next(x for x in self.leaves if _core.signature((x,)) is None)
            raise error_at(
                None,
                f"an argument is a {type(leaf).__name__} of {leaf.dtype}, which cannot be compiled",
                hint="pass plain arrays of bools, integers or floats, in native byte order",
            )
        try:
            hash(self.structure)
        except TypeError as error:
            raise error_at(None, f"an argument cannot be compiled: {error}") from None
        return self.structure, signature

    def translate(self, function: Function, constants: Any, outside: Outside) -> Translation:
        def call(outside: Outside) -> Any:
            arguments, keywords = outside.arguments(
                self.structure, self.leaves, len(self.containers), constants
            )
            return function._translate_call(*arguments, **dict(keywords))

        return Translation(call, outside)


def translate(
    function: Function, call: Call, is_exported: bool = False
) -> tuple[Translation, list[int]]:
    """Also gives the positions of the leaves that must be constants, such as an axis."""
    constants: list[int] = []
    lost: memory.LostTrack | None = None
    while True:
        outside = Outside(is_exported, keeps_views_apart=lost is not None)
        try:
            return call.translate(function, constants, outside), constants
        except NeedsConstant as error:
            position = next((i for i, x in enumerate(outside.inputs) if x is error.value), None)
            if (
                position is None
                or error.value.ndim > 0
                or error.value.dtype.kind == "f"
                or position in constants
            ):
                raise CompileError(*error.args) from None
            constants.append(position)
        except CompileError as error:
            if lost is not None or not isinstance(error, memory.LostTrack):
                raise CompileError(*(lost or error).args) from error.__cause__
            lost = error


class _Variant:
    """The program for arguments of one structure and of certain dtypes and ranks."""

    def __init__(self, function: Function, call: Call) -> None:
        self.translation, constants = translate(function, call)
        outside = self.translation.outside
        try:
            module = self.translation.parse([f"{x.name}: {x.type()}" for x in outside.inputs])
            self.specialization = module.analyze({}).specialize()
            self.program = self.specialization.prepare()
        except Failure as failure:
            raise self.translation.compile_error(failure) from None
        self.guards = tuple(outside.guards)
        self.constants = [(position, call.leaves[position]) for position in constants]
        self.globals = tuple(outside.global_arrays)
        self.callback = outside.on_print if outside.callbacks else None
        self.finish = self.translation.finish
        self.writes = bool(self.translation.array_writes or self.translation.container_writes)

    def check_writes(self, inputs: tuple[Any, ...], containers: list[Any]) -> None:
        """The program takes its arguments to be distinct, which matters once it writes to one."""
        translation = self.translation
        for position in translation.array_writes:
            array = inputs[position]
            for other, x in enumerate(inputs):
                if other != position and type(x) is np.ndarray and np.shares_memory(array, x):
                    message = "this writes to an array that shares its memory with another"
                    raise error_at(translation.site, message, hint="pass a copy")
            if translation.outside.assumes_row_major and not array.flags.c_contiguous:
                message = "this reshapes arrays and writes to one that is not contiguous"
                raise error_at(translation.site, message, hint="pass np.ascontiguousarray of it")
        for position in translation.container_writes:
            if sum(x is containers[position] for x in containers) > 1:
                raise error_at(
                    translation.site,
                    "this changes a container that it is given twice",
                    hint="pass a copy",
                )

    def write_back(self, run: results.Run) -> None:
        for position, make in self.translation.array_writes.items():
            array, new = run.inputs[position], make(run)
            # A write on a path that the run did not take is no error for a read-only array.
            if array.flags.writeable or not np.array_equal(array, new, equal_nan=True):
                array[...] = new
        changes = [
            (position, make(run)) for position, make in self.translation.container_writes.items()
        ]
        for position, held in changes:
            results.fill(run.containers[position], held)


class Function(calls.Compilable):
    """A function that Hypha compiles when it is first called with arguments of some types."""

    __module__ = "hypha"

    def __init__(self, function: Any, rule: Rule = calls.call, *options: Any) -> None:
        if not callable(function):
            raise TypeError(f"expected a function, but this is {type(function).__name__!r}")
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._rule = rule
        self._options = options
        self._forget()

    def _forget(self) -> None:
        self._variants: dict[Any, list[_Variant]] = {}
        # Those that take plain arguments and give their result as it is, for _core.run_known.
        self._direct: dict[bytes, tuple[Any, ...]] = {}

    def _translate_call(self, *arguments: Any, **keywords: Any) -> Any:
        function = current().outside.constant(self._function)
        options = current().outside.constant(self._options)
        return self._rule(function, *options, *arguments, **keywords)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> Any:
        return _pickling.reduce(self)

    def __setstate__(self, state: Any) -> None:
        _pickling.restore(self, state)

    def __getattr__(self, name: str) -> Any:
        return _pickling.alias(self, name)

    def _variant(
        self, key: Any, leaves: tuple[Any, ...], arguments: Any, keywords: Any
    ) -> _Variant:
        variants = self._variants.get(key, ())
        for variant in variants:
            if _core.unchanged(variant.guards) and (
                not variant.constants or all(leaves[i] == value for i, value in variant.constants)
            ):
                return variant
        with collection_paused():
            variant = _Variant(self, Call(arguments, keywords))
        self._variants[key] = [variant, *(old for old in variants if _core.unchanged(old.guards))]
        is_direct = not (
            variant.constants or variant.finish or variant.translation.outside.is_written
        )
        if is_direct and type(key) is bytes:
            self._direct[key] = (
                variant.program,
                variant.guards,
                variant.globals,
                variant.callback,
                variant.translation.raise_run_error,
            )
        return variant

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        if self._direct and not keywords:
            result = _core.run_known(self._direct, arguments)
            if result is not NotImplemented:
                return result
        return self._call(arguments, keywords)

    def _call(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        leaves, containers = arguments, []
        key: Any = None if keywords else _core.signature(arguments)
        if key is None:
            call = Call(arguments, keywords)
            leaves, containers, key = call.leaves, call.containers, call.key()
        variant = self._variant(key, leaves, arguments, keywords)
        inputs = leaves + variant.globals
        if variant.finish is not None:
            containers += variant.translation.outside.global_containers
            if variant.writes:
                variant.check_writes(inputs, containers)
        try:
            outputs = variant.program.run(inputs, variant.callback)
        except Exception as error:
            self._write_until_failure(variant, error, arguments, keywords)
            if type(error) is not Failure:
                raise
            raise variant.translation.run_error(error) from None
        if variant.finish is None:
            return outputs
        run = results.Run(outputs, inputs, containers, {})
        if variant.writes:
            variant.write_back(run)
        return variant.finish(run)

    def _write_until_failure(
        self, variant: _Variant, error: Exception, arguments: Any, keywords: Any
    ) -> None:
        """A run that fails has written nothing, so CPython makes the writes that came first."""
        found = variant.translation.run_error(error) if type(error) is Failure else error
        if (
            not variant.translation.outside.is_written
            or self._rule is not calls.call
            or isinstance(found, CompileError | MemoryError)
        ):
            return
        quiet = (
            contextlib.redirect_stdout(io.StringIO())
            if variant.callback
            else contextlib.nullcontext()
        )
        with quiet, contextlib.suppress(type(found)), np.errstate(all="ignore"):
            self._function(*arguments, **keywords)


def library_function(rule: Callable[..., Any]) -> Any:
    """Makes a rule on tensors a function that both compiled code and plain Python can call."""

    @functools.wraps(rule)
    def function(*arguments: Any, **keywords: Any) -> Any:
        return compiled(*arguments, **keywords)

    compiled = Function(function)
    table.function(function)(rule)
    return function


def jit(function: Callable[..., Any]) -> Function:
    """Compiles a function, which then gives what CPython would or raises CompileError."""
    return function if isinstance(function, Function) else Function(function)
