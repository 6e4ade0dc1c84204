"""Shape rules, and helpers for them, that many families share."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from paddlewheel.core import dtypes
from paddlewheel.core.errors import BadAxis, BadIndex, InvalidArgument
from paddlewheel.ir.binding import flatten, map_operand
from paddlewheel.ops.math import summation
from paddlewheel.schema import UNKNOWN, Op, Spec

Ints = tuple[int, ...]
Pair = tuple[torch.Tensor, torch.Tensor]
Triple = tuple[torch.Tensor, torch.Tensor, torch.Tensor]


def same(x: Spec, *others: Any) -> Spec:
    """The result is like the first input."""
    return x.shaped(x.shape)


def as_axis(axis: int, rank: int) -> int:
    """Count an axis from the front. A 0-d tensor accepts 0 and -1."""
    if not -max(rank, 1) <= axis < max(rank, 1):
        raise BadAxis(f"The axis must be from {-max(rank, 1)} to {max(rank, 1) - 1} for rank {rank}, but it is {axis}.")
    return int(axis) % max(rank, 1)


def with_size(shape: Sequence[int], axis: int, size: int) -> tuple[int, ...]:
    axis = as_axis(axis, len(shape))
    return (*shape[:axis], size, *shape[axis + 1 :])


def agreed(first: int, second: int, what: str) -> int:
    """The one size that two sizes must both be."""
    if first != second and UNKNOWN not in (first, second):
        raise InvalidArgument(f"{what} must be equal, but they are {first} and {second}.")
    return second if first == UNKNOWN else first


def broadcast_shapes(*shapes: Sequence[int]) -> tuple[int, ...]:
    result = []
    for column in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        known = set(column) - {1, UNKNOWN}
        if len(known) > 1:
            raise InvalidArgument(f"The shapes {' and '.join(str(list(shape)) for shape in shapes)} do not broadcast.")
        result.append(known.pop() if known else UNKNOWN if UNKNOWN in column else 1)
    return tuple(reversed(result))


def promoted(x: Spec, y: Spec) -> dtypes.DType:
    """The type of a binary result. A 0-d operand does not widen one of its own category."""
    if x.dtype is y.dtype:
        return x.dtype
    samples = (torch.empty((0,) * bool(each.ndim), dtype=each.dtype.torch) for each in (x, y))
    return dtypes.FROM_TORCH[torch.result_type(*samples)]


def floating(dtype: dtypes.DType) -> dtypes.DType:
    """The type in which PyTorch computes a function such as `exp` of this type."""
    return dtype if dtype.is_inexact else dtypes.float32


def probing(op: Op, fill: Callable[..., torch.Tensor] = torch.zeros) -> None:
    """Give a rarely used op a shape rule that runs its kernel, twice if sizes are unknown, to see which sizes follow.

    It suits a cheap kernel whose result's shape depends on no input's values, and that accepts `fill(shape, dtype=)`.
    """

    def sample(specs: Sequence[Any], attrs: dict[str, Any], size: int) -> list[Any]:
        def tensor(spec: Spec) -> torch.Tensor:
            return fill([size if each == UNKNOWN else each for each in spec.shape], dtype=spec.dtype.torch)

        def known(value: Any) -> Any:
            return tuple(map(known, value)) if type(value) is tuple else size if value is UNKNOWN else value

        try:
            found = op.kernel(*(map_operand(tensor, spec) for spec in specs), **{k: known(v) for k, v in attrs.items()})
        except RuntimeError as error:
            raise InvalidArgument(str(error)) from None
        return list(found) if op.returns_tuple else [found]

    def merged(first: Any, second: Any, trusted: bool = True) -> Any:
        if isinstance(first, list):
            return [merged(a, b, trusted) for a, b in zip(first, second, strict=True)]
        if first is None:
            return None
        shape = tuple(a if trusted and a == b else UNKNOWN for a, b in zip(first.shape, second.shape, strict=True))
        return Spec(shape, dtypes.FROM_TORCH[first.dtype])

    def rule(*specs: Any, **attrs: Any) -> Any:
        sizes = [size for spec in flatten(specs) if spec is not None for size in spec.shape]
        values = flatten(list(value) if type(value) is tuple else value for value in attrs.values())
        unknown = UNKNOWN in sizes or any(value is UNKNOWN for value in values)
        try:
            first = sample(specs, attrs, 12)
            results = merged(first, sample(specs, attrs, 24) if unknown else first)
        except InvalidArgument:
            # An unknown size may have to equal a known one, as in a square matrix. One sample shows only the ranks.
            for size in sorted(set(sizes) - {UNKNOWN}) if unknown else ():
                with contextlib.suppress(InvalidArgument):
                    results = merged(found := sample(specs, attrs, size), found, trusted=False)
                    break
            else:
                raise
        return tuple(results) if op.returns_tuple else results[0]

    op.infer(rule)


def sum_to(grad: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    """Undo broadcasting in a gradient."""
    return grad if grad.shape == shape else summation.total_to(grad, shape)


def inexact(x: Spec, *others: Any) -> Spec:
    return Spec(x.shape, floating(x.dtype))


def check_rank(shape: Sequence[int], rank: int, what: str = "The input") -> None:
    if len(shape) != rank:
        raise InvalidArgument(f"{what} must have {rank} axes, but its shape is {list(shape)}.")


def checked_index(index: torch.Tensor, size: int, axis: int) -> torch.Tensor:
    """The index counted from the front, in int64. PyTorch's own errors do not quote it, and on a GPU they are fatal."""
    if index.dtype is not torch.int64:
        if not dtypes.FROM_TORCH[index.dtype].is_integer:
            raise InvalidArgument(f"An index must hold integers, but its type is {str(index.dtype)[6:]}.")
        index = index.long()
    if not index.numel():
        return index
    low, high = map(int, torch.aminmax(index))
    if low < -size or high >= size:
        culprit = high if high >= size else low
        raise BadIndex(f"The index {culprit} is out of range for axis {axis}, whose size is {size}.")
    return index if low >= 0 else index % size
