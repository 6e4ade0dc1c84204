"""ONNX rules for element-wise ops, products and reductions."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from paddlewheel.core import dtypes
from paddlewheel.core.errors import Unimplemented
from paddlewheel.formats.onnx_export.graph import Edge, Graph, rule
from paddlewheel.ir import Operation
from paddlewheel.ops.math.arithmetic import aligned_shapes

_SAME_NAME = "abs acos acosh asin asinh atan atanh ceil cos cosh erf exp floor log reciprocal relu sign sin sinh"
_UNARY = {name: name.title() for name in f"{_SAME_NAME} softsign sqrt tan tanh".split()}
_UNARY |= {"logical_not": "Not", "isnan": "IsNaN", "isinf": "IsInf"}
_BINARY = {
    "subtract": "Sub", "multiply": "Mul", "divide": "Div", "elementwise_pow": "Pow", "maximum": "Max",
    "minimum": "Min", "equal": "Equal", "less_than": "Less", "less_equal": "LessOrEqual", "greater_than": "Greater",
    "greater_equal": "GreaterOrEqual",
}  # fmt: skip
_REDUCTIONS = {"mean": "ReduceMean", "max": "ReduceMax", "min": "ReduceMin", "prod": "ReduceProd"}
_REDUCTIONS |= {"amax": "ReduceMax", "amin": "ReduceMin", "all": "ReduceMin", "any": "ReduceMax"}

for _name, _type in _UNARY.items():
    rule(_name)(lambda g, x, type_=_type: g.node(type_, x))
for _name in ("And", "Or", "Xor"):
    rule(f"logical_{_name.lower()}")(
        lambda g, x, y, type_=_name: g.node(type_, g.cast(x, dtypes.bool_), g.cast(y, dtypes.bool_))
    )


def number(g: Graph, value: Any, like: Edge) -> Any:
    return g.scalar(value, like.dtype)


def _operands(g: Graph, x: Edge, y: Edge, axis: int) -> list[Any]:
    dtype, found = dtypes.promote(x.dtype, y.dtype), []
    for edge, shape in zip((x, y), aligned_shapes(x.shape, y.shape, axis), strict=True):
        value = g.cast(edge, dtype)
        if len(shape) != edge.ndim:
            value = g.reshaped(value, [0 if index < edge.ndim else 1 for index in range(len(shape))])
        found.append(value)
    return found


def _binary(names: str, build: Callable[..., Any]) -> None:
    register = rule(names, ignores="shared")  # How a tie shares the gradient.
    register(lambda g, x, y, *, axis: build(g, *_operands(g, x, y, axis), dtypes.promote(x.dtype, y.dtype)))


def _rest(g: Graph, x: Any, y: Any, dtype: dtypes.DType) -> tuple[Any, Any]:
    """The remainder of floats with the sign of `x`, and where that is not the sign of `y`."""
    rest, zero = g.Mod(x, y, fmod=1), g.scalar(0, dtype)
    return rest, g.Less(g.Mul(g.Sign(rest), g.Sign(y)), zero)


def _remainder(g: Graph, x: Any, y: Any, dtype: dtypes.DType) -> Any:
    if dtype.is_integer:
        return g.Mod(x, y)
    rest, is_opposed = _rest(g, x, y, dtype)
    return g.Where(is_opposed, g.Add(rest, y), rest)


def _floor_divide(g: Graph, x: Any, y: Any, dtype: dtypes.DType) -> Any:
    """`floor(x / y)` is one too large where the quotient is rounded up to a whole number."""
    if dtype.is_integer:
        return g.Div(g.Sub(x, g.Mod(x, y)), y)
    rest, is_opposed = _rest(g, x, y, dtype)
    quotient = g.Sub(g.Round(g.Div(g.Sub(x, rest), y)), g.cast(is_opposed, dtype))
    return g.Where(g.Equal(y, g.scalar(0, dtype)), g.Div(x, y), quotient)


def _sum(g: Graph, x: Any, y: Any, constant: Any) -> Any:
    """Runtimes merge added constants into a bias, where 1e-8 or 1e8 would be lost. They leave a subtraction alone."""
    peak = 0 if constant is None or constant.dtype.kind != "f" else np.abs(constant).max(initial=0)
    return g.Add(x, y) if peak == 0 or 2**-10 < peak < 2**10 else g.Sub(x, g.Neg(y))


@rule("add")
def _(g: Graph, x: Edge, y: Edge, *, axis: int) -> Any:
    first, second = _operands(g, x, y, axis)
    return _sum(g, first, second, y.content) if x.content is None else _sum(g, second, first, x.content)


for _name, _type in _BINARY.items():
    _binary(_name, lambda g, x, y, dtype, type_=_type: g.node(type_, x, y))
_binary("not_equal", lambda g, x, y, dtype: g.Not(g.Equal(x, y)))
_binary("remainder", _remainder)
_binary("floor_divide", _floor_divide)

rule("add_n")(lambda g, x: functools.reduce(g.Add, x))
rule("where")(lambda g, condition, x, y: g.Where(condition, x, y))
rule("square")(lambda g, x: g.Mul(x, x))
rule("rsqrt")(lambda g, x: g.Reciprocal(g.Sqrt(x)))
rule("increment")(lambda g, x, *, step: g.Add(x, number(g, step, x)))
rule("silu")(lambda g, x: g.Mul(x, g.Sigmoid(x)))
rule("swish")(lambda g, x, *, beta: g.Mul(x, g.Sigmoid(x if beta == 1 else g.Mul(x, number(g, beta, x)))))
rule("mish")(
    lambda g, x, *, threshold: g.Mul(x, g.Tanh(_softplus(g, x, beta=1, threshold=threshold if threshold > 0 else 20)))
)
rule("elu")(lambda g, x, *, alpha: g.Elu(x, alpha=alpha))
rule("selu")(lambda g, x, *, scale, alpha: g.Selu(x, alpha=alpha, gamma=scale))
rule("leaky_relu")(lambda g, x, *, negative_slope: g.LeakyRelu(x, alpha=negative_slope))
rule("hardsigmoid")(lambda g, x, *, slope, offset: g.HardSigmoid(x, alpha=slope, beta=offset))
rule("relu6")(lambda g, x, *, threshold: _clip(g, x, min=0, max=threshold))
rule("hardtanh")(lambda g, x, *, t_min, t_max: _clip(g, x, min=t_min, max=t_max))
rule("softmax")(lambda g, x, *, axis: g.Softmax(x, axis=axis))
rule("log_softmax")(lambda g, x, *, axis: g.LogSoftmax(x, axis=axis))
rule("einsum")(lambda g, operands, *, equation: g.Einsum(*operands, equation=equation))
rule("bmm")(lambda g, x, y: g.MatMul(x, y))


@rule("pow", "y")
def _(g: Graph, x: Edge, *, y: Any) -> Any:
    if x.dtype.is_inexact or (not isinstance(y, Edge) and y >= 0 and y == int(y)):
        return g.Pow(x, number(g, y, x))
    return g.cast(g.Pow(g.cast(x, dtypes.float64), g.scalar(y, dtypes.float64)), x.dtype)


@rule("softplus")
def _softplus(g: Graph, x: Edge, *, beta: float, threshold: float) -> Any:
    scaled = g.Mul(x, number(g, beta, x))
    return g.Where(g.Greater(scaled, number(g, threshold, x)), x, g.Div(g.Softplus(scaled), number(g, beta, x)))


@rule("sigmoid")
def _(g: Graph, x: Edge, *, operation: Operation) -> Any:
    """ONNX Runtime's own is 0 below 1e-7, which does for a gate but not for a probability."""
    (name,) = operation.output("Out")
    if {each.type for each in operation.block.operations if name in each.reads()} == {"elementwise_mul"}:
        return g.Sigmoid(x)
    return g.Reciprocal(g.Add(g.Exp(g.Neg(x)), number(g, 1, x)))


@rule("clip", "min max", ignores="inclusive")
def _clip(g: Graph, x: Edge, *, min: Any, max: Any) -> Any:
    def bound(value: Any) -> Any:
        beyond = isinstance(value, int | float) and x.dtype.is_integer and abs(value) >= 2 ** (8 * x.dtype.itemsize - 1)
        return None if value is None or beyond else number(g, value, x)

    return g.Clip(x, bound(min), bound(max))


@rule("round")
def _(g: Graph, x: Edge, *, half_to_even: bool) -> Any:
    if not x.dtype.is_inexact:
        return x
    if half_to_even:
        return g.Round(x)
    whole = g.Floor(size := g.Abs(x))
    goes_up = g.GreaterOrEqual(g.Sub(size, whole), number(g, 0.5, x))
    return g.Mul(g.Sign(x), g.Add(whole, g.cast(goes_up, x.dtype)))


@rule("scale", "scale")
def _(g: Graph, x: Edge, *, scale: Any, bias: float, bias_after_scale: bool) -> Any:
    steps = [("Mul", scale)] * (scale != 1) + [("Add", bias)] * (bias != 0)
    value: Any = x
    for type_, operand in steps if bias_after_scale else steps[::-1]:
        term = number(g, operand, x)
        value = g.Mul(value, term) if type_ == "Mul" else _sum(g, value, term, term.content)
    return value


@rule("hardswish")
def _(g: Graph, x: Edge, *, threshold: float, scale: float, offset: float) -> Any:
    gated = g.Mul(x, g.HardSigmoid(x, alpha=1 / threshold, beta=offset / threshold))
    return gated if threshold == scale else g.Mul(gated, number(g, threshold / scale, x))


@rule("gelu")
def _(g: Graph, x: Edge, *, approximate: bool) -> Any:
    if approximate:
        cubic = g.Add(x, g.Mul(g.Mul(g.Mul(x, x), x), number(g, 0.044715, x)))
        gate = g.Tanh(g.Mul(cubic, number(g, 0.7978845608028654, x)))
    else:
        gate = g.Erf(g.Div(x, number(g, 2**0.5, x)))
    return g.Mul(g.Mul(x, g.Add(gate, number(g, 1, x))), number(g, 0.5, x))


@rule("matmul legacy_matmul")
def _(
    g: Graph, x: Edge, y: Edge, *, operation: Operation, transpose_x: bool, transpose_y: bool, alpha: float = 1
) -> Any:
    if operation.type == "matmul" and ((transpose_x and x.ndim == 1) or (transpose_y and y.ndim == 1)):
        raise Unimplemented("It transposes a vector.")
    factors = [
        g.Transpose(each, perm=[*range(each.ndim - 2), each.ndim - 1, each.ndim - 2])
        if turn and each.ndim > 1
        else each
        for each, turn in ((x, transpose_x), (y, transpose_y))
    ]
    out = g.MatMul(*factors)
    return as_declared(g, out if alpha == 1 else g.Mul(out, number(g, alpha, x)), operation)


@rule("mul")
def _(g: Graph, x: Edge, y: Edge, *, x_num_col_dims: int, y_num_col_dims: int) -> Any:
    out = g.MatMul(g.Flatten(x, axis=x_num_col_dims), g.Flatten(y, axis=y_num_col_dims))
    return g.Reshape(out, g.Concat(g.Shape(x, end=x_num_col_dims), g.Shape(y, start=y_num_col_dims), axis=0))


def as_declared(g: Graph, value: Any, operation: Operation) -> Any:
    """Where an op gives a value without axes, programs up to Paddle 2.4 declare and expect the shape [1]."""
    return g.reshaped(value, [1]) if operation.block.var_recursive(operation.output("Out")[0]).shape == [1] else value


def _reduction(type_: str, g: Graph, x: Edge, *, operation: Operation, axis: Any = (), keepdim: bool = False) -> Any:
    dtype = operation.block.var_recursive(operation.output("Out")[0]).dtype
    source = g.cast(g.cast(x, dtype), dtypes.int32) if dtype is dtypes.bool_ else g.cast(x, dtype)
    out = g.node(type_, source, axes=list(axis) or None, keepdims=int(keepdim))
    return as_declared(g, g.cast(out, dtype) if dtype is dtypes.bool_ else out, operation)


for _name, _type in (*_REDUCTIONS.items(), ("mean_all", "ReduceMean"), ("logsumexp", "ReduceLogSumExp")):
    rule(_name)(functools.partial(_reduction, _type))


@rule("sum", ignores="dtype")  # The result's declaration has it, here and for argmax.
def _(g: Graph, x: Edge, *, operation: Operation, axis: Any, keepdim: bool) -> Any:
    wide = g.cast(x, operation.block.var_recursive(operation.output("Out")[0]).dtype)
    return as_declared(g, g.ReduceSum(wide, g.vector(axis) if axis else None, keepdims=int(keepdim)), operation)


@rule("p_norm")
def _(g: Graph, x: Edge, *, operation: Operation, porder: float, axis: int, keepdim: bool, asvector: bool) -> Any:
    if porder not in (1, 2):
        raise Unimplemented(f"Only the norms of order 1 and 2 convert, and this is of order {porder}.")
    axes = () if asvector else [axis]
    return _reduction(f"ReduceL{int(porder)}", g, x, operation=operation, axis=axes, keepdim=keepdim)


def _extreme(type_: str, g: Graph, x: Edge, *, operation: Operation, axis: int, keepdims: bool, flatten: bool) -> Any:
    values = g.reshaped(x, [-1]) if flatten else x
    if x.dtype.is_floating_point:  # A NaN loses to every number.
        values = g.Where(g.IsNaN(values), number(g, float("-inf" if type_ == "ArgMax" else "inf"), x), values)
    out = g.node(type_, values, axis=0 if flatten else axis, keepdims=int(keepdims))
    result = operation.block.var_recursive(operation.output("Out")[0])
    return g.cast(g.reshaped(out, [1] * result.ndim) if flatten else as_declared(g, out, operation), result.dtype)


rule("argmax", ignores="dtype")(functools.partial(_extreme, "ArgMax"))
rule("argmin", ignores="dtype")(functools.partial(_extreme, "ArgMin"))


@rule("topk", "k", ignores="sorted")
def _(g: Graph, x: Edge, *, k: Any, axis: int, largest: bool) -> Any:
    return tuple(g.TopK(x, g.vector([k]), axis=axis, largest=int(largest), outputs=2))


@rule("argsort")
def _(g: Graph, x: Edge, *, axis: int, descending: bool) -> Any:
    return tuple(g.TopK(x, g.Gather(g.Shape(x), g.vector([axis])), axis=axis, largest=int(descending), outputs=2))


@rule("cumsum")
def _(g: Graph, x: Edge, *, axis: int, flatten: bool, exclusive: bool, reverse: bool) -> Any:
    source = g.reshaped(x, [-1]) if flatten else x
    return g.CumSum(source, g.scalar(0 if flatten else axis), exclusive=int(exclusive), reverse=int(reverse))
