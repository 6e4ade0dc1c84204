"""Asking for the seed, as in PyTorch."""

from paddle.framework.random import Generator

__all__ = ["initial_seed"]


def initial_seed() -> int:
    """The seed from which the CPU's random stream last started."""
    return Generator().initial_seed()
