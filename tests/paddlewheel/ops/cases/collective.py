"""Alone, a rank gets its own data back. tests/paddlewheel/parallel runs these among several."""

import numpy as np
from op_cases import case, real

X, AMONG = real(2, 4), {"ring_id": 1, "only": "spelling"}

case("all_reduce_ reduce_ broadcast_ all_to_all enter_whole leave_summed", X, want=np.copy)
case("all_gather reduce_scatter enter_split leave_joined", X, nranks=1, want=np.copy)
case("average_", [X, real(3)], want=tuple)
case("scatter_", X, [X], want=lambda _, parts: parts[0])

case("all_reduce_", X, kind="max", **AMONG)
case("reduce_", X, kind="min", root=1, **AMONG)
case("broadcast_", X, root=1, **AMONG)
case("average_", [X], **AMONG)
case("all_gather enter_split leave_joined", X, nranks=2, axis=1, **AMONG)
case("reduce_scatter", X, nranks=2, axis=1, kind="max", **AMONG)
case("all_to_all", X, sent=[2, 0], received=[2, 1], **AMONG)
case("scatter_", X, [X, X], root=1, **AMONG)
case("send", X, peer=1, **AMONG)
case("receive", out_shape=[2], dtype="int64", peer=1, **AMONG)
case("barrier", **AMONG)
case("enter_whole leave_summed", X, **AMONG)
