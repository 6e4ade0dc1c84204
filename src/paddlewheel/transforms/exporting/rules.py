"""How a rule is declared, and the steps that rules are written with."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType
from paddlewheel.dispatch.beside import constant
from paddlewheel.ir import Variable
from paddlewheel.schema import Op, registry
from paddlewheel.transforms.exporting.targets import FLUID, MODERN, PIR, Target

Function = TypeVar("Function", bound=Callable[..., Any])
Size = int | Variable
Ints = tuple[int, ...]


class _Ops:
    """Every op, under its name."""

    @functools.cached_property
    def _by_name(self) -> dict[str, Op]:
        return {op.name: op for op in reversed(registry.all_types().values())}

    def __getattr__(self, name: str) -> Any:
        return self._by_name[name]


ops = _Ops()


class Rule(NamedTuple):
    function: Callable[..., Any]
    only: Target
    always: Target
    computed: bool


RULES: dict[Op, list[Rule]] = collections.defaultdict(list)


def rule(
    *replaced: Op, only: Target = FLUID | MODERN | PIR, always: Target | None = None, computed: bool = False
) -> Callable[[Function], Function]:
    """Export these ops as the decorated function computes them, for a target that lacks them.

    It takes the inputs and whichever attributes it names, and gives the results, or None to leave the op as it is.

    only: the targets that it serves.
    always: those for which it is tried although they have the op.
    computed: it also takes attributes that are variables.
    """

    def register(function: Function) -> Function:
        for op in replaced:
            RULES[op].append(Rule(function, only, always or Target(0), computed))
        return function

    return register


def cast(x: Variable, dtype: DType) -> Variable:
    return x if x.dtype is dtype else ops.cast(x, dtype=dtype, source=x.dtype)  # type: ignore[no-any-return]


def widest(x: Variable) -> Variable:
    return cast(x, dtypes.complex128 if x.dtype.is_complex else dtypes.float64)


def _with_numbers(op: Op) -> Callable[[Any, Any], Any]:
    def call(x: Any, y: Any) -> Any:
        like = x if isinstance(x, Variable) else y
        return op(*(each if isinstance(each, Variable) else constant(like, each) for each in (x, y)))  # type: ignore[operator]

    return call


# Either operand of these may be a number.
add, sub, mul, div = map(_with_numbers, (ops.add, ops.subtract, ops.multiply, ops.divide))
eq, ne, lt, le = map(_with_numbers, (ops.equal, ops.not_equal, ops.less_than, ops.less_equal))
least, most, mod, floor_div = map(_with_numbers, (ops.minimum, ops.maximum, ops.remainder, ops.floor_divide))


def plus(x: Variable, y: Variable | None) -> Any:
    return x if y is None else add(x, y)


def where(condition: Variable, x: Any, y: Any) -> Any:
    """Each of `x` and `y` is a number or has the shape of the condition."""
    like = x if isinstance(x, Variable) else y
    x, y = (each if isinstance(each, Variable) else ops.full_like(like, value=each) for each in (x, y))
    return ops.where(condition, x, y)


def is_zero(x: Variable) -> Any:
    """Before 3.0, `equal` takes floats under 1e-8 for zero."""
    return ops.logical_not(cast(x, dtypes.bool_))


def together(x: Variable, y: Variable) -> tuple[Any, Any]:
    """Both with the shape that they broadcast to."""
    if x.spec.shape == y.spec.shape and x.spec.numel >= 0:
        return x, y
    return mul(x, ops.full_like(y, value=1, dtype=x.dtype)), mul(y, ops.full_like(x, value=1, dtype=y.dtype))


def items(sizes: Any) -> list[Any] | None:
    """An attribute with sizes as a list, also if it is one variable. None if their number is open."""
    if not isinstance(sizes, Variable):
        return list(sizes)
    return None if sizes.spec.numel < 0 else [part(sizes, 0, at, at + 1) for at in range(sizes.spec.numel)]


def aligned(x: Variable, y: Variable, axis: int) -> tuple[Any, Any]:
    """The operands of an op whose shorter one starts at `axis`, ready for plain broadcasting."""
    room = abs(x.ndim - y.ndim) - axis
    if axis == -1 or room <= 0:
        return x, y
    ends = range(-room, 0)
    return (x, unsqueezed(y, *ends)) if x.ndim > y.ndim else (unsqueezed(x, *ends), y)


def part(x: Variable, axis: int, start: Size, end: Size) -> Any:
    return ops.slice(x, axes=[axis % x.ndim], starts=[start], ends=[end], infer_flags=[1])


def size(x: Variable, axis: int) -> Any:
    """A number if it is known, and else an int32 variable of one element."""
    axis %= x.ndim
    return int(x.spec.shape[axis]) if x.spec.shape[axis] >= 0 else part(ops.shape(x), 0, axis, axis + 1)


def sizes(x: Variable, axes: Sequence[int] | None = None) -> list[Any]:
    return [size(x, axis) for axis in (range(x.ndim) if axes is None else axes)]


def product(factors: Sequence[Size]) -> Any:
    return functools.reduce(lambda a, b: a * b if type(a) is type(b) is int else mul(a, b), factors, 1)


def number(value: Any, dtype: DType) -> Any:
    """A size or a number as a variable of one element."""
    return cast(value, dtype) if isinstance(value, Variable) else ops.full(shape=[1], value=value, dtype=dtype)


def counting(count: Size) -> Any:
    """0, 1 and so on, as int64."""
    found = ops.range_(*(number(each, dtypes.int64) for each in (0, count, 1)))
    found.set_shape([-1 if isinstance(count, Variable) else count])
    return found


def reshaped(x: Variable, shape: Sequence[Size]) -> Any:
    return ops.reshape(x, shape=[each if isinstance(each, Variable) else int(each) for each in shape])


def flat(x: Variable) -> Any:
    return x if x.ndim == 1 else reshaped(x, [-1])


def unsqueezed(x: Variable, *axes: int) -> Any:
    return ops.unsqueeze(x, axes=sorted(axis % (x.ndim + len(axes)) for axis in axes)) if axes else x


def squeezed(x: Variable, axis: int) -> Any:
    return ops.squeeze(x, axes=[axis % x.ndim])


def to_end(x: Variable, axes: Sequence[int]) -> Any:
    last = [axis % x.ndim for axis in axes]
    perm = [*(axis for axis in range(x.ndim) if axis not in last), *last]
    return x if perm == sorted(perm) else ops.transpose(x, perm=perm)


def looked_up(table: Variable, index: Variable) -> Any:
    """The elements of a vector, in the shape of `index`."""
    return ops.gather_nd(table, unsqueezed(index, -1))
