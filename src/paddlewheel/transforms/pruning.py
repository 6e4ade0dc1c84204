"""Cutting a program down to what some of its results need."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from paddlewheel.core.errors import InvalidArgument, NotFound
from paddlewheel.ir import Operation, Program, Role, Variable
from paddlewheel.ir.block import MARKERS


def pruned(program: Program, feeded_var_names: Any, targets: Any) -> Program:
    """A copy with only what it takes to compute `targets`, variables or operations, from the fed variables."""
    fed = {feeded_var_names} if isinstance(feeded_var_names, str) else set(feeded_var_names)
    if not all(isinstance(name, str) for name in fed):
        raise InvalidArgument(f"The variables to feed must be given by name, but got {feeded_var_names!r}.")
    block = program.global_block()
    kept: set[Operation] = set()
    wanted: set[str] = set()
    for target in targets if isinstance(targets, list | tuple) else [targets]:
        if isinstance(target, Operation):
            kept.add(target)
        elif not isinstance(target, Variable | str):
            raise InvalidArgument(f"A target must be a variable or an operation, but got {type(target).__name__}.")
        elif (name := target if isinstance(target, str) else target.name) in block.vars:
            wanted.add(name)
        else:
            raise NotFound(f"The program has no variable named {name!r}.")
    # What computes a fed variable is cut off. What writes to a declared input changes it in place, and stays.
    cut = {name for name in fed if name not in block.vars or not block.vars[name].is_data}
    needed = wanted - cut
    for operation in reversed(block.operations):
        supplies = operation.type == "read" and needed.intersection(operation.writes()) <= fed
        updates = operation.role & Role.Optimize or operation.type in MARKERS or supplies
        if operation in kept or (not updates and not needed.isdisjoint(operation.writes())):
            kept.add(operation)
            if operation.sub_block is not None and not operation.type.endswith("_grad"):
                block.complete_captures(operation)
            needed.update(name for name in operation.reads() if name not in cut)
    twin = program._copy(operation for operation in block.operations if operation in kept)
    used = twin._mentioned() | wanted | fed
    twin._drop_variables(lambda variable: variable.name not in used)
    return twin


def for_run(program: Program, fed: Iterable[str], names: list[str], updates: list[Operation]) -> Program:
    """Only what leads from the feeds to the fetches and to these updates, or to all updates if none is named."""
    key = ("pruned", tuple(fed), tuple(names), tuple(updates))
    if key not in program.compiled:
        chosen = updates or [each for each in program.global_block().operations if each.role & Role.Optimize]
        program.compiled[key] = pruned(program, list(fed), [*names, *chosen])
    return program.compiled[key]
