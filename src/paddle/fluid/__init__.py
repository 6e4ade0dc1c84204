"""The API of Paddle 1.x. Its modules and those of `paddle.base` answer to both paths."""

# Importing 1.x loaded these, so scripts get by with `import xml` and `import PIL`.
import xml.etree.ElementTree as _ElementTree
from typing import TYPE_CHECKING

import PIL.Image as _Image

from paddle._core.importer import lazy
from paddle.base import NAMES as _SHARED
from paddle.fluid.data import data

_NAMES = {
    **_SHARED,
    "paddle.fluid.dygraph": """BCELoss BatchNorm BilinearTensorProduct ComplexVariable Conv2D Conv2DTranspose Conv3D
        Conv3DTranspose Dropout Embedding FC Flatten GRUUnit GroupNorm InstanceNorm L1Loss Layer LayerNorm Linear
        MSELoss
        NCE NLLLoss PRelu Pool2D SpectralNorm TreeConv load_dygraph save_dygraph""",
    "paddle.fluid.input": "embedding one_hot",
    "paddle.fluid.io": "load load_program_state save set_program_state",
    "paddle.fluid.transpiler": "DistributeTranspiler DistributeTranspilerConfig memory_optimize release_memory",
}

if TYPE_CHECKING:
    from paddle._editor.fluid import *

__getattr__ = lazy(__name__, _NAMES)
