"""Which results share memory with their input in the release that is answering.

Up to 1.8 nothing does. From 2.0 a new shape does, and from 2.6, which brought strides, so do slices and transposes.
"""

from __future__ import annotations

from paddle._release import RELEASE
from paddlewheel.ops.indexing import slicing
from paddlewheel.ops.linalg import products
from paddlewheel.ops.math import complexes
from paddlewheel.ops.shape import joining, layout
from paddlewheel.schema import MAY_ALIAS

HAS_STRIDES = RELEASE.version >= (2, 6, 0)
HAS_VIEWS = RELEASE.version >= (2, 0, 0)

_RESHAPING = (layout.reshape, layout.flatten, layout.flatten_to_matrix, layout.squeeze, layout.unsqueeze)
_STRIDING = (
    slicing.slice, slicing.strided_slice, layout.transpose, joining.unbind, products.diagonal, complexes.real,
    complexes.imag, complexes.as_real, complexes.as_complex,
)  # fmt: skip

# An op's eager entry is made on its first call, so this has to happen on import.
for _op in (*(() if HAS_VIEWS else _RESHAPING), *(() if HAS_STRIDES else _STRIDING)):
    _op.aliasing = MAY_ALIAS
