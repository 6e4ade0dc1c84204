"""Finding the distinct elements or slices of a tensor."""

from __future__ import annotations

import torch

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType
from paddlewheel.dispatch import detached_op
from paddlewheel.ops.rules import Triple, with_size
from paddlewheel.schema import UNKNOWN, Legacy, Pir, Spec


def _specs(x: Spec, axis: tuple[int, ...], dtype: DType) -> tuple[Spec, Spec, Spec]:
    values = x.shaped(with_size(x.shape, axis[0], UNKNOWN) if axis else (UNKNOWN,))
    return values, Spec((x.shape[axis[0]] if axis else x.numel,), dtype), Spec((UNKNOWN,), dtype)


@detached_op(
    legacy=Legacy("unique", out=["Out", "Index", "Counts", "Indices"]), pir=Pir(results="Out Indices Index Counts")
)
def unique(
    x: torch.Tensor,
    *,
    axis: tuple[int, ...] = (),
    dtype: DType = dtypes.int64,
    is_sorted: bool = False,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]:
    """The values, where each element went, how often each value occurs, and where it occurs first.

    Without `is_sorted` they come in the order of first occurrence. The `return_` flags are only for Paddle.
    """
    along = axis[0] if axis else None
    values, inverse, counts = torch.unique(x, True, True, True, along)
    inverse = inverse.reshape(-1)
    order = torch.arange(len(inverse), device=x.device)
    first = torch.zeros_like(counts).scatter_reduce_(0, inverse, order, "amin", include_self=False)
    if not is_sorted:
        first, order = first.sort()
        values, inverse, counts = values.index_select(along or 0, order), order.argsort()[inverse], counts[order]
    return values, inverse.to(dtype.torch), counts.to(dtype.torch), first.to(dtype.torch)


@unique.infer
def _(x: Spec, *, axis: tuple[int, ...], dtype: DType) -> tuple[Spec, ...]:
    return *_specs(x, axis, dtype), Spec((UNKNOWN,), dtype)


@detached_op(
    legacy=Legacy("unique_with_counts", out=["Out", "Index", "Count"]), infer=lambda x, *, dtype: _specs(x, (), dtype)
)
def unique_in_order(x: torch.Tensor, *, dtype: DType = dtypes.int32) -> Triple:
    return unique.kernel(x, dtype=dtype)[:3]


@detached_op(
    legacy=Legacy("unique_consecutive", out=["Out", "Index", "Counts"]),
    pir=True,
    infer=lambda x, *, axis, dtype: _specs(x, axis, dtype),
)
def unique_consecutive(
    x: torch.Tensor,
    *,
    axis: tuple[int, ...] = (),
    dtype: DType = dtypes.int64,
    return_inverse: bool = False,
    return_counts: bool = False,
) -> Triple:
    values, inverse, counts = torch.unique_consecutive(x, True, True, axis[0] if axis else None)
    return values, inverse.reshape(-1).to(dtype.torch), counts.to(dtype.torch)
