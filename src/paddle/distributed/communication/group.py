"""Groups of ranks."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from typing import Any

from paddlewheel.backend import groups
from paddlewheel.core import places
from paddlewheel.core.errors import InvalidArgument, NotFound
from paddlewheel.parallel import connecting, job


class Group:
    """Some ranks of the job, in rising order. `rank` is this process's place among them, or -1."""

    def __init__(
        self, rank_in_group: int, id: int, ranks: Sequence[int], pg: Any = None, name: str | None = None
    ) -> None:
        self.rank, self.id, self.ranks, self.name = rank_in_group, id, list(ranks), name or f"group_{id}"
        self.nranks = self.world_size = len(self.ranks) if rank_in_group >= 0 else -1

    @property
    def backend(self) -> str:
        return "NCCL" if places.device().type == "cuda" else "GLOO"

    def is_member(self) -> bool:
        return self.rank >= 0

    def get_group_rank(self, rank: int) -> int:
        return self.ranks.index(rank) if self.is_member() and rank in self.ranks else -1

    def get_global_rank(self, rank: int) -> int:
        return self.ranks[rank]

    def __repr__(self) -> str:
        return f"Group(id={self.id}, rank={self.rank}, ranks={self.ranks})"


_groups: dict[int, Group] = {}


def get_group(id: int = 0) -> Group:
    if id == 0:
        return Group(job.rank(), 0, range(job.world_size()))
    if id not in _groups:
        raise NotFound(f"There is no group with the id {id}.")
    return _groups[id]


_get_global_group = _get_default_group = get_group


def joined(group: Group | None) -> Group:
    """The group, or all ranks, once this process is connected to them."""
    connecting.connect()
    return group or get_group()


def place_in(group: Group, rank: int) -> int:
    if rank not in group.ranks:
        raise InvalidArgument(f"Rank {rank} is not one of the group's ranks {group.ranks}.")
    return group.ranks.index(rank)


def new_group(
    ranks: Sequence[int] | None = None,
    backend: str | None = None,
    timeout: datetime.timedelta = datetime.timedelta(minutes=30),
    nccl_comm_init_option: int = 0,
    nccl_config: Any = None,
) -> Group:
    """Make a group.

    All ranks of the job must call this, in the same order. The NCCL options only tune, and are hints.
    """
    everyone = joined(None).ranks
    chosen = sorted(everyone if ranks is None else map(int, ranks))
    if not set(chosen) <= set(everyone):
        raise InvalidArgument(f"A group can have the ranks {everyone}, but got {chosen}.")
    ring = groups.add(chosen, backend, timeout)
    _groups[ring] = Group(chosen.index(job.rank()) if job.rank() in chosen else -1, ring, chosen)
    return _groups[ring]


def is_initialized() -> bool:
    return groups.is_connected()


def is_available() -> bool:
    return True


def get_backend(group: Group | None = None) -> str:
    return joined(group).backend


def destroy_process_group(group: Group | None = None) -> None:
    groups.destroy(0 if group is None else group.id)
