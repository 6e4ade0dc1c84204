"""Writing a model as ONNX. Importing this needs the `onnx` extra."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType, Kind
from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.formats import atomic
from paddlewheel.formats.model import Model
from paddlewheel.ir import Edge, Program, Variable, onnx_arrays, onnx_opsets
from paddlewheel.ir.block import MARKERS
from paddlewheel.ir.onnx_graph import Graph, Node, Subgraph
from paddlewheel.schema import Op, Spec, registry
from paddlewheel.schema.op import Effect, Form
from paddlewheel.values.convert import to_numpy
from paddlewheel.values.nested import split_lod

LARGEST_FILE = 2**31 - 2**26
"""Of parameters, in bytes. Protobuf holds no message of 2 GB, and the graph takes room too."""
_LEAST_APART = 1024  # Runtimes read sizes and axes before they open the file of data.
_PAGE = 4096  # Each tensor starts on one, so that a runtime can map it.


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


def obstacle(op: Op) -> str | None:
    """Why an op has no rule: what is stated on it, or what follows from its declaration."""
    if op.onnx_obstacle:
        return op.onnx_obstacle
    if Effect.IO in op.effects:
        return "it has an effect outside the model"
    if op.writes:
        return "it updates stored values, and an ONNX model has no state"
    if any(port.form is not Form.DENSE for port in (*op.inputs, *op.results)):
        return "it works on sequences with a LoD"
    return None


def unconvertible(program: Program) -> dict[str, str]:
    """The program's operator types that have no rule, each with the reason."""
    types = sorted({operation.type for operation in program.all_operations()}.difference(MARKERS))
    if all(getattr(registry.find(type_), "onnx_rule", None) for type_ in types):
        return {}
    ops = registry.all_types()  # This loads the modules of rules that stand beside those of their ops.
    missing = [type_ for type_ in types if not getattr(ops.get(type_), "onnx_rule", None)]
    return {type_: (obstacle(ops[type_]) if type_ in ops else None) or "it has no rule" for type_ in missing}


def _interface(variable: Variable, name: str) -> Any:
    shape = [size if size >= 0 else f"{name}_{axis}" for axis, size in enumerate(variable.shape)]
    return _declaration(name, variable.spec, shape)


class Converted(NamedTuple):
    """An `onnx.ModelProto`, and the tensors that it keeps as external data if it would be too large with them."""

    proto: Any
    external: dict[str, Any]

    def write(self, path: Path) -> None:
        """External data goes to the same name with `.data` added."""
        with atomic.saving(path.parent) as saving:
            if self.external:
                with saving.open(location := f"{path.name}.data") as file:
                    for tensor in self.proto.graph.initializer:
                        if (array := self.external.get(tensor.name)) is not None:
                            file.write(bytes(-file.tell() % _PAGE))
                            _locate(tensor, location=location, offset=file.tell(), length=array.nbytes)
                            file.write(array.reshape(-1).view(np.uint8).data)
            with saving.open(path.name) as file:
                file.write(self.proto.SerializeToString())


def _locate(tensor: Any, **entries: Any) -> Any:
    tensor.data_location = onnx.TensorProto.EXTERNAL
    del tensor.external_data[:]
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def _tensor(name: str, array: Any, is_external: bool) -> Any:
    if not is_external:
        return numpy_helper.from_array(array, name)
    empty = onnx.TensorProto(name=name, dims=array.shape, data_type=helper.np_dtype_to_tensor_dtype(array.dtype))
    return _locate(empty, location="model.onnx.data")


def _graph(model: Model, opset: int) -> Graph:
    block, graph = model.program.global_block(), Graph(stored=model.parameters, opset=opset)
    for name, value in model.parameters.items():
        graph.initializers[name] = array = to_numpy(split_lod(value)[0], copy=False)
        graph.values[name] = Edge(name, Spec(array.shape, block.var(name).dtype), array)
    graph.values.update({name: Edge(name, block.var(name).spec) for name in model.feed_names})
    graph.add_block(block)
    return graph


def convert(model: Model, opset: int | None = None) -> Converted:
    """The model with the same names of inputs and outputs. The default opset is 17, or what the model needs."""
    oldest, newest = onnx_opsets.OLDEST, onnx.defs.onnx_opset_version()
    if opset is not None and opset not in range(oldest, newest + 1):
        raise InvalidArgument(f"The opset must be from {oldest} to {newest}, but it is {opset!r}.")
    if missing := unconvertible(model.program):
        reasons = "; ".join(f"{type_} ({reason})" for type_, reason in missing.items())
        raise Unimplemented(f"{model.origin} uses operators that cannot be converted to ONNX: {reasons}.")
    try:
        return _encoded_model(model, _graph(model, opset or onnx_opsets.USUAL))
    except onnx_opsets.NeedsOpset as error:
        if opset is not None:
            raise
        return _encoded_model(model, _graph(model, error.opset))


def _encoded_model(model: Model, graph: Graph) -> Converted:
    block, taken, outputs = model.program.global_block(), {*model.feed_names, *model.parameters}, []
    for name in model.fetch_names:
        label = name
        while label in taken:
            label += "_out"
        taken.add(label)
        value = graph.read(block, name)
        graph.Identity(onnx_arrays.as_sequence(graph, value) if onnx_arrays.is_array(value) else value)
        graph.nodes[-1].outputs[0] = label
        outputs.append(_interface(block.var(name), label))
    inputs = [_interface(block.var(name), name) for name in model.feed_names]
    nodes = _needed(graph.nodes, used := {each.name for each in outputs})
    if stale := sorted({name for edge, name in graph.unmade.items() if edge in used}):
        raise Unimplemented(
            f"{model.origin} reads {stale[0]!r} after an operation has updated it, and an ONNX model has no state.",
            hint="Let a batch norm use its running statistics, or read them before it runs.",
        )
    arrays = {name: array for name, array in graph.initializers.items() if name in used}
    external = {}
    if sum(array.nbytes for array in arrays.values()) > LARGEST_FILE:
        external = {name: np.ascontiguousarray(each) for name, each in arrays.items() if each.nbytes >= _LEAST_APART}
    stored = [_tensor(name, array, name in external) for name, array in arrays.items()]
    whole = helper.make_graph(list(map(_encoded, nodes)), "model", inputs, outputs, stored)
    opsets = [helper.make_opsetid("", graph.opset)]
    return Converted(helper.make_model_gen_version(whole, opset_imports=opsets, producer_name="paddlewheel"), external)


def _needed(nodes: Sequence[Node], used: set[str]) -> list[Node]:
    """The nodes that `used` depends on. What they read is added to it."""
    kept = []
    for node in reversed(nodes):
        if not used.isdisjoint(node.outputs):
            kept.append(node)
            used.update(node.inputs)
            for inner in (each for each in node.attrs.values() if isinstance(each, Subgraph)):
                used.update(each.name for each in inner.outputs)
                inner.nodes[:] = _needed(inner.nodes, used)
    return kept[::-1]
