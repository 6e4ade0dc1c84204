"""Reading the arguments that layers and their functions share."""

from __future__ import annotations

import inspect
from collections.abc import Collection
from typing import Any

import numpy as np

from paddle._core.checks import one_of
from paddle._core.public import Function
from paddlewheel.core.errors import BadShape, InvalidArgument, WrongType
from paddlewheel.ir import Variable
from paddlewheel.ops.creation import copies
from paddlewheel.values.tensor import Tensor

FORMATS = {1: ("NCL", "NLC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}


def x_or_input(forward: Function) -> Function:
    """Show tools the signature `(x)` for a `forward` that, to be quick, takes `input=` for `x` itself."""
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    vars(forward)["__signature__"] = inspect.Signature([inspect.Parameter(name, kind) for name in ("self", "x")])
    return forward


def tensor(x: Any, name: str = "x") -> Tensor:
    if not isinstance(x, Tensor):
        raise WrongType(f"`{name}` must be a tensor, but got {type(x).__name__}.")
    return x


def floating(x: Any, name: str = "x") -> Any:
    """Refuse a program's integer variable while it is being built. Eager kernels speak for themselves."""
    if isinstance(x, Variable) and not x.dtype.is_inexact:
        raise WrongType(f"`{name}` must have a floating type, but it has {x.dtype.label}.")
    return x


def with_rank(x: Tensor, ranks: Collection[int], name: str = "x") -> Tensor:
    if tensor(x, name).ndim not in ranks:
        raise BadShape(f"`{name}` must have {' or '.join(map(str, ranks))} axes, but its shape is {x.shape}.")
    return x


def per_axis(value: Any, dims: int, name: str) -> list[int]:
    """One integer for each of `dims` axes, from one for all or from a list."""
    if isinstance(value, int | np.integer):
        return [int(value)] * dims
    items = list(value) if isinstance(value, list | tuple | np.ndarray) else []
    if len(items) != dims or not all(isinstance(item, int | np.integer | Tensor) for item in items):
        raise InvalidArgument(f"`{name}` must be an integer or a list of {dims}, but it is {value!r}.")
    return [item if isinstance(item, Tensor) else int(item) for item in items]  # type: ignore[misc]


def is_channels_last(data_format: str, dims: int) -> bool:
    return bool(one_of(data_format, FORMATS[dims], "data_format") == FORMATS[dims][1])


def window_padding(padding: Any, dims: int, channels_last: bool) -> tuple[list[int], str]:
    """The numbers, one or two for each spatial axis, and the algorithm: "EXPLICIT", "SAME" or "VALID"."""
    if isinstance(padding, str):
        return [0] * dims, one_of(padding.upper(), ("SAME", "VALID"), "padding")
    if isinstance(padding, list | tuple) and padding and isinstance(padding[0], list | tuple):
        pairs = list(padding)
        if len(pairs) == dims + 2 and any([*pairs.pop(-1 if channels_last else 1), *pairs.pop(0)]):
            raise InvalidArgument(f"The batch and channel axes cannot be padded, but `padding` is {padding}.")
        numbers = per_axis([each for pair in pairs for each in pair], 2 * dims, "padding")
    else:
        both_ends = isinstance(padding, list | tuple) and len(padding) == 2 * dims
        numbers = per_axis(padding, dims * (1 + both_ends), "padding")
    if min(numbers) < 0:
        raise InvalidArgument(f"`padding` cannot be negative, but it is {padding}.")
    return numbers[::2] if len(numbers) > dims and numbers[::2] == numbers[1::2] else numbers, "EXPLICIT"


def size_of(x: Tensor, axis: int) -> Any:
    """The size of an axis: a number if it is known, and a variable if not."""
    size = x.shape[axis]
    return size if size >= 0 else copies.shape(x)[axis]
