"""Small operations that serve an eager tensor and a program's variable alike, so that callers need not ask which."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable
from typing import Any, cast

import numpy as np
import torch

from paddlewheel.core import dtypes, places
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
        with _adding_beside(like):
            return _op("fill_constant")(shape=[1] if like.ndim else [], value=value, dtype=dtype)
    if dtype.is_floating_point and dtype is not float64 and not -6e4 < value < 6e4:
        return wrap(torch.scalar_tensor(value, dtype=torch.float64).to(like._torch.device, dtype.torch))
    return wrap(torch.scalar_tensor(value, dtype=dtype.torch, device=like._torch.device))


def from_array(like: Tensor, array: Any, dtype: DType | None = None) -> Tensor:
    """An array or a list as a tensor in the place, or the program, of `like`."""
    if not isinstance(like, Variable):
        return wrap(from_data(array, dtype, like.place.device))
    with _adding_beside(like):
        return building.constant(wrap(from_data(array, dtype, places.CPUPlace().device)).numpy())


def blank(*args: Any, **declaration: Any) -> Tensor:
    """A tensor without data, for an op to write. The arguments are those of `Block.create_var`."""
    if mode.is_static():
        return mode.current_block().create_var(*args, **declaration)
    kept = {key: declaration.get(key) for key in ("name", "persistable")}
    return Tensor(dtype=dtypes.or_default(declaration.get("dtype")), **kept)


def in_mode_of(x: Tensor | None, startup: Program | None = None) -> contextlib.AbstractContextManager[None]:
    """Add ops to the program of `x`, or run them at once if it has none."""
    return mode.building(x.block.program, startup) if isinstance(x, Variable) else mode.eager()


def put(target: Tensor, value: Tensor) -> None:
    """Update `target` in place: at once and unseen by autograd, or whenever its program runs."""
    if isinstance(target, Variable) or isinstance(value, Variable):
        _op("assign")(value, out=target)
    else:
        overwrite(target, value)


def assigned(target: Tensor, value: Tensor) -> Tensor:
    """`target`, with the value, shape, type and history of `value` from now on."""
    if mode.is_static() or isinstance(value, Variable):
        return _op("assign")(value, out=target)
    memory.replace(target, value)
    return target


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


def one(x: Tensor) -> Tensor:
    """Give a 0-d result the shape [1], as a `fluid` function does in every dialect."""
    if x.ndim:
        return x
    if isinstance(x, Variable) and x.op is not None and not x.persistable:
        x.set_shape([1])  # The compiler gives a 0-d result the shape [1] where it is declared so.
        return x
    return x.reshape([1])


def hide_sizes(x: Tensor, axes: tuple[int, ...]) -> None:
    """Show a script that builds its own program -1 for these sizes or, without `axes`, no shape."""
    if isinstance(x, Variable) and not mode.is_capturing():
        x.shown_shape = tuple(-1 if axis in axes else size for axis, size in enumerate(x.shape)) if axes else ()


def as_target(x: Tensor) -> Tensor | None:
    """The `out` of a layer that works in place: a temporary or input of a script's own program, and nothing else."""
    return x if isinstance(x, Variable) and not x.persistable and not mode.is_capturing() else None


def stopped_in_program(x: Tensor) -> Tensor:
    """`x`, made a constant of the program that a script builds. Eager and captured code keep its gradient."""
    if building.own_block() is not None:
        x.stop_gradient = True
    return x


def integer(x: Any) -> Any:
    """The number in an eager tensor. Anything else stays, so a tensor comes back only if a run must tell its value."""
    return int(x) if isinstance(x, Tensor) and not isinstance(x, Variable) else x


def listed(values: Any) -> list[Any]:
    """The items of a list, array or tensor. Those of a program's variable are variables."""
    if isinstance(values, Variable):
        return [values] if values.ndim == 0 else [values[index] for index in range(values.shape[0])]
    if isinstance(values, Tensor | np.ndarray):
        return np.asarray(values).reshape(-1).tolist()
    return [each.item() if isinstance(each, np.generic) else each for each in values]


def variables(items: Iterable[Any]) -> list[Variable]:
    return [each for each in items if isinstance(each, Variable)]


def eager_tensors(items: Iterable[Any]) -> list[Tensor]:
    return [each for each in items if isinstance(each, Tensor) and not isinstance(each, Variable)]


def program_of(x: Tensor) -> Program:
    """For an eager tensor, the default program."""
    return x.block.program if isinstance(x, Variable) else mode.main_program()


def _op(type_: str) -> Callable[..., Tensor]:
    return cast(Callable[..., Tensor], registry.lookup(type_)[0])


def _adding_beside(x: Tensor) -> Any:
    elsewhere = isinstance(x, Variable) and not (mode.is_static() and mode.current_block().find(x.name) is not None)
    return mode.building(x.block.program) if elsewhere else mode.named("tmp", mode.THREAD.prefix or "tmp")
