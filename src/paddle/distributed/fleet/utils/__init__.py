"""File systems, recomputation, and helpers for hybrid jobs."""

from paddle._core.importer import lazy as _lazy

__getattr__ = _lazy(
    __name__,
    {"paddle.distributed.fleet.utils.fs": "HDFSClient LocalFS", "paddle.distributed.fleet.recompute": "recompute"},
)
