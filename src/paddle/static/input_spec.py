"""Describing an input before there is one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument, of_type
from paddlewheel.values.tensor import Tensor


class InputSpec:
    """The shape, type and name of a model's input. None or -1 is a size that may vary.

    >>> InputSpec([None, 784], "float32", "image").shape
    (-1, 784)
    """

    def __init__(
        self,
        shape: Sequence[int | None],
        dtype: dtypes.DTypeLike | None = "float32",
        name: str | None = None,
        stop_gradient: bool = False,
    ) -> None:
        of_type(shape, list | tuple, "a list or a tuple", "shape")
        if not all(size is None or (hasattr(size, "__index__") and size >= -1) for size in shape):
            raise InvalidArgument(f"Each size in `shape` must be None, -1 or a whole number, but it is {shape}.")
        self.shape = tuple(-1 if size is None else int(size) for size in shape)
        self.dtype = dtypes.or_default(dtype)
        self.name, self.stop_gradient = name, stop_gradient

    @classmethod
    def from_tensor(cls, tensor: Tensor, name: str | None = None) -> Self:
        """The spec that this tensor fits exactly."""
        if not isinstance(tensor, Tensor):
            raise InvalidArgument(f"`tensor` must be a tensor, but got {type(tensor).__name__}.")
        return cls(list(tensor.shape), tensor.dtype, name or tensor.name, tensor.stop_gradient)

    @classmethod
    def from_numpy(cls, ndarray: Any, name: str | None = None) -> Self:
        """The spec that this array fits exactly."""
        return cls(ndarray.shape, ndarray.dtype, name)

    def batch(self, batch_size: int | Sequence[int]) -> Self:
        """Put a batch axis in front, in place."""
        sizes = list(batch_size) if isinstance(batch_size, list | tuple) else [batch_size]
        if len(sizes) != 1:
            raise InvalidArgument(f"`batch_size` must be one size, but got {batch_size}.")
        size: Any = of_type(sizes[0], int, "an integer", "batch_size")
        self.shape = (size, *self.shape)
        return self

    def unbatch(self) -> Self:
        """Drop the first axis, in place."""
        if not self.shape:
            raise InvalidArgument("A spec without axes has no batch axis to drop.")
        self.shape = self.shape[1:]
        return self

    def admits(self, other: Any) -> bool:
        """Whether a tensor or another spec could be this input."""
        sizes = zip(self.shape, other.shape, strict=False)
        fits = len(self.shape) == len(other.shape) and all(a == b or min(a, b) < 0 for a, b in sizes)
        return fits and self.dtype is other.dtype

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((tuple(self.shape), self.dtype, self.stop_gradient))

    def __repr__(self) -> str:
        return (
            f"InputSpec(shape={self.shape}, dtype={self.dtype}, name={self.name}, stop_gradient={self.stop_gradient})"
        )
