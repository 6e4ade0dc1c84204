# Written by tools/editor_stubs.py.
from paddle._editor.base import *
from paddle.fluid.dygraph import (
    FC as FC,
    NCE as NCE,
    BatchNorm as BatchNorm,
    BCELoss as BCELoss,
    BilinearTensorProduct as BilinearTensorProduct,
    ComplexVariable as ComplexVariable,
    Conv2D as Conv2D,
    Conv2DTranspose as Conv2DTranspose,
    Conv3D as Conv3D,
    Conv3DTranspose as Conv3DTranspose,
    Dropout as Dropout,
    Embedding as Embedding,
    Flatten as Flatten,
    GroupNorm as GroupNorm,
    GRUUnit as GRUUnit,
    InstanceNorm as InstanceNorm,
    L1Loss as L1Loss,
    Layer as Layer,
    LayerNorm as LayerNorm,
    Linear as Linear,
    MSELoss as MSELoss,
    NLLLoss as NLLLoss,
    Pool2D as Pool2D,
    PRelu as PRelu,
    SpectralNorm as SpectralNorm,
    TreeConv as TreeConv,
    load_dygraph as load_dygraph,
    save_dygraph as save_dygraph,
)
from paddle.fluid.input import embedding as embedding, one_hot as one_hot
from paddle.fluid.io import (
    load as load,
    load_program_state as load_program_state,
    save as save,
    set_program_state as set_program_state,
)
from paddle.fluid.transpiler import (
    DistributeTranspiler as DistributeTranspiler,
    DistributeTranspilerConfig as DistributeTranspilerConfig,
    memory_optimize as memory_optimize,
    release_memory as release_memory,
)
