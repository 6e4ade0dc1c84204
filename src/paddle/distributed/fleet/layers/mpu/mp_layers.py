"""Embedding, linear and loss layers of which each rank holds and computes an equal part."""

from __future__ import annotations

import contextlib
from typing import Any

from paddle.distributed import fleet
from paddle.distributed.communication.group import Group, joined
from paddle.distributed.fleet.layers.mpu import mp_ops
from paddle.distributed.fleet.layers.mpu.random import MODEL_PARALLEL_RNG, get_rng_state_tracker
from paddle.nn import Layer, functional
from paddlewheel.core import dtypes, randomness
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.values.tensor import Tensor

__all__ = ["ColumnParallelLinear", "ParallelCrossEntropy", "RowParallelLinear", "VocabParallelEmbedding"]


class _Split(Layer):
    def __init__(self, group: Group | None) -> None:
        super().__init__()
        self.model_parallel_group = group or fleet.fleet.get_hybrid_communicate_group().get_model_parallel_group()
        self.world_size, self.rank = self.model_parallel_group.nranks, self.model_parallel_group.rank
        self.is_mp = self.world_size > 1

    def _part(self, shape: list[int], axis: int, attr: Any, is_bias: bool = False) -> Tensor:
        """This rank's part of a parameter. Each rank draws other numbers for it, even if all have one seed."""
        if shape[axis] % self.world_size:
            raise InvalidArgument(f"{self.world_size} ranks cannot share axis {axis} of the shape {shape} equally.")
        shape[axis] //= self.world_size
        tracker = get_rng_state_tracker()
        if self.is_mp and MODEL_PARALLEL_RNG not in tracker.states_:
            tracker.add(MODEL_PARALLEL_RNG, (randomness.initial_seed() + 1 + self.rank) % 2**63)
        with tracker.rng_state() if self.is_mp else contextlib.nullcontext():
            part = self.create_parameter(shape, attr, dtypes.default(), is_bias)
        part.is_distributed, part.split_axis, part._split_ring = self.is_mp, axis, self.model_parallel_group.id
        return part


class VocabParallelEmbedding(_Split):
    """An embedding whose rows are split."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        weight_attr: Any = None,
        mp_group: Group | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(mp_group)
        self.weight = self._part([num_embeddings, embedding_dim], 0, weight_attr)
        self.num_embeddings, self.vocab_start_index = num_embeddings, self.rank * self.weight.shape[0]

    def forward(self, x: Tensor) -> Tensor:
        rows = x - self.vocab_start_index
        # An id that no rank holds is left to the first and the last rank, whose lookups then refuse it.
        below, above = (rows < 0) & (self.rank > 0), (rows >= self.weight.shape[0]) & (self.rank + 1 < self.world_size)
        held = ~(below | above)
        found = functional.embedding(rows * held.astype(rows.dtype), self.weight)
        return mp_ops._mp_allreduce(found * held.astype(found.dtype).unsqueeze(-1), group=self.model_parallel_group)


class ColumnParallelLinear(_Split):
    """A linear layer whose outputs are split. `fuse_matmul_bias` is a hint."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Any = None,
        has_bias: bool | None = None,
        gather_output: bool = True,
        fuse_matmul_bias: bool = False,
        mp_group: Group | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(mp_group)
        self.weight = self._part([in_features, out_features], 1, weight_attr)
        self.bias = self._part([out_features], 0, None, is_bias=True) if has_bias else None
        self.gather_output, self.output_size_per_partition = gather_output, self.weight.shape[1]

    def forward(self, x: Tensor) -> Tensor:
        out = functional.linear(mp_ops._c_identity(x, self.model_parallel_group), self.weight, self.bias)
        return mp_ops._c_concat(out, self.model_parallel_group) if self.gather_output else out


class RowParallelLinear(_Split):
    """A linear layer whose inputs are split, or with `input_is_parallel` come split. `fuse_matmul_bias` is a hint."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Any = None,
        has_bias: bool = True,
        input_is_parallel: bool = False,
        fuse_matmul_bias: bool = False,
        mp_group: Group | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(mp_group)
        self.weight = self._part([in_features, out_features], 0, weight_attr)
        self.bias = self.create_parameter([out_features], None, dtypes.default(), True) if has_bias else None
        self.input_is_parallel, self.input_size_per_partition = input_is_parallel, self.weight.shape[0]

    def forward(self, x: Tensor) -> Tensor:
        own = x if self.input_is_parallel else mp_ops._c_split(x, self.model_parallel_group)
        out = mp_ops._mp_allreduce(functional.linear(own, self.weight), group=self.model_parallel_group)
        return out if self.bias is None else out + self.bias


class ParallelCrossEntropy(_Split):
    """The cross entropy of logits whose classes are split. The ranks exchange two numbers for each row."""

    def __init__(self, mp_group: Group | None = None, name: str | None = None, ignore_index: int = -100) -> None:
        super().__init__(mp_group)
        self.ignore_index = ignore_index

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return mp_ops._c_softmax_with_cross_entropy(input, label, self.model_parallel_group, False, self.ignore_index)


def split(
    x: Tensor,
    size: tuple[int, int],
    operation: str,
    axis: int = 0,
    num_partitions: int = 1,
    gather_out: bool = True,
    weight_attr: Any = None,
    bias_attr: Any = None,
    name: str | None = None,
) -> Tensor:
    """Apply a new "embedding" or "linear" layer whose weight, of the shape `size`, all ranks share along `axis`."""
    group = joined(None)
    if num_partitions != group.nranks:
        raise InvalidArgument(f"`num_partitions` must be the number of ranks, {group.nranks}, not {num_partitions}.")
    if (operation, axis) == ("embedding", 0):
        return VocabParallelEmbedding(*size, weight_attr, group)(x)
    if (operation, axis) == ("linear", 0):
        layer: Any = RowParallelLinear(*size, weight_attr, False, x.shape[-1] != size[0], mp_group=group)
        layer.bias = None if bias_attr is False else layer.create_parameter([size[1]], bias_attr, is_bias=True)
    elif (operation, axis) == ("linear", 1):
        layer = ColumnParallelLinear(*size, weight_attr, False, gather_out, mp_group=group)
        layer.bias = None if bias_attr is False else layer._part([size[1]], 0, bias_attr, is_bias=True)
    else:
        raise InvalidArgument(
            f"Expected 'embedding' on axis 0 or 'linear' on axis 0 or 1, not {operation!r} on {axis}."
        )
    return layer(x)
