"""Pooling, resizing and rearranging images. `use_cudnn` is a hint."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from paddle._core.checks import FLOATS, INT, INTS, NUMBERS, REAL, SIZES, TENSOR, list_of, one_of
from paddle._core.fluid_calls import layer, left_open
from paddle._core.signatures import named
from paddle.fluid.layers.tensor import Shape
from paddle.nn.functional import common, vision
from paddle.static.nn.windows import FORMATS, convert_to_list, pooled, pooling, require_flag
from paddlewheel.core.errors import InvalidArgument, of_type
from paddlewheel.dispatch import beside, mode
from paddlewheel.dispatch.op_types import activated
from paddlewheel.ops.nn import activation, features, indexed_pool, interpolate as resizing, normalization, pixels, pool
from paddlewheel.values.tensor import Tensor

__all__ = [
    "adaptive_pool2d", "adaptive_pool3d", "add_position_encoding", "affine_channel", "affine_grid", "grid_sampler",
    "image_resize", "image_resize_short", "interpolate", "lrn", "maxout", "pixel_shuffle", "pool2d", "pool3d",
    "resize_bilinear", "resize_linear", "resize_nearest", "resize_trilinear", "shuffle_channel", "similarity_focus",
    "space_to_depth", "temporal_shift", "unfold",
]  # fmt: skip

Sizes = int | Sequence[int]


def _pool(dims: int) -> Callable[..., Tensor]:
    def function(
        input: Tensor,
        pool_size: Sizes = -1,
        pool_type: str = "max",
        pool_stride: Sizes = 1,
        pool_padding: Any = 0,
        global_pooling: bool = False,
        use_cudnn: bool = True,
        ceil_mode: bool = False,
        name: str | None = None,
        exclusive: bool = True,
        data_format: str = FORMATS[dims][0],
    ) -> Tensor:
        require_flag(use_cudnn, "use_cudnn")
        window = pool_size, pool_type, pool_stride, pool_padding
        return pooled(input, pooling(dims, *window, global_pooling, ceil_mode, exclusive, data_format), name)

    doc = 'The "max" or "avg" of each window. An exclusive average leaves the padding out.'
    return layer(input=FLOATS)(named(function, f"pool{dims}d", doc))


def _adaptive(dims: int) -> Callable[..., Any]:
    def function(
        input: Tensor, pool_size: Sizes, pool_type: str = "max", require_index: bool = False, name: str | None = None
    ) -> Any:
        one_of(pool_type, ("max",) if require_index else ("max", "avg"), "pool_type")
        attrs = {"ksize": convert_to_list(pool_size, dims, "pool_size"), "adaptive": True, "name": name}
        if require_index:
            return indexed_pool.MAX_POOL[dims](input, **attrs)
        return (pool.pool2d if dims == 2 else pool.pool3d)(input, pooling_type=pool_type, **attrs)

    doc = "Pool down to `pool_size`. With `require_index` it also gives the position of each maximum."
    return layer(input=FLOATS)(named(function, f"adaptive_pool{dims}d", doc))


pool2d, pool3d = _pool(2), _pool(3)
adaptive_pool2d, adaptive_pool3d = _adaptive(2), _adaptive(3)


@layer(input=TENSOR, out_shape=SIZES, scale=REAL | FLOATS, actual_shape=TENSOR)
def image_resize(
    input: Tensor,
    out_shape: Shape | None = None,
    scale: float | Tensor | None = None,
    name: str | None = None,
    resample: str = "BILINEAR",
    actual_shape: Tensor | None = None,
    align_corners: bool = True,
    align_mode: int = 1,
    data_format: str = "NCHW",
) -> Tensor:
    """Resize to `out_shape` or by `scale`. `actual_shape` wins over both when it runs.

    Without `align_corners`, `align_mode` 0 aligns the centres of pixels and 1 their first corners.
    """
    one_of(resample, [method.upper() for method in resizing.V1], "resample")
    one_of(align_mode, (0, 1), "align_mode")
    one_of(data_format, {3: ("NCW", "NWC", *FORMATS[2]), 5: FORMATS[3]}.get(input.ndim, FORMATS[2]), "data_format")
    of_type(align_corners, bool, "True or False", "align_corners")
    if out_shape is None and not isinstance(scale, Tensor) and (scale is None or scale <= 0):
        raise InvalidArgument(f"Resizing needs `out_shape` or a positive `scale`, but the scale is {scale}.")
    size = out_shape if actual_shape is None else actual_shape
    target = {"scale": scale if isinstance(scale, Tensor) else [scale]} if size is None else {"size": size}
    layout = "NHWC" if data_format.endswith("C") else "NCHW"
    attrs = {"align_corners": align_corners, "align_mode": align_mode, "data_layout": layout}
    out = resizing.V1[resample.lower()](input, **target, **attrs, name=name)
    if actual_shape is not None and isinstance(out_shape, list | tuple):
        known = [-1 if isinstance(each, Tensor) else each for each in out_shape]
        beside.declared(out, [out.shape[0], *known, out.shape[-1]] if layout == "NHWC" else [*out.shape[:2], *known])
    return out


interpolate = image_resize


def _resize(method: str, layout: str) -> Callable[..., Tensor]:
    def function(
        input: Tensor,
        out_shape: Shape | None = None,
        scale: float | Tensor | None = None,
        name: str | None = None,
        actual_shape: Tensor | None = None,
        align_corners: bool = True,
        align_mode: int = 1,
        data_format: str = layout,
    ) -> Tensor:
        return image_resize(input, out_shape, scale, name, method, actual_shape, align_corners, align_mode, data_format)

    return named(function, f"resize_{method.lower()}", f"`image_resize` by {method.lower()} interpolation.")


resize_linear, resize_bilinear = _resize("LINEAR", "NCW"), _resize("BILINEAR", "NCHW")
resize_trilinear = _resize("TRILINEAR", "NCDHW")


def resize_nearest(
    input: Tensor,
    out_shape: Shape | None = None,
    scale: float | Tensor | None = None,
    name: str | None = None,
    actual_shape: Tensor | None = None,
    align_corners: bool = True,
    data_format: str = "NCHW",
) -> Tensor:
    """`image_resize` by the nearest pixel."""
    return image_resize(input, out_shape, scale, name, "NEAREST", actual_shape, align_corners, 1, data_format)


def image_resize_short(input: Tensor, out_short_len: int, resample: str = "BILINEAR") -> Tensor:
    """Resize so that the shorter side has this length, keeping the proportions."""
    if input.ndim != 4 or min(input.shape[2:]) < 1:
        raise InvalidArgument(f"Expected images of a known size, but the shape is {list(input.shape)}.")
    sizes = [int(size * out_short_len / min(input.shape[2:]) + 0.5) for size in input.shape[2:]]
    return image_resize(input, sizes, resample=resample)


@layer(input=FLOATS)
def lrn(
    input: Tensor,
    n: int = 5,
    k: float = 1.0,
    alpha: float = 0.0001,
    beta: float = 0.75,
    name: str | None = None,
    data_format: str = "NCHW",
) -> Tensor:
    """Divide by `(k + alpha · s) ** beta`, where `s` sums the squares of `n` neighbouring channels."""
    one_of(data_format, ("NCHW", "NHWC"), "data_format")
    if input.ndim != 4:
        raise InvalidArgument(f"The input must have 4 axes, but its shape is {list(input.shape)}.")
    return normalization.lrn(input, n=n, k=k, alpha=alpha, beta=beta, data_format=data_format, name=name)[1]


@layer(x=FLOATS)
def maxout(x: Tensor, groups: int, name: str | None = None, axis: int = 1) -> Tensor:
    """The maximum of each run of `groups` channels."""
    one_of(axis, (1, -1, 3), "axis")
    return activation.maxout(x, groups=groups, axis=3 if axis == -1 else axis, name=name)


@layer(x=FLOATS, scale=FLOATS, bias=FLOATS)
def affine_channel(
    x: Tensor,
    scale: Tensor | None = None,
    bias: Tensor | None = None,
    data_layout: str = "NCHW",
    name: str | None = None,
    act: str | None = None,
) -> Tensor:
    """Scale and shift each channel."""
    one_of(data_layout, ("NCHW", "NHWC"), "data_layout")
    with mode.named("affine_channel", name):
        return activated(normalization.affine_channel(x, scale, bias, data_layout=data_layout), act)


@layer(theta=FLOATS, out_shape=INTS)
def affine_grid(theta: Tensor, out_shape: Shape, name: str | None = None) -> Tensor:
    """The sampling points of an affine transform of each image."""
    return left_open(pixels.affine_grid(theta, output_shape=out_shape, name=name), 1, 2)


@layer(x=FLOATS, grid=FLOATS)
def grid_sampler(x: Tensor, grid: Tensor, name: str | None = None) -> Tensor:
    """Sample bilinearly at points from -1 to 1."""
    return pixels.grid_sample(x, grid, name=name)


@layer(x=NUMBERS)
def space_to_depth(x: Tensor, blocksize: int, name: str | None = None) -> Tensor:
    """Trade height and width for channels, in the order of Darknet's reorg layer."""
    return pixels.space_to_depth(x, blocksize=blocksize, name=name)


@layer(x=FLOATS, group=INT)
def shuffle_channel(x: Tensor, group: int, name: str | None = None) -> Tensor:
    """Interleave the channels of `group` groups."""
    return pixels.shuffle_channel(x, group=group, name=name)


@layer(x=FLOATS, upscale_factor=INT)
def pixel_shuffle(x: Tensor, upscale_factor: int) -> Tensor:
    """Trade channels for height and width."""
    return pixels.pixel_shuffle(x, upscale_factor=upscale_factor)


temporal_shift = layer(x=FLOATS, seg_num=INT, shift_ratio=REAL)(vision.temporal_shift)
unfold = layer(x=FLOATS)(common.unfold)


@layer(input=FLOATS, axis=INT, indexes=list_of(INT))
def similarity_focus(input: Tensor, axis: int, indexes: Sequence[int], name: str | None = None) -> Tensor:
    """A mask of the largest elements that share no row or column, in the planes at `indexes` of `axis`."""
    one_of(axis, (1, 2, 3), "axis")
    if not indexes:
        raise InvalidArgument("`indexes` cannot be empty.")
    return features.similarity_focus(input, axis=axis, indexes=indexes, name=name)


@layer(input=FLOATS)
def add_position_encoding(input: Tensor, alpha: float, beta: float, name: str | None = None) -> Tensor:
    """`alpha · input` plus `beta` times the Transformer's sines and cosines of each position."""
    return features.add_position_encoding(input, alpha=alpha, beta=beta, name=name)
