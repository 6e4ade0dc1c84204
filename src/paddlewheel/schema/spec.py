"""What is known of a value before it exists."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from paddlewheel.core.dtypes import DType, Kind
from paddlewheel.core.errors import InvalidArgument


class Unknown(int):
    """A size that is known only at run time. It equals -1, and arithmetic on it gives it back."""

    def _absorb(self, *_: object) -> Unknown:
        return self

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = _absorb
    __floordiv__ = __rfloordiv__ = __truediv__ = __rtruediv__ = __mod__ = __rmod__ = _absorb
    __ceil__ = __floor__ = _absorb


UNKNOWN = Unknown(-1)


def sizes(shape: Iterable[int | None]) -> tuple[int, ...]:
    return tuple(UNKNOWN if size is None or size < 0 else int(size) for size in shape)


@dataclass(frozen=True, slots=True)
class Spec:
    """A shape and an element type. Negative sizes become `UNKNOWN`, so rules can do plain arithmetic on shapes.

    A `lod_level` of None means that of the input whose LoD the op passes on. For a tensor array, shape and type
    are those of its items.
    """

    shape: tuple[int, ...]
    dtype: DType
    lod_level: int | None = None
    kind: Kind = Kind.LOD_TENSOR

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", sizes(self.shape))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def numel(self) -> int:
        return UNKNOWN if UNKNOWN in self.shape else math.prod(self.shape)

    def shaped(self, shape: Iterable[int]) -> Spec:
        return Spec(tuple(shape), self.dtype)

    def typed(self, dtype: DType) -> Spec:
        return replace(self, dtype=dtype)


CHANNELS_LAST = frozenset(("NHWC", "NDHWC", "NLC"))
_LAYOUTS = CHANNELS_LAST | {"NCHW", "NCDHW", "NCL", "NC", "AnyLayout", "ANYLAYOUT", "UNDEFINED(AnyLayout)"}


def is_channels_last(data_format: str) -> bool:
    if data_format not in _LAYOUTS:
        raise InvalidArgument(f"`data_format` must be such as 'NCHW' or 'NHWC', but it is {data_format!r}.")
    return data_format in CHANNELS_LAST
