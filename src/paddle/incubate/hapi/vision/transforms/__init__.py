"""`paddle.vision.transforms`, with the colour transforms of 1.8."""

from paddle.incubate.hapi.vision.transforms.transforms import *
from paddle.vision.transforms import functional
