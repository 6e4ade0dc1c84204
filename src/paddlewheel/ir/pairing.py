"""How a gradient operation refers to the operation that it differentiates.

It has that operation's input and output slots, and for each of them a slot with the suffix `@GRAD`: the gradients of
outputs come in, and those of inputs go out. The gradient of a gradient operation uses `@GRAD2`, and so on.
"""

from __future__ import annotations

from paddlewheel.ir.block import is_gradient_type
from paddlewheel.ir.operation import Operation
from paddlewheel.ir.variable import GRAD

ID, FORWARD_ID = "op_id", "op_forward_id"


def order_of(type_: str) -> int:
    """0 for an ordinary operation, 1 for its gradient, 2 for the gradient of that."""
    order = 0
    while is_gradient_type(type_):
        type_, order = type_.removesuffix("_grad"), order + 1
    return order


def suffix(gradient_type: str) -> str:
    order = order_of(gradient_type)
    return GRAD if order == 1 else f"{GRAD}{order}"


def keys_of(operation: Operation) -> list[tuple[str, object]]:
    """What a gradient operation may know this one by."""
    own = [(operation.type, operation.attributes[ID])] if ID in operation.attributes else []
    return [*own, *((operation.type, name) for name in operation.writes())]


def wanted_keys(gradient: Operation) -> list[tuple[str, object]]:
    """The keys of the operation that `gradient` differentiates. Paddle's files give only the names of its outputs."""
    type_ = gradient.type.removesuffix("_grad")
    if FORWARD_ID in gradient.attributes:
        return [(type_, gradient.attributes[FORWARD_ID])]
    seeds = (name for slot, names in gradient.input_slots.items() if slot.endswith(GRAD) for name in names)
    return [(type_, name.rpartition(GRAD)[0]) for name in seeds]
