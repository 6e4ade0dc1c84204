"""A tensor's memory: its layout, writing to it, copies and pickles."""

from __future__ import annotations

import copy
import hashlib
import itertools
import math
from typing import Any

import numpy as np

from paddle._core import dialect
from paddle.tensor import creation, manipulation
from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DTypeLike, Kind
from paddlewheel.core.errors import BadValue, InvalidArgument
from paddlewheel.dispatch import in_place, mode
from paddlewheel.ir import Variable
from paddlewheel.values import memory, moving
from paddlewheel.values.tensor import Tensor, overwrite

_copies = itertools.count()


def _state(tensor: Tensor) -> dict[str, Any]:
    """What a tensor holds besides its data and its history."""
    return {
        key: value
        for key, value in vars(tensor).items()
        if key not in ("_torch", "_image", "_attached", "_grad_is_zero", "_grad_was_read", "_writes")
    }


def _restored(kind: type[Tensor], data: Any, dtype: DTypeLike, stop_gradient: bool, place: Any = None) -> Tensor:
    """Pickles name this function, so it keeps its name and its parameters."""
    tensor = object.__new__(kind)
    memory.rebind(tensor, memory.copied(data, dtypes.as_dtype(dtype), place or "cpu", True))
    tensor.stop_gradient = stop_gradient
    return tensor


class _DefaultBlock:
    """An eager tensor's `block`. It has no setter, so that a variable's own attribute comes first."""

    def __get__(self, tensor: Tensor | None, kind: type) -> Any:
        return mode.main_program().global_block()


class Storage:
    type, layout, lod_level = Kind.LOD_TENSOR, "NCHW", 0
    is_contiguous, contiguous = memory.is_contiguous, memory.contiguous
    strides, offset = property(memory.strides), property(memory.byte_offset)
    get_strides, _offset, data_ptr, _numel = memory.strides, memory.byte_offset, memory.address, memory.size
    inplace_version = property(in_place.version)
    _inplace_version, _bump_inplace_version = in_place.version, memory.bump_version
    _is_shared_buffer_with = _is_shared_underline_tensor_with = memory.shares_buffer
    _share_memory = share_memory_ = memory.to_shared_memory
    data = property(memory.detached, memory.share)

    block = _DefaultBlock()

    def stride(self: Any, dim: int | None = None) -> Any:
        return tuple(self.strides) if dim is None else self.strides[dim]

    def element_size(self: Any) -> int:
        """The bytes that one element takes."""
        return int(self.dtype.itemsize)

    itemsize = property(element_size)

    def set_value(self: Any, value: Any) -> None:
        """Replace the data with an array or tensor of the same shape and type, unseen by autograd."""
        if not isinstance(value, Tensor):
            if not isinstance(value, np.ndarray | np.generic) and not hasattr(value, "__array__"):
                raise BadValue(f"set_value takes an array or a tensor, but got {type(value).__name__}.")
            value = memory.over_array(np.asarray(value))
        fits = value.shape == self.shape or (value.size == self.size == 1 and value.ndim + self.ndim == 1)
        if not fits or value.dtype is not self.dtype:
            raise BadValue(
                f"{self.name!r} holds {self.dtype.label} in the shape {self.shape}, "
                f"but the new value holds {value.dtype.label} in the shape {value.shape}."
            )
        with mode.eager():
            overwrite(self, value if value.ndim == self.ndim else value.reshape(self.shape))

    def copy_(self: Any, src: Any, blocking: bool = True, non_blocking: bool = False) -> Tensor:
        """Take over the values of `src`. If this tensor is empty, it takes the shape and the type as well."""
        src = src if isinstance(src, Tensor) else creation.to_tensor(src)
        if 0 in self.shape:
            return creation.assign(src, self)
        src = src._converted(None, self.dtype)
        if src.shape != self.shape:
            src = src.view_as(self) if math.prod(src.shape) == math.prod(self.shape) else src.expand_as(self)
        return creation.assign(src, self)

    def set_(
        self: Any, source: Any = None, shape: Any = None, stride: Any = None, offset: int = 0, name: str | None = None
    ) -> Tensor:
        """Become a view of the memory of `source`, or empty. `offset` counts bytes."""
        if source is None:
            source = self.new_zeros([0])
        elif not isinstance(source, Tensor) or source.dtype is not self.dtype:
            raise InvalidArgument(f"`source` must be a tensor of {self.dtype.label}, but got {source!r}.")
        memory.share(self, source if shape is None else memory.window(source, shape, stride, offset))
        return self

    def resize_(self: Any, shape: Any, fill_zero: bool = False, name: str | None = None) -> Tensor:
        """Take this shape, dropping elements from the end or adding zeros there."""
        shape = creation.as_new_shape(shape, "resize_")
        flat, wanted = memory.detached(self).flatten(), math.prod(shape)
        whole = (
            flat[:wanted] if wanted <= self.size else manipulation.concat([flat, flat.new_zeros(wanted - self.size)])
        )
        memory.share(self, memory.window(whole.contiguous(), shape, None, whole.contiguous().offset))
        return self

    def reconstruct_from_(self: Any, other: Tensor) -> None:
        """Become a copy of `other`, whatever its shape and type."""
        memory.share(self, other.detach().clone())

    def value(self: Any) -> Tensor:
        return self

    def get_tensor(self: Any) -> memory.LiveHandle:
        """A handle through which the data can be set, with any shape."""
        return memory.LiveHandle(self)

    def _share_buffer_to(self: Any, other: Tensor) -> None:
        memory.share(other, moving.converted(self, self.dtype, other.shape) if other.size == self.size else self)

    def _share_underline_tensor_to(self: Any, other: Tensor) -> None:
        memory.share(other, self)

    def _to_static_var(self: Any, to_parameter: bool = False, **kwargs: Any) -> Variable:
        """A variable of the default program with this tensor's name, shape and type, but not its values."""
        block, flags = self.block, {"persistable": self.persistable, "stop_gradient": self.stop_gradient}
        create = block.create_parameter if to_parameter else block.create_var
        return create(**{"name": self.name, "shape": self.shape, "dtype": self.dtype, **flags, **kwargs})

    def _slice(self: Any, begin: int, end: int) -> Tensor:
        return memory.rows(self, begin, end)

    def _clear(self: Any) -> None:
        memory.share(self, self.new_zeros([0]))
        self._is_blank = True

    _clear_data = _clear_dataptr = _clear

    def _is_initialized(self: Any) -> bool:
        """Until 3.0 an empty tensor counted as one without data."""
        return bool(self.shape != [0] or (dialect.current.empty_has_data and not self._is_blank))

    def _md5sum(self: Any) -> str:
        return hashlib.md5(self.numpy().tobytes(), usedforsecurity=False).hexdigest()

    def is_dense(self: Any) -> bool:
        return True

    def is_sparse(self: Any) -> bool:
        return False

    is_sparse_coo = is_sparse_csr = is_selected_rows = is_sparse

    def __deepcopy__(self: Any, memo: dict[int, Any]) -> Tensor:
        twin = memo[id(self)] = _restored(type(self), self, self.dtype, self.stop_gradient, self.place)
        vars(twin).update(copy.deepcopy(_state(self), memo))
        twin.name = f"{self.name}_deepcopy_{next(_copies)}"
        return twin

    def __reduce_ex__(self: Any, protocol: Any) -> tuple[Any, ...]:
        return _restored, (type(self), self.numpy(), self.dtype.label, self.stop_gradient), _state(self)
