"""The functions that PyTorch keeps under this name."""

from paddle import atleast_1d, atleast_2d, atleast_3d, broadcast_shapes, einsum, meshgrid, norm, unique_consecutive
from paddle.compat.functions import split

__all__ = [
    "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_shapes", "einsum", "meshgrid", "norm", "split",
    "unique_consecutive",
]  # fmt: skip
