"""`Fleet`: sets up a job from a strategy, and adapts the model and the optimizer to it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

import paddle
from paddle._core.checks import one_of
from paddle._core.unsupported import PARAMETER_SERVERS
from paddle.distributed.fleet import optimizers
from paddle.distributed.fleet.base.distributed_strategy import LOSS_SCALING, DistributedStrategy, casting_of
from paddle.distributed.fleet.base.role_maker import PaddleCloudRoleMaker
from paddle.distributed.fleet.base.topology import CommunicateTopology, HybridCommunicateGroup
from paddle.distributed.parallel import DataParallel, broadcast_all, gloo_barrier
from paddle.optimizer.wrappers import GradientMergeOptimizer, RecomputeOptimizer
from paddlewheel.core.errors import InvalidArgument, PreconditionNotMet, Unimplemented
from paddlewheel.dispatch import mode
from paddlewheel.parallel import job, transfers


class UtilBase:
    """Exchanges of NumPy values and files among all workers."""

    def all_gather(self, input: Any, comm_world: str = "worker") -> list[Any]:
        return transfers.gather_objects(input, paddle.distributed.init_parallel_env().id)

    def all_reduce(self, input: Any, mode: str = "sum", comm_world: str = "worker") -> Any:
        one_of(mode, ("sum", "max", "min"), "mode")
        return getattr(np, mode)(self.all_gather(input), axis=0)

    def barrier(self, comm_world: str = "worker") -> None:
        gloo_barrier()

    def get_file_shard(self, files: Sequence[str]) -> list[str]:
        return [files[index] for index in np.array_split(range(len(files)), job.world_size())[job.rank()]]

    def print_on_rank(self, message: str, rank_id: int) -> None:
        if job.rank() == rank_id:
            print(message)


class Fleet(PaddleCloudRoleMaker):
    def __init__(self) -> None:
        super().__init__()
        self._user_defined_strategy = DistributedStrategy()
        self.util = UtilBase()

    def init(
        self,
        role_maker: Any = None,
        is_collective: bool = False,
        strategy: DistributedStrategy | None = None,
        log_level: str = "INFO",
    ) -> Fleet:
        """Connect to the other ranks and form the groups. Ranks that no degree accounts for are data parallel."""
        if os.environ.get("TRAINING_ROLE") == "PSERVER":
            raise Unimplemented("This process was started as a server, by TRAINING_ROLE=PSERVER.", PARAMETER_SERVERS)
        if isinstance(role_maker, PaddleCloudRoleMaker):
            place = role_maker.worker_index(), role_maker.worker_num()
            if place != (job.rank(), job.world_size()):
                raise InvalidArgument(
                    f"The role maker says that this is worker {place[0]} of {place[1]}, "
                    f"but the process was started as {job.rank()} of {job.world_size()}.",
                    hint="Start the job with `python -m paddle.distributed.launch`.",
                )
            self._endpoints = role_maker._endpoints
        chosen = self._user_defined_strategy = (strategy or DistributedStrategy())._checked()
        degrees = chosen.hybrid_configs
        model = (
            chosen.tensor_parallel_configs["tensor_parallel_degree"] if chosen.tensor_parallel else degrees["mp_degree"]
        )
        shards = degrees["sharding_degree"]
        data = degrees["dp_degree"] if degrees["dp_degree"] > 1 else max(job.world_size() // (model * shards), 1)
        self._hcg = HybridCommunicateGroup(CommunicateTopology(dims=[data, 1, shards, 1, 1, model]))
        if model > 1 and chosen.tensor_parallel_configs["tensor_init_seed"] >= 0:
            paddle.distributed.fleet.meta_parallel.model_parallel_random_seed(
                chosen.tensor_parallel_configs["tensor_init_seed"]
            )
        return self

    def get_hybrid_communicate_group(self) -> Any:
        if not hasattr(self, "_hcg"):
            raise _NotStarted("fleet has not been started.", hint="Call fleet.init(is_collective=True) first.")
        return self._hcg

    def distributed_model(self, model: Any) -> Any:
        """Give all ranks the same weights, apart from those that are split, and average gradients over the replicas."""
        groups, strategy = self.get_hybrid_communicate_group(), self._user_defined_strategy
        copied = (each for each in model.state_dict().values() if not getattr(each, "is_distributed", False))
        broadcast_all(copied, groups.get_model_parallel_group())
        if job.world_size() == 1:
            return model
        if strategy.amp and (casting := casting_of(strategy.amp_configs))["level"] == "O2":
            paddle.amp.decorate(model, None, "O2", casting["dtype"])
        return DataParallel(
            model, None, strategy.fuse_grad_size_in_MB, 1, strategy.find_unused_parameters, groups.replicas
        )

    def distributed_optimizer(self, optimizer: Any, strategy: DistributedStrategy | None = None) -> Any:
        """Adapt an optimizer to the strategy, for eager training or for `minimize` on a program."""
        if not hasattr(self, "_hcg"):
            self.init(strategy=strategy)
        groups, strategy = self.get_hybrid_communicate_group(), (strategy or self._user_defined_strategy)._checked()
        optimizers.clip_across(optimizer, groups.get_model_parallel_group())
        sharing = groups.replicas if strategy.sharding else groups.get_sharding_parallel_group()
        if strategy.sharding and strategy.sharding_configs.get("stage", 1) > 2:
            raise Unimplemented("Sharding stage 3 is not supported: only optimizer state is sharded.")
        if sharing.nranks > 1:
            optimizer = optimizers.Sharded(optimizer, sharing)
        if strategy.gradient_merge:
            optimizer = GradientMergeOptimizer(optimizer, **strategy.gradient_merge_configs)
        if not mode.is_static():
            return optimizer
        if strategy.recompute or strategy.forward_recompute:
            optimizer = RecomputeOptimizer(optimizer)
            optimizer._set_checkpoints([*strategy.recompute_configs["checkpoints"], *strategy.recompute_checkpoints])
        optimizer = optimizers.Averaging(optimizer, groups.replicas, groups.get_model_parallel_group())
        self._origin_program = self.main_program = mode.main_program()
        self.startup_program = mode.startup_program()
        if strategy.amp:
            configs = strategy.amp_configs
            casting = casting_of(configs)
            lists = paddle.static.amp.AutoMixedPrecisionLists(
                casting.pop("custom_white_list"), casting.pop("custom_black_list"), configs["custom_black_varnames"]
            )
            guarded = configs["use_fp16_guard"] and (configs["use_pure_fp16"] or configs["use_pure_bf16"])
            scaling = {key: configs[key] for key in LOSS_SCALING}
            optimizer = paddle.static.amp.decorate(optimizer, lists, use_amp_guard=guarded, **casting, **scaling)
        return optimizer

    def distributed_scaler(self, scaler: Any) -> Any:
        """Replicas see the same gradients, so they skip the same steps. The parts of a split model might not."""
        if self.get_hybrid_communicate_group().get_model_parallel_world_size() > 1 and scaler.is_enable():
            raise Unimplemented("Loss scaling does not work with tensor parallelism.", "Train in bfloat16, without it.")
        return scaler

    rank = PaddleCloudRoleMaker.worker_index
    nranks = world_size = PaddleCloudRoleMaker.worker_num

    def local_rank(self) -> int:
        return job.local_rank()

    def worker_endpoints(self, to_string: bool = False) -> Any:
        return ",".join(self.get_trainer_endpoints()) if to_string else self.get_trainer_endpoints()

    def node_num(self) -> int:
        return len({endpoint.rpartition(":")[0] for endpoint in self.get_trainer_endpoints()})

    def all_reduce(self, input: Any, mode: str = "sum") -> Any:
        return self.util.all_reduce(input, mode)

    def split_files(self, files: Sequence[str]) -> list[str]:
        return self.util.get_file_shard(files)

    def server_num(self) -> int:
        return 0

    def barrier_worker(self) -> None:
        self.util.barrier()

    def init_worker(self, scopes: Any = None) -> None:
        """A collective job has no server to connect to or to stop."""

    stop_worker = init_worker

    def init_server(self, *args: Any, **kwargs: Any) -> None:
        raise Unimplemented(PARAMETER_SERVERS)

    # All of these work on a server's tables.
    run_server = load_model = load_inference_model = load_one_table = save_one_table = save_dense_params = init_server
    save_cache_model = save_cache_table = shrink = init_coordinator = make_fl_strategy = init_server

    def is_coordinator(self) -> bool:
        return False

    def save_persistables(self, executor: Any, dirname: str, main_program: Any = None, mode: int = 0) -> None:
        if self.is_first_worker():
            paddle.fluid.io.save_persistables(executor, dirname, main_program)

    def save_inference_model(
        self,
        executor: Any,
        dirname: str,
        feeded_var_names: Any,
        target_vars: Any,
        main_program: Any = None,
        export_for_deployment: bool = True,
        mode: int = 0,
    ) -> None:
        if self.is_first_worker():
            paddle.fluid.io.save_inference_model(dirname, feeded_var_names, target_vars, executor, main_program)


class _NotStarted(PreconditionNotMet, AttributeError):  # type: ignore[misc]
    """Libraries probe for this with either type."""
