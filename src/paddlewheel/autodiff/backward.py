"""Reverse-mode differentiation of a block. It adds ordinary `_grad` operations, and the compiler gives them meaning."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from paddlewheel.autodiff.branches import repeat_outer_operations
from paddlewheel.autodiff.recomputation import Segments
from paddlewheel.core.dtypes import Kind
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import mode
from paddlewheel.ir import Block, Operation, ParameterVariable, Role, Variable, binding, pairing
from paddlewheel.ir.block import MARKERS
from paddlewheel.ir.operation import EMPTY, Slots
from paddlewheel.ir.variable import GRAD
from paddlewheel.ops.creation import constants, copies
from paddlewheel.ops.math import arithmetic
from paddlewheel.schema import Op, registry

Version = tuple[str, int]
"""A variable's name and how often it had been written. Each has a gradient of its own."""


@dataclass
class _Step:
    operation: Operation
    op: Op | None  # None for a gradient operation.
    reads: dict[tuple[str, int], Version]  # By slot and position; only those that depend on a source.
    writes: dict[tuple[str, int], Version]


def append_backward(
    loss: Variable, parameters: Iterable[Variable] | None = None, stopped: Collection[str] = ()
) -> list[tuple[Variable, Variable]]:
    """Add the gradient of `loss` for everything that does not stop gradients, and pair each parameter with its own."""
    block = loss.block
    repeat_outer_operations(block, [each.name for each in block.program.all_parameters() if each.trainable])
    chosen = list(block.program.all_parameters() if parameters is None else parameters)
    chosen = [each for each in chosen if not isinstance(each, ParameterVariable) or each.trainable]
    if loss.op is not None:
        loss.op.attributes["op_role"] = loss.op.role | Role.Loss
    found = _Backward(block, stopped, sources=None).run([loss], [None], [each.name for each in chosen])
    return [(each, found[each.name]) for each in chosen if each.name in found]


def gradients(
    targets: Sequence[Variable],
    inputs: Sequence[Variable],
    seeds: Sequence[Variable | None] | None = None,
    stopped: Collection[str] = (),
) -> list[Variable | None]:
    """The gradient of the sum of `targets`, weighted by `seeds`, for each input. None where there is no path."""
    if seeds is not None and len(seeds) != len(targets):
        raise InvalidArgument(f"There are {len(targets)} targets, but {len(seeds)} gradients for them.")
    names = [each.name for each in inputs]
    repeat_outer_operations(targets[0].block, names)
    found = _Backward(targets[0].block, stopped, set(names)).run(targets, seeds or [None] * len(targets), names)
    return [found.get(name) for name in names]


class _Backward:
    def __init__(self, block: Block, stopped: Collection[str], sources: set[str] | None) -> None:
        self.block, self.stopped, self.sources = block, stopped, sources
        self.writes: collections.Counter[str] = collections.Counter()
        self.ids = itertools.count(
            1 + max((each.attributes.get(pairing.ID, 0) for each in block.operations), default=0)
        )
        self.integers = any(each.stops_gradient is False and each.dtype.is_integer for each in block.vars.values())
        self.active: set[Version] = set()
        self.parts: dict[Version, list[Variable]] = collections.defaultdict(list)
        self.expected: collections.Counter[Version] = collections.Counter()
        self.owners: dict[str, Version] = {}  # For each variable, the version whose gradient gets the plain name.

    def run(
        self, targets: Sequence[Variable], seeds: Sequence[Variable | None], wanted: list[str]
    ) -> dict[str, Variable]:
        steps = [step for operation in list(self.block.operations) if (step := self._visit(operation))]
        ends = [(target.name, self.writes[target.name]) for target in targets]
        self.expected.update(ends)
        needed = []
        for step in reversed(steps):
            if any(version in self.expected for version in step.writes.values()):
                needed.append(step)
                self.expected.update(step.reads.values())
        # A persistable's gradient is that of the value that came in; any other variable's is that of its last value.
        for version in sorted(self.expected):
            if version[0] not in self.owners or not self.block.var_recursive(version[0]).persistable:
                self.owners[version[0]] = version
        program = self.block.program
        with mode.building(program), program.inside(self.block), program.role(Role.Backward):
            for target, end, seed in zip(targets, ends, seeds, strict=True):
                self._seed(target, end, seed)
            segments = Segments(self.block, [step.operation for step in reversed(needed)])
            for step in needed:
                step.operation = segments.for_gradient(step.operation)
                self._differentiate(step)
            totals = {version: self._total(version) for version in list(self.parts)}
        return {name: totals[self.owners[name]] for name in wanted if self.owners.get(name) in totals}

    def _can_have_gradient(self, name: str) -> bool:
        variable = self.block.find(name)
        if variable is None or name in self.stopped or variable.stops_gradient:
            return False
        numeric = variable.dtype.is_inexact or (self.integers and variable.dtype.is_integer)
        return variable.type is Kind.LOD_TENSOR_ARRAY or (variable.type is Kind.LOD_TENSOR and numeric)

    def _is_source(self, name: str) -> bool:
        if self.sources is not None:
            return name in self.sources
        variable = self.block.var_recursive(name)
        if variable.stops_gradient is False or variable.persistable or not variable.dtype.is_inexact:
            return variable.stops_gradient is False
        # In 1.x a result did not inherit the flag of its inputs, so each has a gradient that can be fetched.
        unwritten = not self.writes[name] and variable.op is None
        return variable.type is Kind.LOD_TENSOR and (unwritten or self.block.program.dialect.is_fluid)

    def _visit(self, operation: Operation) -> _Step | None:
        """Note which versions an operation reads and writes. Returns a step if gradients can flow through it."""
        op, uses = None, list(_differentiable_uses(operation))
        if uses and not pairing.order_of(operation.type):
            op = registry.lookup(operation.type)[0]
        reads = {}
        for slot, position, name in uses:
            version = name, self.writes[name]
            if self._can_have_gradient(name) and (version in self.active or self._is_source(name)):
                reads[slot, position] = version
        self.writes.update(set(operation.writes()))
        if not reads:
            return None
        slots = operation.output_slots if op is None else registry.lookup(operation.type)[1].out
        writes = {
            (slot, position): (name, self.writes[name])
            for slot in slots
            for position, name in enumerate(operation.output(slot))
            if self._can_have_gradient(name)
        }
        self.active.update(writes.values())
        return _Step(operation, op, reads, writes)

    def _declare(self, version: Version, part: int | None = None) -> Variable:
        forward = self.block.var_recursive(version[0])
        name = version[0] + GRAD + ("" if self.owners[version[0]] == version else f"@{version[1]}")
        name += "" if part is None else f"@RENAME@block{self.block.idx}@{part}"
        base, repeats = name, 0
        while (taken := self.block.find(name)) is not None and (taken.op is not None or taken.is_data):
            name, repeats = f"{base}_{repeats}", repeats + 1
        return Variable(self.block, forward.type, name, forward.declared_shape, forward.dtype, forward.lod_level)

    def _new_part(self, version: Version) -> Variable:
        parts = self.parts[version]
        parts.append(self._declare(version, len(parts) if self.expected[version] > 1 else None))
        return parts[-1]

    def _total(self, version: Version) -> Variable:
        parts = self.parts[version]
        if self.expected[version] > 1:
            parts[:] = [arithmetic.add_n(list(parts), out=self._declare(version))]
            self.expected[version] = 1
        return parts[0]

    def _seed(self, target: Variable, version: Version, seed: Variable | None) -> None:
        shape = target.declared_shape
        if seed is not None:
            if seed.ndim != target.ndim and 1 not in (seed.spec.numel, target.spec.numel):
                raise InvalidArgument(f"The gradient for {target.name} {shape} has the shape {seed.declared_shape}.")
            copies.assign(seed, out=self._new_part(version))
            return
        with self.block.program.marking(op_role=Role.Backward | Role.Loss):
            if shape is None or -1 in shape:
                constants.full_like(target, value=1, out=self._new_part(version))
            else:
                constants.full(shape=shape, value=1, dtype=target.dtype, out=self._new_part(version))

    def _differentiate(self, step: _Step) -> None:
        forward = step.operation
        type_ = forward.type + "_grad"
        seeds = {place: self._total(version).name for place, version in step.writes.items() if self.parts.get(version)}
        grads = {place: self._new_part(version).name for place, version in step.reads.items()}
        attrs = {key: value for key, value in forward.attributes.items() if not key.startswith("op_")}
        if step.op is not None and step.op.mirror is not None:
            inputs, outputs = ({slot: [name] for (slot, _), name in found.items()} for found in (seeds, grads))
            (source,), (result,) = inputs, outputs
            self.block.add(forward.type, {result: inputs[source]}, {source: outputs[result]}, step.op.mirror(attrs))
            return
        if pairing.ID not in forward.attributes:
            forward.attributes[pairing.ID] = next(self.ids)
        attrs[pairing.FORWARD_ID] = forward.attributes[pairing.ID]
        suffix = pairing.suffix(type_)
        slots = {slot: list(names) for slot, names in (*forward.output_slots.items(), *forward.input_slots.items())}
        slots.update(_gradient_slots(forward.output_slots, seeds, suffix))
        added = self.block.add(type_, slots, _gradient_slots(forward.input_slots, grads, suffix), attrs)
        added.built_at = forward.built_at


def _differentiable_uses(operation: Operation) -> Iterable[tuple[str, int, str]]:
    if operation.type in MARKERS or operation.role & Role.Optimize:
        return
    order = pairing.order_of(operation.type)
    if order:
        # The outputs of the operation that it differentiates are listed too, but it is a function of the rest alone.
        op, spelling = registry.lookup(operation.type.removesuffix("_grad" * order))
        results = {*spelling.out, *spelling.unused_before, *spelling.unused_after, *op.writes.values()}
        own = {spelling.slot(port.name) for port in op.inputs}
        for slot, names in operation.input_slots.items():
            if slot in own or (slot.partition(GRAD)[0] in results | own and _is_seed(slot, own)):
                yield from ((slot, position, name) for position, name in enumerate(names) if name != EMPTY)
        return
    call = binding.bind(operation)
    if call.op.differentiable:
        tracked = (operand for name, operand in call.inputs.items() if name not in call.op.writes)
        yield from filter(None, binding.flatten(tracked))


def _is_seed(slot: str, forward_inputs: set[str]) -> bool:
    """Each suffix turns a slot around, so gradients come in through an output's odd suffixes and an input's even."""
    stem, *suffixes = slot.split(GRAD)
    return bool(suffixes) and len(suffixes) % 2 == (stem not in forward_inputs)


def _gradient_slots(slots: Slots, names: dict[tuple[str, int], str], suffix: str) -> Slots:
    used = {slot for slot, _ in names}
    return {
        slot + suffix: [names.get((slot, position), EMPTY) for position in range(len(slots[slot]))]
        for slot in slots
        if slot in used
    }
