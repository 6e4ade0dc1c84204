"""A stand-in for a GPU: PyTorch's meta device, with numbers behind it.

Each meta tensor has a hidden twin on the CPU, on which kernels run. As on a GPU, a kernel refuses operands from both
devices and NumPy cannot read a tensor. This shows that values are in the right place, and nothing about CUDA's kernels.
"""

import contextlib
import weakref
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from paddlewheel.core import places

META, CPU = torch.device("meta"), torch.device("cpu")
_MAY_MIX = {"copy_", "_pack_padded_sequence", "_ctc_loss", "_ctc_loss_backward"}
_TAKE_CPU_INDICES = {"index", "index_put", "index_put_", "_index_put_impl_"}
_twins = weakref.WeakKeyDictionary()  # The memory behind each meta storage.


def _on(storage, like):
    tensor = torch.empty(0, dtype=like.dtype, device=storage.device)
    tensor.set_(storage, like.storage_offset(), like.shape, like.stride())
    return tensor.conj() if like.is_conj() else torch._neg_view(tensor) if like.is_neg() else tensor


def _address(storage, real=torch.UntypedStorage.data_ptr):
    return real(_twins.get(storage, storage))


class _Kernels(TorchDispatchMode):
    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, kernel.overloadpacket.__name__
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        target = kwargs.get("device") or (args[0].device if name == "copy_" else None)
        if target != META and not any(each.is_meta for each in tensors):
            return kernel(*args, **kwargs)
        checked = [args[0], *args[2:3]] if name in _TAKE_CPU_INDICES and args[0].is_meta else tensors
        strays = [each for each in checked if isinstance(each, torch.Tensor) and each.is_cpu and each.ndim]
        if strays and name not in _MAY_MIX and not kwargs.get("device"):
            raise AssertionError(f"{name} got operands on two devices, one of shape {list(strays[0].shape)} on the CPU")
        originals, storages = {}, {}

        def hidden(value):
            if not isinstance(value, torch.Tensor) or not value.is_meta:
                return CPU if isinstance(value, torch.device) else value
            twin = _on(_twins[value.untyped_storage()], value)
            originals[id(twin)], storages[twin.untyped_storage()] = (twin, value), value.untyped_storage()
            return twin

        def shown(value):
            if not isinstance(value, torch.Tensor):
                return value
            if id(value) in originals:
                original = originals[id(value)][1]
                if (original.shape, original.stride()) != (value.shape, value.stride()):
                    original.resize_(value.shape).as_strided_(value.shape, value.stride())
                return original
            memory = value.untyped_storage()
            if memory not in storages:
                storages[memory] = torch.UntypedStorage(memory.nbytes(), device=META)
                _twins[storages[memory]] = memory
            return _on(storages[memory], value)

        result = kernel(*tree_map(hidden, args), **tree_map(hidden, kwargs))
        if name == "_pack_padded_sequence":  # Its batch sizes are always on the CPU.
            return shown(result[0]), result[1]
        return result if target == CPU else tree_map(shown, result)


class _Data(TorchFunctionMode):
    """PyTorch drops Python's numbers on their way to the meta device, before any kernel could see them."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.Tensor.new_tensor:
            kwargs = {"dtype": args[0].dtype, "device": args[0].device, **kwargs}
            function, args = torch.tensor, args[1:]
        if function in (torch.tensor, torch.as_tensor) and kwargs.get("device") == META:
            return function(*args, **{**kwargs, "device": None}).to(META)
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__) and args[0].is_meta:
            parts = args[1] if isinstance(args[1], tuple) else (args[1],)
            parts = tuple(torch.tensor(each) if isinstance(each, list) and each else each for each in parts)
            args = (args[0], parts, *args[2:])
        if function is torch.Tensor.tolist:
            return args[0].cpu().tolist()
        return function(*args, **kwargs)


@contextlib.contextmanager
def as_default():
    """Make it the device that Paddlewheel chooses, as it would a GPU."""
    before = places.as_place(None)
    places.set_current(places.Place(META))
    try:
        with _Data(), _Kernels(), mock.patch.object(torch.UntypedStorage, "data_ptr", _address):
            yield
    finally:
        places.set_current(before)
