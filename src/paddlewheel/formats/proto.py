"""The protobuf messages of Paddle's files.

Enums are declared as integers and strings as bytes, so that parsing accepts any value and the reader can say what is
wrong with it. Fields from 1001 on are our own; Paddle skips them.
"""

from __future__ import annotations

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from paddlewheel.formats.source import Malformed

# Each field is `number name type`, and a star marks a repeated one.
_MESSAGES = {
    "ProgramDesc": "1 blocks *BlockDesc; 4 version Version; 5 op_version_map bytes",
    "Version": "1 version int64",
    "BlockDesc": "1 idx int32; 2 parent_idx int32; 3 vars *VarDesc; 4 ops *OpDesc; 5 forward_block_idx int32",
    "VarDesc": """1 name bytes; 2 type VarType; 3 persistable bool; 4 need_check_feed bool; 5 is_parameter bool;
        6 stop_gradient bool; 1001 is_data bool; 1002 inherits_stop bool""",
    "VarType": "1 kind int32; 2 selected_rows TensorDesc; 3 tensor LoDDesc; 4 tensor_array LoDDesc",
    "LoDDesc": "1 tensor TensorDesc; 2 lod_level int32",
    "TensorDesc": "1 data_type int32; 2 dims *int64; 1001 checksum fixed32; 1002 revision int32; 1003 stamp Stamp",
    "Stamp": "1 names fixed32; 2 values fixed32; 3 graph_name fixed32; 4 graph fixed32",
    "OpDesc": "1 inputs *Slot; 2 outputs *Slot; 3 type bytes; 4 attrs *Attr",
    "Slot": "1 name bytes; 2 variables *bytes",
    "Attr": """1 name bytes; 2 type int32; 3 i int32; 4 f float; 5 s bytes; 6 ints *int32; 7 floats *float;
        8 strings *bytes; 10 b bool; 11 bools *bool; 12 block int32; 13 l int64; 14 blocks *int32; 15 longs *int64;
        16 doubles *double; 17 var bytes; 18 vars *bytes; 19 double double; 20 scalar Scalar; 21 scalars *Scalar;
        1001 exact *double""",
    "Scalar": "1 kind int32; 2 b bool; 3 i int64; 4 r double; 5 c Complex",
    "Complex": "1 real double; 2 imaginary double",
    "DataFeedDesc": """1 name string; 2 batch_size int32; 3 multi_slot_desc MultiSlotDesc; 4 pipe_command string;
        5 thread_num int32""",
    "MultiSlotDesc": "1 slots *FeedSlot",
    "FeedSlot": "1 name string; 2 type string; 3 is_dense bool; 4 is_used bool; 5 shape *int32",
}


def _classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="paddlewheel.proto", package="paddlewheel")
    kinds = descriptor_pb2.FieldDescriptorProto
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, field_name, type_ in map(str.split, fields.split(";")):
            label = kinds.LABEL_REPEATED if type_.startswith("*") else kinds.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=int(number), label=label)
            if (type_ := type_.lstrip("*")) in _MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".paddlewheel.{type_}"
            else:
                field.type = getattr(kinds, f"TYPE_{type_.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {
        name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"paddlewheel.{name}")) for name in _MESSAGES
    }


_CLASSES = _classes()
ProgramDesc, TensorDesc, DataFeedDesc = _CLASSES["ProgramDesc"], _CLASSES["TensorDesc"], _CLASSES["DataFeedDesc"]


def parse(message_class: Any, data: bytes) -> Any:
    try:
        return message_class.FromString(data)
    except DecodeError:
        raise Malformed(f"it is cut short or damaged: a {message_class.__name__} message does not parse") from None
