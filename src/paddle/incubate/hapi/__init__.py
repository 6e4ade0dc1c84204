"""What 1.8 had of the high-level API. The parts that only its previews had are those of 2.x."""

from paddle._core.importer import lazy as _lazy

__getattr__ = _lazy(__name__, {"paddle.hapi": "Model flops summary"})
