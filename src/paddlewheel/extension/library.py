"""A loaded library of operators, and the host's side of the C interface in include/paddlewheel/interface.h."""

from __future__ import annotations

import ctypes
import itertools
import math
import os
import struct
import threading
from array import array
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from paddlewheel.core import dtypes, places
from paddlewheel.core.errors import EnforceNotMet, InvalidArgument

VERSION = 1
NONE, INT, BOOL, FLOAT, TEXT, LIST, ERROR, TENSOR = range(8)
_CPU = -2

_Words = ctypes.POINTER(ctypes.c_int64)
_Host = ctypes.CFUNCTYPE(ctypes.c_void_p, _Words)
_CODES = {dtype.torch: dtype.value for dtype in dtypes.ALL}
_TYPES = {dtype.value: dtype.torch for dtype in dtypes.ALL}

Builtins = Callable[[str, list[Any]], Any]
"""Runs the built-in function of this name on arguments whose tensors are PyTorch's."""


class OperatorError(EnforceNotMet, OSError):
    """An operator's C++ code threw. Paddle reports that as an OSError."""


def _device(code: int) -> torch.device:
    return (
        torch.device("cpu")
        if code == _CPU
        else places.CUDAPlace(torch.cuda.current_device() if code < 0 else code).device
    )


def _empty(shape: list[int], dtype: int, place: int) -> torch.Tensor:
    return torch.empty(shape, dtype=_TYPES[dtype], device="cpu" if place == _CPU else _device(place))


# The functions that deal with places and memory, which Python's take in another form.
_OWN: dict[str, Callable[..., Any]] = {
    "empty": _empty,
    "full": lambda shape, value, dtype, place: _empty(shape, dtype, place).fill_(value),
    "copy_to": lambda x, place, blocking: x.to(_device(place), non_blocking=not blocking, copy=True),
    "copy_": lambda target, source, blocking: target.copy_(source, not blocking),
    "stream": lambda place: torch.cuda.current_stream(_device(place)).cuda_stream,
}


def _open(path: Path) -> ctypes.CDLL:
    """ctypes would bind every symbol at once, and those of a skipped CUDA file never can be."""
    system = ctypes.CDLL(None)
    system.dlopen.restype, system.dlerror.restype = ctypes.c_void_p, ctypes.c_char_p
    handle = system.dlopen(os.fsencode(path), os.RTLD_LAZY | os.RTLD_LOCAL)
    if not handle:
        raise OperatorError(f"{path} cannot be loaded: {os.fsdecode(system.dlerror())}")
    return ctypes.CDLL(str(path), handle=handle)


class Library:
    """A library stays loaded for as long as the process runs, so this object has to be kept as well."""

    def __init__(self, path: Path, builtins: Builtins) -> None:
        self.path, self._builtins = path, builtins
        self._held: dict[int, torch.Tensor] = {}
        self._handles = itertools.count()
        self._thread = threading.local()
        self._host = _Host(self._answer)
        library = _open(path)
        if not hasattr(library, "pw_connect"):
            raise InvalidArgument(
                f"{path} was not built against Paddlewheel's paddle/extension.h.",
                hint="Build it again from its source, with paddle.utils.cpp_extension.",
            )
        library.pw_connect.restype, library.pw_call.restype = ctypes.c_int64, _Words
        if (version := library.pw_connect(self._host)) > VERSION:
            raise InvalidArgument(f"{path} needs version {version} of the interface, but this release has {VERSION}.")
        self._call = library.pw_call

    def call(self, function: int, arguments: Sequence[Any]) -> Any:
        words = [0, INT, function]
        self._write(words, arguments)
        words[0] = len(words)
        reply = self._call(array("q", words).tobytes())
        return self._message(reply, 1)[0]

    def _message(self, message: Any, count: int) -> list[Any]:
        words = iter(message[1 : message[0]])
        values = [self._read(words) for _ in range(count)]
        for handle in self._read(words):
            del self._held[handle]
        if isinstance(values[0], OperatorError):
            raise values[0]
        return values

    def _answer(self, request: Any) -> int:
        words = [0]
        try:
            name, arguments = self._message(request, 2)
            self._write(words, _OWN[name](*arguments) if name in _OWN else self._builtins(name, arguments))
        except BaseException as error:  # Nothing can be raised through the C++ frames, so C++ throws it anew.
            words = [0]
            self._write(words, f"{type(error).__name__}: {error}")
            words[1] = ERROR
        words[0] = len(words)
        self._thread.reply = reply = array("q", words)
        return reply.buffer_info()[0]

    def _write(self, words: list[int], value: Any) -> None:
        if isinstance(value, torch.Tensor):
            if not value.is_contiguous() or value.is_conj() or value.is_neg():
                value = value.resolve_conj().resolve_neg().contiguous()
            handle, shape = next(self._handles), value.shape
            self._held[handle] = value
            place = _CPU if value.is_cpu else value.get_device()
            words += (TENSOR, handle, value.data_ptr(), _CODES[value.dtype], place, len(shape), *shape)
        elif isinstance(value, list | tuple):
            words += (LIST, len(value))
            for item in value:
                self._write(words, item)
        elif isinstance(value, int):
            words += (BOOL if isinstance(value, bool) else INT, value)
        elif isinstance(value, float):
            words += (FLOAT, *struct.unpack("q", struct.pack("d", value)))
        elif value is None:
            words.append(NONE)
        else:
            text = value.encode()
            words += (TEXT, len(text), *array("q", text + bytes(-len(text) % 8)))

    def _read(self, words: Iterator[int]) -> Any:
        tag = next(words)
        if tag == NONE:
            return None
        word = next(words)
        if tag == INT:
            return word
        if tag == LIST:
            return [self._read(words) for _ in range(word)] if word else []
        if tag == TENSOR:
            _, _, _, rank = itertools.islice(words, 4)
            tensor, shape = self._held[word], tuple(itertools.islice(words, rank))
            return tensor if tensor.shape == shape else tensor.view(-1)[: math.prod(shape)].view(shape)
        if tag == BOOL:
            return bool(word)
        if tag == FLOAT:
            return struct.unpack("d", struct.pack("q", word))[0]
        text = array("q", itertools.islice(words, (word + 7) // 8)).tobytes()[:word].decode(errors="replace")
        return OperatorError(text) if tag == ERROR else text
