"""Products of vectors and matrices, and diagonals."""

from __future__ import annotations

import functools
import string
from collections.abc import Sequence
from typing import Any

from paddle._core import dialect
from paddle._core.dialect import scalar
from paddle._core.public import public
from paddle.tensor._operands import cast, from_front, pair, tensor_argument
from paddle.tensor.inplace import in_place, update
from paddlewheel.core import dtypes
from paddlewheel.core.errors import BadAxis, InvalidArgument
from paddlewheel.ops import rules
from paddlewheel.ops.linalg import matmul as matmul_ops, products
from paddlewheel.ops.math import arithmetic, reduction, unary
from paddlewheel.ops.shape import layout
from paddlewheel.values.tensor import Tensor

__all__ = [
    "addmm", "addmm_", "baddbmm", "baddbmm_", "bmm", "cartesian_prod", "combinations", "cross", "diagonal", "dot",
    "einsum", "ger", "inner", "kron", "matmul", "matrix_transpose", "mm", "mv", "outer", "t", "t_", "tensordot",
    "trace", "vander", "vecdot",
]  # fmt: skip


def matmul(
    x: Tensor,
    y: Tensor,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The matrix product over the last two axes; the others broadcast. A vector is never transposed."""
    return scalar(matmul_ops.matmul.entry(x, y, transpose_x=transpose_x, transpose_y=transpose_y, name=name, out=out))


def mm(input: Tensor, mat2: Tensor, name: str | None = None) -> Tensor:
    """`matmul` under another name, batches and vectors included."""
    return matmul(input, mat2, name=name)


def bmm(x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The products of two equally long batches of matrices."""
    return matmul_ops.bmm(x, y, name=name, out=out)


def mv(x: Tensor, vec: Tensor, name: str | None = None) -> Tensor:
    """A matrix times a vector."""
    return matmul_ops.mv(x, vec, name=name)


@public(aliases={"tensor": "y"})
def dot(x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The dot product of two vectors, or of each pair of rows of two matrices."""
    return scalar(matmul_ops.dot(x, y, name=name, out=out))


def vecdot(x: Tensor, y: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    """The sum of `conj(x) * y` along `axis`."""
    x, y = pair(x, y)
    return reduction.sum((unary.conj(x) if x.dtype.is_complex else x).multiply(y), axis=axis, name=name)


def addmm(
    input: Tensor, x: Tensor, y: Tensor, beta: float = 1.0, alpha: float = 1.0, name: str | None = None
) -> Tensor:
    """`beta * input + alpha * (x @ y)` for matrices."""
    return matmul_ops.addmm(input, x, y, beta=beta, alpha=alpha, name=name)


def baddbmm(
    input: Tensor, x: Tensor, y: Tensor, beta: float = 1.0, alpha: float = 1.0, name: str | None = None
) -> Tensor:
    """`beta * input + alpha * (x @ y)` for batches of matrices."""
    return arithmetic.add(input * beta, matmul_ops.bmm(x, y) * alpha, name=name)


def inner(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The dot product of each row of `x` with each row of `y`. A 0-d operand just multiplies."""
    if not x.ndim or not y.ndim:
        return arithmetic.multiply(*pair(x, y), name=name)
    first, second = "abcdefghijkl"[: x.ndim - 1], "mnopqrstuvwx"[: y.ndim - 1]
    if x.shape[-1] != y.shape[-1] and -1 not in (x.shape[-1], y.shape[-1]):
        raise InvalidArgument(f"The last axes must be equally long, but the shapes are {x.shape} and {y.shape}.")
    return scalar(products.einsum(list(pair(x, y)), equation=f"{first}z,{second}z->{first}{second}", name=name))


@public(aliases={"vec2": "y"})
def outer(x: Tensor, y: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The matrix of the products of each element of `x` with each of `y`."""
    column, row = layout.reshape(x, shape=[-1, 1]), layout.reshape(y, shape=[1, -1])
    return arithmetic.multiply(*pair(column, row), name=name, out=out)


def kron(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The Kronecker product: a copy of `y` for each element of `x`, scaled by it."""
    return products.kron(x, y, name=name)


def cross(x: Tensor, y: Tensor, axis: int | None = 9, name: str | None = None) -> Tensor:
    """The cross product along `axis`. The default, 9, stands for the first axis of size 3."""
    return products.cross(*pair(x, y), axis=9 if axis is None else axis, name=name)


def _contraction(operands: Sequence[Tensor], equation: str, name: str | None = None) -> Tensor:
    """Paddle's op knows only small letters."""
    if not equation.islower():
        letters = dict.fromkeys(filter(str.isalpha, equation))
        equation = equation.translate(dict(zip(map(ord, letters), string.ascii_letters, strict=False)))
    return products.einsum(list(operands), equation=equation, name=name)


@public(method=False)
def einsum(equation: str, *operands: Tensor) -> Tensor:
    """Multiply and sum as an equation in Einstein's notation says. Operands are contracted from left to right."""
    if len(operands) == 1 and isinstance(operands[0], list | tuple):
        operands = tuple(operands[0])
    terms, result = products.einsum_labels(equation, [tensor_argument(each, "operands").ndim for each in operands])
    if terms == [result] and dialect.current.strides and type(operands[0]) is Tensor and operands[0].is_contiguous():
        return operands[0][...]
    dtype = functools.reduce(dtypes.promote, (each.dtype for each in operands))
    tensors = [cast(each, dtype) for each in operands]
    while len(tensors) > 2:  # The op of Paddle's programs takes two at most.
        kept = "".join(label for label in dict.fromkeys(terms[0] + terms[1]) if label in result + "".join(terms[2:]))
        tensors[:2] = [_contraction(tensors[:2], f"{terms[0]},{terms[1]}->{kept}")]
        terms[:2] = [kept]
    return scalar(_contraction(tensors, f"{','.join(terms)}->{result}"))


def t(input: Tensor, name: str | None = None) -> Tensor:
    """The transpose of a matrix. A vector or a 0-d tensor comes back as it is."""
    if tensor_argument(input, "input").ndim > 2:
        raise InvalidArgument(f"`input` must have at most 2 axes, but has {input.ndim}.", hint="Use paddle.transpose.")
    return layout.transpose(input, perm=[1, 0], name=name) if input.ndim == 2 else input


def matrix_transpose(x: Tensor, name: str | None = None) -> Tensor:
    """Exchange the last two axes."""
    if tensor_argument(x).ndim < 2:
        raise InvalidArgument(f"`x` must have at least 2 axes, but its shape is {list(x.shape)}.")
    return layout.transpose(x, perm=[*range(x.ndim - 2), x.ndim - 1, x.ndim - 2], name=name)


@public(aliases={"dim1": "axis1", "dim2": "axis2"})
def diagonal(x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None) -> Tensor:
    """The diagonals of the matrices that two axes span, as a new last axis. In eager mode it is a view."""
    return products.diagonal(x, offset=offset, axis1=axis1, axis2=axis2, name=name)


def trace(x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None) -> Tensor:
    """The sum of each `diagonal`."""
    return scalar(products.trace(x, offset=offset, axis1=from_front(axis1, x), axis2=from_front(axis2, x), name=name))


def vander(x: Tensor, n: int | None = None, increasing: bool = False, name: str | None = None) -> Tensor:
    """The matrix whose columns are the first `n` powers of the vector `x`, the highest first unless `increasing`."""
    return products.vander(x, n=n, increasing=increasing, name=name)


def combinations(x: Tensor, r: int = 2, with_replacement: bool = False, name: str | None = None) -> Tensor:
    """Each way to choose `r` elements of the vector `x`, as one row."""
    return products.combinations(x, r=r, with_replacement=with_replacement, name=name)


def cartesian_prod(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Each way to choose one element from each vector, as one row."""
    return products.cartesian_prod(x, name=name)


ger = outer
addmm_, baddbmm_ = in_place(addmm, reshapes=True), in_place(baddbmm, reshapes=True)


def t_(input: Tensor, name: str | None = None) -> Tensor:
    """`t`, with the result written into `input`, which is returned."""
    return update(input, lambda x: t(x, name), "t_", reshapes=True)


def _contracted(x: Tensor, y: Tensor, axes: Any) -> list[list[int]]:
    axes = axes.tolist() if hasattr(axes, "tolist") else axes
    if isinstance(axes, int):
        if not 0 <= axes <= min(x.ndim, y.ndim):
            raise BadAxis(f"`axes` must be from 0 to {min(x.ndim, y.ndim)}, but it is {axes}.")
        return [list(range(x.ndim - axes, x.ndim)), list(range(axes))]
    lists = [axes] if not axes or isinstance(axes[0], int) else [[int(axis) for axis in each] for each in axes[:2]]
    first, second = lists[0], lists[-1]
    return [[*first, *second[len(first) :]], [*second, *first[len(second) :]]]


def tensordot(x: Tensor, y: Tensor, axes: Any = 2, name: str | None = None) -> Tensor:
    """Multiply and sum over pairs of axes, in which a size of 1 broadcasts.

    A number pairs that many last axes of `x` with the first of `y`. One list names the axes of both, and two lists
    those of each; the shorter is continued from the longer.
    """
    labels = list(string.ascii_lowercase[: x.ndim]), list(string.ascii_uppercase[: y.ndim])
    for own, other in zip(*_contracted(x, y, axes), strict=True):
        labels[1][rules.as_axis(other, y.ndim)] = labels[0][rules.as_axis(own, x.ndim)]
    first, second = map("".join, labels)
    result = "".join(label for label in first + second if (first + second).count(label) == 1)
    return scalar(_contraction(pair(x, y), f"{first},{second}->{result}", name))
