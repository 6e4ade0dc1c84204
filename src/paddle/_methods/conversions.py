"""A tensor with another type or on another device."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from paddle._core import dialect
from paddle._core.public import public
from paddle.tensor import creation
from paddle.tensor.devices import Device
from paddlewheel.core import dtypes, places
from paddlewheel.core.dtypes import DType, DTypeLike
from paddlewheel.core.errors import WrongType
from paddlewheel.dispatch import beside
from paddlewheel.ir import Variable
from paddlewheel.ops.creation import copies
from paddlewheel.values import memory
from paddlewheel.values.tensor import Tensor


def _conversion(dtype: DType) -> Callable[[Tensor], Tensor]:
    def convert(self: Tensor) -> Tensor:
        return self.astype(dtype)

    return convert


_SHORT_NAMES = {
    "half": "float16", "float": "float32", "double": "float64", "byte": "uint8", "char": "int8", "short": "int16",
    "int": "int32", "long": "int64", "cfloat": "complex64", "cdouble": "complex128", "bool": "bool",
    "bfloat16": "bfloat16",
}  # fmt: skip
CASTS = {name: _conversion(dtypes.as_dtype(label)) for short, label in _SHORT_NAMES.items() for name in (short, label)}


def _target(args: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, Any, bool, bool]:
    """The device, the type, and the flags `blocking` and `copy`, from the arguments of `to`."""
    unknown = keywords.keys() - {"device", "dtype", "blocking", "non_blocking", "copy", "other"}
    if unknown or not (args or keywords) or len(args) > 4:
        raise WrongType(f"to() takes a device, a dtype or a tensor, and `blocking`, but got {args} and {keywords}.")
    found = dict(keywords)
    for arg in (*args, keywords.get("other")):
        if isinstance(arg, Tensor):
            found.update(dtype=arg.dtype, device=None if isinstance(arg, Variable) else arg.place)
        elif isinstance(arg, bool):
            found["copy" if "blocking" in found else "blocking"] = arg
        elif isinstance(arg, places.Place) or (isinstance(arg, str) and arg.lower()[1:3] in ("pu", "ud")):
            found["device"] = arg
        elif arg is not None:
            found["dtype"] = arg
    blocking = found.get("blocking") is not False and not found.get("non_blocking")
    return found.get("device"), found.get("dtype"), blocking, bool(found.get("copy"))


class Conversions:
    def astype(self: Any, dtype: DTypeLike) -> Tensor:
        """The tensor with this element type. From 3.0 on, that is the tensor itself if it has the type already."""
        dtype, source = dtypes.as_dtype(dtype), self.dtype
        is_same = dtype is source and dialect.current.astype_keeps_self
        return self if is_same else copies.cast.entry(self, dtype=dtype, source=source)

    def type_as(self: Any, other: Tensor) -> Tensor:
        return self.astype(other.dtype)

    def to(self: Any, *args: Any, **kwargs: Any) -> Tensor:
        """The tensor on a device, with a type, or both as another tensor has them.

        Up to 2.6 this tensor itself changes. Since then it is copied if need be, or if the type is given as text.
        """
        device, dtype, blocking, must_copy = _target(args, kwargs)
        out = self._converted(device, dtype, blocking)
        copies_self = not dialect.current.to_changes_self
        if isinstance(self, Variable) or copies_self or must_copy:
            return out.clone() if out is self and (must_copy or (copies_self and isinstance(dtype, str))) else out
        if out is not self:
            memory.become(self, out)
        return self

    def _converted(self: Any, device: Any, dtype: Any = None, blocking: bool = True) -> Tensor:
        out = self if dtype is None or dtypes.as_dtype(dtype) is self.dtype else self.astype(dtype)
        return out if device is None else beside.moved(out, places.as_place(device), blocking)

    def _to(self: Any, device: Any = None, dtype: Any = None, blocking: bool | None = None) -> Tensor:
        return self.to(device=device, dtype=dtype, blocking=blocking)

    def cpu(self: Any) -> Tensor:
        return self._converted("cpu")

    def cuda(self: Any, device_id: Any = None, blocking: bool = True) -> Tensor:
        """The tensor on a GPU."""
        place = device_id if isinstance(device_id, str | places.Place) else f"gpu:{device_id or 0}"
        return self._converted(place, None, blocking)

    def pin_memory(self: Any, blocking: bool = True) -> Tensor:
        """A copy in host memory from which a GPU can read quickly."""
        return memory.moved(self, places.CUDAPinnedPlace(), blocking)

    _copy_to = memory.moved
    device = property(lambda self: Device(self.place))

    @property
    def is_cuda(self: Any) -> bool:
        return bool(self.place.is_gpu_place())

    @property
    def _place_str(self: Any) -> str:
        return str(self.place)

    def get_device(self: Any) -> int:
        """The GPU's number, or -1 on the CPU."""
        return int(self.place.get_device_id()) if self.is_cuda else -1

    def new_full(
        self: Any, size: Any, fill_value: Any, *, dtype: Any = None, device: Any = None, **options: Any
    ) -> Any:
        """`paddle.full`, by default with this tensor's type and device."""
        device = device or self.place
        return creation.full(size, fill_value, dtype or self.dtype, device=device, **options)  # type: ignore[call-arg]

    @public(spread=1)
    def new_zeros(self: Any, size: Any, **options: Any) -> Tensor:
        return self.new_full(size, 0, **options)

    @public(spread=1)
    def new_ones(self: Any, size: Any, **options: Any) -> Tensor:
        return self.new_full(size, 1, **options)

    new_empty = new_zeros

    __dlpack__ = memory.export
    __dlpack_device__ = memory.export_device
