"""The notes on a model's code that `fleet.auto` takes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from paddle.distributed.auto_parallel.process_mesh import ProcessMesh, set_mesh
from paddle.distributed.fleet.recompute import recompute as _recompute

__all__ = ["create_mesh", "recompute"]


def create_mesh(mesh_dims: Sequence[tuple[str, int]]) -> ProcessMesh:
    """Make the default mesh from the name and size of each axis."""
    names, sizes = zip(*mesh_dims, strict=True)
    mesh = ProcessMesh(np.arange(np.prod(sizes)).reshape(sizes), names)
    set_mesh(mesh)
    return mesh


def recompute(op: Callable[..., Any]) -> Callable[..., Any]:
    """`op`, keeping only its inputs for the backward pass."""
    return functools.partial(_recompute, op)
