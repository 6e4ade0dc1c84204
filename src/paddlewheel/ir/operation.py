"""One use of an op in a program.

An operation is stored as Paddle's files store it: a type, slots of variable names, and attributes. That is also what
scripts read and edit. `binding` turns it into a call of the op.
"""

from __future__ import annotations

import enum
import inspect
import os
import sys
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from paddlewheel.core.errors import NotFound
from paddlewheel.schema import registry
from paddlewheel.schema.spelling import Previous, VarRef

if TYPE_CHECKING:
    from paddlewheel.ir.block import Block
    from paddlewheel.ir.variable import Variable

Slots = dict[str, list[str]]
EMPTY = "@EMPTY@"  # In a slot of several variables: none at this position.


class Role(enum.IntEnum):
    """The `op_role` attribute: which part of a training step an operation belongs to."""

    Forward = 0
    Backward = 1
    Optimize = 2
    RPC = 4
    Dist = 8
    LRSched = 16
    Loss = 256

    def __str__(self) -> str:
        return f"OpRole.{self.name}"


_OUR_PACKAGES = ("paddle", "paddlewheel", "contextlib")


def _callers_line() -> tuple[str, int] | None:
    frame: Any = sys._getframe(2)
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] in _OUR_PACKAGES:
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame else None


class Operation:
    def __init__(self, block: Block, type: str, inputs: Slots, outputs: Slots, attrs: Mapping[str, Any]) -> None:
        self.block, self.type = block, type
        self.input_slots, self.output_slots, self.attributes = inputs, outputs, dict(attrs)
        self.built_at = _callers_line()
        if registry.find(type) is not None:
            for name in registry.lookup(type)[1].names.values():
                if isinstance(name, Previous):
                    inputs.setdefault(name.slot, list(outputs.get(name.output, ())))

    def name(self) -> str:
        """The name in PIR, such as `pd_op.add`."""
        if "." in self.type:
            return self.type
        forward = self.type.removesuffix("_grad")
        op = registry.find(forward)
        if op is None:
            return f"pd_op.{self.type}"
        return f"pd_op.{op.name}" if forward == self.type else f"pd_op.{op.name.rstrip('_')}_grad"

    @property
    def role(self) -> int:
        return int(self.attributes.get("op_role", Role.Forward))

    @property
    def is_training_only(self) -> bool:
        return bool(self.role & (Role.Backward | Role.Optimize | Role.LRSched))

    @property
    def idx(self) -> int:
        return self.block.operations.index(self)

    @property
    def sub_block(self) -> Block | None:
        return self.attributes.get("sub_block")

    def input(self, name: str) -> list[str]:
        return list(self.input_slots.get(name, ()))

    def output(self, name: str) -> list[str]:
        return list(self.output_slots.get(name, ()))

    @property
    def input_names(self) -> list[str]:
        return sorted(self.input_slots)

    @property
    def output_names(self) -> list[str]:
        return sorted(self.output_slots)

    @property
    def input_arg_names(self) -> list[str]:
        return [name for slot in self.input_names for name in self.input_slots[slot]]

    @property
    def output_arg_names(self) -> list[str]:
        return [name for slot in self.output_names for name in self.output_slots[slot]]

    def reads(self) -> Iterator[str]:
        """The variables that this operation needs, those in attributes included."""
        for names in self.input_slots.values():
            yield from (name for name in names if name != EMPTY)
        for value in self.attributes.values():
            if isinstance(value, VarRef):
                yield value.name
            elif isinstance(value, list) and value and isinstance(value[0], VarRef):
                yield from (item.name for item in value)

    def writes(self) -> Iterator[str]:
        for names in self.output_slots.values():
            yield from (name for name in names if name != EMPTY)

    def results(self) -> list[Variable]:
        found = map(self.block.var_recursive, self.writes())
        return [variable for variable in found if variable.declared_shape != (0,)]

    def result(self, index: int) -> Variable:
        return self.results()[index]

    def num_results(self) -> int:
        return len(self.results())

    def operands_source(self) -> list[Variable]:
        is_gradient = self.type.endswith("_grad") and registry.find(self.type.removesuffix("_grad")) is not None
        return list(map(self.block.var_recursive, self._gradient_operands() if is_gradient else self.reads()))

    def _gradient_operands(self) -> list[str]:
        """As PIR lists them: the forward inputs and the result that the gradient needs, and then its seeds."""
        op, spelling = registry.lookup(self.type.removesuffix("_grad"))
        slots = {port.name: spelling.slot(port.name) for port in op.inputs} | {"out": spelling.out[0]}
        if op.gradient_rule is not None:
            needs = {name.removesuffix("_shape") for name in inspect.signature(op.gradient_rule).parameters}
            slots = {name: slot for name, slot in slots.items() if name in needs or "saved" in needs}
        chosen = [*slots.values(), *(f"{slot}@GRAD" for slot in spelling.out)]
        return [name for slot in chosen for name in self.input_slots.get(slot, ()) if name != EMPTY]

    def operand_source(self, index: int) -> Variable:
        return self.operands_source()[index]

    def num_operands(self) -> int:
        return len(self.operands_source())

    @property
    def attr_names(self) -> list[str]:
        return list(self.attributes)

    def has_attr(self, name: str) -> bool:
        return name in self.attributes

    def attr(self, name: str) -> Any:
        if name not in self.attributes:
            raise NotFound(f"The {self.type} operation has no attribute {name!r}; it has {self.attr_names}.")
        return self.attributes[name]

    def attrs(self) -> dict[str, Any]:
        return dict(self.attributes)

    all_attrs = attrs

    def _set_attr(self, name: str, val: Any) -> None:
        self.attributes[name] = val
        self.block.program.changed()

    def _remove_attr(self, name: str) -> None:
        self.attributes.pop(name, None)
        self.block.program.changed()

    def _block_attr(self, name: str) -> Block:
        return self.attr(name)

    def _block_attr_id(self, name: str) -> int:
        return self._block_attr(name).idx

    def _rename_input(self, old_name: str, new_name: str) -> None:
        _rename(self.input_slots, old_name, new_name)
        old, new = VarRef(old_name), VarRef(new_name)
        for key, value in self.attributes.items():
            if isinstance(value, VarRef) and value == old:
                self.attributes[key] = new
            elif isinstance(value, list) and value and isinstance(value[0], VarRef):
                self.attributes[key] = [new if item == old else item for item in value]
        self.block.program.changed()

    def _rename_output(self, old_name: str, new_name: str) -> None:
        _rename(self.output_slots, old_name, new_name)
        self.block.program.changed()

    def copy_to(self, block: Block, blocks: Mapping[Block, Block]) -> Operation:
        """A copy that belongs to `block` but is not in it yet. `blocks` maps sub-blocks to their copies."""
        twin = object.__new__(Operation)
        vars(twin).update(vars(self), block=block, attributes=dict(self.attributes))
        twin.input_slots = {slot: list(names) for slot, names in self.input_slots.items()}
        twin.output_slots = {slot: list(names) for slot, names in self.output_slots.items()}
        if self.sub_block is not None:
            twin.attributes["sub_block"] = blocks.get(self.sub_block, self.sub_block)
        return twin

    def describe(self) -> str:
        """The operation and where it came from, for an error message."""
        if self.built_at is None:
            return f"the {self.type} operation that makes {list(self.writes())}"
        file, line = self.built_at
        return f"the {self.type} operation built at {os.path.normpath(file)}:{line}"

    def to_string(self, throw_on_error: bool = True) -> str:
        shown = {key: value for key, value in sorted(self.attributes.items()) if not key.startswith("op_")}
        arguments = [_show_slots(self.input_slots), *(f"{key}={_brief(value)}" for key, value in shown.items())]
        return f"{_show_slots(self.output_slots)} = {self.type}({', '.join(filter(None, arguments))})"

    __repr__ = _to_readable_code = to_string


def _rename(slots: Slots, old: str, new: str) -> None:
    for names in slots.values():
        names[:] = [new if name == old else name for name in names]


def _show_slots(slots: Slots) -> str:
    return ", ".join(f"{slot}=[{', '.join(names)}]" for slot, names in slots.items() if names)


def _brief(value: Any) -> str:
    if isinstance(value, list) and value and isinstance(value[0], VarRef):
        return f"Vars{[item.name for item in value]}"
    text = f"block {value.idx}" if hasattr(value, "parent_idx") else " ".join(repr(value).split())
    return text if len(text) <= 60 else text[:57] + "..."
