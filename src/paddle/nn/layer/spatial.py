"""Layers that come for one, two and three spatial axes, and whose constructor is written once."""

from __future__ import annotations

import inspect
import types
from typing import Any, ClassVar

from paddle._core.signatures import formerly
from paddle.nn._arguments import FORMATS
from paddle.nn.layer.layers import Layer


def _with_layout(function: Any, data_format: str) -> Any:
    """A copy of `function` with another default for `data_format`."""
    parameters = inspect.signature(function).parameters.values()
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
    defaults["data_format"] = data_format
    twin = types.FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    twin.__kwdefaults__ = {name: defaults.pop(name) for name in function.__kwdefaults__ or ()} or None
    twin.__defaults__, twin.__annotations__ = tuple(defaults.values()), function.__annotations__
    return twin


class Spatial(Layer):
    """`class Conv1D(_Convolution, dims=1)` has the constructor of its base, but "NCL" as the default `data_format`."""

    _dims: ClassVar[int]
    _channels_last = False
    _former_order: str | None = None  # The constructor's positional parameters up to 2.6, where they differ.

    def __init_subclass__(cls, dims: int | None = None, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if dims is not None:
            init = _with_layout(cls.__init__, FORMATS[dims][cls._channels_last])
            init.__qualname__ = f"{cls.__qualname__}.__init__"
            cls._dims = dims
            cls.__init__ = formerly(cls._former_order)(init) if cls._former_order else init  # type: ignore[method-assign]
