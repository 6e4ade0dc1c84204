"""Element-wise arithmetic and logic, reductions and matrix products."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import paddle
from paddle._core.checks import BOOLS, FLOATS, NUMBERS, REAL, TENSOR, VALUES, Rule, instance, list_of
from paddle._core.dialect import one
from paddle._core.fluid_calls import layer
from paddle._core.signatures import named
from paddle.nn import clip
from paddle.tensor import old_arithmetic
from paddlewheel.core.nests import as_list
from paddlewheel.dispatch import mode
from paddlewheel.dispatch.op_types import activated
from paddlewheel.ir import Variable
from paddlewheel.ops.creation import copies
from paddlewheel.ops.linalg import matmul as products
from paddlewheel.ops.math import arithmetic, elementwise, reduction, unary
from paddlewheel.ops.nn import features, normalization
from paddlewheel.values.tensor import Tensor

__all__ = [
    "addcmul", "addmm", "allclose", "bmm", "clip_by_norm", "cos_sim", "cross", "dist", "dot", "elementwise_add",
    "elementwise_div", "elementwise_equal", "elementwise_floordiv", "elementwise_max", "elementwise_min",
    "elementwise_mod", "elementwise_mul", "elementwise_pow", "elementwise_sub", "fsp_matrix", "kron", "l2_normalize",
    "logical_and", "logical_not", "logical_or", "logical_xor", "logsumexp", "matmul", "mean", "mul", "reduce_all",
    "reduce_any", "reduce_max", "reduce_mean", "reduce_min", "reduce_prod", "reduce_sum", "sum", "sums", "trace",
]  # fmt: skip

Axes = int | Sequence[int] | None


def into(out: Tensor | None, result: Tensor) -> Tensor:
    return result if out is None else copies.assign(result, out=out)


def _elementwise(op: Any, what: str, by_release: Any = None) -> Callable[..., Tensor]:
    call = op if by_release is None else functools.partial(by_release, in_fluid=True)

    def function(x: Tensor, y: Tensor, axis: int = -1, act: str | None = None, name: str | None = None) -> Tensor:
        if act is None:
            return call(x, y, axis=axis, name=name)
        with mode.named(op.types[0], name):
            return activated(call(x, y, axis=axis), act)

    doc = (
        f"The {what} of each pair of elements. The shorter shape starts at `axis` of the longer; at -1 they end alike."
    )
    return layer(x=NUMBERS, y=NUMBERS)(named(function, op.types[0], doc))


elementwise_add = _elementwise(arithmetic.add, "sum")
elementwise_sub = _elementwise(arithmetic.subtract, "difference")
elementwise_mul = _elementwise(arithmetic.multiply, "product")
elementwise_div = _elementwise(arithmetic.divide, "quotient")
elementwise_max = _elementwise(elementwise.maximum, "larger")
elementwise_min = _elementwise(elementwise.minimum, "smaller")
elementwise_pow = _elementwise(elementwise.elementwise_pow, "power")
elementwise_mod = _elementwise(elementwise.remainder, "remainder", old_arithmetic.remainder)
elementwise_floordiv = _elementwise(elementwise.floor_divide, "whole quotient", old_arithmetic.floor_divide)


def _logical(op: Any) -> Callable[..., Tensor]:
    def function(x: Tensor, y: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
        return op(x, y, out=out, name=name)

    return layer(x=BOOLS, y=BOOLS, out=TENSOR)(named(function, op.name, f"Apply {op.name} to each pair of elements."))


logical_and, logical_or, logical_xor = map(
    _logical, (elementwise.logical_and, elementwise.logical_or, elementwise.logical_xor)
)


@layer(x=BOOLS, out=TENSOR)
def logical_not(x: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """Negate each element."""
    return unary.logical_not(x, out=out, name=name)


@layer(x=VALUES, y=VALUES)
def elementwise_equal(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Whether each pair of elements is equal."""
    return elementwise.equal(x, y, name=name)


@layer(input=FLOATS, other=FLOATS, rtol=REAL, atol=REAL, equal_nan=instance("a bool", bool))
def allclose(
    input: Tensor,
    other: Tensor,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = False,
    name: str | None = None,
) -> Tensor:
    """Whether every element is within `atol + rtol · |other|` of its partner."""
    return one(elementwise.allclose(input, other, rtol=rtol, atol=atol, equal_nan=equal_nan, name=name))


def _reducing(op: Any, accepted: Rule = NUMBERS) -> Callable[..., Tensor]:
    def function(input: Tensor, dim: Axes = None, keep_dim: bool = False, name: str | None = None) -> Tensor:
        with mode.named(op.types[0], name):
            out = op(input, axis=() if dim is None else dim, keepdim=keep_dim)
        if isinstance(out, Variable) and out.op is not None and out.op.attributes.get("reduce_all") and input.ndim:
            out.op.attributes["dim"] = [0]  # It means nothing beside `reduce_all`, but 1.8 refuses an empty list.
        return one(out)

    doc = f"Reduce the axes in `dim`, or all, by {op.name}. A single number has the shape [1]."
    return layer(input=accepted)(named(function, op.types[0], doc))


reduce_sum, reduce_mean, reduce_prod = map(_reducing, (reduction.sum, reduction.mean, reduction.prod))
reduce_max, reduce_min = map(_reducing, (reduction.max, reduction.min))
reduce_all, reduce_any = _reducing(reduction.all, BOOLS), _reducing(reduction.any, BOOLS)


@layer(x=FLOATS)
def mean(x: Tensor, name: str | None = None) -> Tensor:
    """The mean of all elements, with the shape [1]."""
    return one(reduction.mean_all(x, name=name))


@layer(x=FLOATS)
def logsumexp(
    x: Tensor, dim: Axes = None, keepdim: bool = False, out: Tensor | None = None, name: str | None = None
) -> Tensor:
    """The logarithm of the sum of the exponentials."""
    return into(out, one(reduction.logsumexp(x, axis=() if dim is None else dim, keepdim=keepdim, name=name)))


@layer(x=NUMBERS | list_of(NUMBERS))
def sum(x: Tensor | Sequence[Tensor]) -> Tensor:
    """Add tensors of one shape."""
    return arithmetic.add_n(as_list(x))


@layer(input=NUMBERS | list_of(NUMBERS), out=NUMBERS)
def sums(input: Tensor | Sequence[Tensor], out: Tensor | None = None) -> Tensor:
    """Add tensors of one shape."""
    return arithmetic.add_n(as_list(input), out=out)


@layer(x=FLOATS, y=FLOATS)
def matmul(
    x: Tensor,
    y: Tensor,
    transpose_x: bool = False,
    transpose_y: bool = False,
    alpha: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """The product of two matrices, or of stacks of them, times `alpha`."""
    return one(products.legacy_matmul(x, y, transpose_x=transpose_x, transpose_y=transpose_y, alpha=alpha, name=name))


@layer(x=FLOATS, y=FLOATS)
def mul(x: Tensor, y: Tensor, x_num_col_dims: int = 1, y_num_col_dims: int = 1, name: str | None = None) -> Tensor:
    """The matrix product, with that many leading axes of each operand as its rows."""
    return products.mul(x, y, x_num_col_dims=x_num_col_dims, y_num_col_dims=y_num_col_dims, name=name)


@layer(x=FLOATS, y=FLOATS)
def bmm(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The products of two stacks of matrices."""
    return paddle.bmm(x, y, name=name)


@layer(x=NUMBERS, y=NUMBERS)
def dot(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The inner product along the last axis, which keeps the size 1."""
    return reduction.sum(arithmetic.multiply(x, y), axis=[-1], keepdim=True, name=name)


@layer(input=FLOATS, x=FLOATS, y=FLOATS)
def addmm(
    input: Tensor, x: Tensor, y: Tensor, alpha: float = 1.0, beta: float = 1.0, name: str | None = None
) -> Tensor:
    """`alpha · x @ y + beta · input`."""
    return paddle.addmm(input, x, y, alpha=alpha, beta=beta, name=name)


@layer(input=NUMBERS, tensor1=NUMBERS, tensor2=NUMBERS)
def addcmul(
    input: Tensor,
    tensor1: Tensor,
    tensor2: Tensor,
    value: float = 1.0,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`input + value · tensor1 · tensor2`."""
    return arithmetic.add(
        input, arithmetic.scale(arithmetic.multiply(tensor1, tensor2), scale=value), out=out, name=name
    )


@layer(x=FLOATS, y=FLOATS, p=REAL)
def dist(x: Tensor, y: Tensor, p: float = 2) -> Tensor:
    """The `p`-norm of `x - y`."""
    return one(paddle.dist(x, y, p))


@layer(input=NUMBERS, other=NUMBERS)
def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """The cross product along `dim`, or along the first axis of size 3."""
    return paddle.cross(input, other) if dim is None else paddle.cross(input, other, dim)


@layer(x=NUMBERS, y=NUMBERS)
def kron(x: Tensor, y: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """The Kronecker product."""
    return into(out, paddle.kron(x, y, name=name))


@layer(input=NUMBERS)
def trace(
    input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1, out: Tensor | None = None, name: str | None = None
) -> Tensor:
    """The sum of a diagonal of the planes that two axes span."""
    return into(out, one(paddle.trace(input, offset, dim1, dim2, name=name)))


@layer(x=FLOATS)
def l2_normalize(x: Tensor, axis: int, epsilon: float = 1e-12, name: str | None = None) -> Tensor:
    """Divide by the length along an axis."""
    axis = 0 if x.ndim == 1 else 1 if axis is None else axis
    return normalization.l2_normalize(x, axis=axis, epsilon=epsilon, name=name)[0]


clip_by_norm = layer(x=FLOATS, max_norm=REAL)(clip.clip_by_norm)


@layer(X=FLOATS, Y=FLOATS)
def cos_sim(X: Tensor, Y: Tensor) -> Tensor:
    """The cosine between each row of `X` and its row of `Y`, or the one row of `Y`."""
    return features.cos_sim(X, Y)[0]


@layer(x=FLOATS, y=FLOATS)
def fsp_matrix(x: Tensor, y: Tensor) -> Tensor:
    """The mean product of each channel of `x` with each of `y`, as distillation compares layers."""
    return features.fsp(x, y)
