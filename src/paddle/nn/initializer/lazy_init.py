"""Where Paddle keeps `LazyGuard`."""

from paddle._core.lazy_parameters import LazyGuard

__all__ = ["LazyGuard"]
