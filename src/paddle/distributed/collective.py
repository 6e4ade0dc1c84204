"""Where groups and the tensor-parallel exchanges were before 2.4."""

from paddle.distributed.communication import all_gather, all_reduce, barrier, broadcast
from paddle.distributed.communication.group import Group, _get_default_group, _get_global_group, get_group, new_group
from paddle.distributed.fleet.layers.mpu.mp_ops import (
    _c_concat,
    _c_identity,
    _c_lookup_table,
    _c_softmax_with_cross_entropy,
    _c_split,
    _mp_allreduce,
)

__all__ = [
    "Group", "_c_concat", "_c_identity", "_c_lookup_table", "_c_softmax_with_cross_entropy", "_c_split",
    "_get_default_group", "_get_global_group", "_mp_allreduce", "all_gather", "all_reduce", "barrier", "broadcast",
    "get_group", "new_group",
]  # fmt: skip
