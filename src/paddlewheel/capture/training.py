"""A program as one node of autograd, with a compiled forward and a compiled backward function."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import torch

from paddlewheel.backend import recording
from paddlewheel.compiler.codegen import located
from paddlewheel.compiler.halves import Halves, compile_halves
from paddlewheel.core import randomness
from paddlewheel.dispatch.eager import KERNEL_FAILURES
from paddlewheel.ir import Program
from paddlewheel.values import gradients

Tensors = Sequence[torch.Tensor]


class TrainingStep:
    """For one choice of inputs that need gradients. `plain` computes the fetches from the inputs under autograd.

    The backward function is of the first order, and for one set of seeded results. A backward pass that asks for
    anything else gets it from `plain`, run again on the same inputs and random numbers. The first time that it is
    another set of results, later calls are compiled for that set. After any other surprise they are left to `plain`.
    """

    def __init__(
        self,
        program: Program,
        inputs: Sequence[str],
        fetches: Sequence[str],
        wanted: Sequence[int],
        plain: Callable[[Tensors], Tensors],
    ) -> None:
        self._compile = lambda seeded: compile_halves(program, inputs, fetches, wanted, seeded)
        self.plain, self.halves = plain, self._compile(range(len(fetches)))
        self.differentiable = self.halves.seeded
        self.serves = bool(self.differentiable)

    def __call__(self, inputs: Tensors) -> Tensors:
        """The fetches. The inputs that the program writes are updated."""
        return _apply(self, *inputs)

    def learn(self, seeded: tuple[int, ...], higher_order: bool) -> None:
        if higher_order or self.halves.seeded not in (seeded, self.differentiable):
            self.serves = False
        elif self.halves.seeded != seeded:
            self.halves = self._compile(seeded)


class _Node(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, step: TrainingStep, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        halves, given = step.halves, [each.detach() for each in inputs]
        context.step, context.halves, context.inputs = step, halves, list(inputs)
        for position in halves.stores:
            context.inputs[position], given[position] = given[position].clone(), inputs[position].data
        context.versions = list(map(recording.version, context.inputs))
        drawing: Any = randomness.recorded() if halves.is_random else contextlib.nullcontext({})
        with torch.enable_grad(), drawing as context.random:  # Recording is for the ops whose gradient is a tape.
            results = halves.forward(*given)
        count = len(halves.shared)
        outputs = tuple(
            each.clone() if shared else each.detach() for each, shared in zip(results, halves.shared, strict=False)
        )
        stored = zip(halves.stores, results[count:], strict=False)
        for position, new in [(at, new.clone()) for at, new in stored if new is not given[at]]:
            given[position].copy_(new)  # From a clone, since one may be another's old value.
        context.kept = list(results[count + len(halves.stores) :])
        context.set_materialize_grads(False)
        if len(step.differentiable) < count:
            context.mark_non_differentiable(*(each for n, each in enumerate(outputs) if n not in step.differentiable))
        return outputs

    @staticmethod
    def backward(context: Any, *seeds: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        seeded = tuple(position for position, seed in enumerate(seeds) if seed is not None)
        grads: list[torch.Tensor | None] = [None] * (len(context.needs_input_grad) - 1)
        if not seeded:
            return None, *grads
        if context.inputs is None:
            raise gradients.freed_error()
        halves: Halves = context.halves
        try:
            if seeded == halves.seeded and not torch.is_grad_enabled() and context.kept is not None:
                _require_unchanged(context, halves.read_again)
                kept = context.kept.copy() if recording.keeps_graph() else context.kept
                found = halves.backward(kept, *(seeds[each] for each in seeded))
                for position, grad in zip(halves.reached, found, strict=True):
                    grads[position] = grad
            else:
                context.step.learn(seeded, torch.is_grad_enabled())
                grads = _by_autograd(context, seeds)
        except KERNEL_FAILURES as error:
            raise located(error) from None
        if not recording.keeps_graph():
            context.kept = None
            if seeded == context.step.differentiable:  # Any other result may yet have a backward pass of its own.
                context.inputs = None
        return None, *grads


_apply = recording.applier(_Node)


def _require_unchanged(context: Any, positions: Sequence[int]) -> None:
    for position in positions:
        if (now := recording.version(context.inputs[position])) != context.versions[position]:
            raise gradients.changed_error(now, context.versions[position])


def _by_autograd(context: Any, seeds: Sequence[torch.Tensor | None]) -> list[torch.Tensor | None]:
    higher_order = torch.is_grad_enabled()
    with randomness.replayed(context.random), torch.enable_grad():
        # With a view of each input, no gradient is counted twice where one input was made from another.
        inputs = [each.view_as(each) for each in context.inputs]
        for position in context.halves.stores:
            inputs[position] = inputs[position].clone()
        outputs = context.step.plain(inputs)
    pairs = [(end, seed) for end, seed in zip(outputs, seeds, strict=True) if seed is not None and end.requires_grad]
    leaves = [each for each in inputs if each.requires_grad]
    if not pairs or not leaves:
        return [None] * len(inputs)
    ends, starts = zip(*pairs, strict=True)
    found = iter(recording.collect(ends, leaves, starts, higher_order, higher_order))
    grads = [next(found) if each.requires_grad else None for each in inputs]
    _require_unchanged(context, [n for n, each in enumerate(inputs) if grads[n] is not None or not each.requires_grad])
    return grads
