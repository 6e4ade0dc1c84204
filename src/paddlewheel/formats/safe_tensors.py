"""Safetensors files. Ours state a CRC-32 of their tensors in the metadata."""

from __future__ import annotations

import json
import re
import struct
import zlib
from collections.abc import Mapping
from typing import IO, Any

import torch

from paddlewheel.core import dtypes
from paddlewheel.core.errors import Unimplemented, WrongType
from paddlewheel.formats.source import CHECKSUM_FAILED, SAFETENSORS, Malformed, Source, checked_shape
from paddlewheel.formats.streams import read_elements
from paddlewheel.values.convert import raw_bytes

# The `safetensors` package writes only to a path of its own choosing or through a full copy in memory, and cannot read
# from a file object, so the layout, a JSON header and then the data, is handled here.
_NAMES = {
    "BOOL": "bool", "U8": "uint8", "I8": "int8", "I16": "int16", "I32": "int32", "I64": "int64", "U32": "uint32",
    "U64": "uint64", "F16": "float16", "BF16": "bfloat16", "F32": "float32", "F64": "float64", "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2",
}  # fmt: skip
_TYPES = {"U16": dtypes.uint16, **{name: dtypes.as_dtype(label) for name, label in _NAMES.items()}}
_CODES = {dtype.torch: name for name, dtype in _TYPES.items()}
_METADATA, _CHECKSUM = "__metadata__", "paddlewheel_crc32"


def _checksum(tensors: Mapping[str, torch.Tensor]) -> str:
    total = 0
    for name, tensor in sorted(tensors.items()):
        total = zlib.crc32(json.dumps([name, _CODES[tensor.dtype], list(tensor.shape)]).encode(), total)
        total = zlib.crc32(raw_bytes(tensor), total)
    return str(total)


def write(file: IO[bytes], tensors: Mapping[str, Any]) -> int:
    """Gives the checksum that it states."""
    for name, tensor in tensors.items():
        if not isinstance(name, str) or name == _METADATA or not isinstance(tensor, torch.Tensor):
            raise WrongType(f"A safetensors file holds plain tensors under string keys, and {name!r} is not one.")
        if tensor.dtype not in _CODES:
            raise Unimplemented(f"A safetensors file cannot hold {name!r}, whose type is {tensor.dtype}.")
    header: dict[str, Any] = {_METADATA: {"format": "np", _CHECKSUM: _checksum(tensors)}, **dict.fromkeys(tensors)}
    widest_first, offset = sorted(tensors, key=lambda name: -tensors[name].itemsize), 0  # So that all are aligned.
    for name in widest_first:
        tensor = tensors[name]
        span = [offset, offset := offset + tensor.numel() * tensor.itemsize]
        header[name] = {"dtype": _CODES[tensor.dtype], "shape": list(tensor.shape), "data_offsets": span}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    file.write(struct.pack("<Q", len(text)) + text)
    for name in widest_first:
        file.write(raw_bytes(tensors[name]).data)
    return int(header[_METADATA][_CHECKSUM])


def stated_checksum(source: Source) -> int | None:
    """Ours is at the start of the header."""
    found = re.match(rb'.{8}\{"__metadata__":\{"format":"np","paddlewheel_crc32":"(\d+)"', source.head, re.DOTALL)
    return None if found is None else int(found[1])


def read(source: Source) -> dict[str, torch.Tensor]:
    with source.parsing(SAFETENSORS):
        try:
            header = json.loads(source.read(int.from_bytes(source.read(8), "little")))
            stated = (header.pop(_METADATA, None) or {}).get(_CHECKSUM)
            tensors, start = dict.fromkeys(header, torch.empty(0)), source.position
            for name, entry in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
                before, dtype = source.position - start, _TYPES[entry["dtype"]]
                if dtype is dtypes.uint16 and stated is None:  # How savers that go through NumPy hold bfloat16.
                    dtype = dtypes.bfloat16
                tensors[name] = read_elements(source, checked_shape(entry["shape"]), dtype)
                if entry["data_offsets"] != [before, source.position - start]:
                    raise Malformed(f"the offsets of {name!r} do not fit its shape and its neighbours")
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise Malformed(f"its header is damaged ({type(error).__name__}: {error})") from None
        if stated not in (None, _checksum(tensors) if stated else None):
            raise Malformed(CHECKSUM_FAILED)
    return tensors
