"""What libraries ask before they set up data parallelism."""

from paddlewheel.backend.groups import is_connected as _is_parallel_ctx_initialized

__all__ = ["_is_parallel_ctx_initialized"]
