"""Preparing and varying images."""

from paddle.vision.transforms.functional import *
from paddle.vision.transforms.transforms import *
