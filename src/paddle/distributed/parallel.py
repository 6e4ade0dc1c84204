"""This process's place in a job, and data parallelism across processes."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable
from typing import Any

import paddle
from paddle.distributed import parallel_helper as parallel_helper
from paddle.distributed.communication.group import Group, destroy_process_group, joined
from paddle.nn.layer.layers import Layer
from paddlewheel.core import overriding
from paddlewheel.dispatch import mode
from paddlewheel.ops import collective
from paddlewheel.parallel import job
from paddlewheel.parallel.replicas import Replica
from paddlewheel.values.tensor import Tensor


def get_rank(group: Group | None = None) -> int:
    return job.rank() if group is None else group.rank


def get_world_size(group: Group | None = None) -> int:
    return job.world_size() if group is None else group.nranks


def init_parallel_env(nccl_config: Any = None) -> Group:
    """Connect to the other ranks that the launcher started, if there are any, and return the group of all."""
    return joined(None)


def gloo_init_parallel_env(rank_id: int, rank_num: int, server_endpoint: str) -> None:
    """Join a job that no launcher started. Rank 0 listens at `server_endpoint`."""
    place = {"PADDLE_TRAINER_ID": rank_id, "PADDLE_TRAINERS_NUM": rank_num, "PADDLE_MASTER": server_endpoint}
    os.environ.update({name: str(value) for name, value in place.items()}, PADDLE_DISTRI_BACKEND="gloo")
    joined(None)


def gloo_barrier() -> None:
    with mode.eager():
        paddle.distributed.barrier()


def gloo_release() -> None:
    destroy_process_group()


class ParallelEnv:
    """This rank's place among the others, as the launcher puts it in the environment."""

    def __init__(self) -> None:
        self.nranks = self.world_size = job.world_size()
        self.local_rank = self.rank = job.rank()  # Paddle's `local_rank` is the rank in the job.
        self.dev_id = self.device_id = int(os.environ.get("FLAGS_selected_gpus", "0").split(",")[0])  # noqa: SIM112
        self.current_endpoint = os.environ.get("PADDLE_CURRENT_ENDPOINT", "")
        self.trainer_endpoints = os.environ.get("PADDLE_TRAINER_ENDPOINTS", "").split(",")
        self.device_type, self.nrings = "", 1


class ParallelMode:
    DATA_PARALLEL, TENSOR_PARALLEL, PIPELINE_PARALLEL, SHARDING_PARALLEL, SEGMENT_PARALLEL = range(5)


def broadcast_all(tensors: Iterable[Tensor], group: Group) -> None:
    """Start from the values of the group's first rank."""
    for tensor in tensors if group.nranks > 1 else ():
        collective.broadcast_(tensor, ring_id=group.id)


def sync_params_buffers(
    model: Layer,
    comm_group: Group | None = None,
    src_rank: int = 0,
    is_model_parallel: bool = False,
    fuse_params: bool = True,
) -> None:
    """Take the weights of `src_rank`; if `is_model_parallel`, only those not split. `fuse_params` is a hint."""
    for tensor in model.state_dict().values():
        if not (is_model_parallel and getattr(tensor, "is_distributed", False)):
            paddle.distributed.broadcast(tensor, src_rank, comm_group)


class DataParallel(Layer):
    """Runs `layers` on each rank's own data, and averages the gradients over the group during the backward pass.

    It starts from the first rank's weights, and saves the same keys as `layers`. Buckets hold `comm_buffer_size`
    megabytes; `last_comm_buffer_size` is a hint. Set `find_unused_parameters` if a step can leave a parameter
    without a gradient.
    """

    def __init__(
        self,
        layers: Layer,
        strategy: Any = None,
        comm_buffer_size: int = 25,
        last_comm_buffer_size: int = 1,
        find_unused_parameters: bool = False,
        group: Group | None = None,
    ) -> None:
        super().__init__(f"{layers.full_name()}_data_parallel")
        self._layers, self.group, self.grad_need_sync = layers, joined(group), True
        self.find_unused_parameters = find_unused_parameters
        self._replica = Replica(self.group.id, comm_buffer_size, find_unused_parameters)
        if not mode.is_static():
            broadcast_all(layers.state_dict().values(), self.group)

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if self.group.nranks < 2 or mode.is_static():
            return self._layers(*inputs, **kwargs)
        results = []

        def compute() -> list[Tensor]:
            results.append(self._layers(*inputs, **kwargs))
            return [each for each in paddle.utils.flatten(results) if isinstance(each, Tensor)]

        self._replica.run(compute, self._layers.parameters(), self.grad_need_sync)
        return results[0]

    def no_sync(self) -> contextlib.AbstractContextManager[None]:
        """Let gradients add up on each rank. The first step after the block averages their sums."""
        return overriding.attribute(self, "grad_need_sync", False)

    def scale_loss(self, loss: Tensor) -> Tensor:
        """1.x divided the loss and summed the gradients by hand. Here the backward pass averages them."""
        return loss

    def apply_collective_grads(self) -> None:
        """The backward pass has done this already."""

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        return self._layers.state_dict(*args, **kwargs)

    def set_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        return self._layers.set_state_dict(*args, **kwargs)

    set_dict = load_dict = set_state_dict
