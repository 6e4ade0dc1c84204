"""Running an operator so that autograd reaches its gradient operator."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import torch

from paddlewheel.core.errors import Unimplemented
from paddlewheel.dispatch.eager import unshared
from paddlewheel.extension.definition import Definition, plain_name
from paddlewheel.ir.binding import flatten, map_operand
from paddlewheel.values import shadows


def _regrouped(model: Sequence[Any], flat: Iterable[Any]) -> list[Any]:
    items = iter(flat)
    return [[next(items) for _ in each] if isinstance(each, list) else next(items) for each in model]


def _is_integer(tensor: torch.Tensor) -> bool:
    return not (tensor.is_floating_point() or tensor.is_complex() or tensor.dtype is torch.bool)


def _own(definition: Definition, inputs: Sequence[Any], attrs: dict[str, Any], lengths: Sequence[Any]) -> list[Any]:
    """The kernel's results, each in memory of its own."""
    results = definition.run(inputs, attrs, lengths)
    others = list(inputs)
    for position, result in enumerate(results):
        results[position] = unshared(result, others)
        others.append(result)
    return results


class _Step(torch.autograd.Function):  # type: ignore[misc]
    """Autograd sees the shadow of an integer tensor that needs a gradient, and the kernel the tensor itself."""

    @staticmethod
    def forward(context: Any, call: dict[str, Any], *tracked: Any) -> tuple[Any, ...]:
        definition, given = call["definition"], call["inputs"]
        inputs = [map_operand(shadows.plain, each) for each in given]
        results = call["results"] = _own(definition, inputs, call["attrs"], call["lengths"])
        shadowed = any(isinstance(each, shadows.Shadowed) for each in flatten(given))
        outputs = [e.double() if shadowed and e is not None and _is_integer(e) else e for e in flatten(results)]
        known = dict(zip(map(plain_name, [*definition.inputs, *definition.outputs]), [*inputs, *results], strict=True))
        wanted = map(plain_name, definition.gradient.inputs) if definition.gradient else ()
        needed = {name: known[name] for name in wanted if name in known}
        context.save_for_backward(*flatten(needed.values()))
        context.needed = {name: map_operand(lambda _: True, value) for name, value in needed.items()}
        context.input_types = [map_operand(lambda tensor: tensor.dtype, each) for each in _regrouped(given, tracked)]
        context.output_types = [map_operand(lambda tensor: tensor.dtype, each) for each in results]
        context.definition, context.attrs = definition, call["attrs"]
        return tuple(outputs)

    @staticmethod
    def backward(context: Any, *seeds: Any) -> tuple[Any, ...]:
        definition: Definition = context.definition
        gradient = definition.gradient
        if gradient is None:
            raise Unimplemented(f"{definition.label} has no gradient.", hint="Define one with PD_BUILD_DOUBLE_GRAD_OP.")
        known = dict(zip(context.needed, _regrouped(list(context.needed.values()), context.saved_tensors), strict=True))
        seeded = _regrouped(context.output_types, map(_cast, seeds, flatten(context.output_types)))
        known.update(zip((f"{plain_name(slot)}@GRAD" for slot in definition.outputs), seeded, strict=True))
        types = dict(zip((f"{plain_name(slot)}@GRAD" for slot in definition.inputs), context.input_types, strict=True))
        names = list(map(plain_name, gradient.outputs))
        lengths = [len(types[name]) if isinstance(types[name], list) else None for name in names]
        inputs = [known[plain_name(slot)] for slot in gradient.inputs]
        found = dict(zip(names, run(gradient, inputs, context.attrs, lengths), strict=True))
        absent = {name: map_operand(lambda _: None, each) for name, each in types.items()}
        grads = [found[name] if name in found and types[name] is not None else absent[name] for name in types]
        return None, *map(_cast, flatten(grads), flatten(types.values()))


def _cast(grad: torch.Tensor | None, dtype: torch.dtype | None) -> torch.Tensor | None:
    return None if grad is None or dtype is None else grad.to(dtype)


def run(definition: Definition, inputs: Sequence[Any], attrs: dict[str, Any], lengths: Sequence[Any] = ()) -> list[Any]:
    """A tensor, a list or None for each output. `lengths` says how many tensors a list has, where that is known."""
    flat = list(flatten(inputs))
    differentiable = definition.gradient is not None or definition.order
    if not (differentiable and torch.is_grad_enabled() and any(e is not None and e.requires_grad for e in flat)):
        return _own(definition, inputs, attrs, lengths)
    call = {"definition": definition, "inputs": inputs, "attrs": attrs, "lengths": lengths}
    outputs = _Step.apply(call, *map(shadows.recorded, flat))
    pairs = zip(flatten(call["results"]), outputs, strict=True)
    joined = [out if out is None or out.dtype is own.dtype else shadows.paired(own, out) for own, out in pairs]
    return _regrouped(call["results"], joined)
