"""A `fleet` for scripts that were written for parameter servers, and are started without any."""

from __future__ import annotations

from typing import Any

from paddle._core.unsupported import PARAMETER_SERVERS, refused
from paddle.distributed.fleet.fleet import Fleet


class DistributedTranspiler(Fleet):
    def distributed_optimizer(self, optimizer: Any, strategy: Any = None) -> Any:
        """A strategy says how to talk to servers. With none of those, the workers average their gradients."""
        return super().distributed_optimizer(optimizer)


TranspilerOptimizer = refused("TranspilerOptimizer", PARAMETER_SERVERS)
fleet = DistributedTranspiler()
