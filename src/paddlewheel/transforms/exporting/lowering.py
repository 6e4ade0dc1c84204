"""The walk that applies the rules."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from paddlewheel.core import unique_name
from paddlewheel.core.errors import EnforceNotMet
from paddlewheel.dispatch import mode
from paddlewheel.ir import Operation, Program, Variable, binding
from paddlewheel.ir.binding import flatten
from paddlewheel.schema import Op, registry
from paddlewheel.schema.spelling import Attrs
from paddlewheel.transforms.exporting import (  # noqa: F401 (They register their rules.)
    arithmetic,
    attributes,
    detection,
    element_types,
    fluid,
    fluid_attributes,
    fluid_kernels,
    fluid_lod,
    indexing,
    linalg,
    results,
    retired,
    sequences,
    statistics,
    targets,
    windows,
)
from paddlewheel.transforms.exporting.rules import RULES, cast, ops
from paddlewheel.transforms.exporting.targets import Target


def lowered(program: Program, target: Target) -> Program:
    """A copy that computes the same. An operation that no rule can rewrite stays as it is."""
    twin = program.clone()
    names = {variable.name.partition("/")[0] for variable in twin.list_vars()}
    prefix = next(each for number in itertools.count() if (each := f"export{number or ''}") not in names)
    # A gradient operation names the inputs and results of its forward one.
    paired = {each.type.removesuffix("_grad") for each in twin.all_operations() if each.type.endswith("_grad")}
    generator = unique_name.UniqueNameGenerator(prefix + "/")
    with unique_name.in_this_thread(generator), mode.intercepted_by(()), mode.building(twin):
        for block in list(twin.blocks):
            operations, block.operations = block.operations, []
            with twin.inside(block):
                for operation in operations:
                    if operation.type in paired or not registry.find(operation.type):
                        block.operations.append(operation)
                    else:
                        _lower(operation, target, frozenset())
    twin.changed()
    return twin


def _candidates(operation: Operation, op: Op, target: Target) -> Iterator[tuple[Callable[..., Any], bool]]:
    """Each function to try, and whether it takes attributes that are variables."""
    for each in RULES.get(op, ()):
        if target in each.always or (target in each.only and targets.lacks(target, operation)):
            yield each.function, each.computed
    if widening := element_types.widening(operation, op, target):
        yield widening, True


def _lower(operation: Operation, target: Target, applied: frozenset[Any]) -> None:
    """Add the operation, or what stands for it, to its block. No rule is applied to its own steps."""
    block, op = operation.block, registry.lookup(operation.type)[0]
    for function, computed in _candidates(operation, op, target):
        if (key := (op, getattr(function, "func", function))) in applied:
            continue
        if (steps := _steps(operation, function, computed)) is not None:
            for step in steps:
                _lower(step, target, applied | {key})
            return
    attributes.complete(operation, target)
    if target is Target.FLUID:
        fluid_attributes.complete(operation)
    element_types.convert_indices(operation, target)
    block.operations.append(operation)


def _steps(operation: Operation, function: Callable[..., Any], computed: bool) -> list[Operation] | None:
    block = operation.block
    start, known = len(block.operations), len(block.vars)
    try:
        done = _apply(operation, function, computed)
    except EnforceNotMet:  # A step needs sizes that are open, or the operation has attributes that we refuse.
        done = False
    steps, block.operations[start:] = block.operations[start:], []
    if not done:
        for name in list(block.vars)[known:]:
            del block.vars[name]
        return None
    for step in steps:
        step.attributes.pop("op_callstack", None)
        if step.attributes.get("op_namescope", "/") == "/" and "op_namescope" in operation.attributes:
            step.attributes["op_namescope"] = operation.attributes["op_namescope"]
        step.built_at = operation.built_at
    return steps


def _apply(operation: Operation, function: Callable[..., Any], computed: bool) -> bool:
    block, start = operation.block, len(operation.block.operations)
    call, inputs, attrs = binding.resolved(operation)
    given = [each for each in flatten(inputs.values()) if each is not None]
    if any(each.declared_shape is None for each in given) or (not computed and _has_variables(attrs)):
        return False
    found = function(*inputs.values(), **binding.only_named(function, attrs))
    if found is None:
        return False
    values = found if isinstance(found, tuple) else (found,)
    needed = functools.cache(lambda: {name for each in block.operations[start:] for name in each.reads()})
    for slot, result in zip(call.spelling.out, values, strict=False):
        for name, value in zip(operation.output(slot), flatten([result]), strict=False):
            _deliver(value, block.var_recursive(name), given, needed())
    return True


def _has_variables(attrs: Attrs) -> bool:
    values = (item for value in attrs.values() for item in (value if isinstance(value, tuple) else [value]))
    return any(isinstance(item, Variable) for item in values)


def _deliver(value: Variable, out: Variable, given: list[Variable], needed: set[str]) -> None:
    """Have the last step write the operation's own result, so that its name and its declaration stay."""
    value = cast(value, out.dtype)
    if out.lod_level and not value.lod_level and (source := next((x for x in given if x.lod_level), None)) is not None:
        value = ops.lod_reset(value, source)
    block, inputs = mode.current_block(), {each.name for each in given}
    if value.name in needed | inputs or out.name in inputs or block.vars.get(value.name) is not value:
        value = ops.assign(value)
    assert value.op is not None
    value.op._rename_output(value.name, out.name)
    out.op = value.op
    del block.vars[value.name]
