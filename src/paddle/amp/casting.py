"""Choosing each op's precision as it is called."""

from __future__ import annotations

import contextlib
import threading
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from paddle._core.checks import one_of
from paddle.amp import amp_lists
from paddlewheel.core import dtypes, overriding, places
from paddlewheel.core.dtypes import DType
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import mode
from paddlewheel.ir.binding import flatten, map_operand
from paddlewheel.ops.creation import copies
from paddlewheel.schema import MIXED, Op
from paddlewheel.values.tensor import Tensor

__all__ = [
    "amp_guard", "auto_cast", "autocast", "get_autocast_dtype", "is_autocast_enabled", "is_bfloat16_supported",
    "is_float16_supported",
]  # fmt: skip

_CASTABLE = (dtypes.float32, dtypes.float16, dtypes.bfloat16)


@dataclass(frozen=True)
class Policy:
    level: str
    half: DType
    white: Collection[str]
    black: Collection[str]
    promote: bool = True

    def type_for(self, op: Op, given: Collection[DType]) -> DType | None:
        """The type to bring the op's floating inputs to, or None to leave them."""
        names = {op.name, op.listed_as, *op.types}
        if op.writes or op.body_attribute:
            return None
        if not names.isdisjoint(self.black):
            return dtypes.float32
        if not names.isdisjoint(self.white):
            return self.half
        if MIXED in op.precision or not op.differentiable:
            return None
        if self.level == "O2" and not self.promote:
            return self.half
        return dtypes.float32 if self.level == "OD" or dtypes.float32 in given else None


class _Current(threading.local):
    policy: Policy | None = None


_current = _Current()


def is_float16_supported(device: Any = None) -> bool:
    """Whether mixed precision uses float16 on this device. On a CPU it would only be slower."""
    return places.as_place(device).is_gpu_place()


def is_bfloat16_supported(device: Any = None) -> bool:
    """Whether mixed precision uses bfloat16 on this device, which it does on all."""
    return places.as_place(device) is not None


def half_type(level: str, dtype: Any) -> DType | None:
    """The half-precision type to use here, or None to stay in float32."""
    one_of(level, ("O0", "OD", "O1", "O2"), "level")
    half = dtypes.as_dtype(dtype.lower() if isinstance(dtype, str) else dtype)
    if half not in _CASTABLE[1:]:
        raise InvalidArgument(f'`dtype` must be "float16" or "bfloat16", but it is {dtype!r}.')
    if level != "O0" and half is dtypes.float16 and not is_float16_supported():
        warnings.warn(
            'float16 mixed precision needs a GPU, so float32 is used. A CPU takes dtype="bfloat16".', stacklevel=4
        )
        return None
    return None if level == "O0" else half


def _cast_inputs(proceed: Callable[..., Any], op: Op, inputs: dict[str, Any], attrs: dict[str, Any]) -> Any:
    policy = _current.policy
    if policy is None:
        return proceed(op, inputs, attrs)
    given = {each.dtype for each in flatten(inputs.values()) if isinstance(each, Tensor)}
    target = policy.type_for(op, given)

    def cast(x: Any) -> Any:
        needed = isinstance(x, Tensor) and x.dtype is not target and x.dtype in _CASTABLE
        return copies.cast(x, dtype=target, source=x.dtype) if needed else x

    if target is not None:
        inputs = {name: map_operand(cast, operand) for name, operand in inputs.items()}
    return proceed(op, inputs, attrs)


@contextlib.contextmanager
def under(policy: Policy | None) -> Iterator[None]:
    idle = policy is None or _cast_inputs in mode.THREAD.interceptors
    casting = contextlib.nullcontext() if idle else mode.intercepting(_cast_inputs)
    with overriding.attribute(_current, "policy", policy), casting:
        yield


def current_policy() -> Policy | None:
    return _current.policy


@contextlib.contextmanager
def auto_cast(
    enable: bool = True,
    custom_white_list: Iterable[str] | None = None,
    custom_black_list: Iterable[str] | None = None,
    level: str = "O1",
    dtype: Any = "float16",
    use_promote: bool = True,
) -> Iterator[None]:
    """Run products and convolutions inside the block in half precision, and sensitive ops in float32.

    Other ops take their widest input's type. At level "OD" they run in float32, and at "O2" without `use_promote` in
    half precision. "O2" keeps fewer ops in float32, and goes with `decorate`.
    """
    level = level.upper()
    half = half_type(level, dtype) if enable else None
    lists = half and amp_lists.customized(level, custom_white_list, custom_black_list)
    with under(Policy(level, half, *lists, use_promote) if half and lists else None):
        yield


amp_guard = auto_cast


def autocast(
    device_type: str | None = None, dtype: Any = "float16", enabled: bool = True, cache_enabled: bool = True
) -> contextlib.AbstractContextManager[None]:
    """`auto_cast`, by PyTorch's names. It acts on the current device, and `cache_enabled` is a hint."""
    return auto_cast(enabled, dtype=dtype)


def is_autocast_enabled(device_type: str | None = None) -> bool:
    """Whether ops are being cast in this thread."""
    return _current.policy is not None


def get_autocast_dtype(device_type: str | None = None) -> DType:
    """The half-precision type in use, or float16 outside `auto_cast`."""
    return dtypes.float16 if _current.policy is None else _current.policy.half
