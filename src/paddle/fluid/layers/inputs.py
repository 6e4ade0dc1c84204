"""Declaring a program's inputs, as scripts did before 1.6."""

from __future__ import annotations

from collections.abc import Sequence

from paddle.fluid.data import data as checked_data
from paddlewheel.core.dtypes import DTypeLike, Kind
from paddlewheel.ir import Variable

__all__ = ["data"]


def data(
    name: str,
    shape: Sequence[int | None],
    append_batch_size: bool = True,
    dtype: DTypeLike = "float32",
    lod_level: int = 0,
    type: Kind = Kind.LOD_TENSOR,
    stop_gradient: bool = True,
) -> Variable:
    """Declare a variable to be fed, and switch to static mode. Feeds are not checked.

    A batch axis goes in front of `shape`, unless that already has an unknown size.
    """
    variable = checked_data(name, shape, dtype, lod_level)
    if append_batch_size and -1 not in variable.shape:
        variable.set_shape([-1, *variable.shape])
    variable.type, variable.stop_gradient, variable.need_check_feed = Kind(type), stop_gradient, False
    return variable
