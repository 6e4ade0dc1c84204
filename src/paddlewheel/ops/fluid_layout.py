"""The 1.x ops that make, repeat, cut and pad tensors, and that later releases dropped or changed."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch.nn import functional

from paddlewheel.core import dtypes, randomness
from paddlewheel.core.dtypes import DType
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ops import basic, random
from paddlewheel.ops.rules import same, with_size
from paddlewheel.schema import MAY_ALIAS, RANDOM, UNKNOWN, Dynamic, Legacy, Number, Spec
from paddlewheel.schema.spelling import Long
from paddlewheel.values.nested import Ragged


def _batch_shape(like: Sequence[int], shape: Sequence[int], source: int, target: int) -> tuple[int, ...]:
    return with_size(shape, target, like[source])


def _like_batch(input: Spec, *, shape: tuple[int, ...], dtype: DType, input_dim_idx: int, output_dim_idx: int) -> Spec:
    return Spec(_batch_shape(input.shape, shape, input_dim_idx, output_dim_idx), dtype, 0)


_FULL = basic.full.spellings[0]


@op(
    legacy=Legacy("fill_constant_batch_size_like", extra=_FULL.extra, read=_FULL.read, write=_FULL.write),
    infer=_like_batch,
    differentiable=False,
    lod=False,
)
def full_batch_size_like(
    input: Ragged,
    *,
    shape: tuple[int, ...],
    value: Number = 0.0,
    dtype: DType = dtypes.float32,
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
) -> torch.Tensor:
    """The batch size of a tensor with a LoD is its number of sequences."""
    like = (len(input.lod[-1]) - 1,) if input.lod and not input_dim_idx else input.data.shape
    shape = _batch_shape(like, shape, input_dim_idx, output_dim_idx)
    return basic.full.kernel(shape=shape, value=value, dtype=dtype)


@op(legacy="uniform_random_batch_size_like", infer=_like_batch, effects=RANDOM, differentiable=False, lod=False)
def uniform_batch_size_like(
    input: torch.Tensor,
    *,
    shape: tuple[int, ...],
    min: float = -1.0,
    max: float = 1.0,
    seed: int = 0,
    dtype: DType = dtypes.float32,
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    diag_num: int = 0,
    diag_step: int = 0,
    diag_val: float = 1.0,
) -> torch.Tensor:
    shape = _batch_shape(input.shape, shape, input_dim_idx, output_dim_idx)
    diagonal = {"diag_num": diag_num, "diag_step": diag_step, "diag_val": diag_val}
    return random.uniform.kernel(shape=shape, min=min, max=max, seed=seed, dtype=dtype, **diagonal)


@op(legacy="gaussian_random_batch_size_like", infer=_like_batch, effects=RANDOM, differentiable=False, lod=False)
def gaussian_batch_size_like(
    input: torch.Tensor,
    *,
    shape: tuple[int, ...],
    mean: float = 0.0,
    std: float = 1.0,
    seed: int = 0,
    dtype: DType = dtypes.float32,
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
) -> torch.Tensor:
    shape = _batch_shape(input.shape, shape, input_dim_idx, output_dim_idx)
    return random.gaussian.kernel(shape=shape, mean=mean, std=std, seed=seed, dtype=dtype)


@op(legacy="pad_constant_like", infer=lambda x, y: y.shaped(x.shape))
def pad_constant_like(x: torch.Tensor, y: torch.Tensor, *, pad_value: float = 0.0) -> torch.Tensor:
    """Pad `y` at the end of each axis to the shape of `x`."""
    if x.ndim != y.ndim or any(part > whole for part, whole in zip(y.shape, x.shape, strict=True)):
        raise InvalidArgument(f"The shape {list(y.shape)} cannot be padded to {list(x.shape)}.")
    widths = [each for axis in reversed(range(x.ndim)) for each in (0, x.shape[axis] - y.shape[axis])]
    return functional.pad(y, widths, value=pad_value)


PAD_MODES = {"constant": "constant", "reflect": "reflect", "edge": "replicate"}


@op(legacy=Legacy("pad2d", paddings=Dynamic("paddings", "Paddings")))
def pad2d(
    x: torch.Tensor,
    *,
    paddings: tuple[int, ...] = (),
    mode: str = "constant",
    pad_value: float = 0.0,
    data_format: str = "NCHW",
) -> torch.Tensor:
    """`paddings` is top, bottom, left, right."""
    top, bottom, left, right = paddings
    planes = x if data_format == "NCHW" else x.movedim(3, 1)
    padded = functional.pad(
        planes, (left, right, top, bottom), PAD_MODES[mode], pad_value if mode == "constant" else None
    )
    return padded if data_format == "NCHW" else padded.movedim(1, 3)


@pad2d.infer
def _(x: Spec, *, paddings: tuple[int, ...], mode: str, data_format: str) -> Spec:
    if x.ndim != 4 or mode not in PAD_MODES:
        raise InvalidArgument(f"Expected four axes and a mode of {list(PAD_MODES)}, but got {x.ndim} and {mode!r}.")
    top, bottom, left, right = paddings if len(paddings) == 4 else (UNKNOWN,) * 4
    added = (0, 0, top + bottom, left + right) if data_format == "NCHW" else (0, top + bottom, left + right, 0)
    return x.shaped(size + more for size, more in zip(x.shape, added, strict=True))


def _folded(shape: Sequence[int], blocksize: int) -> tuple[int, ...]:
    batch, channels, height, width = shape
    if max(channels % blocksize**2, height % blocksize, width % blocksize) > 0:
        raise InvalidArgument(f"Height and width must divide by {blocksize}, and channels by its square.")
    return batch, channels * blocksize**2, height // blocksize, width // blocksize


@op(
    legacy=Legacy("space_to_depth", write=lambda attrs: attrs.update(blocksize=Long(attrs["blocksize"]))),
    infer=lambda x, *, blocksize: x.shaped(_folded(x.shape, blocksize)),
    aliasing=MAY_ALIAS,
)
def space_to_depth(x: torch.Tensor, *, blocksize: int = 2) -> torch.Tensor:
    """Darknet's reorg layer, whose order is not that of `pixel_unshuffle`."""
    shape = _folded(x.shape, blocksize)
    return x.unflatten(1, (blocksize, blocksize, -1)).permute(0, 3, 4, 1, 5, 2).reshape(shape)


@op(legacy="shuffle_channel", infer=same, aliasing=MAY_ALIAS)
def shuffle_channel(x: torch.Tensor, *, group: int = 1) -> torch.Tensor:
    return x.unflatten(1, (group, -1)).transpose(1, 2).flatten(1, 2)


@op(
    legacy=Legacy("random_crop", unused=["SeedOut"], ignored=["Seed"], seed="startup_seed"),
    infer=lambda x, *, shape: x.shaped((*x.shape[: x.ndim - len(shape)], *shape)),
    effects=RANDOM,
    differentiable=False,
)
def random_crop(x: torch.Tensor, *, shape: tuple[int, ...], seed: int = 0) -> torch.Tensor:
    """Cut the last axes down to `shape`, at another place for each sample."""
    leading = x.shape[: x.ndim - len(shape)]
    parts, generator = x.reshape(-1, *x.shape[len(leading) :]), randomness.generator(x.device, seed)
    for axis, size in enumerate(shape, 1):
        windows = parts.unfold(axis, size, 1).movedim(axis, 1)
        starts = torch.randint(windows.shape[1], (len(parts),), generator=generator, device=x.device)
        parts = windows[torch.arange(len(parts), device=x.device), starts].movedim(-1, axis)
    return parts.reshape(*leading, *shape)


@op(
    legacy="sampling_id",
    infer=lambda x: x.shaped(x.shape[:1]),
    effects=RANDOM,
    differentiable=False,
)
def sampling_id(x: torch.Tensor, *, min: float = 0.0, max: float = 1.0, seed: int = 0) -> torch.Tensor:
    """Draw a column of each row of probabilities. The index has the type of `x`."""
    drawn = x.new_empty(len(x), 1).uniform_(min, max, generator=randomness.generator(x.device, seed))
    return (x.cumsum(1)[:, :-1] <= drawn).sum(1).to(x.dtype)


@op(
    legacy=Legacy("shuffle_batch", unused=["ShuffleIdx", "SeedOut"], ignored=["Seed"], seed="startup_seed"),
    infer=same,
    effects=RANDOM,
)
def shuffle_batch(x: torch.Tensor, *, seed: int = 0) -> torch.Tensor:
    rows = x.reshape(-1, x.shape[-1])
    order = torch.randperm(len(rows), generator=randomness.generator(x.device, seed), device=x.device)
    return rows[order].reshape(x.shape)


def _columns(shape: Sequence[int], start_index: int, length: int) -> slice:
    if len(shape) != 2 or not -shape[1] <= start_index < shape[1]:
        raise InvalidArgument(f"Expected matrices that have a column {start_index}, but a shape is {list(shape)}.")
    first = start_index % shape[1]
    return slice(first, shape[1] if length < 0 else min(first + length, shape[1]))


def _partial_spec(x: Sequence[Spec], start_index: int, length: int) -> Spec:
    spans = (_columns(each.shape, start_index, length) for each in x)
    return x[0].shaped((x[0].shape[0], sum(span.stop - span.start for span in spans)))


@op(legacy="partial_concat", infer=lambda x, *, start_index, length: _partial_spec(x, start_index, length))
def partial_concat(x: list[torch.Tensor], *, start_index: int = 0, length: int = -1) -> torch.Tensor:
    return torch.cat([each[:, _columns(each.shape, start_index, length)] for each in x], 1)


@op(legacy="partial_sum", infer=lambda x, *, start_index, length: _partial_spec(x[:1], start_index, length))
def partial_sum(x: list[torch.Tensor], *, start_index: int = 0, length: int = -1) -> torch.Tensor:
    parts = [each[:, _columns(each.shape, start_index, length)] for each in x]
    return torch.stack(parts).sum(0, dtype=x[0].dtype)
