"""Scaling the loss, so that small gradients survive float16."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from paddle.amp import casting
from paddle.optimizer.optimizer import with_gradients
from paddlewheel.checkpoint.tracking import Tracked
from paddlewheel.core.errors import InvalidArgument, PreconditionNotMet
from paddlewheel.ops.optimizers import gradients
from paddlewheel.values.tensor import Tensor

__all__ = ["AmpScaler", "GradScaler"]

_SETTINGS = ("incr_ratio", "decr_ratio", "incr_every_n_steps", "decr_every_n_nan_or_inf", "use_dynamic_loss_scaling")


def _accessors(name: str) -> tuple[Any, Any]:
    return (lambda self: getattr(self, name)), (lambda self, value: setattr(self, name, value))


class GradScaler(Tracked):
    """Multiplies the loss by a scale, divides the gradients by it, and skips each step in which one overflowed.

    The scale falls after `decr_every_n_nan_or_inf` overflows in a row, and rises after `incr_every_n_steps` without.
    On a CPU it is turned off, as in Paddle.
    """

    _scale: Tensor

    def __init__(
        self,
        enable: bool = True,
        init_loss_scaling: float = 65536.0,
        incr_ratio: float = 2.0,
        decr_ratio: float = 0.5,
        incr_every_n_steps: int = 2000,
        decr_every_n_nan_or_inf: int = 1,
        use_dynamic_loss_scaling: bool = True,
    ) -> None:
        if enable and not casting.is_float16_supported():
            warnings.warn("Loss scaling is for float16, which needs a GPU, so it is turned off.", stacklevel=2)
            enable = False
        if enable and not 0 < decr_ratio < 1 < incr_ratio:
            raise InvalidArgument(f"Expected 0 < decr_ratio < 1 < incr_ratio, but got {decr_ratio} and {incr_ratio}.")
        self._enable, self._use_dynamic_loss_scaling = enable, use_dynamic_loss_scaling
        self._incr_ratio, self._incr_every_n_steps, self._incr_count = incr_ratio, incr_every_n_steps, 0
        self._decr_ratio, self._decr_every_n_nan_or_inf, self._decr_count = decr_ratio, decr_every_n_nan_or_inf, 0
        self.set_init_loss_scaling(init_loss_scaling)
        self._found_inf = False
        self._overflowed: dict[int, bool] = {}  # For each optimizer that was unscaled since the last `update`.
        self._stepped: set[int] = set()

    def scale(self, var: Tensor) -> Tensor:
        """The loss times the scale."""
        return var * float(self._scale) if self._enable else var

    def unscale_(self, optimizer: Any) -> None:
        """Divide the gradients by the scale now, to look at or clip them before `step`."""
        if not self._enable:
            return
        if id(optimizer) in self._overflowed:
            raise PreconditionNotMet("This optimizer's gradients were unscaled already since the last update().")
        self._found_inf = False
        if grads := [grad for _, grad in with_gradients(optimizer._all_parameters())]:
            unscaled, found = gradients.check_finite_and_unscale(grads, self._scale)
            gradients.copy_into_(grads, unscaled)
            self._found_inf = bool(found)
        self._overflowed[id(optimizer)] = self._found_inf

    _unscale = unscale_

    def step(self, optimizer: Any) -> None:
        """The optimizer's step, unless a gradient overflowed."""
        if self._is_finite(optimizer):
            optimizer.step()

    def _is_finite(self, optimizer: Any) -> bool:
        if not self._enable:
            return True
        if id(optimizer) in self._stepped:
            raise PreconditionNotMet("This optimizer has stepped already since the last update().")
        if id(optimizer) not in self._overflowed:
            self.unscale_(optimizer)
        if not self._use_dynamic_loss_scaling:  # Then `update` need not be called.
            return not self._overflowed.pop(id(optimizer))
        self._stepped.add(id(optimizer))
        return not self._overflowed[id(optimizer)]

    def minimize(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        """`step` and `update`, through the optimizer's `minimize`."""
        result = optimizer.minimize(*args, **kwargs) if self._is_finite(optimizer) else (None, None)
        self.update()
        return result

    def update(self) -> None:
        """End the iteration, and adapt the scale."""
        overflowed = any(self._overflowed.values())
        self._overflowed, self._stepped = {}, set()
        if not (self._enable and self._use_dynamic_loss_scaling):
            return
        self._incr_count, self._decr_count = (0, self._decr_count + 1) if overflowed else (self._incr_count + 1, 0)
        if self._decr_count >= self._decr_every_n_nan_or_inf:
            self._scale, self._decr_count = self._scale * self._decr_ratio, 0
        elif self._incr_count >= self._incr_every_n_steps:
            raised, self._incr_count = self._scale * self._incr_ratio, 0
            self._scale = raised if math.isfinite(raised) else self._scale

    def is_enable(self) -> bool:
        return self._enable

    def is_use_dynamic_loss_scaling(self) -> bool:
        return self._use_dynamic_loss_scaling

    def get_init_loss_scaling(self) -> float:
        return self._init_loss_scaling

    def set_init_loss_scaling(self, new_init_loss_scaling: float) -> None:
        self._init_loss_scaling = new_init_loss_scaling
        self._scale = Tensor(np.array([new_init_loss_scaling], "float32"))

    get_incr_ratio, set_incr_ratio = _accessors("_incr_ratio")
    get_decr_ratio, set_decr_ratio = _accessors("_decr_ratio")
    get_incr_every_n_steps, set_incr_every_n_steps = _accessors("_incr_every_n_steps")
    get_decr_every_n_nan_or_inf, set_decr_every_n_nan_or_inf = _accessors("_decr_every_n_nan_or_inf")

    def state_dict(self) -> dict[str, Any]:
        state = {key: getattr(self, "_" + key) for key in (*_SETTINGS, "incr_count", "decr_count")}
        return {"scale": self._scale.numpy(), **state} if self._enable else {}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """An empty state, which Paddle writes on a CPU, changes nothing."""
        if self._enable and state_dict:
            if lacking := [key for key in ("scale", *_SETTINGS, "incr_count", "decr_count") if key not in state_dict]:
                raise InvalidArgument(f"The state of a GradScaler lacks {lacking}.")
            self.set_init_loss_scaling(np.asarray(state_dict["scale"]).item())
            vars(self).update({"_" + key: state_dict[key] for key in (*_SETTINGS, "incr_count", "decr_count")})

    set_state_dict = load_state_dict


AmpScaler = GradScaler
