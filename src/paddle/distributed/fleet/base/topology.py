"""The ranks of a hybrid job as a grid, and the groups along its axes."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle.distributed.communication.group import Group, new_group
from paddle.distributed.parallel import ParallelMode
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.parallel import job


class CommunicateTopology:
    """Ranks are numbered row by row, so neighbours differ along the last axis."""

    def __init__(
        self,
        hybrid_group_names: Sequence[str] = ["data", "pipe", "sharding", "sep", "context", "model"],
        dims: Sequence[int] = [1, 1, 1, 1, 1, 1],
    ) -> None:
        self._names, self._grid = list(hybrid_group_names), np.arange(np.prod(dims)).reshape(dims)

    def get_hybrid_group_names(self) -> list[str]:
        return self._names

    def get_dim(self, axis_name: str) -> int:
        return self._grid.shape[self._names.index(axis_name)] if axis_name in self._names else 1

    get_dim_size = get_dim

    def world_size(self) -> int:
        return self._grid.size

    def get_rank(self, **args: int) -> int:
        return int(self._grid[tuple(args[name] for name in self._names)])

    def get_coord(self, rank: int) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(rank, self._grid.shape)))

    def get_axis_list(self, axis_name: str, index: int) -> list[int]:
        return self._grid.take(index, self._names.index(axis_name)).ravel().tolist()

    def get_comm_list(self, *axis_names: str) -> list[list[int]]:
        """The sets of ranks that differ only along these axes."""
        axes = [self._names.index(name) for name in axis_names if name in self._names]
        size = int(np.prod([self._grid.shape[axis] for axis in axes]))
        return np.moveaxis(self._grid, axes, range(-len(axes), 0)).reshape(-1, size).tolist()


class HybridCommunicateGroup:
    """This rank's groups. For each of data, model, sharding, pipe and sep parallelism there are the methods
    `get_<kind>_parallel_group`, `_rank`, `_world_size` and `_group_src_rank`."""

    def __init__(self, topology: CommunicateTopology, hybrid_configs: Any = None) -> None:
        if topology.world_size() != job.world_size():
            raise InvalidArgument(
                f"The degrees multiply to {topology.world_size()}, but there are {job.world_size()} ranks."
            )
        self._topo, self.nranks, self.global_rank = topology, job.world_size(), job.rank()
        self._made: dict[tuple[tuple[int, ...], ...], Group] = {}
        self._groups = {kind: self._own_group(kind) for kind in _KINDS}
        self.replicas = self._own_group("data", "sharding")  # The ranks that hold the same weights and see other data.

    def _own_group(self, *axes: str) -> Group:
        sets = tuple(map(tuple, self._topo.get_comm_list(*axes)))
        if sets not in self._made:
            self._made[sets] = next(filter(Group.is_member, [new_group(ranks) for ranks in sets]))
        return self._made[sets]

    def topology(self) -> CommunicateTopology:
        return self._topo

    def get_global_rank(self) -> int:
        return self.global_rank

    def get_stage_id(self) -> int:
        return 0

    def get_parallel_mode(self) -> int:
        if self._groups["model"].nranks > 1:
            return ParallelMode.TENSOR_PARALLEL
        return ParallelMode.SHARDING_PARALLEL if self._groups["sharding"].nranks > 1 else ParallelMode.DATA_PARALLEL

    def _about(self, kind: str, what: str) -> Any:
        group = self._groups[kind]
        return {"group": group, "rank": group.rank, "world_size": group.nranks, "group_src_rank": group.ranks[0]}[what]


_KINDS = ("data", "model", "sharding", "pipe", "sep")
for _kind in _KINDS:
    for _what in ("group", "rank", "world_size", "group_src_rank"):
        _method = functools.partialmethod(HybridCommunicateGroup._about, _kind, _what)
        setattr(HybridCommunicateGroup, f"get_{_kind}_parallel_{_what}", _method)
