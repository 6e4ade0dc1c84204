"""Odds and ends: nests, generated names, checks of the installation, downloads and custom operators."""

from typing import TYPE_CHECKING

from paddle._core.importer import lazy
from paddle.utils.decorators import deprecated, try_import
from paddle.utils.layers_utils import *
from paddlewheel.core import unique_name

if TYPE_CHECKING:
    from paddle._editor.utils import *

__getattr__ = lazy(
    __name__,
    {
        "paddle.base.framework": "require_version",
        "paddle.base.data_feeder": "check_shape",
        "paddle.utils.install_check": "run_check",
        "paddle.utils.plot": "Ploter",
    },
)
