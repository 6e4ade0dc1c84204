"""Discrete Fourier transforms.

Inputs are cut or filled with zeros to the lengths `n` or `s`. `norm` says which direction is divided by the count:
"backward", "forward", or "ortho" for its root in both.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import paddle
from paddle._core.checks import one_of
from paddle._core.public import into, public
from paddle.tensor._operands import cast, tensor_argument
from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.ops import rules
from paddlewheel.ops.math import fft as ops
from paddlewheel.values.tensor import Tensor

__all__ = [
    "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "hfft2", "hfftn", "ifft", "ifft2", "ifftn", "ifftshift",
    "ihfft", "ihfft2", "ihfftn", "irfft", "irfft2", "irfftn", "rfft", "rfft2", "rfftfreq", "rfftn",
]  # fmt: skip

_Ints = Sequence[int] | None


def _axes_and_lengths(x: Tensor, lengths: Any, axes: Any) -> tuple[list[int], list[int]]:
    for called, values in (("lengths", lengths), ("axes", axes)):
        if values is not None and not (isinstance(values, Sequence) and all(isinstance(each, int) for each in values)):
            raise InvalidArgument(f"The {called} of a transform must be a list of integers, but they are {values!r}.")
    if lengths is not None and (min(lengths) < 1 or len(lengths) > x.ndim or len(axes or lengths) != len(lengths)):
        raise InvalidArgument(f"Expected a positive length for each axis, but got {lengths} for the axes {axes}.")
    chosen = [rules.as_axis(axis, x.ndim) for axis in axes or range(-len(lengths or x.shape), 0)]
    if len(set(chosen)) != len(chosen):
        raise InvalidArgument(f"An axis can be transformed only once, but the axes are {axes}.")
    return chosen, list(lengths or ())


def _transform(kind: str, forward: bool, x: Tensor, lengths: Any, axes: Any, norm: str, **naming: Any) -> Tensor:
    """`kind` is "whole", "from real" or "to real"."""
    one_of(norm, ("backward", "forward", "ortho"), "norm")
    axes, lengths = _axes_and_lengths(tensor_argument(x), lengths, axes)
    x = x if x.dtype.is_inexact else cast(x, dtypes.default())
    last = lengths[-1] if lengths else 0
    if kind == "to real" and lengths:
        lengths[-1] = last // 2 + 1
    for axis, length in zip(axes, lengths, strict=False):
        x = x if x.shape[axis] == length else ops.fit_length(x, axis=axis, length=length)
    settings = {"axes": axes, "normalization": norm, "forward": forward, **naming}
    if kind == "to real":
        return ops.fft_c2r(cast(x, dtypes.promote(x.dtype, dtypes.complex64)), last_dim_size=last, **settings)
    if not x.dtype.is_complex:
        return ops.fft_r2c(x, onesided=kind == "from real", **settings)
    if kind == "from real":
        raise WrongType(f"This transform takes real numbers, but the type is {x.dtype.label}.")
    return ops.fft_c2c(x, **settings)


def _family(called: str, kind: str, forward: bool, doc: str) -> list[Callable[..., Tensor]]:
    def along_one(
        x: Tensor,
        n: int | None = None,
        axis: int = -1,
        norm: str = "backward",
        name: str | None = None,
        *,
        out: Tensor | None = None,
    ) -> Tensor:
        return _transform(kind, forward, x, None if n is None else [n], [axis], norm, name=name, out=out)

    def along_two(
        x: Tensor,
        s: _Ints = None,
        axes: _Ints = (-2, -1),
        norm: str = "backward",
        name: str | None = None,
        *,
        out: Tensor | None = None,
    ) -> Tensor:
        if any(each is not None and (not isinstance(each, Sequence) or len(each) != 2) for each in (s, axes)):
            raise InvalidArgument(f"`s` and `axes` must each be two integers, but they are {s!r} and {axes!r}.")
        return _transform(kind, forward, x, s, axes, norm, name=name, out=out)

    def along_many(
        x: Tensor,
        s: _Ints = None,
        axes: _Ints = None,
        norm: str = "backward",
        name: str | None = None,
        *,
        out: Tensor | None = None,
    ) -> Tensor:
        return _transform(kind, forward, x, s, axes, norm, name=name, out=out)

    members: Any = {"": (along_one, "one axis"), "2": (along_two, "two axes"), "n": (along_many, "any axes, or all")}
    for suffix, (function, where) in members.items():
        function.__name__ = function.__qualname__ = called + suffix
        function.__doc__ = f"{doc}, along {where}."
    return [public()(function) for function, _ in members.values()]


fft, fft2, fftn = _family("fft", "whole", True, "The transform")
ifft, ifft2, ifftn = _family("ifft", "whole", False, "The inverse transform")
rfft, rfft2, rfftn = _family("rfft", "from real", True, "Half of the symmetric transform of real numbers")
irfft, irfft2, irfftn = _family("irfft", "to real", False, "The real inverse transform of half a spectrum")
hfft, hfft2, hfftn = _family("hfft", "to real", True, "The real transform of half a Hermitian signal")
ihfft, ihfft2, ihfftn = _family("ihfft", "from real", False, "Half of the inverse transform of real numbers")


def _frequencies(cycles: list[int], duration: float, dtype: Any, device: Any, requires_grad: bool) -> Tensor:
    if not duration:
        raise InvalidArgument("Neither `n` nor `d` may be 0.")
    return paddle.to_tensor([each / duration for each in cycles], dtypes.or_default(dtype), device, not requires_grad)


def fftfreq(
    n: int,
    d: float = 1.0,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """The frequency of each element of `fft`'s result, for `n` samples that are `d` apart."""
    return into(_frequencies([*range((n + 1) // 2), *range(-(n // 2), 0)], n * d, dtype, device, requires_grad), out)


def rfftfreq(
    n: int,
    d: float = 1.0,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """The frequency of each element of `rfft`'s result, for `n` samples that are `d` apart."""
    return into(_frequencies(list(range(n // 2 + 1)), n * d, dtype, device, requires_grad), out)


@public()
def fftshift(x: Tensor, axes: int | _Ints = None, name: str | None = None) -> Tensor:
    """Move frequency zero to the middle of these axes, or of all."""
    return ops.fft_shift(x, axes=range(x.ndim) if axes is None else axes, inverse=False, name=name)


@public()
def ifftshift(x: Tensor, axes: int | _Ints = None, name: str | None = None) -> Tensor:
    """Undo `fftshift`."""
    return ops.fft_shift(x, axes=range(x.ndim) if axes is None else axes, inverse=True, name=name)
