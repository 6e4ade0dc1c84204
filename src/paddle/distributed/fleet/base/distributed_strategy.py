"""What a distributed job should do."""

from __future__ import annotations

import copy
from typing import Any

from paddle.base.strategies import BuildStrategy, ExecutionStrategy
from paddlewheel.core.errors import InvalidArgument, Unimplemented

_HONOURED: dict[str, Any] = {
    "amp": False,
    "amp_configs": {
        "init_loss_scaling": 32768.0, "incr_every_n_steps": 1000, "decr_every_n_nan_or_inf": 2, "incr_ratio": 2.0,
        "decr_ratio": 0.8, "use_dynamic_loss_scaling": True, "custom_white_list": [], "custom_black_list": [],
        "custom_black_varnames": [], "use_pure_fp16": False, "use_fp16_guard": True, "use_optimizer_fp16": False,
        "use_pure_bf16": False,
    },
    "recompute": False,
    "recompute_configs": {"checkpoints": [], "enable_offload": False, "checkpoint_shape": [], "enable_tuning": False},
    "forward_recompute": False,
    "recompute_checkpoints": [],
    "gradient_merge": False,
    "gradient_merge_configs": {"k_steps": 1, "avg": True},
    "sharding": False,
    "sharding_configs": {},
    "tensor_parallel": False,
    "tensor_parallel_configs": {"tensor_parallel_degree": 1, "tensor_init_seed": -1},
    "hybrid_configs": {"dp_degree": -1, "mp_degree": 1, "pp_degree": 1, "sharding_degree": 1, "sep_degree": 1},
    "find_unused_parameters": False,
    "fuse_grad_size_in_MB": 32,
}  # fmt: skip
# For these dicts every key is known, so that a misspelt one cannot pass for a hint.
_CLOSED = {"amp_configs": ("level", "dtype", "use_bf16"), "gradient_merge_configs": (), "recompute_configs": ()}
# Keys that would change the result, with the most that each may be.
_LIMITS: dict[str, dict[str, int]] = {
    "amp_configs": {"use_optimizer_fp16": False},
    "recompute_configs": {"enable_offload": False},
    "hybrid_configs": dict.fromkeys(("pp_degree", "sep_degree", "cp_degree", "ep_degree"), 1),
    "sharding_configs": dict.fromkeys(("pp_degree", "mp_degree", "gradient_merge_acc_step"), 1),
}
# These change only speed or memory, or describe a switch that is off.
_HINTS = [
    "pipeline_configs", "lamb_configs", "lars_configs", "dgc_configs",
    "localsgd_configs", "a_sync_configs", "hierarchical_allreduce_inter_nranks", "sync_nccl_allreduce",
    "last_comm_group_size_MB", "cudnn_exhaustive_search", "conv_workspace_size_limit",
    "cudnn_batchnorm_spatial_persistent", "without_graph_optimization", "fuse_grad_merge", "fuse_grad_size_in_num",
    "semi_auto", "auto_search", "split_data", "heter_ccl_mode",
    "nccl_comm_num", "use_hierarchical_allreduce",
    # In 1.x this class was a BuildStrategy.
    *(name for name in vars(BuildStrategy) if name.startswith(("fuse", "enable_", "memory_"))),
]  # fmt: skip
_REFUSED = [
    "pipeline", "a_sync", "dgc", "lamb", "lars", "localsgd", "adaptive_localsgd", "fp16_allreduce", "sync_batch_norm",
    "asp", "qat", "use_dgc", "use_local_sgd", "use_amp",
]  # fmt: skip


LOSS_SCALING = (
    "init_loss_scaling", "incr_every_n_steps", "decr_every_n_nan_or_inf", "incr_ratio", "decr_ratio",
    "use_dynamic_loss_scaling",
)  # fmt: skip


def casting_of(configs: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `auto_cast` that a strategy's mixed-precision settings ask for."""
    bfloat = configs.get("use_pure_bf16") or configs.get("use_bf16")
    pure = configs.get("use_pure_fp16") or configs.get("use_pure_bf16")
    return {
        "level": "O2" if pure else configs.get("level", "O1").upper(),
        "dtype": "bfloat16" if bfloat else configs.get("dtype", "float16"),
        **{key: configs[key] for key in ("custom_white_list", "custom_black_list")},
    }


def _check(name: str, settings: dict[str, Any]) -> None:
    if name in _CLOSED and (unknown := settings.keys() - {*_HONOURED[name], *_CLOSED[name]}):
        raise InvalidArgument(f"`{name}` has no setting {sorted(unknown)}; it has {list(_HONOURED[name])}.")
    for key, most in _LIMITS.get(name, {}).items():
        if settings.get(key, most) > most:
            raise Unimplemented(
                f"{key}={settings[key]} in `{name}` is not supported.",
                hint="There are mp_degree and sharding_degree in `hybrid_configs`, and the strategy gradient_merge.",
            )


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
            _check(name, value)
        vars(self)[name] = value

    def _checked(self) -> DistributedStrategy:
        """A dict may have been changed in place since it was assigned."""
        for name in _LIMITS | _CLOSED:
            _check(name, getattr(self, name))
        return self

    def __repr__(self) -> str:
        return f"DistributedStrategy({', '.join(f'{key}={value}' for key, value in vars(self).items() if value)})"
