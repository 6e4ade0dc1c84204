"""Optimizers that Paddle keeps under `incubate`."""

from paddle._namespaces import alias as _alias, lazy as _lazy
from paddle.fluid.optimizer import LarsMomentumOptimizer, PipelineOptimizer
from paddle.optimizer import LBFGS
from paddle.optimizer.averaging import ModelAverage
from paddle.optimizer.wrappers import GradientMergeOptimizer, LookAhead, RecomputeOptimizer

__getattr__ = _lazy(__name__, {})

_alias(f"{__name__}.modelaverage", "paddle.optimizer.averaging")
_alias(f"{__name__}.lookahead", "paddle.optimizer.wrappers")
_alias(f"{__name__}.lbfgs", "paddle.optimizer.lbfgs")
_alias(f"{__name__}.gradient_merge", "paddle.optimizer.wrappers")
_alias(f"{__name__}.recompute", "paddle.optimizer.wrappers")
_alias(f"{__name__}.lars_momentum", "paddle.fluid.optimizer")
