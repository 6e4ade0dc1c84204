"""Exchanges that only eager code can make: of Python objects, and those that go on in the background."""

from __future__ import annotations

from typing import Any

import torch.distributed as dist

from paddlewheel.backend import groups
from paddlewheel.values.tensor import Tensor


class Task:
    """An exchange that may still be under way."""

    def __init__(self, work: Any = None, finish: Any = None) -> None:
        self._work, self._finish = work, finish

    def wait(self, timeout: Any = None) -> bool:
        if self._work is not None:
            self._work.wait(*filter(None, [timeout]))
            if self._finish is not None:
                self._finish()
            self._work = None
        return True

    synchronize = wait

    def is_completed(self) -> bool:
        return self._work is None or (self._work.is_completed() and self.wait())


def start_sending(tensor: Tensor, peer: int, ring_id: int) -> Task:
    return Task(dist.isend(tensor._torch.detach().contiguous(), group=groups.find(ring_id), group_dst=peer))


def start_receiving(tensor: Tensor, peer: int, ring_id: int) -> Task:
    target = tensor._torch.data
    dense = target.contiguous()
    return Task(dist.irecv(dense, group=groups.find(ring_id), group_src=peer), lambda: target.copy_(dense))


def gather_objects(own: Any, ring_id: int) -> list[Any]:
    """Objects travel as pickles, so the ranks of a job have to trust each other."""
    if (group := groups.find(ring_id)) is None:
        return [own]
    found = [None] * group.size()
    dist.all_gather_object(found, own, group)
    return found


def broadcast_objects(objects: list[Any], root: int, ring_id: int) -> None:
    if (group := groups.find(ring_id)) is not None:
        dist.broadcast_object_list(objects, group=group, group_src=root)


def scatter_objects(objects: list[Any] | None, root: int, ring_id: int) -> Any:
    own = list(objects or [None])[:1]
    if (group := groups.find(ring_id)) is not None:
        dist.scatter_object_list(own, objects, group=group, group_src=root)
    return own[0]


def send_objects(objects: list[Any], peer: int, ring_id: int) -> None:
    dist.send_object_list(objects, group=groups.find(ring_id), group_dst=peer)


def receive_objects(objects: list[Any], peer: int, ring_id: int) -> None:
    dist.recv_object_list(objects, group=groups.find(ring_id), group_src=peer)
