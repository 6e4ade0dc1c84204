"""Limits on gradients, as 1.x spelled them. `need_clip` is a function that chooses the parameters."""

from __future__ import annotations

from collections.abc import Callable

from paddle.nn.clip import (
    ClipGradBase,
    ClipGradByGlobalNorm,
    ClipGradByNorm,
    ClipGradByValue,
    ErrorClipByValue,
    GradientClipBase,
    append_gradient_clip_ops,
    error_clip_callback,
    set_gradient_clip,
)
from paddlewheel.core.errors import WrongType
from paddlewheel.values.tensor import Tensor

__all__ = [
    "ClipGradByGlobalNorm", "ClipGradByNorm", "ClipGradByValue", "ErrorClipByValue", "GradientClipBase",
    "GradientClipByGlobalNorm", "GradientClipByNorm", "GradientClipByValue", "append_gradient_clip_ops",
    "error_clip_callback", "set_gradient_clip",
]  # fmt: skip

Chooser = Callable[[Tensor], bool] | None


class _Choosing(ClipGradBase):
    def _choose(self, need_clip: Chooser) -> None:
        if not (need_clip is None or callable(need_clip)):
            raise WrongType(f"`need_clip` must be a function of a parameter, but got {need_clip!r}.")
        self._need_clip_func = need_clip

    def _applies_to(self, param: Tensor) -> bool:
        return super()._applies_to(param) and (self._need_clip_func is None or self._need_clip_func(param))


class GradientClipByValue(_Choosing, ClipGradByValue):
    """Keep each element between `min`, by default `-max`, and `max`."""

    def __init__(self, max: float, min: float | None = None, need_clip: Chooser = None) -> None:
        super().__init__(max, min)
        self._choose(need_clip)


class GradientClipByNorm(_Choosing, ClipGradByNorm):
    """Scale each gradient on its own, so that its L2 norm is at most `clip_norm`."""

    def __init__(self, clip_norm: float, need_clip: Chooser = None) -> None:
        super().__init__(clip_norm)
        self._choose(need_clip)


class GradientClipByGlobalNorm(_Choosing, ClipGradByGlobalNorm):
    """Scale all gradients by one factor, so that their joint L2 norm is at most `clip_norm`."""

    _in_place = False

    def __init__(self, clip_norm: float, group_name: str = "default_group", need_clip: Chooser = None) -> None:
        super().__init__(clip_norm, group_name)
        self._choose(need_clip)
