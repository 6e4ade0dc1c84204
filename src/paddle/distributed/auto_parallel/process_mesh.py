"""Meshes of ranks, and the ways in which a tensor can lie along each of their axes."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from paddlewheel.core.errors import InvalidArgument
from paddlewheel.parallel import job

__all__ = ["Partial", "Placement", "ProcessMesh", "ReduceType", "Replicate", "Shard", "get_mesh", "set_mesh"]


class ReduceType(enum.Enum):
    kRedSum, kRedMax, kRedMin, kRedAvg = "sum", "max", "min", "avg"


class Placement:
    def is_shard(self, dim: int | None = None) -> bool:
        return isinstance(self, Shard) and dim in (None, self.dim)

    def is_replicated(self) -> bool:
        return isinstance(self, Replicate)

    def is_partial(self) -> bool:
        return isinstance(self, Partial)


@dataclass(frozen=True)
class Shard(Placement):
    """Each rank has a part of axis `dim`."""

    dim: int

    def get_dim(self) -> int:
        return self.dim


@dataclass(frozen=True)
class Replicate(Placement):
    """Each rank has a copy."""


@dataclass(frozen=True)
class Partial(Placement):
    """Each rank has a term, and the tensor is their reduction."""

    reduce_type: ReduceType = ReduceType.kRedSum


class ProcessMesh:
    """Ranks arranged as an array. Inside `with mesh:` it is the default of `shard_tensor`."""

    def __init__(
        self, mesh: Any = None, dim_names: Sequence[str] | None = None, shape: Any = None, process_ids: Any = None
    ) -> None:
        self.mesh = np.reshape(process_ids, shape) if mesh is None else np.atleast_1d(mesh)
        self.shape, self.ndim, self.process_ids = list(self.mesh.shape), self.mesh.ndim, self.mesh.ravel().tolist()
        self.dim_names = list(dim_names or (f"d{axis}" for axis in range(self.ndim)))
        self.topology, self.processes = self.shape, self.process_ids
        if len(set(self.process_ids)) != self.mesh.size or self.mesh.min() < 0 or len(set(self.dim_names)) != self.ndim:
            raise InvalidArgument(f"A mesh needs distinct ranks and a name for each axis, but got {self}.")

    def get_dim_size(self, dim: str | int | None = None) -> int:
        return self.shape[self.dim_names.index(dim) if isinstance(dim, str) else dim or 0]

    def get_mesh_with_dim(self, dim_name: str, index: int | None = None) -> ProcessMesh:
        """The mesh with that axis first, or its part at `index`."""
        names = [dim_name, *(name for name in self.dim_names if name != dim_name)]
        turned = ProcessMesh(np.moveaxis(self.mesh, self.dim_names.index(dim_name), 0), names)
        return turned if index is None else turned[index]

    def get_rank_by_dim_and_process_id(self, dim: str | int, process_id: int) -> int:
        found = np.argwhere(self.mesh == process_id)
        return int(found[0, self.dim_names.index(dim) if isinstance(dim, str) else dim]) if len(found) else -1

    def __getitem__(self, index: Any) -> ProcessMesh:
        if isinstance(index, str):  # The line along that axis on which this rank lies.
            lines = np.moveaxis(self.mesh, self.dim_names.index(index), -1).reshape(-1, self.get_dim_size(index))
            return ProcessMesh(next(line for line in lines if job.rank() in line), [index])
        items = (*(index if isinstance(index, tuple) else (index,)), *[slice(None)] * self.ndim)
        return ProcessMesh(
            self.mesh[index], [n for n, i in zip(self.dim_names, items, strict=False) if type(i) is slice]
        )

    def __enter__(self) -> ProcessMesh:
        _defaults.append(self)
        return self

    def __exit__(self, *error: object) -> None:
        _defaults.pop()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ProcessMesh) and np.array_equal(self.mesh, other.mesh)

    def __hash__(self) -> int:
        return hash((*self.process_ids, *self.shape))

    def __repr__(self) -> str:
        return f"ProcessMesh({self.mesh.tolist()}, dim_names={self.dim_names})"


_defaults: list[ProcessMesh | None] = [None]


def get_mesh() -> ProcessMesh | None:
    return _defaults[-1]


def set_mesh(mesh: ProcessMesh) -> None:
    _defaults[0] = mesh
