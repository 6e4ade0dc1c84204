"""Paddle's own wrappers of optimizers. Trainers import them to test an optimizer's type."""

from paddle._namespaces import alias as _alias
from paddle.base.unsupported import refused as _refused

_WHY = "Let fleet.distributed_optimizer wrap the optimizer instead."
HybridParallelOptimizer = _refused("HybridParallelOptimizer", _WHY)
DygraphShardingOptimizer = _refused("DygraphShardingOptimizer", _WHY)
DygraphShardingOptimizerV2 = _refused("DygraphShardingOptimizerV2", _WHY)

for _path in ("", ".dygraph_sharding_optimizer", ".hybrid_parallel_optimizer"):
    _alias(f"{__name__}.dygraph_optimizer{_path}", __name__)
