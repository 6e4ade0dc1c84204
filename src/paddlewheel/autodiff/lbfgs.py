"""PyTorch's L-BFGS, over eager tensors."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch.eager import rewrap
from paddlewheel.values.tensor import Tensor

_PADDLE_NAMES = {"t": "alpha", "old_dirs": "old_yk", "old_stps": "old_sk"}
_HISTORY = ("d", "t", "old_dirs", "old_stps", "ro", "H_diag", "prev_flat_grad", "prev_loss")


class _Budget(int):
    """A `max_eval` that, as in Paddle, ends the iterations but never cuts a line search short.

    PyTorch gives each search what is left of the budget; this always leaves its usual 25 steps.
    """

    def __sub__(self, spent: int) -> int:
        return 25


class _Optimizer(torch.optim.LBFGS):  # type: ignore[misc]
    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """The inherited method imports TorchDynamo, which takes seconds."""
        self.param_groups.append({**self.defaults, **param_group, "max_eval": _Budget(self.defaults["max_eval"])})


class Search:
    """The history of one minimization. `settings` are the keywords of `torch.optim.LBFGS`."""

    def __init__(self, params: Sequence[Tensor], **settings: Any) -> None:
        self._params = list(params)
        self._optimizer = _Optimizer([param._torch for param in params], **settings)
        self._state = self._optimizer.state[self._params[0]._torch]

    def step(self, rate: float, evaluate: Callable[[], float]) -> None:
        """`evaluate` gives the loss and leaves its gradients on the parameters."""
        self._optimizer.param_groups[0]["lr"] = rate
        self._optimizer.step(evaluate)

    def state(self) -> dict[str, Any]:
        return {_PADDLE_NAMES.get(key, key): rewrap(value) for key, value in self._state.items()}

    def restore(self, state: Mapping[str, Any]) -> None:
        def native(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(native, value))
            return Tensor(value, self._params[0].place)._torch if hasattr(value, "shape") else value

        names = {theirs: ours for ours, theirs in _PADDLE_NAMES.items()}
        loaded = {names.get(key, key): native(value) for key, value in state.items()}
        if loaded.get("n_iter") and (lacking := [key for key in _HISTORY if key not in loaded]):
            raise InvalidArgument(f"The state of LBFGS lacks {[_PADDLE_NAMES.get(key, key) for key in lacking]}.")
        size = sum(param._torch.numel() for param in self._params)
        if loaded.get("d") is not None and loaded["d"].numel() != size:
            raise InvalidArgument(f"The state of LBFGS is for {loaded['d'].numel()} weights, but there are {size}.")
        self._state.clear()
        self._state.update(loaded)
