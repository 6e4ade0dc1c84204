"""Building an ONNX graph from a program, by the rules of its ops. The nodes are plain data, which `formats` encodes."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType, Kind
from paddlewheel.core.errors import Unimplemented
from paddlewheel.ir import binding, onnx_arrays, onnx_opsets
from paddlewheel.ir.block import MARKERS, Block
from paddlewheel.ir.onnx_values import OPEN_GRAPH, Edge, Wire
from paddlewheel.ir.operation import Operation
from paddlewheel.schema import Op, Spec
from paddlewheel.schema.spec import is_channels_last

_TRUTHS = {"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "IsNaN", "IsInf"}
_POSITIONS = {"Shape", "Size", "NonZero", "ArgMax", "ArgMin", "NonMaxSuppression"}
_OF_ONE_TYPE = {"Add", "Sub", "Mul", "Div", "Mod", "Pow", "Max", "Min", "Clip", "Where", "Range", *_TRUTHS}
_SMALL = 64  # Equal constants of up to so many elements are stored once.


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


def _result_types(op_type: str, inputs: Sequence[Any], attrs: dict[str, Any]) -> Iterable[DType]:
    if op_type in ("If", "Loop"):
        results = attrs["then_branch"].outputs if op_type == "If" else attrs["body"].outputs[1:]
        return (each.dtype for each in results)
    if op_type in ("TopK", "Unique"):
        return inputs[0].dtype, *[dtypes.int64] * 3
    fixed = dtypes.bool_ if op_type in _TRUTHS else dtypes.int64 if op_type in _POSITIONS else None
    like = inputs[-1:] if op_type in ("Where", "QuantizeLinear") else inputs[op_type == "DequantizeLinear" :]
    return itertools.repeat(fixed or attrs.get("to") or attrs.get("dtype") or like[0].dtype)


class Graph:
    """`g.Relu(x)` adds a node, written as in opset 17, and returns its result; `outputs=` asks for a list of several.

    A number among the inputs of arithmetic takes the type of the others. Elsewhere numbers and lists are int64.
    """

    def __init__(self, parent: Graph | None = None, stored: Iterable[str] = (), opset: int = onnx_opsets.USUAL) -> None:
        self.stored: frozenset[str] = frozenset(stored) if parent is None else parent.stored
        self.opset: int = opset if parent is None else parent.opset
        self.nodes: list[Node] = []
        self.numbers: Any = itertools.count() if parent is None else parent.numbers
        self.initializers: dict[str, Any] = {} if parent is None else parent.initializers
        self.constants: dict[Any, str] = {} if parent is None else parent.constants
        self.values: dict[str, Edge] = {} if parent is None else dict(parent.values)
        self.lacking: set[str] = set() if parent is None else set(parent.lacking)  # Results that a rule left out.
        # The same for updates of an input, such as running statistics: the variable for each edge that no node makes.
        self.unmade: dict[str, str] = {} if parent is None else parent.unmade

    def __getattr__(self, op_type: str) -> Callable[..., Any]:
        return functools.partial(self.node, op_type)

    @contextlib.contextmanager
    def opened(self) -> Iterator[Graph]:
        """Inside the block, the operators of wires add their nodes to this graph."""
        token = OPEN_GRAPH.set(self)
        try:
            yield self
        finally:
            OPEN_GRAPH.reset(token)

    def fresh(self) -> str:
        return f"pw.{next(self.numbers)}"

    def node(self, op_type: str, *inputs: Any, **attrs: Any) -> Any:
        typed = inputs[op_type == "Where" :] if op_type in _OF_ONE_TYPE else ()
        dtype = next((each.dtype for each in typed if isinstance(each, Wire)), dtypes.int64)

        def wired(value: Any) -> Any:
            if value is None or isinstance(value, Wire):
                return value
            return self.vector(value, dtype) if isinstance(value, list | tuple | range) else self.constant(value, dtype)

        with self.opened():
            return onnx_opsets.spell(self, op_type, list(map(wired, inputs)), attrs)

    def emit(self, op_type: str, *inputs: Wire | None, outputs: int | None = None, **attrs: Any) -> Any:
        """Add a node exactly as it is given."""
        names = [self.fresh() for _ in range(1 if outputs is None else outputs)]
        sources = [each.name if each else "" for each in inputs]
        while sources and not sources[-1]:  # ONNX Runtime fuses nothing into a node that ends in an absent input.
            sources.pop()
        self.nodes.append(Node(op_type, sources, names, attrs))
        results = list(map(Wire, names, _result_types(op_type, inputs, attrs)))
        return results[0] if outputs is None else results

    def constant(self, value: Any, dtype: DType = dtypes.int64) -> Edge:
        array, name = np.asarray(value).astype(dtype.numpy), self.fresh()
        if array.size <= _SMALL:
            name = self.constants.setdefault((dtype, array.shape, array.tobytes()), name)
        self.initializers[name] = array
        return Edge(name, Spec(array.shape, dtype), array)

    def cast(self, value: Wire, dtype: DType) -> Any:
        return value if value.dtype is dtype else self.Cast(value, to=dtype)

    def reshaped(self, value: Any, shape: Sequence[int]) -> Any:
        return self.Reshape(value, self.constant(shape))

    def scalar(self, value: Any, dtype: DType = dtypes.int64) -> Any:
        """A number or a wire of one element, as a value without axes."""
        return self.reshaped(self.cast(value, dtype), []) if isinstance(value, Wire) else self.constant(value, dtype)

    def vector(self, values: Any, dtype: DType = dtypes.int64) -> Any:
        """A wire, or numbers and wires, as a value with one axis."""
        if isinstance(values, Wire):
            return self.reshaped(self.cast(values, dtype), [-1])
        if not any(isinstance(each, Wire) for each in values):
            return self.constant(values, dtype)
        return self.Concat(*(self.vector(each if isinstance(each, Wire) else [each], dtype) for each in values), axis=0)

    def arange(self, count: Any, dtype: DType = dtypes.int64) -> Any:
        if isinstance(count, Wire):
            return self.cast(self.Range(0, self.scalar(count), 1), dtype)
        return self.constant(np.arange(count), dtype)

    def full(self, shape: Any, value: Any, dtype: DType) -> Any:
        return self.Expand(self.scalar(value, dtype), shape) if shape else self.scalar(value, dtype)

    def stack(self, values: Sequence[Wire], axis: int) -> Any:
        return self.Concat(*(self.Unsqueeze(each, [axis]) for each in values), axis=axis)

    def loop(self, count: Any, step: Callable[..., Sequence[Wire]], *carried: Wire) -> list[Wire]:
        """`step(g, index, *carried)` returns the next `carried`, and then values that are stacked over all steps."""
        types = (dtypes.int64, dtypes.bool_, *(each.dtype for each in carried))
        index, goes_on, *state = inputs = [Edge(self.fresh(), Spec((), dtype)) for dtype in types]
        with Graph(self).opened() as body:
            results = [Edge(each, Spec((), each.dtype)) for each in step(body, index, *state)]
        graph = body.subgraph(inputs, [goes_on, *results])
        return self.Loop(
            self.scalar(count), self.scalar(True, dtypes.bool_), *carried, body=graph, outputs=len(results)
        )

    def scanned(self, join: Callable[..., Sequence[Wire]], *rows: Wire) -> list[Wire]:
        """Running results along the first axis, in as many steps as its size has bits.

        `join(g, *earlier, *later)` must be associative.
        """

        def step(g: Graph, power: Wire, *values: Wire) -> Sequence[Wire]:
            gap = gaps[power]
            joined = join(g, *(each[:-gap] for each in values), *(each[gap:] for each in values))
            return [g.Concat(each[:gap], new, axis=0) for each, new in zip(values, joined, strict=True)]

        gaps = self.constant([2**power for power in range(62)])
        return self.loop((gaps < rows[0].size(0)).sum(), step, *rows)

    def call(self, op: Op, *inputs: Any, **attrs: Any) -> Any:
        """Apply the rule of another op, which must not ask for its `operation`."""
        rule: Any = op.onnx_rule
        named = binding.keywords_of(rule.convert) or ()
        defaults = {name: each.default for name, each in op.attributes.items() if name in named}
        return rule.convert(self, *inputs, **defaults | attrs)

    def number(self, value: Any, like: Wire) -> Any:
        return self.scalar(value, like.dtype)

    def size(self, x: Edge, axis: int) -> Edge:
        return Edge(self.Gather(self.Shape(x), [axis]), Spec((1,), dtypes.int64))

    def per_channel(self, values: Edge, x: Edge) -> Any:
        return self.reshaped(values, [-1, *[1] * (x.ndim - 2)])

    def scaled(self, value: Any, x: Edge, scale: Edge | None, bias: Edge | None) -> Any:
        """`value`, which has the rank of `x`, with each channel scaled and shifted."""
        value = self.Mul(value, self.per_channel(scale, x)) if scale else value
        return self.Add(value, self.per_channel(bias, x)) if bias else value

    def as_declared(self, value: Any, operation: Operation, slot: str = "Out") -> Any:
        """Where an op gives a value without axes, programs up to Paddle 2.4 declare and expect the shape [1]."""
        declared = operation.block.var_recursive(operation.output(slot)[0]).shape
        return self.reshaped(value, [1]) if declared == [1] else value

    def maker(self, name: str) -> Node | None:
        return next((node for node in reversed(self.nodes) if name in node.outputs), None)

    def made_by(self, value: Wire) -> str | None:
        return node.op_type if (node := self.maker(value.name)) else None

    def read(self, block: Block, name: str) -> Edge:
        """A variable's value. One that no op has written yet, on this path, is empty."""
        if name in self.lacking:
            raise Unimplemented(f"The ONNX form of the operation that makes {name!r} does not give that result.")
        if name in self.values:
            return self.values[name]
        spec = block.var_recursive(name).spec
        if spec.kind is Kind.LOD_TENSOR_ARRAY:
            return onnx_arrays.empty(self, spec)
        return Edge(self.full([max(size, 0) for size in spec.shape], 0, spec.dtype), spec)

    def subgraph(self, inputs: Sequence[Edge], results: Sequence[Edge]) -> Subgraph:
        outputs = [Edge(self.Identity(each), each.spec) for each in results]
        return Subgraph(self.nodes, self.fresh(), inputs, outputs)

    def add_block(self, block: Block) -> None:
        for operation in block.operations:
            if operation.type not in MARKERS:
                try:
                    with self.opened():
                        self._add(operation)
                except Unimplemented as error:
                    error.args = (f"Cannot convert {operation.describe()} to ONNX. {error}",)
                    raise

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
            elif edges and isinstance(found, tuple):  # A runtime can then count the sizes, and so knows ranks.
                found = tuple(
                    each if each.shape in ((), (1,)) else Edge(each.reshape(1), each.spec.shaped([1])) for each in found
                )
            attrs[name] = found
        if "operation" in takes:
            attrs["operation"] = operation
        inputs = [binding.map_operand(lambda use: self.read(block, use.name), each) for each in uses.values()]
        if not rule.arrays and any(each and onnx_arrays.is_array(each) for each in binding.flatten(inputs)):
            raise Unimplemented("It does not convert for a tensor array.")
        if layout and is_channels_last(attrs.pop(layout)) and (x := inputs[0]).ndim > 2:
            perm = [0, x.ndim - 1, *range(1, x.ndim - 1)]
            turned = Edge(self.Transpose(x, perm=perm), x.spec.shaped(x.shape[axis] for axis in perm))
            results = function(self, turned, *inputs[1:], **attrs).moved(1, -1, x.ndim)
        else:
            results = function(self, *inputs, **attrs)
        self.lacking.update(set(operation.writes()).difference(operation.reads()))
        updated = {name for slot in op.written(given).values() for name in operation.output_slots.get(slot, ())}
        for name in updated.intersection(operation.reads()):
            self.unmade[edge := self.fresh()] = name
            self.values[name] = Edge(edge, block.var_recursive(name).spec)
        sources = [each for name, each in zip(uses, inputs, strict=True) if op.lod in (True, name)]
        inherited = next((each.counts for each in binding.flatten(sources) if each and each.counts), None)
        for slot, result in zip(spelling.out, results if isinstance(results, tuple) else [results], strict=False):
            for name, value in zip(operation.output(slot), binding.flatten([result]), strict=False):
                spec = block.var_recursive(name).spec
                if name in self.stored:
                    raise Unimplemented(f"It changes the stored variable {name!r}, and an ONNX model has no state.")
                self.lacking.discard(name)
                self.values[name] = Edge(value, spec, value.content)
                self.values[name].table = value.table
                self.values[name].counts = value.counts or (inherited if spec.lod_level else None)
