"""A convolution whose filter is an input of the plan, and its gradients.

The input's gradient is again a convolution, with the taps reversed: one for each remainder of a pixel's position by the
stride. A transposed convolution is the same three computations in other roles.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from paddlewheel.native import (
    depthwise,
    elementwise,
    filter_gradient,
    filters,
    first_layer,
    folding,
    images,
    pooling,
    target,
    winograd,
    winograd_gradient,
)
from paddlewheel.native.convolution import FEW_CHANNELS, Packed
from paddlewheel.native.images import PIXELS, Window
from paddlewheel.native.planning import CHANNELS_LAST, Array, Plan, Planned, Unsuited

_PLANS = 2048  # Those of a deep network at a dozen sizes.
_LEAST_PIXELS = 256  # With fewer, or too few for its size, transforming a filter costs more than Winograd's way saves.
_CACHED_PATCHES, _MOST_PATCHES = 1 << 17, 1 << 25  # Floats.
_LONG_ROW = 24  # Pixels. A product writes shorter rows well only if there are no gaps between them.


class Layer(NamedTuple):
    """`paddings` are those before the height and the width, and `sizes` those of the result."""

    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    paddings: tuple[int, ...]
    sizes: tuple[int, ...]
    is_depthwise: bool
    is_transposed: bool


class _Axis(NamedTuple):
    """Result `i` of `size` multiplies `taps[n]` of the filter by element `i * stride + n * dilation - padding`."""

    taps: Sequence[int]
    stride: int
    dilation: int
    padding: int
    size: int

    def trimmed(self, length: int) -> _Axis:
        """Without the taps at either end that meet only padding, as most do on a tiny image."""
        first = max(-(((self.size - 1) * self.stride - self.padding) // self.dilation), 0)
        last = max(-(-(length + self.padding) // self.dilation), 0)
        return self._replace(taps=self.taps[first:last], padding=self.padding - first * self.dilation)

    def phase(self, remainder: int, length: int) -> _Axis:
        """The way back, to those of `length` elements whose position has this remainder by the stride."""
        shifts = {tap: remainder + self.padding - tap * self.dilation for tap in reversed(self.taps)}
        taps = [tap for tap, shift in shifts.items() if shift % self.stride == 0]
        dilation = self.dilation // math.gcd(self.stride, self.dilation)
        padding = -shifts[taps[0]] // self.stride if taps else 0
        return _Axis(taps, 1, dilation, padding, len(range(remainder, length, self.stride)))


def _axes(layer: Layer, kernel: Sequence[int], sizes: Sequence[int]) -> list[_Axis]:
    return list(map(_Axis, map(range, kernel), layer.strides, layer.dilations, layer.paddings, sizes))


def _trimmed(axes: Sequence[_Axis], x: Array) -> list[_Axis]:
    return list(map(_Axis.trimmed, axes, x.shape[2:]))


def _taps(axes: Sequence[_Axis], width: int) -> filters.Taps:
    return tuple(row * width + column for row in axes[0].taps for column in axes[1].taps)


def _window(axes: Sequence[_Axis], x: Array) -> Window:
    taps, strides, dilations, paddings, sizes = zip(*axes, strict=True)
    spans = [(sizes[i] - 1) * strides[i] + (len(taps[i]) - 1) * dilations[i] + 1 for i in (0, 1)]
    return Window(strides, dilations, [(paddings[i], spans[i] - x.shape[2 + i] - paddings[i]) for i in (0, 1)])


def _by_taps(plan: Plan, x: Array, axes: Sequence[_Axis]) -> tuple[Array, Window, tuple[int, int, int]]:
    """The image, its window, and the depth of a tap with the numbers of taps down and along."""
    window, channels, rows, columns = _window(axes, x), x.shape[1], len(axes[0].taps), len(axes[1].taps)
    if channels < FEW_CHANNELS and columns > 1 and axes[1].dilation == 1 and min(axes[0].padding, axes[1].padding) >= 0:
        x = images.padded(plan, x, [(before, max(after, 0)) for before, after in window.paddings])
        return x, Window(window.strides, window.dilations), (channels * columns, rows, 1)
    return images.channels_last(plan, x), window, (channels, rows, columns)


def _multiply(plan: Plan, x: Array, axes: Sequence[_Axis], weights: int, bias: int, out: Array) -> None:
    x, window, kernel = _by_taps(plan, x, axes)
    count, outputs, height, width = out.shape
    suits = (
        kernel[1:] == (3, 3)
        and out.is_packed(CHANNELS_LAST)
        and count * height * width >= max(_LEAST_PIXELS, kernel[0] + outputs)
    )
    if suits and not plan.careful and winograd.wins(kernel[0], out, window):
        winograd.convolve(plan, x, window, filters.transformed(plan, weights, outputs, kernel[0]), bias, out, [0])
    elif first_layer.suits(x, kernel, out):
        first_layer.convolve(plan, x, window, kernel, weights, bias, out)
    else:
        Packed(weights, bias, outputs).launch(plan, x, window, kernel, out, [0])


def _each_channel(plan: Plan, x: Array, axes: Sequence[_Axis], weights: int, bias: int) -> Array:
    x, kernel = images.channels_last(plan, x), tuple(len(axis.taps) for axis in axes)
    return depthwise.convolve(plan, x, _window(axes, x), weights, bias, kernel, elementwise.Epilogue())


def _copy(plan: Plan, x: Array, out: Array) -> None:
    elementwise.evaluate_into(plan, elementwise.COPY, [x], [out])


def _fill(plan: Plan, bias: int, out: Array) -> None:
    _copy(plan, Array(bias, (out.shape[1], 1, 1), (1, 0, 0)), out)


def _forwards(plan: Plan, x: Array, weight: Array, bias: int, layer: Layer, sizes: Sequence[int]) -> Array:
    axes = _axes(layer, weight.shape[2:], sizes)
    if layer.is_depthwise:
        return _each_channel(plan, x, axes, filters.depthwise(plan, weight, (_taps(axes, weight.shape[3]),))[0], bias)
    axes, out = _trimmed(axes, x), plan.empty((x.shape[0], weight.shape[0], *sizes), CHANNELS_LAST)
    if taps := _taps(axes, weight.shape[3]):
        _multiply(plan, x, axes, filters.packed(plan, weight, taps), bias, out)
    else:
        _fill(plan, bias, out)
    return out


def _patches_win(grad: Array, weight: Array, layer: Layer, sizes: Sequence[int]) -> bool:
    """By a count of cycles. A convolution wastes lanes on few channels, and taps on wide padding."""
    outputs, channels, height, width = weight.shape
    taps, pixels = height * width, grad.shape[0] * grad.shape[2] * grad.shape[3]
    direct = grad.shape[0] * math.prod(sizes) * taps / math.prod(layer.strides) * outputs * target.vectors(channels) / 2
    patches = pixels * (outputs * target.vectors(taps * channels) / 2 + 5 * taps * target.vectors(channels))
    fits = not layer.is_depthwise and pixels * taps * channels <= _MOST_PATCHES
    return fits and 1.2 * (patches + 3 * math.prod(weight.shape)) < direct


def _by_patches(plan: Plan, grad: Array, weight: Array, bias: int, layer: Layer, sizes: Sequence[int]) -> Array:
    """Each pixel's gradient times the filter is a patch of the input's."""
    (outputs, channels, *kernel), (count, _, height, width) = weight.shape, grad.shape
    depth = math.prod(weight.shape[1:])
    matrix = Array(elementwise.copied(plan, weight, CHANNELS_LAST).address, (outputs, depth, 1, 1), (depth, 1, 1, 1))
    product = Packed(filters.packed_backwards(plan, matrix, ((0,),))[0], images.zeros(depth), depth)
    grad, out = images.channels_last(plan, grad), plan.empty((count, channels, *sizes), CHANNELS_LAST)
    window = _window(_axes(layer, kernel, (height, width)), out)
    group = max(plan.threads * _CACHED_PATCHES // (depth * height * width), -(-count // 16))
    for first in range(0, count, group):
        size = min(group, count - first)
        source, place = (
            Array(x.address + 4 * first * x.strides[0], (size, *x.shape[1:]), x.strides) for x in (grad, out)
        )
        patches = plan.empty((size, depth, height, width), CHANNELS_LAST)
        product.launch(plan, source, Window(), (outputs, 1, 1), patches, [0])
        folding.fold(plan, patches, kernel, window, bias, place)
    return out


def _backwards(plan: Plan, grad: Array, weight: Array, bias: int, layer: Layer, sizes: Sequence[int]) -> Array:
    if _patches_win(grad, weight, layer, sizes):
        return _by_patches(plan, grad, weight, bias, layer, sizes)
    down, along = _axes(layer, weight.shape[2:], grad.shape[2:])
    corners = list(itertools.product(*map(range, map(min, layer.strides, sizes))))
    phases = [[down.phase(row, sizes[0]), along.phase(column, sizes[1])] for row, column in corners]
    phases = phases if layer.is_depthwise else [_trimmed(axes, grad) for axes in phases]
    sets = tuple(_taps(axes, weight.shape[3]) for axes in phases)
    pack = filters.depthwise if layer.is_depthwise else filters.packed_backwards
    addresses, grad = pack(plan, weight, sets) if any(sets) else [0] * len(sets), images.channels_last(plan, grad)
    if layer.is_depthwise and layer.strides == (1, 1):
        return _each_channel(plan, grad, phases[0], addresses[0], bias)
    out = plan.empty((grad.shape[0], weight.shape[0 if layer.is_depthwise else 1], *sizes), CHANNELS_LAST)
    image, _, row, pixel = out.strides
    for corner, axes, taps, weights in zip(corners, phases, sets, addresses, strict=True):
        start, shape = out.address + 4 * (corner[0] * row + corner[1] * pixel), (axes[0].size, axes[1].size)
        part = Array(start, (*out.shape[:2], *shape), (image, 1, row * down.stride, pixel * along.stride))
        if not taps:
            _fill(plan, bias, part)
        elif layer.is_depthwise:
            _copy(plan, _each_channel(plan, grad, axes, weights, bias), part)
        elif shape[1] >= _LONG_ROW or part.pitch(PIXELS) is not None:
            _multiply(plan, grad, axes, weights, bias, part)
        else:
            _multiply(plan, grad, axes, weights, bias, gapless := plan.empty(part.shape, CHANNELS_LAST))
            _copy(plan, gapless, part)
    return out


def _filter_gradient(plan: Plan, x: Array, grad: Array, shape: tuple[int, ...], layer: Layer) -> Array:
    axes, grad = _axes(layer, shape[2:], grad.shape[2:]), images.in_rows(plan, grad)
    is_pointwise = shape[2:] == (1, 1)
    if layer.is_depthwise:
        sums = filter_gradient.depthwise(plan, images.channels_last(plan, x), grad, _window(axes, x), shape[2:])
    else:
        axes = trimmed if _taps(trimmed := _trimmed(axes, x), 1) else axes
        x, window, kernel = _by_taps(plan, x, axes)
        is_pointwise = is_pointwise and shape[1] >= min(shape[0], FEW_CHANNELS)
        if kernel[1:] == (3, 3) and not plan.careful and winograd_gradient.wins(x, grad, window):
            sums = winograd_gradient.summed(plan, x, grad, window)
        else:
            sums = filter_gradient.dense(plan, x, grad, window, kernel, exchanged=is_pointwise)
    if is_pointwise:
        return Array(sums, shape, (shape[1], 1, 1, 1))
    return filters.unpacked(plan, sums, shape, _taps(axes, shape[3]))


def _gapless(plan: Plan, x: Array) -> Array:
    return x if x.is_packed(range(len(x.shape))) else elementwise.copied(plan, x)


def _convolve(plan: Plan, x: Array, weight: Array, bias: Array | None = None, *, layer: Layer) -> list[Array]:
    shift = images.zeros(max(weight.shape[:2])) if bias is None else _gapless(plan, bias).address
    compute = _backwards if layer.is_transposed else _forwards
    return [images.handed_out(compute(plan, x, _gapless(plan, weight), shift, layer, layer.sizes))]


def _differentiate(
    plan: Plan, grad: Array, x: Array, weight: Array, *, layer: Layer, wanted: tuple[bool, ...]
) -> list[Array]:
    """The gradients that are `wanted`, of those of the input, the filter and the bias."""
    narrow, wide = (x, grad) if layer.is_transposed else (grad, x)
    channels = weight.shape[0], weight.shape[0 if layer.is_depthwise else 1]
    if (narrow.shape[1], wide.shape[1]) != channels or x.shape[0] != grad.shape[0]:  # One was replaced meanwhile.
        raise Unsuited
    grad, results = images.in_rows(plan, grad), []
    if wanted[1]:
        pair = (grad, x) if layer.is_transposed else (x, grad)
        results.append(_filter_gradient(plan, *pair, weight.shape, layer))
    if wanted[2]:
        count, outputs, height, width = grad.shape
        rows = Array(grad.address, (1, outputs, count * height * width, 1), (0, 1, grad.pitch(PIXELS) or 0, 0))
        results.append(Array(pooling.average(plan, rows, divisor=1).address, (outputs,), (1,)))
    if wanted[0]:  # Last, so that it is in the cache for the layer before.
        compute, zeros = _forwards if layer.is_transposed else _backwards, images.zeros(x.shape[1])
        results.insert(0, images.handed_out(compute(plan, grad, _gapless(plan, weight), zeros, layer, x.shape[2:])))
    return results


convolve, differentiate = Planned(_convolve, _PLANS), Planned(_differentiate, _PLANS)
