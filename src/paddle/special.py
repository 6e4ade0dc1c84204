"""The functions that PyTorch keeps under this name."""

from paddle import expm1, logsumexp, softmax

__all__ = ["expm1", "logsumexp", "softmax"]
