"""What every observer answers."""

from __future__ import annotations

import abc

from paddle.quantization.base_quanter import BaseQuanter


class BaseObserver(BaseQuanter):
    """A quanter that passes its input on unchanged, and only gathers statistics."""

    @abc.abstractmethod
    def cal_thresholds(self) -> None:
        """Work out the scales from what was gathered."""
