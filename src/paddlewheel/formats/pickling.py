"""Writing pickles that Paddle reads, without copying the arrays in them.

Ours push `MARK` and pop it at their start, and do the same with a CRC-32 just before their end. Any unpickler passes
over both. Arrays name `numpy.core`, which NumPy 1 and 2 both have.
"""

from __future__ import annotations

import pickle
import struct
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from paddlewheel.core.errors import InvalidArgument

MARK = pickle.BINUNICODE + struct.pack("<I", 17) + b"paddlewheel crc32" + pickle.POP
ENDING = struct.Struct("<cI2s")
PLAIN_KINDS = "biufcSU"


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

    def __init__(self, file: _Summing, protocol: int, replace: Callable[[Any], Any]) -> None:
        super().__init__(file, protocol)
        self._replace = replace

    def save(self, obj: Any, save_persistent_id: bool = True) -> None:
        obj = self._replace(obj)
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
            self.write(b"cnumpy.core.multiarray\n_reconstruct\n")
            self.save((np.ndarray, (0,), b"b"))
            self.write(pickle.REDUCE)
            self.memoize(obj)
            self.write(pickle.MARK)
            for item in (1, obj.shape, obj.dtype, False):
                self.save(item)
            self._save_elements(np.ascontiguousarray(obj).reshape(-1).view(np.uint8).data)
            self.write(pickle.TUPLE + pickle.BUILD)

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


def dump(obj: Any, file: IO[bytes], protocol: int = 4, replace: Callable[[Any], Any] = lambda item: item) -> None:
    """`replace` is asked for what to store in place of each object."""
    check_protocol(protocol)
    summing = _Summing(file)
    summing.write(pickle.PROTO + bytes([protocol]) + MARK)
    _Pickler(summing, protocol, replace).save(obj)
    file.write(ending(summing.checksum))
