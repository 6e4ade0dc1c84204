"""Calling an op by the type, slots and attributes that it has in a program, in either mode."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

from paddlewheel.core.errors import of_type
from paddlewheel.core.nests import as_list
from paddlewheel.dispatch import building, mode
from paddlewheel.ir import Block, Operation, Program, binding
from paddlewheel.schema import registry
from paddlewheel.values.tensor import Tensor

Slots = Mapping[str, Any] | None
_NOWHERE = Program().global_block()


def call(type_: str, inputs: Mapping[str, Any], attrs: Mapping[str, Any]) -> dict[str, Any]:
    """Run the op, or add it to the program, and return what goes in each of its output slots."""
    tensors = {f"{slot}:{i}": each for slot, content in inputs.items() for i, each in enumerate(as_list(content))}
    slots = {slot: [f"{slot}:{i}" for i in range(len(as_list(content)))] for slot, content in inputs.items()}
    given = {name: value for name, value in attrs.items() if value is not None}
    op, spelling, uses, bound = binding.bind(Operation(_NOWHERE, type_, slots, {}, given))
    operands = {name: binding.map_operand(lambda use: tensors[use.name], use) for name, use in uses.items()}
    run: Any = op
    found = run(*operands.values(), **{k: binding.resolve_attribute(v, tensors.__getitem__) for k, v in bound.items()})
    results = dict(zip(spelling.out, found if op.returns_tuple else [found], strict=False))
    return {**results, **{slot: operands[name] for name, slot in op.writes.items()}}


def _adopted(slots: Slots) -> dict[str, list[Any]]:
    """Under `to_static` a layer's parameters are eager tensors, which the program has to take in."""
    return {
        slot: [building.as_variable(each) if isinstance(each, Tensor) else each for each in as_list(content)]
        for slot, content in (slots or {}).items()
    }


def append(
    type: str, inputs: Slots = None, outputs: Slots = None, attrs: Slots = None, stop_gradient: bool = False
) -> Any:
    """Add the op to the current block, or run it at once and fill the tensors in `outputs`."""
    if mode.is_static():
        block = mode.current_block()
        return block.append_op(type, _adopted(inputs), _adopted(outputs), attrs, stop_gradient)
    results = call(type, inputs or {}, attrs or {})
    assign: Any = registry.lookup("assign")[0]
    for slot, targets in (outputs or {}).items():
        for target, result in zip(binding.flatten([targets]), binding.flatten([results.get(slot)]), strict=False):
            if result is not None and result is not target:
                assign(result, out=target)
                target.stop_gradient |= stop_gradient
    return None


def block() -> Block:
    """A block whose `append_op` serves the present mode."""
    if mode.is_static():
        return mode.current_block()
    made = Program().global_block()
    vars(made)["append_op"] = append
    return made


@functools.cache
def _activation(type_: str) -> Any:
    op, _, _, attrs = binding.bind(Operation(_NOWHERE, type_, {"X": ["x"]}, {}, {}))
    return functools.partial(op, **attrs)  # type: ignore[arg-type,misc,operator]


def activated(x: Tensor, act: str | Mapping[str, Any] | None) -> Tensor:
    """Apply the op that `act` names, such as "relu". A dict gives its "type" and its attributes."""
    if not act:
        return x
    if isinstance(act, str):
        return _activation(act)(x)
    of_type(act, Mapping, "a name such as 'relu'", "act")
    return call(act["type"], {"X": x}, {key: value for key, value in act.items() if key != "type"})["Out"]
