"""Control flow that Paddle's ProgramDesc files spell differently from our programs."""

from __future__ import annotations

from paddlewheel.formats.source import Malformed
from paddlewheel.ir import Block, Operation, Program, Walker
from paddlewheel.ir.operation import EMPTY
from paddlewheel.ir.pairing import FORWARD_ID
from paddlewheel.ir.variable import GRAD


def respell(program: Program) -> None:
    for block in reversed(program.blocks):
        for operation in (walker := Walker(block)):
            if operation.type == "pylayer":
                _inline_pylayer(walker, operation)
            elif operation.type == "select_output":
                _as_gradient_of_select_input(operation)
            elif operation.type in ("while_grad", "conditional_block_grad") and FORWARD_ID not in operation.attributes:
                _align_gradients(operation)


def _differentiated(gradient: str) -> str:
    return gradient.rpartition(GRAD)[0]


def _align_gradients(operation: Operation) -> None:
    """Paddle lists only the results that have a gradient, and we pair gradients with results by position."""
    results, given = operation.input("Out"), operation.input(f"Out{GRAD}")
    by_result = {_differentiated(name): name for name in given}
    if len(given) < len(results) and by_result.keys() <= set(results):
        operation.input_slots[f"Out{GRAD}"] = [by_result.get(name, EMPTY) for name in results]


def _as_gradient_of_select_input(operation: Operation) -> None:
    given, found = operation.input("X"), operation.output("Out")
    if given and all(map(_differentiated, given)):
        operation.type = "select_input_grad"
        operation.input_slots = {
            "X": [_differentiated(name) or EMPTY for name in found],
            "Mask": operation.input("Mask"),
            "Out": list(map(_differentiated, given)),
            f"Out{GRAD}": given,
        }
        operation.output_slots = {f"X{GRAD}": found}


def _inline_pylayer(walker: Walker, operation: Operation) -> None:
    """An exported `PyLayer` holds only its forward block, whose contents can take its place."""
    bodies, outer = operation.attributes.get("blocks"), operation.block
    if not isinstance(bodies, list) or len(bodies) != 1:
        return
    body = bodies[0]
    if not isinstance(body, Block) or body.parent is not outer:
        raise Malformed(f"the body of a pylayer operation of block {outer.idx} is not inside that block")
    if any(outer.find(name) is not None for name in body.vars):
        return
    operations, variables = body.operations, body.vars
    body.operations, body.vars = [], {}
    outer.vars.update(variables)
    for inner in operations:
        inner.block = outer
        walker.insert(inner)
    for variable in variables.values():
        variable.block = outer
    for block in outer.program.blocks:
        if block.parent is body:
            block.parent_idx = outer.idx
    walker.remove(operation)
