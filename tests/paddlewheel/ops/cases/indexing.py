import numpy as np
from op_cases import case, flags, floats, ints, lod, longs, real

X, CUBE, ONES = real(3, 4), real(2, 3, 4), np.ones((3, 2), "float32")
REPEATS = longs([3, 3, 1, 3])
RETURNS = {"return_inverse": True, "return_counts": True, "idle": "return_index return_inverse return_counts"}

case("unique", REPEATS, **RETURNS, return_index=True, want=([3, 1], [0, 0, 1, 0], [3, 1], [0, 2]))
case("unique", longs([[2, 1, 2], [0, 5, 0]]), axis=[1], dtype="int32", is_sorted=True, **RETURNS, return_index=True,
     want=([[1, 2], [5, 0]], [1, 0, 1], [1, 2], [1, 0]))
case("unique_in_order", REPEATS, dtype="int64", want=([3, 1], [0, 0, 1, 0], [3, 1]))
case("unique_consecutive", REPEATS[None], axis=[1], dtype="int32", **RETURNS,
     want=([[3, 1, 3]], [0, 0, 1, 2], [2, 1, 1]))

case("gather index_select", X, longs([2, 0, 2]), axis=1, want=lambda x, index: x[:, index])
case("gather_nd", CUBE, longs([[1, 2], [0, 0]]), want=lambda x, _: x[[1, 0], [2, 0]])
case("scatter", ONES, longs([2, 0]), floats([[2, 3], [4, 5]]), want=[[4, 5], [1, 1], [2, 3]])
case("scatter", ONES, longs([2, 2]), floats([[2, 3], [4, 5]]), overwrite=False, want=[[1, 1], [1, 1], [6, 8]])
case("scatter_nd_add", ONES, longs([[2, 1], [0, 0], [2, 1]]), floats([1, 2, 3]), want=[[3, 1], [1, 1], [1, 5]])
case("index_add", ONES[:1], longs([1, 1]), floats([[2, 3]]), axis=1, want=[[1, 6]])
case("index_put", ONES, [longs([2, 2]), longs([1, 1])], floats([2, 3]), accumulate=True, want=[[1, 1], [1, 1], [1, 6]])
case("take_along_axis", X, longs([[3], [0], [1]]), axis=1, want=lambda x, index: np.take_along_axis(x, index, 1))
case("put_along_axis", ONES[:1], longs([[1]]), floats([[5]]), axis=1, want=[[1, 5]])
case("put_along_axis", ONES[:1], longs([[1, 1]]), floats([[2, 3]]), axis=1, reduce="add", include_self=False,
     want=[[1, 5]])
case("shard_index", longs([[1], [6]]), index_num=10, nshards=2, shard_id=1, ignore_value=-7, want=[[-7], [1]])
case("fill_diagonal", np.ones((4, 2), "float32"), value=5.0, offset=1, wrap=True, want=[[1, 5], [1, 1], [1, 1], [1, 5]])
case("fill_diagonal_tensor", ONES, floats([2, 3]), offset=1, dim1=1, dim2=0, want=[[1, 1], [2, 1], [1, 3]])
case("masked_scatter", floats([1, 2, 3]), np.array([True, False, True]), floats([7, 8, 9]), want=[7, 2, 8])

for name in ("argmax", "argmin"):
    formula = getattr(np, name)
    case(name, X, axis=0, keepdims=True, dtype="int32", want=lambda x, formula=formula: formula(x, 0, keepdims=True))
    case(name, X, flatten=True, want=formula)
case("argsort", X, axis=0, descending=True, want=lambda x: (-np.sort(-x, 0), np.argsort(-x, 0)))
case("topk", X, k=2, axis=0, largest=False, sorted=False, idle="sorted",
     want=lambda x: (np.sort(x, 0)[:2], np.argsort(x, 0)[:2]))
case("legacy_topk", X, k=2, want=lambda x: (-np.sort(-x)[:, :2], np.argsort(-x)[:, :2]))
case("kthvalue", X, k=2, axis=0, keepdim=True, want=lambda x: (np.sort(x, 0)[1:2], np.argsort(x, 0)[1:2]))
case("mode", floats([[3], [3], [1]]), axis=0, keepdim=True, want=([[3]], [[1]]))
case("where", flags(3, 4), X, X, want=np.where)
case("broadcast_where", flags(3, 1), X, real(4), want=np.where)
case("nonzero", flags(3, 4), want=np.argwhere)
case("masked_select", X, flags(3, 4), want=lambda x, mask: x[mask])
case("index_sample", X, longs([[3], [0], [1]]), want=lambda x, index: np.take_along_axis(x, index, 1))
case("take", X, longs([13, -1]), mode="wrap", want=lambda x, index: x.take(index, mode="wrap"))
case("multiplex", [X, X], ints([[1], [0], [1]]), want=lambda x, _: np.stack(x)[[1, 0, 1], [0, 1, 2]])
case("searchsorted", floats([1, 2, 2, 4]), floats([2, 3]), out_int32=True, right=True, want=[3, 3])
case("isin", REPEATS, longs([1, 7]), invert=True, want=[True, True, False, True])
case("top_p_sampling", floats([[0.2, 0.7, 0.1]]), floats([0.5]), want=([[0.7]], [[1]]))
case("top_p_sampling", floats([[0.4, 0.3, 0.2, 0.1]] * 9), floats([0.6] * 9), seed=3,
     holds=lambda out: out.min() > 0.25)

case("slice", CUBE, axes=[0, 2], starts=[1, -3], ends=[2, 99], decrease_axis=[0], infer_flags=[1, 1],
     idle="infer_flags",
     want=lambda x: x[1, :, -3:])
case("strided_slice", CUBE, axes=[0, 2], starts=[1, 3], ends=[2, -99], strides=[1, -2], decrease_axis=[0],
     infer_flags=[1, 1], idle="infer_flags", want=lambda x: x[1, :, ::-2])
case("strided_slice", X, axes=[1], starts=[3], ends=[0], strides=[-2], want=lambda x: x[:, 3:0:-2])
case("set_value", ONES, floats([2, 3]), axes=[0, 1], starts=[0, 1], ends=[3, 2], steps=[2, 1], decrease_axes=[1],
     want=[[1, 2], [1, 1], [1, 3]])
case("set_value", longs([1, 1, 1]), axes=[0], starts=[1], ends=[3], steps=[1], none_axes=[1], values=[2, 3],
     shape=[2, 1], dtype="int64", idle="dtype", want=[1, 2, 3])
case("crop crop_like", X, shape=[2, 2], offsets=[1, 1], want=lambda x: x[1:, 1:3])
case("crop crop_like", X, offsets=[1, 1], want=lambda x: x[1:, 1:])

case("filter_by_instag", lod(X, [1, 2]), lod(longs([[1], [2]]), [1, 1]), longs([2]), is_lod=True,
     want=lambda x, *_: x[1:])
case("filter_by_instag", ONES, longs([[1], [2], [1]]), longs([5]), is_lod=False, out_val_if_empty=7, want=[[7, 7]])
case("hash_rows", ints([[1, 2]]), mod_by=7, num_hash=2, holds=lambda out: out.shape == (1, 2, 1) and out.max() < 7)
case("merge_selected_rows get_tensor_from_selected_rows", X, want=np.copy)
case("tdm_sampler", ints([[1]]), ints([[1, 3], [2, 4]]), ints([[1], [2], [3], [4]]), neg_samples_num_list=[1, 1],
     layer_offset_lod=[0, 2, 4], output_positive=False, dtype="int64", want=([[1, 3]], [[0, 0]]))
case("tdm_sampler", ints([[0]]), ints([[1]]), ints(range(1, 9))[:, None], neg_samples_num_list=[4],
     layer_offset_lod=[0, 8], seed=3)
TREE = ints([[0, 0, 0, 0, 0], [0, 0, 0, 2, 3], [7, 1, 1, 0, 0], [0, 1, 1, 0, 0]])
case("tree_children", ints([[1]]), TREE, child_nums=2, dtype="int64", want=([[[2, 3]]], [[[1, 0]]]))
