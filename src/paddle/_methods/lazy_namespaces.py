"""The methods whose functions live in namespaces that are imported only when they are first used."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from paddlewheel.core.errors import WrongType
from paddlewheel.values.tensor import Tensor


def to_sparse_coo(x: Tensor, sparse_dim: int) -> Any:
    """A sparse tensor of the blocks, along the first `sparse_dim` axes, that are not all zero."""
    return importlib.import_module("paddle.sparse.creation").from_dense(x, sparse_dim)


def to_sparse_csr(x: Tensor) -> Any:
    """The matrix, or the batch of them, in compressed rows."""
    return to_sparse_coo(x, x.ndim).to_sparse_csr()


def to_dense(x: Tensor) -> Tensor:
    """A dense tensor is its own dense form."""
    return x


def stft(x: Tensor, *args: Any, **keywords: Any) -> Any:
    """See `paddle.signal.stft`."""
    return importlib.import_module("paddle.signal").stft(x, *args, **keywords)


def istft(x: Tensor, *args: Any, **keywords: Any) -> Any:
    """See `paddle.signal.istft`."""
    return importlib.import_module("paddle.signal").istft(x, *args, **keywords)


def is_dist(tensor: Tensor) -> bool:
    """Whether the tensor is spread over a mesh. None is before the slow import of the module that does so."""
    sharding = sys.modules.get("paddlewheel.parallel.sharding")
    return sharding is not None and bool(sharding.is_sharded(tensor))


def _local_value(x: Tensor) -> Any:
    return importlib.import_module("paddlewheel.parallel.sharding").local(x)


def _spread(what: str) -> property:
    api = "paddle.distributed.auto_parallel.api"
    return property(lambda x: getattr(importlib.import_module(api), what)(x) if is_dist(x) else None)


def _only_sparse(name: str) -> Callable[[Tensor], NoReturn]:
    def refuse(x: Tensor) -> NoReturn:
        raise WrongType(f"Only a sparse tensor has `{name}`.", hint="Call to_sparse_coo or to_sparse_csr first.")

    return refuse


_SPARSE_ONLY = ("coalesce", "cols", "crows", "dense_dim", "indices", "is_coalesced", "nnz", "sparse_dim", "values")
MEMBERS = {
    **{each.__name__: each for each in (to_sparse_coo, to_sparse_csr, to_dense, stft, istft, is_dist, _local_value)},
    **{name: _only_sparse(name) for name in _SPARSE_ONLY},
    "_local_shape": property(lambda x: _local_value(x).shape),
    "placements": _spread("placements_of"),
    "process_mesh": _spread("mesh_of"),
}
