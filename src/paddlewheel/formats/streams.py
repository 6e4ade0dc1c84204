"""Tensor streams: the binary form of one tensor, alone in a file or end to end with others.

Ours carry a CRC-32 of the whole record in a field of the tensor's description that Paddle skips.
"""

from __future__ import annotations

import contextlib
import itertools
import math
import struct
import zlib
from collections.abc import Mapping, Sequence
from typing import IO, Any, TypeAlias

import numpy as np
import torch

from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.formats import proto
from paddlewheel.formats.source import CHECKSUM_FAILED, MAX_RANK, STREAM, BadFile, Malformed, Source, checked_shape
from paddlewheel.values.convert import raw_bytes
from paddlewheel.values.nested import Ragged, Rows, split_lod

Stored: TypeAlias = torch.Tensor | Ragged | Rows

BY_CODE = {dtype.value: dtype for dtype in dtypes.ALL}


def _checksum(prelude: bytes, code: int, shape: tuple[int, ...], data: Any) -> int:
    return zlib.crc32(data, zlib.crc32(prelude + struct.pack(f"<i{len(shape)}q", code, *shape)))


def _parts(value: Stored) -> tuple[bytes, int, tuple[int, ...], Any]:
    if isinstance(value, Rows):
        tensor = value.data
        prelude = struct.pack(f"<IQ{len(value.rows)}qq", 0, len(value.rows), *value.rows, value.height)
    else:
        tensor, lod = split_lod(value)
        levels = (struct.pack(f"<Q{len(level)}Q", 8 * len(level), *level) for level in lod)
        prelude = struct.pack("<IQ", 0, len(lod)) + b"".join(levels)
    if not isinstance(tensor, torch.Tensor):
        raise WrongType(f"Only tensors and selected rows have a binary form, but got {type(value).__name__}.")
    if tensor.ndim > MAX_RANK:
        raise InvalidArgument(f"Cannot save a tensor of {tensor.ndim} axes; the most is {MAX_RANK}.")
    try:
        if isinstance(value, Rows):
            _check_rows(value.rows, tensor)
        else:
            _check_lod(lod, tensor)
    except Malformed as problem:
        raise InvalidArgument(f"Cannot save a tensor that would not load again: {problem}.") from None
    return prelude, dtypes.FROM_TORCH[tensor.dtype].value, tuple(tensor.shape), raw_bytes(tensor)


def _check_rows(indices: Sequence[int], data: torch.Tensor) -> None:
    if indices and (data.shape[:1] != (len(indices),) or min(indices) < 0):
        raise Malformed(f"{len(indices)} row numbers do not fit data of shape {list(data.shape)}")


def _check_lod(lod: Sequence[Sequence[int]], data: torch.Tensor) -> None:
    if any(not level or level[0] or any(start > end for start, end in itertools.pairwise(level)) for level in lod):
        raise Malformed("the offsets of a LoD do not rise from 0")
    totals = [*(len(level) - 1 for level in lod[1:]), data.shape[0] if data.ndim else None]
    if any(level[-1] != total for level, total in zip(lod, totals, strict=False)):
        raise Malformed(f"a LoD does not fit its tensor of shape {list(data.shape)}")


def checksum_of(value: Stored) -> int:
    return _checksum(*_parts(value))


def write(file: IO[bytes], value: Stored, stamp: Mapping[str, int] | None = None, checksum: int | None = None) -> None:
    """`stamp` has the fields of a `Stamp` message. `checksum` is the value's, if that is known already."""
    prelude, code, shape, data = _parts(value)
    checksum = _checksum(prelude, code, shape, data) if checksum is None else checksum
    own = {"checksum": checksum, "revision": 1, "stamp": stamp or None}
    description = proto.TensorDesc(data_type=code, dims=shape, **own).SerializeToString()
    file.write(prelude + struct.pack("<Ii", 0, len(description)) + description)
    file.write(data.data)


def read(source: Source, rows: bool = False) -> Stored:
    """The next record. Nothing in a file says whether it holds selected rows, so the caller does."""
    parts = [source.read(12)]
    version, count = struct.unpack("<IQ", parts[0])
    if version:
        raise Malformed(f"no tensor starts at byte {source.position - 12}")
    if rows:
        parts.append(source.read(8 * count + 8))
        *indices, height = np.frombuffer(parts[1], "<i8").tolist()
        data = _dense(source, b"".join(parts))
        _check_rows(indices, data)
        return Rows(data, tuple(indices), height)
    if count > MAX_RANK:
        raise Malformed(f"a tensor claims {count} levels of LoD")
    lod = []
    for _ in range(count):
        parts.append(source.read(8))
        parts.append(source.read(size := int.from_bytes(parts[-1], "little")))
        if size % 8:
            raise Malformed(f"the offsets of a LoD take {size} bytes")
        lod.append(tuple(np.frombuffer(parts[-1], "<u8").tolist()))
    data = _dense(source, b"".join(parts))
    _check_lod(lod, data)
    return Ragged(data, tuple(lod)) if lod else data


def next_description(source: Source) -> Any:
    """The `TensorDesc` of the next record, which stays unread. It is empty where there is no such record."""
    start = source.position
    for rows in (False, True):
        with contextlib.suppress(Malformed):
            try:
                count = struct.unpack("<IQ", source.read(12))[1]
                for _ in range(1 if rows else min(count, MAX_RANK)):
                    source.read(8 * count + 8 if rows else int.from_bytes(source.read(8), "little"))
                version, size = struct.unpack("<Ii", source.read(8))
                if not version and (found := proto.parse(proto.TensorDesc, source.read(size))).HasField("data_type"):
                    return found
            finally:
                source.seek(start)
    return proto.TensorDesc()


def read_elements(source: Source, shape: tuple[int, ...], dtype: dtypes.DType) -> torch.Tensor:
    source.require(math.prod(shape) * dtype.itemsize)
    tensor = torch.empty(shape, dtype=dtype.torch, device="cpu")
    source.read_into(raw_bytes(tensor))
    return tensor


def _dense(source: Source, prelude: bytes) -> torch.Tensor:
    version, size = struct.unpack("<Ii", source.read(8))
    if version:
        raise Malformed(f"a tensor has the unknown version {version}")
    description = proto.parse(proto.TensorDesc, source.read(size))
    if not description.HasField("data_type") or description.data_type not in BY_CODE:
        raise Malformed(f"a tensor has no known element type (its code is {description.data_type})")
    dtype, shape = BY_CODE[description.data_type], checked_shape(list(description.dims))
    data = raw_bytes(tensor := read_elements(source, shape, dtype))
    if description.HasField("checksum") and description.checksum != _checksum(prelude, dtype.value, shape, data):
        raise Malformed(CHECKSUM_FAILED)
    return tensor


def is_named_list(source: Source) -> bool:
    """Whether it is a state dict of 1.6, whose first 256 bytes are whatever was in memory."""
    return source.head[256:260] == b"TNUM" and source.head[268:272] == b"NAME"


def read_named_list(source: Source) -> dict[str, torch.Tensor]:
    """A count, and then each tensor after its name."""
    found = {}
    try:
        for _ in range(int.from_bytes(source.read(268)[260:], "little")):
            mark, size = struct.unpack("<4sQ", source.read(12))
            if mark != b"NAME":
                raise Malformed(f"no name starts at byte {source.position - 12}")
            name = source.read(size).decode()
            found[name] = _dense(source, b"")
        if source.remaining:
            raise Malformed(f"{source.remaining} bytes follow its last tensor")
    except (Malformed, UnicodeDecodeError) as problem:
        raise BadFile(f"Cannot read {source.name} as a state dict of Paddle 1.6: {problem}.") from None
    return found


def read_either(source: Source, alone: bool = True) -> Stored:
    """A tensor or selected rows, whichever the bytes can be. If `alone`, nothing may follow."""
    start, problems = source.position, []
    for rows in (False, True):
        source.seek(start)
        try:
            value = read(source, rows)
            if alone and source.remaining:
                raise Malformed(
                    f"{source.remaining} bytes follow its first tensor. Several tensors in one file "
                    "can only be read together with their graph"
                )
            return value
        except Malformed as problem:
            problems.append(str(problem))
    raise source.refusal(STREAM, CHECKSUM_FAILED if CHECKSUM_FAILED in problems else problems[0])
