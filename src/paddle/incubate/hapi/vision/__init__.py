"""`paddle.vision`, with the colour transforms of 1.8."""

from typing import Any

import paddle.vision
from paddle._namespaces import alias as _alias
from paddle.incubate.hapi.vision import transforms
from paddle.incubate.hapi.vision.transforms import *

for _name in ("datasets", "image", "models", "ops"):
    _alias(f"{__name__}.{_name}", f"paddle.vision.{_name}")


def __getattr__(name: str) -> Any:
    return getattr(paddle.vision, name)
