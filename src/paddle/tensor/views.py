"""Which results share memory with their input in the current dialect."""

from __future__ import annotations

from paddle._core import dialect
from paddlewheel.ops.indexing import slicing
from paddlewheel.ops.linalg import products
from paddlewheel.ops.math import complexes
from paddlewheel.ops.shape import joining, layout
from paddlewheel.schema import MAY_ALIAS

_RESHAPING = (layout.reshape, layout.flatten, layout.flatten_to_matrix, layout.squeeze, layout.unsqueeze)
_STRIDING = (
    slicing.slice, slicing.strided_slice, layout.transpose, joining.unbind, products.diagonal, complexes.real,
    complexes.imag, complexes.as_real, complexes.as_complex,
)  # fmt: skip
_DECLARED = {op: op.aliasing for op in (*_RESHAPING, *_STRIDING)}


def declare() -> None:
    for op, aliasing in _DECLARED.items():
        is_view = dialect.current.views if op in _RESHAPING else dialect.current.strides
        op.set_aliasing(aliasing if is_view else MAY_ALIAS)
