"""For graphs with gradients: each run of nodes that our own kernels cover becomes one call.

The pass only prepares. Runs are formed once gradients are kernel calls, and the graph is cut into its functions.
"""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any

import torch

from paddlewheel.backend import blas
from paddlewheel.compiler import glue
from paddlewheel.compiler.graph import Graph, Node, Value, make
from paddlewheel.compiler.passes import native_forms
from paddlewheel.compiler.passes.native_writers import VIEWS, WRITERS, formula_writer
from paddlewheel.compiler.rewriting import graph_pass
from paddlewheel.compiler.stretch import Stretch, Writer, native_stretch
from paddlewheel.core import dtypes, places
from paddlewheel.ir.binding import flatten
from paddlewheel.native import target
from paddlewheel.ops.creation.constants import full_like
from paddlewheel.ops.indexing.search import where
from paddlewheel.ops.linalg.matmul import fc, legacy_matmul, matmul
from paddlewheel.ops.loss.cross_entropy import softmax_with_cross_entropy
from paddlewheel.ops.math import summation
from paddlewheel.ops.math.elementwise import logical_and, logical_or
from paddlewheel.ops.nn import activation, normalization
from paddlewheel.ops.nn.attention import attention
from paddlewheel.ops.nn.dropout import dropout
from paddlewheel.schema import Op


def _kernels(*ops: Op) -> set[Any]:
    return {kernel for op in ops for kernel in (op.plain_kernel, op.gradient_rule) if kernel}


_DENSE, _PRODUCTS, _SOFTMAX = _kernels(fc), _kernels(matmul, legacy_matmul), _kernels(activation.softmax)
_CHOOSING, _LOGICAL = _kernels(where), _kernels(logical_and, logical_or)
_LAYERS = _kernels(native_forms.layer_norm, native_forms.attention, native_forms.dense, native_forms.dense_back)
_LAYERS |= _DENSE | _PRODUCTS
_IDLE = VIEWS | {glue.shape_of.plain_kernel, full_like.plain_kernel}

# Elements of all inputs. Work on fewer does not repay compiling for it.
_LEAST_WITH_LAYERS, _LEAST_WITHOUT = 1 << 14, 1 << 16
_MOST_PACKED = 1 << 24  # A step holds two such copies of a weight.
_LARGEST_WEIGHT = 1 << 18  # Where PyTorch's BLAS uses the whole processor, it keeps larger ones.


def _is_float32(value: Value) -> bool:
    """As far as is known. A stretch checks what it is given."""
    if value.is_constant:
        return isinstance(value.constant, torch.Tensor) and value.constant.dtype is torch.float32
    spec = value.spec
    return spec is None or (spec.kind is dtypes.Kind.LOD_TENSOR and spec.dtype is dtypes.float32 and spec.numel != 0)


def _shape(value: Value | None) -> tuple[int, ...]:
    return () if value is None or value.spec is None else value.spec.shape


def _size(value: Value) -> int:
    """Negative where it is unknown."""
    return int(value.constant.numel() if value.is_constant else value.spec.numel if value.spec else -1)


def _attends_plainly(node: Node) -> bool:
    *factors, mask = node.args.values()
    sizes = ({_shape(each)[axis] for each in factors if _shape(each)} - {-1} for axis in (0, 1))
    fits = mask is None or (1 <= len(_shape(mask)) <= 4 and _shape(mask)[-1] != 1)
    return fits and all(len(each) <= 1 for each in sizes)


def _is_plain_loss(graph: Graph, node: Node) -> bool:
    attrs, logits = node.attrs, node.args["logits"]
    is_hard = attrs["use_softmax"] and not attrs["soft_label"] and node.out is not None
    return (
        is_hard
        and _is_float32(logits)
        and attrs["axis"] in (-1, len(_shape(logits)) - 1)
        and not graph.uses[node.results[1]]
    )


def suits_panels(weight: Value) -> bool:
    """Whether it pays to lay this weight out once for all steps of a loop."""
    return _is_float32(weight) and weight.spec is not None and _LEAST_WITH_LAYERS <= weight.spec.numel <= _MOST_PACKED


@graph_pass
def train_on_own_kernels(graph: Graph) -> None:
    nodes = graph.schedule()
    if graph.differentiable or places.device().type != "cpu" or not target.ENABLED:
        return
    graph.has_stretches = any(node.forward for node in nodes)
    for node in nodes:
        node.settle()
        if not (node.backward and node.has_static_attrs()):
            continue
        if node.op is softmax_with_cross_entropy and _is_plain_loss(graph, node):
            settings = {name: node.attrs[name] for name in ("ignore_index", "axis")}
            graph.replace(
                [node], [make(native_forms.cross_entropy, node, *node.args.values(), results=[node.out], **settings)]
            )
        if not all(map(_is_float32, node.operands())):
            continue
        if node.op is normalization.layer_norm and all(node.args.values()):
            node.op = native_forms.layer_norm
        elif node.op is attention and _attends_plainly(node):
            node.op = native_forms.attention


def _data(node: Node) -> list[Value]:
    """The operands that need not be tensors."""
    named = (arg for name, arg in node.args.items() if name.endswith("_shape") or name == "saved")
    return list(filter(None, flatten(named)))


def _suits(graph: Graph, node: Node) -> bool:
    kernel, attrs = node.op.plain_kernel, node.attrs
    first, second, *_ = (*node.args.values(), None)
    if kernel in _DENSE:
        is_small = second.spec is not None and second.spec.numel <= _LARGEST_WEIGHT
        is_plain = not (attrs.get("activation") or attrs.get("padding_weights") or attrs["row_axes"] == 0)
        return is_plain and (blas.OURS_IS_FASTER or is_small)
    if kernel in _PRODUCTS:
        ranks = len(_shape(first)), len(_shape(second))
        is_batched = min(ranks) > 2 and max(ranks) <= 4
        return attrs.get("head_number", 1) == 1 and (is_batched or (blas.OURS_IS_FASTER and ranks[0] >= ranks[1] == 2))
    if kernel in _SOFTMAX:
        shape = _shape(first)
        return bool(shape) and attrs["axis"] in (-1, len(shape) - 1) and shape[-1] <= summation.VECTOR_RUN
    if kernel is dropout.saving_kernel:
        is_usual = 0 < attrs["p"] < 1 and not (attrs["is_test"] or attrs["fix_seed"]) and second is None
        return is_usual and not graph.uses[node.results[1]]
    if kernel is full_like.plain_kernel:
        return attrs["dtype"] in (None, dtypes.float32, dtypes.bool_) and attrs["value"] in (0, 1)
    return True


def _writer(graph: Graph, node: Node, truths: set[Value]) -> Writer | None:
    """It adds the node's results to `truths` if they are bool."""
    kernel = node.op.plain_kernel
    writer = WRITERS.get(kernel) or (node.op.formula and formula_writer(node.op.formula))
    if writer is None or not node.has_static_attrs() or not _suits(graph, node):
        return None
    data = _data(node)
    tensors = [each for each in flatten(node.args.values()) if each is not None and each not in data]
    if any(each.produced_by(glue.track) for each in tensors):
        return None
    given = [each in truths for each in tensors]
    if not all(is_truth or _is_float32(each) for each, is_truth in zip(tensors, given, strict=True)):
        return None
    if kernel in _CHOOSING:
        return writer if given[0] and not any(given[1:]) else None
    if any(given) and kernel not in _IDLE and kernel not in _LOGICAL:
        return None
    dtype = node.attrs.get("dtype") if kernel is full_like.plain_kernel else None
    if kernel in _LOGICAL or dtype is dtypes.bool_ or (any(given) and dtype is None and node.op is not glue.shape_of):
        truths.update(node.products())
    return writer


def _replace(graph: Graph, run: Sequence[Node], writers: dict[Node, Writer], truths: set[Value]) -> None:
    inside = collections.Counter(each for node in run for each in node.operands())
    wanted = {each: None for node in run for each in node.products() if graph.uses[each] > inside[each]}
    made, staying = {each for node in run for each in node.products()}, []
    for node in reversed(run):  # A view that others need is taken outside, of its source.
        if node.op.plain_kernel in VIEWS and any(each in wanted for each in node.products()):
            staying.append(node)
            for each in node.products():
                wanted.pop(each, None)
            wanted.update((each, None) for each in node.operands() if each in made)
    needed, members = set(wanted), list[Node]()
    for node in reversed(run):
        if not needed.isdisjoint(node.products()):
            needed.update(node.operands())
            members.insert(0, node)
    has_layers = any(node.op.plain_kernel in _LAYERS for node in members)
    if not has_layers and sum(node.op.plain_kernel not in _IDLE for node in members) < 2:
        return
    inputs = list(dict.fromkeys(each for node in members for each in node.operands() if each not in made))
    least = _LEAST_WITH_LAYERS if has_layers else _LEAST_WITHOUT
    data = {each for node in members for each in _data(node)}
    sizes = [_size(each) for each in inputs if each not in data]
    if min(sizes, default=0) >= 0 and sum(sizes) < least:
        return
    viewed = set(wanted)
    for node in reversed(members):
        if not viewed.isdisjoint(node.products()):
            viewed.update(node.viewed())
    stretch = Stretch({node: writers[node] for node in members}, inputs, list(wanted), truths, data, least)
    call = make(native_stretch, run[-1], inputs, results=[list(wanted)], stretch=stretch).adopt()
    call.views = [each for each in inputs if each in viewed]
    for node in staying:
        node.order = call.order + 0.5


def form_stretches(graph: Graph) -> None:
    nodes = graph.schedule()
    declared = (each for node in nodes for each in node.operands() if each.spec and not each.is_constant)
    truths = {each for each in declared if each.spec and each.spec.dtype is dtypes.bool_}
    truths = {each for each in truths if each.spec and each.spec.kind is dtypes.Kind.LOD_TENSOR}
    writers: dict[Node, Writer] = {}
    runs: list[list[Node]] = [[]]
    pending: set[Value] = set()  # What the latest run makes. A node that reads none of it can go first.
    for position, node in enumerate(nodes):
        node.order = position
        if node.op.plain_kernel is dropout.gradient_rule:
            graph.uses.subtract(node.keeps)
            node.keeps = []
        writer, follows = _writer(graph, node, truths), not pending.isdisjoint(node.operands())
        if writer is not None and (follows or node.op.plain_kernel not in _IDLE or node.op is full_like):
            writers[node] = writer
            runs[-1].append(node)
            pending.update(node.products())
        elif follows or node.written or node.op.effects or node.op.body_attribute:  # Draws keep their order.
            runs.append([])
            pending = set()
    for run in filter(None, runs):
        _replace(graph, run, writers, truths)
    graph.schedule()
