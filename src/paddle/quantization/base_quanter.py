"""What every quanter answers."""

from __future__ import annotations

import abc
from typing import Any

from paddle.nn import Layer


class BaseQuanter(Layer, metaclass=abc.ABCMeta):
    """A layer that simulates quantization in `forward`, and says with which settings."""

    def __init__(self) -> None:
        super().__init__()

    @abc.abstractmethod
    def scales(self) -> Any:
        """The magnitude that maps to the largest integer: one, or one for each channel."""

    @abc.abstractmethod
    def zero_points(self) -> Any:
        """The integer that stands for zero, or None for 0."""

    @abc.abstractmethod
    def quant_axis(self) -> int | None:
        """The axis of the channels, or -1 if there is one scale."""

    @abc.abstractmethod
    def bit_length(self) -> int:
        """The size of the integers."""
