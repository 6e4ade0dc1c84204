"""The settings of an `Engine` or a `DistModel`, and what they ask for."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from paddle.distributed.fleet.base.distributed_strategy import DistributedStrategy
from paddlewheel.core.errors import InvalidArgument, Unimplemented

_SECTIONS: dict[str, dict[str, Any]] = {
    "amp": {
        **DistributedStrategy().amp_configs,
        **dict.fromkeys(("use_fp16_guard", "use_bf16_guard", "use_master_grad"), False),
        "dtype": "float16",
        "level": "o1",
        "use_promote": True,
    },
    "gradient_merge": {"k_steps": 1, "avg": True},
    "sharding": {"stage": 1},
    **{name: {} for name in ("recompute", "pipeline", "qat", "tuning", "dataset", "fused_passes")},
}
# They name parts of a program, and these models run eagerly.
_AMP_OF_PROGRAMS = ("custom_black_varnames", "use_fp16_guard", "use_bf16_guard", "use_optimizer_fp16")


class Strategy:
    """Each section has `enable`. Gradient merge, sharding and amp act, and pipelines, qat and tuning are refused.

    What `auto.recompute` marks is recomputed whatever its section says. `dataset` and `fused_passes` only tune.
    """

    def __init__(self, config: Mapping[str, Any] | None = None) -> None:
        self.auto_mode, self.seed, self.reinit, self.split_data, self.gradient_scale = "semi", None, False, True, True
        settings = dict(config or {})
        for name, defaults in copy.deepcopy(_SECTIONS).items():
            setattr(self, name, SimpleNamespace(**{"enable": False, **defaults, **settings.pop(name, {})}))
        vars(self).update(settings)


@dataclass
class Switches:
    """What either kind of strategy turns on. `merge` and `amp` are empty when they are off."""

    merge: dict[str, Any]
    sharding_stage: int
    amp: dict[str, Any]
    seed: int | None = None
    gradient_scale: bool = True

    @classmethod
    def of(cls, strategy: Any) -> Switches:
        if isinstance(strategy, DistributedStrategy):
            merge = strategy._checked().gradient_merge_configs if strategy.gradient_merge else {}
            amp = strategy.amp_configs | {"use_fp16_guard": False} if strategy.amp else {}
            stage = strategy.sharding_configs.get("stage", 1) if strategy.sharding else 0
            return cls(merge, stage, _checked_amp(amp))
        refused = [name for name in ("pipeline", "qat", "tuning") if getattr(strategy, name).enable]
        if refused := refused + ["reinit"] * bool(strategy.reinit) + ["split_data=False"] * (not strategy.split_data):
            raise Unimplemented(f"The strategy {refused[0]} is not supported.")
        merging = strategy.gradient_merge
        return cls(
            {"k_steps": merging.k_steps, "avg": merging.avg} if merging.enable else {},
            strategy.sharding.stage if strategy.sharding.enable else 0,
            _checked_amp(dict(vars(strategy.amp)) if strategy.amp.enable else {}),
            strategy.seed,
            strategy.gradient_scale,
        )


def _checked_amp(amp: dict[str, Any]) -> dict[str, Any]:
    if unknown := amp.keys() - {"enable", "use_bf16", *_SECTIONS["amp"]}:
        raise InvalidArgument(f"The amp strategy has no setting {sorted(unknown)}; it has {list(_SECTIONS['amp'])}.")
    if given := [key for key in _AMP_OF_PROGRAMS if amp.get(key)]:
        raise Unimplemented(
            f"The amp setting `{given[0]}` is for programs, and this model runs eagerly.",
            hint="Put that part of the model under paddle.amp.auto_cast(False).",
        )
    return amp
