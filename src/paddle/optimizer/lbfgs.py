"""L-BFGS."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from paddle._core.checks import one_of
from paddle.autograd import enable_grad
from paddle.nn.clip import ClipGradBase
from paddle.optimizer.optimizer import BadSetting, Decay, Optimizer, Parameters, Rate
from paddlewheel.autodiff.lbfgs import Search
from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.values.tensor import Tensor


class LBFGS(Optimizer):
    """A quasi-Newton method for smooth losses over a whole data set. It runs only eagerly."""

    type = "lbfgs"

    def __init__(
        self,
        learning_rate: Rate = 1.0,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        if weight_decay or grad_clip is not None:
            raise Unimplemented("LBFGS takes no `weight_decay` or `grad_clip`.", hint="Add the penalty to the loss.")
        one_of(line_search_fn, (None, "strong_wolfe"), "line_search_fn")
        super().__init__(learning_rate, parameters, name=name)
        if not (trainable := [param for param in self._all_parameters() if not param.stop_gradient]):
            raise BadSetting("LBFGS has no trainable parameters.", hint="Pass it `model.parameters()`.")
        self._search = Search(
            trainable,
            max_iter=max_iter,
            max_eval=max_eval,
            tolerance_grad=tolerance_grad,
            tolerance_change=tolerance_change,
            history_size=history_size,
            line_search_fn=line_search_fn,
        )

    def step(self, closure: Callable[[], Tensor]) -> Tensor:  # type: ignore[override]
        """Run up to `max_iter` iterations, and return the first loss.

        `closure` clears the gradients, computes the loss, calls its `backward` and returns it.
        """
        first: list[Tensor] = []

        def evaluate() -> float:
            with enable_grad():
                loss = closure()
            first[:] = first or [loss]
            return float(loss)

        self._search.step(self.get_lr(), evaluate)
        return first[0]

    def minimize(
        self, loss: Tensor, startup_program: Any = None, parameters: Any = None, no_grad_set: Any = None
    ) -> Any:
        raise Unimplemented("LBFGS evaluates the loss many times, so it needs `step(closure)`.")

    def state_dict(self) -> dict[str, Any]:
        schedule = {"LR_Scheduler": self._learning_rate.state_dict()} if callable(self._learning_rate) else {}
        return {"state": self._search.state(), **schedule}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        if "state" not in state_dict:
            raise InvalidArgument(f'The state of LBFGS is under the key "state", but there are {list(state_dict)}.')
        self._search.restore(state_dict["state"])
        if "LR_Scheduler" in state_dict:  # Paddle leaves it out.
            self._restore_schedule(state_dict)
