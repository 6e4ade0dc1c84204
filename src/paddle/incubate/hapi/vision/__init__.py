"""`paddle.vision`, with the colour transforms of 1.8."""

from typing import Any

import paddle.vision
from paddle.incubate.hapi.vision import transforms
from paddle.incubate.hapi.vision.transforms import *


def __getattr__(name: str) -> Any:
    return getattr(paddle.vision, name)
