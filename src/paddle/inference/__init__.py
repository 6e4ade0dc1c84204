"""Serving saved models."""

from __future__ import annotations

from typing import Any

from paddle._core import dialect
from paddle._core.unsupported import VENDOR_DEVICES, refused
from paddle.inference.config import Config
from paddle.inference.enums import DataType, PlaceType, PrecisionType, get_num_bytes_of_data_type
from paddle.inference.handles import Tensor
from paddle.inference.mixed_precision import convert_to_mixed_precision
from paddle.inference.predictor import Predictor, PredictorPool, create_predictor
from paddlewheel.core.errors import Unimplemented
from paddlewheel.schema import registry

__all__ = [
    "Config", "DataType", "PlaceType", "PrecisionType", "Predictor", "PredictorPool", "Tensor", "XpuConfig",
    "convert_to_mixed_precision", "create_predictor", "get_num_bytes_of_data_type", "get_trt_compile_version",
    "get_trt_runtime_version", "get_version",
]  # fmt: skip

XpuConfig = refused("XpuConfig", VENDOR_DEVICES)


def get_version() -> str:
    """The release that this process answers as."""
    return f"version: {dialect.current.text}\n"


def get_trt_compile_version() -> tuple[int, int, int]:
    """Zeros, as in a Paddle without TensorRT."""
    return 0, 0, 0


get_trt_runtime_version = get_trt_compile_version


def _get_phi_kernel_name(op_type: str) -> str:
    op = registry.find(op_type)
    return op_type if op is None else op.name
