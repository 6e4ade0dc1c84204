"""What `x.shape` and `x.size` are in 3.x: a list and an integer that can also be used as PyTorch's are."""

from __future__ import annotations

import math
from typing import Any

from paddle._core import dialect
from paddlewheel.core.errors import WrongType
from paddlewheel.ops.rules import as_axis
from paddlewheel.values.tensor import Tensor

__all__ = ["Size"]

_item, _equal = list.__getitem__, list.__eq__


class Size(list[int]):
    """A shape, as a list that can count its elements, and that joins and equals tuples too."""

    __slots__ = ()

    def __init__(self, iterable: Any = (), *more: int) -> None:
        super().__init__((iterable, *more) if isinstance(iterable, int) else iterable)
        if not all(hasattr(size, "__index__") for size in self):
            raise WrongType(f"A Size holds integers, but got {list(self)}.")

    @classmethod
    def _like(cls, sizes: Any) -> Any:
        made = list.__new__(cls)
        made.extend(sizes)
        return made

    def numel(self) -> int:
        return math.prod(self)

    def __getitem__(self, index: Any) -> Any:
        return self._like(_item(self, index)) if type(index) is slice else _item(self, index)

    def __eq__(self, other: Any) -> Any:
        return _equal(self, list(other) if isinstance(other, tuple) else other)

    def __ne__(self, other: Any) -> Any:
        return list.__ne__(self, list(other) if isinstance(other, tuple) else other)

    def __add__(self, other: Any) -> Any:
        return self._like([*self, *other]) if isinstance(other, list | tuple) else NotImplemented

    def __radd__(self, other: Any) -> Any:
        return self._like([*other, *self]) if isinstance(other, tuple) else NotImplemented

    def __repr__(self) -> str:
        return f"paddle.Size({list(self)})"


class TensorShape(Size):
    """A tensor's own. Scripts of every generation print and store shapes, so it does both as a plain list."""

    __slots__ = ()
    __init__, __repr__ = list.__init__, list.__repr__  # type: ignore[assignment]

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return list, (list(self),)


class _Count(int):
    """The number of elements. Called, it gives the shape or one of its sizes."""

    sizes: Any

    def __call__(self, dim: int | None = None) -> Any:
        return TensorShape(self.sizes) if dim is None else self.sizes[as_axis(dim, len(self.sizes))]

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return int, (int(self),)


def size_of(x: Tensor) -> int:
    if not dialect.current.torch_sizes:
        return math.prod(x.shape)
    count = _Count(math.prod(sizes := x.shape))
    count.sizes = sizes
    return count
