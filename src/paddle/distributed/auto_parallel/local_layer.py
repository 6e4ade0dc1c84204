"""Running ordinary code on each rank's own part of spread tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import paddle
from paddle.distributed.auto_parallel.api import dtensor_from_local, dtensor_to_local, reshard
from paddle.distributed.auto_parallel.process_mesh import ProcessMesh
from paddle.nn import Layer
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.parallel.sharding import is_sharded

__all__ = ["LocalLayer", "local_map"]

Layout = tuple[ProcessMesh, Sequence[Any]]


def _paired(values: Any, layouts: Sequence[Any] | None, name: str) -> list[tuple[Any, Any]]:
    flat = paddle.utils.flatten(values)
    if layouts is not None and len(layouts) != len(flat):
        raise InvalidArgument(f"`{name}` must have an entry for each of {len(flat)} values, but has {len(layouts)}.")
    return list(zip(flat, layouts or [None] * len(flat), strict=True))


def _assembled(outputs: Any, layouts: Sequence[Layout | None], name: str) -> Any:
    pairs = _paired(outputs, layouts, name)
    return paddle.utils.pack_sequence_as(outputs, [dtensor_from_local(x, *how) if how else x for x, how in pairs])


class LocalLayer(Layer):
    """A layer whose `forward` gets this rank's parts, and whose results are the parts of spread tensors again.

    `out_dist_attrs` has a mesh and placements for each result, and `grad_dist_attrs` for each input's gradient, or
    None where that is spread as the input is.
    """

    def __init__(self, out_dist_attrs: Sequence[Layout], grad_dist_attrs: Sequence[Layout | None]) -> None:
        super().__init__()
        self.out_dist_attrs, self.grad_dist_attrs = out_dist_attrs, grad_dist_attrs

    def __call__(self, *inputs: Any, **kwargs: Any) -> Any:
        pairs = _paired(inputs, self.grad_dist_attrs, "grad_dist_attrs")
        parts = paddle.utils.pack_sequence_as(inputs, [dtensor_to_local(x, *how or ()) for x, how in pairs])
        return _assembled(super().__call__(*parts, **kwargs), self.out_dist_attrs, "out_dist_attrs")


def local_map(
    func: Callable[..., Any],
    out_placements: Sequence[Sequence[Any] | None],
    in_placements: Sequence[Sequence[Any] | None] | None = None,
    process_mesh: ProcessMesh | None = None,
    reshard_inputs: bool = False,
) -> Callable[..., Any]:
    """`LocalLayer` for a function. An input that is not spread as `in_placements` says is refused or resharded."""

    def part(x: Any, wanted: Sequence[Any] | None) -> Any:
        if is_sharded(x) and wanted is not None and x.placements != list(wanted):
            if not reshard_inputs:
                raise InvalidArgument(
                    f"Expected an input spread as {list(wanted)}, but it is {x.placements}.",
                    hint="Pass reshard_inputs=True.",
                )
            x = reshard(x, x.process_mesh, wanted)
        return dtensor_to_local(x)

    @functools.wraps(func)
    def call(*args: Any, **kwargs: Any) -> Any:
        pairs = _paired(args, in_placements, "in_placements")
        mesh = process_mesh or next((x.process_mesh for x, _ in pairs if is_sharded(x)), None)
        if mesh is None:
            raise InvalidArgument("local_map needs `process_mesh` when no input is spread over one.")
        outputs = func(*paddle.utils.pack_sequence_as(args, [part(*pair) for pair in pairs]), **kwargs)
        return _assembled(outputs, [(mesh, each) if each else None for each in out_placements], "out_placements")

    return call
