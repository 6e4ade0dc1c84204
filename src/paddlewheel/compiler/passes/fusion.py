"""Joining neighbouring ops into one kernel, gradients included."""

from __future__ import annotations

from paddlewheel.compiler.graph import Graph, Node, Value, make
from paddlewheel.compiler.rewriting import rewrite
from paddlewheel.ops.linalg.matmul import fc, legacy_matmul, matmul, mul
from paddlewheel.ops.loss.cross_entropy import cross_entropy, cross_entropy2, softmax_then_cross_entropy
from paddlewheel.ops.math import arithmetic
from paddlewheel.ops.math.arithmetic import add, add_relu, aligned_shapes
from paddlewheel.ops.nn import activation, conv, pool
from paddlewheel.ops.nn.attention import attention
from paddlewheel.ops.nn.dropout import dropout
from paddlewheel.ops.shape import layout
from paddlewheel.schema.spec import is_channels_last


def rank(value: Value | None) -> int | None:
    return None if value is None or value.spec is None else value.spec.ndim


def _alike(*values: Value) -> bool:
    return (
        all(value.spec is not None for value in values)
        and len({value.spec.dtype for value in values if value.spec}) == 1
    )


def _is_last_axis(axis: int, value: Value) -> bool:
    return axis == -1 or axis + 1 == rank(value)


@rewrite(mul, matmul, legacy_matmul)
def products_to_dense(graph: Graph, node: Node) -> None:
    """A product with a matrix is a dense layer, however it is spelled."""
    x, weight = node.args["x"], node.args["y"]
    if rank(weight) != 2 or (rank(x) or 0) < 2 or not _alike(x, weight):
        return
    if node.op is mul:
        plain, row_axes = node.attrs["y_num_col_dims"] == 1, node.attrs["x_num_col_dims"]
    else:
        plain, row_axes = not (node.attrs["transpose_x"] or node.attrs["transpose_y"]), -1
    if plain and node.attrs.get("alpha", 1) == node.attrs.get("head_number", 1) == 1:
        graph.replace([node], [make(fc, node, x, weight, results=node.results, row_axes=row_axes)])


@rewrite(conv.conv2d, conv.conv3d, conv.conv2d_transpose, conv.conv3d_transpose)
def unify_convolutions(graph: Graph, node: Node) -> None:
    transposed = node.op in (conv.conv2d_transpose, conv.conv3d_transpose)
    general = make(
        conv.convolution, node, *node.args.values(), results=node.results, transposed=transposed, **node.attrs
    )
    graph.replace([node], [general])


def _varies_only_along(bias: Value, out: Value, add_axis: int, axis: int) -> bool:
    """Whether adding `bias` gives each index of `axis` a value of its own, and broadcasts over the rest."""
    if bias.spec is None or out.spec is None or bias.spec.ndim > out.spec.ndim or not _alike(bias, out):
        return False
    shape = aligned_shapes(out.spec.shape, bias.spec.shape, add_axis)[1]
    shape = (1,) * (out.spec.ndim - len(shape)) + shape
    return shape[axis] == out.spec.shape[axis] == bias.spec.numel > 0


@rewrite(add)
def fuse_bias(graph: Graph, node: Node) -> None:
    """A dense layer or convolution adds its own bias."""
    out, bias = node.args["x"], node.args["y"]
    source = graph.sole_source(out, fc, conv.convolution)
    if source is None or source.args["bias"] is not None or source.attrs.get("activation"):
        return
    last = source.op is fc or is_channels_last(source.attrs["data_format"])
    if not _varies_only_along(bias, out, node.attrs["axis"], -1 if last else 1):
        return
    old, new = [source, node], []
    if rank(bias) != 1:
        reshaping = graph.sole_source(bias, layout.reshape)
        if reshaping is not None and rank(reshaping.args["x"]) == 1:
            old, bias = [source, reshaping, node], reshaping.args["x"]
        else:
            new.append(make(layout.reshape, node, bias, shape=(-1,)))
            bias = new[0].out
    x, weight, _ = source.args.values()
    graph.replace(old, [*new, make(source.op, node, x, weight, bias, results=node.results, **source.attrs)])


@rewrite(pool.pool2d)
def pool_before_relu(graph: Graph, node: Node) -> None:
    """Max pooling and relu commute, and there are far fewer elements after pooling."""
    relu = graph.sole_source(node.args["x"], activation.relu)
    if relu is not None and pool.is_plain_max(node.attrs):
        pooled = make(node.op, node, relu.args["x"], results=[Value(node.out.spec)], **node.attrs)
        graph.replace([relu, node], [pooled, make(activation.relu, node, pooled.out, results=node.results)])


@rewrite(activation.relu)
def fuse_elewise_add_act_pass(graph: Graph, node: Node) -> None:
    """A relu after an add works in the sum's memory. The pass has the name that Paddle's build strategy lists."""
    source = graph.sole_source(node.args["x"], add)
    if source is not None:
        graph.replace(
            [source, node], [make(add_relu, node, *source.args.values(), results=node.results, **source.attrs)]
        )


def _depends_on(value: Value, source: Node) -> bool:
    pending, seen = [value.producer], set()
    while pending:
        node = pending.pop()
        if node is not None and node not in seen and node.order >= source.order:
            seen.add(node)
            pending += node.dependencies()
    return source in seen


@rewrite(cross_entropy, cross_entropy2)
def fuse_softmax_with_cross_entropy(graph: Graph, node: Node) -> None:
    probabilities, label = node.args["x"], node.args["label"]
    softmax = probabilities.produced_by(activation.softmax)
    if softmax is None or softmax.replaced or not softmax.has_static_attrs() or node.attrs.get("soft_label"):
        return
    if _depends_on(label, softmax):  # As a pseudo-label does.
        return
    if _is_last_axis(softmax.attrs["axis"], probabilities) and rank(label) == rank(probabilities):
        results, ignored = [node.out, probabilities], node.attrs["ignore_index"]
        fused = make(
            softmax_then_cross_entropy, softmax, softmax.args["x"], label, results=results, ignore_index=ignored
        )
        graph.replace([softmax, node], [fused])


@rewrite(dropout)
def skip_idle_dropout(graph: Graph, node: Node) -> None:
    """A rate of 0 changes nothing, and would stand between the ops of attention."""
    if node.attrs["p"] or graph.uses[node.results[1]] or len(node.backward) > 1 or node.out is None:
        return
    for gradient in node.backward:
        gradient.settle()
        (seed, _), (grad, _) = gradient.args["seeds"], gradient.results[0]
        if gradient.backward or seed is None or seed.is_constant or grad is None:
            return
        grad.replacement = seed
    node.out.replacement = node.args["x"]


def _product(graph: Graph, value: Value) -> Node | None:
    node = graph.sole_source(value, matmul, legacy_matmul)
    return (
        node if node is not None and not node.attrs["transpose_x"] and node.attrs.get("head_number", 1) == 1 else None
    )


def _unscaled(graph: Graph, value: Value, nodes: list[Node]) -> tuple[Value, float]:
    scaling = graph.sole_source(value, arithmetic.scale)
    if scaling is None or scaling.attrs["bias"]:
        return value, 1.0
    nodes.append(scaling)
    return scaling.args["x"], scaling.attrs["scale"]


@rewrite(matmul, legacy_matmul)
def fuse_attention(graph: Graph, node: Node) -> None:
    """`softmax(q @ kᵀ + mask) @ v`, with a factor on the query or on the scores."""
    softmax, value = graph.sole_source(node.args["x"], activation.softmax), node.args["y"]
    plain = not (node.attrs["transpose_x"] or node.attrs["transpose_y"])
    plain = plain and node.attrs.get("alpha", 1) == node.attrs.get("head_number", 1) == 1
    if softmax is None or not plain or rank(value) != 4 or not _is_last_axis(softmax.attrs["axis"], softmax.out):
        return
    old, new, scores, mask = [node, softmax], [], softmax.args["x"], None
    masking = graph.sole_source(scores, add)
    if masking is not None and masking.attrs["axis"] == -1:
        old.append(masking)
        scores, mask = masking.args.values()
    scores, outer = _unscaled(graph, scores, old)
    product = _product(graph, scores)
    if product is None or not rank(product.args["x"]) == rank(product.args["y"]) == 4:
        return
    old.append(product)
    (query, inner), key = _unscaled(graph, product.args["x"], old), product.args["y"]
    if not _alike(query, key, value, *filter(None, [mask])):
        return
    factor = outer * inner * product.attrs.get("alpha", 1)
    if not all(2**-20 < each < 2**20 for each in (outer, inner, factor)):  # The kernel applies it at another point.
        return
    if not product.attrs["transpose_y"]:
        turned = Value(key.spec and key.spec.shaped(key.spec.shape[axis] for axis in (0, 1, 3, 2)))
        new.append(make(layout.transpose, node, key, results=[turned], perm=(0, 1, 3, 2)))
        key = new[0].out
    graph.replace(old[::-1], [*new, make(attention, node, query, key, value, mask, results=node.results, scale=factor)])
