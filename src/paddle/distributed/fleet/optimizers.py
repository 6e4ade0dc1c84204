"""Optimizers that work across ranks."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import paddle
from paddle.distributed.communication.group import Group
from paddle.distributed.parallel import broadcast_all
from paddle.nn.clip import ClipGradByGlobalNorm
from paddle.optimizer.optimizer import Pairs
from paddle.optimizer.wrappers import Wrapper, innermost
from paddlewheel.core import overriding
from paddlewheel.dispatch import mode
from paddlewheel.dispatch.mode import optimizing, updating
from paddlewheel.ir import Operation, Variable
from paddlewheel.ops import collective
from paddlewheel.values.tensor import Tensor


class Averaging(Wrapper):
    """In a program, starts all ranks from the same weights and averages their gradients.

    Eagerly the model does that.
    """

    def __init__(self, inner_optimizer: Any, replicas: Group, model_group: Group) -> None:
        super().__init__(inner_optimizer)
        self._replicas, self._model_group = replicas, model_group

    def apply_gradients(self, params_grads: Pairs) -> list[Operation]:
        pairs = [pair for pair in params_grads if pair[1] is not None]
        if pairs and isinstance(pairs[0][0], Variable):
            startup = mode.startup_program()
            with mode.building(startup):
                parameters = startup.all_parameters()
                broadcast_all(parameters, self._replicas)
                broadcast_all((each for each in parameters if not each.is_distributed), self._model_group)
            with optimizing(pairs[0][0].block.program):
                if self._replicas.nranks > 1:
                    collective.average_([grad for _, grad in pairs], ring_id=self._replicas.id)
        return self.inner_optimizer.apply_gradients(pairs)


class Sharded(Wrapper):
    """Each rank keeps the state of its share of the parameters, updates those, and sends them to the others."""

    def __init__(self, inner_optimizer: Any, group: Group) -> None:
        super().__init__(inner_optimizer)
        self._group, self._loads = group, [0] * group.nranks
        self._owners: dict[str, int] = {}
        for param in sorted(self._all_parameters(), key=lambda each: -math.prod(each.shape)):
            self._owner(param)

    def _owner(self, param: Tensor) -> int:
        if param.name not in self._owners:
            rank = self._owners[param.name] = self._loads.index(min(self._loads))
            self._loads[rank] += math.prod(param.shape)
        return self._owners[param.name]

    @contextlib.contextmanager
    def _clipped(self, pairs: Pairs) -> Iterator[Pairs]:
        """A joint norm needs all gradients, so they are clipped before they are shared out."""
        inner = innermost(self.inner_optimizer)
        clipped = [pair for own, options in inner._by_group(pairs) for pair in inner._clipped(own, options)]
        with overriding.attribute(inner, "_clips", False):
            yield clipped

    def apply_gradients(self, params_grads: Pairs) -> list[Operation]:
        pairs = [pair for pair in params_grads if pair[1] is not None]
        with updating([param for param, _ in pairs]), self._clipped(pairs) as clipped:
            updates = self.inner_optimizer.apply_gradients(
                [p for p in clipped if self._owner(p[0]) == self._group.rank]
            )
            for param, _ in pairs:
                collective.broadcast_(param, root=self._owner(param), ring_id=self._group.id)
        return updates


class _SplitNorm(ClipGradByGlobalNorm):
    """Counts each rank's part of a split parameter, and the others once."""

    group: Group

    def _squares(self, pairs: Pairs) -> Tensor:
        split = [pair for pair in pairs if pair[0].is_distributed]
        copied = [pair for pair in pairs if not pair[0].is_distributed]
        terms = [collective.leave_summed(super()._squares(split), ring_id=self.group.id)] if split else []
        return paddle.add_n(terms + ([super()._squares(copied)] if copied else []))


def clip_across(optimizer: Any, model_group: Group) -> None:
    def across(clip: Any) -> Any:
        if type(clip) is not ClipGradByGlobalNorm or model_group.nranks < 2:
            return clip
        split = _SplitNorm(clip.clip_norm)
        split.group = model_group
        return split

    inner = innermost(optimizer)
    inner._grad_clip = across(inner._grad_clip)
    for group in inner._groups():
        if "grad_clip" in group:
            group["grad_clip"] = across(group["grad_clip"])
