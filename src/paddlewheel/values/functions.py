"""Steps of the backward pass that are written in Python, and hooks on what that pass saves."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

import torch

from paddlewheel.values.channels_last import shown
from paddlewheel.values.tensor import Tensor, wrap


class Step(Protocol):
    """A computation on tensors that it already holds, with its own gradient."""

    saved: Sequence[Tensor]
    constants: Sequence[Tensor]
    fills_gradients: bool

    def run(self) -> Sequence[Tensor]: ...
    def differentiate(self, saved: Sequence[Tensor], grads: Sequence[Tensor | None]) -> Sequence[Tensor | None]: ...


class _Recorded(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, step: Step, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        outputs = tuple(each._torch for each in step.run())
        context.step = step
        context.save_for_backward(*(each._torch for each in step.saved))
        context.mark_non_differentiable(*(each._torch for each in step.constants))
        context.set_materialize_grads(step.fills_gradients)
        step.saved = step.constants = ()  # The outputs are among them, and would keep themselves alive.
        return outputs

    @staticmethod
    def backward(context: Any, *grads: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        given = [None if each is None else wrap(shown(each)) for each in grads]
        found = context.step.differentiate([wrap(each) for each in context.saved_tensors], given)
        return None, *(None if each is None else each._torch for each in found)


def record(step: Step, inputs: Sequence[Tensor]) -> list[Tensor]:
    """Run the step, so that gradients go from its outputs to `inputs` through its own `differentiate`."""
    return [wrap(each) for each in _Recorded.apply(step, *(each._torch for each in inputs))]


def hooking_saved(pack: Callable[[Tensor], Any], unpack: Callable[[Any], Tensor]) -> AbstractContextManager[None]:
    def unpacked(packed: tuple[Any, torch.device, torch.dtype]) -> torch.Tensor:
        return unpack(packed[0])._torch.to(*packed[1:])

    return torch.autograd.graph.saved_tensors_hooks(
        lambda data: (pack(wrap(shown(data.detach()))), data.device, data.dtype), unpacked
    )
