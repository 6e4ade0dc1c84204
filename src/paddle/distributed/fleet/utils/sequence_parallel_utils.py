"""Splitting a sequence, along axis 0, over the model-parallel group wherever its weights are not split."""

from __future__ import annotations

from typing import Any

from paddle.distributed import fleet
from paddle.distributed.fleet.layers.mpu import ColumnParallelLinear, RowParallelLinear
from paddle.nn import Layer, functional
from paddlewheel.ops import collective
from paddlewheel.values.tensor import Tensor


def _group() -> Any:
    return fleet.fleet.get_hybrid_communicate_group().get_model_parallel_group()


class _Exchange:
    def __init__(self, op: Any) -> None:
        self._op = op

    def apply(self, input: Tensor, axis: int = 0) -> Tensor:
        return self._op(input, nranks=_group().nranks, axis=axis, ring_id=_group().id)


ScatterOp, GatherOp = _Exchange(collective.enter_split), _Exchange(collective.leave_joined)
AllGatherOp, ReduceScatterOp = _Exchange(collective.all_gather), _Exchange(collective.reduce_scatter)
scatter, all_gather, reduce_scatter = ScatterOp.apply, AllGatherOp.apply, ReduceScatterOp.apply


def mark_as_sequence_parallel_parameter(parameter: Tensor) -> None:
    parameter.sequence_parallel = True


def is_sequence_parallel_parameter(parameter: Tensor) -> bool:
    return getattr(parameter, "sequence_parallel", False)


def register_sequence_parallel_allreduce_hooks(
    model: Layer, accumulation_steps: int, fuse_sequence_parallel_allreduce: bool
) -> None:
    """Sum over the group the gradients of marked parameters, which each rank got from its part of the sequence."""
    for parameter in filter(is_sequence_parallel_parameter, model.parameters()):
        if not parameter.stop_gradient:
            parameter.register_hook(lambda grad: collective.leave_summed(grad, ring_id=_group().id))


class ColumnSequenceParallelLinear(ColumnParallelLinear):
    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(AllGatherOp.apply(x), self.weight, self.bias)


class RowSequenceParallelLinear(RowParallelLinear):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.bias is not None:
            mark_as_sequence_parallel_parameter(self.bias)

    def forward(self, x: Tensor) -> Tensor:
        out = ReduceScatterOp.apply(functional.linear(x, self.weight))
        return out if self.bias is None else out + self.bias
