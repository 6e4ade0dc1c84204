"""Counting a network's multiply-adds, and the forward hooks from which scripts build counters of their own."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

import paddle
from paddle import nn
from paddle.hapi.model_summary import elements_in, layer_calls, own_size, sample_inputs, shapes_in, table_text
from paddlewheel.core import nests
from paddlewheel.core.errors import of_type


def _operations(layer: Any, inputs: Any, output: Any) -> int:
    """Multiply-adds, by Paddle's conventions."""
    kind = type(layer).__name__
    if isinstance(layer, nn.Linear):
        return int(layer.weight.shape[0]) * elements_in(output)
    if isinstance(
        layer, nn.Conv1D | nn.Conv2D | nn.Conv3D | nn.Conv1DTranspose | nn.Conv2DTranspose | nn.Conv3DTranspose
    ):
        window = layer._in_channels // layer._groups * math.prod(layer.weight.shape[2:])
        return int(window + (layer.bias is not None)) * elements_in(output)
    if "BatchNorm" in kind:
        return 2 * elements_in(inputs)
    if kind.startswith("AdaptiveAvgPool"):
        window = math.prod(a // b for a, b in zip(inputs[0].shape[2:], output.shape[2:], strict=True))
        return (window + 1) * elements_in(output)
    return elements_in(output) if kind.startswith("AvgPool") or kind == "LeakyReLU" else 0


def flops(
    net: nn.Layer,
    input_size: Sequence[int],
    custom_ops: Mapping[type, Callable[..., None]] | None = None,
    print_detail: bool = False,
) -> int:
    """Count the multiply-adds of one forward pass through convolutions, linear layers, norms and average pooling.

    A function in `custom_ops` gets a layer of its type, the inputs and the output, and adds to `layer.total_ops`.
    """
    of_type(net, nn.Layer, "a layer", "net")
    rows = []
    for layer, inputs, output in layer_calls(net, lambda: net(*sample_inputs(input_size, None))):
        count = _operations(layer, inputs, output)
        if custom := (custom_ops or {}).get(type(layer)):
            layer.total_ops = np.zeros(1, "int64")
            custom(layer, inputs, output)
            count = int(np.asarray(layer.total_ops).item())
            del layer.total_ops
        if count or not layer.sublayers():
            rows.append((layer.full_name(), shapes_in(inputs), shapes_in(output), own_size(layer), count))
    if print_detail:
        print(table_text(["Layer Name", "Input Shape", "Output Shape", "Params", "Flops"], rows))
    total = sum(row[-1] for row in rows)
    print(f"Total Flops: {total}     Total Params: {elements_in(net.parameters())}")
    return total


def count_operations(m: Any, x: Any, y: Any) -> None:
    m.total_ops += _operations(m, x, y)


def count_parameters(m: Any, x: Any, y: Any) -> None:
    m.total_params[0] = elements_in(m.parameters())


def count_io_info(m: Any, x: Any, y: Any) -> None:
    """Note the shapes of the first input and the first output, as buffers of the layer."""
    for name, values in (("input_shape", x), ("output_shape", y)):
        m.register_buffer(name, paddle.to_tensor(list(nests.flatten(values)[0].shape), "int64"))


register_hooks = dict.fromkeys(
    [
        nn.Conv1D, nn.Conv2D, nn.Conv3D, nn.Conv1DTranspose, nn.Conv2DTranspose, nn.Conv3DTranspose, nn.BatchNorm,
        nn.BatchNorm2D, nn.ReLU, nn.ReLU6, nn.LeakyReLU, nn.Linear, nn.Dropout, nn.AvgPool1D, nn.AvgPool2D,
        nn.AvgPool3D, nn.AdaptiveAvgPool1D, nn.AdaptiveAvgPool2D, nn.AdaptiveAvgPool3D,
    ],
    count_operations,
)  # fmt: skip
