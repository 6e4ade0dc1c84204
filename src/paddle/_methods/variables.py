"""The methods in which a variable differs from an eager tensor."""

from __future__ import annotations

from typing import Any

from paddle._core import dialect
from paddle._methods.elements import length
from paddle.tensor import array, indexing
from paddle.tensor.attribute import numel
from paddlewheel.core import places
from paddlewheel.core.dtypes import DTypeLike, Kind
from paddlewheel.core.errors import NoValue
from paddlewheel.ops.creation import copies
from paddlewheel.values.tensor import Tensor


class InPrograms:
    __deepcopy__, __reduce_ex__, __format__ = None, object.__reduce_ex__, object.__format__
    __getitem__, __setitem__ = indexing.read_variable, indexing.write_by_ops

    @property
    def size(self: Any) -> Any:
        """The number of elements, as a variable. It was a method until 3.0."""
        return numel(self) if self.block.program.is_pir else lambda: numel(self)

    def __len__(self: Any) -> int:
        if self.type is not Kind.LOD_TENSOR or length(self) < 0:
            raise NoValue(f"The length of `{self.name}` is known only at run time.", hint="Use paddle.shape(x)[0].")
        return length(self)

    def detach(self: Any) -> Tensor:
        """The same value, through which no gradient flows."""
        out = indexing.sharing(self) if dialect.current.views else copies.assign(self)
        out.stop_gradient = True
        return out

    data = property(detach)

    def astype(self: Any, dtype: DTypeLike) -> Tensor:
        """A new variable with this element type."""
        out = copies.cast(self, dtype=dtype, source=self.dtype)
        if out.dtype is self.dtype and dialect.current.astype_keeps_self:
            out.alias_of = self
        return out

    def item(self: Any) -> Tensor:
        """A program has no numbers, so this is the variable as a 0-d one."""
        return self.reshape([]) if self.ndim else self

    def append(self: Any, var: Tensor) -> None:
        """Add an item at the end of a tensor array."""
        array.array_write(var, array.array_length(self), self)

    def contiguous(self: Any) -> Tensor:
        return self

    def is_contiguous(self: Any) -> bool:
        return True

    @property
    def place(self: Any) -> places.Place:
        return places.as_place(None)
