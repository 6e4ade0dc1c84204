"""Casting the inputs of operations to the precision that a policy chooses for their op."""

from __future__ import annotations

import itertools
from collections.abc import Callable

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType
from paddlewheel.dispatch import mode
from paddlewheel.ir import Operation, Program, Walker
from paddlewheel.ops.creation import copies
from paddlewheel.schema import Op, registry

Choice = Callable[[Op, set[DType]], DType | None]


def insert_casts(program: Program, half: DType, type_for: Choice, stays_wide: Callable[[Operation], bool]) -> None:
    """Give each operation of the first block inputs of the chosen type. Parameters stay in float32."""
    block, floats = program.global_block(), (dtypes.float32, half)
    casts: dict[tuple[str, DType], str] = {}
    for operation in (walker := Walker(block)):
        op = registry.find(operation.type)
        inputs = [block.var_recursive(name) for name in dict.fromkeys(operation.reads())]
        target = None if op is None or operation.is_training_only else type_for(op, {each.dtype for each in inputs})
        stores = target is not None and any(block.var_recursive(name).persistable for name in operation.writes())
        if stores or stays_wide(operation):
            target = dtypes.float32
        for variable in inputs:
            if target is not None and variable.dtype in floats and variable.dtype is not target:
                if (variable.name, target) not in casts:
                    with mode.building(program), program.inside(block):
                        casts[variable.name, target] = copies.cast(variable, dtype=target, source=variable.dtype).name
                    walker.insert(block.operations.pop())
                operation._rename_input(variable.name, casts[variable.name, target])
        if op is not None:
            block.infer_outputs(operation)
        for key in itertools.product(operation.writes(), floats):
            casts.pop(key, None)
    program.changed()
