"""Long sums that keep their digits.

A float32 total that takes its terms one by one is off by about 1e-8 for each of them when they are alike, as on a blank
page: 1% after a million. `torch.sum` adds in a cascade, but only along one stretch of evenly spaced elements, and most
other CPU kernels of PyTorch have no cascade at all. Short sums stay on those kernels. GPU kernels add in trees.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

import torch

Axes = tuple[int, ...]

RUN = 1 << 10  # The most terms for one accumulator, which is then off by 1e-5 at most.
VECTOR_RUN = 1 << 16  # The most for a kernel that spreads neighbouring elements over the lanes of its vectors.
CANCELLING_RUN = 1 << 14  # The same where such sums nearly cancel, as in a normalization's gradient.
_MOST_REPEATS = 1 << 14  # Of one index. Looking for repeats costs too much in the batches of a usual size.
_BUCKETS = 1 << 18  # Repeats are counted by the last bits of an index, which bounds the memory.
_NARROW = (torch.float32, torch.complex64, torch.float16, torch.bfloat16)


def can_drift(x: torch.Tensor) -> bool:
    """Whether PyTorch's kernels add up this tensor's elements one by one in float32."""
    return x.is_cpu and x.dtype in _NARROW


def is_recorded(*inputs: torch.Tensor | None) -> bool:
    """Whether autograd will choose the kernel of the gradient."""
    if torch.is_grad_enabled():
        for each in inputs:  # A plain loop, since every convolution comes through here.
            if each is not None and each.requires_grad:
                return True
    return False


def in_float64(function: Callable[[torch.Tensor], torch.Tensor], x: torch.Tensor, terms: int) -> torch.Tensor:
    """`function(x)` of the same type, computed in float64 if its sums have too many `terms`."""
    if terms <= RUN or not can_drift(x):
        return function(x)
    out = function(x.to(torch.promote_types(x.dtype, torch.float64)))
    return out.to(x.dtype if out.is_complex() else x.dtype.to_real())


@functools.lru_cache(maxsize=1024)
def _stretches(shape: torch.Size, strides: tuple[int, ...], axes: Axes) -> tuple[tuple[Axes, int], ...]:
    """The axes in groups whose elements are evenly spaced, each with its length, from the innermost outwards."""
    chosen = [range(len(shape))[axis] for axis in axes] or range(len(shape))
    groups: list[tuple[Axes, int]] = []
    following = None
    for axis in sorted((axis for axis in chosen if shape[axis] > 1), key=strides.__getitem__):
        members, length = groups.pop() if strides[axis] == following else ((), 1)
        groups.append(((*members, axis), length * shape[axis]))
        following = strides[axis] * shape[axis]
    return tuple(groups)


def serial_terms(x: torch.Tensor, axes: Axes) -> int:
    """How many partial sums `torch.sum` adds one by one. No `axes` means all."""
    if len(axes) == 1 or x.numel() <= RUN or x.layout is not torch.strided:
        return 1
    return math.prod(length for _, length in _stretches(x.shape, x.stride(), axes)[1:])


def _partial_sums(x: torch.Tensor, axes: Axes) -> torch.Tensor:
    """Sum one stretch after another, until `torch.sum` can be left the rest."""
    while serial_terms(x, axes) > RUN // 4 and can_drift(x):
        innermost = _stretches(x.shape, x.stride(), axes)[0][0]
        x = x.sum(innermost, True, dtype=torch.promote_types(x.dtype, torch.float32))
    return x


def total(x: torch.Tensor, axes: Axes = (), keepdim: bool = False) -> torch.Tensor:
    partial = _partial_sums(x, axes)
    out = torch.sum(partial, axes, keepdim)
    return out if partial is x else out.to(x.dtype)


def mean(x: torch.Tensor, axes: Axes = (), keepdim: bool = False) -> torch.Tensor:
    partial = _partial_sums(x, axes)
    out = torch.mean(partial, axes, keepdim)
    return out if partial is x else (out / (x.numel() // partial.numel())).to(x.dtype)


def total_to(x: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    """Sum over the axes along which `shape` broadcasts to that of `x`."""
    if x.numel() > RUN and (added := x.ndim - len(shape)) >= 0:
        axes = (*range(added), *(added + axis for axis, size in enumerate(shape) if size == 1))
        if len(axes) > 1 and (partial := _partial_sums(x, axes)) is not x:
            return partial.sum_to_size(shape).to(x.dtype)
    return x.sum_to_size(shape)


def squares(x: torch.Tensor) -> torch.Tensor:
    """The sum of the squares of all elements of a real tensor, in at least float32."""
    flat = (x.float() if x.element_size() < 4 else x).reshape(-1)
    if flat.numel() <= 16 * RUN or not can_drift(flat):
        return torch.dot(flat, flat)
    if is_recorded(flat):
        return flat.square().sum()
    whole = flat.numel() // RUN * RUN
    lengths, rest = torch.linalg.vector_norm(flat[:whole].view(-1, RUN), 2, 1), flat[whole:]
    return lengths.square_().sum() + torch.dot(rest, rest)


def norm(x: torch.Tensor, p: float = 2, axes: Axes = (), keepdim: bool = False) -> torch.Tensor:
    terms = x.numel()
    if terms <= RUN or math.isinf(p):
        return torch.linalg.vector_norm(x, p, axes or None, keepdim)
    if axes:
        terms = math.prod(x.shape[axis] for axis in axes)
    if p == 2 and x.dtype is torch.float32 and x.is_contiguous():
        if not (axes or keepdim or is_recorded(x)):
            return squares(x).sqrt()
        if axes in ((-1,), (x.ndim - 1,)):  # Only this case has a vectorized kernel, with at least eight lanes.
            terms //= 8
    return in_float64(lambda x: torch.linalg.vector_norm(x, p, axes or None, keepdim), x, terms)


def has_many_repeats(index: torch.Tensor) -> bool:
    """Whether adding rows at these indices makes a long sum. It may err towards yes, and takes wrong indices too."""
    if index.numel() <= _MOST_REPEATS or not index.is_cpu:
        return False
    return int((index.reshape(-1).long() & _BUCKETS - 1).bincount().max()) > _MOST_REPEATS


def is_picked_often(x: torch.Tensor, *indices: torch.Tensor) -> bool:
    """Whether autograd would make a long sum for an element of `x` that these indices pick, so that float64 is due."""
    return x.requires_grad and is_recorded(x) and x.dtype is torch.float32 and all(map(has_many_repeats, indices))


def add_at_(out: torch.Tensor, axis: int, index: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    """`out.index_add_`, also for an index that repeats very often."""
    if has_many_repeats(index) and can_drift(rows):
        index, places = index.unique(return_inverse=True)
        shape = list(rows.shape)
        shape[axis] = len(index)
        wide = rows.to(torch.promote_types(rows.dtype, torch.float64))
        rows = wide.new_zeros(shape).index_add_(axis, places, wide).to(rows.dtype)
    return out.index_add_(axis, index, rows)


def is_long_axis(x: torch.Tensor, axis: int) -> bool:
    """Whether the softmax kernels drift along it. They are vectorized only along the last axis."""
    if x.numel() <= RUN or x.shape[axis] <= (VECTOR_RUN if axis in (-1, x.ndim - 1) else RUN):
        return False
    return x.is_cpu and x.dtype is torch.float32


def softmax(x: torch.Tensor, axis: int) -> torch.Tensor:
    """A long one is normalized once more, which also leaves nothing for the gradient's kernel to sum."""
    out = torch.softmax(x, axis)
    return out / out.sum(axis, True) if is_long_axis(x, axis) else out


def log_softmax(x: torch.Tensor, axis: int) -> torch.Tensor:
    out = torch.log_softmax(x, axis)
    return out - out.logsumexp(axis, True) if is_long_axis(x, axis) else out
