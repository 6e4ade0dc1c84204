"""ONNX rules for element-wise ops, products and reductions."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.core.errors import Unimplemented
from paddlewheel.formats.onnx_export.graph import Edge, Graph, rule
from paddlewheel.ir import Operation
from paddlewheel.ops.arithmetic import aligned_shapes

_SAME_NAME = (
    "abs acos acosh asin asinh atan atanh ceil cos cosh erf exp floor log reciprocal relu sigmoid sign sin sinh"
)
_UNARY = {name: name.title() for name in f"{_SAME_NAME} softsign sqrt tan tanh".split()}
_UNARY |= {"logical_not": "Not", "isnan": "IsNaN", "isinf": "IsInf"}
_BINARY = {
    "add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "elementwise_pow": "Pow", "maximum": "Max",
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
    rule(names)(lambda g, x, y, *, axis: build(g, *_operands(g, x, y, axis), dtypes.promote(x.dtype, y.dtype)))


def _remainder(g: Graph, x: Any, y: Any, dtype: dtypes.DType) -> Any:
    return g.Mod(x, y) if dtype.is_integer else g.Sub(x, g.Mul(g.Floor(g.Div(x, y)), y))


for _name, _type in _BINARY.items():
    _binary(_name, lambda g, x, y, dtype, type_=_type: g.node(type_, x, y))
_binary("not_equal", lambda g, x, y, dtype: g.Not(g.Equal(x, y)))
_binary("remainder", _remainder)
_binary("floor_divide", lambda g, x, y, t: g.Div(g.Sub(x, g.Mod(x, y)), y) if t.is_integer else g.Floor(g.Div(x, y)))

rule("add_n")(lambda g, x: functools.reduce(g.Add, x))
rule("where")(lambda g, condition, x, y: g.Where(condition, x, y))
rule("square")(lambda g, x: g.Mul(x, x))
rule("rsqrt")(lambda g, x: g.Reciprocal(g.Sqrt(x)))
rule("pow", "y")(lambda g, x, *, y: g.Pow(x, number(g, y, x)))
rule("increment")(lambda g, x, *, step: g.Add(x, number(g, step, x)))
rule("silu")(lambda g, x: g.Mul(x, g.Sigmoid(x)))
rule("swish")(lambda g, x, *, beta: g.Mul(x, g.Sigmoid(x if beta == 1 else g.Mul(x, number(g, beta, x)))))
rule("mish")(lambda g, x: g.Mul(x, g.Tanh(g.Softplus(x))))
rule("softplus")(lambda g, x, *, beta: g.Div(g.Softplus(g.Mul(x, number(g, beta, x))), number(g, beta, x)))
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


@rule("clip", "min max")
def _clip(g: Graph, x: Edge, *, min: Any, max: Any) -> Any:
    def bound(value: Any) -> Any:
        beyond = isinstance(value, int | float) and x.dtype.is_integer and abs(value) >= 2 ** (8 * x.dtype.itemsize - 1)
        return None if value is None or beyond else number(g, value, x)

    return g.Clip(x, bound(min), bound(max))


@rule("round")
def _(g: Graph, x: Edge, *, half_to_even: bool) -> Any:
    return g.Round(x) if half_to_even else g.Mul(g.Sign(x), g.Floor(g.Add(g.Abs(x), number(g, 0.5, x))))


@rule("scale", "scale")
def _(g: Graph, x: Edge, *, scale: Any, bias: float, bias_after_scale: bool) -> Any:
    steps = [("Mul", scale)] * (scale != 1) + [("Add", bias)] * (bias != 0)
    value: Any = x
    for type_, operand in steps if bias_after_scale else steps[::-1]:
        value = g.node(type_, value, number(g, operand, x))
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
def _(g: Graph, x: Edge, y: Edge, *, operation: Operation, transpose_x: bool, transpose_y: bool) -> Any:
    factors = [
        g.Transpose(each, perm=[*range(each.ndim - 2), each.ndim - 1, each.ndim - 2])
        if turn and each.ndim > 1
        else each
        for each, turn in ((x, transpose_x), (y, transpose_y))
    ]
    out, alpha = g.MatMul(*factors), operation.attributes.get("alpha", 1)
    return as_declared(g, out if alpha == 1 else g.Mul(out, number(g, alpha, x)), operation)


@rule("mul")
def _(g: Graph, x: Edge, y: Edge, *, x_num_col_dims: int, y_num_col_dims: int) -> Any:
    out = g.MatMul(g.Flatten(x, axis=x_num_col_dims), g.Flatten(y, axis=y_num_col_dims))
    return g.Reshape(out, g.Concat(g.Shape(x, end=x_num_col_dims), g.Shape(y, start=y_num_col_dims), axis=0))


def as_declared(g: Graph, value: Any, operation: Operation) -> Any:
    """Where an op gives a value without axes, programs up to Paddle 2.4 declare and expect the shape [1]."""
    return g.reshaped(value, [1]) if operation.block.var_recursive(operation.output("Out")[0]).shape == [1] else value


def _reduction(type_: str, g: Graph, x: Edge, *, operation: Operation, axis: Any = (), keepdim: bool = False) -> Any:
    is_bool = x.dtype is dtypes.bool_
    out = g.node(type_, g.cast(x, dtypes.int32) if is_bool else x, axes=list(axis) or None, keepdims=int(keepdim))
    return as_declared(g, g.cast(out, x.dtype) if is_bool else out, operation)


for _name, _type in (*_REDUCTIONS.items(), ("mean_all", "ReduceMean"), ("logsumexp", "ReduceLogSumExp")):
    rule(_name)(functools.partial(_reduction, _type))


@rule("sum")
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
    out = g.node(type_, g.reshaped(x, [-1]) if flatten else x, axis=0 if flatten else axis, keepdims=int(keepdims))
    result = operation.block.var_recursive(operation.output("Out")[0])
    return g.cast(g.reshaped(out, [1] * result.ndim) if flatten else as_declared(g, out, operation), result.dtype)


rule("argmax")(functools.partial(_extreme, "ArgMax"))
rule("argmin")(functools.partial(_extreme, "ArgMin"))


@rule("topk", "k")
def _(g: Graph, x: Edge, *, k: Any, axis: int, largest: bool) -> Any:
    return tuple(g.TopK(x, g.vector([k]), axis=axis, largest=int(largest), outputs=2))


@rule("argsort")
def _(g: Graph, x: Edge, *, axis: int, descending: bool) -> Any:
    return tuple(g.TopK(x, g.Gather(g.Shape(x), g.vector([axis])), axis=axis, largest=int(descending), outputs=2))


@rule("cumsum")
def _(g: Graph, x: Edge, *, axis: int, flatten: bool, exclusive: bool, reverse: bool) -> Any:
    source = g.reshaped(x, [-1]) if flatten else x
    return g.CumSum(source, g.scalar(0 if flatten else axis), exclusive=int(exclusive), reverse=int(reverse))
