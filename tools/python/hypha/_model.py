"""Saved models: running them, and calling them from compiled functions."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from hypha import _arguments, _core, _types
from hypha._compiled import Function
from hypha._errors import CompileError, Failure, Site
from hypha._frontend import calls, trees
from hypha._frontend.builder import current, emit_scalar, refusal, spell
from hypha._frontend.values import Native, dtype_of, is_dict, is_number, is_python, new_dict
from hypha._library import conversion

_MOST_PROGRAMS = 32


@contextlib.contextmanager
def failures_as(kind: type[Exception]) -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        kinds = {
            "NOT_FOUND": FileNotFoundError,
            "PERMISSION_DENIED": PermissionError,
            "RESOURCE_EXHAUSTED": MemoryError,
        }
        raise kinds.get(failure.code, kind)(str(failure)) from None


class Call(NamedTuple):
    """A call of a model in compiled code: a graph that has no body until the model is linked in."""

    declaration: str
    site: Site | None
    module: _core.Module
    keywords: list[str]


def _as_input(x: Any) -> Any:
    if isinstance(x, tuple):
        return tuple(map(_as_input, x))
    return x if type(x) in (bool, int, float) else np.asarray(_arguments.as_array(x))


class Model(calls.Compilable):
    """A loaded model. Call it with arrays, by position or by name."""

    __module__ = "hypha"

    def __init__(self, module: _core.Module) -> None:
        self._module = module
        with failures_as(CompileError):
            declared = module.inputs()
        self._input_types = {name: text for name, text, _ in declared}
        self._optional = {name for name, _, has_default in declared if has_default}
        self._weights: dict[str, np.ndarray] | None = None
        self._programs: dict[Any, tuple[_core.Program, list[str]] | None] = {}
        self._apply = Function(self, Model._apply_rule)

    @property
    def inputs(self) -> dict[str, str]:
        """The declared type of each input, by name and in order. One that has none has ""."""
        return dict(self._input_types)

    @functools.cached_property
    def outputs(self) -> dict[str, str]:
        """The inferred type of each output, by name and in order."""
        with failures_as(CompileError):
            result = self._module.analyze({}).result_type()
        types = [_spelled(item) for item in (result if isinstance(result, tuple) else [result])]
        names = self._module.output_names
        return dict(
            zip(
                names if len(names) == len(types) else map(str, range(len(types))),
                types,
                strict=True,
            )
        )

    @property
    def weights(self) -> dict[str, np.ndarray]:
        """The arrays that the model runs with, by name. Write to them, or replace them."""
        # Until they are asked for, they stay in the mapped file.
        if self._weights is None:
            self._weights = {
                name: np.asarray(x) for name, x in self._module.weight_values().items()
            }
        return self._weights

    @weights.setter
    def weights(self, values: Mapping[str, Any]) -> None:
        self._require_weights(values)
        self._weights = {name: np.asarray(_arguments.as_array(x)) for name, x in values.items()}

    def _require_weights(self, names: Any) -> None:
        unknown = sorted(set(names) - set(self._module.weight_names()))
        if unknown:
            raise KeyError(f"the model has no weight called {unknown[0]!r}")

    def _by_name(self, inputs: Any, named: dict[str, Any]) -> dict[str, Any]:
        names = list(self._input_types)
        if len(inputs) > len(names):
            raise TypeError(f"the model takes {len(names)} inputs, but was given {len(inputs)}")
        given = dict(zip(names, inputs, strict=False))
        for name in named:
            if name in given or name not in names:
                problem = "is given twice" if name in given else f"is not one of {', '.join(names)}"
                raise TypeError(f"the input {name} {problem}")
        missing = [
            name
            for name in names
            if name not in given and name not in named and name not in self._optional
        ]
        if missing:
            raise TypeError(f"the input {missing[0]} needs a value")
        return given | named

    def _compiled(self, types: dict[str, str]) -> tuple[_core.Program, list[str]]:
        key = tuple(sorted(types.items()))
        found = self._programs.get(key)
        if found is None:
            analysis = self._module.analyze(types)
            found = analysis.specialize().prepare(), analysis.written_weights()
            if len(self._programs) >= _MOST_PROGRAMS:
                self._programs = {}
            self._programs[key] = found
        return found

    def _program_for(self, inputs: dict[str, Any]) -> tuple[_core.Program, list[str]]:
        """One program serves all inputs that fit the declared types. Others get their own."""
        declared = {name: _types.parse(self._input_types[name]) for name in inputs}
        exact = {
            name: _types.type_of(x)
            for name, x in inputs.items()
            if not (declared[name] and type(x) in (bool, int, float))
        }
        if self._programs.get((), True) and all(
            known and known.fits(inputs[name]) for name, known in declared.items()
        ):
            try:
                return self._compiled({})
            except Failure:
                # Where a rank or a branch hangs on a size, it may compile for the sizes at hand.
                self._programs[()] = None
        with failures_as(CompileError):
            return self._compiled(exact)

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        given = {name: _as_input(x) for name, x in self._by_name(inputs, named).items()}
        program, written = self._program_for(given)
        weights = self.weights if written else self._weights or {}
        self._require_weights(weights)
        with failures_as(ValueError):
            result, updated = program.run_model(given, weights, written)
        weights.update((name, np.asarray(x)) for name, x in updated.items())
        return result

    def apply(self, weights: Mapping[str, Any], /, *inputs: Any, **named: Any) -> Any:
        """Runs the model with other weights. Any that are left out keep the model's own values."""
        return self._apply(dict(weights), *inputs, **named)

    def signature(self, **types: str) -> str:
        """The inputs, the weights, the conditions on sizes and the result, as text."""
        with failures_as(CompileError):
            return self._module.analyze(types).signature()

    def _current(self) -> _core.Module:
        if self._weights is None:
            return self._module
        self._require_weights(self._weights)
        declared = self._module.weight_types()
        for name, x in self._weights.items():
            known = _types.parse(declared[name])
            if known is None or not known.fits(x):
                raise ValueError(
                    f"the weight {name} is {declared[name]}, but its value is {_types.type_of(x)}"
                )
        return self._module.with_weights(self._weights)

    def rebatch(self, size: int | str) -> Model:
        """A model whose inputs start with another size: a number, or a name that stands for any."""
        if not (re.fullmatch(r"[A-Za-z_]\w*", size) if isinstance(size, str) else size > 0):
            raise ValueError(f"a batch size is a positive number or a name, not {size!r}")
        with failures_as(CompileError):
            module, remarks = self._current().rebatch(size)
        for remark in remarks:
            if " may " in remark:
                warnings.warn(remark, stacklevel=2)
        return Model(module)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model with its present weights, as `.onnx`, `.mindir` or `.anf`."""
        with failures_as(CompileError):
            self._current().save(os.fsencode(path))

    def __reduce__(self) -> Any:
        module = self._module
        weights = module.weight_values() if self._weights is None else self._weights
        return _unpickled, (
            module.with_weights({}).text(),
            module.entry,
            module.output_names,
            weights,
        )

    def _translate_call(self, *inputs: Any, **named: Any) -> Any:
        return self._apply_rule(new_dict({}), *inputs, **named)

    def _translate_apply(self) -> Any:
        return Native(self._apply_rule)

    def _translate_weights(self) -> Any:
        _ = self.weights
        return current().outside.attribute_of_instance(self, "_weights")

    def _apply_rule(self, weights: Any, /, *inputs: Any, **named: Any) -> Any:
        try:
            if not is_dict(weights):
                raise TypeError("the weights must be a dict of arrays")
            values = dict(trees.entries(weights))
            self._require_weights(values)
            given = self._by_name(inputs, named)
            names = self._module.weight_names()
            if values.keys() != set(names):
                values = trees.entries(self._translate_weights()) | values
            operands = [conversion.as_tensor(trees.snapshot(values[name])) for name in names]
        except (TypeError, KeyError) as error:
            raise refusal(f"this model cannot be called: {error.args[0]}") from None
        declared = self._module.weight_types()
        weight_types = [declared[name] for name in names]
        operands += [self._operand(name, trees.snapshot(x)) for name, x in given.items()]
        input_types, result = self._infer(list(given), operands[len(names) :])

        builder = current()
        stub = f"model{next(builder.serials)}"
        parameters = ", ".join(
            f"%p{i}: {text}" for i, text in enumerate(weight_types + input_types)
        )
        builder.outside.models[stub] = Call(
            f"graph @{stub}({parameters});", builder.site, self._module, list(given)
        )
        outputs = _new_values(result)
        builder.add(f"{spell(outputs)} = @{stub}({', '.join(map(spell, operands))})")
        return trees.revived(outputs)

    def _operand(self, name: str, x: Any) -> Any:
        declared = _types.parse(self._input_types[name])
        if not is_number(x) or is_python(x) is not True:
            return conversion.as_tensor(x)
        if declared is not None and declared.sizes is not None:
            return conversion.as_tensor(x, declared.dtype)
        dtype = declared.dtype if declared else dtype_of(x)
        return emit_scalar("Cast", x, dtype, dtype=dtype)

    def _infer(self, names: list[str], operands: list[Any]) -> tuple[list[str], Any]:
        """The types of the inputs and the result: for any sizes or else for the declared ones."""
        general = [operand.type() for operand in operands]
        failure = None
        for types in (
            general,
            [self._input_types[name] or text for name, text in zip(names, general, strict=True)],
        ):
            try:
                return types, self._module.analyze(
                    dict(zip(names, types, strict=True))
                ).result_type()
            except Failure as error:
                failure = failure or error
        raise refusal(f"this model cannot take these inputs:\n{failure}")


def _spelled(described: Any) -> str:
    return (
        f"({', '.join(map(_spelled, described))})"
        if isinstance(described, tuple)
        else str(described)
    )


def _new_values(described: Any) -> Any:
    if isinstance(described, tuple):
        return tuple(map(_new_values, described))
    known = _types.parse(described)
    if known is None or (known.sizes is None and known.dtype.char not in "?ld"):
        raise refusal(f"this model gives {described}, which compiled code cannot hold")
    return current().new_value(known.dtype, len(known.sizes or ()), known.sizes is None)


def _unpickled(text: str, entry: str, output_names: list[str], weights: dict[str, Any]) -> Model:
    module = _core.parse(text)
    module.entry, module.output_names = entry, output_names
    model = Model(module)
    model.weights = weights
    return model


def load(path: str | os.PathLike[str]) -> Model:
    """Reads a model from an `.onnx`, `.mindir` or `.anf` file."""
    with failures_as(CompileError):
        return Model(_core.load(os.fsencode(path)))
