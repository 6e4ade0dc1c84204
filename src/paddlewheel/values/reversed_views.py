"""Views with negative strides, which Paddle has and PyTorch has not.

Such a view is a copy that is tied to its source. Whatever writes into an eager tensor calls `propagate`, which carries
the write to the other side. Ties are kept by memory, so they also hold for views of the copy and of the source.
"""

from __future__ import annotations

import weakref
from collections.abc import Sequence

import torch

TIES: dict[int, list[_Tie]] = {}
"""For the id of a storage, the ties that it takes part in. While it is empty, `propagate` has nothing to do."""


class _Tie:
    """It lasts as long as the copy's memory, and so must not hold that."""

    def __init__(self, source: torch.Tensor, axes: Sequence[int], copy: torch.Tensor) -> None:
        self.source, self.axes, self._strides = source, axes, copy.stride()
        self._copy, self._storage = weakref.ref(copy), weakref.ref(copy.untyped_storage())
        self.keys = id(source.untyped_storage()), id(copy.untyped_storage())
        for key in self.keys:
            TIES.setdefault(key, []).append(self)
        weakref.finalize(copy.untyped_storage(), self._untie)

    def _untie(self) -> None:
        for key in self.keys:
            TIES[key].remove(self)
            if not TIES[key]:
                del TIES[key]

    def copy(self) -> torch.Tensor:
        """If only detached views of it are left, it is made again over their memory."""
        found = self._copy()
        if found is None:
            found = self.source.new_empty(0).set_(self._storage(), 0, self.source.shape, self._strides)
        return found


def _spaced_strides(source: torch.Tensor, axes: Sequence[int]) -> list[int]:
    """Strides that are never contiguous, and by which just those axes can merge that could with negative strides."""
    strides, span, seamless = [1] * source.ndim, 2, None
    for axis in reversed(range(source.ndim)):
        size, signed = source.shape[axis], source.stride(axis) * (-1 if axis in axes else 1)
        if size > 1:
            strides[axis] = span + (seamless not in (None, signed))
            span, seamless = strides[axis] * size, signed * size
    return strides


def reversed_view(source: torch.Tensor, axes: Sequence[int]) -> torch.Tensor:
    """`source` with the order along `axes` reversed."""
    if not source.numel() or all(source.shape[axis] == 1 for axis in axes):
        return source
    if type(source) is not torch.Tensor:  # It is spread over ranks, or is an integer with a gradient.
        return source.flip(axes)
    for tie in TIES.get(id(source.untyped_storage()), ()):
        if not source.requires_grad and list(tie.axes) == list(axes) and source.is_set_to(tie.copy()):
            return tie.source.detach()  # Reversed twice, it has ordinary strides again.
    copy = source.new_empty_strided(source.shape, _spaced_strides(source, axes)).copy_(source.flip(axes))
    _Tie(source, axes, copy)
    return copy


def propagate(written: torch.Tensor, recorded: bool = True, came_by: _Tie | None = None) -> None:
    """Update what is tied to the memory of `written`. Autograd sees that if it saw the write, which `recorded` says."""
    key = id(written.untyped_storage()) if written.layout is torch.strided else 0
    for tie in [each for each in TIES.get(key, ()) if each is not came_by]:
        target, origin = (tie.copy(), tie.source) if key == tie.keys[0] else (tie.source, tie.copy())
        if not recorded or not _copied_with_history(target, origin, tie.axes):
            target.data.copy_(origin.data.flip(tie.axes))
        propagate(target, recorded, tie)


def _copied_with_history(target: torch.Tensor, origin: torch.Tensor, axes: Sequence[int]) -> bool:
    try:
        target.copy_(origin.flip(axes))
    except RuntimeError:  # Autograd cannot record a write through a view of a trained leaf.
        return False
    return True
