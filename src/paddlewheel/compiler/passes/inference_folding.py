"""For models whose weights never change: folding batch norms and constant factors into the layers next to them.

A sum can cancel exactly, as `1 - p` does, so no constant moves across a shift. The exception is a layer's own sum,
which is rounded as coarsely already. Nothing is folded that would overflow, underflow, or be absorbed by a bias.
"""

from __future__ import annotations

from typing import Any

import torch

from paddlewheel.compiler.graph import Graph, Node, Value, make
from paddlewheel.compiler.passes import cleanup
from paddlewheel.compiler.rewriting import graph_pass, rewrite
from paddlewheel.core import dtypes
from paddlewheel.ops.creation import copies
from paddlewheel.ops.linalg.matmul import fc
from paddlewheel.ops.math import arithmetic
from paddlewheel.ops.nn import activation, batch_norm, conv
from paddlewheel.ops.nn.dropout import dropout
from paddlewheel.schema import Op
from paddlewheel.schema.spec import is_channels_last

_LARGEST_CONSTANT = 1 << 24
_WIDEST_SCALE = 2.0**30  # A factor, or a layer's largest weight, lies within this ratio of 1.
_WIDEST_GAP = 2.0**10  # Between constants that are added. The smaller one keeps 14 of its 24 bits.
_MOST_DEVIATIONS = 64  # A mean that lies further from zero must be taken off before anything is scaled.
_RECTIFIERS = (activation.relu, activation.gelu, activation.hardswish, activation.swish, activation.silu)


def _affine(x: torch.Tensor, *, factor: Any, shift: Any, spare: bool = False) -> torch.Tensor:
    """`x * factor + shift`, where both vary along one axis at most, and either may be None."""
    out = x if spare else None
    if factor is None:
        return torch.add(x, shift, out=out)
    if shift is not None and factor.numel() == 1:
        return torch.add(shift, x, alpha=factor.item(), out=out)
    out = torch.mul(x, factor, out=out)  # Two passes, since `addcmul` is not vectorized where it broadcasts.
    return out if shift is None else out.add_(shift)


affine = Op(_affine, name="affine")


def constant(value: Value | None) -> torch.Tensor | None:
    return value.constant if value is not None and isinstance(value.constant, torch.Tensor) else None


def has_constant_weights(node: Node) -> bool:
    weight, bias = node.args["weight"], node.args["bias"]
    return constant(weight) is not None and (bias is None or constant(bias) is not None)


def has_finite_weights(node: Node) -> bool:
    """A fused activation could hide the NaN that other weights give."""
    weights = (constant(node.args[name]) for name in ("weight", "bias"))
    return has_constant_weights(node) and all(each is None or each.sum().isfinite() for each in weights)


def _peak(values: torch.Tensor) -> float:
    least, most = torch.aminmax(values) if values.numel() else (0.0, 0.0)
    return max(-float(least), float(most))


def _is_moderate(values: torch.Tensor | None) -> bool:
    return values is None or not (peak := _peak(values)) or 1 / _WIDEST_SCALE < peak < _WIDEST_SCALE


def _joined(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor | None:
    """Two shifts as one, unless the first would absorb the second, as 1 does 1e-8, or the second cancel the first."""
    total = first + second
    least = _peak(first) / _WIDEST_GAP
    return total if not second.any() or (_peak(second) >= least and _peak(total) >= least) else None


@graph_pass
def fold_weights(graph: Graph) -> None:
    cleanup.fold(graph, _LARGEST_CONSTANT)


@rewrite(copies.assign, arithmetic.scale, dropout)
def drop_identities(graph: Graph, node: Node) -> None:
    x, attrs = node.args["x"], node.attrs
    if node.op is dropout:
        if not attrs["is_test"] or any(graph.uses[mask] for mask in node.results[1:]):
            return
        if attrs["mode"] != "upscale_in_train":
            graph.replace([node], [make(arithmetic.scale, node, x, results=[node.out], scale=1 - attrs["p"])])
            return
    elif node.op is arithmetic.scale and (attrs["scale"], attrs["bias"]) != (1, 0):
        return
    node.out.replacement = x


def _along(values: torch.Tensor, rank: int, axis: int) -> torch.Tensor:
    return values.reshape([-1 if each == axis % rank else 1 for each in range(rank)])


def _follows_layer(value: Value) -> bool:
    while (node := value.produced_by(affine)) is not None:
        value = node.args["x"]
    return value.produced_by(conv.convolution, fc) is not None


def _batch_norm_terms(node: Node, rank: int) -> tuple[Any, Any] | None:
    given = [node.args[name] for name in ("scale", "bias", "mean", "variance")]
    if batch_norm.uses_batch_statistics(node.attrs) or any(each and constant(each) is None for each in given):
        return None
    scale, bias, mean, variance = (each and each.constant.double() for each in given)
    factor = (variance + node.attrs["epsilon"]).rsqrt() * (1 if scale is None else scale)
    deviations = _peak(mean * (variance + node.attrs["epsilon"]).rsqrt())
    if not (deviations < _MOST_DEVIATIONS or _follows_layer(node.args["x"])):
        return None
    axis = -1 if is_channels_last(node.attrs["data_layout"]) else 1
    return _along(factor, rank, axis), _along((0 if bias is None else bias) - mean * factor, rank, axis)


def _arithmetic_terms(node: Node, x: Value, other: torch.Tensor) -> tuple[Any, Any] | None:
    assert x.spec is not None
    if other.dtype is not x.spec.dtype.torch or other.ndim > x.spec.ndim:
        return None
    shape = arithmetic.aligned_shapes(x.spec.shape, other.shape, node.attrs["axis"])[1]
    shape = (1,) * (x.spec.ndim - len(shape)) + shape
    varying = [axis for axis, size in enumerate(shape) if size != 1]
    if len(varying) > 1 or any(shape[axis] != x.spec.shape[axis] for axis in varying) or not other.isfinite().all():
        return None
    other = other.reshape(shape).double()
    return (other, None) if node.op is arithmetic.multiply else (None, other)


def _scale_terms(node: Node) -> tuple[Any, Any] | None:
    scale, bias = (torch.tensor(node.attrs[name], dtype=torch.float64) for name in ("scale", "bias"))
    if not bias.isfinite() or (bias and scale != 1 and not node.attrs["bias_after_scale"]):
        return None
    return None if bias and scale == 1 else scale, bias if bias else None


@rewrite(batch_norm.batch_norm, arithmetic.add, arithmetic.multiply, arithmetic.scale)
def find_affines(graph: Graph, node: Node) -> None:
    """Give batch norm, and sums and products with a constant, one form, and join each to a plain factor before it."""
    x, other = node.args["x"], node.args.get("y")
    if other is not None and constant(x) is not None:
        x, other = other, x
    if x.spec is None or x.spec.dtype not in (dtypes.float32, dtypes.float64) or x.spec.ndim < 2:
        return
    if node.op is batch_norm.batch_norm:
        terms = _batch_norm_terms(node, x.spec.ndim)
    elif node.op is arithmetic.scale:
        terms = _scale_terms(node)
    else:
        terms = None if (operand := constant(other)) is None else _arithmetic_terms(node, x, operand)
    if terms is None or not _is_moderate(terms[0]):
        return
    (factor, shift), old, dtype = terms, [node], x.spec.dtype.torch
    source = graph.sole_source(x, affine)
    if source is not None and source.attrs["shift"] is None:
        inner = source.attrs["factor"]
        if len({each.shape for each in (inner, *terms) if each is not None and each.numel() != 1}) <= 1:
            product = inner if factor is None else inner * factor
            if _is_moderate(product):
                x, old, factor = source.args["x"], [source, node], product
    factor, shift = (None if each is None else each.to(dtype) for each in (factor, shift))
    graph.replace(old, [make(affine, node, x, results=[node.out], factor=factor, shift=shift)])


def _per_channel(node: Node, layer: Node, count: int) -> tuple[torch.Tensor, torch.Tensor] | None:
    """The factor and the shift of an affine node for each of a layer's channels, if they vary along no other axis."""
    weight = layer.args["weight"].constant
    axis = -1 if layer.op is fc or is_channels_last(layer.attrs["data_format"]) else 1
    terms = []
    for term, neutral in ((node.attrs["factor"], 1.0), (node.attrs["shift"], 0.0)):
        if term is not None and (
            term.dtype is not weight.dtype or (term.numel() != 1 and not term.numel() == term.shape[axis] == count)
        ):
            return None
        terms.append(
            weight.new_full([count], neutral) if term is None else term.to(weight.device).reshape(-1).expand(count)
        )
    return terms[0], terms[1]


def _refit(graph: Graph, old: list[Node], layer: Node, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
    """Put `layer` with these weights in the place of the two `old` nodes, unless its numbers are out of range."""
    if bias is not None and bias.isfinite().all() and (weight is layer.args["weight"].constant or _is_moderate(weight)):
        weights = Value(layer.args["weight"].spec, constant=weight), Value(constant=bias.contiguous())
        graph.replace(old, [make(layer.op, old[1], old[0].args["x"], *weights, results=[old[1].out], **layer.attrs)])


def _bias(layer: Node, like: torch.Tensor) -> torch.Tensor:
    return torch.zeros_like(like) if layer.args["bias"] is None else layer.args["bias"].constant.reshape(-1)


@rewrite(affine)
def fold_into_layer_before(graph: Graph, node: Node) -> None:
    layer = graph.sole_source(node.args["x"], conv.convolution, fc)
    if layer is None or not has_constant_weights(layer) or layer.attrs.get("activation"):
        return
    if layer.attrs.get("padding_weights") or min(layer.attrs.get("paddings") or [0]) < 0:
        return
    weight, groups = layer.args["weight"].constant, layer.attrs.get("groups", 1)
    by_columns = layer.op is fc or layer.attrs["transposed"]
    terms = _per_channel(node, layer, weight.shape[1] * groups if by_columns else weight.shape[0])
    if terms is None:
        return
    factor, shift = terms
    if node.attrs["factor"] is not None and by_columns:
        factors = factor.reshape(groups, -1).repeat_interleave(weight.shape[0] // groups, 0)
        weight = weight * factors.reshape(*factors.shape, *[1] * (weight.ndim - 2))
    elif node.attrs["factor"] is not None:
        weight = weight * _along(factor, weight.ndim, 0)
    usual_sum = float(torch.linalg.vector_norm(weight, 1)) / len(shift)
    if _peak(shift) <= usual_sum * _WIDEST_GAP:  # A larger one would swallow the digits of each term.
        _refit(graph, [layer, node], layer, weight, _joined(_bias(layer, shift) * factor, shift))


def _is_rectified_layer(value: Value) -> bool:
    node = value.produced_by(*_RECTIFIERS)
    return node is not None and _follows_layer(node.args["x"])


@rewrite(conv.convolution)
def fold_into_layer_after(graph: Graph, node: Node) -> None:
    """A shift can pass into a convolution only if that pads nothing, since the padding is not shifted."""
    source, attrs = graph.sole_source(node.args["x"], affine), node.attrs
    if source is None or not has_constant_weights(node) or attrs["transposed"]:
        return
    weight, groups = node.args["weight"].constant, attrs["groups"]
    pads = attrs["padding_algorithm"] == "SAME" or any(attrs["paddings"])
    terms = _per_channel(source, node, weight.shape[1] * groups)
    if terms is None or (source.attrs["shift"] is not None and (pads or not _is_rectified_layer(source.args["x"]))):
        return
    factor, shift = (
        each.reshape(groups, -1, *[1] * (weight.ndim - 2)).repeat_interleave(weight.shape[0] // groups, 0)
        for each in terms
    )
    moved = (weight * shift).flatten(1).sum(1)
    _refit(graph, [source, node], node, weight * factor, _joined(moved, _bias(node, moved)))
