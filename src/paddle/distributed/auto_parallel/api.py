"""Spreading tensors and layers over a mesh."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import paddle
from paddle._core.importer import lazy
from paddle.distributed.auto_parallel.dist_context import get_default_distributed_context
from paddle.distributed.auto_parallel.process_mesh import Partial, ProcessMesh, ReduceType, Replicate, Shard, get_mesh
from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.dispatch import mode
from paddlewheel.ir import Variable
from paddlewheel.parallel import job, sharding
from paddlewheel.values.tensor import Parameter, Tensor

__all__ = [
    "dtensor_from_fn", "dtensor_from_local", "dtensor_to_local", "in_auto_parallel_align_mode", "reshard",
    "shard_layer", "shard_op", "shard_tensor", "unshard_dtensor",
]  # fmt: skip


def _device_mesh(mesh: ProcessMesh) -> Any:
    if sorted(mesh.process_ids) != list(range(job.world_size())):
        raise Unimplemented(
            f"A mesh must hold each of the job's {job.world_size()} ranks, but this one has {mesh.process_ids}.",
            hint="Pipelines, whose stages have meshes of their own, are not supported.",
        )
    return sharding.mesh_of(tuple(mesh.process_ids), tuple(mesh.shape))


def _plain(mesh: ProcessMesh, placements: Sequence[Any], rank: int) -> sharding.Placements:
    """Accept placements, one for each axis of the mesh, or 2022's names or numbers, one for each of the tensor's."""
    if placements and isinstance(placements[0], Shard | Replicate | Partial):
        if len(placements) > mesh.ndim or any(isinstance(p, Shard) and not -rank <= p.dim < rank for p in placements):
            raise InvalidArgument(f"{list(placements)} does not fit a tensor of rank {rank} on {mesh}.")
        padded: list[Any] = [*placements, *[Replicate()] * (mesh.ndim - len(placements))]
        return [p.dim % rank if p.is_shard() else p.reduce_type.value if p.is_partial() else None for p in padded]
    axes = [mesh.dim_names.index(each) if each in mesh.dim_names else each for each in placements]
    if len(axes) not in (0, rank) or not set(axes) <= {None, -1, *range(mesh.ndim)}:
        raise InvalidArgument(
            f"Expected None or one of {mesh.dim_names} for each of {rank} axes, but got {placements}."
        )
    return [axes.index(axis) if axis in axes else None for axis in range(mesh.ndim)]


def shard_tensor(
    data: Any,
    mesh: Any = None,
    placements: Sequence[Any] | None = None,
    dtype: Any = None,
    place: Any = None,
    stop_gradient: bool | None = None,
    *,
    process_mesh: Any = None,
    shard_spec: Sequence[str | None] | None = None,
    dist_attr: Mapping[str, Any] | None = None,
) -> Tensor:
    """Spread `data`, which is the same on all ranks, over `mesh`. A parameter is changed in place.

    The forms of 2022 work too: a `shard_spec` of mesh axis names, or a `dist_attr` with a `dims_mapping`.
    On a program's parameter this is a note for `Engine`.
    """
    dist_attr = mesh if isinstance(mesh, Mapping) else dist_attr
    if dist_attr is not None:
        mesh, placements = dist_attr.get("process_mesh"), dist_attr.get("dims_mapping")
    chosen = next((each for each in (mesh, process_mesh, get_mesh()) if each is not None), None)
    if chosen is None:
        raise InvalidArgument("shard_tensor needs a mesh.")
    chosen, given = chosen if isinstance(chosen, ProcessMesh) else ProcessMesh(chosen), placements or shard_spec or ()
    get_default_distributed_context().add_process_mesh(chosen)
    if mode.is_capturing():  # An exported model is whole.
        return data
    if isinstance(data, Variable):
        data._spread = chosen, given
        return data
    tensor = data if isinstance(data, Tensor) and dtype is None else paddle.to_tensor(data, dtype, place)
    layout = _device_mesh(chosen), _plain(chosen, given, tensor.ndim)
    if isinstance(tensor, Parameter):
        sharding.shard_in_place(tensor, *layout)
    elif tensor.is_leaf:
        tensor, stopped = tensor.detach(), tensor.stop_gradient
        sharding.shard_in_place(tensor, *layout)
        tensor.stop_gradient = stopped
    else:
        tensor = sharding.reshard(tensor, *layout)
    if stop_gradient is not None:
        tensor.stop_gradient = stop_gradient
    return tensor


def shard_op(op: Callable[..., Any], *layout: Any, **settings: Any) -> Callable[..., Any]:
    """2022's note on where a call should run. Ops follow their inputs, and it cannot change a result, so it is a hint.

    In its first form, with a `dist_attr`, the call returns a list.
    """
    if "dist_attr" in settings or (layout and isinstance(layout[0], Mapping)):
        return lambda *args, **keywords: paddle.utils.flatten(op(*args, **keywords))
    return op


def reshard(dist_tensor: Tensor, mesh: ProcessMesh, placements: Sequence[Any]) -> Tensor:
    """The same values, spread in another way."""
    if isinstance(dist_tensor, Variable):
        return dist_tensor
    return sharding.reshard(dist_tensor, _device_mesh(mesh), _plain(mesh, placements, dist_tensor.ndim))


def dtensor_from_local(local_tensor: Tensor, mesh: ProcessMesh, placements: Sequence[Any]) -> Tensor:
    """The tensor of which each rank gives its own part."""
    return sharding.from_local(local_tensor, _device_mesh(mesh), _plain(mesh, placements, local_tensor.ndim))


def dtensor_to_local(
    dist_tensor: Tensor, mesh: ProcessMesh | None = None, placements: Sequence[Any] | None = None
) -> Tensor:
    """This rank's part. `placements` says how the gradients of the parts add up, if not as the parts do."""
    if mesh is None or placements is None:
        return sharding.local(dist_tensor)
    return sharding.local(dist_tensor, _plain(mesh, placements, dist_tensor.ndim))


def dtensor_from_fn(
    fn: Callable[..., Tensor], mesh: ProcessMesh, placements: Sequence[Any], *args: Any, **kwargs: Any
) -> Tensor:
    return shard_tensor(fn(*args, **kwargs), mesh, placements)


def unshard_dtensor(dist_tensor: Tensor) -> Tensor:
    """The whole tensor, on each rank."""
    return sharding.whole(dist_tensor)


def shard_layer(
    layer: Any,
    process_mesh: ProcessMesh,
    shard_fn: Callable[[str, Any, ProcessMesh], None] | None = None,
    input_fn: Callable[[Any, ProcessMesh], Any] | None = None,
    output_fn: Callable[[Any, ProcessMesh], Any] | None = None,
) -> Any:
    """Call `shard_fn` on each sublayer, and give each rank a copy of the parameters that it leaves whole."""
    for name, sublayer in list(layer.named_sublayers(include_self=True)) if shard_fn else ():
        shard_fn(name, sublayer, process_mesh)  # type: ignore[misc]
    for parameter in layer.parameters():
        if not sharding.is_sharded(parameter):
            shard_tensor(parameter, process_mesh, [Replicate()])
    if input_fn is not None:
        layer.register_forward_pre_hook(lambda _, inputs: input_fn(inputs, process_mesh))
    if output_fn is not None:
        layer.register_forward_post_hook(lambda _, inputs, outputs: output_fn(outputs, process_mesh))
    return layer


def in_auto_parallel_align_mode() -> bool:
    """Paddle's switch for making runs on different meshes agree bit for bit. There is none here."""
    return False


def placements_of(tensor: Tensor) -> list[Any]:
    plain = sharding.layout(tensor)[1]
    return [Replicate() if p is None else Partial(ReduceType(p)) if isinstance(p, str) else Shard(p) for p in plain]


def mesh_of(tensor: Tensor) -> ProcessMesh:
    return ProcessMesh(sharding.layout(tensor)[0])


# Paddle defines these here.
__getattr__ = lazy(
    __name__,
    {
        "paddle.distributed.auto_parallel": """DistModel ShardingStage1 ShardingStage2 ShardingStage3 Strategy
        shard_dataloader shard_optimizer shard_scaler to_static"""
    },
)
