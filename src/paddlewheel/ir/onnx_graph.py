"""Building an ONNX graph from a program, by the rules of its ops. The nodes are plain data, which `formats` encodes."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType, Kind
from paddlewheel.core.errors import Unimplemented
from paddlewheel.ir import binding
from paddlewheel.ir.block import MARKERS, Block
from paddlewheel.ir.operation import Operation
from paddlewheel.schema import Spec
from paddlewheel.schema.spec import is_channels_last


@dataclasses.dataclass(frozen=True, eq=False)
class Edge:
    """A value of the ONNX graph, with what the program declares of it, and its content if that is fixed."""

    name: str
    spec: Spec
    content: Any = None

    shape = property(lambda self: self.spec.shape)
    ndim = property(lambda self: self.spec.ndim)
    dtype = property(lambda self: self.spec.dtype)


class Node(NamedTuple):
    """An attribute may be a `DType` or a `Subgraph`."""

    op_type: str
    inputs: list[str]
    outputs: list[str]
    attrs: dict[str, Any]


class Subgraph(NamedTuple):
    nodes: list[Node]
    name: str
    inputs: Sequence[Edge]
    outputs: Sequence[Edge]


class Graph:
    """`g.Relu(x)` adds a node and returns the name of its result; `outputs=` asks for a list of several."""

    def __init__(self, parent: Graph | None = None, stored: Iterable[str] = ()) -> None:
        self.stored: frozenset[str] = frozenset(stored) if parent is None else parent.stored
        self.nodes: list[Node] = []
        self.numbers: Any = itertools.count() if parent is None else parent.numbers
        self.initializers: dict[str, Any] = {} if parent is None else parent.initializers
        self.values: dict[str, Edge] = {} if parent is None else dict(parent.values)
        self.lacking: set[str] = set() if parent is None else set(parent.lacking)  # Results that a rule left out.
        # The same for updates of an input, such as running statistics: the variable for each edge that no node makes.
        self.unmade: dict[str, str] = {} if parent is None else parent.unmade

    def __getattr__(self, op_type: str) -> Callable[..., Any]:
        return functools.partial(self.node, op_type)

    def fresh(self) -> str:
        return f"pw.{next(self.numbers)}"

    def node(self, op_type: str, *inputs: Any, outputs: int | None = None, **attrs: Any) -> Any:
        names = [self.fresh() for _ in range(1 if outputs is None else outputs)]
        sources = [each.name if isinstance(each, Edge) else each or "" for each in inputs]
        while sources and not sources[-1]:  # ONNX Runtime fuses nothing into a node that ends in an absent input.
            sources.pop()
        self.nodes.append(Node(op_type, sources, names, attrs))
        return names[0] if outputs is None else names

    def constant(self, value: Any, dtype: DType = dtypes.int64) -> Edge:
        array = np.asarray(value).astype(dtype.numpy)
        self.initializers[name := self.fresh()] = array
        return Edge(name, Spec(array.shape, dtype), array)

    def cast(self, value: Any, dtype: DType) -> Any:
        return value if isinstance(value, Edge) and value.dtype is dtype else self.Cast(value, to=dtype)

    def reshaped(self, value: Any, shape: Sequence[int]) -> Any:
        return self.Reshape(value, self.constant(shape))

    def scalar(self, value: Any, dtype: DType = dtypes.int64) -> Any:
        """A number or an edge of one element, as a value without axes."""
        return self.reshaped(self.cast(value, dtype), []) if isinstance(value, Edge) else self.constant(value, dtype)

    def vector(self, values: Any, dtype: DType = dtypes.int64) -> Any:
        """An edge, or numbers and edges, as a value with one axis."""
        if isinstance(values, Edge):
            return self.reshaped(self.cast(values, dtype), [-1])
        if not any(isinstance(each, Edge) for each in values):
            return self.constant(values, dtype)
        return self.Concat(*(self.vector(each if isinstance(each, Edge) else [each], dtype) for each in values), axis=0)

    def number(self, value: Any, like: Edge) -> Any:
        return self.scalar(value, like.dtype)

    def size(self, x: Edge, axis: int) -> Edge:
        return Edge(self.Gather(self.Shape(x), self.vector([axis])), x.spec.shaped([1]).typed(dtypes.int64))

    def per_channel(self, values: Edge, x: Edge) -> Any:
        return self.reshaped(values, [-1, *[1] * (x.ndim - 2)])

    def scaled(self, value: Any, x: Edge, scale: Edge | None, bias: Edge | None) -> Any:
        """`value`, which has the rank of `x`, with each channel scaled and shifted."""
        value = self.Mul(value, self.per_channel(scale, x)) if scale else value
        return self.Add(value, self.per_channel(bias, x)) if bias else value

    def as_declared(self, value: Any, operation: Operation) -> Any:
        """Where an op gives a value without axes, programs up to Paddle 2.4 declare and expect the shape [1]."""
        declared = operation.block.var_recursive(operation.output("Out")[0]).shape
        return self.reshaped(value, [1]) if declared == [1] else value

    def made_by(self, value: Edge) -> str | None:
        return next((node.op_type for node in reversed(self.nodes) if value.name in node.outputs), None)

    def read(self, block: Block, name: str) -> Edge:
        """A variable's value. One that no op has written yet, on this path, is empty."""
        if name in self.lacking:
            raise Unimplemented(f"The ONNX form of the operation that makes {name!r} does not give that result.")
        if name in self.values:
            return self.values[name]
        spec = block.var_recursive(name).spec
        if spec.kind is Kind.LOD_TENSOR_ARRAY:
            return Edge(self.SequenceEmpty(dtype=spec.dtype), spec)
        return Edge(self.constant(np.zeros([max(size, 0) for size in spec.shape]), spec.dtype).name, spec)

    def subgraph(self, inputs: Sequence[Edge], results: Sequence[Edge]) -> Subgraph:
        outputs = [Edge(self.Identity(each), each.spec) for each in results]
        return Subgraph(self.nodes, self.fresh(), inputs, outputs)

    def add_block(self, block: Block) -> None:
        for operation in block.operations:
            if operation.type not in MARKERS:
                try:
                    self._add(operation)
                except Unimplemented as error:
                    raise Unimplemented(f"Cannot convert {operation.describe()} to ONNX. {error}") from None

    def _add(self, operation: Operation) -> None:
        (op, spelling, uses, given), block = binding.bind(operation), operation.block
        rule: Any = op.onnx_rule
        function, layout, takes = rule.convert, rule.layout, {rule.layout, *(binding.keywords_of(rule.convert) or ())}
        if any(block.var_recursive(name).dtype.is_complex for name in (*operation.reads(), *operation.writes())):
            raise Unimplemented("ONNX's operators take no complex numbers.")
        attrs = {}
        for name, value in given.items():
            if name not in takes:
                if name not in rule.ignores and not binding.is_default(value, op.attributes[name]):
                    default = op.attributes[name].default
                    raise Unimplemented(f"Its `{name}` converts only as {default!r}, but it is {value!r}.")
                continue
            found = binding.resolve_attribute(value, functools.partial(self.read, block))
            edges = [] if found is value else list(found) if isinstance(found, tuple) else [found]
            if edges and all(each.content is not None for each in edges):
                contents = [each.content for each in edges]
                found = op.coerce(name, contents if isinstance(found, tuple) else contents[0])
            elif edges and name not in rule.dynamic:
                raise Unimplemented(f"Its `{name}` is computed at run time.")
            attrs[name] = found
        if "operation" in takes:
            attrs["operation"] = operation
        inputs = [binding.map_operand(lambda use: self.read(block, use.name), each) for each in uses.values()]
        if layout and is_channels_last(attrs.pop(layout)) and (x := inputs[0]).ndim > 2:
            perm = [0, x.ndim - 1, *range(1, x.ndim - 1)]
            turned = Edge(self.Transpose(x, perm=perm), x.spec.shaped(x.shape[axis] for axis in perm))
            results = self.Transpose(function(self, turned, *inputs[1:], **attrs), perm=[0, *range(2, x.ndim), 1])
        else:
            results = function(self, *inputs, **attrs)
        self.lacking.update(set(operation.writes()).difference(operation.reads()))
        updated = {name for slot in op.written(given).values() for name in operation.output_slots.get(slot, ())}
        for name in updated.intersection(operation.reads()):
            self.unmade[edge := self.fresh()] = name
            self.values[name] = Edge(edge, block.var_recursive(name).spec)
        for slot, result in zip(spelling.out, results if isinstance(results, tuple) else [results], strict=False):
            for name, value in zip(operation.output(slot), binding.flatten([result]), strict=False):
                spec = block.var_recursive(name).spec
                if name in self.stored:
                    raise Unimplemented(f"It changes the stored variable {name!r}, and an ONNX model has no state.")
                self.lacking.discard(name)
                self.values[name] = (
                    Edge(value.name, spec, value.content) if isinstance(value, Edge) else Edge(value, spec)
                )
