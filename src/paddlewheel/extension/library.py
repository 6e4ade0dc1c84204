"""A loaded library of operators, and the host's side of the C interface in include/paddlewheel/interface.h."""

from __future__ import annotations

import ctypes
import itertools
import math
import os
import struct
import threading
from array import array
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

from paddlewheel.core import dtypes, places
from paddlewheel.core.errors import EnforceNotMet, InvalidArgument
from paddlewheel.dispatch import eager
from paddlewheel.ir import Variable
from paddlewheel.values.tensor import Tensor

VERSION = 1
NONE, INT, BOOL, FLOAT, TEXT, LIST, ERROR, TENSOR = range(8)
_CPU, _HOST, _Tensor = -2, torch.device("cpu"), torch.Tensor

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
    return torch.empty(shape, dtype=_TYPES[dtype], device=_HOST if place == _CPU else _device(place))


def _object_at(address: int) -> Any:
    return ctypes.cast(address, ctypes.py_object).value


def _from_python(address: int) -> torch.Tensor | None:
    given = _object_at(address)
    return given._torch if isinstance(given, Tensor) and not isinstance(given, Variable) else None


# The functions that deal with places and memory, which Python's take in another form.
_OWN: dict[str, Callable[..., Any]] = {
    "empty": _empty,
    "full": lambda shape, value, dtype, place: _empty(shape, dtype, place).fill_(value),
    "copy_to": lambda x, place, blocking: x.to(_device(place), non_blocking=not blocking, copy=True),
    "copy_": lambda target, source, blocking: target.copy_(source, not blocking),
    "stream": lambda place: torch.cuda.current_stream(_device(place)).cuda_stream,
    "from_python": _from_python,
    "to_python": lambda x, results: _object_at(results).append(eager.rewrap(x)),
}


def _text(value: str) -> list[int]:
    data = value.encode()
    return [TEXT, len(data), *array("q", data + bytes(-len(data) % 8))]


_EMPTY = _text("empty")


def open_library(path: Path) -> ctypes.CDLL:
    """ctypes would bind every symbol at once, and those of a skipped CUDA file never can be."""
    system = ctypes.CDLL(None)
    system.dlopen.restype, system.dlerror.restype = ctypes.c_void_p, ctypes.c_char_p
    handle = system.dlopen(os.fsencode(path), os.RTLD_LAZY | os.RTLD_LOCAL)
    if not handle:
        raise OperatorError(f"{path} cannot be loaded: {os.fsdecode(system.dlerror())}")
    return ctypes.CDLL(str(path), handle=handle)


class Exchange(NamedTuple):
    """The messages of a call in which the library only asked for memory, and the tensors that it got, by handle."""

    messages: list[list[int]]
    lent: dict[int, torch.Tensor]


class _Thread(threading.local):
    """The call that is under way in this thread."""

    reply: Any = None
    exchange: Exchange | None = None


class Library:
    """A library stays loaded for as long as the process runs, so this object has to be kept as well."""

    def __init__(self, path: Path, builtins: Builtins) -> None:
        self.path, self._builtins = path, builtins
        self.held: dict[int, torch.Tensor] = {}
        self._handles = itertools.count(2**48)  # Far from any size, so that a script can find them among its words.
        self._thread = _Thread()
        self._host = _Host(self._answer)
        library = open_library(path)
        if not hasattr(library, "pw_connect"):
            raise InvalidArgument(
                f"{path} was not built against Paddlewheel's paddle/extension.h.",
                hint="Build it again from its source, with paddle.utils.cpp_extension.",
            )
        library.pw_connect.restype, library.pw_call.restype = ctypes.c_int64, _Words
        if (version := library.pw_connect(self._host)) > VERSION:
            raise InvalidArgument(f"{path} needs version {version} of the interface, but this release has {VERSION}.")
        library.pw_repeat.restype = ctypes.c_void_p
        self._call, self.repeat = library.pw_call, library.pw_repeat

    def call(self, function: int, arguments: Sequence[Any]) -> tuple[Any, Exchange | None]:
        """The reply, and the exchange that led to it if that could become a script."""
        request, thread = [0, INT, function, LIST, len(arguments)], self._thread
        outer, thread.exchange = thread.exchange, Exchange([request], {})
        try:
            self._write(request, arguments)
            request[0] = len(request)
            message = self._call(array("q", request).tobytes())
            words = message[: message[0]]
            if thread.exchange:
                thread.exchange.messages.append(words)
            return self._reply(words), thread.exchange
        finally:
            thread.exchange = outer

    def reply_at(self, address: int) -> Any:
        message = ctypes.cast(address, _Words)
        return self._reply(message[: message[0]])

    def _reply(self, words: list[int]) -> Any:
        (reply,), at = self._read(words, 1, 1)
        self._release(words, at)
        if type(reply) is OperatorError:
            raise reply
        return reply

    def _release(self, words: list[int], at: int) -> None:
        for handle in words[at + 3 :: 2]:
            del self.held[handle]

    def _answer(self, message: Any) -> int:
        request, words = message[: message[0]], [0]
        try:
            if request[1:4] != _EMPTY or request[-2:] != [LIST, 0]:
                self._thread.exchange = None
            if request[1:4] == _EMPTY:  # Nearly every kernel asks for this, so it skips the general reader.
                end = 8 + 2 * request[7]
                self._release(request, end + 4)
                result = _empty(request[9:end:2], request[end + 1], request[end + 3])
            else:
                (name, arguments), at = self._read(request, 1, 2)
                self._release(request, at)
                is_bound, _, name = name.rpartition(" ")
                if name in _OWN:
                    result = _OWN[name](*arguments)
                else:
                    with torch.set_grad_enabled(bool(is_bound) and torch.is_grad_enabled()):
                        result = self._builtins(name, arguments)
            self._write(words, (result,))
        except BaseException as error:  # Nothing can be raised through the C++ frames, so C++ throws it anew.
            words, self._thread.exchange = [0], None
            self._write(words, (f"{type(error).__name__}: {error}",))
            words[1] = ERROR
        words[0] = len(words)
        if exchange := self._thread.exchange:
            exchange.messages.extend((request, words))
        self._thread.reply = reply = array("q", words)
        return reply.buffer_info()[0]

    def _write(self, words: list[int], values: Sequence[Any]) -> None:
        for value in values:
            if value is None:
                words.append(NONE)
            elif isinstance(value, _Tensor):
                dtype = value.dtype
                if not value.is_contiguous() or value.is_neg() or (dtype.is_complex and value.is_conj()):
                    value = value.resolve_conj().resolve_neg().contiguous()
                handle, shape = next(self._handles), value.shape
                self.held[handle] = value
                if exchange := self._thread.exchange:
                    exchange.lent[handle] = value
                place = _CPU if value.is_cpu else value.get_device()
                words += (TENSOR, handle, value.data_ptr(), _CODES[dtype], place, len(shape), *shape)
            elif isinstance(value, int):
                words += (BOOL if isinstance(value, bool) else INT, value)
            elif isinstance(value, float):
                words += (FLOAT, *struct.unpack("q", struct.pack("d", value)))
            elif isinstance(value, str):
                words += _text(value)
            else:
                words += (LIST, len(value))
                self._write(words, value)

    def _read(self, words: list[int], at: int, count: int) -> tuple[list[Any], int]:
        """That many values, and the position after them."""
        values: list[Any] = []
        value: Any
        for _ in range(count):
            tag, value = words[at], words[at + 1]
            at += 2
            if tag == LIST:
                value, at = self._read(words, at, value) if value else ([], at)
            elif tag == TENSOR:
                end = at + 4 + words[at + 3]
                value, shape, at = self.held[value], tuple(words[at + 4 : end]), end
                if value.shape != shape:
                    value = value.view(-1)[: math.prod(shape)].view(shape)
            elif tag == NONE:
                value, at = None, at - 1
            elif tag == BOOL:
                value = bool(value)
            elif tag == FLOAT:
                value = struct.unpack("d", struct.pack("q", value))[0]
            elif tag != INT:
                end = at + (value + 7) // 8
                text, at = array("q", words[at:end]).tobytes()[:value].decode(errors="replace"), end
                value = OperatorError(text) if tag == ERROR else text
            values.append(value)
        return values, at
