"""Updating only those rows of a table that were looked up. Such a gradient is a sparse tensor of whole rows."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import torch

from paddlewheel.ir import Variable
from paddlewheel.schema.spelling import Attrs
from paddlewheel.values import gradients
from paddlewheel.values.tensor import Tensor, wrap

Kernel = TypeVar("Kernel", bound=Callable[..., None])


def on_rows(grad: torch.Tensor, rows: Sequence[torch.Tensor]) -> torch.Tensor:
    """A dense gradient as a sparse one, which has these rows and any others that are not zero."""
    chosen = grad.reshape(len(grad), math.prod(grad.shape[1:])).any(1)
    for each in rows:
        chosen[each] = True
    indices = chosen.nonzero().T
    return torch.sparse_coo_tensor(indices, grad[indices[0]], grad.shape, check_invariants=False, is_coalesced=True)


def as_looked_up(grad: Tensor, table: Tensor) -> Tensor:
    """An eager table's gradient with its rows again, after clipping or reading it made it dense."""
    if isinstance(table, Variable) or grad._torch.is_sparse:
        return grad
    rows = gradients.rows_of(table)
    return wrap(on_rows(grad._torch, [] if rows is None else [rows]))


def takes_rows(skips_zeros: Callable[[Attrs], bool] = lambda attrs: True) -> Callable[[Kernel], Kernel]:
    """Let an update take sparse gradients. `skips_zeros` says whether it leaves rows without a gradient alone."""

    def decorate(kernel: Kernel) -> Kernel:
        @functools.wraps(kernel)
        def update(param: list[torch.Tensor], grad: list[torch.Tensor], *state: Any, **attrs: Any) -> None:
            tables = [index for index, each in enumerate(grad) if each.is_sparse]
            if not tables and not attrs.get("sparse_rows"):
                return kernel(param, grad, *state, **attrs)
            if not skips_zeros(attrs):
                return kernel(param, [each.to_dense() for each in grad], *state, **attrs)
            if attrs.get("sparse_rows"):  # A sparse gradient names the rows itself, also those where it is zero.
                grad = [each if each.is_sparse else on_rows(each, []) for each in grad]
                tables, attrs = list(range(len(grad))), {**attrs, "sparse_rows": False}
            grad, columns = list(grad), [list(each) if type(each) is list else each for each in (param, *state)]
            picked = []
            for index in tables:
                merged = grad[index].coalesce()
                rows, grad[index] = merged.indices()[0], merged.values()
                for column in columns:
                    if type(column) is list and column and column[index].shape == merged.shape:
                        whole, column[index] = column[index], column[index].index_select(0, rows)
                        picked.append((whole, rows, column[index]))
            kernel(columns[0], grad, *columns[1:], **attrs)
            for whole, rows, changed in picked:
                whole.index_copy_(0, rows, changed)

        return cast(Kernel, update)

    return decorate
