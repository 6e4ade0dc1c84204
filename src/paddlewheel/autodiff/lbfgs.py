"""PyTorch's L-BFGS, over eager tensors."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from paddlewheel.dispatch.eager import rewrap
from paddlewheel.values.tensor import Tensor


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
        return {key: rewrap(value) for key, value in self._state.items()}

    def restore(self, state: Mapping[str, Any]) -> None:
        def native(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(native, value))
            return Tensor(value, self._params[0].place)._torch if hasattr(value, "shape") else value

        self._state.update({key: native(value) for key, value in state.items()})
