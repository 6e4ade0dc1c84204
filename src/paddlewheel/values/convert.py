"""Moving data between NumPy and PyTorch."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
import torch

from paddlewheel.core import dtypes
from paddlewheel.core.errors import WrongType

Array: TypeAlias = np.ndarray[Any, Any]

# Types that NumPy lacks cross as integers of the same width.
_CARRIERS = {torch.bfloat16: torch.uint16, torch.float8_e4m3fn: torch.int8, torch.float8_e5m2: torch.int8}


class OneElement(np.ndarray[Any, Any]):
    """An array of one element that also serves as a number, as all did before NumPy 2.4."""

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __getitem__(self, index: Any) -> Any:
        """Scripts that are older than 0-d tensors write `loss[0]`."""
        return self.reshape(1)[index] if not self.ndim and type(index) is int else super().__getitem__(index)

    def __format__(self, format_spec: str) -> str:
        return format(self.item(), format_spec) if format_spec and self.size == 1 else str(self)

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)  # Files name no class of ours.

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = np.asarray(array)
        return plain[()] if not plain.ndim else plain.view(OneElement) if plain.size == 1 else plain


def from_numpy(array: Array) -> torch.Tensor:
    """A contiguous tensor that shares the array's memory where it can. A uint16 array holds bfloat16 bits."""
    flags = array.flags
    if not (flags.c_contiguous and flags.writeable and flags.aligned and array.dtype.isnative):
        array = np.array(array, dtype=array.dtype.newbyteorder("="), order="C")
    try:
        tensor = torch.from_numpy(array)
    except ValueError:  # An axis of length one may have a negative stride and still count as contiguous.
        tensor = torch.from_numpy(array.copy())
    except TypeError:
        raise WrongType(
            f"Expected an array of numbers, but its element type is {array.dtype}.",
            hint="Rows of unequal length need padding, or a LoD tensor." if array.dtype == object else None,
        ) from None
    return tensor.view(torch.bfloat16) if tensor.dtype is torch.uint16 else tensor


def to_numpy(tensor: torch.Tensor, copy: bool = True) -> Array:
    """A row-major array. Without `copy` it may share the tensor's memory."""
    if type(tensor) is not torch.Tensor and hasattr(tensor, "full_tensor"):  # It is spread over several ranks.
        tensor = tensor.full_tensor()
    if tensor.dtype in _CARRIERS:
        tensor = tensor.detach().view(_CARRIERS[tensor.dtype])
    if not tensor.is_contiguous():
        tensor, copy = tensor.contiguous(), False
    array: Array = tensor.numpy(force=True)
    return array.copy() if copy and tensor.is_cpu else array


def raw_bytes(tensor: torch.Tensor) -> Any:
    """The elements in row-major order, as an array of bytes that shares the tensor's memory where it can."""
    flat = tensor.detach().cpu().resolve_conj().resolve_neg().contiguous()
    return flat.as_strided((flat.numel(),), (1,)).view(torch.uint8).numpy()


def from_data(data: Any, dtype: dtypes.DType | None, device: torch.device) -> torch.Tensor:
    """Copy an array, a number or nested lists. Python floats take the default type, as in Paddle."""
    array = np.array(data, order="C")
    if dtype is None and not isinstance(data, np.ndarray | np.generic):
        if array.dtype == np.float64:
            dtype = dtypes.default()
        elif array.dtype == np.complex128 and dtypes.default() is not dtypes.float64:
            dtype = dtypes.complex64
    return from_numpy(array).to(device, dtype.torch if dtype else None)
