"""Training on many processes and machines. Transport, rendezvous and restarts are those of `torch.distributed`."""

from paddle._namespaces import alias as _alias, lazy as _lazy
from paddle.base.unsupported import PARAMETER_SERVERS as _WHY, refused as _refused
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
    init_parallel_env,
)

InMemoryDataset, QueueDataset = _refused("InMemoryDataset", _WHY), _refused("QueueDataset", _WHY)

_alias("paddle.distributed.auto_parallel.static", "paddle.distributed.auto_parallel")
__getattr__ = _lazy(
    __name__,
    {
        "paddle.distributed.auto_parallel": """ColWiseParallel RowWiseParallel parallelize shard_dataloader
            Partial Placement ProcessMesh ReduceType Replicate Shard Strategy
            dtensor_from_fn get_mesh reshard set_mesh shard_layer shard_op shard_optimizer shard_tensor
            unshard_dtensor""",
        "paddle.distributed.checkpoint": "load_state_dict save_state_dict",
        "paddle.distributed.launch": "spawn",
    },
)
