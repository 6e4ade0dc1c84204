"""Images from folders, and the well-known data sets."""

from paddle.vision.datasets.folder import *
from paddle.vision.datasets.published import *
