"""Adding, dropping, repeating and turning axes."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ops.creation import as_longs
from paddlewheel.ops.rules import as_axis, broadcast_shapes, same, sum_to, with_size
from paddlewheel.schema import MAY_ALIAS, UNKNOWN, VIEW, Dynamic, Legacy, Spec
from paddlewheel.schema.spelling import Attrs
from paddlewheel.values.nested import TensorArray


def _squeezed(shape: Sequence[int], axes: Sequence[int]) -> list[int]:
    chosen = {as_axis(axis, len(shape)) for axis in axes} or range(len(shape))
    # An unknown size that is named can only have been meant as 1.
    return [n for axis, n in enumerate(shape) if axis not in chosen or (n != 1 and not (axes and n == UNKNOWN))]


@op(legacy=[Legacy("squeeze2", unused=["XShape"]), Legacy("squeeze")], aliasing=VIEW)
def squeeze(x: torch.Tensor, *, axes: tuple[int, ...] = ()) -> torch.Tensor:
    return x.squeeze(axes[0]) if len(axes) == 1 else x.view(_squeezed(x.shape, axes))


@squeeze.infer
def _(x: Spec, *, axes: tuple[int, ...]) -> Spec:
    if any(axis is UNKNOWN for axis in axes):
        return x.shaped([UNKNOWN] * (x.ndim - len(axes)))
    return x.shaped(_squeezed(x.shape, axes))


_NEW_AXES = Dynamic("axes", tensor="AxesTensor", items="AxesTensorList")


@op(
    legacy=[Legacy("unsqueeze2", axes=_NEW_AXES, unused=["XShape"]), Legacy("unsqueeze", axes=_NEW_AXES)], aliasing=VIEW
)
def unsqueeze(x: torch.Tensor, *, axes: tuple[int, ...] = ()) -> torch.Tensor:
    """The axes are inserted one after another."""
    for axis in axes:
        x = x.unsqueeze(axis)
    return x


@unsqueeze.infer
def _(x: Spec, *, axes: tuple[int, ...]) -> Spec:
    shape = list(x.shape)
    for axis in axes:
        shape.insert(as_axis(axis, len(shape) + 1), 1)
    return x.shaped(shape)


@squeeze.gradient
@unsqueeze.gradient
def _(x_shape: torch.Size, out_grad: torch.Tensor) -> torch.Tensor:
    return out_grad.reshape(x_shape)


def _expanded(x: Spec, *, shape: tuple[int, ...]) -> Spec:
    extra = len(shape) - x.ndim
    if extra < 0 or any(size < 0 and size is not UNKNOWN for size in shape[:extra]):
        raise InvalidArgument(f"A tensor of shape {list(x.shape)} cannot be expanded to {list(shape)}.")
    sizes = list(shape[:extra])
    for old, new in zip(x.shape, shape[extra:], strict=True):
        if old not in (1, UNKNOWN, new) and new != -1:
            raise InvalidArgument(f"Only sizes of 1 can be expanded, so {list(x.shape)} cannot become {list(shape)}.")
        sizes.append(old if new == -1 and not (new is UNKNOWN and old == 1) else new)
    return x.shaped(sizes)


@op(
    legacy=Legacy("expand_v2", shape=Dynamic("shape", tensor="Shape", items="expand_shapes_tensor")),
    infer=_expanded,
    aliasing=MAY_ALIAS,
)
def expand(x: torch.Tensor, *, shape: tuple[int, ...] = ()) -> torch.Tensor:
    return x.expand(shape)


@op(legacy="expand_as_v2", aliasing=MAY_ALIAS)
def expand_as(x: torch.Tensor, y: torch.Tensor | None, *, target_shape: tuple[int, ...] = ()) -> torch.Tensor:
    return x.expand(target_shape if y is None else y.shape)


@expand_as.infer
def _(x: Spec, y: Spec | None, *, target_shape: tuple[int, ...]) -> Spec:
    return _expanded(x, shape=target_shape if y is None else y.shape)


@expand.gradient
@expand_as.gradient
def _(x_shape: torch.Size, out_grad: torch.Tensor) -> torch.Tensor:
    return sum_to(out_grad, x_shape)


@op(legacy=Legacy("expand_as", y="target_tensor"), infer=lambda x, y: x.shaped(y.shape))
def tile_as(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """What `expand_as` did in 1.x: repeat whole copies until the shape is that of `y`."""
    if x.ndim != y.ndim or any(not old or new % old for old, new in zip(x.shape, y.shape, strict=True)):
        raise InvalidArgument(f"Each size of {list(y.shape)} must be a multiple of that of {list(x.shape)}.")
    return x.repeat([new // old for old, new in zip(x.shape, y.shape, strict=True)])


@op(
    legacy=[
        Legacy("tile", repeat_times=Dynamic("repeat_times", tensor="RepeatTimes", items="repeat_times_tensor")),
        Legacy("expand", repeat_times=Dynamic("expand_times", tensor="ExpandTimes", items="expand_times_tensor")),
    ]
)
def tile(x: torch.Tensor, *, repeat_times: tuple[int, ...] = ()) -> torch.Tensor:
    return torch.tile(x, repeat_times)


@tile.infer
def _(x: Spec, *, repeat_times: tuple[int, ...]) -> Spec:
    if any(count < 0 and count is not UNKNOWN for count in repeat_times):
        raise InvalidArgument(f"The numbers of copies must not be negative, but they are {list(repeat_times)}.")
    shape = (1,) * (len(repeat_times) - x.ndim) + x.shape
    counts = (1,) * (x.ndim - len(repeat_times)) + repeat_times
    return x.shaped(size * count for size, count in zip(shape, counts, strict=True))


@op(
    legacy="broadcast_tensors",
    infer=lambda x: [each.shaped(broadcast_shapes(*(other.shape for other in x))) for each in x],
    aliasing=MAY_ALIAS,
)
def broadcast_tensors(x: list[torch.Tensor]) -> list[torch.Tensor]:
    return list(torch.broadcast_tensors(*x))


def _read_dims(attrs: Attrs) -> None:
    if "dims" in attrs:
        attrs["axis"] = attrs["dims"]


def _turned(x: Spec, *, axis: tuple[int, ...]) -> Spec:
    for each in axis:
        as_axis(each, x.ndim)
    return x


@op(legacy=[Legacy("flip", read=_read_dims), Legacy("reverse")], infer=_turned)
def flip(x: torch.Tensor, *, axis: tuple[int, ...]) -> torch.Tensor:
    if isinstance(x, TensorArray):
        return TensorArray(reversed(x))
    return x.flip(tuple({as_axis(each, x.ndim) for each in axis}))


@op(
    legacy=Legacy(
        "roll", shifts=Dynamic("shifts", tensor="ShiftsTensor"), read=_read_dims, write=as_longs("shifts", "axis")
    ),
    infer=_turned,
)
def roll(x: torch.Tensor, *, shifts: tuple[int, ...] = (), axis: tuple[int, ...] = ()) -> torch.Tensor:
    return x.roll(shifts, axis)


@op(legacy=Legacy("repeat_interleave", counts="RepeatsTensor", repeats="Repeats", axis="dim"))
def repeat_interleave(x: torch.Tensor, counts: torch.Tensor | None, *, repeats: int = 0, axis: int = 0) -> torch.Tensor:
    return x.repeat_interleave(repeats if counts is None else counts, axis)


@repeat_interleave.infer
def _(x: Spec, counts: Spec | None, *, repeats: int, axis: int) -> Spec:
    size = x.shape[as_axis(axis, x.ndim)]
    return x.shaped(with_size(x.shape, axis, size * repeats if counts is None else UNKNOWN))


@op(infer=lambda x, *, shape: x.shaped(shape), aliasing=VIEW, lod=False)
def as_strided(x: torch.Tensor, *, shape: tuple[int, ...], stride: tuple[int, ...], offset: int = 0) -> torch.Tensor:
    """`offset` counts bytes from the start of the memory."""
    if offset % x.element_size():
        raise InvalidArgument(
            f"`offset` counts bytes and must be a multiple of {x.element_size()}, but it is {offset}."
        )
    return x.as_strided(shape, stride, offset // x.element_size())


@op(aliasing=VIEW, lod=False)
def tensor_unfold(x: torch.Tensor, *, axis: int, size: int, step: int) -> torch.Tensor:
    return x.unfold(axis, size, step)


@tensor_unfold.infer
def _(x: Spec, *, axis: int, size: int, step: int) -> Spec:
    return x.shaped((*with_size(x.shape, axis, (x.shape[axis] - size) // step + 1), size))


@op(aliasing=VIEW, differentiable=False)
def view_dtype(x: torch.Tensor, *, dtype: DType = dtypes.float32) -> torch.Tensor:
    return x.view(dtype.torch)


@view_dtype.infer
def _(x: Spec, *, dtype: DType) -> Spec:
    if x.dtype.itemsize == dtype.itemsize:
        return same(x).typed(dtype)
    return Spec(with_size(x.shape, -1, x.shape[-1] * x.dtype.itemsize // dtype.itemsize), dtype)
