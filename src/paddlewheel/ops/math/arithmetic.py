"""Sums, differences, products and quotients, and what every broadcasting op with Paddle's `axis` shares."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from paddlewheel.backend import kernels
from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ir import Builder, Edge, Graph, Operation
from paddlewheel.native.language import Vector
from paddlewheel.ops.rules import agreed, broadcast_shapes, promoted, same, sum_to
from paddlewheel.schema import MAY_ALIAS, Dynamic, Legacy, Pir, Spec
from paddlewheel.values.nested import TensorArray

Gradients = tuple[torch.Tensor | None, torch.Tensor | None]


def aligned_shapes(x: Sequence[int], y: Sequence[int], axis: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Pad the shorter shape so that it starts at `axis` of the longer one. At -1, the shapes end together."""
    if axis == -1 or len(x) == len(y):
        return tuple(x), tuple(y)
    if len(x) < len(y):
        return aligned_shapes(y, x, axis)[::-1]
    short = list(y)
    while axis + len(short) > len(x) and short and short[-1] == 1:
        short.pop()
    if axis < 0 or axis + len(short) > len(x):
        raise InvalidArgument(f"The shape {list(y)} does not fit into {list(x)} from axis {axis}.")
    return tuple(x), (*short, *[1] * (len(x) - axis - len(short)))


def divisor(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    if y.is_floating_point() or x.is_floating_point() or (y.all() if y.ndim else y):
        return y
    raise InvalidArgument("Integer division by zero: the divisor holds a 0.")


def aligned(x: torch.Tensor, y: torch.Tensor, axis: int) -> tuple[torch.Tensor, torch.Tensor]:
    if axis == -1:
        return x, y
    x_shape, y_shape = aligned_shapes(x.shape, y.shape, axis)
    return x if x.shape == x_shape else x.reshape(x_shape), y if y.shape == y_shape else y.reshape(y_shape)


def broadcasting(x: Spec, y: Spec, *, axis: int = -1) -> Spec:
    return Spec(broadcast_shapes(*aligned_shapes(x.shape, y.shape, axis)), promoted(x, y))


def _reduced(grads: Gradients, x: Sequence[int], y: Sequence[int], axis: int) -> Gradients:
    """Bring gradients that have the result's shape to the shapes of the operands."""
    if x == y:
        return grads
    padded = aligned_shapes(x, y, axis)
    first, second = (
        None if grad is None else sum_to(grad, shape) if len(shape) == len(own) else sum_to(grad, shape).reshape(own)
        for grad, shape, own in zip(grads, padded, (x, y), strict=True)
    )
    return first, second


def aligned_at_ends(b: Builder, operation: Operation) -> None:
    """PIR aligns shapes only at their ends, and wants operands of one type."""
    operands = [b.held(operation, "X"), b.held(operation, "Y")]
    shapes = aligned_shapes(operands[0].spec.shape, operands[1].spec.shape, operation.attributes.get("axis", -1))
    dtype = b.held(operation, "Out").dtype
    if dtype is dtypes.bool_:  # As for a comparison.
        dtype = dtypes.promote(*(each.dtype for each in operands))
    for position, (operand, shape) in enumerate(zip(operands, shapes, strict=True)):
        if len(shape) > operand.ndim:
            operand = b.call("unsqueeze2", operand, axes=list(range(operand.ndim, len(shape))))
        elif len(shape) < operand.ndim:
            operand = b.call("squeeze2", operand, axes=list(range(len(shape), operand.ndim)))
        operands[position] = b.cast(operand, dtype)
    attrs = {**operation.attributes, "axis": -1}
    b.add(operation.type, dict(zip("XY", operands, strict=True)), operation.output_slots, attrs)


BROADCASTING = (aligned_at_ends, Pir(lacks="axis"))


@op(legacy="elementwise_add", pir=BROADCASTING, infer=broadcasting, on_shards=True)
def add(x: torch.Tensor, y: torch.Tensor, *, axis: int = -1) -> torch.Tensor:
    return x.add(y) if axis == -1 else torch.add(*aligned(x, y, axis))


add.fused(Vector.__add__)


@add.gradient
def _(
    x_shape: torch.Size, y_shape: torch.Size, out_grad: torch.Tensor, *, axis: int, wanted: tuple[bool, bool]
) -> tuple[torch.Tensor | None, torch.Tensor | None]:
    return _reduced((out_grad if wanted[0] else None, out_grad if wanted[1] else None), x_shape, y_shape, axis)


def _onnx_operands(g: Graph, x: Edge, y: Edge, axis: int) -> list[Any]:
    dtype, found = dtypes.promote(x.dtype, y.dtype), []
    for edge, shape in zip((x, y), aligned_shapes(x.shape, y.shape, axis), strict=True):
        value = g.cast(edge, dtype)
        if len(shape) != edge.ndim:
            value = g.reshaped(value, [0 if index < edge.ndim else 1 for index in range(len(shape))])
        found.append(value)
    return found


def _onnx_sum(g: Graph, x: Any, y: Any, constant: Any) -> Any:
    """Runtimes merge added constants into a bias, where 1e-8 or 1e8 would be lost. They leave a subtraction alone."""
    peak = 0 if constant is None or constant.dtype.kind != "f" else np.abs(constant).max(initial=0)
    return g.Add(x, y) if peak == 0 or 2**-10 < peak < 2**10 else g.Sub(x, g.Neg(y))


def onnx_broadcasting(build: str | Callable[..., Any]) -> Callable[..., Any]:
    """The rule that gives aligned operands to an ONNX operator, or with their type to a function."""

    def rule(g: Graph, x: Edge, y: Edge, *, axis: int) -> Any:
        operands, dtype = _onnx_operands(g, x, y, axis), dtypes.promote(x.dtype, y.dtype)
        return g.node(build, *operands) if isinstance(build, str) else build(g, *operands, dtype)

    return rule


@add.onnx(exact=True)
def _(g: Graph, x: Edge, y: Edge, *, axis: int) -> Any:
    first, second = _onnx_operands(g, x, y, axis)
    return _onnx_sum(g, first, second, y.content) if x.content is None else _onnx_sum(g, second, first, x.content)


@op(infer=broadcasting)
def add_relu(x: torch.Tensor, y: torch.Tensor, *, axis: int = -1) -> torch.Tensor:
    return torch.add(*aligned(x, y, axis)).relu_()


@add_relu.gradient
def _(
    x_shape: torch.Size,
    y_shape: torch.Size,
    out: torch.Tensor,
    out_grad: torch.Tensor,
    *,
    axis: int,
    wanted: tuple[bool, bool],
) -> tuple[torch.Tensor | None, torch.Tensor | None]:
    grad = kernels.threshold_backward(out_grad, out, 0)
    return _reduced((grad if wanted[0] else None, grad if wanted[1] else None), x_shape, y_shape, axis)


@op(legacy="elementwise_sub", pir=BROADCASTING, infer=broadcasting, on_shards=True)
def subtract(x: torch.Tensor, y: torch.Tensor, *, axis: int = -1) -> torch.Tensor:
    return x.sub(y) if axis == -1 else torch.sub(*aligned(x, y, axis))


subtract.fused(Vector.__sub__)


@subtract.gradient
def _(
    x_shape: torch.Size, y_shape: torch.Size, out_grad: torch.Tensor, *, axis: int, wanted: tuple[bool, bool]
) -> tuple[torch.Tensor | None, torch.Tensor | None]:
    return _reduced((out_grad if wanted[0] else None, -out_grad if wanted[1] else None), x_shape, y_shape, axis)


subtract.onnx(onnx_broadcasting("Sub"), exact=True)


@op(legacy="elementwise_mul", pir=BROADCASTING, infer=broadcasting, on_shards=True)
def multiply(x: torch.Tensor, y: torch.Tensor, *, axis: int = -1) -> torch.Tensor:
    return x.mul(y) if axis == -1 else torch.mul(*aligned(x, y, axis))


multiply.fused(Vector.__mul__)


@multiply.gradient
def _(
    x: torch.Tensor, y: torch.Tensor, out_grad: torch.Tensor, *, axis: int, wanted: tuple[bool, bool]
) -> tuple[torch.Tensor | None, torch.Tensor | None]:
    left, right = aligned(x, y, axis)
    grads = out_grad * right if wanted[0] else None, out_grad * left if wanted[1] else None
    return _reduced(grads, x.shape, y.shape, axis)


multiply.onnx(onnx_broadcasting("Mul"), exact=True)


_TRUNCATING = Pir("trunc_divide", lacks="axis", when=lambda draft: not draft.result.dtype.is_inexact)


@op(
    legacy="elementwise_div",
    pir=[aligned_at_ends, _TRUNCATING, Pir(lacks="axis", casts=True)],
    onnx=onnx_broadcasting("Div"),
    infer=broadcasting,
    on_shards=True,
)
def divide(x: torch.Tensor, y: torch.Tensor, *, axis: int = -1) -> torch.Tensor:
    """Two integer tensors give an integer, cut towards zero, as in Paddle's programs. `/` casts them first."""
    x, y = aligned(x, y, axis)
    if x.is_floating_point() or y.is_floating_point() or x.is_complex() or y.is_complex():
        return x.div(y)
    return torch.div(x, divisor(x, y), rounding_mode="trunc")


divide.fused(Vector.__truediv__)


@divide.gradient
def _(
    x_shape: torch.Size,
    y: torch.Tensor,
    out: torch.Tensor,
    out_grad: torch.Tensor,
    *,
    axis: int,
    wanted: tuple[bool, bool],
) -> tuple[torch.Tensor | None, torch.Tensor | None]:
    grad = out_grad / y.reshape(aligned_shapes(x_shape, y.shape, axis)[1])
    return _reduced((grad if wanted[0] else None, -grad * out if wanted[1] else None), x_shape, y.shape, axis)


def _add(first: Any, second: Any) -> Any:
    if first is None or second is None:
        return second if first is None else first
    if isinstance(first, TensorArray):
        return TensorArray(_add(*pair) for pair in itertools.zip_longest(first, second))
    return first + second


@op(legacy="sum", pir=True, onnx=lambda g, x: functools.reduce(g.Add, x), aliasing=MAY_ALIAS)
def add_n(x: list[torch.Tensor]) -> torch.Tensor:
    """Also sums gradients, among which are tensor arrays and the None of a branch that was not taken."""
    total = x[0]
    for each in x[1:]:
        total = _add(total, each)
    return total


@add_n.infer
def _(x: list[Spec]) -> Spec:
    for other in x[1:]:
        if x[0].kind is dtypes.Kind.LOD_TENSOR and other.ndim == x[0].ndim:
            for sizes in zip(x[0].shape, other.shape, strict=True):
                agreed(*sizes, "The sizes of tensors to be summed")
    return x[0]


@add_n.gradient
def _(x_shape: list[torch.Size], out_grad: torch.Tensor) -> list[torch.Tensor]:
    return [out_grad.sum_to_size(shape) for shape in x_shape]


@op(
    legacy=Legacy("scale", scale=Dynamic("scale", tensor="ScaleTensor")),
    pir=Pir(operands="x scale"),
    infer=same,
    on_shards=True,
)
def scale(x: torch.Tensor, *, scale: float = 1.0, bias: float = 0.0, bias_after_scale: bool = True) -> torch.Tensor:
    """The result keeps the type of `x`, so for integers the factor and the bias are first cut to whole numbers."""
    if not (x.is_floating_point() or x.is_complex()):
        scale, bias = (bool(scale), bool(bias)) if x.dtype is torch.bool else (int(scale), int(bias))
        return (x * scale + bias if bias_after_scale else (x + bias) * scale).to(x.dtype)
    if not bias:
        return x * scale
    if scale == 1:
        return x + bias
    return (x * scale).add_(bias) if bias_after_scale else (x + bias).mul_(scale)


@scale.fused
def _(x: Vector, *, scale: float, bias: float, bias_after_scale: bool) -> Vector:
    return x * scale if not bias else x * scale + bias if bias_after_scale else (x + bias) * scale


@scale.gradient
def _(out_grad: torch.Tensor, *, scale: float) -> torch.Tensor:
    return out_grad if scale == 1 else out_grad * scale


@scale.onnx(dynamic="scale", exact=True)
def _(g: Graph, x: Edge, *, scale: Any, bias: float, bias_after_scale: bool) -> Any:
    steps = [("Mul", scale)] * (scale != 1) + [("Add", bias)] * (bias != 0)
    value: Any = x
    for type_, operand in steps if bias_after_scale else steps[::-1]:
        term = g.number(operand, x)
        value = g.Mul(value, term) if type_ == "Mul" else _onnx_sum(g, value, term, term.content)
    return value


@op(legacy="minus", infer=same)
def minus(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return x - y
