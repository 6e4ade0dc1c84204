"""Calling an op: the only place that asks whether to compute now or to add to a program."""

from paddlewheel.dispatch.calling import CallableOp, detached_op, op, sampling_op

__all__ = ["CallableOp", "detached_op", "op", "sampling_op"]
