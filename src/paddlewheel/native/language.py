"""The language of kernels: Python that writes LLVM IR as it runs.

Python's own loops and conditions run while the kernel is written, so they unroll and specialize. `loop`, `when` and
their kin run in the kernel. Only numbers can enter the code, and arithmetic is never contracted or reordered.
"""

from __future__ import annotations

import contextlib
import contextvars
import ctypes
import itertools
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Self, TypeVar

from paddlewheel.native import target


class _Function:
    def __init__(self) -> None:
        self.serial = itertools.count()
        self.entry: list[str] = []
        self.body: list[str] = []
        self.declared: dict[str, None] = {}


_function: contextvars.ContextVar[_Function] = contextvars.ContextVar("function")


def source(body: Callable[..., Int | None], arity: int) -> str:
    """The IR of a function `kernel`, which takes and returns 64-bit integers."""
    function = _Function()
    token = _function.set(function)
    try:
        result = body(*(Int(f"%argument{index}") for index in range(arity)))
        _do(f"ret {Int.of(0 if result is None else result)}")
    finally:
        _function.reset(token)
    parameters = ", ".join(f"i64 %argument{index}" for index in range(arity))
    lanes = target.CURRENT.lanes
    header = f'define i64 @kernel({parameters}) nounwind "no-builtins" "min-legal-vector-width"="{32 * lanes}" {{'
    text = "\n".join([*function.declared, header, *function.entry, *function.body, "}"])
    return text.replace("$", str(lanes))  # `$` is the number of lanes.


def _do(instruction: str) -> None:
    _function.get().body.append(instruction)


def _emit(instruction: str) -> str:
    function = _function.get()
    name = f"%v{next(function.serial)}"
    function.body.append(f"{name} = {instruction}")
    return name


def _reserve(type_: str) -> str:
    function = _function.get()
    name = f"%v{next(function.serial)}"
    function.entry.append(f"{name} = alloca {type_}, align 64")
    return name


def _intrinsic(returns: str, name: str, *arguments: Expr | tuple[str, str]) -> str:
    pairs = [each if isinstance(each, tuple) else (each.type, each.name) for each in arguments]
    _function.get().declared[f"declare {returns} @llvm.{name}({', '.join(type_ for type_, _ in pairs)})"] = None
    text = f"call {returns} @llvm.{name}({', '.join(map(' '.join, pairs))})"
    if returns != "void":
        return _emit(text)
    _do(text)
    return ""


class Expr:
    """A value in a kernel. It never changes, unless `variable` made it."""

    type: ClassVar[str]

    def __init__(self, name: str, is_variable: bool = False) -> None:
        self._name, self._is_variable = name, is_variable

    @classmethod
    def of(cls, value: Any) -> Self:
        if type(value) is not cls:
            raise TypeError(f"Expected {cls.__name__}, but got {type(value).__name__}.")
        return value

    @property
    def name(self) -> str:
        return _emit(f"load {self.type}, ptr {self._name}") if self._is_variable else self._name

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("This value is known only when the kernel runs: use `when` or `where`.")

    def now(self) -> Self:
        """What a variable holds at this point."""
        return type(self)(self.name)

    def set(self, value: Any) -> Self:
        assert self._is_variable
        _do(f"store {self.of(value)}, ptr {self._name}")
        return self

    def _binary(self, instruction: str, other: Any) -> Self:
        return type(self)(_emit(f"{instruction} {self}, {self.of(other).name}"))

    def _compared(self, instruction: str, other: Any) -> str:
        return _emit(f"{instruction} {self}, {self.of(other).name}")

    def __iadd__(self, other: Any) -> Self:
        total: Self = self + other  # type: ignore[operator]
        return self.set(total) if self._is_variable else total


E = TypeVar("E", bound=Expr)


def variable(initial: E) -> E:
    """Changed by `set` and `+=`."""
    return type(initial)(_reserve(initial.type), is_variable=True).set(initial)


class _Truth(Expr):
    def __and__(self, other: Self) -> Self:
        return self._binary("and", other)

    def __or__(self, other: Self) -> Self:
        return self._binary("or", other)


class Bool(_Truth):
    type = "i1"


class Mask(_Truth):
    """A truth for each lane."""

    type = "<$ x i1>"

    @staticmethod
    def first(count: Int) -> Mask:
        """The first `count` lanes."""
        limit = _splat("i32", _emit(f"trunc {least(count, target.CURRENT.lanes)} to i32"))
        return Mask(_emit(f"icmp slt <$ x i32> {_lane_numbers('i32')}, {limit}"))

    def any(self) -> Bool:
        return Bool(_intrinsic("i1", "vector.reduce.or.v$i1", self))


def _splat(type_: str, name: str) -> str:
    first = _emit(f"insertelement <$ x {type_}> poison, {type_} {name}, i64 0")
    return _emit(f"shufflevector <$ x {type_}> {first}, <$ x {type_}> poison, <$ x i32> zeroinitializer")


def _lane_numbers(type_: str, numbers: Sequence[int] | None = None) -> str:
    return f"<{', '.join(f'{type_} {int(each)}' for each in numbers or range(target.CURRENT.lanes))}>"


class Int(Expr):
    """Division is for operands that are not negative."""

    type = "i64"

    @classmethod
    def of(cls, value: Any) -> Self:
        return cls(str(int(value))) if isinstance(value, int) else super().of(value)

    def __add__(self, other: Int | int) -> Int:
        return self._binary("add", other)

    def __sub__(self, other: Int | int) -> Int:
        return self._binary("sub", other)

    def __rsub__(self, other: int) -> Int:
        return Int.of(other) - self

    def __mul__(self, other: Int | int) -> Int:
        return self._binary("mul", other)

    __radd__, __rmul__ = __add__, __mul__

    def __floordiv__(self, other: Int | int) -> Int:
        return self._binary("udiv", other)

    def __mod__(self, other: Int | int) -> Int:
        return self._binary("urem", other)

    def __and__(self, other: Int | int) -> Int:
        return self._binary("and", other)

    def __lt__(self, other: Int | int) -> Bool:
        return Bool(self._compared("icmp slt", other))

    def __le__(self, other: Int | int) -> Bool:
        return Bool(self._compared("icmp sle", other))

    def __gt__(self, other: Int | int) -> Bool:
        return Bool(self._compared("icmp sgt", other))

    def __ge__(self, other: Int | int) -> Bool:
        return Bool(self._compared("icmp sge", other))

    def equals(self, other: Int | int) -> Bool:
        return Bool(self._compared("icmp eq", other))

    def indexes(self, size: Int | int) -> Bool:
        """`0 <= self < size`."""
        return Bool(self._compared("icmp ult", size))

    def __call__(self, *arguments: Int | Pointer | int) -> Int:
        """Call the function at this address."""
        words = (each.address if isinstance(each, Pointer) else Int.of(each) for each in arguments)
        return Int(_emit(f"call i64 {Words.at(self).name}({', '.join(map(str, words))})"))


def least(first: Int, second: Int | int) -> Int:
    return where(first < second, first, second)


def most(first: Int, second: Int | int) -> Int:
    return where(first > second, first, second)


class Vector(Expr):
    """A float32 in each lane. A comparison with NaN is false."""

    type = "<$ x float>"

    @classmethod
    def of(cls, value: Any) -> Self:
        """A number is put in each lane."""
        if isinstance(value, Int):
            return cls(_splat("float", _emit(f"sitofp {value} to float")))
        if isinstance(value, int | float):
            return cls(f"splat (float 0x{struct.pack('>d', ctypes.c_float(value).value).hex()})")
        return super().of(value)

    def __add__(self, other: Lanes) -> Vector:
        return self._binary("fadd", other)

    def __sub__(self, other: Lanes) -> Vector:
        return self._binary("fsub", other)

    def __mul__(self, other: Lanes) -> Vector:
        return self._binary("fmul", other)

    def __truediv__(self, other: Lanes) -> Vector:
        return self._binary("fdiv", other)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: float) -> Vector:
        return Vector.of(other) - self

    def __rtruediv__(self, other: float) -> Vector:
        return Vector.of(other) / self

    def __neg__(self) -> Vector:
        return Vector(_emit(f"fneg {self}"))

    def __lt__(self, other: Lanes) -> Mask:
        return Mask(self._compared("fcmp olt", other))

    def __le__(self, other: Lanes) -> Mask:
        return Mask(self._compared("fcmp ole", other))

    def __gt__(self, other: Lanes) -> Mask:
        return Mask(self._compared("fcmp ogt", other))

    def __ge__(self, other: Lanes) -> Mask:
        return Mask(self._compared("fcmp oge", other))

    def is_nan(self) -> Mask:
        return Mask(self._compared("fcmp uno", 0.0))

    def _by(self, intrinsic: str, *others: Lanes) -> Vector:
        return Vector(_intrinsic(self.type, f"{intrinsic}.v$f32", self, *map(Vector.of, others)))

    def __abs__(self) -> Vector:
        return self._by("fabs")

    def sqrt(self) -> Vector:
        return self._by("sqrt")

    def round(self) -> Vector:
        return self._by("roundeven")

    def with_sign_of(self, other: Vector) -> Vector:
        return self._by("copysign", other)

    def ldexp(self, power: Vector) -> Vector:
        """`self * 2**power`, for whole powers within 250 of zero."""
        if target.CURRENT is target.AVX512:
            rest = self, ("i16", "-1"), ("i32", "4")  # All lanes, in the usual rounding.
            return Vector(_intrinsic(self.type, "x86.avx512.mask.scalef.ps.512", self, power, *rest))
        whole = _emit(f"freeze <$ x i32> {_emit(f'fptosi {power} to <$ x i32>')}")
        half, result = _emit(f"ashr <$ x i32> {whole}, splat (i32 1)"), self
        for part in (half, _emit(f"sub <$ x i32> {whole}, {half}")):
            bits = _emit(f"shl <$ x i32> {_emit(f'add <$ x i32> {part}, splat (i32 127)')}, splat (i32 23)")
            result = result * Vector(_emit(f"bitcast <$ x i32> {bits} to {self.type}"))
        return result

    def shuffled(self, other: Vector, picks: Sequence[int]) -> Vector:
        """`picks` number the lanes of this vector and then those of `other`."""
        return Vector(_emit(f"shufflevector {self}, {other}, <$ x i32> {_lane_numbers('i32', picks)}"))


Lanes = Vector | float


def fma(factor: Vector, other: Lanes, addend: Lanes) -> Vector:
    """`factor * other + addend`, rounded once."""
    return factor._by("fma", other, addend)


def where(condition: Bool | Mask, yes: E, no: Any) -> E:
    return type(yes)(_emit(f"select {condition}, {yes}, {yes.of(no)}"))


class Pointer(Expr):
    """Sums count elements."""

    type = "ptr"
    element: ClassVar[str]

    @classmethod
    def at(cls, address: Int) -> Self:
        return cls(_emit(f"inttoptr {address} to ptr"))

    @classmethod
    def local(cls, count: int) -> Self:
        """Memory on the stack."""
        return cls(_reserve(f"[{int(count)} x {cls.element}]"))

    @property
    def address(self) -> Int:
        return Int(_emit(f"ptrtoint {self} to i64"))

    def __add__(self, count: Int | int) -> Self:
        return type(self)(_emit(f"getelementptr {self.element}, {self}, {Int.of(count)}"))


class Words(Pointer):
    element = "i64"

    def __getitem__(self, index: Int | int) -> Int:
        return Int(_emit(f"load i64, {self + index}"))

    def __setitem__(self, index: Int | int, value: Int | Pointer | int) -> None:
        _do(f"store {value.address if isinstance(value, Pointer) else Int.of(value)}, {self + index}")

    def atomic_load(self) -> Int:
        return Int(_emit(f"load atomic i64, {self} acquire, align 8"))

    def atomic_add(self, count: Int | int) -> Int:
        """Returns the value before."""
        return Int(_emit(f"atomicrmw add {self}, {Int.of(count)} acq_rel"))


_ALIGNMENT = ("i32", "4")


class Floats(Pointer):
    """Lanes outside a mask are not touched, and read as zero."""

    element = "float"

    def load(self, mask: Mask | None = None) -> Vector:
        if mask is None:
            return Vector(_emit(f"load {Vector.type}, {self}, align 4"))
        return Vector(_intrinsic(Vector.type, "masked.load.v$f32.p0", self, _ALIGNMENT, mask, Vector.of(0.0)))

    def store(self, value: Lanes, mask: Mask | None = None) -> None:
        if mask is None:
            _do(f"store {Vector.of(value)}, {self}, align 4")
        else:
            _intrinsic("void", "masked.store.v$f32.p0", Vector.of(value), self, _ALIGNMENT, mask)

    def gather(self, stride: Int, mask: Mask | None = None) -> Vector:
        steps = _emit(f"mul <$ x i64> {_lane_numbers('i64')}, {_splat('i64', stride.name)}")
        places = ("<$ x ptr>", _emit(f"getelementptr float, {self}, <$ x i64> {steps}"))
        chosen = Mask("splat (i1 true)") if mask is None else mask
        return Vector(_intrinsic(Vector.type, "masked.gather.v$f32.v$p0", places, _ALIGNMENT, chosen, Vector.of(0.0)))

    def broadcast(self) -> Vector:
        """The first float, in each lane."""
        return Vector(_splat("float", _emit(f"load float, {self}")))

    def store_one(self, value: Vector) -> None:
        _do(f"store float {_emit(f'extractelement {value}, i64 0')}, {self}")

    def prefetch(self) -> None:
        """Into the second-level cache. Any address will do."""
        _intrinsic("void", "prefetch.p0", self, ("i32", "0"), ("i32", "2"), ("i32", "1"))


def pause() -> None:
    _intrinsic("void", "x86.sse2.pause")


def cycles() -> Int:
    return Int(_intrinsic("i64", "readcyclecounter"))


def _labels(count: int) -> list[str]:
    return [f"b{next(_function.get().serial)}" for _ in range(count)]


@contextlib.contextmanager
def when(condition: Bool) -> Iterator[None]:
    yes, end = _labels(2)
    _do(f"br {condition}, label %{yes}, label %{end}\n{yes}:")
    yield
    _do(f"br label %{end}\n{end}:")


def either(condition: Bool) -> Iterator[bool]:
    """Write the body of this `for` twice: with True for where the condition holds, and with False for elsewhere."""
    yes, no, end = _labels(3)
    _do(f"br {condition}, label %{yes}, label %{no}\n{yes}:")
    yield True
    _do(f"br label %{end}\n{no}:")
    yield False
    _do(f"br label %{end}\n{end}:")


@contextlib.contextmanager
def as_long_as(condition: Callable[[], Bool]) -> Iterator[None]:
    test, body, end = _labels(3)
    _do(f"br label %{test}\n{test}:")
    _do(f"br {condition()}, label %{body}, label %{end}\n{body}:")
    yield
    _do(f"br label %{test}\n{end}:")


def loop(start: Int | int, stop: Int | int, step: Int | int = 1) -> Iterator[Int]:
    """Like `range`, with a positive step."""
    index, last = variable(Int.of(start)), Int.of(stop).now()
    with as_long_as(lambda: index < last):
        yield index.now()
        index += step


def lanes(count: Int, *, brief: bool = False) -> Iterator[tuple[Int, Mask | None]]:
    """Go through `count` floats a vector at a time, with each one's offset and mask.

    The body is written twice, so that whole vectors need no mask. With `brief` it is written once where masks are free.
    """
    width = target.CURRENT.lanes
    if brief and target.CURRENT is target.AVX512:
        for offset in loop(0, count, width):
            yield offset, Mask.first(count - offset)
        return
    whole = count & -width
    for offset in loop(0, whole, width):
        yield offset, None
    with when(whole < count):
        yield whole, Mask.first(count - whole)
