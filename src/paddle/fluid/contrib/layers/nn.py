"""Layers for recommendation and for trees."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import paddle
from paddle._core.checks import FLOATS, INDEX_TYPE, INDICES, INT, NUMBERS, TENSOR, list_of, one_of
from paddle._core.fluid_calls import layer
from paddle._core.initializer import Constant
from paddle._core.parameters import new_parameter
from paddle.base.layer_helper import LayerHelper, layer_scope
from paddle.fluid import layers
from paddle.static.nn import common
from paddle.static.nn.windows import convert_to_list
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.core.nests import as_list
from paddlewheel.dispatch.op_types import activated, call
from paddlewheel.ops.creation import random
from paddlewheel.ops.indexing import sparse_rows
from paddlewheel.ops.nn import embedding, features as features_ops
from paddlewheel.ops.sequence import text_matching
from paddlewheel.ops.shape import joining
from paddlewheel.values.nested import offsets_of
from paddlewheel.values.tensor import Tensor

__all__ = [
    "batch_fc", "correlation",
    "fused_elemwise_activation", "fused_embedding_seq_pool", "index_sample", "match_matrix_tensor", "multiclass_nms2",
    "partial_concat", "partial_sum", "rank_attention", "sequence_topk_avg_pooling", "shuffle_batch", "tdm_child",
    "tdm_sampler", "tree_conv", "var_conv_2d",
]  # fmt: skip

index_sample, multiclass_nms2 = layers.index_sample, layers.multiclass_nms2


@layer(x=FLOATS, y=FLOATS)
def fused_elemwise_activation(
    x: Tensor,
    y: Tensor,
    functor_list: str | Sequence[str],
    axis: int = -1,
    scale: float = 0.0,
    save_intermediate_out: bool = True,
) -> Tensor:
    """`unary(binary(x, y))` or `binary(x, unary(y))`, with the two ops named outermost first."""
    names = functor_list.split(",") if isinstance(functor_list, str) else list(functor_list)
    if sorted(name.startswith("elementwise_") for name in names) != [False, True]:
        raise InvalidArgument(f"`functor_list` must name one elementwise op and one activation, but it is {names}.")
    binary, unary = sorted(names, key=lambda name: not name.startswith("elementwise_"))
    act = {"type": unary, "scale": scale} if unary == "scale" else unary
    combined = call(binary, {"X": x, "Y": activated(y, act) if names[0] == binary else y}, {"axis": axis})["Out"]
    return combined if names[0] == binary else activated(combined, act)


@layer(input=INDICES)
def fused_embedding_seq_pool(
    input: Tensor,
    size: Sequence[int],
    is_sparse: bool = False,
    padding_idx: int | None = None,
    combiner: str = "sum",
    param_attr: Any = None,
    dtype: DTypeLike = "float32",
) -> Tensor:
    """The sum of the embeddings of each sequence of ids."""
    one_of(combiner, ("sum",), "combiner")
    with layer_scope("fused_embedding_seq_pool") as prefix:
        table = new_parameter(prefix, param_attr, size, dtype)
        return layers.sequence_pool(common.look_up(embedding.lookup_table, input, table, padding_idx, is_sparse), "sum")


@layer(input=NUMBERS | list_of(NUMBERS), start_index=INT, length=INT)
def partial_concat(input: Sequence[Tensor], start_index: int = 0, length: int = -1) -> Tensor:
    """Join the same columns of several matrices."""
    return joining.partial_concat(as_list(input), start_index=start_index, length=length)


@layer(input=list_of(NUMBERS), start_index=INT, length=INT)
def partial_sum(input: Sequence[Tensor], start_index: int = 0, length: int = -1) -> Tensor:
    """Add the same columns of several matrices."""
    return joining.partial_sum(as_list(input), start_index=start_index, length=length)


@layer(x=NUMBERS, seed=INT)
def shuffle_batch(x: Tensor, seed: int | None = None) -> Tensor:
    """Shuffle the rows, which are all axes but the last."""
    return random.shuffle_batch(x, seed=seed or 0)


@layer(nodes_vector=FLOATS, edge_set=NUMBERS)
def tree_conv(
    nodes_vector: Tensor,
    edge_set: Tensor,
    output_size: int,
    num_filters: int = 1,
    max_depth: int = 2,
    act: str | None = "tanh",
    param_attr: Any = None,
    bias_attr: Any = None,
    name: str | None = None,
) -> Tensor:
    """A convolution over the nodes of trees, whose edges go from parent to child and count from 1."""
    helper = LayerHelper("tree_conv", name=name, act=act, bias_attr=bias_attr)
    shape = [nodes_vector.shape[2], 3, output_size, num_filters]
    weight = helper.create_parameter(param_attr, shape, nodes_vector.dtype)
    out = features_ops.tree_conv(nodes_vector, edge_set, weight, max_depth=max_depth, name=helper.name)
    return helper.append_activation(helper.append_bias_op(out))


@layer(x=FLOATS, y=FLOATS)
def match_matrix_tensor(
    x: Tensor,
    y: Tensor,
    channel_num: int,
    act: str | None = None,
    param_attr: Any = None,
    dtype: DTypeLike = "float32",
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """For each pair of sequences and each channel, `x · W · y` of every two rows, as one column. Also `x · W`."""
    with layer_scope("match_matrix_tensor", name) as prefix:
        weight = new_parameter(prefix, param_attr, [x.shape[-1], channel_num, y.shape[-1]], dtype)
        out, projected = text_matching.match_matrix_tensor(x, y, weight, dim_t=channel_num)
        return activated(out, act), projected


@layer(input=FLOATS, row=TENSOR, col=TENSOR)
def var_conv_2d(
    input: Tensor,
    row: Tensor,
    col: Tensor,
    input_channel: int,
    output_channel: int,
    filter_size: int | Sequence[int],
    stride: int | Sequence[int] = 1,
    param_attr: Any = None,
    act: str | None = None,
    dtype: DTypeLike = "float32",
    name: str | None = None,
) -> Tensor:
    """Convolve flattened images whose heights and widths are the lengths of the sequences in `row` and `col`."""
    height, width = convert_to_list(filter_size, 2, "filter_size")
    down, across = convert_to_list(stride, 2, "stride")
    with layer_scope("var_conv_2d", name) as prefix:
        weight = new_parameter(prefix, param_attr, [output_channel, input_channel * height * width], dtype)
        window = {"kernel_h": height, "kernel_w": width, "stride_h": down, "stride_w": across}
        channels = {"input_channel": input_channel, "output_channel": output_channel}
        return activated(text_matching.var_conv_2d(input, row, col, weight, **channels, **window), act)


@layer(input=FLOATS, row=TENSOR, col=TENSOR, topks=list_of(INT), channel_num=INT)
def sequence_topk_avg_pooling(
    input: Tensor, row: Tensor, col: Tensor, topks: Sequence[int], channel_num: int
) -> Tensor:
    """The means of the `k` largest values in each row and channel of images such as `var_conv_2d` takes."""
    if not topks or min(topks) < 1:
        raise InvalidArgument(f"`topks` must hold positive integers, but it is {list(topks)}.")
    return text_matching.sequence_topk_avg_pooling(input, row, col, topks=topks, channel_num=channel_num)


@layer(input=FLOATS, rank_offset=INDICES)
def rank_attention(
    input: Tensor,
    rank_offset: Tensor,
    rank_param_shape: Sequence[int],
    rank_param_attr: Any,
    max_rank: int = 3,
    max_size: int = 0,
) -> Tensor:
    """Sum the rows that were shown together, each through a matrix for the two ranks. `max_size` is a hint.

    A row of `rank_offset` holds its own rank, from 1, and then the rank and the row number of each of the others.
    """
    width = input.shape[1]
    if rank_param_shape[0] != width * max_rank**2:
        raise InvalidArgument(f"The parameter needs {width * max_rank**2} rows, but its shape is {rank_param_shape}.")
    with layer_scope("rank_attention") as prefix:
        weight = new_parameter(prefix, rank_param_attr, rank_param_shape, input.dtype)
        own, others, rows = rank_offset[:, :1] - 1, rank_offset[:, 1::2] - 1, rank_offset[:, 2::2]
        shown = paddle.logical_and(own >= 0, others >= 0).astype(rank_offset.dtype)
        features = paddle.gather_nd(input, (rows * shown).unsqueeze(2)) * shown.unsqueeze(2).astype(input.dtype)
        blocks = weight.reshape([max_rank**2, width, -1])
        matrices = paddle.gather_nd(blocks, ((own * max_rank + others) * shown).unsqueeze(2))
        return (features.unsqueeze(3) * matrices).sum([1, 2])


@layer(input=FLOATS)
def batch_fc(
    input: Tensor,
    param_size: Sequence[int],
    param_attr: Any,
    bias_size: Sequence[int],
    bias_attr: Any,
    act: str | None = None,
) -> Tensor:
    """A fully connected layer of its own for each matrix of a stack."""
    with layer_scope("batch_fc") as prefix:
        weight = new_parameter(prefix, param_attr, param_size, input.dtype)
        bias = new_parameter(prefix, bias_attr, bias_size, input.dtype)
        return activated(paddle.bmm(input, weight) + bias.unsqueeze(1), act)


@layer(x=FLOATS, y=FLOATS)
def correlation(
    x: Tensor,
    y: Tensor,
    pad_size: int,
    kernel_size: int,
    max_displacement: int,
    stride1: int,
    stride2: int,
    corr_type_multiply: int = 1,
) -> Tensor:
    """FlowNet's cost volume: for each shift of `y`, the mean product of patches of the two images."""
    one_of(corr_type_multiply, (1,), "corr_type_multiply")
    x, y = (layers.pad2d(each, [pad_size] * 4) for each in (x, y))
    sizes = [size - 2 * max_displacement for size in x.shape[2:]]
    reach = max_displacement // stride2 * stride2

    def shifted(images: Tensor, *moves: int) -> Tensor:
        starts = [max_displacement + move for move in moves]
        return layers.slice(images, [2, 3], starts, [start + size for start, size in zip(starts, sizes, strict=True)])

    centre, shifts = shifted(x, 0, 0), itertools.product(range(-reach, reach + 1, stride2), repeat=2)
    volume = layers.stack([layers.reduce_mean(centre * shifted(y, *moves), 1) for moves in shifts], 1)
    return layers.pool2d(volume, kernel_size, "avg", stride1)


def _table(prefix: str, attr: Any, shape: Sequence[int], dtype: DTypeLike) -> Tensor:
    table = new_parameter(prefix, attr, shape, dtype, default_initializer=Constant(0))
    table.stop_gradient = True
    return table


@layer(x=INDICES, dtype=INDEX_TYPE)
def tdm_child(
    x: Tensor, node_nums: int, child_nums: int, param_attr: Any = None, dtype: DTypeLike = "int32"
) -> tuple[Tensor, Tensor]:
    """The children of each node, and whether each is a leaf.

    A row of the parameter holds a node's item (0 unless it is a leaf), layer, parent and children. Node 0 is padding.
    """
    with layer_scope("tdm_child") as prefix:
        tree, nodes = _table(prefix, param_attr, [node_nums, 3 + child_nums], dtype), x.unsqueeze(-1)
        children = paddle.gather_nd(tree[:, 3:], nodes) * (nodes != 0).astype(dtype)
        return children, (paddle.gather_nd(tree[:, 0], children.unsqueeze(-1)) != 0).astype(dtype)


@layer(x=INDICES, dtype=INDEX_TYPE, tree_dtype=INDEX_TYPE)
def tdm_sampler(
    x: Tensor,
    neg_samples_num_list: Sequence[int],
    layer_node_num_list: Sequence[int],
    leaf_node_num: int,
    tree_travel_attr: Any = None,
    tree_layer_attr: Any = None,
    output_positive: bool = True,
    output_list: bool = True,
    seed: int = 0,
    tree_dtype: DTypeLike = "int32",
    dtype: DTypeLike = "int32",
) -> tuple[Any, ...]:
    """For each leaf and layer, the node on its path and others drawn from that layer; their labels; and a mask."""
    counts, sizes = list(neg_samples_num_list), list(layer_node_num_list)
    if len(counts) != len(sizes) or any(count >= size for count, size in zip(counts, sizes, strict=True)):
        raise InvalidArgument(f"Each layer needs more nodes than samples, but they are {sizes} and {counts}.")
    with layer_scope("tdm_sampler") as prefix:
        paths = _table(prefix, tree_travel_attr, [leaf_node_num, len(sizes)], tree_dtype)
        nodes = _table(prefix, tree_layer_attr, [sum(sizes), 1], tree_dtype)
        found = sparse_rows.tdm_sampler(
            x,
            paths,
            nodes,
            neg_samples_num_list=counts,
            layer_offset_lod=offsets_of(sizes),
            output_positive=output_positive,
            seed=seed,
            dtype=dtype,
        )
    widths = [count + bool(output_positive) for count in counts]
    return tuple(layers.split(each.unsqueeze(2), widths, 1) for each in found) if output_list else found
