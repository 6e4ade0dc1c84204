"""A tensor's gradient, hooks and history."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from paddlewheel.core.errors import BadValue, PreconditionNotMet, of_type
from paddlewheel.values import gradients, memory
from paddlewheel.values.tensor import Tensor


class HookHandle:
    """What `register_hook` returns."""

    def __init__(self, remove: Callable[[], None]) -> None:
        self._remove: Callable[[], None] | None = remove

    def remove(self) -> bool:
        """Stop calling the hook. False if that was done already."""
        remove, self._remove = self._remove, None
        if remove is not None:
            remove()
        return remove is not None


def detached_copy(x: Tensor) -> Tensor:
    """The same values in new memory, through which no gradient flows."""
    return memory.copied(x, None, x.place, True)


class Gradients:
    grad = property(gradients.hand_out, gradients.put)
    grad_ = grad
    grad_fn = property(gradients.grad_fn)
    is_leaf = property(gradients.is_leaf)
    clear_grad = clear_gradient = _zero_grads = gradients.clear
    retain_grads = retain_grad = gradients.retain
    _ivar = property(lambda self: self)  # Up to 1.6 an eager variable wrapped what holds its value and gradient.
    _grad_ivar = _grad_value = gradients.get
    _set_grad_ivar = _copy_gradient_from = gradients.put
    _register_backward_hook = gradients.after_accumulation

    def backward(
        self: Any,
        grad_tensor: Tensor | None = None,
        retain_graph: bool = False,
        *,
        backward_strategy: Any = None,
        dump_backward_graph_path: None = None,
    ) -> None:
        """Add the gradient of this tensor's sum, weighted by `grad_tensor`, to the `.grad` of every leaf.

        The `BackwardStrategy` of 1.x, which may also come first, is only a hint.
        """
        if grad_tensor is not None and not isinstance(grad_tensor, Tensor):
            if not hasattr(grad_tensor, "sort_sum_gradient"):
                raise BadValue(f"`grad_tensor` must be a tensor, but got {type(grad_tensor).__name__}.")
            grad_tensor = None
        gradients.refuse_dump(dump_backward_graph_path)
        gradients.backward((self,), (grad_tensor,), bool(retain_graph))

    def gradient(self: Any) -> Any:
        """`.grad` as an array, or None. For a sparse embedding: the rows that have one, and their numbers."""
        grad = self.grad
        if grad is None or not getattr(self, "_is_sparse_table", False):
            return None if grad is None else grad.numpy()
        dense = grad.numpy()
        rows = np.flatnonzero(dense.any(1))
        return dense[rows], rows

    def _grad_name(self: Any) -> str:
        return f"{self.name}@GRAD"

    def register_hook(self: Any, hook: Callable[[Tensor], Tensor | None]) -> HookHandle:
        """Call `hook` with this tensor's gradient in each backward pass. A tensor that it returns replaces that."""
        if self.stop_gradient:
            raise PreconditionNotMet("A tensor with stop_gradient set has no gradient to call a hook with.")
        return HookHandle(gradients.add_hook(self, hook))

    def detach_(self: Any) -> Tensor:
        """Forget how this tensor was computed."""
        memory.rebind(self, memory.detached(self))
        return self

    @property
    def requires_grad(self: Any) -> bool:
        return not self.stop_gradient

    @requires_grad.setter
    def requires_grad(self: Any, wanted: bool) -> None:
        self.stop_gradient = not of_type(wanted, bool, "True or False", "requires_grad")

    def requires_grad_(self: Any, requires_grad: bool = True) -> Tensor:
        self.requires_grad = requires_grad
        return self
