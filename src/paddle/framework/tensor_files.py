"""`core.save_func` and its kin: tensor streams written from, and read into, the handles of a scope."""

from __future__ import annotations

import contextlib
import io
import math
import os
from collections.abc import Sequence
from typing import Any

from paddlewheel.core import dtypes, places
from paddlewheel.core.errors import InvalidArgument, PreconditionNotMet
from paddlewheel.formats import atomic, objects, streams
from paddlewheel.formats.source import STREAM, Malformed, Source, as_path, opened
from paddlewheel.values.handles import LoDTensor
from paddlewheel.values.nested import map_tensors, split_lod


def _check_pairs(tensors: Sequence[Any], names: Sequence[str]) -> None:
    if len(tensors) != len(names) or not names:
        raise InvalidArgument(
            f"Expected a name for each of one or more tensors, but got {len(names)} for {len(tensors)}."
        )


def save_combine_func(
    x: Sequence[LoDTensor], names: Sequence[str], file_path: str, overwrite: bool, save_as_fp16: bool,
    save_to_memory: bool = False,
) -> bytes | None:  # fmt: skip
    """Write the tensors end to end, in the given order. With `save_to_memory` the bytes are returned instead."""
    _check_pairs(x, names)
    path = as_path(file_path, "file_path")
    if not overwrite and not save_to_memory and os.path.exists(path):
        raise PreconditionNotMet(f"{path} exists, and `overwrite` is False.")
    buffer = io.BytesIO()
    with contextlib.nullcontext(buffer) if save_to_memory else atomic.writing(path) as file:
        for value in map(objects.stored_value, x):
            streams.write(file, objects.converted(value, dtypes.float16) if save_as_fp16 else value)
    return buffer.getvalue() if save_to_memory else None


def save_func(x: LoDTensor, name: str, file_path: str, overwrite: bool, save_as_fp16: bool) -> None:
    """Write one tensor to a file of its own."""
    save_combine_func([x], [name], file_path, overwrite, save_as_fp16)


def _fill(handle: LoDTensor, value: Any, as_fp16: bool, place: Any) -> None:
    value = objects.converted(value, dtypes.float16) if as_fp16 else value
    handle.write(map_tensors(lambda tensor: tensor.to(places.as_place(place).device), value))


def _read_all(source: Source, count: int) -> list[Any]:
    with source.parsing(STREAM):
        values = [streams.read(source) for _ in range(count)]
        if source.remaining:
            raise Malformed(f"{source.remaining} bytes follow the {count} tensors that were asked for")
    return values


def load_combine_func(
    file_path: str, names: Sequence[str], out: Sequence[LoDTensor], load_as_fp16: bool, place: Any = None
) -> None:
    """Fill the handles, in order, from a file that holds exactly as many tensors."""
    _check_pairs(out, names)
    with opened(as_path(file_path, "file_path")) as source:
        values = _read_all(source, len(out))
    for handle, value in zip(out, values, strict=True):
        _fill(handle, value, load_as_fp16, place)


def load_func(
    file_path: str, seek: int, shape: Sequence[int], load_as_fp16: bool, out: LoDTensor, place: Any = None
) -> None:
    """Fill a handle from a file. Unless `seek` is -1, only a part is taken: `shape`, from that element on."""
    with opened(as_path(file_path, "file_path")) as source:
        (value,) = _read_all(source, 1)
    if seek != -1:
        flat, count = split_lod(value)[0].reshape(-1), math.prod(shape)
        if seek < 0 or min(shape, default=0) < 0 or seek + count > len(flat):
            raise InvalidArgument(f"{file_path} has {len(flat)} elements, so not {list(shape)} from element {seek} on.")
        value = flat[seek : seek + count].reshape(list(shape)).clone()
    _fill(out, value, load_as_fp16, place)
