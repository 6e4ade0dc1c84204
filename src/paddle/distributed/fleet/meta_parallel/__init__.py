"""Model parallelism. Layers can be split over ranks; pipelines are refused."""

from paddle.base.unsupported import refused as _refused
from paddle.distributed.fleet.layers.mpu import *

_WHY = "Pipeline parallelism is not supported. Use tensor parallelism, or shard the optimizer's state."
PipelineLayer, PipelineParallel = _refused("PipelineLayer", _WHY), _refused("PipelineParallel", _WHY)
LayerDesc, SharedLayerDesc = _refused("LayerDesc", _WHY), _refused("SharedLayerDesc", _WHY)
LocalSharedLayerDesc = _refused("LocalSharedLayerDesc", _WHY)
