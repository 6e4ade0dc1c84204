"""Max and average pooling, with fixed or adaptive windows."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional

from paddlewheel.backend import kernels
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import CallableOp
from paddlewheel.ops import windows
from paddlewheel.schema import UNKNOWN, Spec, registry

_MAX = {2: torch.max_pool2d, 3: torch.max_pool3d}
_AVERAGE = {2: functional.avg_pool2d, 3: functional.avg_pool3d}
_ADAPTIVE = {
    ("max", 2): functional.adaptive_max_pool2d,
    ("max", 3): functional.adaptive_max_pool3d,
    ("avg", 2): functional.adaptive_avg_pool2d,
    ("avg", 3): functional.adaptive_avg_pool3d,
}


def measure(
    sizes: Sequence[int],
    ksize: Sequence[int],
    strides: Sequence[int],
    paddings: Sequence[int],
    algorithm: str,
    ceil: bool,
) -> tuple[list[int], windows.Pairs, tuple[int, ...] | None]:
    """The output's sizes, the padding, and the same for PyTorch if its own kernel gives those sizes."""
    if len(ksize) != len(sizes) or len(strides) != len(sizes) or 0 in (*ksize, *strides):
        raise InvalidArgument(
            f"Expected {len(sizes)} positive window sizes and strides, but got {ksize} and {strides}."
        )
    pairs = windows.padding_pairs(paddings, algorithm, sizes, ksize, strides)
    out, native = [], True
    for size, window, stride, (before, after) in zip(sizes, ksize, strides, pairs, strict=True):
        room = size + before + after - window
        # Paddle divides towards zero, so a window that overhangs by less than a stride still gives one output.
        out.append(math.ceil(room / stride) + 1 if ceil or (room is not UNKNOWN and room < 0) else room // stride + 1)
        native &= before == after and 0 <= 2 * before <= window and room >= 0 and (out[-1] - 1) * stride < size + before
    if any(size is not UNKNOWN and size < 1 for size in out):
        raise InvalidArgument(f"The window {list(ksize)} does not fit the input {list(sizes)} padded by {pairs}.")
    return out, pairs, tuple(before for before, _ in pairs) if native else None


geometry = functools.lru_cache(maxsize=4096)(measure)


def _padded_pool(x: torch.Tensor, kind: str, ksize: Any, strides: Any, out: Any, pairs: Any, exclusive: bool) -> Any:
    """For the windows that PyTorch refuses: uneven or wide padding, and overhang."""
    axes = zip(x.shape[2:], ksize, strides, out, pairs, strict=True)
    overhang = [(0, (n - 1) * stride + window - size - sum(pair)) for size, window, stride, n, pair in axes]
    if kind == "max":
        lowest = torch.finfo(x.dtype).min
        return _MAX[len(out)](windows.padded(windows.padded(x, pairs, lowest), overhang, lowest), ksize, strides)
    # Where padding counts, Paddle takes it to be as wide after the input as before it.
    even = [(before, before) for before, _ in pairs]
    counted = windows.padded(x.new_ones(1, 1, *x.shape[2:]), even, 0.0 if exclusive else 1.0)
    beyond = [(0, after - before + extra) for (before, after), (_, extra) in zip(pairs, overhang, strict=True)]
    total, count = (
        _AVERAGE[len(out)](each, ksize, strides, divisor_override=1)
        for each in (windows.padded(windows.padded(x, pairs), overhang), windows.padded(counted, beyond))
    )
    return total / count


def _pooling(dims: int) -> CallableOp:
    def pool(
        x: torch.Tensor,
        *,
        pooling_type: str,
        ksize: tuple[int, ...],
        strides: tuple[int, ...] = (1,) * dims,
        paddings: tuple[int, ...] = (0,) * dims,
        padding_algorithm: str = "EXPLICIT",
        global_pooling: bool = False,
        adaptive: bool = False,
        exclusive: bool = True,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
    ) -> torch.Tensor:
        """With `adaptive`, `ksize` is the size of the output. With `exclusive`, an average leaves the padding out."""
        _check(x.shape, pooling_type, dims)
        x = windows.channels_first(x, data_format)
        if pooling_type == "avg" and (global_pooling or (adaptive and set(ksize) == {1})):
            return windows.restored(x.mean(tuple(range(2, x.ndim)), keepdim=True), data_format)
        if global_pooling or adaptive:
            out = _ADAPTIVE[pooling_type, dims](x, (1,) * dims if global_pooling else ksize)
            return windows.restored(out, data_format)
        sizes, pairs, padding = geometry(x.shape[2:], ksize, strides, paddings, padding_algorithm, ceil_mode)
        if padding is None:
            out = _padded_pool(x, pooling_type, ksize, strides, sizes, pairs, exclusive)
        elif pooling_type == "max" and dims == 2 and x.is_cpu and x.shape[1] >= 8 and x.is_contiguous():
            # Only the channels-last kernel is vectorized, which is worth two copies.
            turned = x.contiguous(memory_format=torch.channels_last)
            out = torch.max_pool2d(turned, ksize, strides, padding, 1, ceil_mode).contiguous()
        elif pooling_type == "max":
            out = _MAX[dims](x, ksize, strides, padding, 1, ceil_mode)
        else:
            out = _AVERAGE[dims](x, ksize, strides, padding, ceil_mode, not exclusive)
        return windows.restored(out, data_format)

    def rule(x: Spec, **attrs: Any) -> Spec:
        _check(x.shape, attrs["pooling_type"], dims)
        batch, channels, sizes = windows.split_shape(x.shape, attrs["data_format"])
        if attrs["global_pooling"] or attrs["adaptive"]:
            out = [1] * dims if attrs["global_pooling"] else list(attrs["ksize"])
        else:
            out = measure(sizes, *map(attrs.__getitem__, _WINDOW))[0]
        return x.shaped(windows.joined_shape(batch, channels, out, attrs["data_format"]))

    made = CallableOp(pool, name=f"pool{dims}d", legacy=f"pool{dims}d", infer=rule)
    registry.register(made)
    return made


_WINDOW = ("ksize", "strides", "paddings", "padding_algorithm", "ceil_mode")


def _check(shape: Sequence[int], kind: str, dims: int) -> None:
    if len(shape) != dims + 2 or kind not in ("max", "avg"):
        raise InvalidArgument(f"Expected {dims + 2} axes and 'max' or 'avg', but got {list(shape)} and {kind!r}.")


pool2d, pool3d = _pooling(2), _pooling(3)


def is_plain_max(attrs: dict[str, Any]) -> bool:
    """Whether this is max pooling that PyTorch's kernel does at any input size that holds a whole window."""
    simple = attrs["pooling_type"] == "max" and attrs["padding_algorithm"] == "EXPLICIT" and len(attrs["paddings"]) == 2
    if not simple or attrs["global_pooling"] or attrs["adaptive"] or attrs["ceil_mode"]:
        return False
    return all(0 <= 2 * padding <= window for padding, window in zip(attrs["paddings"], attrs["ksize"], strict=False))


@pool2d.saving
def _(x: torch.Tensor, **attrs: Any) -> tuple[torch.Tensor, Any]:
    _check(x.shape, "max", 2)
    x = windows.channels_first(x, attrs["data_format"])
    # Ceil mode is how PyTorch accepts a window that is larger than the input.
    ksize, strides, paddings = attrs["ksize"], attrs["strides"], attrs["paddings"]
    sizes, _, native = geometry(x.shape[2:], ksize, strides, paddings, "EXPLICIT", False)
    settings = (ksize, strides, paddings, (1, 1), native is None)
    if native is None and list(functional.max_pool2d(x, *settings).shape[2:]) != sizes:
        raise InvalidArgument(f"The window {list(ksize)} does not fit the input {list(x.shape[2:])}.")
    out, indices = functional.max_pool2d_with_indices(x, *settings)
    return windows.restored(out, attrs["data_format"]), (x, *settings, indices)


@pool2d.gradient_when(is_plain_max)
def _(saved: Any, out_grad: torch.Tensor, *, data_format: str) -> torch.Tensor:
    return windows.restored(
        kernels.max_pool2d_backward(windows.channels_first(out_grad, data_format), *saved), data_format
    )
