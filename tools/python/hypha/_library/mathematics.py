"""The `math` module, which raises exceptions where NumPy gives NaN or an infinity."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hypha._frontend import iteration, memory, numbers
from hypha._frontend.builder import Value
from hypha._frontend.numbers import both, negated
from hypha._frontend.values import dtype_of, is_constant
from hypha._library import conversion, indexing, reductions, table, ufuncs
from hypha._library.arithmetic import forbid
from hypha._library.conversion import as_real
from hypha._library.ufuncs import op, test

_DOMAIN = ValueError, "math domain error"
_RANGE = OverflowError, "math range error"


def _define(
    function: Any, rule: Callable[..., Any], convert: Callable[[Any], Any] = as_real
) -> None:
    def call(*arguments: Any, **keywords: Any) -> Any:
        if is_constant((*arguments, *keywords.values())):
            return table.evaluated(function, *arguments, **keywords)
        return rule(*map(convert, arguments), **keywords)

    table.raw(function)(call)


def _is_finite(x: Any) -> Any:
    return test("IsFinite", x) if type(x) is Value else math.isfinite(x)


def _checked(
    rule: Callable[..., Any], is_outside: Any = None, may_overflow: bool = False
) -> Callable[..., Any]:
    def call(*operands: Any) -> Any:
        if is_outside is not None:
            forbid(is_outside(*operands), *_DOMAIN)
        result = rule(*operands)
        if may_overflow:
            forbid(
                functools.reduce(both, map(_is_finite, operands), test("IsInf", result)), *_RANGE
            )
        return result

    return call


def _is_infinite(x: Any) -> Any:
    return test("IsInf", x)


def _power_is_undefined(x: Any, y: Any) -> Any:
    is_fraction = negated(numbers.equal(y % 1.0, 0.0))
    is_wrong = numbers.either(both(x < 0, is_fraction), both(numbers.equal(x, 0.0), y < 0))
    return both(is_wrong, both(_is_finite(x), _is_finite(y)))


_OUTSIDE_THE_DOMAIN: dict[str, Callable[..., Any]] = {
    "sqrt": lambda x: x < 0,
    "log2": lambda x: x <= 0,
    "log10": lambda x: x <= 0,
    "log1p": lambda x: x <= -1,
    "sin": _is_infinite,
    "cos": _is_infinite,
    "tan": _is_infinite,
    "asin": lambda x: abs(x) > 1,
    "acos": lambda x: abs(x) > 1,
    "acosh": lambda x: x < 1,
    "atanh": lambda x: abs(x) >= 1,
    "pow": _power_is_undefined,
    "fmod": lambda x, y: numbers.either(
        both(numbers.equal(y, 0.0), numbers.equal(x, x)), _is_infinite(x)
    ),
}
_OVERFLOWING = ("exp", "exp2", "expm1", "sinh", "cosh", "pow")
_ALWAYS_DEFINED = "tanh atan atan2 asinh cbrt fabs copysign degrees radians isnan isinf isfinite"

for _name in {*_OUTSIDE_THE_DOMAIN, *_OVERFLOWING, *_ALWAYS_DEFINED.split()}:
    _rule = ufuncs.RULES[getattr(np, _name)]
    _define(
        getattr(math, _name), _checked(_rule, _OUTSIDE_THE_DOMAIN.get(_name), _name in _OVERFLOWING)
    )


def _logarithm(x: Any, base: Any = None) -> Any:
    forbid(x <= 0, *_DOMAIN)
    result = op("Log", x) if type(x) is Value else math.log(x)
    return result if base is None else result / _logarithm(base)


def _rounding(primitive: str) -> Callable[[Any], Any]:
    def rounded(x: Any) -> Any:
        return conversion.to_integer(op(primitive, as_real(x)) if dtype_of(x).kind == "f" else x)

    return rounded


def _greatest_common_divisor(*integers: Any) -> Any:
    def pair(a: Any, b: Any) -> Any:
        return reductions.repeat_while(
            (abs(a), abs(b)), lambda _, y: y > 0, lambda x, y: (y, x % y)
        )[0]

    return functools.reduce(pair, integers, 0)


def _factorial(n: Any) -> Any:
    forbid(n < 0, ValueError, "factorial() not defined for negative values")
    forbid(n > 20, OverflowError, "this factorial does not fit the 64 bits of an integer")
    return iteration.pick([math.factorial(i) for i in range(21)], n)


def _is_close(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    tolerance = op("Maximum", as_real(rel_tol) * op("Maximum", abs(a), abs(b)), as_real(abs_tol))
    return numbers.either(numbers.equal(a, b), both(abs(a - b) <= tolerance, _is_finite(a - b)))


_define(math.log, _logarithm)
_define(math.erf, functools.partial(op, "Erf"))
_define(math.erfc, functools.partial(op, "Erfc"))
_define(math.hypot, lambda *sides: functools.reduce(ufuncs.RULES[np.hypot], sides, 0.0))
_define(math.isclose, _is_close)
_define(math.floor, _rounding("Floor"), memory.read)
_define(math.ceil, _rounding("Ceil"), memory.read)
_define(math.trunc, _rounding("Trunc"), memory.read)
_define(math.gcd, _greatest_common_divisor, indexing.as_index)
_define(math.factorial, _factorial, indexing.as_index)
table.for_constants(
    math.gamma, math.lgamma, math.comb, math.perm, math.isqrt, math.lcm, math.ldexp, math.frexp
)
