"""A table of a network's layers, from one forward pass."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

import paddle
from paddle import nn
from paddle.nn.layer.last_mode import last_mode
from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.data.batches import arrays_in, map_arrays
from paddlewheel.dispatch import beside, mode


class _Call(NamedTuple):
    layer: nn.Layer
    inputs: Any
    output: Any


def layer_calls(net: nn.Layer, run: Callable[[], Any]) -> list[_Call]:
    """Each call of a layer during `run`, in evaluation mode."""
    calls: list[_Call] = []
    layers = net.sublayers(include_self=True)
    modes = [layer.training for layer in layers]
    hooks = [layer.register_forward_post_hook(lambda *call: calls.append(_Call(*call))) for layer in layers]
    in_program = beside.variables(net.parameters())
    try:
        with paddle.no_grad(), last_mode.restarted(for_process=False):  # Both undo what `eval` does outside `net`.
            net.eval()
            with mode.building(mode.main_program().clone()) if in_program else mode.eager():
                run()
    finally:
        for layer, hook, training in zip(layers, hooks, modes, strict=True):
            hook.remove()
            layer.training = training
    return calls


def shapes_in(nest: Any) -> Any:
    return map_arrays(lambda x: list(x.shape), nest)


def elements_in(nest: Any) -> int:
    return sum(math.prod(x.shape) for x in arrays_in(nest))


def _is_one(sizes: Any) -> bool:
    return not isinstance(sizes, list | tuple) or all(isinstance(each, int | np.integer | None) for each in sizes)


def _sample(spec: Any, dtype: Any) -> Any:
    if not _is_one(spec):
        return sample_inputs(spec, dtype)
    shape = [spec] if isinstance(spec, int) else getattr(spec, "shape", spec)
    sizes = [1 if size is None or size < 0 else size for size in shape]
    return paddle.ones(sizes, dtype or getattr(spec, "dtype", dtypes.default()))


def sample_inputs(sizes: Any, types: Any) -> list[Any]:
    """Inputs of these shapes or specs, which may be nested. An unknown size is 1."""
    specs = [sizes] if _is_one(sizes) else sizes
    chosen = types if isinstance(types, list | tuple) else [types] * len(specs)
    return [_sample(spec, dtype) for spec, dtype in zip(specs, chosen, strict=True)]


def table_text(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    cells = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) + 4 for column in zip(*cells, strict=True)]
    lines = ["".join(cell.center(width) for cell, width in zip(row, widths, strict=True)) for row in cells]
    return "\n".join(["-" * sum(widths), lines[0], "=" * sum(widths), *lines[1:], "=" * sum(widths)])


def own_size(layer: nn.Layer) -> int:
    return elements_in(layer.parameters(include_sublayers=False))


def summary(net: nn.Layer, input_size: Any = None, dtypes: Any = None, input: Any = None) -> dict[str, Any]:
    """Print each layer's shapes and parameter count, for `input` or for inputs of these shapes. Returns the totals."""
    if input_size is None and input is None:
        raise InvalidArgument("Either `input_size` or `input` must be given.")
    calls = layer_calls(net, lambda: net(*sample_inputs(input_size, dtypes)) if input is None else net(input))
    shown = [
        call for call in calls if not isinstance(call.layer, nn.Sequential | nn.LayerList) and call.layer is not net
    ]
    rows = [
        (f"{type(layer).__name__}-{number}", shapes_in(inputs), shapes_in(output), f"{own_size(layer):,}")
        for number, (layer, inputs, output) in enumerate(shown or calls, 1)
    ]
    total, trainable = elements_in(net.parameters()), elements_in([p for p in net.parameters() if not p.stop_gradient])
    print(table_text(["Layer (type)", "Input Shape", "Output Shape", "Param #"], rows))
    print(f"Total params: {total:,}\nTrainable params: {trainable:,}\nNon-trainable params: {total - trainable:,}")
    sizes = elements_in(calls[-1].inputs), 2 * elements_in([call.output for call in shown or calls]), total
    labels = "Input size", "Forward/backward pass size", "Params size", "Estimated Total Size"
    for label, size in zip(labels, (*sizes, sum(sizes)), strict=True):
        print(f"{label} (MB): {size * 4 / 2**20:.2f}")
    return {"total_params": np.int64(total), "trainable_params": np.int64(trainable)}
