"""The instruction set to compile for."""

from __future__ import annotations

import os
import sys
from typing import NamedTuple

import torch


class Target(NamedTuple):
    """`lanes` is the number of floats in a vector."""

    lanes: int
    features: str


AVX2 = Target(8, "+avx2,+fma")
AVX512 = Target(16, "+avx512f,+avx512vl,+avx512bw,+avx512dq,+fma")

# PyTorch's choice, which ATEN_CPU_CAPABILITY can lower.
_found = {"AVX2": AVX2, "AVX512": AVX512}.get(torch.backends.cpu.get_cpu_capability())
ENABLED = _found is not None and sys.platform == "linux" and os.environ.get("PADDLEWHEEL_NATIVE") != "0"
CURRENT = _found or AVX2


def vectors(count: int) -> int:
    """How many vectors hold this many floats."""
    return -(-count // CURRENT.lanes)
