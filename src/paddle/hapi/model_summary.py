"""Tables of a network's layers, from one forward pass."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

import paddle
from paddle import nn
from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.data.batches import map_arrays
from paddlewheel.dispatch import mode
from paddlewheel.ir import Variable


class _Call(NamedTuple):
    layer: nn.Layer
    inputs: Any
    output: Any


def _calls(net: nn.Layer, run: Callable[[], Any]) -> list[_Call]:
    """Each call of a layer during `run`, in evaluation mode."""
    calls: list[_Call] = []
    layers = net.sublayers(include_self=True)
    modes = [layer.training for layer in layers]
    hooks = [layer.register_forward_post_hook(lambda *call: calls.append(_Call(*call))) for layer in layers]
    in_program = any(isinstance(each, Variable) for each in net.parameters())
    try:
        net.eval()
        with mode.building(mode.main_program().clone()) if in_program else mode.eager(), paddle.no_grad():
            run()
    finally:
        for layer, hook, training in zip(layers, hooks, modes, strict=True):
            hook.remove()
            layer.training = training
    return calls


def _shapes(nest: Any) -> Any:
    return map_arrays(lambda x: list(x.shape), nest)


def _elements(nest: Any) -> int:
    sizes: list[int] = []
    map_arrays(lambda x: sizes.append(math.prod(x.shape)), nest)
    return sum(sizes)


def _samples(sizes: Any, types: Any) -> list[Any]:
    """Inputs of these shapes or specs, in which an unknown size is 1."""
    single = not isinstance(sizes, list | tuple) or all(isinstance(each, int | np.integer | None) for each in sizes)
    specs = [[sizes] if isinstance(sizes, int) else sizes] if single else sizes
    chosen = types if isinstance(types, list | tuple) else [types] * len(specs)
    return [
        paddle.ones(
            [1 if size is None or size < 0 else size for size in getattr(spec, "shape", spec)],
            dtype or getattr(spec, "dtype", dtypes.default()),
        )
        for spec, dtype in zip(specs, chosen, strict=True)
    ]


def _table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    cells = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) + 4 for column in zip(*cells, strict=True)]
    lines = ["".join(cell.center(width) for cell, width in zip(row, widths, strict=True)) for row in cells]
    return "\n".join(["-" * sum(widths), lines[0], "=" * sum(widths), *lines[1:], "=" * sum(widths)])


def _own_size(layer: nn.Layer) -> int:
    return _elements(layer.parameters(include_sublayers=False))


def summary(net: nn.Layer, input_size: Any = None, dtypes: Any = None, input: Any = None) -> dict[str, Any]:
    """Print each layer's shapes and parameter count, for `input` or for inputs of these shapes. Returns the totals."""
    if input_size is None and input is None:
        raise InvalidArgument("Either `input_size` or `input` must be given.")
    calls = _calls(net, lambda: net(*_samples(input_size, dtypes)) if input is None else net(input))
    shown = [
        call for call in calls if not isinstance(call.layer, nn.Sequential | nn.LayerList) and call.layer is not net
    ]
    rows = [
        (f"{type(layer).__name__}-{number}", _shapes(inputs), _shapes(output), f"{_own_size(layer):,}")
        for number, (layer, inputs, output) in enumerate(shown or calls, 1)
    ]
    total, trainable = _elements(net.parameters()), _elements([p for p in net.parameters() if not p.stop_gradient])
    print(_table(["Layer (type)", "Input Shape", "Output Shape", "Param #"], rows))
    print(f"Total params: {total:,}\nTrainable params: {trainable:,}\nNon-trainable params: {total - trainable:,}")
    sizes = _elements(calls[-1].inputs), 2 * _elements([call.output for call in shown or calls]), total
    labels = "Input size", "Forward/backward pass size", "Params size", "Estimated Total Size"
    for label, size in zip(labels, (*sizes, sum(sizes)), strict=True):
        print(f"{label} (MB): {size * 4 / 2**20:.2f}")
    return {"total_params": np.int64(total), "trainable_params": np.int64(trainable)}


def _operations(layer: Any, inputs: Any, output: Any) -> int:
    """Multiply-adds, by Paddle's conventions."""
    kind = type(layer).__name__
    if isinstance(layer, nn.Linear):
        return int(layer.weight.shape[0]) * _elements(output)
    if isinstance(
        layer, nn.Conv1D | nn.Conv2D | nn.Conv3D | nn.Conv1DTranspose | nn.Conv2DTranspose | nn.Conv3DTranspose
    ):
        window = layer._in_channels // layer._groups * math.prod(layer.weight.shape[2:])
        return int(window + (layer.bias is not None)) * _elements(output)
    if "BatchNorm" in kind:
        return 2 * _elements(inputs)
    if kind.startswith("AdaptiveAvgPool"):
        window = math.prod(a // b for a, b in zip(inputs[0].shape[2:], output.shape[2:], strict=True))
        return (window + 1) * _elements(output)
    return _elements(output) if kind.startswith("AvgPool") or kind == "LeakyReLU" else 0


def flops(
    net: nn.Layer,
    input_size: Sequence[int],
    custom_ops: Mapping[type, Callable[..., None]] | None = None,
    print_detail: bool = False,
) -> int:
    """Count the multiply-adds of one forward pass through convolutions, linear layers, norms and average pooling.

    A function in `custom_ops` gets a layer of its type, the inputs and the output, and adds to `layer.total_ops`.
    """
    if not isinstance(net, nn.Layer):
        raise WrongType(f"`net` must be a layer, but got {type(net).__name__}.")
    rows = []
    for layer, inputs, output in _calls(net, lambda: net(*_samples(input_size, None))):
        count = _operations(layer, inputs, output)
        if custom := (custom_ops or {}).get(type(layer)):
            layer.total_ops = np.zeros(1, "int64")
            custom(layer, inputs, output)
            count = int(np.asarray(layer.total_ops).item())
            del layer.total_ops
        if count or not layer.sublayers():
            rows.append((layer.full_name(), _shapes(inputs), _shapes(output), _own_size(layer), count))
    if print_detail:
        print(_table(["Layer Name", "Input Shape", "Output Shape", "Params", "Flops"], rows))
    total = sum(row[-1] for row in rows)
    print(f"Total Flops: {total}     Total Params: {_elements(net.parameters())}")
    return total
