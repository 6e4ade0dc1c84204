"""Finding the computation that makes a NaN or an infinity."""

from __future__ import annotations

import functools
import warnings
from typing import Any

import torch

from paddlewheel.core.errors import PreconditionNotMet
from paddlewheel.values.nested import map_tensors
from paddlewheel.values.tensor import Tensor


def check(value: Any, *, what: str, aborts: bool) -> None:
    """Raise, or else warn, if a tensor in `value` holds a NaN or an infinity. `what` names it in the message."""

    def check_one(data: torch.Tensor) -> None:
        numbers = data.detach().coalesce().values() if data.is_sparse else data.detach()
        if (numbers.is_floating_point() or numbers.is_complex()) and not numbers.isfinite().all():
            message = f"{what}, of shape {list(data.shape)}, holds NaN or Inf."
            if aborts:
                raise PreconditionNotMet(message)
            warnings.warn(message, RuntimeWarning, stacklevel=2)

    map_tensors(check_one, value)


def _check_gradients(name: str, aborts: bool, grads: tuple[torch.Tensor | None, ...], _: Any) -> None:
    for grad in grads:
        check(grad, what=f"A gradient of {name}", aborts=aborts)


def check_eager(result: Tensor, name: str, aborts: bool) -> None:
    """Check a result of the op `name` now, and the gradients that go back from it when they are computed."""
    check(result._torch, what=f"A result of {name}", aborts=aborts)
    pending = [result._torch.grad_fn]
    while pending:
        node = pending.pop()
        # A leaf's node outlives the step, and computes nothing.
        if node is not None and node.next_functions and "checked" not in node.metadata:
            node.metadata["checked"] = True
            node.register_hook(functools.partial(_check_gradients, name, aborts))
            pending += [earlier for earlier, _ in node.next_functions]
