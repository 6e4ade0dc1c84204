"""Serving saved models."""

from __future__ import annotations

from typing import Any

from paddle._core import dialect
from paddle._core.unsupported import VENDOR_DEVICES, refused
from paddle.inference.config import Config
from paddle.inference.enums import DataType, PlaceType, PrecisionType, get_num_bytes_of_data_type
from paddle.inference.handles import Tensor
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


def convert_to_mixed_precision(
    model_file: str,
    params_file: str,
    mixed_model_file: str,
    mixed_params_file: str,
    mixed_precision: PrecisionType,
    backend: PlaceType,
    keep_io_types: bool = True,
    black_list: set[str] = set(),
    **kwargs: Any,
) -> None:
    """Not available: a predictor computes in the types that the model was saved with."""
    raise Unimplemented(
        "Converting a saved model to half precision is not supported.",
        hint="Serve the float32 model, or cast the layer with layer.to(dtype=...) and export it again.",
    )
