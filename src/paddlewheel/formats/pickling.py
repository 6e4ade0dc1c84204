"""Writing pickles that Paddle reads, without copying the arrays in them.

Ours push `MARK` and pop it at their start, and do the same with a CRC-32 just before their end. Any unpickler passes
over both. Arrays name `numpy.core`, which NumPy 1 and 2 both have.
"""

from __future__ import annotations

import argparse
import collections
import pickle
import struct
import types
import zlib
import zoneinfo
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from paddlewheel.core.errors import InvalidArgument
from paddlewheel.formats.safe_classes import SAFE, allowed_by_environment
from paddlewheel.formats.source import MAX_NESTING

MARK = pickle.BINUNICODE + struct.pack("<I", 17) + b"paddlewheel crc32" + pickle.POP
ENDING = struct.Struct("<cI2s")
PLAIN_KINDS = "biufcSU"
NAMESPACES = (argparse.Namespace, types.SimpleNamespace)
SEQUENCES = (list, tuple, collections.deque)
_CONTAINERS = (dict, *SEQUENCES, *NAMESPACES)
# Every array starts with these. As constants they are written once and then referred to.
_RECONSTRUCT = b"cnumpy.core.multiarray\n_reconstruct\n"
_NO_ARRAY = (np.ndarray, (0,), b"b")


def ending(checksum: int) -> bytes:
    return ENDING.pack(pickle.BININT, checksum, pickle.POP + pickle.STOP)


def check_protocol(protocol: Any) -> None:
    if not isinstance(protocol, int) or not 2 <= protocol <= 4:
        raise InvalidArgument(f"The pickle protocol must be 2, 3 or 4, but got {protocol!r}.")


@dataclass(eq=False)
class Foreign:
    """Is pickled as an instance of a class that only real Paddle has."""

    module: str
    name: str
    state: dict[str, Any]


class _Summing:
    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.checksum = file, 0

    def write(self, data: Any) -> None:
        self.checksum = zlib.crc32(data, self.checksum)
        self.file.write(data)


class _Pickler(pickle._Pickler):
    """The Python pickler, since the one in C copies each array and keeps all the copies until it ends."""

    proto: int
    memo: dict[int, tuple[int, Any]]
    write: Callable[[Any], None]
    memoize: Callable[[Any], None]
    get: Callable[[int], bytes]

    def __init__(self, file: _Summing, protocol: int, replace: Callable[[Any], Any]) -> None:
        super().__init__(file, protocol)
        self._replace = replace
        self.named: set[str] = set()  # The classes and functions that a reader must be allowed.
        self._depth = 0
        self._tuples: dict[int, tuple[Any, int]] = {}

    def reducer_override(self, obj: Any) -> Any:
        """A time zone pickles itself through `getattr`, which no file may call."""
        return (type(obj), (obj.key,)) if type(obj) is zoneinfo.ZoneInfo and obj.key else NotImplemented

    def save(self, obj: Any, save_persistent_id: bool = True) -> None:
        obj = self._replace(obj)
        if not isinstance(obj, _CONTAINERS):
            self._save_value(obj)
            return
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise InvalidArgument(f"Cannot save containers that are nested more than {MAX_NESTING} deep.")
        super().save(obj)  # type: ignore[misc]
        self._depth -= 1
        if type(obj) is tuple and (inner := [item for item in obj if type(item) is tuple]):
            height = 1 + max(self._tuples.get(id(item), (item, 1))[1] for item in inner)
            if height > MAX_NESTING:  # Shared tuples are written once, so the depth of the walk does not show this.
                raise InvalidArgument(f"Cannot save tuples that are nested more than {MAX_NESTING} deep.")
            self._tuples[id(obj)] = obj, height

    def save_global(self, obj: Any, name: str | None = None) -> None:
        name = name or getattr(obj, "__qualname__", None) or obj.__name__
        module = "builtins" if obj is ... else pickle.whichmodule(obj, name)  # type: ignore[attr-defined]
        if f"{module}.{name}" not in SAFE or obj is eval:
            self.named.add(f"{module}.{name}")
        super().save_global(obj, name)  # type: ignore[misc]

    dispatch = {**pickle._Pickler.dispatch, types.FunctionType: save_global}  # type: ignore[dict-item]

    def _save_value(self, obj: Any) -> None:
        if isinstance(obj, np.dtype) and obj.kind not in PLAIN_KINDS:
            self.named.add("numpy.dtype")
        if isinstance(obj, Foreign):
            self.write(pickle.GLOBAL + f"{obj.module}\n{obj.name}\n".encode() + pickle.EMPTY_TUPLE + pickle.NEWOBJ)
            self.save(obj.state)
            self.write(pickle.BUILD)
            return
        plain = isinstance(obj, np.ndarray | np.generic) and obj.dtype.kind in PLAIN_KINDS
        if not plain or id(obj) in self.memo or isinstance(obj, np.ma.MaskedArray):
            super().save(obj)  # type: ignore[misc]
        elif isinstance(obj, np.generic):
            self.write(b"cnumpy.core.multiarray\nscalar\n")
            self.save((obj.dtype, obj.tobytes()))
            self.write(pickle.REDUCE)
        else:
            self._save_once(_RECONSTRUCT)
            self.save(_NO_ARRAY)
            self.write(pickle.REDUCE)
            self.memoize(obj)
            self.write(pickle.MARK)
            for item in (1, obj.shape, obj.dtype, False):
                self.save(item)
            self._save_elements(np.ascontiguousarray(obj).reshape(-1).view(np.uint8).data)
            self.write(pickle.TUPLE + pickle.BUILD)

    def _save_once(self, code: bytes) -> None:
        if id(code) in self.memo:
            self.write(self.get(self.memo[id(code)][0]))
        else:
            self.write(code)
            self.memoize(code)

    def _save_elements(self, data: memoryview) -> None:
        if self.proto == 2:
            self.write(b"c_codecs\nencode\n")
            data = memoryview(str(data, "latin1").encode())
        if len(data) >> 32 and self.proto < 4:
            raise InvalidArgument(f"An array of {len(data)} bytes needs pickle protocol 4, not {self.proto}.")
        if len(data) >> 32:
            self.write(pickle.BINBYTES8 + struct.pack("<Q", len(data)))
        else:
            self.write((pickle.BINUNICODE if self.proto == 2 else pickle.BINBYTES) + struct.pack("<I", len(data)))
        self.write(data)
        if self.proto == 2:
            self.save("latin1")
            self.write(pickle.TUPLE2 + pickle.REDUCE)


def dump(obj: Any, file: IO[bytes], protocol: int = 4, replace: Callable[[Any], Any] = lambda item: item) -> list[str]:
    """`replace` is asked for what to store in place of each object.

    Gives the dotted names of the classes that were written and that a load refuses unless it is allowed them.
    """
    check_protocol(protocol)
    summing = _Summing(file)
    summing.write(pickle.PROTO + bytes([protocol]) + MARK)
    (pickler := _Pickler(summing, protocol, replace)).save(obj)
    file.write(ending(summing.checksum))
    return sorted(pickler.named.difference(allowed_by_environment()))
