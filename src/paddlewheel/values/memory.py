"""What eager tensors do that is no op: copying data in, sharing memory, and moving between devices."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from paddlewheel.backend import recording
from paddlewheel.core import dtypes, places
from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.values import reversed_views
from paddlewheel.values.channels_last import as_it_lies
from paddlewheel.values.convert import Array, from_data, from_numpy
from paddlewheel.values.handles import LoDTensor
from paddlewheel.values.tensor import Tensor, overwrite, wrap

_SHARED_WITH_NUMPY = frozenset(dtype.numpy for dtype in dtypes.ALL if dtype.numpy.name == dtype.label != "uint16")


def copied(data: Any, dtype: dtypes.DType | None, place: Any, stop_gradient: bool) -> Tensor:
    """A new tensor, without history, that holds a copy of an array, a number, nested lists or another tensor."""
    device = places.device() if place is None else places.as_place(place).device
    if type(data) is np.ndarray and data.dtype in _SHARED_WITH_NUMPY:
        made = torch.from_numpy(data.copy())
        if dtype is not None or device.type != "cpu":
            made = made.to(device, dtype and dtype.torch)
    elif isinstance(data, Tensor | torch.Tensor):
        made = (data._torch if isinstance(data, Tensor) else data).detach()
        made = made.to(device, dtype and dtype.torch, copy=True, memory_format=torch.contiguous_format)
    elif isinstance(data, np.ndarray) and data.dtype == np.uint16 and dtype not in (None, dtypes.bfloat16):
        made = from_data(data.astype("int32"), dtype, device)  # With another type asked for, they are numbers.
    elif data is None or isinstance(data, str | bytes | dict | set):
        raise WrongType(f"A tensor can be made of numbers, lists, arrays or tensors, but not of {type(data).__name__}.")
    else:
        try:
            made = from_data(data, dtype, device)
        except ValueError as error:
            raise InvalidArgument(f"The rows of a tensor must be equally long: {error}") from None
    tensor = wrap(made)
    if not stop_gradient:
        tensor.stop_gradient = False
    return tensor


def detached(tensor: Tensor) -> Tensor:
    return wrap(tensor._torch.detach())


def rows(tensor: Tensor, begin: int, end: int) -> Tensor:
    return wrap(tensor._torch.detach()[begin:end])


def over_array(array: Array) -> Tensor:
    return wrap(from_numpy(array))


def over_handle(handle: LoDTensor) -> Tensor:
    return wrap(handle._filled())


def float_limits(dtype: dtypes.DType) -> Any:
    return torch.finfo(dtype.torch)


def to_list(tensor: Tensor) -> Any:
    data = tensor._torch
    return (data.full_tensor() if hasattr(data, "full_tensor") else data).tolist()  # It may be spread over ranks.


def replace(target: Tensor, value: Tensor) -> None:
    """Give `target` a copy of `value`. A leaf that needs gradients stays one; anything else takes on the history."""
    old, new = target._torch, value._torch
    if (old.is_leaf and old.requires_grad) or not (old.requires_grad or (new.requires_grad and recording.is_enabled())):
        overwrite(target, value)
    else:
        receive(target, new.clone(memory_format=torch.contiguous_format))


def write(target: Tensor, value: torch.Tensor) -> None:
    """Copy `value`, which has its shape and type, into the memory of `target`, which takes on the history."""
    data = target._torch
    # Autograd cannot record a write to a trained leaf, through a view of one, or through a result of `unbind`. As in
    # Paddle, the base then gets the values and keeps its history.
    is_recorded = not (recording.is_enabled() and data.requires_grad and data._base is not None and data._base.is_leaf)
    if is_recorded:
        try:
            data.copy_(value)
        except RuntimeError:
            if not (value.requires_grad or data.requires_grad):
                raise
            is_recorded = False
    if not is_recorded:
        target._torch = data.detach().copy_(value)  # It stays in the base's memory, so later writes arrive too.
    if reversed_views.TIES:
        reversed_views.propagate(data, is_recorded)
    if value.requires_grad:
        target._attached = None


def receive(target: Tensor, result: torch.Tensor) -> None:
    """Make a new result the content of `target`. It is copied in if it fits and a view could tell the difference."""
    old = target._torch
    fits = (old.shape, old.dtype, old.device) == (result.shape, result.dtype, result.device)
    if fits and old.requires_grad and old.is_leaf and not result.requires_grad:
        overwrite(target, wrap(result))
    elif fits and recording.has_aliases(old):
        write(target, result)
    else:
        target._torch, target._attached = result, None


def share(target: Tensor, source: Tensor) -> None:
    """Make `target` a leaf over the memory of `source`. If it was a leaf, it keeps its gradient and its hooks."""
    stopped, new = target.stop_gradient, source._torch.detach()
    old = target._torch if target._attached is None else target._attached
    if old.is_leaf and old.requires_grad and source.dtype.is_inexact and old.device.type == new.device.type:
        grad, old.grad = old.grad, None
        old.data = new
        if grad is not None and grad.shape == new.shape:
            old.grad = grad.to(new)
        target._torch = new if stopped else old
    else:
        target._torch, target._attached = new, None
        target.stop_gradient = stopped


def rebind(target: Tensor, source: Tensor) -> None:
    """Make `target` another name for `source`, history included."""
    target._torch, target._attached = source._torch, source._attached


def moved(tensor: Tensor, place: places.Place, blocking: bool = True) -> Tensor:
    """A copy on `place`, through which gradients flow."""
    data = tensor._torch.to(place.device, non_blocking=not blocking, copy=True, memory_format=torch.contiguous_format)
    return wrap(data.pin_memory() if place.is_cuda_pinned_place() and places.gpu_count() else data)


def is_contiguous(tensor: Tensor) -> bool:
    return bool(tensor._torch.is_contiguous())


def contiguous(tensor: Tensor) -> Tensor:
    """The tensor itself. As in Paddle, a view that is not laid out by rows moves to memory of its own."""
    if not tensor._torch.is_contiguous():
        with torch.enable_grad():
            become(tensor, wrap(tensor._torch.contiguous()))
    return tensor


def become(target: Tensor, source: Tensor) -> None:
    """Move `target` into the memory of `source`, which was computed from it. A leaf stays one."""
    old = target._torch
    if old.is_leaf:
        share(target, source)
    else:
        rebind(target, source)
        if old.retains_grad and source._torch.requires_grad:
            source._torch.retain_grad()


def strides(tensor: Tensor) -> list[int]:
    return list(tensor._torch.stride())


def byte_offset(tensor: Tensor) -> int:
    return int(tensor._torch.storage_offset() * tensor._torch.element_size())


def address(tensor: Tensor) -> int:
    return int(tensor._torch.data_ptr())


def size(tensor: Tensor) -> int:
    return int(as_it_lies(tensor).numel())


def bump_version(tensor: Tensor) -> None:
    torch.autograd.graph.increment_version(tensor._torch)


def shares_buffer(first: Tensor, second: Tensor) -> bool:
    return bool(first._torch.untyped_storage().data_ptr() == second._torch.untyped_storage().data_ptr() != 0)


def to_shared_memory(tensor: Tensor) -> Tensor:
    tensor._torch.share_memory_()
    return tensor


def window(source: Tensor, shape: Any, stride: Any, offset: int) -> Tensor:
    """A view of the memory of `source`, which grows if it is too small. `offset` counts bytes."""
    data = source._torch.detach()
    start, rest = divmod(offset, data.element_size())
    if rest:
        raise InvalidArgument(f"`offset` counts bytes and must be a multiple of {data.element_size()}, not {offset}.")
    return wrap(data.new_empty(0).set_(data.untyped_storage(), start, tuple(shape), tuple(stride or ())))


def export(tensor: Tensor, **options: Any) -> Any:
    """A DLPack capsule over the tensor's memory."""
    return tensor._torch.detach().resolve_conj().__dlpack__(**options)


def export_device(tensor: Tensor) -> Any:
    return tensor._torch.__dlpack_device__()


def imported(source: Any) -> Tensor:
    """A tensor over the memory of a DLPack capsule, or of an object that can make one."""
    return wrap(torch.from_dlpack(source))


class LiveHandle(LoDTensor):
    """The handle of an eager tensor, as a scope gives one for a variable. Setting it changes the tensor."""

    def __init__(self, tensor: Tensor) -> None:
        self._tensor, self.version = tensor, 0

    @property
    def data(self) -> Any:
        return self._tensor._torch.detach()

    @data.setter
    def data(self, data: torch.Tensor | None) -> None:
        share(self._tensor, wrap(self.data.new_empty(0) if data is None else data))

    def set(self, array: Any, place: Any = None, zero_copy: bool = False) -> None:
        """An array of the tensor's own shape and type is written into its memory, so views see it."""
        new, old = from_numpy(np.asarray(array)), self.data
        if zero_copy or (new.shape, new.dtype, places.as_place(place).device) != (old.shape, old.dtype, old.device):
            super().set(array, place, zero_copy)
        else:
            overwrite(self._tensor, wrap(new.clone()))

    @property
    def offsets(self) -> Any:
        return self._tensor._lod

    @offsets.setter
    def offsets(self, lod: Any) -> None:
        self._tensor._lod = lod
