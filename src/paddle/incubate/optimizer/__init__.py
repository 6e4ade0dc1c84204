"""Optimizers that Paddle keeps under `incubate`."""

from paddle._core.importer import lazy as _lazy
from paddle.fluid.optimizer import LarsMomentumOptimizer, PipelineOptimizer
from paddle.optimizer import LBFGS
from paddle.optimizer.averaging import ModelAverage
from paddle.optimizer.wrappers import GradientMergeOptimizer, LookAhead, RecomputeOptimizer

__getattr__ = _lazy(__name__, {})
