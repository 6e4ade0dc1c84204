"""Walking a program, and adding the nodes that each op's rule asks for."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType, Kind
from paddlewheel.core.errors import Unimplemented
from paddlewheel.formats.model import Model
from paddlewheel.ir import Block, Operation, Program, Variable, binding
from paddlewheel.ir.block import MARKERS
from paddlewheel.schema import Spec, registry
from paddlewheel.values.convert import to_numpy
from paddlewheel.values.nested import split_lod

OPSET = 17
Convert = Callable[..., Any]


class _Rule(NamedTuple):
    convert: Convert
    takes: frozenset[str]
    dynamic: Sequence[str]
    ignores: Sequence[str]


_RULES: dict[str, _Rule] = {}


def rule(names: str, dynamic: str = "", ignores: str = "", takes: Iterable[str] = ()) -> Callable[[Convert], Convert]:
    """Convert these ops with the decorated function. It takes a `Graph`, the inputs, and the attributes that it names.

    The attributes in `dynamic` may be edges, or tuples with some. Those in `ignores` cannot change a result. Any other
    is refused unless it has its default. A wrapper, whose signature names none, lists them in `takes`. The function
    returns a name or an edge for each result.
    """

    def register(function: Convert) -> Convert:
        named = binding.keywords_of(function) or frozenset(takes)
        _RULES.update(dict.fromkeys(names.split(), _Rule(function, named, dynamic.split(), ignores.split())))
        return function

    return register


@dataclasses.dataclass(frozen=True, eq=False)
class Edge:
    """A value of the ONNX graph, with what the program declares of it, and its content if that is fixed."""

    name: str
    spec: Spec
    content: Any = None

    shape = property(lambda self: self.spec.shape)
    ndim = property(lambda self: self.spec.ndim)
    dtype = property(lambda self: self.spec.dtype)


def element_type(dtype: DType) -> int:
    return int(onnx.TensorProto.BFLOAT16 if dtype is dtypes.bfloat16 else helper.np_dtype_to_tensor_dtype(dtype.numpy))


def declaration(name: str, spec: Spec, shape: Any = None) -> Any:
    array = spec.kind is Kind.LOD_TENSOR_ARRAY
    make = helper.make_tensor_sequence_value_info if array else helper.make_tensor_value_info
    return make(name, element_type(spec.dtype), None if array else shape)


class Graph:
    """`g.Relu(x)` adds a node and returns the name of its result; `outputs=` asks for a list of several."""

    def __init__(self, parent: Graph | None = None, stored: Iterable[str] = ()) -> None:
        self.stored: frozenset[str] = frozenset(stored) if parent is None else parent.stored
        self.nodes: list[Any] = []
        self.numbers: Any = itertools.count() if parent is None else parent.numbers
        self.initializers: list[Any] = [] if parent is None else parent.initializers
        self.values: dict[str, Edge] = {} if parent is None else dict(parent.values)
        self.lacking: set[str] = set() if parent is None else set(parent.lacking)  # Results that a rule left out.

    def __getattr__(self, op_type: str) -> Callable[..., Any]:
        return functools.partial(self.node, op_type)

    def fresh(self) -> str:
        return f"pw.{next(self.numbers)}"

    def node(self, op_type: str, *inputs: Any, outputs: int | None = None, **attrs: Any) -> Any:
        names = [self.fresh() for _ in range(1 if outputs is None else outputs)]
        sources = [each.name if isinstance(each, Edge) else each or "" for each in inputs]
        while sources and not sources[-1]:  # ONNX Runtime fuses nothing into a node that ends in an absent input.
            sources.pop()
        self.nodes.append(helper.make_node(op_type, sources, names, **attrs))
        return names[0] if outputs is None else names

    def constant(self, value: Any, dtype: DType = dtypes.int64) -> Edge:
        array = np.asarray(value).astype(dtype.numpy)
        self.initializers.append(numpy_helper.from_array(array, name := self.fresh()))
        return Edge(name, Spec(array.shape, dtype), array)

    def cast(self, value: Any, dtype: DType) -> Any:
        return value if isinstance(value, Edge) and value.dtype is dtype else self.Cast(value, to=element_type(dtype))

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

    def made_by(self, value: Edge) -> str | None:
        return next((node.op_type for node in reversed(self.nodes) if value.name in node.output), None)

    def read(self, block: Block, name: str) -> Edge:
        """A variable's value. One that no op has written yet, on this path, is empty."""
        if name in self.lacking:
            raise Unimplemented(f"The ONNX form of the operation that makes {name!r} does not give that result.")
        if name in self.values:
            return self.values[name]
        spec = block.var_recursive(name).spec
        if spec.kind is Kind.LOD_TENSOR_ARRAY:
            return Edge(self.SequenceEmpty(dtype=element_type(spec.dtype)), spec)
        return Edge(self.constant(np.zeros([max(size, 0) for size in spec.shape]), spec.dtype).name, spec)

    def subgraph(self, inputs: Sequence[Any], results: Sequence[Edge]) -> Any:
        outputs = [declaration(self.Identity(each), each.spec) for each in results]
        return helper.make_graph(self.nodes, self.fresh(), inputs, outputs)

    def add_block(self, block: Block) -> None:
        for operation in block.operations:
            if operation.type not in MARKERS:
                try:
                    self._add(operation)
                except Unimplemented as error:
                    raise Unimplemented(f"Cannot convert {operation.describe()} to ONNX. {error}") from None

    def _add(self, operation: Operation) -> None:
        (op, spelling, uses, given), block = binding.bind(operation), operation.block
        function, takes, dynamic, ignores = _RULES[op.name]
        attrs = {}
        for name, value in given.items():
            if name not in takes:
                if name not in ignores and not binding.is_default(value, op.attributes[name]):
                    default = op.attributes[name].default
                    raise Unimplemented(f"Its `{name}` converts only as {default!r}, but it is {value!r}.")
                continue
            found = binding.resolve_attribute(value, functools.partial(self.read, block))
            edges = [] if found is value else list(found) if isinstance(found, tuple) else [found]
            if edges and all(each.content is not None for each in edges):
                contents = [each.content for each in edges]
                found = op.coerce(name, contents if isinstance(found, tuple) else contents[0])
            elif edges and name not in dynamic:
                raise Unimplemented(f"Its `{name}` is computed at run time.")
            attrs[name] = found
        if "operation" in takes:
            attrs["operation"] = operation
        inputs = [binding.map_operand(lambda use: self.read(block, use.name), each) for each in uses.values()]
        results = function(self, *inputs, **attrs)
        self.lacking.update(set(operation.writes()).difference(operation.reads()))
        for slot, result in zip(spelling.out, results if isinstance(results, tuple) else [results], strict=False):
            for name, value in zip(operation.output(slot), binding.flatten([result]), strict=False):
                spec = block.var_recursive(name).spec
                if name in self.stored:
                    raise Unimplemented(f"It changes the stored variable {name!r}, and an ONNX model has no state.")
                self.lacking.discard(name)
                self.values[name] = (
                    Edge(value.name, spec, value.content) if isinstance(value, Edge) else Edge(value, spec)
                )


def unconvertible(program: Program) -> list[str]:
    """The program's operator types that have no rule."""
    types = {operation.type for operation in program.all_operations()}.difference(MARKERS)
    return sorted(type_ for type_ in types if getattr(registry.find(type_), "name", None) not in _RULES)


def _interface(variable: Variable, name: str) -> Any:
    shape = [size if size >= 0 else f"{name}_{axis}" for axis, size in enumerate(variable.shape)]
    return declaration(name, variable.spec, shape)


def convert(model: Model, opset: int = OPSET) -> Any:
    """The model as an `onnx.ModelProto` with the same names of inputs and outputs, in `opset` or `OPSET` if later."""
    if missing := unconvertible(model.program):
        raise Unimplemented(f"{model.origin} uses operators that cannot be converted to ONNX: {', '.join(missing)}.")
    block, graph = model.program.global_block(), Graph(stored=model.parameters)
    for name, value in model.parameters.items():
        array = to_numpy(split_lod(value)[0], copy=False)
        graph.initializers.append(numpy_helper.from_array(array, name))
        graph.values[name] = Edge(name, Spec(array.shape, block.var(name).dtype), array)
    graph.values.update({name: Edge(name, block.var(name).spec) for name in model.feed_names})
    graph.add_block(block)
    taken, outputs = {*model.feed_names, *model.parameters}, []
    for name in model.fetch_names:
        label = name
        while label in taken:
            label += "_out"
        taken.add(label)
        graph.nodes.append(helper.make_node("Identity", [graph.read(block, name).name], [label]))
        outputs.append(_interface(block.var(name), label))
    inputs = [_interface(block.var(name), name) for name in model.feed_names]
    used = _names_read(graph.nodes)
    whole = helper.make_graph(graph.nodes, "model", inputs, outputs, [t for t in graph.initializers if t.name in used])
    proto = helper.make_model_gen_version(
        whole, opset_imports=[helper.make_opsetid("", OPSET)], producer_name="paddlewheel"
    )
    return onnx.version_converter.convert_version(proto, opset) if opset > OPSET else proto


def _names_read(nodes: Sequence[Any]) -> set[str]:
    inner = (_names_read(each.g.node) for node in nodes for each in node.attribute if each.HasField("g"))
    return {name for node in nodes for name in node.input}.union(*inner)
