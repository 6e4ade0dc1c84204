"""Small operations that serve an eager tensor and a program's variable alike, so that callers need not ask which."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable
from typing import Any, cast

import torch

from paddlewheel.core import places
from paddlewheel.core.dtypes import DType, float64
from paddlewheel.dispatch import building, mode
from paddlewheel.ir import Program, Variable
from paddlewheel.schema import registry
from paddlewheel.values import memory
from paddlewheel.values.convert import from_data
from paddlewheel.values.tensor import Tensor, overwrite, wrap


def constant(like: Tensor, value: Any, dtype: DType | None = None) -> Tensor:
    """A number as a tensor that broadcasts with `like`, in its type unless another is given."""
    dtype = dtype or like.dtype
    if isinstance(like, Variable) or mode.is_static():
        with _program_of(like):
            return _op("fill_constant")(shape=[1] if like.ndim else [], value=value, dtype=dtype)
    if dtype.is_floating_point and dtype is not float64 and not -6e4 < value < 6e4:
        return wrap(torch.scalar_tensor(value, dtype=torch.float64).to(like._torch.device, dtype.torch))
    return wrap(torch.scalar_tensor(value, dtype=dtype.torch, device=like._torch.device))


def from_array(like: Tensor, array: Any, dtype: DType | None = None) -> Tensor:
    """An array or a list as a tensor in the place, or the program, of `like`."""
    if not isinstance(like, Variable):
        return wrap(from_data(array, dtype, like.place.device))
    with _program_of(like):
        return building.constant(wrap(from_data(array, dtype, places.CPUPlace().device)).numpy())


def in_mode_of(x: Tensor, startup: Program | None = None) -> contextlib.AbstractContextManager[None]:
    """Add ops to the program of `x`, or run them at once if it has none."""
    return mode.building(x.block.program, startup) if isinstance(x, Variable) else mode.eager()


def put(target: Tensor, value: Tensor) -> None:
    """Update `target` in place: at once and unseen by autograd, or whenever its program runs."""
    if isinstance(target, Variable) or isinstance(value, Variable):
        _op("assign")(value, out=target)
    else:
        overwrite(target, value)


def untracked(x: Tensor) -> Tensor:
    """The memory of an eager `x`, unseen by autograd, which `detach` copies as 1.8. A variable stays as it is."""
    return x if isinstance(x, Variable) else memory.detached(x)


def finds(x: Any, test: Callable[[Any], Tensor]) -> bool:
    """Whether `test` marks a number, or an element of a tensor. A variable has none yet, and gets no operation."""
    if not isinstance(x, Tensor):
        return bool(test(x))
    with mode.eager():
        return not isinstance(x, Variable) and bool(test(x)._torch.any())


def moved(x: Tensor, place: places.Place, blocking: bool) -> Tensor:
    """`x` in this place. That of a variable is chosen when its program runs."""
    return x if isinstance(x, Variable) or place == x.place else memory.moved(x, place, blocking)


def declared(x: Tensor, shape: Iterable[int | None]) -> Tensor:
    """`x`, with sizes that the caller knows better than the shape rule did. An eager tensor has its own."""
    if isinstance(x, Variable):
        x.set_shape(shape)
    return x


def _op(type_: str) -> Callable[..., Tensor]:
    return cast(Callable[..., Tensor], registry.lookup(type_)[0])


def _program_of(x: Tensor) -> Any:
    elsewhere = isinstance(x, Variable) and not (mode.is_static() and mode.current_block().find(x.name) is not None)
    return mode.building(x.block.program) if elsewhere else mode.named("tmp", mode.THREAD.prefix or "tmp")
