"""Images from folders, and the well-known data sets."""

from paddle._namespaces import alias as _alias
from paddle.vision.datasets.folder import *
from paddle.vision.datasets.published import *

for _name in ("mnist", "cifar", "flowers", "voc2012"):
    _alias(f"{__name__}.{_name}", f"{__name__}.published")
