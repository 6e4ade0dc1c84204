"""A spread model, its loss and its optimizer as one callable."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import paddle
from paddle._core.checks import one_of
from paddle.distributed.auto_parallel.optimizers import ShardingStage1, ShardingStage3, shard_optimizer
from paddle.distributed.auto_parallel.strategy import Strategy, Switches
from paddle.hapi.steps import EagerSteps
from paddle.optimizer.wrappers import GradientMergeOptimizer
from paddlewheel.core.errors import PreconditionNotMet, Unimplemented

__all__ = ["DistModel", "to_static"]


class _Steps(EagerSteps):
    def _switch(self, phase: str) -> None:
        """Layers change mode only when the `DistModel` does."""

    def _outputs(self, phase: str, inputs: Sequence[Any]) -> list[Any]:
        return paddle.utils.flatten(self.network(*inputs))


class DistModel:
    """A call trains one step, evaluates or predicts, and returns NumPy values. It runs eagerly, so needs no specs."""

    def __init__(
        self,
        layer: Any,
        loader: Any,
        loss: Any = None,
        optimizer: Any = None,
        strategy: Strategy | None = None,
        metrics: Any = None,
        input_spec: Any = None,
    ) -> None:
        chosen = Switches.of(strategy or Strategy())
        if metrics or chosen.amp or not chosen.gradient_scale:
            raise Unimplemented("DistModel takes no metrics, no amp strategy and no gradient_scale=False.")
        if chosen.seed is not None:
            paddle.seed(chosen.seed)
        if optimizer is not None and chosen.sharding_stage:
            optimizer = shard_optimizer(optimizer, (ShardingStage3 if chosen.sharding_stage > 2 else ShardingStage1)(0))
        if optimizer is not None and chosen.merge:
            optimizer = GradientMergeOptimizer(optimizer, **chosen.merge)
        self._layer, self._loss, self._optimizer = layer, loss, optimizer
        self._switch("predict" if loss is None else "eval" if optimizer is None else "train")

    def _switch(self, mode: str) -> None:
        if mode != "predict" and self._loss is None:
            raise PreconditionNotMet(f"The mode {mode!r} needs a loss.")
        if mode == "train" and self._optimizer is None:
            raise PreconditionNotMet("The mode 'train' needs an optimizer.")
        self._mode = mode
        self._layer.train() if mode == "train" else self._layer.eval()

    def train(self) -> None:
        self._switch("train")

    def eval(self) -> None:
        self._switch("eval")

    def predict(self) -> None:
        self._switch("predict")

    def __call__(self, *args: Any) -> Any:
        """Takes the inputs and then, unless predicting, the labels. Each may be one tensor or a list."""
        steps, flatten = _Steps(self._layer, self._optimizer, self._loss, []), paddle.utils.flatten
        if self._mode == "predict":
            return steps.run("predict", flatten(args), []).outputs
        losses = steps.run(self._mode, flatten(args[:-1]), flatten(args[-1])).losses
        return losses[0] if len(losses) == 1 else losses

    def state_dict(self, mode: str = "all", split_fusion: bool = True, load_sharded_model: bool = True) -> Any:
        """The parameters ("param"), the optimizer's state ("opt") or both. Nothing is fused, so the flags are hints."""
        one_of(mode, ("all", "param", "opt"), "mode")
        weights = self._layer.state_dict() if mode != "opt" else {}
        return {**weights, **(self._optimizer.state_dict() if mode != "param" and self._optimizer else {})}

    def set_state_dict(self, state_dict: Any) -> None:
        names = self._layer.state_dict().keys()
        if weights := {key: value for key, value in state_dict.items() if key in names}:
            self._layer.set_state_dict(weights)
        if self._optimizer and (rest := {key: value for key, value in state_dict.items() if key not in names}):
            self._optimizer.set_state_dict(rest)


def to_static(
    layer: Any,
    loader: Any = None,
    loss: Any = None,
    optimizer: Any = None,
    strategy: Strategy | None = None,
    input_spec: Any = None,
) -> DistModel:
    return DistModel(layer, loader, loss, optimizer, strategy, input_spec=input_spec)
