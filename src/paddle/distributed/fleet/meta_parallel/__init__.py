"""Model parallelism. Layers can be split over ranks; pipelines are refused."""

from paddle._core.unsupported import refused as _refused
from paddle.distributed.fleet.layers.mpu import *

_WHY = "Pipeline parallelism is not supported. Use tensor parallelism, or shard the optimizer's state."
PipelineLayer, PipelineParallel = _refused("PipelineLayer", _WHY), _refused("PipelineParallel", _WHY)
LayerDesc, SharedLayerDesc = _refused("LayerDesc", _WHY), _refused("SharedLayerDesc", _WHY)
LocalSharedLayerDesc = _refused("LocalSharedLayerDesc", _WHY)
TensorParallel = _refused("TensorParallel", "Let fleet.distributed_model wrap the model instead.")
GroupShardedOptimizerStage2 = _refused(
    "GroupShardedOptimizerStage2", "Let paddle.distributed.sharding.group_sharded_parallel wrap the optimizer instead."
)
