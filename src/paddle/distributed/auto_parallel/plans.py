"""Spreading a model and its data without touching their code."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import paddle
from paddle.distributed.auto_parallel.api import reshard, shard_layer, shard_tensor
from paddle.distributed.auto_parallel.optimizers import ShardingStage1, ShardingStage3, shard_optimizer
from paddle.distributed.auto_parallel.process_mesh import ProcessMesh, Replicate, Shard, get_mesh
from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.values.tensor import Tensor

__all__ = [
    "ColWiseParallel", "PrepareLayerInput", "PrepareLayerOutput", "RowWiseParallel", "SequenceParallelBegin",
    "SequenceParallelDisable", "SequenceParallelEnable", "SequenceParallelEnd", "parallelize", "shard_dataloader",
]  # fmt: skip


def _along(mesh: ProcessMesh, name: str | int | None, axis: int) -> list[Any]:
    chosen = mesh.dim_names[name] if isinstance(name, int) else name
    if chosen not in (None, *mesh.dim_names):
        raise InvalidArgument(f"{mesh} has no axis named {chosen!r}.")
    return [Shard(axis) if each == chosen else Replicate() for each in mesh.dim_names]


@dataclass
class ColWiseParallel:
    """Split the columns of a layer's weight, and its bias, over the mesh's "mp" axis."""

    gather_output: bool = False

    def apply(self, layer: Any, mesh: ProcessMesh) -> None:
        for parameter in layer.parameters(include_sublayers=False):
            shard_tensor(parameter, mesh, _along(mesh, "mp", -1))
        if self.gather_output:
            layer.register_forward_post_hook(lambda _, inputs, out: reshard(out, mesh, [Replicate()]))


@dataclass
class RowWiseParallel:
    """Split the rows of a layer's weight over the mesh's "mp" axis. An input that is not split yet gets split."""

    is_input_parallel: bool = True

    def apply(self, layer: Any, mesh: ProcessMesh) -> None:
        shard_tensor(layer.weight, mesh, _along(mesh, "mp", 0))


@dataclass
class PrepareLayerInput:
    """Give a layer the forward pre-hook that `fn(process_mesh=mesh)` returns."""

    fn: Callable[..., Any]

    def apply(self, layer: Any, mesh: ProcessMesh) -> None:
        layer.register_forward_pre_hook(self.fn(process_mesh=mesh))


class PrepareLayerOutput(PrepareLayerInput):
    """The same for a post-hook."""

    def apply(self, layer: Any, mesh: ProcessMesh) -> None:
        layer.register_forward_post_hook(self.fn(process_mesh=mesh))


def _sequence_hook(mesh: ProcessMesh, axis: int | None, transposed: bool) -> Callable[..., Any]:
    """A hook of either kind. It swaps the first tensor's batch and sequence axes, and splits `axis` over "mp"."""

    def hook(layer: Any, *values: Any) -> Any:
        x, *others = paddle.utils.flatten(values[-1])
        x = x.transpose([1, 0, *range(2, x.ndim)]) if transposed else x
        split = _along(mesh, "mp", axis or 0)
        placements = [
            (new if axis is not None else Replicate()) if new.is_shard() else old
            for old, new in zip(x.placements or [Replicate()] * mesh.ndim, split, strict=True)
        ]
        return paddle.utils.pack_sequence_as(values[-1], [reshard(x, mesh, placements), *others])

    return hook


@dataclass
class SequenceParallelBegin:
    """Split a layer's output into `[sequence / mp, batch, ...]`. With `need_transpose` its batch axis comes first."""

    need_transpose: bool = True

    def apply(self, layer: Any, mesh: ProcessMesh) -> None:
        layer.register_forward_post_hook(_sequence_hook(mesh, 0, self.need_transpose))


class SequenceParallelEnd(SequenceParallelBegin):
    """Undo `SequenceParallelBegin` on a layer's input."""

    def apply(self, layer: Any, mesh: ProcessMesh) -> None:
        layer.register_forward_pre_hook(_sequence_hook(mesh, None, self.need_transpose))


class SequenceParallelDisable(SequenceParallelBegin):
    """Give one layer whole sequences, in a stretch where they are split."""

    def apply(self, layer: Any, mesh: ProcessMesh) -> None:
        SequenceParallelEnd(self.need_transpose).apply(layer, mesh)
        super().apply(layer, mesh)


class SequenceParallelEnable:
    """Split the sequences, of the form `[batch, sequence, ...]`, for one layer only."""

    def apply(self, layer: Any, mesh: ProcessMesh) -> None:
        layer.register_forward_pre_hook(_sequence_hook(mesh, 1, False))
        layer.register_forward_post_hook(_sequence_hook(mesh, None, False))


def parallelize(
    model: Any, optimizer: Any = None, mesh: ProcessMesh | None = None, config: Mapping[str, Any] | None = None
) -> tuple[Any, Any]:
    """Apply `config["mp_config"]["parallelize_plan"]`, which maps patterns of sublayers' names to plans.

    `config["dp_config"]["sharding_level"]` is a sharding stage along the mesh's "dp" axis.
    """
    mesh, config = mesh or get_mesh(), config or {}
    if mesh is None:
        raise InvalidArgument("parallelize needs a mesh.")
    if config.get("pp_config") or config.get("cp_config"):
        raise Unimplemented("parallelize takes no pipeline or context parallelism.")
    for pattern, plans in (config.get("mp_config") or {}).get("parallelize_plan", {}).items():
        layers = [layer for name, layer in model.named_sublayers() if re.fullmatch(pattern, name)]
        if not layers:
            raise InvalidArgument(f"No sublayer's name matches {pattern!r}.")
        for layer in layers:
            for plan in plans if isinstance(plans, list) else [plans]:
                plan.apply(layer, mesh)
    shard_layer(model, mesh)
    level = int((config.get("dp_config") or {}).get("sharding_level") or 0)
    if level and optimizer is not None:
        optimizer = shard_optimizer(optimizer, (ShardingStage3 if level > 2 else ShardingStage1)("dp", mesh))
    return model, optimizer


@dataclass
class _ShardedLoader:
    loader: Any
    mesh: ProcessMesh
    placements: list[Any]
    keys: Any

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[Any]:
        def spread(field: Any) -> Any:
            return shard_tensor(field, self.mesh, self.placements) if isinstance(field, Tensor) else field

        for batch in self.loader:
            chosen = {key: batch[key] for key in self.keys} if self.keys and isinstance(batch, dict) else batch
            yield paddle.utils.map_structure(spread, chosen)

    __call__ = __iter__


def shard_dataloader(
    dataloader: Any,
    meshes: Any,
    input_keys: Any = None,
    shard_dims: Any = None,
    is_dataset_splitted: bool = False,
    dense_tensor_idx: Any = None,
) -> _ShardedLoader:
    """A loader whose batches are those of the first rank, split along the mesh axis `shard_dims`.

    Of a batch that is a dict, it gives the fields that `input_keys` names, in that order.
    """
    mesh, *others = meshes if isinstance(meshes, list | tuple) else [meshes]
    axis, *more = shard_dims if isinstance(shard_dims, list | tuple) else [shard_dims]
    if is_dataset_splitted or dense_tensor_idx or set(others) - {mesh} or set(more) - {axis}:
        raise Unimplemented("shard_dataloader takes whole batches, and one mesh and axis for all of their fields.")
    return _ShardedLoader(dataloader, mesh, _along(mesh, axis, 0), input_keys)
