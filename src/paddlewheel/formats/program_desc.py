"""Programs as protobuf: `.pdmodel` and `__model__` files.

Our files start with an extra `version` field that holds a CRC-32 of the rest. The real version comes later and wins, so
Paddle neither sees the checksum nor keeps it when it saves the program again, as it would keep an unknown field.
"""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType, Kind
from paddlewheel.core.errors import Unimplemented
from paddlewheel.formats import control_flow, proto
from paddlewheel.formats.source import CHECKSUM_FAILED, DESC, MAX_BLOCK_NESTING, MAX_RANK, Malformed, Source
from paddlewheel.formats.streams import BY_CODE
from paddlewheel.ir import Block, Operation, ParameterVariable, Program, Variable
from paddlewheel.ops.nn import pool
from paddlewheel.schema import Previous, registry
from paddlewheel.schema.spelling import Bools, Double, Doubles, Floats, Long, Longs, Scalars, Strings, VarRef
from paddlewheel.transforms import early_arithmetic, splitting
from paddlewheel.transforms.exporting.targets import sets_later_attribute

FLUID_VERSION, MODERN_VERSION = 1_008_005, 2_006_002
_LATER = "pw_later_"
_SEAL = 0x5057_4331  # The upper half of the field that holds the checksum.
_SEAL_SIZE = 12
# A second such field marks a graph whose parameters were saved with it, and name its checksum in their stamp.
_PAIRED: bytes = proto.ProgramDesc(version={"version": 0x5057_5331 << 32}).SerializeToString()

# The field of `Attr` for each attribute type, in the order of their numbers.
_FIELDS = "i f s ints floats strings b bools block l blocks longs doubles var vars double scalar scalars".split()  # noqa: SIM905
_MARKED = {Long: "l", Double: "double", Longs: "longs", Floats: "floats", Doubles: "doubles", Strings: "strings",
           Bools: "bools", Scalars: "scalars"}  # fmt: skip
_MARKERS = {field: marker for marker, field in _MARKED.items()}
_ARRAYS = {"bool": "ints", "int32": "ints", "int64": "longs", "float32": "floats", "float64": "doubles"}
_KINDS = {kind.value for kind in Kind}


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def _field_for(value: Any) -> str | None:
    if type(value) in _MARKED:
        return _MARKED[type(value)]
    if not isinstance(value, list | tuple):
        if isinstance(value, int) and not isinstance(value, bool):
            return "i" if -(2**31) <= value < 2**31 else "l"
        kinds = {bool: "b", float: "f", str: "s", complex: "scalar", VarRef: "var", Block: "block"}
        return next((field for kind, field in kinds.items() if isinstance(value, kind)), None)
    fields = set(map(_field_for, value))
    for allowed, field in (
        ({"i"}, "ints"), ({"b"}, "bools"), ({"s"}, "strings"), ({"var"}, "vars"), ({"block"}, "blocks"),
        ({"i", "l"}, "longs"), ({"i", "l", "f"}, "floats"), ({"i", "l", "f", "double"}, "doubles"),
        ({"i", "l", "f", "double", "b", "scalar"}, "scalars"),
    ):  # fmt: skip
        if fields <= allowed:
            return field
    return None


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if type(value) in (list, tuple):
        return [_plain(item) for item in value]
    return value.value if isinstance(value, DType) else value


def _write_scalar(message: Any, number: Any) -> None:
    if isinstance(number, bool):
        message.kind, message.b = 1, number
    elif isinstance(number, int):
        message.kind, message.i = 2, number
    elif isinstance(number, complex):
        message.kind, message.c.real, message.c.imaginary = 4, number.real, number.imag
    else:
        message.kind, message.r = 3, number


def _read_scalar(message: Any) -> Any:
    if not 1 <= message.kind <= 4:
        raise Malformed(f"a scalar has the unknown kind {message.kind}")
    return (message.b, message.i, message.r, complex(message.c.real, message.c.imaginary))[message.kind - 1]


def _rounded(numbers: Any) -> list[float]:
    with np.errstate(over="ignore", invalid="ignore"):
        rounded: list[float] = np.array(numbers, "float64").astype("float32").tolist()
    return rounded


def _write_attribute(message: Any, operation: Operation, name: str, value: Any) -> None:
    if isinstance(value, np.ndarray):
        field: str | None = _ARRAYS.get(value.dtype.name, "scalars")
        value = (value.astype("int32") if field == "ints" else value).reshape(-1).tolist()
    else:
        field = _field_for(value := _plain(value))
    if field is None:
        raise Unimplemented(f"No file can hold the attribute {name}={value!r} of {operation.describe()}.")
    message.name, message.type = _encoded(name), _FIELDS.index(field)
    many = isinstance(value, list)
    items = value if many else [value]
    if field in ("scalar", "scalars"):
        for item in items:
            _write_scalar(message.scalars.add() if many else message.scalar, item)
        return
    if field in ("f", "floats"):
        exact, items = items, _rounded(items)
        if items != exact:  # So that a model computes exactly the same after it is loaded.
            message.exact.extend(exact)
    elif field in ("s", "strings", "var", "vars"):
        items = [_encoded(item.name if isinstance(item, VarRef) else item) for item in items]
    elif field in ("block", "blocks"):
        items = [block.idx for block in items]
    if many:
        getattr(message, field).extend(items)
    else:
        setattr(message, field, items[0])


def _read_attribute(message: Any, program: Program) -> Any:
    if not 0 <= message.type < len(_FIELDS):
        raise Malformed(f"the attribute {_text(message.name)!r} has the unknown type {message.type}")
    field = _FIELDS[message.type]
    many = field.endswith("s") and field != "s"
    items = list(getattr(message, field)) if many else [getattr(message, field)]
    if field in ("f", "floats") and message.exact and _rounded(message.exact) == items:
        items = list(message.exact)
    elif field in ("s", "strings"):
        items = list(map(_text, items))
    elif field in ("var", "vars"):
        items = [VarRef(_text(item)) for item in items]
    elif field in ("scalar", "scalars"):
        items = list(map(_read_scalar, items))
    elif field in ("block", "blocks"):
        if not all(0 < index < len(program.blocks) for index in items):
            raise Malformed(f"an operation refers to the blocks {items}, but there are {len(program.blocks)}")
        items = [program.blocks[index] for index in items]
    value = items if many else items[0]
    return _MARKERS[field](value) if field in _MARKERS else value


def _write_variable(message: Any, variable: Variable) -> None:
    message.name, message.type.kind = _encoded(variable.name), int(variable.type)
    message.persistable, message.need_check_feed = variable.persistable, bool(variable.need_check_feed)
    message.is_parameter, message.stop_gradient = variable.is_parameter, variable.stop_gradient
    if variable.is_data:
        message.is_data = True
    if variable.stops_gradient is None and variable.inherits_stop:
        message.inherits_stop = True
    if variable.type is Kind.SELECTED_ROWS:
        tensor = message.type.selected_rows
    elif variable.type in (Kind.LOD_TENSOR, Kind.LOD_TENSOR_ARRAY):
        holder = message.type.tensor if variable.type is Kind.LOD_TENSOR else message.type.tensor_array
        holder.lod_level, tensor = variable.lod_level, holder.tensor
    else:
        return
    tensor.data_type = variable.dtype.value
    tensor.dims.extend(variable.declared_shape or ())


def _check_variable(name: str, rank: int, levels: int) -> None:
    if not name:
        raise Malformed("a variable has no name")
    if rank > MAX_RANK or not 0 <= levels <= MAX_RANK:
        raise Malformed(f"the variable {name!r} has {rank} axes and {levels} levels of LoD")


def _read_variable(message: Any, block: Block) -> None:
    name = _text(message.name)
    if message.type.kind not in _KINDS:
        raise Malformed(f"the variable {name!r} has the unknown kind {message.type.kind}")
    kind = Kind(message.type.kind)
    holder = message.type.tensor_array if kind is Kind.LOD_TENSOR_ARRAY else message.type.tensor
    tensor = message.type.selected_rows if kind is Kind.SELECTED_ROWS else holder.tensor
    _check_variable(name, len(tensor.dims), holder.lod_level)
    dtype = BY_CODE.get(tensor.data_type if tensor.HasField("data_type") else 5)
    if dtype is None and message.persistable:
        raise Malformed(f"the variable {name!r} has the unknown element type {tensor.data_type}")
    variable: Variable
    if message.is_parameter and kind is Kind.LOD_TENSOR and dtype is not None:
        variable = ParameterVariable(block, tensor.dims, dtype, name)
    else:
        variable = Variable(block, kind, name, tensor.dims if tensor.HasField("data_type") else None, dtype)
    variable.lod_level, variable.persistable = holder.lod_level, message.persistable
    variable.need_check_feed, variable.is_data = message.need_check_feed, message.is_data or message.need_check_feed
    variable.inherits_stop = message.inherits_stop
    if message.stop_gradient and not message.inherits_stop:
        variable.stop_gradient = True


def _stored_type(operation: Operation) -> str:
    """An operation that sets an attribute which 2.6 does not know is stored under a type that Paddle refuses."""
    return _LATER * sets_later_attribute(operation) + operation.type


def _write_operation(message: Any, operation: Operation) -> None:
    message.type = _encoded(_stored_type(operation))
    names = registry.lookup(operation.type)[1].names.values() if registry.find(operation.type) else ()
    implicit = {name.slot for name in names if isinstance(name, Previous)}
    for stored, slots in ((message.inputs, operation.input_slots), (message.outputs, operation.output_slots)):
        for slot in sorted(slots.keys() - implicit):
            stored.add(name=_encoded(slot), variables=map(_encoded, slots[slot]))
    for name, value in sorted(operation.attributes.items()):
        if value is not None:
            _write_attribute(message.attrs.add(), operation, name, value)


def _widen_sum(operation: Operation) -> None:
    """Later releases sum bools and small integers in int64, and only the result's declaration says so."""
    found = [operation.block.find(name) for name in (*operation.input("X"), *operation.output("Out"))]
    types = [variable.dtype for variable in found if variable is not None]
    if len(types) == 2 and types[1] is dtypes.int64 and not types[0].is_inexact and types[0] is not types[1]:
        operation.attributes["out_dtype"] = dtypes.int64.value


def _read_operation(message: Any, block: Block) -> None:
    inputs, outputs = (
        {_text(slot.name): list(map(_text, slot.variables)) for slot in slots}
        for slots in (message.inputs, message.outputs)
    )
    attrs = {_text(each.name): _read_attribute(each, block.program) for each in message.attrs}
    body = attrs.get("sub_block")
    if not message.type or (body is not None and (not isinstance(body, Block) or body.idx <= block.idx)):
        raise Malformed(f"an operation of block {block.idx} has no type, or a body that is no later block")
    operation = Operation(block, _text(message.type).removeprefix(_LATER), inputs, outputs, attrs)
    operation.built_at = None
    if operation.type == "reduce_sum" and attrs.get("out_dtype", -1) == -1:
        _widen_sum(operation)
    block.operations.append(operation)
    block.claim_outputs(operation)


def _require_readable(program: Program, size: int) -> None:
    """Hold a program to the limits of `read`."""
    try:
        if (size + _SEAL_SIZE + len(_PAIRED)) >> 31:
            raise Malformed("it is larger than the 2 GB that protobuf allows")
        for variable in (each for block in program.blocks for each in block.vars.values()):
            _check_variable(variable.name, len(variable.declared_shape or ()), variable.lod_level)
        _check_nesting(program)
    except Malformed as problem:
        raise Unimplemented(f"This program would not load again, so it is not saved: {problem}.") from None


def dumps(program: Program, version: int | None = None, sealed: bool = True, paired: bool = False) -> bytes:
    """`version` is that of the release to pose as: by default 1.8.5 for a `fluid` program, and else 2.6.2."""
    message = proto.ProgramDesc()
    message.version.version = version or (FLUID_VERSION if program.dialect.is_fluid else MODERN_VERSION)
    for block in program.blocks:
        for operation in block.operations:
            op = registry.find(operation.type)
            if op is not None and op.body_attribute:
                block.complete_captures(operation)
        stored = message.blocks.add(idx=block.idx, parent_idx=block.parent_idx)
        if block.forward_block_idx >= 0:
            stored.forward_block_idx = block.forward_block_idx
        for variable in block.vars.values():
            _write_variable(stored.vars.add(), variable)
        for operation in block.operations:
            _write_operation(stored.ops.add(), operation)
    data: bytes = message.SerializeToString(deterministic=True)
    if not sealed:
        return data
    _require_readable(program, len(data))
    data = _PAIRED + data if paired else data
    seal: bytes = proto.ProgramDesc(version={"version": _SEAL << 32 | zlib.crc32(data)}).SerializeToString()
    return seal + data


def checksum_of(data: bytes) -> int | None:
    """The checksum that the first bytes of a file state, if it is one of ours."""
    try:
        stated = proto.parse(proto.ProgramDesc, data[:_SEAL_SIZE]).version.version
    except Malformed:
        return None
    return stated & 0xFFFF_FFFF if stated >> 32 == _SEAL else None


def is_paired(data: bytes) -> bool:
    return data[_SEAL_SIZE:].startswith(_PAIRED)


def read(source: Source) -> tuple[Program, int]:
    """The program, and the version of the release that wrote it: 2006002 for 2.6.2, and 0 for a development build."""
    with source.parsing(DESC):
        if source.remaining >> 31 or source.kind is not DESC:
            raise Malformed("it does not start as one does, or is larger than the 2 GB that protobuf allows")
        data = source.read(source.remaining)
        if checksum_of(data) not in (None, zlib.crc32(data[_SEAL_SIZE:])):
            raise Malformed(CHECKSUM_FAILED)
        message = proto.parse(proto.ProgramDesc, data)
        program = _blocks(message)
        for block, stored in zip(program.blocks, message.blocks, strict=True):
            for variable in stored.vars:
                _read_variable(variable, block)
        for block, stored in zip(program.blocks, message.blocks, strict=True):
            for operation in stored.ops:
                _read_operation(operation, block)
        splitting.split(program)
        control_flow.respell(program)
        _check_nesting(program)
        if checksum_of(data) is None:  # Our own files say how they compute, whichever release they pose as.
            pool.mark_early_averages(program, message.version.version)
            # Development builds state no version, and nor do releases up to 1.5, which did not check feeds yet.
            if message.version.version or not any(each.HasField("need_check_feed") for each in message.blocks[0].vars):
                early_arithmetic.respell(program, message.version.version)
    if 0 < message.version.version < 2_000_000:
        program.mark_fluid()
    return program, message.version.version


def _blocks(message: Any) -> Program:
    program = Program()
    program.blocks.clear()
    for index, stored in enumerate(message.blocks):
        if stored.idx != index or not (0 <= stored.parent_idx < index or index == 0):
            raise Malformed(f"block {index} calls itself block {stored.idx} inside block {stored.parent_idx}")
        program.blocks.append(block := Block(program, index, stored.parent_idx if index else -1))
        if stored.HasField("forward_block_idx"):
            block.forward_block_idx = stored.forward_block_idx
    if not program.blocks:
        raise Malformed("it has no blocks")
    return program


def _check_nesting(program: Program) -> None:
    depths = [0] * len(program.blocks)
    for block in program.blocks:
        if block.parent is not None:
            depths[block.idx] = max(depths[block.idx], depths[block.parent_idx] + 1)
        if depths[block.idx] > MAX_BLOCK_NESTING:
            raise Malformed(f"its blocks are nested more than {MAX_BLOCK_NESTING} deep")
        for body in filter(None, (operation.sub_block for operation in block.operations)):
            depths[body.idx] = max(depths[body.idx], depths[block.idx] + 1)
