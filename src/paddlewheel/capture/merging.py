"""One value for what two paths leave in the same place."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from paddlewheel.capture import lists, nests
from paddlewheel.capture.errors import CaptureError
from paddlewheel.capture.scalars import as_tensor, is_number, is_numeric, spec_of, store
from paddlewheel.capture.snapshot import MISSING, same
from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import Kind
from paddlewheel.ir import Variable
from paddlewheel.schema import UNKNOWN, Spec
from paddlewheel.values.tensor import Tensor

Join = Callable[[Spec, Any, Any], Variable]
"""Gives the variable that stands for two values, from a spec that covers both."""


class Mismatch(CaptureError):
    """No one variable can stand for both values."""


def _shown(value: Any) -> str:
    if isinstance(value, Tensor):
        return f"a tensor of {value.dtype.label} and shape {list(value.shape)}"
    if isinstance(value, list | tuple | dict):
        return f"a {type(value).__name__} of {len(value)} items"
    return repr(value)[:60]


def _common_spec(first: Any, second: Any) -> Spec | None:
    one, other = spec_of(first), spec_of(second)
    if one.kind is not other.kind:
        return None
    if one.kind is Kind.LOD_TENSOR_ARRAY and one.ndim != other.ndim:  # One of them is still empty.
        return max(one, other, key=lambda spec: spec.ndim)
    dtype = dtypes.promote(one.dtype, other.dtype)
    for tensor, number in ((first, second), (second, first)):  # A Python number takes a tensor's type if it can.
        fits = type(number) is int or (type(number) is float and spec_of(tensor).dtype.is_inexact)
        if isinstance(tensor, Tensor) and fits and tensor.dtype is not dtypes.bool_:
            dtype = tensor.dtype
    if one.ndim != other.ndim:
        narrow, wide = sorted((one, other), key=lambda spec: spec.ndim)
        if narrow.numel != 1:
            return None
        one, other = wide, narrow.shaped([1] * wide.ndim)
    shape = tuple(a if a == b else UNKNOWN for a, b in zip(one.shape, other.shape, strict=True))
    return Spec(shape, dtype, one.lod_level, one.kind)


def _holds_tensors(value: Any) -> bool:
    return any(isinstance(leaf, Variable) or lists.is_dynamic(leaf) for leaf in nests.leaves(value))


def merge(first: Any, second: Any, join: Join) -> Any:
    """A nest like both, with a variable wherever they differ. A side that is `MISSING` fits anything."""
    if same(first, second):
        return first
    given = [value for value in (first, second) if value is not MISSING]
    if all(map(is_numeric, given)):
        spec = _common_spec(given[0], given[-1])
        if spec is not None:
            joined = join(spec, first, second)
            joined.is_number = all(map(is_number, given))
            return joined
    elif len(given) == 1 and not _holds_tensors(given[0]):
        return given[0]
    items = [nests.children(value) for value in given]
    if items[0] is not None and items[-1] is not None and _alike(given[0], given[-1]):
        one, other = ({} if value is MISSING else nests.children(value) or {} for value in (first, second))
        merged = {key: merge(one.get(key, MISSING), other.get(key, MISSING), join) for key in one | other}
        return nests.rebuilt(given[0], merged)
    if all(isinstance(value, list) for value in given) and (spec := lists.array_spec(*given)) is not None:
        if all(len(value) == 1 and same(value[0], given[0][0]) for value in given) and len(given) == 2:
            return first
        joined = join(spec, first, second)
        joined.is_number = all(map(lists.holds_numbers, given))
        return [lists.Head(joined)]
    raise Mismatch(f"it is {_shown(first)} on one path and {_shown(second)} on the other")


def _alike(first: Any, second: Any) -> bool:
    if isinstance(first, list | tuple):
        return isinstance(second, list | tuple) and len(first) == len(second)
    return type(first) is type(second)


def give(value: Any, target: Variable, is_empty: bool = True) -> None:
    """Add ops that put one side of a merge into the variable that stands for it."""
    if target.type is Kind.LOD_TENSOR_ARRAY and not isinstance(value, Variable):
        lists.fill(target, [] if value is MISSING else value, is_empty)
    elif value is not target:
        store(as_tensor(0 if value is MISSING else value, target.spec), target)
