"""Figures about a program, and wrappers for readers and optimizers."""

from __future__ import annotations

import collections
import itertools
import math
import os
from collections.abc import Callable, Iterator
from typing import Any

from paddle.base.checks import instance, require
from paddle.fluid.optimizer import Optimizer
from paddle.optimizer.wrappers import updating
from paddlewheel.core.dtypes import Kind
from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.dispatch import beside
from paddlewheel.ir import Program

_PROGRAM = instance("a Program", Program)


def memory_usage(program: Program, batch_size: int) -> tuple[float, float, str]:
    """Two estimates, 5% and 10% above the size of all results of a program, and their unit."""
    require(_PROGRAM, program, "program", "memory_usage")
    if batch_size <= 0:
        raise InvalidArgument(f"`batch_size` must be positive, but it is {batch_size}.")
    block = program.global_block()
    results = {block.var(name) for operation in block.operations for name in operation.writes()}
    total, unit = 0.0, "B"
    for each in results:
        if each.type is Kind.LOD_TENSOR:
            total += each.dtype.itemsize * math.prod(batch_size if size < 0 else size for size in each.shape)
    for larger in ("KB", "MB"):
        total, unit = (total / 1024, larger) if total > 1024 else (total, unit)
    return total * 1.05, total * 1.1, unit


def op_freq_statistic(program: Program) -> tuple[list[tuple[str, int]], list[tuple[str, int]]]:
    """How often each type of operation occurs, and each pair "a->b" in which b reads a result of a."""
    require(_PROGRAM, program, "program", "op_freq_statistic")
    operations = program.global_block().operations
    makers: dict[str, str] = {}
    pairs: collections.Counter[str] = collections.Counter()
    for operation in operations:
        pairs.update(f"{makers[name]}->{operation.type}" for name in operation.reads() if name in makers)
        makers.update(dict.fromkeys(operation.writes(), operation.type))
    return collections.Counter(operation.type for operation in operations).most_common(), pairs.most_common()


def distributed_batch_reader(batch_reader: Callable[[], Any]) -> Callable[[], Iterator[Any]]:
    """This trainer's batch of each full round of batches, by `PADDLE_TRAINER_ID` and `PADDLE_TRAINERS_NUM`."""
    count, own = int(os.environ.get("PADDLE_TRAINERS_NUM", 1)), int(os.environ.get("PADDLE_TRAINER_ID", 0))
    if not 0 <= own < count:
        raise InvalidArgument(f"PADDLE_TRAINER_ID must be below PADDLE_TRAINERS_NUM, but they are {own} and {count}.")

    def reader() -> Iterator[Any]:
        batches = iter(batch_reader())
        while len(dealt := list(itertools.islice(batches, count))) == count:
            yield dealt[own]

    return reader


def extend_with_decoupled_weight_decay(base_optimizer: type) -> type:
    """A subclass of an optimizer whose `minimize` first takes the share `weight_decay` off each parameter."""
    if not (isinstance(base_optimizer, type) and issubclass(base_optimizer, Optimizer)):
        raise WrongType(f"Expected a subclass of Optimizer, but got {base_optimizer!r}.")

    class OptimizerWithDecoupledWeightDecay(base_optimizer):  # type: ignore[misc,valid-type]
        def __init__(self, weight_decay: Any, apply_decay_param_fun: Any = None, **kwargs: Any) -> None:
            super().__init__(**kwargs)
            self._share, self._decays = weight_decay, apply_decay_param_fun or (lambda name: True)

        def minimize(
            self, loss: Any, startup_program: Any = None, parameter_list: Any = None, no_grad_set: Any = None
        ) -> Any:
            pairs = self.backward(loss, startup_program, parameter_list, no_grad_set)
            for parameter, grad in pairs:
                if grad is None or not self._decays(parameter.name):
                    continue
                with updating([parameter]):
                    beside.put(parameter, parameter * (1 - self._share))
            return self.apply_optimize(loss, startup_program, pairs), pairs

    return OptimizerWithDecoupledWeightDecay
