"""Between an operation's slots and a call of its op, in both directions."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from paddlewheel.core.dtypes import DType, Kind
from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.ir.operation import EMPTY, Operation, Slots
from paddlewheel.ir.variable import Variable
from paddlewheel.schema import UNKNOWN, Legacy, Op, Spec, registry, spare_attributes
from paddlewheel.schema.attributes import without_none
from paddlewheel.schema.op import REQUIRED, Attribute
from paddlewheel.schema.spelling import Attrs, Floats, VarRef


class Use(NamedTuple):
    """One variable in one slot."""

    slot: str
    position: int
    name: str


class Call(NamedTuple):
    """An operation in its kernel's terms. An attribute that comes from variables is a `VarRef` or a tuple of them."""

    op: Op
    spelling: Legacy
    inputs: dict[str, Use | list[Use] | None]
    attrs: Attrs


def flatten(operands: Any) -> Iterator[Any]:
    """The items of an iterable, with those that are lists spread out."""
    for operand in operands:
        if isinstance(operand, list):
            yield from operand
        else:
            yield operand


def map_operand(function: Callable[[Any], Any], operand: Any) -> Any:
    """Apply `function` to an input or result: one item, a list of them, or None."""
    if isinstance(operand, list):
        return [None if item is None else function(item) for item in operand]
    return None if operand is None else function(operand)


def bind(operation: Operation) -> Call:
    op, spelling = registry.lookup(operation.type)
    if op.body_attribute:
        operation.block.complete_captures(operation)
    unread = {slot: names for slot, names in operation.input_slots.items() if names and slot not in spelling.ignored}
    inputs: dict[str, Use | list[Use] | None] = {}
    for port in op.inputs:
        slot = spelling.slot(port.name)
        uses = [Use(slot, position, name) for position, name in enumerate(unread.pop(slot, ()))]
        if port.many:
            inputs[port.name] = uses if uses or not port.optional else None
        elif len(uses) == 1 or (port.optional and not uses):
            inputs[port.name] = uses[0] if uses and uses[0].name != EMPTY else None
        else:
            raise InvalidArgument(f"Slot {slot} of {operation.describe()} needs one variable, but has {len(uses)}.")
    stored = {**spelling.defaults, **operation.attributes}
    if spelling.read:
        spelling.read(stored)
    unapplied = _unapplied(op, spelling)
    for name in filter(unapplied.__contains__, stored):
        if not spare_attributes.is_idle(name, unapplied[name], stored):
            raise Unimplemented(
                f"The attribute `{name}` of {operation.describe()} is supported only as {unapplied[name]!r}, "
                f"but it is {stored[name]!r}."
            )
    attrs = {name: _read_attribute(op, spelling, each, stored, unread) for name, each in op.attributes.items()}
    if unread:
        raise Unimplemented(f"The input slots {sorted(unread)} of {operation.describe()} are not supported.")
    return Call(op, spelling, inputs, attrs)


@functools.lru_cache(maxsize=1024)
def _unapplied(op: Op, spelling: Legacy) -> Attrs:
    taken = {spelling.attribute(name).attr for name in op.attributes}
    return {name: idle for name, idle in spare_attributes.idle_values(spelling).items() if name not in taken}


def _read_attribute(op: Op, spelling: Legacy, attribute: Attribute, stored: Attrs, unread: Slots) -> Any:
    if attribute.name in spelling.fixed:
        return spelling.fixed[attribute.name]
    source = spelling.attribute(attribute.name)
    whole = [unread.pop(slot) for slot in source.tensor_slots if slot in unread]
    items = unread.pop(source.items or "", None)
    value = stored.get(source.attr or "", attribute.default)
    if items:
        return tuple(map(VarRef, items))
    if whole:
        return VarRef(whole[0][0])
    if isinstance(value, VarRef):
        return value
    if isinstance(value, list) and value and isinstance(value[0], VarRef):
        return tuple(value)
    if value is REQUIRED:
        raise InvalidArgument(f"A {spelling.type} operation needs `{source.attr or source.tensor_slots[0]}`.")
    return op.coerce(attribute.name, value)


def is_default(value: Any, attribute: Attribute) -> bool:
    return not isinstance(value, np.ndarray) and bool(value == attribute.default)


def spell(op: Op, spelling: Legacy, inputs: Attrs, attrs: Attrs, constant: Callable[..., Variable]) -> Any:
    """The input slots and attributes that spell a call. `constant(value, like)` makes a variable of a number."""
    slots: Slots = {}
    for name, operand in inputs.items():
        slots[spelling.slot(name)] = [variable.name for variable in flatten([operand]) if variable is not None]
    stored: Attrs = dict(spelling.extra)
    for name, value in attrs.items():
        target, attribute = spelling.attribute(name), op.attributes[name]
        is_omitted = name in spelling.omits and not isinstance(value, Variable) and is_default(value, attribute)
        if name in spelling.fixed or value is None or is_omitted:
            continue
        like = next((item for item in value if isinstance(item, Variable)), None) if isinstance(value, tuple) else None
        if like is not None:
            names = [(item if isinstance(item, Variable) else constant(item, like)).name for item in value]
            if not target.items:
                stored[target.attr or name] = list(map(VarRef, names))
                continue
            slots[target.items] = names
            value = tuple(-1 if isinstance(item, Variable) else item for item in value)
        elif isinstance(value, Variable) or target.attr is None:
            variable = value if isinstance(value, Variable) else constant(value, None)
            if not target.tensor_slots:
                stored[target.attr or name] = VarRef(variable.name)
                continue
            slots[target.tensor_slots[0]] = [variable.name]
            value = () if _is_sequence(attribute) else attribute.default
        if target.attr is not None and value is not REQUIRED and value is not None:
            stored[target.attr] = _storable(value, attribute)
    if spelling.write:
        spelling.write(stored)
    return slots, stored


def _is_sequence(attribute: Attribute) -> bool:
    return without_none(attribute.annotation)[0] in (tuple[int, ...], tuple[float, ...])


def _storable(value: Any, attribute: Attribute) -> Any:
    if isinstance(value, DType):
        return value.value
    if isinstance(value, tuple):
        return Floats(value) if without_none(attribute.annotation)[0] == tuple[float, ...] else list(value)
    return value


@functools.cache
def keywords_of(function: Callable[..., Any]) -> frozenset[str] | None:
    """The keyword-only parameters of a rule, or None if it takes any keyword."""
    parameters = inspect.signature(function).parameters.values()
    if any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters):
        return None
    return frozenset(parameter.name for parameter in parameters if parameter.kind == parameter.KEYWORD_ONLY)


def only_named(function: Callable[..., Any], attrs: Mapping[str, Any]) -> Attrs:
    names = keywords_of(function)
    return {name: value for name, value in attrs.items() if names is None or name in names}


def infer(op: Op, inputs: Attrs, attrs: Attrs) -> list[Any]:
    """A spec, a list of specs or None for each result of a call whose inputs are variables."""
    if not op.results:
        return []
    if op.shape_rule is None:
        raise Unimplemented(f"The op {op.name} has no shape rule, so programs cannot hold it.")
    specs = [map_operand(lambda variable: variable.spec, operand) for operand in inputs.values()]
    known = {name: _as_far_as_known(value, op.attributes[name]) for name, value in attrs.items()}
    found = op.shape_rule(*specs, **only_named(op.shape_rule, known))
    levels = [variable.lod_level for variable in flatten(lod_sources(op, inputs)) if variable is not None]
    level = next(filter(None, levels), 0)
    # An unknown axis reads as -1, which gives the right rank and misleading sizes.
    blank = any(name in ("axis", "axes", "dim") and known[name] is not attrs[name] for name in attrs)

    def finished(spec: Spec) -> Spec:
        inherited = spec.lod_level is None or any(spec is each for each in flatten(specs))
        return dataclasses.replace(
            spec,
            shape=(UNKNOWN,) * spec.ndim if blank else spec.shape,
            lod_level=level if inherited and spec.kind is Kind.LOD_TENSOR else spec.lod_level,
        )

    return [map_operand(finished, result) for result in (found if op.returns_tuple else [found])]


def lod_sources(op: Op, inputs: Mapping[str, Any]) -> list[Any]:
    """The inputs from which the results may get their LoD, in order of preference."""
    if isinstance(op.lod, str):
        return [inputs[op.lod]]
    return list(inputs.values()) if op.lod else []


def _as_far_as_known(value: Any, attribute: Attribute) -> Any:
    if isinstance(value, Variable):
        return (UNKNOWN,) * max(value.spec.numel, 0) if _is_sequence(attribute) else UNKNOWN
    if isinstance(value, tuple) and any(isinstance(item, Variable) for item in value):
        return tuple(UNKNOWN if isinstance(item, Variable) else item for item in value)
    return value


def resolve_attribute(value: Any, find: Callable[[str], Any]) -> Any:
    """An attribute of a `Call`, with each `VarRef` replaced by what `find` gives for its name."""
    if isinstance(value, VarRef):
        return find(value.name)
    if isinstance(value, tuple) and value and isinstance(value[0], VarRef):
        return tuple(find(item.name) for item in value)
    return value


def resolved(operation: Operation) -> tuple[Call, Attrs, Attrs]:
    """An operation's call, with its inputs and attributes as variables and values, ready to be spelled anew."""
    call, find = bind(operation), operation.block.var_recursive
    inputs = {name: map_operand(lambda use: find(use.name), each) for name, each in call.inputs.items()}
    return call, inputs, {name: resolve_attribute(value, find) for name, value in call.attrs.items()}
