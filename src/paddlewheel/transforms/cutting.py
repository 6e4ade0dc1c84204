"""Making named values of a program its inputs and outputs."""

from __future__ import annotations

import difflib
from collections.abc import Sequence

from paddlewheel.core.dtypes import Kind
from paddlewheel.core.errors import InvalidArgument, NotFound
from paddlewheel.ir import Program, Variable
from paddlewheel.transforms.pruning import pruned


def require_value(program: Program, name: str) -> Variable:
    """The variable with this name, if it can be an input or an output."""
    block = program.global_block()
    if name not in block.vars:
        if any(name in each.vars for each in program.blocks):
            raise InvalidArgument(f"{name!r} exists only inside a branch or a loop.")
        close = difflib.get_close_matches(name, block.vars)
        raise NotFound(f"The model has no value named {name!r}." + (f" It has {close}." if close else ""))
    variable = block.vars[name]
    if variable.type is not Kind.LOD_TENSOR or variable.spec.shape[:1] == (0,):
        raise InvalidArgument(f"{name!r} holds no tensor.")
    return variable


def cut(
    program: Program, inputs: Sequence[str], starts: Sequence[str], outputs: Sequence[str]
) -> tuple[Program, list[str]]:
    """The part that computes `outputs` from `starts` and from the program's `inputs`, and the names that it reads."""
    for name in starts:
        require_value(program, name)
        if sum(name in each.writes() for each in program.global_block().operations) > 1:
            raise InvalidArgument(f"The model writes {name!r} more than once, so it is not clear where to cut.")
    twin = pruned(program, [*inputs, *starts], list(outputs))
    block = twin.global_block()
    read = {name for operation in twin.all_operations() for name in operation.reads()}.union(outputs)
    if idle := [name for name in starts if name not in read]:
        raise InvalidArgument(f"The outputs {list(outputs)} do not depend on {idle}.")
    for variable in map(block.var, set(starts) - set(inputs)):
        if (maker := variable.op) is not None:  # It stays for another of its results, and must not overwrite the input.
            Variable(block, name=(spare := f"{variable.name}.unused")).set_spec(variable.spec)
            maker._rename_output(variable.name, spare)
        if variable.is_parameter:
            Variable(block, name=variable.name).set_spec(variable.spec)
        fed = block.var(variable.name)
        fed.op, fed.persistable, fed.is_data, fed.need_check_feed = None, False, True, True
    twin._drop_variables(lambda variable: variable.name in inputs and variable.name not in read)
    return twin, [name for name in dict.fromkeys([*inputs, *starts]) if name in read]
