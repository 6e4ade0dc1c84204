"""Half precision for a saved model: in its weights alone, or in its layers too.

Each function changes the program, which has no feed or fetch operations, and the dict of its stored values.
"""

from __future__ import annotations

import collections
from collections.abc import Collection, Sequence
from typing import Any

import torch

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType, Kind
from paddlewheel.ir import Block, Operation, Program, Variable, Walker
from paddlewheel.schema import HALF, registry

_OTHER_LAYERS = {"lookup_table", "lookup_table_v2", "rnn", "lstm", "gru", "cudnn_lstm", "deformable_conv"}
# These lose nothing in half precision, so they take their data as it comes.
_FOLLOWERS = {
    "batch_norm", "layer_norm", "relu", "relu6", "leaky_relu", "gelu", "silu", "swish", "hard_swish", "hard_sigmoid",
    "pool2d", "reshape2", "transpose2", "flatten_contiguous_range", "concat", "split", "elementwise_add",
}  # fmt: skip
_NORMS = {"batch_norm", "layer_norm", "instance_norm", "group_norm"}  # Their weights stay float32.


def _is_wide(variable: Variable) -> bool:
    return variable.dtype is dtypes.float32 and variable.type is Kind.LOD_TENSOR


def _twin(variable: Variable, dtype: DType) -> Variable:
    name = f"{variable.name}.{dtype.label}"
    while any(name in block.vars for block in variable.block.program.blocks):
        name += "_"
    twin = Variable(variable.block, name=name)
    twin.set_spec(variable.spec.typed(dtype))
    return twin


def _cast(source: Variable, target: Variable) -> tuple[Any, ...]:
    attrs = {"in_dtype": source.dtype.value, "out_dtype": target.dtype.value}
    return "cast", {"X": [source.name]}, {"Out": [target.name]}, attrs


def _narrow(variable: Variable, half: DType, is_output: bool = False) -> None:
    """Declare the variable in half precision. The operations use a float32 twin, with a cast between the two."""
    block, wide = variable.block, _twin(variable, dtypes.float32)
    for operation in block.program.all_operations():
        if operation.block.find(variable.name) is variable:
            operation._rename_input(variable.name, wide.name)
            operation._rename_output(variable.name, wide.name)
    variable.set_spec(variable.spec.typed(half))
    ends = (wide, variable) if is_output else (variable, wide)
    block.add(*_cast(*ends), index=None if is_output else 0).built_at = None


def _survives(value: Any, half: DType) -> bool:
    """Whether the tensor neither overflows nor sinks as a whole into the smallest numbers."""
    if not isinstance(value, torch.Tensor) or not value.numel():
        return False
    error = (value.to(half.torch).float() - value).abs().max()
    return bool(error <= torch.finfo(half.torch).eps * value.abs().max())


def _readers(program: Program) -> dict[str, list[Operation]]:
    """Of the variables that nothing writes."""
    operations = [each for each in program.all_operations() if each.sub_block is None]
    written = {name for operation in operations for name in operation.writes()}
    readers = collections.defaultdict(list)
    for operation in operations:
        for name in set(operation.reads()) - written:
            readers[name].append(operation)
    return readers


def store_weights(program: Program, values: dict[str, Any], half: DType) -> None:
    """Store filters, matrices and embedding tables in half precision. The program widens them before it computes."""
    layers, readers = registry.types_of(HALF) | _OTHER_LAYERS, _readers(program)
    for variable in list(program.global_block().vars.values()):
        is_weight = variable.ndim > 1 and any(each.type in layers for each in readers[variable.name])
        if is_weight and _is_wide(variable) and _survives(values.get(variable.name), half):
            _narrow(variable, half)
            values[variable.name] = values[variable.name].to(half.torch)


def _data(operation: Operation) -> list[Variable]:
    names = operation.input("X") if operation.type in _NORMS else operation.reads()
    return list(filter(_is_wide, map(operation.block.var_recursive, dict.fromkeys(names))))


def _lower_layers(block: Block, half: DType, layers: set[str], followers: set[str], unfit: set[str]) -> list[Any]:
    """Each variable keeps its name and type, and is cast from its twin once something reads it.

    Gives the casts that are still owed at the end, each with the name of its result.
    """
    twins: dict[str, Variable] = {}
    owed: set[str] = set()
    for operation in (walker := Walker(block)):
        if operation.sub_block is not None:
            block.complete_captures(operation)
        data = _data(operation) if operation.type in layers | followers and operation.sub_block is None else []
        is_low = operation.type in layers or any(each.name in owed for each in data)
        data = data if is_low and unfit.isdisjoint(each.name for each in data) else []
        for variable in data:
            if variable.name not in twins:
                twins[variable.name] = _twin(variable, half)
                walker.emit(*_cast(variable, twins[variable.name]))
            operation._rename_input(variable.name, twins[variable.name].name)
        for name in sorted(owed.intersection(operation.reads())):
            walker.emit(*_cast(twins[name], block.var(name)))
            owed.remove(name)
        for name in operation.writes():
            twins.pop(name, None)
            owed.discard(name)
        slots = registry.lookup(operation.type)[1].out[: 1 if operation.type in _NORMS else None] if data else ()
        for variable in filter(_is_wide, [block.var(name) for slot in slots for name in operation.output(slot)]):
            twins[variable.name] = _twin(variable, half)
            operation._rename_output(variable.name, twins[variable.name].name)
            owed.add(variable.name)
    return [(name, _cast(twins[name], block.var(name))) for name in sorted(owed)]


def compute_layers(
    program: Program,
    values: dict[str, Any],
    half: DType,
    outputs: Sequence[str],
    white: Collection[str] = (),
    black: Collection[str] = (),
) -> None:
    """Run the convolutions and products outside branches and loops in half precision, on weights that are stored so.

    Operators of the types in `white` join them, and those in `black` stay in float32.
    """
    block = program.global_block()
    layers = (registry.types_of(HALF) | {"lookup_table", "lookup_table_v2", *white}) - set(black)
    unfit = {name for name, value in values.items() if name in block.vars and not _survives(value, half)}
    for name, cast in _lower_layers(block, half, layers, _FOLLOWERS - set(black), unfit):
        if name in outputs or block.var(name).persistable:
            block.add(*cast).built_at = None
    readers = _readers(program)
    for name in values.keys() - set(outputs):
        first = readers[name][0] if len(readers[name]) == 1 else None
        if first and first.type == "cast" and first.block is block and first.attr("out_dtype") == half.value:
            (twin,) = first.output("Out")
            if twin.startswith(f"{name}.{half.label}"):
                block.operations.remove(first)
                for operation in program.all_operations():
                    operation._rename_input(twin, name)
                block.var(name).set_spec(block.var(name).spec.typed(half))
                values[name] = values[name].to(half.torch)
    used = program._mentioned().union(outputs)
    program._drop_variables(lambda each: each.name not in used and not each.persistable and not each.is_data)
    program.changed()


def narrow_ends(program: Program, inputs: Sequence[str], outputs: Sequence[str], half: DType) -> None:
    """Take the float32 inputs in half precision, and give the outputs so."""
    for names, is_output in ((inputs, False), (outputs, True)):
        for variable in map(program.global_block().var, names):
            if _is_wide(variable) and not variable.persistable:
                _narrow(variable, half, is_output)
