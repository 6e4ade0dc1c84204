"""Spreading an optimizer's state over a mesh."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from paddle.distributed.auto_parallel.api import shard_tensor
from paddle.distributed.auto_parallel.process_mesh import ProcessMesh, Replicate, Shard, get_mesh
from paddle.optimizer.optimizer import Pairs
from paddle.optimizer.wrappers import GradientMergeOptimizer, Wrapper
from paddlewheel.core.errors import InvalidArgument, Unimplemented, one_of
from paddlewheel.ir import Operation
from paddlewheel.parallel import sharding
from paddlewheel.values.tensor import Tensor

__all__ = ["ShardingStage1", "ShardingStage2", "ShardingStage3", "shard_optimizer", "shard_scaler"]


@dataclass
class ShardingStage1:
    """For `shard_optimizer`: split the optimizer's state along this axis of the mesh."""

    sharding_mesh_dim: int | str
    mesh: ProcessMesh | None = None

    def layout(self, parameter: Tensor) -> tuple[ProcessMesh, list[Any]]:
        """The parameter's own layout, with its first whole axis that the ranks can share equally split too."""
        mesh = parameter.process_mesh or self.mesh or get_mesh()
        if mesh is None:
            raise InvalidArgument(f"{type(self).__name__} needs a mesh, since {parameter.name!r} is on none.")
        names, along = (self.mesh or get_mesh() or mesh).dim_names, self.sharding_mesh_dim
        one_of(along, (*names, *range(mesh.ndim)), "sharding_mesh_dim")
        along = names.index(along) if isinstance(along, str) else along
        placements = parameter.placements or [Replicate()] * mesh.ndim
        for axis, size in enumerate(parameter.shape):
            if placements[along].is_replicated() and size % mesh.shape[along] == 0 and Shard(axis) not in placements:
                placements[along] = Shard(axis)
        return mesh, placements


class ShardingStage2(ShardingStage1):
    """As stage 1. A gradient is split when the step begins, and is whole until then."""


class ShardingStage3(ShardingStage1):
    """Split the parameters too."""


class _SplitState(Wrapper):
    """State is spread as its parameter is, so the parameters are split for as long as the update takes."""

    def __init__(self, inner_optimizer: Any, stage: ShardingStage1) -> None:
        super().__init__(inner_optimizer)
        self._layouts = {each.name: stage.layout(each) for each in self._all_parameters()}

    def apply_gradients(self, params_grads: Pairs) -> list[Operation]:
        with sharding.borrowed(parameter for parameter, _ in params_grads):
            for parameter, _ in params_grads:
                shard_tensor(parameter, *self._layouts[parameter.name])
            return self.inner_optimizer.apply_gradients(params_grads)


def shard_optimizer(optimizer: Any, shard_fn: Any = None, gradient_accumulation_steps: int = 1) -> Any:
    """The state of SGD, Momentum, Adam and AdamW is spread as its parameter is, and further by a `ShardingStage`."""
    if isinstance(shard_fn, ShardingStage3):
        for parameter in optimizer._all_parameters():
            shard_tensor(parameter, *shard_fn.layout(parameter))
    elif isinstance(shard_fn, ShardingStage1):
        optimizer = _SplitState(optimizer, shard_fn)
    elif shard_fn is not None:
        raise Unimplemented(f"`shard_fn` must be a ShardingStage1, 2 or 3, but it is {shard_fn!r}.")
    if gradient_accumulation_steps > 1:
        return GradientMergeOptimizer(optimizer, gradient_accumulation_steps, avg=False)
    return optimizer


def shard_scaler(scaler: Any) -> Any:
    """Each rank checks whole gradients, so all of them skip the same steps already."""
    return scaler
