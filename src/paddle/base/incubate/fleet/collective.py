"""Collective training, under its 1.x path."""

from paddle.distributed.fleet import DistributedStrategy, fleet

__all__ = ["DistributedStrategy", "fleet"]
