"""What Paddle calls experimental. Each part is imported when it is first used."""

from paddle._namespaces import lazy as _lazy

__getattr__ = _lazy(
    __name__,
    {"paddle.incubate.optimizer": "LookAhead ModelAverage", "paddle.incubate.checkpoint": "auto_checkpoint"},
)
