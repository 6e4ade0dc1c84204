"""Paddle's own wrappers of optimizers. Trainers import them to test an optimizer's type."""

from paddle._core.unsupported import refused as _refused

_WHY = "Let fleet.distributed_optimizer wrap the optimizer instead."
HybridParallelOptimizer = _refused("HybridParallelOptimizer", _WHY)
DygraphShardingOptimizer = _refused("DygraphShardingOptimizer", _WHY)
DygraphShardingOptimizerV2 = _refused("DygraphShardingOptimizerV2", _WHY)
