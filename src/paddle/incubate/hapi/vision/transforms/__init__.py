"""`paddle.vision.transforms`, with the colour transforms of 1.8."""

from paddle._namespaces import alias as _alias
from paddle.incubate.hapi.vision.transforms.transforms import *
from paddle.vision.transforms import functional

_alias(f"{__name__}.functional", functional.__name__)
