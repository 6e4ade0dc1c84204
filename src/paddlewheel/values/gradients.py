"""The gradients of eager tensors."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

import torch

from paddlewheel.backend import recording
from paddlewheel.core.errors import EnforceNotMet, InvalidArgument, PreconditionNotMet
from paddlewheel.values.tensor import Tensor, wrap


def _holder(tensor: Tensor) -> torch.Tensor:
    """The PyTorch tensor that keeps the gradient, which outlasts a change of `stop_gradient`."""
    return tensor._torch if tensor._attached is None else tensor._attached


def get(tensor: Tensor) -> Tensor | None:
    """The gradient so far, or None if there has been none. It shares memory with the stored one."""
    holder = tensor._torch if tensor._attached is None else tensor._attached
    grad = holder.grad if holder.is_leaf or holder.retains_grad else None
    if grad is None:
        if not tensor.__dict__.get("_grad_is_zero"):
            return None
        grad = holder.grad = torch.zeros_like(holder)
    return wrap(grad)


def put(tensor: Tensor, grad: Tensor | None) -> None:
    if grad is None:
        return clear(tensor, False)
    holder = _holder(tensor)
    if grad._torch.shape != holder.shape:
        raise InvalidArgument(f"The gradient of {tensor.name!r} must have the shape {tensor.shape}, not {grad.shape}.")
    if not holder.is_leaf:
        holder.retain_grad()
    holder.grad = grad._torch.detach().to(holder)


def clear(tensor: Tensor, set_to_zero: bool = True) -> None:
    """The zeros are made only if they are read, so that the next backward pass has nothing to add to."""
    holder = tensor._torch if tensor._attached is None else tensor._attached
    if (holder.is_leaf or holder.retains_grad) and holder.grad is not None:
        holder.grad = None
        tensor._grad_is_zero = set_to_zero
    elif not set_to_zero:
        tensor._grad_is_zero = False


def retain(tensor: Tensor) -> None:
    if tensor._torch.requires_grad:
        tensor._torch.retain_grad()


def is_leaf(tensor: Tensor) -> bool:
    return bool(tensor._torch.is_leaf)


def add_hook(tensor: Tensor, hook: Callable[[Tensor], Tensor | None]) -> Callable[[], None]:
    """Pass the tensor's gradient through `hook`. Returns the function that removes it."""

    def call(grad: torch.Tensor | None) -> torch.Tensor | None:
        changed = None if grad is None else hook(wrap(grad))
        return None if changed is None else changed._torch

    remove: Callable[[], None] = tensor._torch.register_hook(call).remove
    return remove


def _seeded(outputs: Sequence[Tensor], seeds: Sequence[Tensor | None]) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
    ends, starts = [], []
    for output, seed in zip(outputs, seeds, strict=True):
        end = output._torch
        if not end.requires_grad:
            continue
        if seed is None:
            start = torch.ones_like(end)
        elif seed._torch.shape == end.shape or seed._torch.numel() == end.numel() == 1:
            start = seed._torch.to(end).reshape(end.shape)
        else:
            raise InvalidArgument(f"The gradient given for an output of shape {output.shape} has shape {seed.shape}.")
        ends.append(end)
        starts.append(start)
    return ends, starts


def _explained(error: RuntimeError) -> Exception:
    if isinstance(error, EnforceNotMet):
        return error
    if found := re.search(r"\[(.*?)\].* is at version (\d+); expected version (\d+)", str(error)):
        return PreconditionNotMet(
            "A tensor that the backward pass needs was changed in place after it was used: "
            f"received tensor_version:{found[2]} != wrapper_version_snapshot:{found[3]}.",
            hint="Use the operation without the trailing underscore, or change a clone().",
        )
    if "backward through the graph a second time" in str(error):
        return PreconditionNotMet(
            "This part of the graph was freed by an earlier backward pass.",
            hint="Pass retain_graph=True to every backward() or paddle.grad() but the last.",
        )
    return error


def backward(outputs: Sequence[Tensor], seeds: Sequence[Tensor | None], retain: bool, create: bool = False) -> None:
    ends, starts = _seeded(outputs, seeds)
    if ends:
        try:
            recording.accumulate(ends, starts, retain, create)
        except RuntimeError as error:
            raise _explained(error).with_traceback(error.__traceback__) from None


def grad(
    outputs: Sequence[Tensor],
    inputs: Sequence[Tensor],
    seeds: Sequence[Tensor | None],
    retain: bool,
    create: bool,
    blocked: Sequence[Tensor] = (),
) -> list[Tensor | None]:
    """The gradient for each input, or None where there is no path. None flows through the tensors in `blocked`."""
    ends, starts = _seeded(outputs, seeds)
    wanted = [each._torch for each in inputs if each._torch.requires_grad]
    if not ends or not wanted:
        return [None] * len(inputs)
    hooks = [each._torch.register_hook(torch.zeros_like) for each in blocked if each._torch.requires_grad]
    try:
        found = iter(recording.collect(ends, wanted, starts, retain, create))
    except RuntimeError as error:
        raise _explained(error).with_traceback(error.__traceback__) from None
    finally:
        for hook in hooks:
            hook.remove()
    grads = [next(found) if each._torch.requires_grad else None for each in inputs]
    return [None if each is None else wrap(_as_result(each, create)) for each in grads]


def _as_result(grad: torch.Tensor, create: bool) -> torch.Tensor:
    """A sum's gradient arrives as a broadcast view. With `create`, Paddle's is differentiable even if constant."""
    grad = grad.contiguous()
    return grad.detach().requires_grad_() if create and not grad.requires_grad else grad
