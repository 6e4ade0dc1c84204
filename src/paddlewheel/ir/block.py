"""A block: variables, and the operations that run on them in order."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from paddlewheel.core.dtypes import DType, Kind
from paddlewheel.core.errors import InvalidArgument, NotFound, WrongType, of_type
from paddlewheel.core.nests import as_list
from paddlewheel.ir import binding
from paddlewheel.ir.operation import Operation, Slots
from paddlewheel.ir.variable import ParameterVariable, Variable
from paddlewheel.schema import Op, Spec, registry
from paddlewheel.schema.spelling import VarRef

if TYPE_CHECKING:
    from paddlewheel.ir.program import Program

# Operations that only mark a saved model's inputs and outputs.
MARKERS = ("feed", "fetch")


class Block:
    def __init__(self, program: Program, idx: int, parent_idx: int = -1) -> None:
        self.program, self.idx, self.parent_idx = program, idx, parent_idx
        self.forward_block_idx = -1
        self.vars: dict[str, Variable] = {}
        self.operations: list[Operation] = []

    @property
    def parent(self) -> Block | None:
        return self.program.blocks[self.parent_idx] if self.parent_idx >= 0 else None

    @property
    def ops(self) -> list[Operation]:
        """The operations. A PIR program also declares its parameters and inputs with one each."""
        if not self.program.is_pir:
            return self.operations
        return [*filter(None, map(self.declaration, self.vars.values())), *self.operations]

    def declaration(self, variable: Variable) -> Operation | None:
        if variable.type is not Kind.LOD_TENSOR or not (variable.persistable or variable.is_data):
            return None
        attrs: dict[str, Any] = {"persistable": [variable.persistable], "stop_gradient": [variable.stop_gradient]}
        if variable.is_parameter:
            type_ = "builtin.parameter"
            attrs.update(parameter_name=variable.name, trainable=[variable.trainable], is_parameter=[True])
        else:
            type_ = "pd_op.data"
            attrs.update(name=variable.name, shape=list(variable.shape), dtype=variable.dtype)
        return Operation(self, type_, {}, {"Out": [variable.name]}, attrs)

    def has_var(self, name: str) -> bool:
        return name in self.vars

    def var(self, name: str) -> Variable:
        of_type(name, str, "a string", "name")
        if name not in self.vars:
            raise NotFound(f"Block {self.idx} has no variable named {name!r}.")
        return self.vars[name]

    def find(self, name: str) -> Variable | None:
        """The variable with this name here or in an enclosing block."""
        block: Block | None = self
        while block is not None and name not in block.vars:
            block = block.parent
        return None if block is None else block.vars[name]

    def var_recursive(self, name: str) -> Variable:
        variable = self.find(name)
        if variable is None:
            raise NotFound(f"Neither block {self.idx} nor one that encloses it has a variable named {name!r}.")
        return variable

    _find_var_recursive, _var_recursive = find, var_recursive

    def all_parameters(self) -> list[ParameterVariable]:
        return [variable for variable in self.vars.values() if isinstance(variable, ParameterVariable)]

    iter_parameters = all_parameters

    def create_var(self, name: str | None = None, *, initializer: Any = None, **settings: Any) -> Variable:
        """Declare a variable. Declaring a name again gives the same variable, and must not contradict it."""
        variable = self.vars.get(name or "")
        if variable is None:
            variable = Variable(self, name=name, **settings)
        else:
            _redeclare(variable, settings)
        if initializer is not None:
            initializer(variable, self)
        return variable

    def create_parameter(
        self, shape: Iterable[int], dtype: Any, name: str | None = None, initializer: Any = None, **settings: Any
    ) -> ParameterVariable:
        if shape is None or dtype is None or any(size < 0 for size in shape):
            raise InvalidArgument(f"A parameter needs a type and a fully known shape, but got {dtype} and {shape}.")
        parameter = ParameterVariable(self.program.global_block(), shape, dtype, name)
        for key, value in settings.items():
            setattr(parameter, key, value)
        if initializer is not None:
            initializer(parameter, self)
        return parameter

    def _remove_var(self, name: str) -> None:
        del self.vars[name]
        self.program.changed()

    def _rename_var(self, name: str, new_name: str) -> Variable:
        variable = self.vars[new_name] = self.var(name)
        variable.name = new_name
        self._remove_var(name)
        for block in self.program.blocks:
            if block.find(new_name) is variable and block.find(name) is None:
                for operation in block.operations:
                    operation._rename_input(name, new_name)
                    operation._rename_output(name, new_name)
        return variable

    def _clone_variable(self, var: Variable, force_persistable: bool = True) -> Variable:
        twin: Variable = var.copy_to(self)
        twin.persistable = var.persistable or force_persistable
        return twin

    def add(self, type: str, inputs: Slots, outputs: Slots, attrs: Mapping[str, Any], index: int | None = None) -> Any:
        """Add an operation as it is given, without checks or shape inference."""
        operation = Operation(self, type, inputs, outputs, {**self.program.common_attrs, **attrs})
        self.operations.insert(len(self.operations) if index is None else index, operation)
        self.claim_outputs(operation)
        self.program.changed()
        return operation

    def claim_outputs(self, operation: Operation) -> None:
        for variable in map(self.find, operation.writes()):
            if variable is not None:
                variable.op = operation

    def append_op(
        self, type: str, inputs: Any = None, outputs: Any = None, attrs: Any = None, stop_gradient: bool = False
    ) -> Operation:
        """Add an operation by its legacy spelling, and give its outputs their shapes and types."""
        operation = self._insert_op(len(self.operations), type, inputs, outputs, attrs)
        if stop_gradient:
            for name in operation.writes():
                if not (written := self.var_recursive(name)).persistable:  # An updated parameter stays trainable.
                    written.stop_gradient = True
        return operation

    def _prepend_op(self, type: str, inputs: Any = None, outputs: Any = None, attrs: Any = None) -> Operation:
        return self._insert_op(0, type, inputs, outputs, attrs)

    def _insert_op(self, index: int, type: str, inputs: Any = None, outputs: Any = None, attrs: Any = None) -> Any:
        stored = {key: _stored(value) for key, value in (attrs or {}).items() if value is not None}
        operation = self.add(type, _slots(inputs), _slots(outputs), stored, index)
        try:
            if type not in MARKERS and not is_gradient_type(type):
                self.infer_outputs(operation)
        except BaseException:
            del self.operations[index]
            raise
        return operation

    def _remove_op(self, index: int) -> None:
        del self.operations[index]
        self.program.changed()

    def inferred_outputs(self, operation: Operation) -> dict[Variable, Spec]:
        """What the op's shape rule says of each output. Nothing, where an input has no declared shape."""
        call, inputs, attrs = binding.resolved(operation)
        if call.op.body_attribute or not shapes_are_declared(inputs):
            return {}
        results = dict(zip(call.spelling.out, binding.infer(call.op, inputs, attrs), strict=False))
        for name, slot in call.op.writes.items():
            results[slot] = binding.map_operand(lambda variable: variable.spec, inputs[name])
        return {
            variable: spec
            for slot, specs in results.items()
            for variable, spec in zip(map(self.find, operation.output(slot)), binding.flatten([specs]), strict=False)
            if variable is not None and spec is not None
        }

    def infer_outputs(self, operation: Operation) -> None:
        for variable, spec in self.inferred_outputs(operation).items():
            widened = not spec.shape and spec.kind is Kind.LOD_TENSOR and not self.program.dialect.zero_d
            variable.set_spec(spec.shaped([1]) if widened else spec)

    def complete_captures(self, operation: Operation) -> None:
        """List in a control-flow operation's slots every outer variable that its block reads or writes.

        What it writes is listed as an input too, since a block that does not run leaves the old value.
        """
        op, spelling = registry.lookup(operation.type)
        body: Block = operation.attributes[op.body_attribute or ""]
        reads: dict[str, None] = {}
        writes: dict[str, None] = {}
        for inner in body.operations:
            inner_op: Op | None = registry.find(inner.type)
            if inner_op is not None and inner_op.body_attribute:
                body.complete_captures(inner)
            reads.update(dict.fromkeys(name for name in inner.reads() if name not in body.vars))
            writes.update(dict.fromkeys(name for name in inner.writes() if name not in body.vars))
        captured = spelling.slot(op.inputs[0].name)
        steering = [name for slot, names in operation.input_slots.items() if slot != captured for name in names]
        for slots, slot, names in (
            (operation.input_slots, captured, [*reads, *writes, *steering]),
            (operation.output_slots, spelling.out[0], list(writes)),
        ):
            slots[slot] = list(dict.fromkeys([*slots.get(slot, ()), *names]))

    def to_string(self, throw_on_error: bool = True, with_details: bool = False) -> str:
        lines = [
            *(each.to_string(with_details=with_details) for each in self.vars.values()),
            "",
            *map(str, self.operations),
        ]
        parent = f", inside block {self.parent_idx}" if self.parent_idx >= 0 else ""
        return f"{{ // block {self.idx}{parent}\n" + textwrap.indent("\n".join(lines), "    ") + "\n}"

    __repr__ = _to_readable_code = to_string


def is_gradient_type(type_: str) -> bool:
    return type_.endswith("_grad") and registry.find(type_) is None


def shapes_are_declared(inputs: Mapping[str, Any]) -> bool:
    """Whether a shape rule can run. A variable made by `create_var` may have no shape, not even a rank."""
    return all(
        variable is None or variable.declared_shape is not None or variable.type is not Kind.LOD_TENSOR
        for variable in binding.flatten(inputs.values())
    )


def _redeclare(variable: Variable, settings: Mapping[str, Any]) -> None:
    asked = Variable(Block(variable.block.program, -1), name=variable.name, **settings)
    if variable.declared_shape is None:
        variable.declared_shape = asked.declared_shape
    for key in ("type", "shape", "dtype", "lod_level", "persistable"):
        if settings.get(key) is not None and getattr(asked, key) != getattr(variable, key):
            raise InvalidArgument(
                f"The variable {variable.name!r} already exists with {key} {getattr(variable, key)}, "
                f"so it cannot be declared with {getattr(asked, key)}."
            )


def _slots(given: Mapping[str, Any] | None) -> Slots:
    slots: Slots = {}
    for slot, content in (given or {}).items():
        items = as_list(content)
        if not all(isinstance(item, Variable | str) for item in items):
            raise WrongType(f"Slot {slot} takes variables or their names, but got {content!r}.")
        slots[slot] = [item if isinstance(item, str) else item.name for item in items]
    return slots


def _stored(value: Any) -> Any:
    if isinstance(value, Variable):
        return VarRef(value.name)
    if isinstance(value, DType):
        return value.value
    if type(value) in (list, tuple):
        return [_stored(item) for item in value]
    return value
