"""Reading pickles without running anything that they name.

A file may call only what `safe_classes` lists, and what the caller allows.
"""

from __future__ import annotations

import pickle
import pkgutil
import struct
import zlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from paddlewheel.core import dtypes, moved
from paddlewheel.core.errors import EnforceNotMet
from paddlewheel.formats.pickling import ENDING, MARK, ending
from paddlewheel.formats.safe_classes import ALLOW_VARIABLE, SAFE, allowed_by_environment, checked_bytes
from paddlewheel.formats.source import CHECKSUM_FAILED, MAX_NESTING, PICKLE, BadFile, Malformed, Source, checked_shape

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


def _lasting(dotted: str) -> str:
    module, dot, name = dotted.rpartition(".")
    return moved.first_path(module) + dot + name


class _Unpickler(pickle._Unpickler):
    """The Python unpickler, since the one in C allocates whatever a length asks for and cannot vet `BUILD`."""

    dispatch = dict(pickle._Unpickler.dispatch)
    stack: list[Any]
    metastack: list[list[Any]]
    _unframer: Any
    read: Callable[[int], bytes]

    def __init__(self, file: _Summing, source: Source, known: Mapping[str, Any], trusted: Mapping[str, Any]) -> None:
        super().__init__(file, encoding="latin1")
        self._file, self._source, self._known = file, source, known
        self._trusted = {_lasting(dotted): value for dotted, value in trusted.items()}
        self._tuples: dict[int, tuple[Any, int, int]] = {}
        self._built: dict[int, Any] = {}
        self._replaced: dict[int, tuple[Any, Any]] = {}
        self._checks: dict[int, Callable[..., Any]] = {}  # What is called in place of a class that the file named.
        self._elements: Any = None  # The large buffer that the next `BUILD` is to make an array of.

    def find_class(self, module: str, name: str) -> Any:
        dotted = f"{module}.{name}"
        if (lasting := _lasting(dotted)) in self._trusted:
            return self._trusted[lasting] or pkgutil.resolve_name(f"{module}:{name}")
        if dotted in self._known:
            return self._known[dotted]
        if dotted in SAFE:
            value, check = SAFE[dotted]
            if check is not None:
                self._checks[id(value)] = check
            return value
        if not all(part.isidentifier() for part in dotted.split(".")):
            raise Malformed("it is damaged: it names a class that cannot exist")
        raise Refused(
            f"{self._source.name} asks for {dotted} to be called, and loading never runs code from a file.",
            hint=f"If you trust the file, pass allow=[{dotted!r}] to paddle.load, or set {ALLOW_VARIABLE}={dotted}.",
        )

    def _load_reduce(self) -> None:
        function, arguments = self.stack[-2:]
        if type(arguments) is not tuple:
            raise Malformed(f"the arguments of a call are a {type(arguments).__name__}")
        self.stack[-2:] = [self._checks.get(id(function), function)(*arguments)]

    def _load_new(self, with_keywords: bool) -> None:
        keywords = self.stack.pop() if with_keywords else {}
        kind, arguments = self.stack[-2:]
        if id(kind) in self._checks or type(arguments) is not tuple:
            raise Malformed("it makes an object in a way that Python does not write for its class")
        self.stack[-2:] = [kind.__new__(kind, *arguments, **keywords)]

    def _instantiate(self, kind: Any, arguments: list[Any]) -> None:
        super()._instantiate(self._checks.get(id(kind), kind), arguments)  # type: ignore[misc]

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
                self.stack[-1] = 1, shape, dtype, fortran is True, checked_bytes(data, dtype, checked_shape(shape))
        elif callable(instance) and hasattr(instance, "__qualname__"):
            raise Malformed("it tries to change a class or function")
        elif isinstance(instance, dtypes.DType):
            raise Malformed("it tries to change an element type")
        pickle._Unpickler.dispatch[pickle.BUILD[0]](self)  # type: ignore[arg-type]
        own = getattr(instance, "__dict__", {})
        if any(id(own.get(method)) in self._checks for method in ("append", "extend", "add", "__setstate__")):
            raise Malformed("it gives an object a class as a method, which would call that class unchecked")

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
_Unpickler.dispatch[pickle.REDUCE[0]] = _Unpickler._load_reduce  # type: ignore[assignment]
_Unpickler.dispatch[pickle.NEWOBJ[0]] = lambda self: self._load_new(False)  # type: ignore[attr-defined]
_Unpickler.dispatch[pickle.NEWOBJ_EX[0]] = lambda self: self._load_new(True)  # type: ignore[attr-defined]
_Unpickler.dispatch[pickle.BYTEARRAY8[0]] = _Unpickler._load_bytearray  # type: ignore[assignment]
_Unpickler.dispatch[pickle.BINBYTES[0]] = lambda self: self._load_bytes(4)  # type: ignore[attr-defined]
_Unpickler.dispatch[pickle.BINBYTES8[0]] = lambda self: self._load_bytes(8)  # type: ignore[attr-defined]
_follow([pickle.GET, pickle.BINGET, pickle.LONG_BINGET], _Unpickler._after_get)
_follow([pickle.TUPLE, pickle.TUPLE1, pickle.TUPLE2, pickle.TUPLE3, pickle.REDUCE], _Unpickler._after_tuple)


def load(source: Source, allow: Iterable[Any] = (), known: Mapping[str, Any] | None = None) -> Any:
    """The next object. `allow` has classes and functions, or their dotted names, that the user trusts the file with.

    `known` has further safe classes and stand-ins by dotted name.
    """
    trusted: dict[str, Any] = dict.fromkeys(allowed_by_environment())
    for each in allow:
        trusted.update({each: None} if isinstance(each, str) else {f"{each.__module__}.{each.__qualname__}": each})
    sealed = source.head[2:].startswith(MARK)
    file = _Summing(source, sealed)
    with source.parsing(PICKLE):
        try:
            value = _Unpickler(file, source, known or {}, trusted).load()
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
            pieces = [state.pop(piece).reshape(-1) for piece in entry["slices"]]
            state[key] = np.concatenate(pieces).reshape(checked_shape(entry["OriginShape"]))
    except _FAILURES:
        raise Malformed("the pieces of a large array do not fit together") from None
    return state
