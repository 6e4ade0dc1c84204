"""Giving each gradient memory of its own.

PyTorch hands one gradient to both operands of a sum, and a leaf takes over a view of it without a copy. Two leaves
can so end up with one `.grad`, in which the next backward pass, or clipping, counts twice.
"""

from __future__ import annotations

from collections.abc import Iterable

import torch

_reached: list[torch.Tensor] = []  # The leaves that have got a gradient since `separate` last ran.


def leaf(data: torch.Tensor) -> torch.Tensor:
    """A leaf over the memory of `data` that wants a gradient."""
    made = data.detach().requires_grad_()
    if type(made) is torch.Tensor:
        made.register_post_accumulate_grad_hook(_reached.append)
    return made


def storages(tensors: Iterable[torch.Tensor]) -> set[torch.UntypedStorage]:
    return {each.untyped_storage() for each in tensors}


def separate(seeds: Iterable[torch.Tensor]) -> None:
    """After a backward pass, copy each new gradient that lies in the memory of a seed or of another one."""
    taken = storages(seeds)
    leaves = _reached.copy()
    del _reached[: len(leaves)]  # Another thread may be adding to it.
    for each in leaves:
        grad = each.grad
        if grad is not None and not grad.is_sparse:
            storage = grad.untyped_storage()
            if storage in taken:
                each.grad = grad.clone()
            taken.add(storage)
