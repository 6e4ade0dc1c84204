"""What 1.8 had of the high-level API. The parts that only its previews had are those of 2.x."""

from paddle._namespaces import alias as _alias, lazy as _lazy

for _name in ("callbacks", "model", "model_summary"):
    _alias(f"{__name__}.{_name}", f"paddle.hapi.{_name}")

__getattr__ = _lazy(__name__, {"paddle.hapi": "Model flops summary"})
