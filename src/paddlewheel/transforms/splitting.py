"""Reading a ProgramDesc whose operations do more than our ops of their types."""

from __future__ import annotations

from paddlewheel.core.dtypes import Kind
from paddlewheel.ir import Operation, Program, Walker
from paddlewheel.schema import registry


def split(program: Program) -> None:
    for operation in program.all_operations():
        if operation.attributes.get("lazy_mode"):
            _mark_sparse_rows(operation)
    if any(operation.type.endswith("_grad") for operation in program.all_operations()):
        return  # A gradient operation names the result of its forward one.
    for walker in map(Walker, program.blocks):
        for operation in walker:
            if registry.find(operation.type) and (rule := registry.lookup(operation.type)[1].split):
                rule(walker, operation)


def _mark_sparse_rows(update: Operation) -> None:
    """Adam's lazy mode acts only on a gradient that is declared as rows."""
    gradients = filter(None, map(update.block.find, update.input_slots.get("Grad", ())))
    if any(each.type is Kind.SELECTED_ROWS for each in gradients):
        update.attributes["sparse_rows"] = True
