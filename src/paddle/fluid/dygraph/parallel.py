"""What a 1.x training script asks about the other trainers. It runs as the only one."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any

from paddle.nn.layer.layers import Layer
from paddlewheel.core.errors import Unimplemented
from paddlewheel.values.tensor import Tensor

__all__ = ["DataParallel", "Env", "ParallelEnv", "prepare_context"]


class ParallelEnv:
    """This trainer's place among the others, as a launcher puts it in the environment."""

    def __init__(self) -> None:
        self.nranks = self.world_size = int(os.environ.get("PADDLE_TRAINERS_NUM", 1))
        self.local_rank = self.rank = int(os.environ.get("PADDLE_TRAINER_ID", 0))
        self.dev_id = self.device_id = int(os.environ.get("FLAGS_selected_gpus", "0").split(",")[0])  # noqa: SIM112
        self.current_endpoint = os.environ.get("PADDLE_CURRENT_ENDPOINT", "")
        self.trainer_endpoints = os.environ.get("PADDLE_TRAINER_ENDPOINTS", "").split(",")


Env = ParallelEnv


@dataclass
class ParallelStrategy:
    nranks: int = 1
    local_rank: int = 0
    trainer_endpoints: list[str] = field(default_factory=list)
    current_endpoint: str = ""


def prepare_context(strategy: ParallelStrategy | None = None) -> ParallelStrategy:
    """The strategy for `DataParallel`. More than one trainer is refused."""
    env = ParallelEnv()
    strategy = strategy or ParallelStrategy(env.nranks, env.local_rank, env.trainer_endpoints, env.current_endpoint)
    if strategy.nranks > 1:
        raise Unimplemented(
            f"fluid.dygraph cannot train on {strategy.nranks} processes.", hint="Run the script without a launcher."
        )
    return strategy


class DataParallel(Layer):
    """Wraps a layer for training on several processes. On one, it is that layer, and saves the same keys."""

    def __init__(self, layers: Layer, strategy: ParallelStrategy | None = None) -> None:
        super().__init__(f"{layers.full_name()}_data_parallel")
        self._layers, self._strategy = layers, prepare_context(strategy)

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return self._layers(*inputs, **kwargs)

    def scale_loss(self, loss: Tensor) -> Tensor:
        """The loss divided by the number of trainers, which is one."""
        return loss

    def apply_collective_grads(self) -> None:
        """Sum the gradients of all trainers. One trainer's are that sum already."""

    def state_dict(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return self._layers.state_dict(*args, **kwargs)

    def set_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        return self._layers.set_state_dict(*args, **kwargs)

    set_dict = load_dict = set_state_dict
