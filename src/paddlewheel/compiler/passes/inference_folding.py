"""For models whose weights never change: folding batch norms and constant factors into the layers next to them."""

from __future__ import annotations

from typing import Any

import torch

from paddlewheel.compiler.graph import Graph, Node, Value, make
from paddlewheel.compiler.passes import cleanup
from paddlewheel.compiler.rewriting import graph_pass, rewrite
from paddlewheel.core import dtypes
from paddlewheel.ops import arithmetic, basic, conv, norm, windows
from paddlewheel.ops.dropout import dropout
from paddlewheel.ops.matmul import fc
from paddlewheel.schema import Op

_LARGEST_CONSTANT = 1 << 24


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


@graph_pass
def fold_weights(graph: Graph) -> None:
    cleanup.fold(graph, _LARGEST_CONSTANT)


@rewrite(basic.assign, basic.scale, dropout)
def drop_identities(graph: Graph, node: Node) -> None:
    x, attrs = node.args["x"], node.attrs
    if node.op is dropout:
        if not attrs["is_test"] or any(graph.uses[mask] for mask in node.results[1:]):
            return
        if attrs["mode"] != "upscale_in_train":
            graph.replace([node], [make(basic.scale, node, x, results=[node.out], scale=1 - attrs["p"])])
            return
    elif node.op is basic.scale and (attrs["scale"], attrs["bias"]) != (1, 0):
        return
    node.out.replacement = x


def _along(values: torch.Tensor, rank: int, axis: int) -> torch.Tensor:
    return values.reshape([-1 if each == axis % rank else 1 for each in range(rank)])


def _batch_norm_terms(node: Node, rank: int) -> tuple[Any, Any] | None:
    given = [node.args[name] for name in ("scale", "bias", "mean", "variance")]
    if norm.uses_batch_statistics(node.attrs) or any(each and constant(each) is None for each in given):
        return None
    scale, bias, mean, variance = (each and each.constant.double() for each in given)
    factor = (variance + node.attrs["epsilon"]).rsqrt() * (1 if scale is None else scale)
    axis = -1 if windows.is_channels_last(node.attrs["data_layout"]) else 1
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


def _set_terms(node: Node, factor: Any, shift: Any, dtype: torch.dtype) -> Node:
    node.attrs.update(
        factor=None if factor is None else factor.to(dtype), shift=None if shift is None else shift.to(dtype)
    )
    return node


@rewrite(norm.batch_norm, arithmetic.add, arithmetic.multiply, basic.scale)
def find_affines(graph: Graph, node: Node) -> None:
    """Give batch norm, and sums and products with a constant, one form, and join those that follow each other."""
    x, other = node.args["x"], node.args.get("y")
    if other is not None and constant(x) is not None:
        x, other = other, x
    if x.spec is None or x.spec.dtype not in (dtypes.float32, dtypes.float64) or x.spec.ndim < 2:
        return
    source = graph.sole_source(x, affine)
    if node.op is norm.batch_norm:
        terms = _batch_norm_terms(node, x.spec.ndim)
    elif node.op is basic.scale:
        bias = node.attrs["bias"] * (1 if node.attrs["bias_after_scale"] else node.attrs["scale"])
        numbers = torch.tensor([node.attrs["scale"], bias], dtype=torch.float64)
        terms = (numbers[0], numbers[1] if bias else None) if numbers.isfinite().all() else None
    else:
        terms = None if (operand := constant(other)) is None else _arithmetic_terms(node, x, operand)
    if terms is None:
        return
    (factor, shift), old, dtype = terms, [node], x.spec.dtype.torch
    present = [
        each for each in (*terms, *(map(source.attrs.get, ("factor", "shift")) if source else ())) if each is not None
    ]
    if source is not None and len({each.shape for each in present if each.numel() != 1}) <= 1:
        inner_factor, inner_shift = source.attrs["factor"], source.attrs["shift"]
        if inner_shift is not None:
            shift = inner_shift * (1 if factor is None else factor) + (0 if shift is None else shift)
        factor = inner_factor if factor is None else factor if inner_factor is None else inner_factor * factor
        x, old = source.args["x"], [source, node]
    graph.replace(old, [_set_terms(make(affine, node, x, results=[node.out]), factor, shift, dtype)])


def _per_channel(node: Node, layer: Node, count: int) -> tuple[torch.Tensor, torch.Tensor] | None:
    """The factor and the shift of an affine node for each of a layer's channels, if they vary along no other axis."""
    weight = layer.args["weight"].constant
    axis = -1 if layer.op is fc or windows.is_channels_last(layer.attrs["data_format"]) else 1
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


def _with_weights(layer: Node, near: Node, x: Value, weight: torch.Tensor, bias: torch.Tensor) -> Node:
    weights = Value(layer.args["weight"].spec, constant=weight), Value(constant=bias.contiguous())
    return make(layer.op, near, x, *weights, results=[near.out], **layer.attrs)


def _bias(layer: Node) -> Any:
    return 0 if layer.args["bias"] is None else layer.args["bias"].constant.reshape(-1)


@rewrite(affine)
def fold_into_layer_before(graph: Graph, node: Node) -> None:
    layer = graph.sole_source(node.args["x"], conv.convolution, fc)
    if layer is None or not has_constant_weights(layer) or layer.attrs.get("activation"):
        return
    if layer.attrs.get("padding_weights"):
        return
    weight, groups = layer.args["weight"].constant, layer.attrs.get("groups", 1)
    by_columns = layer.op is fc or layer.attrs["transposed"]
    terms = _per_channel(node, layer, weight.shape[1] * groups if by_columns else weight.shape[0])
    if terms is None:
        return
    factor, shift = terms
    if by_columns:
        factors = factor.reshape(groups, -1).repeat_interleave(weight.shape[0] // groups, 0)
        weight = weight * factors.reshape(*factors.shape, *[1] * (weight.ndim - 2))
    else:
        weight = weight * _along(factor, weight.ndim, 0)
    graph.replace([layer, node], [_with_weights(layer, node, layer.args["x"], weight, _bias(layer) * factor + shift)])


@rewrite(conv.convolution)
def fold_into_layer_after(graph: Graph, node: Node) -> None:
    """A shift can pass into a convolution only if that pads nothing, since the padding is not shifted."""
    source, attrs = graph.sole_source(node.args["x"], affine), node.attrs
    if source is None or not has_constant_weights(node) or attrs["transposed"]:
        return
    weight, groups = node.args["weight"].constant, attrs["groups"]
    pads = attrs["padding_algorithm"] == "SAME" or any(attrs["paddings"])
    terms = _per_channel(source, node, weight.shape[1] * groups)
    if terms is None or (pads and source.attrs["shift"] is not None):
        return
    factor, shift = (
        each.reshape(groups, -1, *[1] * (weight.ndim - 2)).repeat_interleave(weight.shape[0] // groups, 0)
        for each in terms
    )
    bias = _bias(node) + (weight * shift).flatten(1).sum(1)
    graph.replace([source, node], [_with_weights(node, node, source.args["x"], weight * factor, bias)])
