"""The compiler's graph. Each value is made once and never changes; a node that nothing needs is not in the graph."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from paddlewheel.ir import Operation
from paddlewheel.ir.binding import flatten, map_operand
from paddlewheel.schema import Op, Spec
from paddlewheel.schema.op import FRESH, REQUIRED

NOT_CONSTANT: Any = object()


@dataclass(eq=False, slots=True)
class Value:
    """`spec` is what the program declared. Sizes in it are hints for choosing kernels, since feeds may differ."""

    spec: Spec | None = None
    name: str | None = None
    producer: Node | None = None
    constant: Any = NOT_CONSTANT
    replacement: Value | None = None

    @property
    def is_constant(self) -> bool:
        return self.constant is not NOT_CONSTANT

    def current(self) -> Value:
        value = self
        while value.replacement is not None:
            value = value.replacement
        return value

    def produced_by(self, *ops: Op) -> Node | None:
        return self.producer if self.producer is not None and self.producer.op in ops else None


@dataclass(eq=False, slots=True)
class Node:
    """One call of a kernel. An argument or a result is a `Value`, a list of them, or None.

    An attribute that is computed at run time is a `Value` too. `written` has the new value of each argument that the
    kernel changes in place.

    A gradient node has a `forward` node. Its one argument is a list with a seed for each of that node's results, and
    its one result a list with a gradient for each of that node's inputs.
    """

    op: Op
    args: dict[str, Any]
    attrs: dict[str, Any]
    results: list[Any]
    order: float = 0
    origin: Operation | None = None
    written: dict[str, Any] = field(default_factory=dict)
    forward: Node | None = None
    backward: list[Node] = field(default_factory=list)
    replaced: bool = False
    keeps: list[Value] = field(default_factory=list)  # Values that the kernel reaches through an opaque argument.
    views: list[Value | None] | None = None  # The only operands that results can be views of, if not all can.

    @property
    def out(self) -> Value:
        value: Value = self.results[0]
        return value

    def operands(self) -> Iterator[Value]:
        for value in flatten((*self.args.values(), *(each for each in self.attrs.values() if type(each) is Value))):
            if value is not None:
                yield value
        yield from self.keeps

    def viewed(self) -> Iterator[Value]:
        """The operands whose memory a result may share."""
        if self.op.aliasing is not FRESH:
            yield from self.operands() if self.views is None else map(Value.current, filter(None, self.views))

    def products(self) -> Iterator[Value]:
        return filter(None, flatten((*self.results, *self.written.values())))

    def inputs(self) -> list[Value | None]:
        """What a gradient node has a gradient for."""
        return [*(self.forward.inputs() if self.forward else ()), *flatten(self.args.values())]

    def has_static_attrs(self) -> bool:
        return not any(type(value) is Value for value in self.attrs.values())

    def dependencies(self) -> list[Node]:
        found = [value.producer for value in self.operands() if value.producer is not None]
        return [*found, self.forward] if self.forward else found

    def adopt(self) -> Node:
        """Become the producer of the results, and so enter the graph."""
        for value in self.products():
            value.producer = self
        return self

    def settle(self) -> None:
        self.args = {name: map_operand(Value.current, operand) for name, operand in self.args.items()}
        for name, value in self.attrs.items():
            if type(value) is Value:
                value = value.current()
                self.attrs[name] = value.constant if value.is_constant else value


def _gradient(seeds: list[Any]) -> list[Any]:
    raise AssertionError("gradient nodes are expanded before code is generated")


GRADIENT = Op(_gradient, name="gradient")


def make(op: Op, near: Node, *args: Any, results: Sequence[Any] | None = None, **attrs: Any) -> Node:
    """A node that runs where `near` does. Missing attributes get their defaults. It is not yet in the graph."""
    named = {port.name: None for port in op.inputs} | dict(zip((port.name for port in op.inputs), args, strict=False))
    defaults = {name: each.default for name, each in op.attributes.items() if each.default is not REQUIRED}
    made = [Value() for _ in op.results] if results is None else list(results)
    return Node(op, named, defaults | attrs, made, near.order, near.origin)


def gradient_node(forward: Node, seeds: list[Any], grads: list[Any], order: float) -> Node:
    return Node(GRADIENT, {"seeds": seeds}, {}, [grads], order, forward.origin, forward=forward).adopt()


@dataclass(eq=False)
class Graph:
    inputs: list[Value] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    effects: list[Node] = field(default_factory=list)  # Nodes that run whether or not their results are used.
    differentiable: bool = False  # The function runs under autograd, so every kernel in it must support that.
    has_stretches: bool = False  # Runs of its nodes may go to our own kernels.
    uses: collections.Counter[Value] = field(default_factory=collections.Counter)
    _seen: set[Node] = field(default_factory=set)

    def dissolve(self) -> None:
        """Let go of all constants. Nodes and values refer to each other, so they would wait for the collector."""
        for node in self._seen:
            node.args, node.attrs, node.results = {}, {}, []

    def schedule(self) -> list[Node]:
        """The nodes in an order in which they can run, as close to the program's as that allows.

        This also brings `uses` and each node's `backward` up to date.
        """
        self.outputs = [value.current() for value in self.outputs]
        needs: dict[Node, list[Node]] = {}
        pending = [*self.effects, *(value.producer for value in self.outputs if value.producer is not None)]
        while pending:
            node = pending.pop()
            if node not in needs:
                node.settle()
                node.backward = []
                needs[node] = node.dependencies()
                pending += needs[node]
        ordered: dict[Node, None] = {}
        pending = sorted(needs, key=lambda node: -node.order)
        while pending:
            missing = [node for node in needs[pending[-1]] if node not in ordered]
            if missing:
                pending += missing
            else:
                ordered[pending.pop()] = None
        self._seen.update(ordered)
        self.uses = collections.Counter(self.outputs)
        for node in ordered:
            self.uses.update(node.operands())
            if node.forward is not None:
                node.forward.backward.append(node)
        return list(ordered)

    def nodes_of(self, ops: Sequence[Op]) -> list[Node]:
        return [node for node in self.schedule() if node.op in ops]

    def sole_source(self, value: Value | None, *ops: Op) -> Node | None:
        """The node of one of these ops that makes `value`, if its attributes are known and `value` has just one use."""
        node = None if value is None or self.uses[value] != 1 else value.produced_by(*ops)
        return node if node is not None and node.has_static_attrs() else None

    def replace(self, old: Sequence[Node], new: Sequence[Node]) -> bool:
        """Put `new` nodes in the place of `old` ones, and their gradients in the place of those nodes' gradients.

        Both are in running order, and the new nodes have as results those old values that live on. Nothing changes,
        and the answer is False, if something else still needs a value or a gradient that would be lost.
        """
        inside = collections.Counter(value for node in old for value in node.operands())
        kept = {value for node in new for value in node.products()}
        if any(self.uses[value] > inside[value] and value not in kept for node in old for value in node.products()):
            return False
        backward = [gradient for node in old for gradient in node.backward]
        if backward:
            boundary = self._gradient_boundary(old)
            if boundary is None or not kept.issuperset(boundary[0]):
                return False
            readers = collections.Counter(value for node in new for value in node.inputs())
            if any(readers[value] != 1 for value in boundary[1]) or any(readers[value] > 1 for value in kept):
                return False
            self._differentiate(new, *boundary, order=min(node.order for node in backward))
        for node in old:
            node.replaced = True
            self.uses.subtract(node.operands())
        self._seen.update(new)
        for node in new:
            self.uses.update(node.adopt().operands())
        return True

    def _gradient_boundary(self, nodes: Sequence[Node]) -> tuple[dict[Value, Value], dict[Value, Value]] | None:
        """The seeds that enter the nodes' gradients, by result, and the gradients that leave them, by input."""
        seeds: dict[Value, Value] = {}
        grads: dict[Value, Value] = {}
        for node in nodes:
            if len(node.backward) > 1 or any(gradient.backward for gradient in node.backward):
                return None
            for gradient in node.backward:
                for result, seed in zip(flatten(node.results), gradient.args["seeds"], strict=True):
                    if seed is not None:
                        seeds[result] = seed
                for source, grad in zip(node.inputs(), gradient.results[0], strict=True):
                    if source is not None and grad is not None and self.uses[grad]:
                        if source in grads:
                            return None
                        grads[source] = grad
        for value in [value for value in grads if value.producer in nodes]:
            grad = grads.pop(value)
            if seeds.pop(value, None) is not grad or self.uses[grad] != 1:
                return None
        return seeds, grads

    def _differentiate(
        self, nodes: Sequence[Node], seeds: dict[Value, Value], grads: dict[Value, Value], order: float
    ) -> None:
        read = {value for node in nodes for value in node.inputs()}
        for node in nodes:
            wanted = [None if value is None else grads.get(value) for value in node.inputs()]
            if not any(wanted):
                continue
            for result in node.products():
                if result in read:
                    seeds[result] = grads[result] = Value(result.spec)
                    self.uses[grads[result]] = 1
            node.backward = [gradient_node(node, [seeds.get(each) for each in flatten(node.results)], wanted, order)]
