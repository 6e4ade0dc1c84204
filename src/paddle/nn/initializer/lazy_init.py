"""Where Paddle keeps `LazyGuard`."""

from paddle.base.lazy import LazyGuard

__all__ = ["LazyGuard"]
