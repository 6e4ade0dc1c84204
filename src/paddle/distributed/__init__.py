"""Training on many processes and machines. Transport, rendezvous and restarts are those of `torch.distributed`."""

from typing import TYPE_CHECKING

from paddle._core.importer import lazy as _lazy
from paddle.distributed.communication import *
from paddle.distributed.communication import stream
from paddle.distributed.communication.group import (
    destroy_process_group,
    get_backend,
    get_group,
    is_available,
    is_initialized,
    new_group,
)
from paddle.distributed.parallel import (
    DataParallel,
    ParallelEnv,
    ParallelMode,
    get_rank,
    get_world_size,
    gloo_barrier,
    gloo_init_parallel_env,
    gloo_release,
    init_parallel_env,
)

if TYPE_CHECKING:
    from paddle._editor.distributed import *

__getattr__ = _lazy(
    __name__,
    {
        "paddle.distributed.auto_parallel": """ColWiseParallel RowWiseParallel parallelize shard_dataloader
            PrepareLayerInput PrepareLayerOutput SequenceParallelBegin SequenceParallelDisable SequenceParallelEnable
            SequenceParallelEnd ShardingStage1 ShardingStage2 ShardingStage3 shard_scaler
            DistModel LocalLayer in_auto_parallel_align_mode local_map to_static
            Partial Placement ProcessMesh ReduceType Replicate Shard Strategy
            dtensor_from_fn get_mesh reshard set_mesh shard_layer shard_op shard_optimizer shard_tensor
            unshard_dtensor""",
        "paddle.distributed.checkpoint": "load_state_dict save_state_dict",
        "paddle.distributed.fleet.dataset": "InMemoryDataset QueueDataset",
        "paddle.distributed.fleet.layers.mpu.mp_layers": "split",
        "paddle.distributed.launch": "spawn",
    },
)
