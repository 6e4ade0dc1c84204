"""The methods of `Tensor` and `Variable` that are not also functions. Importing this attaches them."""

from __future__ import annotations

import copy
import hashlib
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from paddle._core import dialect
from paddle.tensor import array, creation, indexing, manipulation, to_string
from paddle.tensor._torch_style import spread
from paddle.tensor.attribute import numel
from paddle.tensor.inplace import update
from paddlewheel.core import dtypes, places
from paddlewheel.core.dtypes import DType, DTypeLike, Kind
from paddlewheel.core.errors import InvalidArgument, NoValue, OutOfRange, PreconditionNotMet, WrongType
from paddlewheel.dispatch import in_place, mode
from paddlewheel.ir import Variable
from paddlewheel.ir.variable import called_by_script
from paddlewheel.ops.creation import copies
from paddlewheel.values import gradients, memory, moving
from paddlewheel.values.tensor import Tensor, overwrite

Tensor.__module__ = "paddle"  # As `type(x)` prints in Paddle. Pickles that name the other module still load.


class Mismatch(InvalidArgument, AssertionError):
    """A new value does not fit its tensor. Paddle finds this with `assert`."""


class NoLength(WrongType, AssertionError):
    """A 0-d tensor was used as a sequence."""


def _attach(target: type) -> Callable[[type], None]:
    def attach(members: type) -> None:
        for name, member in vars(members).items():
            if name not in ("__module__", "__dict__", "__weakref__", "__doc__", "__annotations__"):
                setattr(target, name, member)

    return attach


class HookHandle:
    """What `register_hook` returns."""

    def __init__(self, remove: Callable[[], None]) -> None:
        self._remove: Callable[[], None] | None = remove

    def remove(self) -> bool:
        """Stop calling the hook. False if that was done already."""
        remove, self._remove = self._remove, None
        if remove is not None:
            remove()
        return remove is not None


def _detached_copy(x: Tensor) -> Tensor:
    """The same values in new memory, through which no gradient flows. Paddlewheel's own functions get a view."""
    return memory.copied(x, None, x.place, True) if called_by_script() else memory.detached(x)


dialect.follow(lambda: setattr(Tensor, "detach", memory.detached if dialect.current.views else _detached_copy))


@_attach(Tensor)
class _Gradients:
    grad = property(gradients.hand_out, gradients.put)
    grad_ = grad
    grad_fn = property(gradients.grad_fn)
    is_leaf = property(gradients.is_leaf)
    clear_grad = clear_gradient = _zero_grads = gradients.clear
    retain_grads = retain_grad = gradients.retain
    _grad_ivar = _grad_value = gradients.get
    _set_grad_ivar = _copy_gradient_from = gradients.put
    _register_backward_hook = gradients.after_accumulation

    def backward(
        self: Any,
        grad_tensor: Tensor | None = None,
        retain_graph: bool = False,
        *,
        backward_strategy: Any = None,
        dump_backward_graph_path: None = None,
    ) -> None:
        """Add the gradient of this tensor's sum, weighted by `grad_tensor`, to the `.grad` of every leaf.

        The `BackwardStrategy` of 1.x, which may also come first, is only a hint.
        """
        if grad_tensor is not None and not isinstance(grad_tensor, Tensor):
            if not hasattr(grad_tensor, "sort_sum_gradient"):
                raise Mismatch(f"`grad_tensor` must be a tensor, but got {type(grad_tensor).__name__}.")
            grad_tensor = None
        gradients.refuse_dump(dump_backward_graph_path)
        gradients.backward((self,), (grad_tensor,), bool(retain_graph))

    def gradient(self: Any) -> Any:
        """`.grad` as an array, or None. For a sparse embedding: the rows that have one, and their numbers."""
        grad = self.grad
        if grad is None or not getattr(self, "_is_sparse_table", False):
            return None if grad is None else grad.numpy()
        dense = grad.numpy()
        rows = np.flatnonzero(dense.any(1))
        return dense[rows], rows

    def _grad_name(self: Any) -> str:
        return f"{self.name}@GRAD"

    def register_hook(self: Any, hook: Callable[[Tensor], Tensor | None]) -> HookHandle:
        """Call `hook` with this tensor's gradient in each backward pass. A tensor that it returns replaces that."""
        if self.stop_gradient:
            raise PreconditionNotMet("A tensor with stop_gradient set has no gradient to call a hook with.")
        return HookHandle(gradients.add_hook(self, hook))

    def detach_(self: Any) -> Tensor:
        """Forget how this tensor was computed."""
        memory.rebind(self, memory.detached(self))
        return self

    @property
    def requires_grad(self: Any) -> bool:
        return not self.stop_gradient

    @requires_grad.setter
    def requires_grad(self: Any, wanted: bool) -> None:
        if not isinstance(wanted, bool):
            raise WrongType(f"`requires_grad` must be True or False, but got {wanted!r}.")
        self.stop_gradient = not wanted

    def requires_grad_(self: Any, requires_grad: bool = True) -> Tensor:
        self.requires_grad = requires_grad
        return self


def _length(x: Tensor) -> int:
    if not x.ndim:
        raise NoLength("A 0-d tensor has no length and no items.", hint="Use float(x) or x.item().")
    return x.shape[0]


@_attach(Tensor)
class _Elements:
    __getitem__ = indexing.getitem
    __setitem__ = indexing.assign_item
    __len__ = _length
    __repr__ = __str__ = to_string.to_string

    def __iter__(self: Any) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self: Any, value: Any) -> bool:
        return bool((self == value).any())

    def __index__(self: Any) -> int:
        return int(self)

    def __complex__(self: Any) -> complex:
        return complex(self._only_element("a complex number"))

    def __format__(self: Any, style: str) -> str:
        is_number = not isinstance(self, Variable) and (not self.ndim or (style and self.size == 1))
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


def _conversion(dtype: DType) -> Callable[[Tensor], Tensor]:
    def convert(self: Tensor) -> Tensor:
        return self.astype(dtype)

    return convert


_SHORT_NAMES = {
    "half": "float16", "float": "float32", "double": "float64", "byte": "uint8", "char": "int8", "short": "int16",
    "int": "int32", "long": "int64", "cfloat": "complex64", "cdouble": "complex128", "bool": "bool",
    "bfloat16": "bfloat16",
}  # fmt: skip
for _short, _label in _SHORT_NAMES.items():
    for _name in (_short, _label):
        setattr(Tensor, _name, _conversion(dtypes.as_dtype(_label)))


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


@_attach(Tensor)
class _Conversions:
    def astype(self: Any, dtype: DTypeLike) -> Tensor:
        """The tensor with this element type. From 3.0 on, that is the tensor itself if it has the type already."""
        dtype = dtypes.as_dtype(dtype)
        is_same = dtype is self.dtype and dialect.current.astype_keeps_self
        if is_same and not isinstance(self, Variable):
            return self
        out = copies.cast(self, dtype=dtype, source=self.dtype)
        if is_same:
            out.alias_of = self
        return out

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
        if device is not None and not isinstance(out, Variable) and places.as_place(device) != out.place:
            out = memory.moved(out, places.as_place(device), blocking)
        return out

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
        device = device or (None if isinstance(self, Variable) else self.place)
        return creation.full(size, fill_value, dtype or self.dtype, device=device, **options)  # type: ignore[call-arg]

    @spread(1)
    def new_zeros(self: Any, size: Any, **options: Any) -> Tensor:
        return self.new_full(size, 0, **options)

    @spread(1)
    def new_ones(self: Any, size: Any, **options: Any) -> Tensor:
        return self.new_full(size, 1, **options)

    new_empty = new_zeros

    __dlpack__ = memory.export
    __dlpack_device__ = memory.export_device


_copies = itertools.count()


def _state(tensor: Tensor) -> dict[str, Any]:
    """What a tensor holds besides its data and its history."""
    return {
        key: value
        for key, value in vars(tensor).items()
        if key not in ("_torch", "_attached", "_grad_is_zero", "_grad_was_read", "_writes")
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


@_attach(Tensor)
class _Storage:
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
                raise Mismatch(f"set_value takes an array or a tensor, but got {type(value).__name__}.")
            value = memory.over_array(np.asarray(value))
        fits = value.shape == self.shape or (value.size == self.size == 1 and value.ndim + self.ndim == 1)
        if not fits or value.dtype is not self.dtype:
            raise Mismatch(
                f"{self.name!r} holds {self.dtype.label} in the shape {self.shape}, "
                f"but the new value holds {value.dtype.label} in the shape {value.shape}."
            )
        with mode.eager():
            overwrite(self, value if value.ndim == self.ndim else value.reshape(self.shape))

    def copy_(self: Any, src: Any, blocking: bool = True, non_blocking: bool = False) -> Tensor:
        """Take over the values of `src`. If this tensor is empty, it takes the shape and the type as well."""
        src = src if isinstance(src, Tensor) else creation.to_tensor(src)
        if not isinstance(self, Variable) and not self.size:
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
        creation.check_shape(shape, "resize_")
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
        made: Variable = create(**{"name": self.name, "shape": self.shape, "dtype": self.dtype, **flags, **kwargs})
        return made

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

    is_sparse_coo = is_sparse_csr = is_selected_rows = is_dist = is_sparse

    def __deepcopy__(self: Any, memo: dict[int, Any]) -> Tensor:
        twin = memo[id(self)] = _restored(type(self), self, self.dtype, self.stop_gradient, self.place)
        vars(twin).update(copy.deepcopy(_state(self), memo))
        twin.name = f"{self.name}_deepcopy_{next(_copies)}"
        return twin

    def __reduce_ex__(self: Any, protocol: Any) -> tuple[Any, ...]:
        return _restored, (type(self), self.numpy(), self.dtype.label, self.stop_gradient), _state(self)


@_attach(Variable)
class _InPrograms:
    __deepcopy__, __reduce_ex__, __format__ = None, object.__reduce_ex__, object.__format__

    @property
    def size(self: Any) -> Any:
        """The number of elements, as a variable. It was a method until 3.0."""
        return numel(self) if self.block.program.is_pir else lambda: numel(self)

    def __len__(self: Any) -> int:
        if self.type is not Kind.LOD_TENSOR or _length(self) < 0:
            raise NoValue(f"The length of `{self.name}` is known only at run time.", hint="Use paddle.shape(x)[0].")
        return _length(self)

    def detach(self: Any) -> Tensor:
        """The same value, through which no gradient flows."""
        out = indexing.alias(self) if dialect.current.views else copies.assign(self)
        out.stop_gradient = True
        return out

    data = property(detach)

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
