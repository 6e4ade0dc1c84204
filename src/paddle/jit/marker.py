"""Marks that tell `to_static` how to treat a function, a layer's class or a tensor."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from paddle.jit.api import not_to_static
from paddlewheel.capture import session
from paddlewheel.values.tensor import Tensor

__all__ = ["capture_control_flow", "dynamic_dims", "force_dynamic", "not_to_static", "unified"]


def unified(fn: Any = None, *, for_sot: bool = True, for_ast: bool = True) -> Any:
    """`not_to_static`, also for a layer's class. `for_sot` concerns only Paddle's translator of bytecode."""
    if fn is None:
        return functools.partial(unified, for_sot=for_sot, for_ast=for_ast)
    if for_ast:
        not_to_static(vars(fn).get("forward", fn) if isinstance(fn, type) else fn)
    return fn


def force_dynamic(fn: Any = None) -> Any:
    """Have this run eagerly on each call, and with it the function that calls it. `full_graph` overrides that."""
    if fn is None:
        return force_dynamic
    if isinstance(fn, type):
        fn.forward = force_dynamic(fn.forward)  # type: ignore[attr-defined]
        return fn

    @functools.wraps(fn)
    def marked(*args: Any, **kwargs: Any) -> Any:
        session.require_whole_graph(f"`{fn.__name__}` is marked force_dynamic.")
        return fn(*args, **kwargs)

    return marked


def capture_control_flow(fn: Any = None) -> Any:
    """A hint: branches and loops on tensors are always captured."""
    return capture_control_flow if fn is None else fn


def dynamic_dims(tensor: Tensor, dims: int | Sequence[int]) -> None:
    """A hint that cannot change a result. To have one program serve many sizes, give an `input_spec`."""
