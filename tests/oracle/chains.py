"""Chains of element-wise float functions, with broadcasting and with slices that feed them."""

import math
from collections.abc import Callable

import as_onnx
import bounds
import dtypes
import layout
import pointwise
from draws import Shape
from graph import Graph, Value

ONNX_NAMES = {"Maximum": "Max", "Minimum": "Min", "GreaterEqual": "GreaterOrEqual"}
ONNX_NAMES |= {"Select": "Where", "ReLU": "Relu"}
ARITHMETIC = ["Add", "Add", "Sub", "Mul", "Mul", "Maximum", "Minimum"]
UNARY = ["Neg", "Abs", "ReLU", "ReLU", "Tanh", "Sigmoid", "Erf", "Sin", "Cos", "Softplus", "Atan"]
TEXT_UNARY = ["ReLU6", "Square", "GeLU", "Erfc", "Asinh"]
ONNX_UNARY = ["Gelu", "Elu", "LeakyRelu", "Softsign", "HardSigmoid", "HardSwish"]
# The error of ONNX Runtime's approximations does not shrink with the result.
APPROXIMATED = ["Tanh", "Sigmoid", "Erf", "Softplus", "Sin", "Cos", "Log"]


def apply(g: Graph, name: str, *given: Value | float) -> Value:
    operands = [x if isinstance(x, Value) else g.number(x) for x in given]
    expected = [x.expected for x in operands]
    if name in ONNX_UNARY:
        # ONNX defines no gradients, so at a kink either slope will do.
        expected = [bounds.widen(x, bounds.rounding(x.size, x.dtype, 1)) for x in expected]
    y = pointwise.apply(name, *expected)
    if g.is_onnx and name in APPROXIMATED:
        y = bounds.widen(y, 4 * bounds.epsilon(dtypes.computed_in(y.dtype)))
    if name == "GeLU":
        # Its formula gives NaN at minus infinity, and its limit is 0.
        y.error[expected[0].value == -math.inf] = math.inf
    return g.call(y, ONNX_NAMES.get(name, name) if g.is_onnx else name, *operands)


def cast(g: Graph, x: Value, dtype: str) -> Value:
    options = {"to": as_onnx.element_type(dtype)} if g.is_onnx else {"dtype": dtype}
    return g.call(bounds.cast(x.expected, dtype), "Cast", x, **options)


def operand(g: Graph, shape: Shape, scale: float = 1, is_plain: bool = False) -> Value:
    """An input, or something that a kernel may read through or write over."""

    def make(sizes: Shape) -> Value:
        return g.tensor(sizes, scale, is_plain)

    way = g.draws.random() if shape else 1
    if way < 0.15:
        return layout.part_of(g, make, shape)
    if way < 0.3:
        return layout.transposed_from(g, make, shape)
    return apply(g, "Neg", make(shape)) if way < 0.45 else make(shape)


# A link takes the chain's last value, and a function that gives another value to go with it.
Other = Callable[[], Value]


def arithmetic(g: Graph, x: Value, other: Other) -> Value:
    return apply(g, g.draws.choice(ARITHMETIC), *g.draws.sample([x, other()], 2))


def unary(g: Graph, x: Value, _: Other) -> Value:
    return apply(g, g.draws.choice(UNARY + (ONNX_UNARY if g.is_onnx else TEXT_UNARY)), x)


def in_domain(g: Graph, x: Value) -> Value:
    return x if g.has_oddities else apply(g, "Add", apply(g, "Abs", x), 0.5)


def partial_function(g: Graph, x: Value, _: Other) -> Value:
    names = ["Sqrt", "Log"] + ([] if g.is_onnx else ["Rsqrt", "Log1p"])
    return apply(g, g.draws.choice(names), in_domain(g, x))


def quotient(g: Graph, x: Value, other: Other) -> Value:
    top, bottom = g.draws.sample([x, other()], 2)
    return apply(g, "Div", top, in_domain(g, bottom))


def exponential(g: Graph, x: Value, _: Other) -> Value:
    x = x if g.has_oddities else apply(g, "Minimum", x, 3)
    return apply(g, "Exp" if g.is_onnx else g.draws.choice(["Exp", "Expm1"]), x)


def power(g: Graph, x: Value, _: Other) -> Value:
    exponent = g.draws.choice([2, 3, 0.5, 1.5, -1, -0.5])
    return apply(g, "Pow", x if exponent in (2, 3) else in_domain(g, x), exponent)


def selection(g: Graph, x: Value, other: Other) -> Value:
    condition = apply(g, g.draws.choice(pointwise.COMPARISONS), x, other())
    return apply(g, "Select", condition, *g.draws.sample([x, other()], 2))


def round_trip(g: Graph, x: Value, _: Other) -> Value:
    return cast(g, cast(g, x, "f32" if g.dtype != "f32" else "f64"), g.dtype)


def written_gelu(g: Graph, x: Value, _: Other) -> Value:
    if g.draws.chance(0.5):
        inner = apply(g, "Erf", apply(g, "Div", x, math.sqrt(2)))
    else:
        cubic = apply(g, "Add", x, apply(g, "Mul", apply(g, "Pow", x, 3), 0.044715))
        inner = apply(g, "Tanh", apply(g, "Mul", cubic, math.sqrt(2 / math.pi)))
    return apply(g, "Mul", apply(g, "Mul", x, apply(g, "Add", inner, 1)), 0.5)


def swish(g: Graph, x: Value, _: Other) -> Value:
    return apply(g, "Mul", x, apply(g, "Sigmoid", x))


LINKS = [arithmetic] * 9 + [unary] * 6
LINKS += [
    partial_function,
    quotient,
    exponential,
    power,
    selection,
    round_trip,
    written_gelu,
    swish,
]


def extend(g: Graph, x: Value, length: int, fresh: Other | None = None) -> list[Value]:
    """Every value of a chain from `x`. Its other operands are numbers, earlier values or fresh."""
    values = [x]

    def other() -> Value:
        way = g.draws.random()
        if way < 0.2:
            return g.number(g.draws.choice([0, 1, -1, 2, 0.5, -0.3, 1.7]))
        if way < 0.4:
            return g.draws.choice(values)
        return fresh() if fresh else operand(g, g.draws.broadcasting_to(x.shape))

    for _ in range(length):
        values.append(g.draws.choice(LINKS)(g, values[-1], other))
    return values


def epilogue(g: Graph, x: Value) -> list[Value]:
    """The end of a short chain from `x`, and sometimes a value on the way that is needed too."""
    values = extend(g, x, g.draws.choice([0, 0, 1, 1, 2, 3]))
    return [values[-1], *g.draws.sample(values[:-1], len(values) > 1 and g.draws.chance(0.2))]


def chain(g: Graph) -> list[Value]:
    shape = g.draws.shape((0, 1, 1, 2, 2, 2, 3, 3, 4, 5))
    # A link may take several steps, so some chains outgrow a fused group, which holds 16.
    length = g.draws.choice([1, 2, 3, 5, 8, 14] if math.prod(shape) < 30_000 else [1, 2, 4])
    scales = [1, 1, 1, 1e-3, 30] + [1e4, 1e10] * (g.dtype not in dtypes.NARROW and length < 3)
    values = extend(g, operand(g, shape, g.draws.choice(scales)), length)
    if g.draws.chance(0.3):
        values += epilogue(g, layout.any_move(g, values[-1]))
    return [values[-1], *g.draws.sample(values[:-1], g.draws.chance(0.3))]
