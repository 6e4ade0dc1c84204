"""From a block to a graph. A write rebinds a name, and each value's LoD becomes a value of its own."""

from __future__ import annotations

import copy
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import torch

from paddlewheel.compiler import glue, late_gradients
from paddlewheel.compiler.graph import Graph, Node, Value, gradient_node
from paddlewheel.core.dtypes import Kind
from paddlewheel.core.errors import EnforceNotMet, InvalidArgument, Unimplemented
from paddlewheel.ir import Block, Operation, Program, binding, pairing
from paddlewheel.ir.binding import Use, flatten, map_operand
from paddlewheel.ir.block import MARKERS, is_gradient_type
from paddlewheel.ir.operation import EMPTY
from paddlewheel.ops.shape import joining, layout
from paddlewheel.schema import IO, Body, Op, registry
from paddlewheel.schema.op import Form, Port
from paddlewheel.values.nested import TensorArray

Place = tuple[str, int]
CompileBody = Callable[[Graph], Callable[..., Any]]
Watcher = Callable[[Operation, bool, list[str], list[Any]], None]  # The flag tells outputs from inputs.


class Bound(NamedTuple):
    value: Value
    lod: Value | None = None


class _Lowered(NamedTuple):
    """A node, with the slot and position that each of its inputs and results has in its operation."""

    node: Node
    inputs: list[Place | None]
    results: list[Place | None]
    lods: list[Value | None]
    parameters: tuple[tuple[int, str, Form, Bound], ...] = ()  # Those that it read: position, name, form and value.


def unknown_types(program: Program) -> list[str]:
    """The operator types in a program that there is no op for."""
    types = {operation.type for operation in program.all_operations()}
    forward = {type_.removesuffix("_grad" * pairing.order_of(type_)) for type_ in types}
    return sorted(type_ for type_ in forward if type_ not in MARKERS and registry.find(type_) is None)


def require_known_types(program: Program, what: str = "The program") -> None:
    if missing := unknown_types(program):
        raise Unimplemented(
            f"{what} uses operators that are not available: {', '.join(missing)}.",
            hint="A custom operator must be loaded first, with paddle.utils.cpp_extension.load or its own module.",
        )


def makes_lod(program: Program) -> bool:
    ops = filter(None, map(registry.find, {operation.type for operation in program.all_operations()}))
    declared = (variable.lod_level and not variable.is_data for variable in program.list_vars())
    return any(port.form is Form.RAGGED for op in ops for port in op.results) or any(declared)


class Lowering:
    """`ragged` says whether any value of the program can have a LoD. Without it, no code is spent on them."""

    def __init__(
        self,
        block: Block,
        ragged: bool,
        differentiable: bool,
        compile_body: CompileBody,
        watcher: Watcher | None = None,
    ) -> None:
        self.block, self.ragged, self.compile_body, self.watcher = block, ragged, compile_body, watcher
        self.graph = Graph(differentiable=differentiable)
        self.names: dict[str, Bound] = {}
        self.loads: dict[str, Value] = {}  # What is read before it is written, and so has to come from the scope.
        self.written: dict[str, None] = {}
        self._lowered: dict[tuple[str, object], _Lowered] = {}
        self._widened: set[Value] = set()
        self._operation: Operation | None = None
        self._orders = itertools.count()

    def twin(self) -> Lowering:
        """A lowering into the same graph, from the same scope, with variables of its own."""
        twin = copy.copy(self)
        twin.names, twin.written, twin._lowered = {}, {}, {}
        return twin

    def add_input(self, name: str, ragged: bool) -> None:
        self.graph.inputs.append(value := self._value(name))
        self.names[name] = self._unpacked(value) if ragged else Bound(value)

    def add_constant(self, name: str, constant: Any) -> None:
        self.names[name] = Bound(Value(self._value(name).spec, name, constant=constant))

    def output(self, name: str) -> Value:
        """The variable's last value, with its LoD."""
        return self._packed(self.read(name), Form.WHOLE)

    def read(self, name: str, optional: bool = False) -> Bound:
        if name not in self.names:
            variable = self.block.find(name)
            transient = variable is not None and not variable.persistable and not variable.is_data
            if variable is not None and transient and variable.type is Kind.LOD_TENSOR_ARRAY:
                return Bound(Value(constant=TensorArray()))
            if optional and (transient or variable is None):
                return Bound(Value(constant=None))
            if self.block.parent is not None:
                raise InvalidArgument(f"The variable {name!r} is read in a branch or loop body before it is written.")
            value = self.loads.setdefault(name, self._value(name))
            has_lod = self.ragged and (variable is None or transient or variable.lod_level > 0)
            self.names[name] = self._unpacked(value) if has_lod else Bound(value)
        return self.names[name]

    def lower(self) -> None:
        for operation in self.block.operations:
            self.lower_one(operation)

    def lower_one(self, operation: Operation) -> None:
        if operation.type not in MARKERS:
            self._operation = operation
            self._show(operation, False)
            lowered = self._gradient(operation) if is_gradient_type(operation.type) else self._call(operation)
            self._lowered.update(dict.fromkeys(pairing.keys_of(operation), lowered))
            self._show(operation, True)
            self._operation = None

    def _show(self, operation: Operation, is_after: bool) -> None:
        if self.watcher is not None:
            mentioned = dict.fromkeys(operation.writes() if is_after else operation.reads())
            names = [name for name in mentioned if name in self.names or self.block.var_recursive(name).persistable]
            attrs = {"watcher": functools.partial(self.watcher, operation, is_after, names)}
            self.graph.effects.append(self._node(glue.show, {"values": list(map(self.output, names))}, attrs, []))

    def _value(self, name: str) -> Value:
        variable = self.block.find(name)
        return Value(None if variable is None or variable.declared_shape is None else variable.spec, name)

    def _node(self, op: Op, args: dict[str, Any], attrs: dict[str, Any], results: list[Any]) -> Node:
        return Node(op, args, attrs, results, next(self._orders), self._operation).adopt()

    def call(self, op: Op, *args: Any, **attrs: Any) -> Value:
        named = dict(zip((port.name for port in op.inputs), args, strict=True))
        return self._node(op, named, attrs, [Value()]).out

    def _unpacked(self, value: Value) -> Bound:
        data, lod = Value(value.spec, value.name), Value()
        self._node(glue.split_lod, {"value": value}, {}, [data, lod])
        return Bound(data, lod)

    def _packed(self, bound: Bound, form: Form) -> Value:
        if form is Form.RAGGED:
            return self.call(glue.as_ragged, bound.value, bound.lod or Value(constant=()))
        if form is Form.WHOLE and bound.lod is not None:
            return self.call(glue.with_lod, bound.value, bound.lod)
        return bound.value

    def _bind(self, name: str, bound: Bound, differentiable: bool = True) -> None:
        variable = self.block.find(name)
        stops = variable is not None and (variable.stops_gradient or (not differentiable and variable.dtype.is_inexact))
        if self.graph.differentiable and stops:
            bound = Bound(self.call(glue.detach, bound.value), bound.lod)
        self.names[name] = bound
        self.written[name] = None

    def _call(self, operation: Operation) -> _Lowered:
        op, spelling, uses, given = binding.bind(operation)
        carried = set(operation.writes()) if op.body_attribute else set()
        bound = {
            port.name: map_operand(
                lambda use, port=port: self.read(use.name, use.name in carried and port.form is Form.WHOLE),  # type: ignore[misc]
                uses[port.name],
            )
            for port in op.inputs
        }
        args = {
            port.name: map_operand(lambda each, port=port: self._packed(each, port.form), bound[port.name])  # type: ignore[misc]
            for port in op.inputs
        }
        attrs = {name: self._attribute(op, name, value) for name, value in given.items()}
        always = bool(op.effects & IO)
        if op.body_attribute:
            captured = operation.input(spelling.slot(op.inputs[0].name))
            attrs[op.body_attribute], always = self._body(operation, captured, operation.output(spelling.out[0]))
        lod = self._lod(binding.lod_sources(op, bound))
        if op is joining.concat and attrs["axis"] == 0 and all(each.lod for each in bound["x"]):
            lod = self.call(glue.joined_lod, [each.lod for each in bound["x"]])
        slots = [*spelling.out, *[""] * len(op.results)]
        results = [self._results(port, operation.output(slot)) for port, slot in zip(op.results, slots, strict=False)]
        node = self._node(op, args, attrs, results)
        if always:
            self.graph.effects.append(node)
        for slot in (*spelling.unused_before, *spelling.unused_after):
            self.names.update(dict.fromkeys(operation.output(slot), Bound(Value(constant=torch.zeros(0)))))
        self._bind_written(node, operation, uses)
        for port, result in zip(op.results, results, strict=True):
            for value in filter(None, flatten([result])):
                plain = port.form is Form.DENSE or (port.form is Form.WHOLE and not self.ragged)
                if plain and self._is_widened(value, operation):
                    self._widened.add(value)
                    self._bind(value.name, Bound(self._reshaped(value, (1,))), op.differentiable)
                else:
                    self._bind(value.name, Bound(value, lod) if plain else self._unpacked(value), op.differentiable)
        places: list[Place | None] = []
        for slot, result in zip(slots, results, strict=False):
            places += [(slot, position) for position in range(len(result) if isinstance(result, list) else 1)]
        sources = [use and (use.slot, use.position) for use in flatten(uses.values())]
        read = (
            (port, use, each)
            for port in op.inputs
            for use, each in zip(flatten([uses[port.name]]), flatten([bound[port.name]]), strict=True)
        )
        parameters = tuple(
            (position, use.name, port.form, each)
            for position, (port, use, each) in enumerate(read)
            if use and port.name not in op.writes and getattr(self.block.find(use.name), "is_parameter", False)
        )
        return _Lowered(node, sources, places, [each and each.lod for each in flatten(bound.values())], parameters)

    def _is_widened(self, value: Value, operation: Operation) -> bool:
        """Whether the op gives a 0-d result where the program declares the shape [1], as programs did up to 2.4."""
        if value.spec is None or value.spec.shape != (1,) or value.spec.kind is not Kind.LOD_TENSOR:
            return False
        try:
            specs = self.block.inferred_outputs(operation)
        except (EnforceNotMet, ValueError, IndexError):
            return False  # Old files declare shapes that no rule accepts. The kernel is the judge.
        return any(variable.name == value.name and not spec.shape for variable, spec in specs.items())

    def _reshaped(self, value: Value, shape: tuple[int, ...]) -> Value:
        return self.call(layout.reshape, value, shape=shape)

    def _results(self, port: Port, names: Sequence[str]) -> Any:
        values = [None if name == EMPTY else self._value(name) for name in names]
        return None if not values else values if port.many else values[0]

    def _bind_written(self, node: Node, operation: Operation, uses: dict[str, Any]) -> None:
        changed = node.op.written(node.attrs)
        for name, slot in node.op.writes.items():
            values = node.args[name]
            if name in changed:
                values = node.written[name] = map_operand(lambda old: Value(old.spec, old.name, node), values)
            sources: Iterable[Use] = flatten([uses[name]])
            for target, source, value in zip(operation.output(slot), sources, flatten([values]), strict=False):
                if value is not None and (name in changed or target != source.name):
                    self._bind(target, Bound(value))

    def _lod(self, sources: list[Any]) -> Value | None:
        lods = list(dict.fromkeys(bound.lod for bound in flatten(sources) if bound and bound.lod))
        return self.call(glue.first_lod, lods) if len(lods) > 1 else next(iter(lods), None)

    def _attribute(self, op: Op, name: str, given: Any) -> Any:
        source = binding.resolve_attribute(given, lambda variable: self.read(variable).value)
        if source is given:
            return given
        convert = op.attributes[name].coerce
        return self.call(glue.attribute, list(source) if isinstance(source, tuple) else source, convert=convert)

    def _body(self, operation: Operation, inputs: list[str], outputs: list[str]) -> tuple[Body, bool]:
        """The compiled sub-block, and whether it has effects."""
        block = operation.attributes[registry.lookup(operation.type)[0].body_attribute or ""]
        # A kernel may also set and read variables of the block's own, as `recurrent` does with its states.
        inputs = [*inputs, *operation.attributes.get("ex_states", ())]
        outputs = [*outputs, *operation.attributes.get("states", ())]
        differentiable = self.graph.differentiable or pairing.ID in operation.attributes
        outer, ragged, compile_body, watcher = self.block, self.ragged, self.compile_body, self.watcher

        def lower() -> Graph:
            inner = Lowering(block, ragged, differentiable, compile_body, watcher)
            for name in inputs:
                variable = outer.find(name)
                inner.add_input(name, ragged and not (variable is not None and variable.is_parameter))
            inner.lower()
            inner.graph.outputs = [inner.output(name) for name in outputs]
            return inner.graph

        graph, slots = lower(), {slot: tuple(names) for slot, names in operation.input_slots.items()}
        again = lower if operation.type == "recurrent" and pairing.ID in operation.attributes and not ragged else None
        return Body(compile_body(graph), tuple(inputs), tuple(outputs), slots, again), bool(graph.effects)

    def _gradient(self, operation: Operation) -> _Lowered:
        forward = next(filter(None, map(self._lowered.get, pairing.wanted_keys(operation))), None)
        if forward is None:
            raise InvalidArgument(f"The block lacks the forward operation for {operation.describe()}.")
        suffix = pairing.suffix(operation.type)

        def turned(places: list[Place | None]) -> list[Place | None]:
            return [place and (place[0] + suffix, place[1]) for place in places]

        def named(slots: dict[str, list[str]], places: list[Place | None]) -> list[str | None]:
            found = (slots.get(place[0], [])[place[1] : place[1] + 1] if place else [] for place in places)
            return [names[0] if names and names[0] != EMPTY else None for names in found]

        seed_places, grad_places = turned(forward.results), turned(forward.inputs)
        seeds = map_operand(lambda name: self.read(name, True).value, named(operation.input_slots, seed_places))
        for position, result in enumerate(flatten(forward.node.results)):
            if result in self._widened and seeds[position] is not None:
                seeds[position] = self._reshaped(seeds[position], ())
        grads = map_operand(self._value, named(operation.output_slots, grad_places))
        updated = {
            position: self._packed(now, form)
            for position, name, form, then in forward.parameters
            if (now := self.names.get(name, then)) is not then
        }
        if updated or forward.node.op is late_gradients.replayed:
            node = late_gradients.gradient_node(forward.node, updated, seeds, grads, next(self._orders))
        else:
            node = gradient_node(forward.node, seeds, grads, next(self._orders))
        for grad, lod in zip(grads, forward.lods, strict=True):
            if grad is not None:
                self._bind(grad.name, Bound(grad, lod))
        lods = forward.lods + [None] * len(seeds)
        parameters = tuple((*each[:3], self.names.get(each[1], each[3])) for each in forward.parameters)
        return _Lowered(node, forward.inputs + seed_places, grad_places, lods, parameters)
