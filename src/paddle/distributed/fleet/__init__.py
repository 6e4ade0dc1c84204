"""Collective training: one strategy object sets up data, tensor and optimizer parallelism."""

from typing import TYPE_CHECKING

from paddle._core.importer import lazy as _lazy
from paddle.distributed.fleet.base.distributed_strategy import DistributedStrategy
from paddle.distributed.fleet.base.role_maker import PaddleCloudRoleMaker, Role, UserDefinedRoleMaker
from paddle.distributed.fleet.base.topology import CommunicateTopology, HybridCommunicateGroup
from paddle.distributed.fleet.fleet import Fleet, UtilBase

fleet = Fleet()  # type: ignore[assignment]
globals().update({name: getattr(fleet, name) for name in dir(fleet) if not name.startswith("_")})

if TYPE_CHECKING:
    from paddle._editor.fleet import *

__getattr__ = _lazy(
    __name__,
    {
        f"{__name__}.dataset": "BoxPSDataset DatasetBase FileInstantDataset InMemoryDataset QueueDataset",
        f"{__name__}.data_generator": "MultiSlotDataGenerator MultiSlotStringDataGenerator",
    },
)
