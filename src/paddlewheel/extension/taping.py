"""Running an operator so that autograd reaches its gradient operator."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import torch

from paddlewheel.backend import recording
from paddlewheel.core.errors import Unimplemented
from paddlewheel.extension.definition import Definition
from paddlewheel.ir.binding import flatten
from paddlewheel.values import shadows

Lengths = Sequence[int | None]
"""For each slot, the length of its list, or None where it holds no list."""


def _lengths(slots: Sequence[Any]) -> Lengths:
    return [len(each) if type(each) is list else None for each in slots]


def _regrouped(lengths: Lengths, flat: Iterable[Any]) -> list[Any]:
    items = iter(flat)
    return [next(items) if length is None else [next(items) for _ in range(length)] for length in lengths]


class _Step(torch.autograd.Function):  # type: ignore[misc]
    """Autograd sees the shadow of an integer tensor that needs a gradient, and the kernel the tensor itself."""

    @staticmethod
    def forward(context: Any, call: list[Any], *tracked: Any) -> tuple[Any, ...]:
        definition, inputs, attrs, lengths, shadowed = call
        outputs = results = definition.run(inputs, attrs, lengths)
        call.append(results)
        known = [*inputs, *results]
        saved = [known[n] for n in definition.gradient.sources if n < len(known)] if definition.gradient else []
        layout = None
        if definition.has_lists:
            layout = _lengths(inputs), _lengths(results), _lengths(saved)
            saved, outputs = list(flatten(saved)), list(flatten(results))
        context.save_for_backward(*saved)
        types = [None if each is None else each.dtype for each in outputs] if shadowed else None
        context.facts = definition, attrs, layout, types
        return tuple(map(_as_shadow, outputs) if shadowed else outputs)

    @staticmethod
    def backward(context: Any, *seeds: Any) -> tuple[Any, ...]:
        definition, attrs, layout, types = context.facts
        gradient, saved = definition.gradient, context.saved_tensors
        if gradient is None:
            raise Unimplemented(f"{definition.label} has no gradient.", hint="Define one with PD_BUILD_DOUBLE_GRAD_OP.")
        given = [seed if seed is None else seed.to(t) for seed, t in zip(seeds, types, strict=True)] if types else seeds
        grads: list[Any] = [None] * len(definition.inputs)
        lengths: Lengths = ()
        if layout:
            given, saved = _regrouped(layout[1], given), _regrouped(layout[2], saved)
            grads, lengths = (
                [None if n is None else [None] * n for n in layout[0]],
                [layout[0][n] for n in gradient.targets],
            )
        kept, first_seed = iter(saved), len(definition.inputs) + len(definition.outputs)
        inputs = [next(kept) if n < first_seed else given[n - first_seed] for n in gradient.sources]
        found = run(gradient, inputs, [attrs[n] for n in gradient.attribute_sources], lengths)
        for target, grad in zip(gradient.targets, found, strict=True):
            if type(grad) is not list or grad:  # An optional list that was not given keeps its one None.
                grads[target] = grad
        pairs = zip(flatten(grads) if layout else grads, context.needs_input_grad[1:], strict=True)
        return None, *[(_as_shadow(grad) if types else grad) if wanted else None for grad, wanted in pairs]


_apply = recording.applier(_Step)


def _as_shadow(tensor: Any) -> Any:
    is_integer = tensor is not None and not (tensor.is_floating_point() or tensor.is_complex())
    return tensor.double() if is_integer else tensor


def run(definition: Definition, inputs: Sequence[Any], attrs: Sequence[Any], lengths: Lengths = ()) -> list[Any]:
    """A tensor, a list or None for each output. `lengths` are those of the outputs, if they are known."""
    flat = list(flatten(inputs)) if definition.has_lists else inputs
    wanted = shadowed = False
    for each in flat:
        if each is not None and each.requires_grad:
            wanted, shadowed = True, shadowed or type(each) is shadows.Shadowed
    if shadowed:
        inputs = _regrouped(_lengths(inputs), map(shadows.plain, flat))
    if not (wanted and definition.is_taped and torch.is_grad_enabled()):
        return definition.run(inputs, attrs, lengths)
    call: list[Any] = [definition, inputs, attrs, lengths, shadowed]
    outputs = _apply(call, *(map(shadows.recorded, flat) if shadowed else flat))
    if shadowed:
        pairs = zip(flatten(call[-1]), outputs, strict=True)
        outputs = [out if out is None or out.dtype is own.dtype else shadows.paired(own, out) for own, out in pairs]
    return _regrouped(_lengths(call[-1]), outputs) if definition.has_lists else list(outputs)
