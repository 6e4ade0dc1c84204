"""Switching PyTorch's gradient recording and running its engine, without the Python checks that cost each step."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch

_run = getattr(torch.autograd.graph, "_engine_run_backward", None)

is_enabled: Callable[[], bool] = torch.is_grad_enabled
set_enabled: Callable[[bool], object] = getattr(torch._C, "_set_grad_enabled", torch.set_grad_enabled)


def accumulate(outputs: Sequence[torch.Tensor], seeds: Sequence[torch.Tensor], retain: bool, create: bool) -> None:
    """Add each leaf's gradient to its `.grad`."""
    if _run is None:
        torch.autograd.backward(outputs, seeds, retain, create)
    else:
        _run(tuple(outputs), tuple(seeds), retain, create, (), allow_unreachable=True, accumulate_grad=True)


def collect(
    outputs: Sequence[torch.Tensor],
    inputs: Sequence[torch.Tensor],
    seeds: Sequence[torch.Tensor],
    retain: bool,
    create: bool,
) -> tuple[torch.Tensor | None, ...]:
    """The gradient for each input, dense, or None where there is no path."""
    if _run is None:
        found = torch.autograd.grad(outputs, inputs, seeds, retain, create, allow_unused=True)
    else:
        found = _run(tuple(outputs), tuple(seeds), retain, create, tuple(inputs), True, accumulate_grad=False)
    return tuple(each.to_dense() if each is not None and each.is_sparse else each for each in found)


def retraced(
    compute: Callable[..., torch.Tensor],
    inputs: Sequence[Any],
    wanted: Sequence[bool],
    grad: torch.Tensor,
    create: bool,
) -> list[torch.Tensor | None]:
    """The gradients of `compute(*inputs)`, which with `create` can be differentiated."""
    with torch.enable_grad():
        # The search stops at these views, even where one input was computed from another.
        starts = [
            each.view_as(each).requires_grad_() if want else each for each, want in zip(inputs, wanted, strict=True)
        ]
        found = iter(collect([compute(*starts)], list(itertools.compress(starts, wanted)), [grad], create, create))
    return [next(found) if want else None for want in wanted]


def applier(function: type[torch.autograd.Function]) -> Callable[..., Any]:
    """`function.apply`, without its support for functorch, which takes as long as a small kernel."""
    direct: Callable[..., Any] = getattr(super(torch.autograd.Function, function), "apply", function.apply)
    return direct


def version(tensor: torch.Tensor) -> int:
    """How often the tensor's memory has been changed in place."""
    return int(getattr(tensor, "_version", 0))


_storage_users = getattr(torch._C, "_storage_Use_Count", None)


def has_aliases(tensor: torch.Tensor) -> bool:
    """Whether another tensor, another process or an array may lie in the same memory."""
    storage = tensor.untyped_storage()
    if _storage_users is None or not storage.resizable() or (tensor.is_cpu and storage.is_shared()):
        return True
    return bool(_storage_users(storage._cdata) > 2)  # The tensor and `storage` are two.


keeps_graph: Callable[[], bool] = getattr(torch._C._autograd, "_get_current_graph_task_keep_graph", lambda: True)
"""Whether the backward pass that is running may be followed by another over the same graph."""

_saving_hooks = getattr(torch._C._autograd, "_top_saved_tensors_default_hooks", lambda _: None)


def hooks_saved_tensors() -> bool:
    """Whether someone has asked to see each tensor that is saved for a backward pass."""
    return _saving_hooks(True) is not None


def after_backward(call: Callable[[], None]) -> None:
    """For a hook: call this when the running backward pass ends, after whatever was put off earlier."""
    torch.autograd.Variable._execution_engine.queue_callback(call)


unobserved: Callable[[], Any] = getattr(torch._C, "DisableTorchFunction", contextlib.nullcontext)
"""A block whose calls no `TorchFunctionMode` sees."""
