"""Decoupled weight decay for any optimizer."""

from __future__ import annotations

from typing import Any

from paddle.fluid.optimizer import Optimizer
from paddlewheel.core.errors import WrongType
from paddlewheel.dispatch import beside
from paddlewheel.dispatch.mode import updating


def extend_with_decoupled_weight_decay(base_optimizer: type) -> type:
    """A subclass of an optimizer whose `minimize` first takes the share `weight_decay` off each parameter."""
    if not (isinstance(base_optimizer, type) and issubclass(base_optimizer, Optimizer)):
        raise WrongType(f"Expected a subclass of Optimizer, but got {base_optimizer!r}.")

    class OptimizerWithDecoupledWeightDecay(base_optimizer):  # type: ignore[misc,valid-type]
        def __init__(self, weight_decay: Any, apply_decay_param_fun: Any = None, **kwargs: Any) -> None:
            super().__init__(**kwargs)
            self._share, self._decays = weight_decay, apply_decay_param_fun or (lambda name: True)

        def minimize(
            self, loss: Any, startup_program: Any = None, parameter_list: Any = None, no_grad_set: Any = None
        ) -> Any:
            pairs = self.backward(loss, startup_program, parameter_list, no_grad_set)
            for parameter, grad in pairs:
                if grad is None or not self._decays(parameter.name):
                    continue
                with updating([parameter]):
                    beside.put(parameter, parameter * (1 - self._share))
            return self.apply_optimize(loss, startup_program, pairs), pairs

    return OptimizerWithDecoupledWeightDecay
