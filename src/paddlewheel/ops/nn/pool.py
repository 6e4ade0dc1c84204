"""Max and average pooling, with fixed or adaptive windows."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from paddlewheel.backend import kernels
from paddlewheel.core.errors import InvalidArgument, Unimplemented, one_of
from paddlewheel.dispatch import CallableOp, op
from paddlewheel.ir import Builder, Edge, Graph, Operation, Program, Variable
from paddlewheel.native import max_pooling
from paddlewheel.ops.math import summation
from paddlewheel.ops.nn import native_pool, onnx_spans, windows
from paddlewheel.schema import UNKNOWN, Exact, Legacy, Pir, Spec, composite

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


def _padded_pool(
    x: torch.Tensor, kind: str, ksize: Any, strides: Any, out: Any, pairs: Any, exclusive: bool, whole_windows: bool
) -> Any:
    """For the windows that PyTorch refuses: uneven or wide padding, and overhang."""
    axes = zip(x.shape[2:], ksize, strides, out, pairs, strict=True)
    overhang = [(0, (n - 1) * stride + window - size - sum(pair)) for size, window, stride, n, pair in axes]
    if kind == "max":
        lowest = torch.finfo(x.dtype).min
        return _MAX[len(out)](windows.padded(windows.padded(x, pairs, lowest), overhang, lowest), ksize, strides)
    if whole_windows and not exclusive:
        return _AVERAGE[len(out)](windows.padded(windows.padded(x, pairs), overhang), ksize, strides)
    # Where padding counts, Paddle takes it to be as wide after the input as before it.
    even = [(before, before) for before, _ in pairs]
    counted = windows.padded(x.new_ones(1, 1, *x.shape[2:]), even, 0.0 if exclusive else 1.0)
    beyond = [(0, after - before + extra) for (before, after), (_, extra) in zip(pairs, overhang, strict=True)]
    total, count = (
        _AVERAGE[len(out)](each, ksize, strides, divisor_override=1)
        for each in (windows.padded(windows.padded(x, pairs), overhang), windows.padded(counted, beyond))
    )
    return total / count


def _cells(sizes: torch.Size, ksize: Sequence[int], adaptive: bool) -> int:
    """About how many elements a window holds."""
    return sizes.numel() // max(math.prod(ksize), 1) if adaptive else math.prod(ksize)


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
        whole_windows: bool = False,
    ) -> torch.Tensor:
        """With `adaptive`, `ksize` is the size of the output. With `exclusive`, an average leaves the padding out.

        Otherwise the padding counts, and with `whole_windows`, as in Paddle 1.x, so does what lies beyond it.
        """
        _check(x.shape, pooling_type, dims)
        x = windows.channels_first(x, data_format)
        if pooling_type == "avg" and (global_pooling or (adaptive and set(ksize) == {1})):
            if native_pool.takes(x):  # A mean's gradient would be a whole image, laid out by rows.
                return windows.restored(summation.total(x, (2, 3), True) / x.shape[2:].numel(), data_format)
            return windows.restored(summation.mean(x, tuple(range(2, x.ndim)), True), data_format)
        kept = x.dtype
        if pooling_type == "avg" and _cells(x.shape[2:], ksize, adaptive) > summation.RUN and summation.can_drift(x):
            x = x.double()
        if global_pooling or adaptive:
            out = _ADAPTIVE[pooling_type, dims](x, (1,) * dims if global_pooling else ksize)
            return windows.restored(out if out.dtype is kept else out.to(kept), data_format)
        sizes, pairs, padding = geometry(x.shape[2:], ksize, strides, paddings, padding_algorithm, ceil_mode)
        if padding is None:
            out = _padded_pool(x, pooling_type, ksize, strides, sizes, pairs, exclusive, whole_windows)
        elif pooling_type == "max" and native_pool.takes(x):
            out = native_pool.largest(x, max_pooling.Layer(ksize, strides, padding, tuple(sizes)))
        elif pooling_type == "max" and dims == 2 and x.is_cpu and x.shape[1] >= 8 and x.is_contiguous():
            # Only the channels-last kernel is vectorized, which is worth two copies.
            turned = x.contiguous(memory_format=torch.channels_last)
            out = torch.max_pool2d(turned, ksize, strides, padding, 1, ceil_mode).contiguous()
        elif pooling_type == "max":
            out = _MAX[dims](x, ksize, strides, padding, 1, ceil_mode)
        else:
            divisor = math.prod(ksize) if whole_windows and not exclusive else None
            out = _AVERAGE[dims](x, ksize, strides, padding, ceil_mode, not exclusive, divisor)
        return windows.restored(out if out.dtype is kept else out.to(kept), data_format)

    def rule(x: Spec, **attrs: Any) -> Spec:
        _check(x.shape, attrs["pooling_type"], dims)
        batch, channels, sizes = windows.split_shape(x.shape, attrs["data_format"])
        if attrs["global_pooling"] or attrs["adaptive"]:
            out = [1] * dims if attrs["global_pooling"] else list(attrs["ksize"])
        else:
            out = measure(sizes, *map(attrs.__getitem__, _WINDOW))[0]
        return x.shaped(windows.joined_shape(batch, channels, out, attrs["data_format"]))

    operands = "x ksize" if dims == 2 else "x"
    pir = Pir(operands=operands, lacks="whole_windows", wide="ksize strides paddings", ksize="kernel_size")
    return op(name=f"pool{dims}d", legacy=Legacy(f"pool{dims}d", omits="whole_windows"), pir=pir, infer=rule)(pool)


_WINDOW = ("ksize", "strides", "paddings", "padding_algorithm", "ceil_mode")


def _check(shape: Sequence[int], kind: str, dims: int) -> None:
    if len(shape) != dims + 2 or kind not in ("max", "avg"):
        raise InvalidArgument(f"Expected {dims + 2} axes and 'max' or 'avg', but got {list(shape)} and {kind!r}.")


pool2d, pool3d = _pooling(2), _pooling(3)


@pool2d.onnx(layout="data_format", exact=Exact(unless="data_format whole_windows"))
@pool3d.onnx(layout="data_format")
def _(
    g: Graph,
    x: Edge,
    *,
    pooling_type: str,
    ksize: Sequence[int],
    strides: Sequence[int],
    paddings: Sequence[int],
    padding_algorithm: str,
    global_pooling: bool,
    adaptive: bool,
    exclusive: bool,
    ceil_mode: bool,
    whole_windows: bool,
) -> Any:
    """ONNX's `ceil_mode` drops a last window that Paddle keeps, and its runtimes disagree over windows that overhang.

    So the overhang is always spelled as padding.
    """
    kind, sizes = "MaxPool" if pooling_type == "max" else "AveragePool", x.shape[2:]
    if global_pooling or (adaptive and set(ksize) == {1}):
        return g.node(f"Global{kind}", x)
    if adaptive:
        if any(size < 0 or size % out for size, out in zip(sizes, ksize, strict=True)):
            return onnx_spans.pooled(g, x, onnx_spans.adaptive(g, x, ksize), pooling_type)
        window = [size // out for size, out in zip(sizes, ksize, strict=True)]
        return g.node(kind, x, kernel_shape=window, strides=window)
    settings: dict[str, Any] = {"kernel_shape": ksize, "strides": strides}
    counts_padding = kind == "AveragePool" and not exclusive
    if padding_algorithm == "SAME" and any(size < 0 and step > 1 for size, step in zip(sizes, strides, strict=True)):
        if counts_padding or any(step > window for step, window in zip(strides, ksize, strict=True)):
            if ceil_mode:
                raise Unimplemented("This pooling with the padding 'SAME' and `ceil_mode` needs fixed sizes.")
            margins = onnx_spans.same_padding(g, x, ksize, strides)
            return _onnx_padded(g, x, kind, *margins, counts_padding, whole_windows, settings)
        return g.node(kind, x, auto_pad="SAME_UPPER", **settings)
    pairs = windows.padding_pairs(paddings, padding_algorithm, [max(size, 1) for size in sizes], ksize, strides)
    before, after = (np.array(side) for side in zip(*pairs, strict=True))
    if kind == "MaxPool" and any(np.maximum(before, after) >= ksize):
        raise Unimplemented(f"Its padding is as wide as its window {list(ksize)}, so a window can hold nothing.")
    spans, steps = np.array(ksize) - before - after, np.array(strides)  # The least size that holds a whole window.
    is_open = np.array(sizes) < 0
    room = np.array(sizes) - spans
    overhang = np.where(is_open, (steps - 1) * ceil_mode, np.where(ceil_mode | (room < 0), -room % steps, 0))
    may_be_short = not ceil_mode and any(is_open & (spans > 1) & (steps > 1))
    whole = after + overhang
    if all(np.maximum(before, whole) < ksize) and not (counts_padding and (may_be_short or any(whole > before))):
        counting = {"count_include_pad": 1} if counts_padding else {}
        return g.node(kind, x, pads=[*before.tolist(), *whole.tolist()], **settings, **counting)
    ends = g.vector(whole)
    if may_be_short:  # A window that overhangs by less than a stride still gives one output.
        lacking = g.Max(g.Sub(g.vector(spans), g.Shape(x, start=2)), g.vector([0]))
        ends = g.Add(ends, g.Mul(lacking, g.vector(is_open)))
    return _onnx_padded(g, x, kind, g.vector(before), ends, counts_padding, whole_windows, settings)


def _onnx_padded(
    g: Graph, x: Edge, kind: str, before: Any, after: Any, counts_padding: bool, whole_windows: bool, settings: Any
) -> Any:
    """For windows that ONNX's own padding cannot express."""

    def padded(value: Any, first: Any, last: Any, filler: float) -> Any:
        return g.Pad(value, [0, 0, first, 0, 0, last], g.scalar(filler, x.dtype))

    if kind == "MaxPool":
        return g.MaxPool(padded(x, before, after, np.finfo(x.dtype.numpy).min), **settings)
    if counts_padding and whole_windows:
        return g.AveragePool(padded(x, before, after, 0), **settings)
    counted = g.Expand(g.scalar(1, x.dtype), g.Concat(g.vector([1, 1]), g.Shape(x, start=2), axis=0))
    if counts_padding:  # After the input, Paddle counts as much of it as there is before.
        counted = padded(padded(counted, before, before, 1), 0 * before, after - before, 0)
    else:
        counted = padded(counted, before, after, 0)
    return g.Div(g.AveragePool(padded(x, before, after, 0), **settings), g.AveragePool(counted, **settings))


def counts_overhang(shape: Sequence[int], attrs: Mapping[str, Any], least_size: int | None = None) -> bool:
    """Whether `whole_windows` can change the result. An unknown size is at least `least_size`, or else a window."""
    if attrs.get("pooling_type") != "avg" or attrs.get("exclusive", True):
        return False
    if attrs.get("global_pooling") or attrs.get("adaptive") or len(shape) != len(attrs["ksize"]) + 2:
        return False
    ksize, strides, algorithm = attrs["ksize"], attrs["strides"], attrs.get("padding_algorithm", "EXPLICIT")
    declared = windows.split_shape(shape, attrs.get("data_format", "NCHW"))[2]
    for extra in range(max(ksize) + max(strides) if min(declared) < 0 else 1):
        sizes = [(least_size or k) + extra if n < 0 else n for n, k in zip(declared, ksize, strict=True)]
        pairs = windows.padding_pairs(attrs["paddings"], algorithm, sizes, ksize, strides)
        for size, window, stride, (before, after) in zip(sizes, ksize, strides, pairs, strict=True):
            room = size + before + after - window
            steps = math.ceil(room / stride) if attrs.get("ceil_mode") or room < 0 else room // stride
            if steps >= 0 and steps * stride + window > size + 2 * before:
                return True
    return False


def overhanging_averages(program: Program) -> Iterator[Operation]:
    """The poolings, and their gradients, on whose results Paddle 1.x and later releases disagree."""
    for operation in program.all_operations():
        attrs = operation.attributes
        if operation.type.removesuffix("_grad") not in ("pool2d", "pool3d"):
            continue
        x = next(map(operation.block.find, operation.input_slots.get("X", ())), None)
        plain = all(isinstance(attrs.get(key), list) for key in _WINDOW[:3]) and min(attrs["strides"], default=0) > 0
        if plain and x is not None and counts_overhang(x.declared_shape or (), attrs, least_size=1):
            yield operation


def mark_early_averages(program: Program, version: int) -> None:
    """Make a model that Paddle wrote before 2.0 average as it did. Up to 1.5, files state no version."""
    if version < 2_000_000:
        for operation in overhanging_averages(program):
            if version or "padding_algorithm" not in operation.attributes:
                operation.attributes["whole_windows"] = True


def is_plain_max(attrs: dict[str, Any]) -> bool:
    """Whether this is max pooling that PyTorch's kernel does at any input size that holds a whole window."""
    simple = attrs["pooling_type"] == "max" and attrs["padding_algorithm"] == "EXPLICIT" and len(attrs["paddings"]) == 2
    if not simple or attrs["global_pooling"] or attrs["adaptive"] or attrs["ceil_mode"]:
        return False
    return all(0 <= 2 * padding <= window for padding, window in zip(attrs["paddings"], attrs["ksize"], strict=False))


def _is_whole_average(attrs: dict[str, Any]) -> bool:
    is_whole = attrs["global_pooling"] or (attrs["adaptive"] and set(attrs["ksize"]) == {1})
    return attrs["pooling_type"] == "avg" and bool(is_whole)


@pool2d.saving
def _(x: torch.Tensor, **attrs: Any) -> tuple[torch.Tensor, Any]:
    if _is_whole_average(attrs):
        return pool2d.plain_kernel(x, **attrs), x.shape
    _check(x.shape, "max", 2)
    x = windows.channels_first(x, attrs["data_format"])
    ksize, strides, paddings = attrs["ksize"], attrs["strides"], attrs["paddings"]
    sizes, _, padding = geometry(x.shape[2:], ksize, strides, paddings, "EXPLICIT", False)
    if padding is not None and native_pool.takes(x):
        layer = max_pooling.Layer(tuple(ksize), tuple(strides), padding, tuple(sizes))
        out, places = native_pool.with_places(x, layer)
        return windows.restored(out, attrs["data_format"]), (layer, places, x.shape)
    if padding is None:
        # PyTorch takes no window that is larger than the padded input, and one of that very size gives the same.
        ksize = [min(window, size + 2 * pad) for window, size, pad in zip(ksize, x.shape[2:], paddings, strict=True)]
    settings = (ksize, strides, paddings, (1, 1), False)
    out, indices = functional.max_pool2d_with_indices(x, *settings)
    return windows.restored(out, attrs["data_format"]), (x, *settings, indices)


@pool2d.gradient_when(lambda attrs: is_plain_max(attrs) or _is_whole_average(attrs))
def _(saved: Any, out_grad: torch.Tensor, *, pooling_type: str, data_format: str) -> torch.Tensor:
    if pooling_type == "avg":
        return (out_grad / math.prod(windows.split_shape(saved, data_format)[2])).expand(saved)
    rule = native_pool.gradient if isinstance(saved[0], max_pooling.Layer) else kernels.max_pool2d_backward
    return windows.restored(rule(windows.channels_first(out_grad, data_format), *saved), data_format)


@op(
    legacy="spp",
    infer=lambda x, *, pyramid_height: x.shaped((x.shape[0], x.shape[1] * ((4**pyramid_height - 1) // 3))),
)
def pyramid_pool(x: torch.Tensor, *, pyramid_height: int, pooling_type: str = "max") -> torch.Tensor:
    """Pool each image to 1, 2, 4, ... bins a side, and flatten them into one row."""
    one_of(pooling_type, ("max", "avg"), "pooling_type")
    levels = []
    for bins in (2**level for level in range(pyramid_height)):
        window = [math.ceil(size / bins) for size in x.shape[2:]]
        top, left = ((each * bins - size + 1) // 2 for each, size in zip(window, x.shape[2:], strict=True))
        margins = (left, window[1] * bins - x.shape[3] - left, top, window[0] * bins - x.shape[2] - top)
        if pooling_type == "max":
            pooled = functional.max_pool2d(functional.pad(x, margins, value=-math.inf), window)
        else:
            sums, inside = (
                functional.avg_pool2d(functional.pad(each, margins), window) for each in (x, torch.ones_like(x))
            )
            pooled = sums / inside
        levels.append(pooled.flatten(1))
    return torch.cat(levels, 1)


@composite("lp_pool2d")
def _(b: Builder, x: Variable, *, kernel_size: list[int], norm_type: float, **window: Any) -> Variable:
    if math.isinf(norm_type) or window["ceil_mode"]:
        raise Unimplemented("pd_op.lp_pool2d is supported only for a finite norm_type, and without ceil_mode.")
    window.update(ksize=kernel_size, pooling_type="avg", exclusive=False)
    mean = b.call("pool2d", b.call("pow", x, factor=norm_type), **window)
    return b.call("pow", b.call("scale", mean, scale=math.prod(kernel_size)), factor=1 / norm_type)
