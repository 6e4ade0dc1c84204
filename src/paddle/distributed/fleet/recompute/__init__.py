"""Saving memory by recomputation. As in Paddle, the function `recompute` hides the module of that name."""

from paddle.distributed.fleet.recompute.recompute import recompute, recompute_sequential
