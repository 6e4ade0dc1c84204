"""Padding as layers. The numbers are left, right, top, bottom, front, back."""

from __future__ import annotations

from typing import Any

from paddle._core.public import export_definitions
from paddle.nn.functional import common
from paddle.nn.layer.configured import Configured, same_as
from paddle.nn.layer.spatial import Spatial


class _Pad(Configured, Spatial, function=common.pad):
    _shown = "padding=pad mode value data_format"
    padding, value = same_as("_pad"), same_as("_value")

    def __init__(
        self,
        padding: Any,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        pad = [padding] * 2 * self._dims if isinstance(padding, int) else padding
        super().__init__(pad=pad, mode=mode, value=value, data_format=data_format, name=name)


class _Zero(_Pad):
    _shown_formerly = "padding=pad data_format"

    def __init__(self, padding: Any, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(padding, "constant", 0.0, data_format, name)


class _Constant(_Pad):
    def __init__(self, padding: Any, value: float, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(padding, "constant", value, data_format, name)


class _FromInput(_Pad):
    _copies: str  # The mode, which says from where.

    def __init__(self, padding: Any, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(padding, self._copies, 0.0, data_format, name)


class _Reflection(_FromInput):
    _copies = "reflect"


class _Replication(_FromInput):
    _copies = "replicate"


class _Circular(_FromInput):
    _copies = "circular"


class Pad1D(_Pad, dims=1):
    """Pad a sequence as `functional.pad` does."""


class ZeroPad1D(_Zero, Pad1D, dims=1):
    """Pad a sequence with zeros."""


class ConstantPad1D(_Constant, Pad1D, dims=1):
    """Pad a sequence with `value`."""


class ReflectionPad1D(_Reflection, Pad1D, dims=1):
    """Pad a sequence with its mirror image."""


class ReplicationPad1D(_Replication, Pad1D, dims=1):
    """Pad a sequence with its edges."""


class CircularPad1D(_Circular, Pad1D, dims=1):
    """Pad a sequence by wrapping around."""


class Pad2D(_Pad, dims=2):
    """Pad an image as `functional.pad` does."""


class ZeroPad2D(_Zero, Pad2D, dims=2):
    """Pad an image with zeros."""


class ConstantPad2D(_Constant, Pad2D, dims=2):
    """Pad an image with `value`."""


class ReflectionPad2D(_Reflection, Pad2D, dims=2):
    """Pad an image with its mirror image."""


class ReplicationPad2D(_Replication, Pad2D, dims=2):
    """Pad an image with its edges."""


class CircularPad2D(_Circular, Pad2D, dims=2):
    """Pad an image by wrapping around."""


class Pad3D(_Pad, dims=3):
    """Pad a volume as `functional.pad` does."""


class ZeroPad3D(_Zero, Pad3D, dims=3):
    """Pad a volume with zeros."""


class ConstantPad3D(_Constant, Pad3D, dims=3):
    """Pad a volume with `value`."""


class ReflectionPad3D(_Reflection, Pad3D, dims=3):
    """Pad a volume with its mirror image."""


class ReplicationPad3D(_Replication, Pad3D, dims=3):
    """Pad a volume with its edges."""


class CircularPad3D(_Circular, Pad3D, dims=3):
    """Pad a volume by wrapping around."""


ConstantPad1d, ConstantPad2d, ConstantPad3d = ConstantPad1D, ConstantPad2D, ConstantPad3D
ReflectionPad1d, ReflectionPad2d, ReflectionPad3d = ReflectionPad1D, ReflectionPad2D, ReflectionPad3D
ReplicationPad1d, ReplicationPad2d, ReplicationPad3d = ReplicationPad1D, ReplicationPad2D, ReplicationPad3D
CircularPad1d, CircularPad2d, CircularPad3d = CircularPad1D, CircularPad2D, CircularPad3D
ZeroPad1d, ZeroPad2d, ZeroPad3d = ZeroPad1D, ZeroPad2D, ZeroPad3D

export_definitions(globals())
