"""Writing a model as ONNX. Importing this needs the `onnx` extra."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import onnx
from onnx import helper, numpy_helper

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType, Kind
from paddlewheel.core.errors import Unimplemented
from paddlewheel.formats.model import Model
from paddlewheel.ir import Program, Variable
from paddlewheel.ir.block import MARKERS
from paddlewheel.ir.onnx_graph import Edge, Graph, Node, Subgraph
from paddlewheel.schema import Spec, registry
from paddlewheel.values.convert import to_numpy
from paddlewheel.values.nested import split_lod

OPSET = 17


def _element_type(dtype: DType) -> int:
    return int(onnx.TensorProto.BFLOAT16 if dtype is dtypes.bfloat16 else helper.np_dtype_to_tensor_dtype(dtype.numpy))


def _declaration(name: str, spec: Spec, shape: Any = None) -> Any:
    array = spec.kind is Kind.LOD_TENSOR_ARRAY
    make = helper.make_tensor_sequence_value_info if array else helper.make_tensor_value_info
    return make(name, _element_type(spec.dtype), None if array else shape)


def _encoded(value: Any) -> Any:
    if isinstance(value, Node):
        attrs = {name: _encoded(each) for name, each in value.attrs.items()}
        return helper.make_node(value.op_type, value.inputs, value.outputs, **attrs)
    if isinstance(value, Subgraph):  # A loop's first two inputs have no axes. Any other shape may change.
        inputs = [_declaration(each.name, each.spec, [] if at < 2 else None) for at, each in enumerate(value.inputs)]
        outputs = [_declaration(each.name, each.spec) for each in value.outputs]
        return helper.make_graph(list(map(_encoded, value.nodes)), value.name, inputs, outputs)
    return _element_type(value) if isinstance(value, DType) else value


def unconvertible(program: Program) -> list[str]:
    """The program's operator types that have no rule."""
    types = {operation.type for operation in program.all_operations()}.difference(MARKERS)
    return sorted(type_ for type_ in types if getattr(registry.find(type_), "onnx_rule", None) is None)


def _interface(variable: Variable, name: str) -> Any:
    shape = [size if size >= 0 else f"{name}_{axis}" for axis, size in enumerate(variable.shape)]
    return _declaration(name, variable.spec, shape)


def convert(model: Model, opset: int = OPSET) -> Any:
    """The model as an `onnx.ModelProto` with the same names of inputs and outputs, in `opset` or `OPSET` if later."""
    if missing := unconvertible(model.program):
        raise Unimplemented(f"{model.origin} uses operators that cannot be converted to ONNX: {', '.join(missing)}.")
    block, graph = model.program.global_block(), Graph(stored=model.parameters)
    for name, value in model.parameters.items():
        graph.initializers[name] = array = to_numpy(split_lod(value)[0], copy=False)
        graph.values[name] = Edge(name, Spec(array.shape, block.var(name).dtype), array)
    graph.values.update({name: Edge(name, block.var(name).spec) for name in model.feed_names})
    graph.add_block(block)
    taken, outputs = {*model.feed_names, *model.parameters}, []
    for name in model.fetch_names:
        label = name
        while label in taken:
            label += "_out"
        taken.add(label)
        graph.nodes.append(Node("Identity", [graph.read(block, name).name], [label], {}))
        outputs.append(_interface(block.var(name), label))
    inputs = [_interface(block.var(name), name) for name in model.feed_names]
    used = _names_read(graph.nodes)
    if stale := sorted({name for edge, name in graph.unmade.items() if edge in used}):
        raise Unimplemented(
            f"{model.origin} reads {stale[0]!r} after an operation has updated it, and an ONNX model has no state.",
            hint="Let a batch norm use its running statistics, or read them before it runs.",
        )
    stored = [numpy_helper.from_array(array, name) for name, array in graph.initializers.items() if name in used]
    whole = helper.make_graph(list(map(_encoded, graph.nodes)), "model", inputs, outputs, stored)
    proto = helper.make_model_gen_version(
        whole, opset_imports=[helper.make_opsetid("", OPSET)], producer_name="paddlewheel"
    )
    return onnx.version_converter.convert_version(proto, opset) if opset > OPSET else proto


def _names_read(nodes: Sequence[Node]) -> set[str]:
    inner = (_names_read(each.nodes) for node in nodes for each in node.attrs.values() if isinstance(each, Subgraph))
    return {name for node in nodes for name in node.inputs}.union(*inner)
