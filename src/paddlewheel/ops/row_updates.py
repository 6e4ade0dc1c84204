"""Updating only those rows of a table that were looked up. Such a gradient is a sparse tensor of whole rows."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import torch

from paddlewheel.schema.spelling import Attrs

Kernel = TypeVar("Kernel", bound=Callable[..., None])


def takes_rows(skips_zeros: Callable[[Attrs], bool] = lambda attrs: True) -> Callable[[Kernel], Kernel]:
    """Let an update take sparse gradients. `skips_zeros` says whether it leaves rows without a gradient alone."""

    def decorate(kernel: Kernel) -> Kernel:
        @functools.wraps(kernel)
        def update(param: list[torch.Tensor], grad: list[torch.Tensor], *state: Any, **attrs: Any) -> None:
            tables = [index for index, each in enumerate(grad) if each.is_sparse]
            if not tables:
                return kernel(param, grad, *state, **attrs)
            if not skips_zeros(attrs):
                return kernel(param, [each.to_dense() for each in grad], *state, **attrs)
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
