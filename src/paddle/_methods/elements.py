"""A tensor as a sequence, a number and text."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from paddle._core import dialect
from paddle.tensor import indexing, manipulation, to_string
from paddle.tensor.inplace import update
from paddle.tensor.sizes import size_of
from paddlewheel.core.errors import InvalidArgument, OutOfRange, PreconditionNotMet, WrongType
from paddlewheel.dispatch import mode
from paddlewheel.values.convert import Array, OneElement
from paddlewheel.values.tensor import Tensor


class NoLength(WrongType, AssertionError):
    """A 0-d tensor was used as a sequence."""


def length(x: Tensor) -> int:
    if not x.ndim:
        raise NoLength("A 0-d tensor has no length and no items.", hint="Use float(x) or x.item().")
    return x.shape[0]


_plain_numpy = Tensor.numpy


class Elements:
    __getitem__ = indexing.getitem
    __setitem__ = indexing.assign_item
    __len__ = length
    size = property(size_of)
    __repr__ = __str__ = to_string.to_string

    def __iter__(self: Any) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def numpy(self: Any, set_to_1d: bool = False) -> Array:
        """A copy of the data. bfloat16 comes back as its bits, in uint16. `set_to_1d` is a hint from 2.5."""
        array = _plain_numpy(self)
        if array.size != 1 or not array.ndim:
            return array
        is_old = dialect.current.arrays_as_numbers or self._from_fluid or mode.in_dygraph_guard()
        return array.view(OneElement) if is_old else array

    def __contains__(self: Any, value: Any) -> bool:
        return bool((self == value).any())

    def __index__(self: Any) -> int:
        return int(self)

    def __complex__(self: Any) -> complex:
        return complex(self._only_element("a complex number"))

    def __format__(self: Any, style: str) -> str:
        is_number = not self.ndim or (style and self.size == 1)
        return format(self.item(), style) if is_number else format(str(self), style)

    def item(self: Any, *args: int) -> Any:
        """The only element, the one at a flat index, or the one at an index for each axis, as a Python number."""
        if not args:
            return self._only_element("a number")
        if len(args) not in (1, self.ndim):
            raise InvalidArgument(f"item takes no index, one, or {self.ndim}, but got {len(args)}.")
        if min(args) < 0:
            raise OutOfRange(f"item takes no negative index, but got {list(args)}.")
        return (self.flatten() if len(args) == 1 else self)[args].item()

    def dim(self: Any) -> int:
        return int(self.ndim)

    ndimension = dim

    @property
    def T(self: Any) -> Tensor:
        """The view with all axes in reverse order."""
        return self if self.ndim < 2 else self.transpose(list(reversed(range(self.ndim))))

    @property
    def mT(self: Any) -> Tensor:
        """The view with the last two axes exchanged."""
        if self.ndim < 2:
            raise InvalidArgument(f"mT needs at least two axes, but the shape is {list(self.shape)}.")
        return manipulation.swapaxes(self, -1, -2)

    def is_same_shape(self: Any, y: Tensor) -> bool:
        return bool(self.shape == y.shape)

    def apply(self: Any, func: Callable[[Tensor], Tensor]) -> Tensor:
        """`func(self)`, for a tensor that needs no gradient."""
        if not self.stop_gradient:
            raise PreconditionNotMet("apply is only for tensors with stop_gradient set.")
        return func(self)

    def apply_(self: Any, func: Callable[[Tensor], Tensor]) -> Tensor:
        """`apply`, with the result written into this tensor."""
        return update(self, lambda x: x.apply(func), "apply_")
