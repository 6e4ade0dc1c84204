"""For models whose weights never change: layers on packed weights, with what follows them fused in."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from paddlewheel.backend import packed
from paddlewheel.backend.packed import Activation
from paddlewheel.compiler import storage
from paddlewheel.compiler.graph import Graph, Node, make
from paddlewheel.compiler.passes.inference_folding import affine, constant, has_finite_weights
from paddlewheel.compiler.rewriting import graph_pass, rewrite
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ops.linalg.matmul import fc, without_padding
from paddlewheel.ops.math import arithmetic
from paddlewheel.ops.nn import activation, conv, windows
from paddlewheel.schema import Op
from paddlewheel.schema.op import FRESH
from paddlewheel.schema.spec import is_channels_last

_NONE, _RELU = Activation(), Activation("relu")
_SMALLEST_DENSE = 1 << 14  # Below this many weights, calling oneDNN costs more than it saves.
_MANY_ROWS = 128
_LIKELY_SIZE = 64  # Of an image whose size is unknown. It only picks the first layout of the weights.
# oneDNN's activations that turn NaN into a number, each with the kernel that does not.
LOSING_NAN: dict[str, Callable[..., torch.Tensor]] = {"relu": torch.relu_, "hardtanh": torch.nn.functional.hardtanh_}


def _packed_convolution(
    x: torch.Tensor,
    residual: torch.Tensor | None,
    finite: bool | None,
    *,
    layer: Any,
    settings: Any,
    after: Any,
    spare: bool = False,
) -> torch.Tensor:
    if finite is False:
        out = _packed_convolution(x, residual, None, layer=layer, settings=settings, after=_NONE, spare=spare)
        return LOSING_NAN[after.name](out, *after.scalars)
    _, extra, shape = conv.geometry(x.shape, layer.shape, *settings)
    if extra:
        x = windows.padded(x, extra)
    x = conv.as_channels_last(x)
    if residual is None:
        return layer(x, after)
    if spare and residual.shape == shape and residual.is_contiguous(memory_format=torch.channels_last):
        return layer.onto(residual, x, after)
    out = layer(x, _NONE)
    out = out.add_(residual) if residual.shape == shape else out + residual
    return out.relu_() if after is _RELU else out


def _packed_dense(x: torch.Tensor, finite: bool | None, *, layer: Any, row_axes: int, after: Any) -> torch.Tensor:
    if finite is False:
        return LOSING_NAN[after.name](
            _packed_dense(x, None, layer=layer, row_axes=row_axes, after=_NONE), *after.scalars
        )
    rows = x.flatten(row_axes)
    if rows.shape[-1] != layer.shape[0]:
        raise InvalidArgument(f"The weight takes rows of {layer.shape[0]} values, but they have {rows.shape[-1]}.")
    return layer(rows.contiguous(), after) if rows.numel() else rows.new_zeros(*rows.shape[:-1], layer.shape[1])


def _pixel_dense(x: torch.Tensor, *, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    return torch.nn.functional.linear(x.permute(0, 2, 3, 1), weight, bias).permute(0, 3, 1, 2)


pixel_dense = Op(_pixel_dense, name="pixel_dense")
packed_convolution = Op(_packed_convolution, name="packed_convolution")
packed_dense = Op(_packed_dense, name="packed_dense")


@rewrite(conv.convolution)
def pack_convolutions(graph: Graph, node: Node) -> None:
    attrs, x = node.attrs, node.args["x"]
    if not has_finite_weights(node) or attrs["transposed"] or is_channels_last(attrs["data_format"]):
        return
    weight = node.args["weight"].constant
    declared: tuple[int, ...] = () if x.spec is None else x.spec.shape
    if len(declared) != 4 or weight.ndim != 4 or not packed.available(weight):
        return
    is_pointwise = weight.shape[2:] == (1, 1) and not any(attrs["paddings"])
    if declared[2:] == (1, 1) and is_pointwise and max(attrs["groups"], *attrs["strides"], 1) == 1:
        # On pooled features, as in squeeze-and-excitation, setting up a convolution takes longer than running it.
        weights = {"weight": weight.flatten(1), "bias": constant(node.args["bias"])}
        graph.replace([node], [make(pixel_dense, node, x, results=node.results, **weights)])
        return
    sizes = [_LIKELY_SIZE if size < 0 else size for size in declared[2:]]
    likely = [max(declared[0], 1), weight.shape[1] * attrs["groups"], *sizes]
    settings = tuple(attrs[name] for name in conv._SETTINGS)
    # "SAME" pads by the input's size, so with a stride the part that oneDNN adds is not known yet.
    if attrs["padding_algorithm"] == "SAME" and max(attrs["strides"], default=1) > 1:
        return
    try:
        strides, padding, dilations, *_ = conv.measure(likely, weight.shape, *settings).settings
    except InvalidArgument:
        return
    bias = constant(node.args["bias"])
    layer = packed.Convolution(weight, bias, (padding, strides, dilations, attrs["groups"]), likely)
    fused = make(packed_convolution, node, x, results=node.results, layer=layer, settings=settings, after=_NONE)
    if graph.replace([node], [fused]) and not graph.uses[node.args["weight"]]:
        node.args["weight"].constant = None  # The next filter is packed into this one's memory.


@rewrite(fc)
def pack_dense_layers(graph: Graph, node: Node) -> None:
    weight, bias = constant(node.args["weight"]), constant(node.args["bias"])
    if weight is None or not has_finite_weights(node) or node.attrs["activation"] not in ("", "relu"):
        return
    if node.attrs["padding_weights"]:
        weight = without_padding(weight).contiguous()
    if weight.numel() >= _SMALLEST_DENSE and packed.available(weight):
        bias, spec = None if bias is None else bias.reshape(-1), node.args["x"].spec
        rows = -1 if spec is None else spec.shaped(spec.shape[: node.attrs["row_axes"]]).numel
        layer = packed.DenseAsConvolution(weight, bias, rows) if rows >= _MANY_ROWS else packed.Dense(weight, bias)
        settings = {"row_axes": node.attrs["row_axes"], "after": _RELU if node.attrs["activation"] else _NONE}
        graph.replace([node], [make(packed_dense, node, node.args["x"], results=node.results, layer=layer, **settings)])


@rewrite(arithmetic.add)
def fuse_residuals(graph: Graph, node: Node) -> None:
    x, y = node.args["x"], node.args["y"]
    if x.spec is None or y.spec is None or (x.spec.ndim, x.spec.dtype) != (y.spec.ndim, y.spec.dtype):
        return
    found = [(graph.sole_source(mine, packed_convolution), other) for mine, other in ((x, y), (y, x))]
    plain = [
        (each, other) for each, other in found if each and not each.args["residual"] and each.attrs["after"] is _NONE
    ]
    if plain:
        source, other = max(plain, key=lambda pair: pair[0].order)
        fused = make(packed_convolution, node, source.args["x"], other, results=node.results, **source.attrs)
        graph.replace([source, node], [fused])


# For each op, its attributes as oneDNN's activation, or None where oneDNN has no such variant.
_ACTIVATIONS: dict[Op, Callable[..., Activation | None]] = {
    activation.relu: lambda: _RELU,
    activation.tanh: lambda: Activation("tanh"),
    activation.sigmoid: lambda: Activation("sigmoid"),
    activation.gelu: lambda approximate: Activation("gelu", (), "tanh" if approximate else "none"),
    activation.silu: lambda: Activation("swish"),
    activation.swish: lambda beta: Activation("swish") if beta == 1 else None,
    activation.relu6: lambda threshold: Activation("hardtanh", (0.0, threshold)),
    activation.hardtanh: lambda t_min, t_max: Activation("hardtanh", (t_min, t_max)),
    activation.leaky_relu: lambda negative_slope: Activation("leaky_relu", (negative_slope,)),
    activation.hardswish: lambda threshold, scale, offset: (
        Activation("hardswish") if (threshold, scale, offset) == (6, 6, 3) else None
    ),
}


@rewrite(*_ACTIVATIONS)
def fuse_activations(graph: Graph, node: Node) -> None:
    source = graph.sole_source(node.args["x"], packed_convolution, packed_dense)
    after = _ACTIVATIONS[node.op](**node.attrs)
    if source is None or after is None or source.attrs["after"] is not _NONE:
        return
    if after is _RELU or source.args.get("residual") is None:
        attrs = {**source.attrs, "after": after}
        graph.replace([source, node], [make(source.op, node, *source.args.values(), results=node.results, **attrs)])


@graph_pass
def reuse_memory(graph: Graph) -> None:
    """Let a kernel write its result over an input that nothing needs after it. This must be the last pass."""
    nodes = graph.schedule()
    last = {value: node for node in nodes for value in node.operands()}
    viewed = {value for node in nodes if node.op.aliasing is not FRESH or node.op.effects for value in node.operands()}
    for node in nodes:
        if node.op in (affine, packed_convolution):
            value = node.args["x" if node.op is affine else "residual"]
            alone = value is not None and list(node.operands()).count(value) == 1 and last[value] is node
            node.attrs["spare"] = (
                alone and storage.is_fresh(value) and value not in viewed and value not in graph.outputs
            )
