"""Tensors that are spread over a mesh of ranks, as DTensors.

Each eager op call that is given one passes through `_on_shards`. The common ops run on the shards. Any other
gathers its inputs and computes the whole result on each rank.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.experimental import implicit_replication

from paddlewheel.core import places
from paddlewheel.dispatch import mode
from paddlewheel.ir.binding import flatten, map_operand
from paddlewheel.parallel import connecting
from paddlewheel.schema import Op
from paddlewheel.values.tensor import Tensor, wrap

Placements = Sequence[int | str | None]
"""For each axis of the mesh: the tensor's axis that it splits, None for copies, or "sum" and the like for terms."""

_forever = contextlib.ExitStack()


@functools.cache
def mesh_of(ranks: tuple[int, ...], shape: tuple[int, ...]) -> Any:
    connecting.connect(alone=True)
    _forever.enter_context(implicit_replication())
    mode.BY_TYPE[DTensor] = _on_shards
    return DeviceMesh(places.device().type, torch.tensor(ranks).view(shape))


def is_sharded(tensor: Any) -> bool:
    return isinstance(tensor, Tensor) and isinstance(vars(tensor).get("_torch"), DTensor)


def _converted(placements: Placements) -> list[Any]:
    return [
        Replicate() if each is None else Partial(each) if isinstance(each, str) else Shard(each) for each in placements
    ]


def layout(tensor: Tensor) -> tuple[list[Any], Placements]:
    """The mesh's ranks as nested lists, and the placements."""
    placements = tensor._torch.placements
    plain = [each.dim if each.is_shard() else each.reduce_op if each.is_partial() else None for each in placements]
    return tensor._torch.device_mesh.mesh.tolist(), plain


def _replicated(data: torch.Tensor, mesh: Any) -> Any:
    return data if isinstance(data, DTensor) else DTensor.from_local(data, mesh, [Replicate()] * mesh.ndim)


def reshard(tensor: Tensor, mesh: Any, placements: Placements) -> Tensor:
    """Gradients flow through this. A plain tensor is taken to be the same on all ranks."""
    data = tensor._torch
    if isinstance(data, DTensor) and data.device_mesh != mesh:
        data = data.full_tensor()
    return wrap(_replicated(data, mesh).redistribute(mesh, _converted(placements)))


def shard_in_place(tensor: Tensor, mesh: Any, placements: Placements) -> None:
    """Keep only this rank's part of a leaf, taking the values of the mesh's first rank."""
    data, wanted = tensor._torch, _converted(placements)
    if not isinstance(data, DTensor) or data.device_mesh != mesh or list(data.placements) != wanted:
        spread = distribute_tensor(whole(tensor)._torch.detach(), mesh, wanted)
        tensor._torch, tensor._attached = spread.clone().requires_grad_(data.requires_grad), None


def from_local(tensor: Tensor, mesh: Any, placements: Placements) -> Tensor:
    return wrap(DTensor.from_local(tensor._torch, mesh, _converted(placements)))


def local(tensor: Tensor, of_gradient: Placements = ()) -> Tensor:
    if not is_sharded(tensor):
        return tensor
    return wrap(tensor._torch.to_local(grad_placements=_converted(of_gradient) or None))


def whole(tensor: Tensor) -> Tensor:
    return wrap(tensor._torch.full_tensor()) if is_sharded(tensor) else tensor


@contextlib.contextmanager
def borrowed(tensors: Iterable[Tensor]) -> Iterator[None]:
    """These leaves may be spread in another way inside the block. After it, their own memory has their new values."""
    before = {tensor: (tensor._torch, tensor._attached) for tensor in tensors}
    try:
        yield
    finally:
        for tensor, (data, attached) in before.items():
            value, target = whole(tensor)._torch.detach(), data.detach()
            if isinstance(target, DTensor):
                value = distribute_tensor(value, data.device_mesh, data.placements).to_local()
                target = target.to_local()
            target.copy_(value)
            tensor._torch, tensor._attached = data, attached


@contextlib.contextmanager
def gathered(tensors: Iterable[Any]) -> Iterator[None]:
    """Make these leaves whole inside the block, where they may be read or overwritten, and spread them again after."""
    spread = list(filter(is_sharded, tensors))
    with borrowed(spread):
        for tensor in spread:
            tensor._torch = tensor._torch.detach().full_tensor().requires_grad_(tensor._torch.requires_grad)
        yield


def _each(function: Callable[[Tensor], Any], inputs: dict[str, Any]) -> dict[str, Any]:
    return {name: map_operand(function, operand) for name, operand in inputs.items()}


def _settle(result: Any, mesh: Any) -> None:
    """Add up terms at once, so that any result can be read."""
    for tensor in flatten(result if isinstance(result, tuple) else [result]):
        if isinstance(tensor, Tensor):
            data = _replicated(tensor._torch, mesh)
            tensor._torch = data.redistribute(mesh, [Replicate() if p.is_partial() else p for p in data.placements])


def _update_shards(proceed: Callable[..., Any], op: Op, inputs: dict[str, Any], attrs: dict[str, Any]) -> None:
    """Give each parameter's gradient and state its own layout, and update the local parts."""
    for row, param in enumerate(inputs["param"]):
        for name, column in inputs.items():
            if isinstance(column, list) and is_sharded(param) and column[row].shape == param.shape:
                mesh, placements = param._torch.device_mesh, layout(param)[1]
                if name == "grad":
                    column[row] = reshard(column[row], mesh, placements)
                elif not name.endswith("_pow"):
                    shard_in_place(column[row], mesh, placements)
    inputs["grad"] = [g if is_sharded(p) else whole(g) for p, g in zip(inputs["param"], inputs["grad"], strict=True)]
    proceed(op, _each(local, inputs), attrs)


def _on_shards(proceed: Callable[..., Any], op: Op, inputs: dict[str, Any], attrs: dict[str, Any]) -> Any:
    mesh = next(filter(is_sharded, flatten(inputs.values())))._torch.device_mesh
    if op.on_shards and op.batched:
        with torch.no_grad():
            return _update_shards(proceed, op, inputs, attrs)
    on_one_mesh = all(each._torch.device_mesh == mesh for each in filter(is_sharded, flatten(inputs.values())))
    if op.on_shards and on_one_mesh and attrs.get("axis", -1) in (-1, ()):
        result = proceed(op, _each(lambda each: wrap(_replicated(each._torch, mesh)), inputs), attrs)
    else:
        gathered = _each(whole, inputs)
        result = proceed(op, gathered, attrs)
        for name in op.writes:
            for target, changed in zip(flatten([inputs[name]]), flatten([gathered[name]]), strict=True):
                if is_sharded(target):
                    target._torch.data.copy_(changed._torch.detach())
    _settle(result, mesh)
    return result
