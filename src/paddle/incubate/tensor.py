"""The first home of the segment reductions."""

from paddle.geometric import segment_max, segment_mean, segment_min, segment_sum

__all__ = ["segment_max", "segment_mean", "segment_min", "segment_sum"]
