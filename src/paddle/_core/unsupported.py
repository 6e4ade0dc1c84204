"""What is out of scope.

Libraries import these names unguarded, so they exist, and using one says what to do instead.
"""

from __future__ import annotations

from typing import Any

from paddlewheel.core.errors import Unimplemented

PARAMETER_SERVERS = "Parameter servers are not supported. Train with paddle.distributed's collective mode instead."
VENDOR_DEVICES = "Only CPUs and CUDA GPUs are supported. Use CPUPlace or CUDAPlace instead."


def refused(name: str, reason: str) -> Any:
    """A class that can be imported and subclassed, but raises when it is called."""

    def refuse(self: Any, *args: Any, **keywords: Any) -> None:
        raise Unimplemented(f"{name} is not available.", hint=reason)

    return type(name, (), {"__init__": refuse, "__doc__": reason})
