"""Finding the distinct elements or slices of a tensor."""

from __future__ import annotations

from typing import Any

from paddle._core.signatures import formerly
from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType, DTypeLike
from paddlewheel.core.errors import WrongType
from paddlewheel.ops.indexing import distinct
from paddlewheel.values.tensor import Tensor

__all__ = ["unique", "unique_consecutive"]


def _settings(axis: int | None, dtype: DTypeLike, **flags: bool) -> dict[str, Any]:
    chosen: DType = dtypes.as_dtype(dtype)
    if chosen not in (dtypes.int32, dtypes.int64):
        raise WrongType(f"`dtype` is the type of the indices, int32 or int64, but got {chosen.label}.")
    for name, flag in flags.items():
        if not isinstance(flag, int):
            raise WrongType(f"`{name}` must be True or False, but got {flag!r}.")
    return {"axis": [] if axis is None else [axis], "dtype": chosen, **flags}


def _chosen(values: Tensor, *extras: tuple[Tensor, bool]) -> Any:
    wanted = [each for each, flag in extras if flag]
    return (values, *wanted) if wanted else values


@formerly("x return_index return_inverse return_counts axis dtype name")
def unique(
    x: Tensor,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: DTypeLike = "int64",
    sorted: bool = True,
    name: str | None = None,
) -> Any:
    """The distinct values, or slices along `axis`, in ascending order whatever `sorted` says.

    The flags add where each occurs first, where each element of `x` went, and how often each occurs.
    """
    flags = {"return_index": return_index, "return_inverse": return_inverse, "return_counts": return_counts}
    values, inverse, counts, first = distinct.unique(x, is_sorted=True, name=name, **_settings(axis, dtype, **flags))
    return _chosen(values, (first, return_index), (inverse, return_inverse), (counts, return_counts))


def unique_consecutive(
    x: Tensor,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Any:
    """The first of each run of equal values or slices. The flags add where each element went, and the runs' lengths."""
    settings = _settings(axis, dtype, return_inverse=return_inverse, return_counts=return_counts)
    values, inverse, counts = distinct.unique_consecutive(x, name=name, **settings)
    return _chosen(values, (inverse, return_inverse), (counts, return_counts))
