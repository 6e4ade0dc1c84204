"""The eager tensor. Its operators and most methods are public functions, which `paddle.tensor` attaches."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from paddlewheel.core import dtypes, places, unique_name
from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.values import accumulation, channels_last, reversed_views, shadows
from paddlewheel.values.channels_last import IN_USE, as_it_lies
from paddlewheel.values.convert import Array, from_data, to_numpy
from paddlewheel.values.nested import LoD

if TYPE_CHECKING:  # The API attaches the methods, and a stub lists them for editors.
    from paddlewheel.values.methods import Methods
else:
    Methods = object

_numbers = itertools.count()
_SETTINGS = ("value", "place", "persistable", "zero_copy", "name", "stop_gradient")


class Tensor(Methods):
    """An array on a device, which can record how it was computed.

    It wraps a `torch.Tensor` and is no subclass of it, since `shape`, `size` and many more mean other things.
    """

    _torch: torch.Tensor
    _image: channels_last.Image | None = None  # Stands in for `_torch` until that is read.
    # While `stop_gradient` is set, `_torch` is detached and the tensor with the history waits here.
    _attached: torch.Tensor | None = None
    _lod: LoD = ()
    _shape_type: type[list[int]] = list
    _name: str | None = None
    _wants_gradient = False  # For the types that PyTorch does not differentiate.
    _grad_is_zero = False  # The gradient was cleared, and its zeros have not been made yet.
    _grad_was_read = False  # A script may hold the gradient's memory.
    _is_blank = False  # If it is empty, that is for want of data: it was only declared, or it was cleared.
    persistable = False
    _from_fluid = False  # A function of `fluid.layers` made it, so its script is older than NumPy 2.4.

    __array_priority__ = 100

    def __init__(self, *args: Any, dtype: Any = None, data: Any = None, device: Any = None, **settings: Any) -> None:
        """`Tensor(value, place, persistable, zero_copy, name, stop_gradient)` copies an array, or shares a tensor.

        As in PyTorch, a list gives float32, and integers are the sizes of a new tensor. `zero_copy` is only a hint.
        """
        if args and all(type(each) is int for each in args):
            args = (np.zeros(args, np.float32),)
        given = {"value": () if data is None else data, "place": device, **dict(zip(_SETTINGS, args, strict=False))}
        if unknown := [*(settings.keys() - _SETTINGS), *args[len(_SETTINGS) :]]:
            raise WrongType(f"Tensor takes {', '.join(_SETTINGS)} and dtype, but also got {unknown}.")
        given.update(settings)
        if dtype is None and isinstance(given["value"], list | tuple) and not np.iscomplexobj(given["value"]):
            dtype = dtypes.float32
        chosen = None if dtype is None else dtypes.as_dtype(dtype)
        value, where = given["value"], places.as_place(given["place"]).device
        if isinstance(value, Tensor):
            self._torch = shadows.plain(value._torch).detach().to(where, chosen and chosen.torch)
        else:
            self._torch = from_data(value, chosen, where)
        self._name = given.get("name")
        if not args and data is None and "value" not in settings:
            self._is_blank = True
        if given.get("persistable"):
            self.persistable = True
        if not given.get("stop_gradient", True):
            self.stop_gradient = False

    @property
    def name(self) -> str:
        if self._name is None:
            self._name = f"generated_tensor_{next(_numbers)}"
        return self._name

    @name.setter
    def name(self, name: str) -> None:
        self._name = name

    @property
    def shape(self) -> list[int]:
        return self._shape_type((as_it_lies(self) if IN_USE and self._image else self._torch).shape)

    @property
    def ndim(self) -> int:
        return int((as_it_lies(self) if IN_USE and self._image else self._torch).ndim)

    @property
    def dtype(self) -> dtypes.DType:
        return dtypes.FROM_TORCH[(as_it_lies(self) if IN_USE and self._image else self._torch).dtype]

    @property
    def place(self) -> places.Place:
        return places.place_of(as_it_lies(self).device)

    @property
    def stop_gradient(self) -> bool:
        return not ((as_it_lies(self) if IN_USE and self._image else self._torch).requires_grad or self._wants_gradient)

    @stop_gradient.setter
    def stop_gradient(self, stop: bool) -> None:
        if not self.dtype.is_inexact:
            self._wants_gradient = not stop
            self._torch = shadows.plain(self._torch) if stop else shadows.wanting_gradient(self._torch)
        elif stop and self._torch.requires_grad:
            self._attached, self._torch = self._torch, self._torch.detach()
        elif not stop and not self._torch.requires_grad:
            kept, self._attached = self._attached, None
            self._torch = accumulation.leaf(self._torch) if kept is None else kept

    def numpy(self, set_to_1d: bool = False) -> Array:
        """A copy of the data. bfloat16 comes back as its bits, in uint16. `set_to_1d` is a hint from 2.5."""
        return to_numpy(self._torch)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.numpy(), dtype)

    def _only_element(self, purpose: str) -> Any:
        data = self._torch
        if data.numel() != 1:
            raise InvalidArgument(
                f"Only a tensor with one element can become {purpose}, but the shape is {self.shape}."
            )
        return data.item()

    def __bool__(self) -> bool:
        """Paddle tests `x > 0`, so negative numbers and NaN are false. For bfloat16 it tests the bits."""
        value = self._only_element("a bool")
        if type(value) is complex:
            return (value.real, value.imag) > (0, 0)
        return bool(self._torch.view(torch.int16) if self._torch.dtype is torch.bfloat16 else value > 0)

    def __float__(self) -> float:
        return float(self._only_element("a float"))

    def __int__(self) -> int:
        return int(self._only_element("an int"))

    def __hash__(self) -> int:
        return id(self)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...
        def __getitem__(self, index: Any) -> Tensor: ...
        def __setitem__(self, index: Any, value: Any) -> None: ...
        def __len__(self) -> int: ...
        def __iter__(self) -> Any: ...
        def __neg__(self) -> Tensor: ...
        def __add__(self, other: Any) -> Tensor: ...
        def __eq__(self, other: Any) -> Any: ...

        __abs__ = __invert__ = __neg__
        __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __add__
        __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __pow__ = __rpow__ = __matmul__ = __add__
        __and__ = __or__ = __xor__ = __lt__ = __le__ = __gt__ = __ge__ = __add__
        __ne__ = __eq__


class Parameter(Tensor):
    """A tensor that optimizers update, eager or in a program, with the settings of its `ParamAttr`."""

    persistable = True
    regularizer: Any = None
    need_clip = True
    do_model_average: bool | None = None
    is_distributed = False
    optimize_attr: dict[str, Any]

    def __init__(self, data: Any = None, requires_grad: Any = True, **settings: Any) -> None:
        """A parameter over the memory of `data`, with settings such as `name` and `trainable`.

        `Parameter(shape, dtype)`, as Paddle has it for `EagerParamBase`, gives zeros.
        """
        if "shape" in settings or "dtype" in settings or (isinstance(data, list | tuple) and requires_grad is not True):
            shape, dtype = settings.pop("shape", data), dtypes.as_dtype(settings.pop("dtype", requires_grad))
            data = wrap(torch.zeros(list(shape), dtype=dtype.torch, device=places.as_place(None).device))
            requires_grad = True
        if not isinstance(data, Tensor | None):
            raise WrongType(f"A parameter is made from a tensor, but got {type(data).__name__}.")
        self._torch = (Tensor() if data is None else data)._torch.detach()
        self._name = unique_name.generate("_eager_param_base")
        self.optimize_attr = {"learning_rate": 1.0}
        self.stop_gradient = not requires_grad
        for name, value in settings.items():
            if name != "type":  # Paddle's kind of variable, of which eager mode has one.
                setattr(self, name, value)

    @classmethod
    def from_tensor(cls, tensor: Tensor, **settings: Any) -> Parameter:
        """A parameter over the memory of `tensor`, with settings such as `name` and `trainable`."""
        return cls(tensor, **settings)

    @property
    def trainable(self) -> bool:
        return not self.stop_gradient

    @trainable.setter
    def trainable(self, trainable: bool) -> None:
        self.stop_gradient = not trainable


def wrap(data: torch.Tensor) -> Tensor:
    """A tensor over `data`, without a copy."""
    tensor = object.__new__(Tensor)
    tensor._torch = data
    return tensor


def wrap_image(data: torch.Tensor) -> Tensor:
    """A tensor that seems contiguous, over a new channels-last result."""
    if not IN_USE:
        Tensor._torch = channels_last.ByRows()  # type: ignore[assignment]
        IN_USE.append(True)
    tensor = object.__new__(Tensor)
    tensor._image = channels_last.held(data)
    return tensor


def as_parameter(tensor: Tensor, name: str) -> Parameter:
    """An eager parameter that takes over the memory of `tensor`."""
    parameter = object.__new__(Parameter)
    parameter._torch = tensor._torch.detach()
    parameter._name = name
    parameter.optimize_attr = {"learning_rate": 1.0}
    parameter.stop_gradient = False
    return parameter


def overwrite(tensor: Tensor, value: Tensor) -> None:
    """Give `tensor` the contents of `value`, unseen by autograd, so that a retained graph stays usable."""
    old, new = tensor._torch, value._torch.detach()
    if old.shape == new.shape and old.dtype == new.dtype:
        old.data.copy_(new)
        if reversed_views.TIES:
            reversed_views.propagate(old, recorded=False)
    else:
        stopped = tensor.stop_gradient
        tensor._torch, tensor._attached = new.to(old.device, copy=True).contiguous(), None
        tensor.stop_gradient = stopped
