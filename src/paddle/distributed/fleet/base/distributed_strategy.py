"""What a distributed job should do."""

from __future__ import annotations

import copy
from typing import Any

from paddle.base.strategies import BuildStrategy, ExecutionStrategy
from paddlewheel.core.errors import Unimplemented

_HONOURED: dict[str, Any] = {
    "amp": False,
    "amp_configs": {},
    "gradient_merge": False,
    "gradient_merge_configs": {"k_steps": 1, "avg": True},
    "sharding": False,
    "sharding_configs": {},
    "tensor_parallel": False,
    "tensor_parallel_configs": {"tensor_parallel_degree": 1, "tensor_init_seed": -1},
    "hybrid_configs": {"dp_degree": -1, "mp_degree": 1, "pp_degree": 1, "sharding_degree": 1, "sep_degree": 1},
    "find_unused_parameters": False,
    "fuse_grad_size_in_MB": 32,
}
# These change only speed or memory, or describe a switch that is off.
_HINTS = [
    "recompute", "recompute_configs", "pipeline_configs", "lamb_configs", "lars_configs", "dgc_configs",
    "localsgd_configs", "a_sync_configs", "hierarchical_allreduce_inter_nranks", "sync_nccl_allreduce",
    "last_comm_group_size_MB", "cudnn_exhaustive_search", "conv_workspace_size_limit",
    "cudnn_batchnorm_spatial_persistent", "without_graph_optimization", "fuse_grad_merge", "fuse_grad_size_in_num",
    "semi_auto", "auto_search", "split_data", "heter_ccl_mode", "forward_recompute", "recompute_checkpoints",
    "nccl_comm_num", "use_hierarchical_allreduce",
    # In 1.x this class was a BuildStrategy.
    *(name for name in vars(BuildStrategy) if name.startswith(("fuse", "enable_", "memory_"))),
]  # fmt: skip
_REFUSED = [
    "pipeline", "a_sync", "dgc", "lamb", "lars", "localsgd", "adaptive_localsgd", "fp16_allreduce", "sync_batch_norm",
    "asp", "qat", "use_dgc", "use_local_sgd", "use_amp",
]  # fmt: skip


class DistributedStrategy:
    """Switches for `fleet`. One that is not honoured cannot be turned on. Assigning a dict updates those settings."""

    def __init__(self) -> None:
        hints: dict[str, Any] = {name: {} if name.endswith("_configs") else None for name in _HINTS}
        hints.update(
            build_strategy=BuildStrategy(), execution_strategy=ExecutionStrategy(), exec_strategy=ExecutionStrategy()
        )
        vars(self).update(dict.fromkeys(_REFUSED, False), **hints, **copy.deepcopy(_HONOURED))

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"DistributedStrategy has no setting named {name!r}.")

    def __setattr__(self, name: str, value: Any) -> None:
        known = getattr(self, name)
        if name in _REFUSED and value:
            raise Unimplemented(f"The strategy `{name}` is not supported.")
        if isinstance(known, dict):
            value = {**known, **value}
            if value.get("pp_degree", 1) > 1 or value.get("sep_degree", 1) > 1:
                raise Unimplemented(
                    "Pipeline and segment parallelism are not supported.", "Use mp_degree or sharding_degree."
                )
        vars(self)[name] = value

    def __repr__(self) -> str:
        return f"DistributedStrategy({', '.join(f'{key}={value}' for key, value in vars(self).items() if value)})"
