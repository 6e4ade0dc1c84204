"""Exchanging tensors with other libraries without a copy."""

from paddle.tensor.exchange import from_dlpack, to_dlpack

__all__ = ["from_dlpack", "to_dlpack"]
