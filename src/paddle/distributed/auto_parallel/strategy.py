"""The settings of an `Engine`."""

from __future__ import annotations

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

_SECTIONS: dict[str, dict[str, Any]] = {
    "amp": {"dtype": "float16", "level": "o1"},
    "gradient_merge": {"k_steps": 1, "avg": True},
    "sharding": {"stage": 1},
    **{name: {} for name in ("recompute", "pipeline", "qat", "tuning", "dataset", "fused_passes")},
}


class Strategy:
    """Each section has `enable`. Gradient merge, sharding and amp are honoured, and pipelines, qat and tuning refused.

    The others only tune.
    """

    def __init__(self, config: Mapping[str, Any] | None = None) -> None:
        self.auto_mode, self.seed, self.reinit, self.split_data, self.gradient_scale = "semi", None, False, True, True
        settings = dict(config or {})
        for name, defaults in _SECTIONS.items():
            setattr(self, name, SimpleNamespace(**{"enable": False, **defaults, **settings.pop(name, {})}))
        vars(self).update(settings)
