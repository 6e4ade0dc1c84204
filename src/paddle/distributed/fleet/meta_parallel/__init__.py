"""Model parallelism. Layers can be split over ranks; pipelines are refused."""

from paddle._namespaces import alias as _alias
from paddle.base.unsupported import refused as _refused
from paddle.distributed.fleet.layers.mpu import *

_WHY = "Pipeline parallelism is not supported. Use tensor parallelism, or shard the optimizer's state."
PipelineLayer, PipelineParallel = _refused("PipelineLayer", _WHY), _refused("PipelineParallel", _WHY)
LayerDesc, SharedLayerDesc = _refused("LayerDesc", _WHY), _refused("SharedLayerDesc", _WHY)
LocalSharedLayerDesc = _refused("LocalSharedLayerDesc", _WHY)
TensorParallel = _refused("TensorParallel", "Let fleet.distributed_model wrap the model instead.")
GroupShardedOptimizerStage2 = _refused(
    "GroupShardedOptimizerStage2", "Let paddle.distributed.sharding.group_sharded_parallel wrap the optimizer instead."
)

for _path in ("parallel_layers", "parallel_layers.random", "sharding", "sharding.group_sharded_optimizer_stage2"):
    _alias(f"{__name__}.{_path}", __name__)
