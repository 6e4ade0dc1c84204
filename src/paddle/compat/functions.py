"""Tensor functions with PyTorch's arguments and results."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from typing import Any, NamedTuple

import paddle
from paddle._core.public import into
from paddlewheel.core.errors import InvalidArgument, of_type
from paddlewheel.values.tensor import Tensor

__all__ = ["equal", "max", "median", "min", "nanmedian", "seed", "slogdet", "sort", "split", "unique"]


class Found(NamedTuple):
    values: Tensor
    indices: Tensor


class SignAndLog(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


def equal(input: Tensor, other: Tensor) -> bool:
    """Whether the shapes and all elements are equal."""
    return input.shape == other.shape and bool((input == other).all())


def seed() -> int:
    """Seed from the system's randomness, and return the seed."""
    chosen = secrets.randbits(63)
    paddle.seed(chosen)
    return chosen


def _extreme(
    functions: tuple[Any, Any, Any], input: Tensor, dim: Any = None, keepdim: bool = False, *, other: Any = None
) -> Any:
    overall, position, pairwise = functions
    if isinstance(dim, Tensor) or other is not None:
        return pairwise(input, dim if other is None else other)
    if dim is None:
        return overall(input)
    of_type(dim, int, "an integer", "dim")
    indices = position(input, dim, keepdim=True)
    found = paddle.take_along_axis(input, indices, dim), indices
    return Found(*(each if keepdim else each.squeeze(dim) for each in found))


def max(input: Tensor, *args: Any, out: Any = None, **kwargs: Any) -> Any:
    """The largest element; with `dim`, the values and indices along it; with a tensor, the larger of each pair."""
    return into(_extreme((paddle.amax, paddle.argmax, paddle.maximum), input, *args, **kwargs), out)


def min(input: Tensor, *args: Any, out: Any = None, **kwargs: Any) -> Any:
    """Like `max`, for the smallest."""
    return into(_extreme((paddle.amin, paddle.argmin, paddle.minimum), input, *args, **kwargs), out)


def _middle(function: Any, input: Tensor, dim: int | None, keepdim: bool, out: Any) -> Any:
    found = function(input, dim, keepdim, mode="min")
    return into(found if dim is None else Found(*found), out)


def median(input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Any = None) -> Any:
    """The lower middle element. With `dim`, the values and indices along it."""
    return _middle(paddle.median, input, dim, keepdim, out)


def nanmedian(input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Any = None) -> Any:
    """`median` of the elements that are not NaN."""
    return _middle(paddle.nanmedian, input, dim, keepdim, out)


def slogdet(x: Tensor, out: Any = None) -> SignAndLog:
    """The determinant's sign and the logarithm of its size, as two tensors."""
    sign, size = paddle.linalg.slogdet(x).unbind()
    return into(SignAndLog(sign, size.real() if size.is_complex() else size), out)


def sort(input: Tensor, dim: int = -1, descending: bool = False, stable: bool = False, out: Any = None) -> Found:
    """The sorted values, and where each came from."""
    indices = paddle.argsort(input, dim, descending, stable=stable)
    return into(Found(paddle.take_along_axis(input, indices, dim), indices), out)


def split(tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Cut into parts of this size, of which the last may be smaller, or of these sizes."""
    sizes = split_size_or_sections
    if isinstance(sizes, int):
        if sizes < 1 or tensor.shape[dim] < 0:
            raise InvalidArgument(f"An axis of size {tensor.shape[dim]} cannot be cut into parts of size {sizes}.")
        count, rest = divmod(tensor.shape[dim], sizes)
        sizes = [sizes] * count + [rest] * (rest > 0 or not count)
    return tuple(paddle.split(tensor, list(sizes), dim))


def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """`paddle.unique`, without the first occurrences."""
    return paddle.unique(input, False, return_inverse, return_counts, dim)
