"""The sparse tensor, and the ways to make one."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from typing import Any

import paddle
from paddlewheel.core.dtypes import DType, DTypeLike
from paddlewheel.core.errors import InvalidArgument, PreconditionNotMet, WrongType, of_type
from paddlewheel.values.tensor import Tensor

__all__ = ["sparse_coo_tensor", "sparse_csr_tensor"]


def ravel(indices: Tensor, shape: Sequence[int]) -> Tensor:
    """One number for each column of `indices`, in row-major order."""
    strides = [math.prod(shape[axis + 1 : len(indices)]) for axis in range(len(indices))]
    return (indices.astype("int64") * paddle.to_tensor(strides, "int64", indices.place).unsqueeze(1)).sum(0)


def unravel(keys: Tensor, shape: Sequence[int]) -> Tensor:
    return paddle.stack([keys // math.prod(shape[axis + 1 :]) % size for axis, size in enumerate(shape)])


def added_into(count: int, places: Tensor, rows: Tensor) -> Tensor:
    return paddle.zeros([count, *rows.shape[1:]], rows.dtype).to(rows.place).index_add(places, 0, rows)


class SparseTensor(Tensor):
    """A tensor that keeps only some elements: the coordinates of each as a column, and its value.

    Both layouts are held that way; compressed rows are computed when asked for. Gradients flow through the values.
    """

    def __init__(self, indices: Tensor, values: Tensor, shape: Sequence[int], compressed: bool = False) -> None:
        self._indices, self._values, self._shape, self._compressed = indices, values, list(shape), compressed

    @property
    def _torch(self) -> Any:  # type: ignore[override]
        raise WrongType("This operation takes dense tensors.", hint="Use paddle.sparse, or call to_dense() first.")

    @property
    def shape(self) -> list[int]:
        return list(self._shape)

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def dtype(self) -> DType:
        return self._values.dtype

    @property
    def place(self) -> Any:
        return self._values.place

    @property
    def stop_gradient(self) -> bool:
        return self._values.stop_gradient

    @stop_gradient.setter
    def stop_gradient(self, stop: bool) -> None:
        self._values.stop_gradient = stop
        if not stop:
            self.retain_grads()

    @property
    def grad(self) -> SparseTensor | None:
        return None if self._values.grad is None else self._with(self._values.grad)

    def retain_grads(self) -> None:
        self._values.retain_grads()

    def backward(self, grad_tensor: Tensor | None = None, retain_graph: bool = False) -> None:
        self._values.backward(None if grad_tensor is None else self._read(grad_tensor), retain_graph)

    def _with(self, values: Tensor) -> SparseTensor:
        return SparseTensor(self._indices, values, self._shape, self._compressed)

    def _keys(self) -> Tensor:
        return ravel(self._indices, self._shape)

    def _read(self, other: Tensor) -> Tensor:
        """The elements of another tensor, dense or sparse, at the places that this one keeps."""
        if not isinstance(other, SparseTensor):
            return other.gather_nd(self._indices.t())
        other = other.coalesce()
        known = paddle.concat([other._keys(), paddle.full([1], math.prod(self._shape), "int64").to(self.place)])
        found = paddle.searchsorted(known, wanted := self._keys())
        padded = paddle.concat([other._values, other._values.new_zeros([1, *other._values.shape[1:]])])
        return padded.gather(paddle.where(known.gather(found) == wanted, found, other.nnz()))

    def _require(self, compressed: bool, what: str) -> None:
        if self._compressed != compressed:
            raise PreconditionNotMet(f"Only a {'CSR' if compressed else 'COO'} tensor has `{what}`.")

    def values(self) -> Tensor:
        return self._values

    def indices(self) -> Tensor:
        self._require(False, "indices")
        return self._indices

    def cols(self) -> Tensor:
        self._require(True, "cols")
        return self._indices[-1]

    def crows(self) -> Tensor:
        """Where each row starts, and then the total, for each matrix in turn."""
        self._require(True, "crows")
        counts = ravel(self._indices[:-1], self._shape).bincount(minlength=math.prod(self._shape[:-1]))
        ends = counts.reshape([-1, self._shape[-2]]).cumsum(1)
        return paddle.concat([paddle.zeros_like(ends[:, :1]), ends], 1).flatten().astype(self._indices.dtype)

    def nnz(self) -> int:
        return len(self._values)

    def sparse_dim(self) -> int:
        return len(self._indices)

    def dense_dim(self) -> int:
        return self._values.ndim - 1

    def is_dense(self) -> bool:
        return False

    def is_sparse(self) -> bool:
        return True

    def is_sparse_coo(self) -> bool:
        return not self._compressed

    def is_sparse_csr(self) -> bool:
        return self._compressed

    def is_coalesced(self) -> bool:
        return bool((self._keys().diff() > 0).all())

    def coalesce(self, name: str | None = None) -> SparseTensor:
        """The same tensor with its places in order, and the values of a repeated place added up."""
        if self.is_coalesced():
            return self
        keys, places = paddle.unique(self._keys(), return_inverse=True)
        indices = unravel(keys, self._shape[: self.sparse_dim()]).astype(self._indices.dtype)
        return SparseTensor(indices, added_into(len(keys), places, self._values), self._shape, self._compressed)

    def to_dense(self) -> Tensor:
        """As in Paddle, the last value of a repeated place stays. To add them up, call `coalesce` first."""
        blank = self._values.new_zeros([math.prod(self._shape[: self.sparse_dim()]), *self._values.shape[1:]])
        return blank.scatter(self._keys(), self._values).reshape(self._shape)

    def to_sparse_coo(self, sparse_dim: int) -> SparseTensor:
        if sparse_dim != self.sparse_dim():
            return from_dense(self.coalesce().to_dense(), sparse_dim)
        return SparseTensor(self._indices, self._values, self._shape)

    def to_sparse_csr(self) -> SparseTensor:
        if self.ndim not in (2, 3):
            raise InvalidArgument(f"Compressed rows are for 2 or 3 axes, but the shape is {self._shape}.")
        ordered = self.to_sparse_coo(self.ndim).coalesce()
        return SparseTensor(ordered._indices, ordered._values, self._shape, compressed=True)

    def numpy(self, set_to_1d: bool = True) -> Any:
        return self.to_dense().numpy(set_to_1d)

    def detach(self) -> SparseTensor:
        return self._with(self._values.detach())

    def clone(self) -> SparseTensor:
        return self._with(self._values.clone())

    def copy_(self, src: Any, blocking: bool = True, non_blocking: bool = False) -> SparseTensor:
        """Take over the places and the values of another sparse tensor."""
        of_type(src, SparseTensor, "a sparse tensor", "src")
        vars(self).update(vars(src.detach().clone()))
        return self

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    def __deepcopy__(self, memo: dict[int, Any]) -> SparseTensor:
        return SparseTensor(*copy.deepcopy((self._indices, self._values), memo), self._shape, self._compressed)

    def astype(self, dtype: DTypeLike) -> SparseTensor:
        return self._with(self._values.astype(dtype))

    def __add__(self, other: Any) -> Tensor:
        return paddle.sparse.add(self, other)

    def __sub__(self, other: Any) -> Tensor:  # type: ignore[override]
        return paddle.sparse.subtract(self, other)

    def __mul__(self, other: Any) -> Tensor:  # type: ignore[override]
        return paddle.sparse.multiply(self, other)

    def __truediv__(self, other: Any) -> Tensor:  # type: ignore[override]
        return paddle.sparse.divide(self, other)

    def __repr__(self) -> str:
        parts = {"crows": self.crows(), "cols": self.cols()} if self._compressed else {"indices": self._indices}
        lines = "".join(f",\n       {key}={each.tolist()}" for key, each in {**parts, "values": self._values}.items())
        head = f"shape={self._shape}, dtype={self.dtype}, place={self.place}, stop_gradient={self.stop_gradient}"
        return f"Tensor({head}{lines})"

    __str__ = __repr__


def from_dense(x: Tensor, sparse_dim: int) -> SparseTensor:
    if not 1 <= sparse_dim <= x.ndim:
        raise InvalidArgument(f"`sparse_dim` must be from 1 to {x.ndim}, but it is {sparse_dim}.")
    places = x.astype("bool").unsqueeze(-1).any(list(range(sparse_dim, x.ndim + 1))).nonzero()
    return SparseTensor(places.t(), x.gather_nd(places), x.shape)


def _index_tensor(indices: Any, place: Any, name: str) -> Tensor:
    tensor = paddle.to_tensor(indices, place=place)
    if not tensor.dtype.is_integer and 0 not in tensor.shape:
        raise WrongType(f"`{name}` must hold integers, but its type is {tensor.dtype.label}.")
    return tensor if tensor.dtype.is_integer else tensor.astype("int64")


def sparse_coo_tensor(
    indices: Any,
    values: Any,
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    place: Any = None,
    stop_gradient: bool = True,
) -> SparseTensor:
    """A tensor with `values[i]` at the coordinates `indices[:, i]`, by default just large enough for them."""
    indices = _index_tensor(indices, place, "indices")
    attached = isinstance(values, Tensor) and not values.stop_gradient and not stop_gradient
    values = values._converted(indices.place, dtype).clone() if attached else paddle.to_tensor(values, dtype, place)
    if indices.ndim != 2 or values.shape[:1] != indices.shape[1:]:
        raise InvalidArgument(
            f"Expected a column of `indices` for each value, but the shapes are {indices.shape} and {values.shape}."
        )
    least = (indices.max(1) + 1).tolist() if len(values) else [0] * len(indices)
    shape = [*least, *values.shape[1:]] if shape is None else list(shape)
    fits = len(shape) >= len(least) and all(size >= needed for size, needed in zip(shape, least, strict=False))
    if not fits or shape[len(least) :] != values.shape[1:] or (indices < 0).any():
        raise InvalidArgument(
            f"The shape {shape} does not hold these indices and values, which need {least + values.shape[1:]}."
        )
    made = SparseTensor(indices, values, shape)
    made.stop_gradient = stop_gradient
    return made


def sparse_csr_tensor(
    crows: Any,
    cols: Any,
    values: Any,
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    place: Any = None,
    stop_gradient: bool = True,
) -> SparseTensor:
    """A matrix, or a batch, whose row `i` has the columns and values from `crows[i]` up to `crows[i + 1]`."""
    crows, cols = _index_tensor(crows, place, "crows"), _index_tensor(cols, place, "cols")
    if crows.ndim != 1 or cols.ndim != 1:
        raise InvalidArgument(
            f"`crows` and `cols` must be vectors, but their shapes are {crows.shape} and {cols.shape}."
        )
    if shape is None:
        batch = int((crows.diff() < 0).sum()) + 1
        shape = [batch, len(crows) // batch - 1, int(cols.max()) + 1][batch == 1 :]
    if len(shape) not in (2, 3) or len(crows) != math.prod(shape[:-2]) * (shape[-2] + 1):
        raise InvalidArgument(f"{len(crows)} row starts do not fit a matrix, or a batch, of shape {list(shape)}.")
    starts = crows.reshape([-1, shape[-2] + 1])
    counts = starts.diff().flatten()
    if starts[:, 0].any() or (counts < 0).any() or counts.sum() != len(cols):
        raise InvalidArgument(f"`crows` must ascend from 0 and cover all {len(cols)} columns.")
    rows = unravel(paddle.arange(len(counts)).to(cols.place).repeat_interleave(counts), shape[:-1])
    made = sparse_coo_tensor(
        paddle.concat([rows.astype(cols.dtype), cols.unsqueeze(0)]), values, shape, dtype, place, stop_gradient
    )
    made._compressed = True
    return made
