"""Python's built-in functions and containers, where an argument is known only at run time."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from paddlewheel.capture import branches, lists, loops, session
from paddlewheel.capture.errors import CaptureError
from paddlewheel.capture.scalars import as_condition, as_number, as_tensor, is_number
from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import Kind
from paddlewheel.dispatch import mode
from paddlewheel.ir import ScriptVariable, Variable
from paddlewheel.ops.math import unary
from paddlewheel.values.tensor import Tensor


class Host:
    """What the API supplies, in `paddle.jit.dy2static.host`."""

    sequences: tuple[type, ...]
    shape_of: Callable[[Variable], Any]
    size_of: Callable[[Tensor], int]
    int_type: Callable[[], str]
    constant: Callable[..., Tensor]
    Print: Callable[..., Any]
    Assert: Callable[..., Any]
    PyLayer: type
    exported_py_layer: Callable[..., Any]


class Indexed:
    """A list or tuple, to be indexed by a tensor or while its length is unknown."""

    def __init__(self, items: Any) -> None:
        self.items = items

    def _is_plain(self, key: Any) -> bool:
        parts = (key.start, key.stop, key.step) if isinstance(key, slice) else (key,)
        return not any(isinstance(each, Variable) for each in parts) and not lists.is_dynamic(self.items)

    def __getitem__(self, key: Any) -> Any:
        if self._is_plain(key):
            return self.items[key]
        if not isinstance(key, slice):
            return lists.read(self.items, key)
        if key.step is not None:
            raise CaptureError("A list whose length or slice depends on a tensor cannot be sliced with a step.")
        count = lists.length(self.items)
        start, stop = (
            default if bound is None else as_tensor(lists.position(self.items, bound)).clip(0, count)
            for bound, default in ((key.start, 0), (key.stop, count))
        )
        return _picked(self.items, loops.counted_range(start, stop))

    def __setitem__(self, key: Any, value: Any) -> None:
        if self._is_plain(key):
            self.items[key] = value
            return
        array = lists.as_array(self.items, own=True)
        lists.write(array, lists.position(self.items, key), value)
        self.items[:] = [lists.Head(array)]

    def __delitem__(self, key: Any) -> None:
        if self._is_plain(key):
            del self.items[key]
        else:
            pop(self.items, key)


def pop(items: list[Any], index: Any = -1) -> Any:
    if not isinstance(index, Tensor) and (not lists.is_dynamic(items) or -len(items) < index < 0):
        return items.pop(index)
    place, taken = lists.position(items, index), lists.read(items, index)
    others = loops.Counted(lists.length(items) - 1, lambda turn: turn + as_tensor(turn >= place).astype("int64"))
    items[:] = _picked(items, others)
    return taken


def _picked(items: Any, places: loops.Counted) -> list[Any]:
    whole, kept = [lists.Head(lists.as_array(items))], list[Any]()
    for place in loops.iterate(places, lambda: True, kept, ()):
        kept.append(lists.read(whole, place))
    return kept


def _length(value: Any) -> Any:
    if isinstance(value, Variable) and value.type is Kind.LOD_TENSOR and value.ndim:
        return Host.shape_of(value)[0]
    return loops.counted(value).length if loops.has_unknown_length(value) else len(value)


def _range(*bounds: Any) -> Any:
    return loops.counted_range(*bounds) if any(isinstance(each, Tensor) for each in bounds) else range(*bounds)


def _enumerate(iterable: Any, start: Any = 0) -> Any:
    if not loops.has_unknown_length(iterable):
        return enumerate(iterable, start)
    items = loops.counted(iterable)
    return loops.Counted(items.length, lambda index: (index + start, items.item(index)))


def _zip(*iterables: Any, strict: bool = False) -> Any:
    if not any(map(loops.has_unknown_length, iterables)):
        return zip(*iterables, strict=strict)
    columns = [loops.counted(each) for each in iterables]
    shortest = _extreme(min, operator.lt)([each.length for each in columns])
    return loops.Counted(shortest, lambda index: tuple(each.item(index) for each in columns))


def _reversed(sequence: Any) -> Any:
    if not loops.has_unknown_length(sequence):
        return reversed(sequence)
    items = loops.counted(sequence)
    return loops.Counted(items.length, lambda index: items.item(items.length - 1 - index))


def _extreme(builtin: Callable[..., Any], beats: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def better(best: Any, other: Any) -> Any:
        return branches.choose(beats(other, best), lambda: other, lambda: best)

    def extreme(*args: Any, **keywords: Any) -> Any:
        values = args[0] if len(args) == 1 else args
        if keywords or not isinstance(values, list | tuple) or not any(isinstance(each, Tensor) for each in values):
            return builtin(*args, **keywords)
        return functools.reduce(better, values)

    return extreme


def _number(builtin: type, dtype: Callable[[], Any]) -> Callable[..., Any]:
    def convert(*args: Any, **keywords: Any) -> Any:
        if len(args) != 1 or not isinstance(args[0], Tensor):
            return builtin(*args, **keywords)
        session.require_whole_graph(f"{builtin.__name__}() needs a tensor's value.")
        return as_number(as_condition(args[0]) if builtin is bool else args[0], dtype())

    return convert


def _computed(plain: Callable[..., Any], function: Callable[[Tensor], Tensor], whole: bool = False) -> Any:
    """A function of one number, which is `whole` if Python's gives an int."""

    def compute(*args: Any, **keywords: Any) -> Any:
        if keywords or len(args) != 1 or not isinstance(args[0], Variable):
            return plain(*args, **keywords)
        session.require_whole_graph(f"{plain.__name__}() needs a tensor's value.")
        x = as_tensor(args[0])
        floats = x.dtype if x.dtype.is_floating_point else dtypes.default()
        return as_number(function(x.astype("float64")), Host.int_type() if whole else floats)

    return compute


def _divmod(x: Any, y: Any) -> Any:
    return (x // y, x % y) if isinstance(x, Variable) or isinstance(y, Variable) else divmod(x, y)


def _product(*args: Any, **keywords: Any) -> Any:
    sizes = args[0] if len(args) == 1 and not keywords and isinstance(args[0], list | tuple) else ()
    is_flat = all(is_number(each) or not getattr(each, "ndim", 0) for each in sizes)
    is_late = any(isinstance(each, Variable) for each in sizes)
    return math.prod(sizes) if is_flat and is_late else np.prod(*args, **keywords)


def _type(*args: Any, **keywords: Any) -> Any:
    kind = type(*args, **keywords)
    return Tensor if kind is ScriptVariable and mode.is_capturing() else kind


def _print(*values: Any, **keywords: Any) -> None:
    session.require_whole_graph("It prints.")
    for value in values:
        if isinstance(value, Tensor):
            Host.Print(as_tensor(value), print_phase="forward")
    if rest := [value for value in values if not isinstance(value, Tensor)]:
        print(*rest, **keywords)


REPLACEMENTS: dict[Any, Callable[..., Any]] = {
    len: _length,
    range: _range,
    enumerate: _enumerate,
    zip: _zip,
    reversed: _reversed,
    min: _extreme(min, operator.lt),
    max: _extreme(max, operator.gt),
    int: _number(int, lambda: Host.int_type()),
    float: _number(float, dtypes.default),
    bool: _number(bool, lambda: "bool"),
    print: _print,
    type: _type,
    divmod: _divmod,
    np.prod: _product,
    round: _computed(round, unary.round_to_even, whole=True),
    math.floor: _computed(math.floor, operator.methodcaller("floor"), whole=True),
    math.ceil: _computed(math.ceil, operator.methodcaller("ceil"), whole=True),
    **{
        getattr(module, name): _computed(getattr(module, name), operator.methodcaller(name))
        for module, names in ((math, "sqrt exp log log2"), (np, "sqrt exp log log2 floor ceil"))
        for name in names.split()
    },
}
REPLACED_KINDS = tuple({type(function) for function in REPLACEMENTS})
