"""Arithmetic and products with sparse tensors."""

from __future__ import annotations

import math
from typing import Any

import paddle
from paddle.sparse.creation import SparseTensor, added_into, from_dense, ravel, unravel
from paddle.sparse.unary import by_elements, checked, rebuilt
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.values.tensor import Tensor

__all__ = [
    "add", "addmm", "divide", "is_same_shape", "mask_as", "masked_matmul", "matmul", "multiply", "mv", "subtract",
]  # fmt: skip


def is_same_shape(x: Tensor, y: Tensor) -> bool:
    """Whether two tensors, dense or sparse, have one shape."""
    return x.shape == y.shape


def _operands(x: Any, y: Any) -> tuple[SparseTensor, SparseTensor]:
    if not is_same_shape(checked(x), checked(y, "y")):
        raise InvalidArgument(f"Sparse operands must have one shape, but theirs are {x.shape} and {y.shape}.")
    return x, y.to_sparse_coo(x.sparse_dim())


def add(x: SparseTensor, y: Tensor, name: str | None = None) -> SparseTensor:
    """`x + y`. A dense `y` is a bias that is added to the values that are kept."""
    if not isinstance(y, SparseTensor):
        x = checked(x)
        return x._with(x.values() + y)
    x, y = _operands(x, y)
    indices = paddle.concat([x._indices, y._indices.astype(x._indices.dtype)], 1)
    return rebuilt(x, indices, paddle.concat([x.values(), y.values()]), x.shape)


def subtract(x: SparseTensor, y: Tensor, name: str | None = None) -> SparseTensor:
    """`x - y`."""
    return add(x, y._with(-y.values()) if isinstance(y, SparseTensor) else -y)


def multiply(x: SparseTensor, y: SparseTensor | float, name: str | None = None) -> SparseTensor:
    """`x * y`, element by element."""
    if isinstance(y, int | float):
        return checked(x)._with(checked(x).values() * y)
    x, y = map(checked, _operands(x, y))
    shared = x._keys().isin(y._keys())
    return rebuilt(x, x._indices[:, shared], x.values().multiply(x._read(y))[shared], x.shape)


def divide(x: SparseTensor, y: SparseTensor | float, name: str | None = None) -> SparseTensor:
    """`x / y`, element by element. Where two sparse tensors are both 0 the result is NaN, and so it is full."""
    if isinstance(y, int | float):
        return checked(x)._with(checked(x).values() / y)
    x, y = _operands(x, y)
    everywhere = unravel(paddle.arange(math.prod(x.shape)).to(x.place), x.shape)
    return rebuilt(x, everywhere, (x.coalesce().to_dense() / y.coalesce().to_dense()).flatten(), x.shape)


def mask_as(x: Tensor, mask: SparseTensor, name: str | None = None) -> SparseTensor:
    """The elements of the dense `x` at the places that `mask` keeps."""
    if not is_same_shape(x, checked(mask, "mask")):
        raise InvalidArgument(f"`x` and `mask` must have one shape, but theirs are {x.shape} and {mask.shape}.")
    mask = checked(mask)
    return mask._with(mask._read(x))


def _rows_at(matrices: Tensor, indices: Tensor, axis: int) -> Tensor:
    """For each column of `indices`, the row that its coordinate `axis` names, from the matrix of its batch."""
    return matrices.gather_nd(paddle.concat([indices[:-2], indices[axis].unsqueeze(0)]).t())


def _check_product(x: Tensor, y: Tensor) -> None:
    if min(x.ndim, y.ndim) < 2 or x.shape[:-2] != y.shape[:-2] or x.shape[-1] != y.shape[-2]:
        raise InvalidArgument(f"Matrices of the shapes {x.shape} and {y.shape} cannot be multiplied.")


def matmul(x: SparseTensor, y: Tensor, name: str | None = None) -> Tensor:
    """The matrix product, which is sparse if `y` is. In that case it is computed with the dense form of `y`."""
    x = by_elements(x)
    _check_product(x, y)
    if isinstance(y, SparseTensor):
        product = from_dense(matmul(x, y.coalesce().to_dense()), x.ndim)
        return product.to_sparse_csr() if x.is_sparse_csr() else product
    terms = x.values().unsqueeze(1).multiply(_rows_at(y, x._indices, -1))
    rows = added_into(math.prod(x.shape[:-1]), ravel(x._indices[:-1], x.shape), terms)
    return rows.reshape([*x.shape[:-1], y.shape[-1]])


def masked_matmul(x: Tensor, y: Tensor, mask: SparseTensor, name: str | None = None) -> SparseTensor:
    """The product of two dense matrices, computed only at the places that `mask` keeps."""
    _check_product(x, y)
    mask = by_elements(mask, "mask")
    return mask._with(_rows_at(x, mask._indices, -2).multiply(_rows_at(y.mT, mask._indices, -1)).sum(1))


def mv(x: SparseTensor, vec: Tensor, name: str | None = None) -> Tensor:
    """A sparse matrix times a dense vector."""
    return matmul(x, vec.unsqueeze(1)).squeeze(1)


def addmm(
    input: Tensor, x: SparseTensor, y: Tensor, beta: float = 1.0, alpha: float = 1.0, name: str | None = None
) -> Tensor:
    """`beta * input + alpha * (x @ y)`, where `input` and `y` are both dense or both sparse."""
    return input * beta + matmul(x, y) * alpha
