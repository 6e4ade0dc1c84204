"""Feeding the replicas of a program, which must all take the same number of steps."""

from __future__ import annotations

import os
import socket
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from paddlewheel.backend import groups
from paddlewheel.ir import Program
from paddlewheel.ops import collective
from paddlewheel.parallel import transfers

Item = TypeVar("Item")


@dataclass(frozen=True)
class Replicas:
    """The ranks of a ring. All of them have to call each method."""

    ring_id: int
    rank: int
    count: int

    @staticmethod
    def in_ring(ring_id: int) -> Replicas | None:
        group = groups.find(ring_id)
        return Replicas(ring_id, group.rank(), group.size()) if group is not None and group.size() > 1 else None

    @staticmethod
    def of(program: Program) -> Replicas | None:
        """The ranks with which the program averages its gradients, if any."""
        gradients = {f"{each.name}@GRAD" for each in program.all_parameters()}
        for each in program.global_block().operations:
            by_hand = each.type.startswith("c_allreduce") and gradients.intersection(each.input_arg_names)
            if by_hand or each.type == f"pw_{collective.average_.name}":
                return Replicas.in_ring(each.attr("ring_id") or 0)
        return None

    def gather(self, own: Any) -> list[Any]:
        return transfers.gather_objects(own, self.ring_id)

    def share(self, paths: Sequence[str]) -> list[int]:
        """Which of its files this rank reads. Ranks that list the same files, in whatever order, divide them."""
        real = [os.path.realpath(path) for path in paths]
        order = sorted(range(len(real)), key=real.__getitem__)
        lists = self.gather((socket.gethostname(), sorted(real)))
        alike = [rank for rank, each in enumerate(lists) if each == lists[self.rank]]
        return sorted(order[alike.index(self.rank) :: len(alike)])

    def in_step(self, batches: Iterable[Item]) -> Iterator[Item]:
        """A rank that has run out borrows batches. Where even those run out, it repeats the lender's."""
        own = iter(batches)
        while True:
            batch: Any = next(own, None)
            states = self.gather(batch is not None)
            busy, idle = ([rank for rank, state in enumerate(states) if state == wanted] for wanted in (True, False))
            if not busy:
                return
            if idle:
                borrowers = [] if batch is None else idle[busy.index(self.rank) :: len(busy)]
                for lent in self.gather({rank: next(own, batch) for rank in borrowers}):
                    batch = lent.get(self.rank, batch)
            yield batch
