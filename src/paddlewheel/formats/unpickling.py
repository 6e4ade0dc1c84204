"""Reading pickles without running anything that they name.

A file may call only the functions in `_SAFE`, most of them stand-ins that check their arguments, and those that the
caller allows. NumPy is given nothing that has not been checked.
"""

from __future__ import annotations

import argparse
import collections
import math
import os
import pickle
import pkgutil
import re
import struct
import zlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from paddlewheel.core import dtypes
from paddlewheel.core.errors import EnforceNotMet
from paddlewheel.formats.pickling import ENDING, MARK, ending
from paddlewheel.formats.source import CHECKSUM_FAILED, MAX_NESTING, PICKLE, BadFile, Malformed, Source, checked_shape

ALLOW_VARIABLE = "PADDLEWHEEL_ALLOW_CLASSES"
_LARGE = 1 << 20
NAME_TABLE, SLICE_TABLE = "StructuredToParameterName@@", "UnpackBigParamInfor@@"


class Refused(BadFile, pickle.UnpicklingError):
    """A pickle asks for code to be run."""


class StandIn:
    """Takes the place of a class. `build` makes the real value from the state that the pickle gives the instance."""

    build: Callable[[Any], Any]

    @staticmethod
    def using(build: Callable[[Any], Any]) -> type[StandIn]:
        return type("StandIn", (StandIn,), {"build": staticmethod(build)})


def _as_bytes(data: Any) -> bytes:
    if not isinstance(data, bytes | str):  # Python 2 wrote strings.
        raise Malformed(f"expected bytes, but found a {type(data).__name__}")
    return data.encode("latin1") if isinstance(data, str) else data


def _plain_dtype(code: Any, align: Any = False, copy: Any = True) -> np.dtype[Any]:
    if not isinstance(code, str) or not re.fullmatch(r"[biufcSU]\d{1,8}", code):
        raise Malformed(
            f"it holds an array of the type {str(code)[:20]!r}, and only numbers and strings are safe. "
            "If you trust the file, allow numpy.dtype"
        )
    return np.dtype(code, copy=True)


def _reconstruct(kind: Any, shape: Any, code: Any) -> np.ndarray[Any, Any]:
    return np.empty(0, "b")


def _checked_bytes(data: Any, dtype: Any, shape: tuple[int, ...]) -> bytes:
    data = _as_bytes(data)
    if not isinstance(dtype, np.dtype) or dtype.hasobject or len(data) != math.prod(shape) * dtype.itemsize:
        raise Malformed(f"an array of the shape {list(shape)} has {len(data)} bytes, which do not fit its type")
    if not dtype.itemsize and shape:
        raise Malformed("an array has elements of no size")
    return data


def _from_buffer(data: Any, dtype: Any, shape: Any, order: Any, axis_order: Any = None) -> np.ndarray[Any, Any]:
    data = _checked_bytes(bytes(data) if isinstance(data, bytearray) else data, dtype, checked_shape(shape))
    array = np.frombuffer(bytearray(data), dtype).reshape(shape, order="F" if order == "F" else "C")
    return array if axis_order is None else array.transpose(axis_order)


def _scalar(dtype: Any, data: Any) -> Any:
    data = _checked_bytes(data, dtype, ())
    return np.frombuffer(data, dtype)[0] if data else dtype.type()


def _encode(text: Any, encoding: Any) -> bytes:
    if encoding not in ("latin1", "latin-1"):
        raise Malformed("it holds bytes in another encoding than latin1")
    return _as_bytes(text)


def _nested_tensor(text: Any, names: Any) -> Any:
    """Paddle stores a scope's tensor as `eval("data", {"data": array})`."""
    if not isinstance(text, str) or text != "data" or type(names) is not dict:
        raise Malformed("it asks for Python source to be evaluated, which is never done")
    return names["data"]


def _never_called() -> None:
    raise Malformed("it calls numpy.ndarray")


def _of_items(kind: Any) -> Callable[..., Any]:
    def make(items: Any = ()) -> Any:
        if type(items) not in (list, tuple):
            raise Malformed(f"it makes a {kind.__name__} of a {type(items).__name__}")
        return kind(items)

    return make


_BUILTINS: dict[str, Any] = {
    **{kind.__name__: kind for kind in (complex, slice, float, int, bool, dict, list)},
    **{kind.__name__: _of_items(kind) for kind in (tuple, set, frozenset)},
    "long": int,
    "bytes": lambda data=b"": _as_bytes(data),
    "bytearray": lambda data=b"", encoding=None: bytearray(_as_bytes(data)),
    "eval": _nested_tensor,
}
_SAFE: dict[str, Any] = {
    **{f"{module}.{name}": value for module in ("builtins", "__builtin__") for name, value in _BUILTINS.items()},
    **{
        f"numpy.{core}.{name}": value
        for core in ("core", "_core")
        for name, value in {
            "multiarray._reconstruct": _reconstruct,
            "multiarray.scalar": _scalar,
            "numeric._frombuffer": _from_buffer,
        }.items()
    },
    "numpy.ndarray": _never_called,
    "numpy.dtype": _plain_dtype,
    "_codecs.encode": _encode,
    "collections.OrderedDict": collections.OrderedDict,
    "collections.defaultdict": collections.defaultdict,
    "argparse.Namespace": argparse.Namespace,
    "paddlewheel.core.dtypes.as_dtype": dtypes.as_dtype,
}
_FAILURES = (pickle.UnpicklingError, EOFError, ValueError, TypeError, LookupError, AttributeError, ArithmeticError,
             struct.error, RecursionError, AssertionError)  # fmt: skip


class _Summing:
    def __init__(self, source: Source, summing: bool) -> None:
        self._source, self._summing, self.checksum = source, summing, 0

    def _seen(self, data: Any) -> Any:
        if self._summing:
            self.checksum = zlib.crc32(data, self.checksum)
        return data

    def read(self, size: int) -> bytes:
        return self._seen(self._source.read(size))

    def readline(self) -> bytes:
        return self._seen(self._source.readline())

    def read_array(self, size: int) -> np.ndarray[Any, Any]:
        """NumPy asks for huge pages, and each piece is summed while it is still in the cache."""
        self._source.require(size)
        array = np.empty(size, np.uint8)
        for start in range(0, size, _LARGE):
            self._source.read_into(piece := array[start : start + _LARGE])
            self._seen(piece)
        return array


class _Unpickler(pickle._Unpickler):
    """The Python unpickler, since the one in C allocates whatever a length asks for and cannot vet `BUILD`."""

    dispatch = dict(pickle._Unpickler.dispatch)
    stack: list[Any]
    metastack: list[list[Any]]
    _unframer: Any
    read: Callable[[int], bytes]

    def __init__(self, file: _Summing, source: Source, known: Mapping[str, Any], trusted: Mapping[str, Any]) -> None:
        super().__init__(file, encoding="latin1")
        self._file, self._source, self._known, self._trusted = file, source, known, trusted
        self._tuples: dict[int, tuple[Any, int, int]] = {}
        self._built: dict[int, Any] = {}
        self._replaced: dict[int, tuple[Any, Any]] = {}
        self._elements: Any = None  # The large buffer that the next `BUILD` is to make an array of.

    def find_class(self, module: str, name: str) -> Any:
        dotted = f"{module}.{name}"
        if dotted in self._trusted:
            return self._trusted[dotted] or pkgutil.resolve_name(f"{module}:{name}")
        if dotted in self._known:
            return self._known[dotted]
        if not all(part.isidentifier() for part in dotted.split(".")):
            raise Malformed("it is damaged: it names a class that cannot exist")
        raise Refused(
            f"{self._source.name} asks for {dotted} to be called, and loading never runs code from a file.",
            hint=f"If you trust the file, pass allow=[{dotted!r}] to paddle.load, or set {ALLOW_VARIABLE}={dotted}.",
        )

    def _load_build(self) -> None:
        instance, state = self.stack[-2:]
        if isinstance(instance, np.ndarray | np.dtype):
            if id(instance) in self._built:
                raise Malformed("an array or its type is filled twice")
            self._built[id(instance)] = instance
        if isinstance(instance, StandIn):
            self._replace(instance, instance.build(state))
            return
        if self._elements is not None:
            (_, shape, dtype, fortran, data), elements, self._elements = state, self._elements, None
            if data is not elements or not isinstance(dtype, np.dtype):
                raise Malformed("an array's elements are out of place")
            self._built[id(dtype)] = dtype
            self._replace(instance, data.view(dtype).reshape(checked_shape(shape), order="F" if fortran else "C"))
            return
        if isinstance(instance, np.ndarray | np.dtype) and "numpy.dtype" not in self._trusted:
            if isinstance(instance, np.dtype):
                self.stack[-1] = instance.newbyteorder(">" if state[1] == ">" else "<").__reduce__()[2]
            elif instance.size or instance.base is not None:
                raise Malformed("an array is filled twice")
            else:
                _, shape, dtype, fortran, data = state
                self._built[id(dtype)] = dtype
                self.stack[-1] = 1, shape, dtype, fortran is True, _checked_bytes(data, dtype, checked_shape(shape))
        elif callable(instance) and hasattr(instance, "__qualname__"):
            raise Malformed("it tries to change a class or function")
        elif isinstance(instance, dtypes.DType):
            raise Malformed("it tries to change an element type")
        pickle._Unpickler.dispatch[pickle.BUILD[0]](self)  # type: ignore[arg-type]

    def _replace(self, placeholder: Any, value: Any) -> None:
        self.stack[-2:] = [value]
        self._replaced[id(placeholder)] = placeholder, value

    def _load_bytes(self, width: int) -> None:
        size, frame = int.from_bytes(self.read(width), "little"), self._unframer.current_frame
        below = self.metastack[-1][-1:] if self.metastack and len(self.stack) == 4 else []
        fills_array = below and type(below[0]) is np.ndarray and not below[0].size and id(below[0]) not in self._built
        unframed = frame is None or frame.tell() == len(frame.getbuffer())
        if size >= _LARGE and fills_array and unframed and isinstance(self.stack[2], np.dtype):
            self._elements = self._file.read_array(size)
            self.stack.append(self._elements)
        else:
            self.stack.append(self.read(size))

    def _load_bytearray(self) -> None:
        self.stack.append(bytearray(self.read(int.from_bytes(self.read(8), "little"))))

    def _after_get(self) -> None:
        if id(self.stack[-1]) in self._replaced:
            self.stack[-1] = self._replaced[id(self.stack[-1])][1]

    def _after_tuple(self) -> None:
        """Hashing a tuple recurses in C, once for each way to reach each part of it."""
        made = self.stack[-1]
        if type(made) is not tuple:
            return
        inner = [self._tuples.get(id(item), (item, 1, len(item))) for item in made if type(item) is tuple]
        if inner:
            depth, size = 1 + max(each[1] for each in inner), len(made) + sum(each[2] for each in inner)
            if depth > MAX_NESTING or size > 1000 * self._source.end:
                raise Malformed(f"its tuples are nested more than {MAX_NESTING} deep, or repeat without measure")
            self._tuples[id(made)] = made, depth, size


def _follow(codes: Iterable[bytes], after: Callable[[Any], None]) -> None:
    for code in codes:

        def load(self: Any, first: Any = _Unpickler.dispatch[code[0]]) -> None:
            first(self)
            after(self)

        _Unpickler.dispatch[code[0]] = load


_Unpickler.dispatch[pickle.BUILD[0]] = _Unpickler._load_build  # type: ignore[assignment]
_Unpickler.dispatch[pickle.BYTEARRAY8[0]] = _Unpickler._load_bytearray  # type: ignore[assignment]
_Unpickler.dispatch[pickle.BINBYTES[0]] = lambda self: self._load_bytes(4)  # type: ignore[attr-defined]
_Unpickler.dispatch[pickle.BINBYTES8[0]] = lambda self: self._load_bytes(8)  # type: ignore[attr-defined]
_follow([pickle.GET, pickle.BINGET, pickle.LONG_BINGET], _Unpickler._after_get)
_follow([pickle.TUPLE, pickle.TUPLE1, pickle.TUPLE2, pickle.TUPLE3, pickle.REDUCE], _Unpickler._after_tuple)


def load(source: Source, allow: Iterable[Any] = (), known: Mapping[str, Any] | None = None) -> Any:
    """The next object. `allow` has classes and functions, or their dotted names, that the user trusts the file with.

    `known` has further safe classes and stand-ins by dotted name.
    """
    trusted: dict[str, Any] = dict.fromkeys(os.environ.get(ALLOW_VARIABLE, "").replace(",", " ").split())
    for each in allow:
        trusted.update({each: None} if isinstance(each, str) else {f"{each.__module__}.{each.__qualname__}": each})
    sealed = source.head[2:].startswith(MARK)
    file = _Summing(source, sealed)
    with source.parsing(PICKLE):
        try:
            value = _Unpickler(file, source, {**_SAFE, **(known or {})}, trusted).load()
        except Refused:
            raise
        except (*_FAILURES, EnforceNotMet) as error:
            problem = f"{type(error).__name__}: {str(error)[:200]}"
            raise Malformed(f"it is damaged near byte {source.position} ({problem})") from None
        if sealed:
            source.seek(source.position - ENDING.size)
            last = source.read(ENDING.size)
            stated = ENDING.unpack(last)[1]
            if last != ending(stated) or zlib.crc32(last, stated) != file.checksum:
                raise Malformed(CHECKSUM_FAILED)
        return _join_slices(value) if isinstance(value, dict) and SLICE_TABLE in value else value


def _join_slices(state: dict[Any, Any]) -> dict[Any, Any]:
    """At protocols 2 and 3, Paddle cuts arrays of over 1 GB into pieces."""
    try:
        for key, entry in state.pop(SLICE_TABLE).items():
            state[key] = np.concatenate([state.pop(piece) for piece in entry["slices"]]).reshape(entry["OriginShape"])
    except _FAILURES:
        raise Malformed("the pieces of a large array do not fit together") from None
    return state
