"""The limits on gradients that eager scripts gave to `minimize` before 1.8."""

from __future__ import annotations

from paddle.fluid import clip

__all__ = ["GradClipByGlobalNorm", "GradClipByNorm", "GradClipByValue"]


class GradClipByValue(clip.GradientClipByValue):
    """Keep each element between the two. A `min_value` of None means `-max_value`."""

    def __init__(self, min_value: float | None, max_value: float) -> None:
        super().__init__(max_value, min_value)


class GradClipByNorm(clip.GradientClipByNorm):
    def __init__(self, clip_norm: float) -> None:
        super().__init__(clip_norm)


class GradClipByGlobalNorm(clip.GradientClipByGlobalNorm):
    def __init__(self, max_global_norm: float, dtype: str = "float32") -> None:
        """`dtype` is a hint: the norm has the type of the gradients."""
        super().__init__(max_global_norm)
