"""The path under which 1.x kept most layers. It finds every function of `fluid.layers`."""

from __future__ import annotations

import sys
from typing import Any

from paddle.fluid.layers.algebra import *  # noqa: F403
from paddle.fluid.layers.images import *  # noqa: F403
from paddle.fluid.layers.ops import *  # noqa: F403
from paddle.fluid.layers.random_ops import *  # noqa: F403
from paddle.fluid.layers.shaping import *  # noqa: F403
from paddle.fluid.layers.trainable import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(sys.modules[__package__], name)
