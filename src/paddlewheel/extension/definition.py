"""What a library says about one of its functions, and calling that function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch

from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.extension import scripts
from paddlewheel.extension.library import Library, OperatorError
from paddlewheel.ir.binding import flatten, map_operand
from paddlewheel.schema import Spec

KERNEL, SHAPES, TYPES = range(3)
_MOST_SCRIPTS = 64


def plain_name(slot: str) -> str:
    """A slot's name without the marks that say how many tensors it holds. `@GRAD` stays."""
    return slot.replace("@VECTOR", "").replace("@OPTIONAL", "").replace("@NEW", "")


@dataclass
class Definition:
    """An operator, or one of its gradients. Slots have Paddle's names, such as `X@VECTOR@GRAD`."""

    library: Library
    number: int
    name: str
    order: int
    inputs: list[str]
    outputs: list[str]
    declared_attributes: list[str]
    changed: list[str]
    changed_into: list[str]
    has_function: list[bool]
    gradient: Definition | None = None
    # For a gradient, positions among what it is the gradient of: of each input in the joint list of inputs, outputs
    # and outputs' gradients; of the input that each output belongs to; and of each attribute.
    sources: list[int] = field(default_factory=list)
    targets: list[int] = field(default_factory=list)
    attribute_sources: list[int] = field(default_factory=list)
    latest: scripts.Script = scripts.nothing  # It is worth trying before `run`.
    _scripts: dict[Any, scripts.Script] = field(default_factory=dict)

    @cached_property
    def label(self) -> str:
        return self.name + "_grad" * self.order

    @cached_property
    def attributes(self) -> dict[str, str]:
        """The C++ type of each attribute."""
        parts = (text.partition(":") for text in self.declared_attributes)
        return {name.strip(): "".join(kind.split()) for name, _, kind in parts}

    @cached_property
    def overwrites(self) -> dict[int, int]:
        """For each output that is an input changed in place, the position of that input."""
        inputs, outputs = list(map(plain_name, self.inputs)), list(map(plain_name, self.outputs))
        pairs = [(plain_name(old), plain_name(new)) for old, new in zip(self.changed, self.changed_into, strict=True)]
        if not all(old in inputs and new in outputs for old, new in pairs):
            raise InvalidArgument(f"SetInplaceMap of {self.label} must pair its inputs and outputs, but has {pairs}.")
        return {outputs.index(new): inputs.index(old) for old, new in pairs}

    @cached_property
    def has_lists(self) -> bool:
        return any("@VECTOR" in slot for slot in (*self.inputs, *self.outputs))

    @property
    def is_taped(self) -> bool:
        """Whether autograd records it. It does so for any gradient, to say later that the next one is missing."""
        return self.gradient is not None or self.order > 0

    @cached_property
    def _is_simple(self) -> bool:
        return not self.overwrites and not any("@VECTOR" in slot for slot in self.outputs)

    def _reply(self, ask: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return ask(*arguments)
        except OperatorError as error:
            raise OperatorError(f"In {self.label}: {error}") from None

    def run(self, inputs: Sequence[Any], attrs: Sequence[Any], lengths: Sequence[int | None] = ()) -> list[Any]:
        """A tensor, a list or None for each output, in memory of its own. The kernel overwrites only copies."""
        arguments = [*inputs, *attrs]
        if results := self.latest(*arguments):
            return results
        key = scripts.signature(arguments) if self._is_simple else None
        if (script := self._scripts.get(key)) and (results := script(*arguments)):
            self.latest = script
            return results
        for position in self.overwrites.values():
            arguments[position] = map_operand(lambda each: each.contiguous().clone(), arguments[position])
        reply, exchange = self._reply(self.library.call, 3 * self.number + KERNEL, arguments)
        results = self._results(reply, arguments, lengths)
        if key and exchange:
            if len(self._scripts) >= _MOST_SCRIPTS:
                self._scripts.clear()
            if script := scripts.record(self.library, exchange, arguments, results, self.is_taped, self._departed):
                self.latest = self._scripts[key] = script
        return results

    def _departed(self, read: Callable[[], Any], arguments: list[Any]) -> list[Any]:
        return self._results(self._reply(read), arguments, ())

    def _results(self, reply: list[list[Any]], arguments: list[Any], lengths: Sequence[int | None]) -> list[Any]:
        returned, filled, changeable = reply
        kept = (each for position, each in enumerate(arguments) if position not in self.overwrites.values())
        taken = [each.untyped_storage() for each in flatten(kept) if isinstance(each, torch.Tensor)]

        def own(result: Any) -> Any:
            if result is None:
                return None
            shared = result.untyped_storage() in taken
            taken.append(result.untyped_storage())
            return result.clone() if shared else result

        if len(changeable) == len(self.overwrites):  # The kernel may have assigned another tensor to its parameter.
            for position, value in zip(sorted(self.overwrites.values()), changeable, strict=True):
                arguments[position] = value
        found = returned or filled
        if not (self._is_simple and len(found) == len(self.outputs)):
            found = self._grouped(found, arguments, lengths, "kernel")
        return [map_operand(own, each) for each in found]

    def _grouped(self, flat: list[Any], inputs: Sequence[Any], lengths: Sequence[int | None], source: str) -> list[Any]:
        """Hand a function's results out to the outputs. It may have left out those that are inputs changed in place."""
        taken_over = {output: inputs[position] for output, position in self.overwrites.items()}
        counts: dict[int, int | None] = {}
        for output, slot in enumerate(self.outputs):
            known = len(taken_over[output] or ()) if "@VECTOR" in slot and output in taken_over else None
            counts[output] = 1 if "@VECTOR" not in slot else lengths[output] if lengths else known
        for chosen in ({key: count for key, count in counts.items() if key not in taken_over}, counts):
            spare = len(flat) - sum(count or 0 for count in chosen.values())
            if spare == 0 or (spare > 0 and list(chosen.values()).count(None) == 1):
                items, results = iter(flat), dict(taken_over)
                for output, count in chosen.items():
                    group = [next(items) for _ in range(spare if count is None else count)]
                    results[output] = group if "@VECTOR" in self.outputs[output] else group[0]
                return [results[output] for output in range(len(self.outputs))]
        raise OperatorError(f"The {source} of {self.label} gave {len(flat)} results for the outputs {self.outputs}.")

    def _inferred(self, function: int, facts: list[Any], attrs: Sequence[Any]) -> list[Any]:
        setter = "SetInferShapeFn" if function == SHAPES else "SetInferDtypeFn"
        if self.has_function[function]:
            (found, *_), _ = self._reply(self.library.call, 3 * self.number + function, [*facts, *attrs])
            return self._grouped([tuple(e) if function == SHAPES else e for e in found], facts, (), setter)
        if len(self.overwrites) == len(self.outputs):
            return [facts[self.overwrites[output]] for output in range(len(self.outputs))]
        if len(self.inputs) == len(self.outputs) == 1:
            return self._grouped(list(flatten(facts)), facts, (), "input")
        raise InvalidArgument(f"{self.name} has several inputs or outputs, so a program needs its {setter}.")

    def infer(self, specs: Sequence[Any], attrs: Sequence[Any]) -> list[Any]:
        """A spec, a list of them or None for each output."""
        shapes = self._inferred(SHAPES, [map_operand(lambda spec: spec.shape, each) for each in specs], attrs)
        types = self._inferred(TYPES, [map_operand(lambda spec: spec.dtype.value, each) for each in specs], attrs)
        return [_spec(shape, code) for shape, code in zip(shapes, types, strict=True)]


def _spec(shape: Any, code: Any) -> Any:
    if isinstance(shape, list):
        return [_spec(*pair) for pair in zip(shape, code, strict=True)]
    return None if shape is None or code is None else Spec(shape, dtypes.as_dtype(code))


def described(library: Library) -> list[Definition]:
    """The library's operators, each linked to its gradient."""
    found: dict[tuple[str, int], Definition] = {}
    for number, row in enumerate(library.call(-1, [])[0]):
        definition = Definition(library, number, *row[:7], row[7:])  # type: ignore[call-arg]
        if found.setdefault((definition.name, definition.order), definition) is not definition:
            raise InvalidArgument(f"{library.path} defines {definition.label} twice.")
        if not definition.has_function[KERNEL]:
            raise InvalidArgument(f"{definition.label} has no kernel. Give it one with SetKernelFn(PD_KERNEL(...)).")
    for (name, order), definition in found.items():
        if order:
            if (name, order - 1) not in found:
                raise InvalidArgument(f"{definition.label} is defined, but not what it is the gradient of.")
            _link(found[name, order - 1], definition)
    return [definition for definition in found.values() if not definition.order]


def _link(forward: Definition, gradient: Definition) -> None:
    inputs, outputs = list(map(plain_name, forward.inputs)), list(map(plain_name, forward.outputs))
    for what, names, allowed, positions in (
        ("input", gradient.inputs, [*inputs, *outputs, *(f"{name}@GRAD" for name in outputs)], gradient.sources),
        ("output", gradient.outputs, [f"{name}@GRAD" for name in inputs], gradient.targets),
        ("attribute", gradient.attributes, list(forward.attributes), gradient.attribute_sources),
    ):
        for name in map(plain_name, names):
            if name not in allowed:
                raise InvalidArgument(f"The {what} {name!r} of {gradient.label} must be one of {allowed}.")
            positions.append(allowed.index(name))
    forward.gradient = gradient
