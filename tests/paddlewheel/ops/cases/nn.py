import numpy as np
from op_cases import below, between, case, floats, ints, longs, real, sigmoid, softmax, softplus, standardized, unit
from scipy import special

X, IMAGE, VOLUME, LAST = between(-4, 4, 3, 4), real(2, 4, 5, 6), real(1, 2, 4, 5, 4), real(2, 5, 6, 4)
NHWC, NDHWC = {"data_format": "NHWC"}, {"data_format": "NDHWC"}

case("relu", X, want=lambda x: x.clip(0))
case("tanh", X, want=np.tanh)
case("sigmoid", X, want=sigmoid)
case("gelu", X, want=lambda x: x * special.ndtr(x))
case("gelu", floats([-2.7, 1]), approximate=True,
     want=lambda x: x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))))
case("softmax", X, axis=0, want=lambda x: softmax(x, 0))
case("log_softmax", X, axis=0, want=lambda x: np.log(softmax(x, 0)))
case("celu", X, alpha=2.0, want=lambda x: np.where(x > 0, x, 2 * np.expm1(x / 2)))
case("elu", X, alpha=2.0, want=lambda x: np.where(x > 0, x, 2 * np.expm1(x)))
case("selu", X, scale=1.5, alpha=2.0, want=lambda x: 1.5 * np.where(x > 0, x, 2 * np.expm1(x)))
case("hardshrink", X, threshold=2.0, want=lambda x: x * (abs(x) > 2))
case("softshrink", X, threshold=2.0, want=lambda x: x - x.clip(-2, 2))
case("tanh_shrink", X, want=lambda x: x - np.tanh(x))
case("hardsigmoid", X, slope=0.3, offset=0.4, want=lambda x: (0.3 * x + 0.4).clip(0, 1))
case("hardswish", X, want=lambda x: x * (x + 3).clip(0, 6) / 6)
case("hardswish", X, threshold=4.0, scale=5.0, offset=2.0, want=lambda x: x * (x + 2).clip(0, 4) / 5)
case("hardtanh", X, t_min=-1.0, t_max=2.0, want=lambda x: x.clip(-1, 2))
case("relu6", X, threshold=2.0, want=lambda x: x.clip(0, 2))
case("relu6", floats([-1, 3, 7]), want=[0, 3, 6])
case("leaky_relu", X, negative_slope=0.3, want=lambda x: np.maximum(x, 0.3 * x))
case("thresholded_relu", X, threshold=2.0, value=-1.0, want=lambda x: np.where(x > 2, x, -1))
case("logsigmoid", X, want=lambda x: -softplus(-x))
case("softplus", X, beta=0.5, threshold=1.0, want=lambda x: np.where(x > 2, x, 2 * softplus(x / 2)))
case("softsign", X, want=lambda x: x / (1 + abs(x)))
case("mish", X, threshold=1.0, want=lambda x: x * np.tanh(np.where(x > 1, x, softplus(x))))
case("silu swish", X, want=lambda x: x * sigmoid(x))
case("swish", X, beta=2.0, want=lambda x: x * sigmoid(2 * x))
case("prelu", LAST, unit(4), mode="channel", **NHWC, want=lambda x, slope: np.maximum(x, slope * x))
case("prelu", X, unit(1, 4), mode="element", want=lambda x, slope: np.maximum(x, slope * x))
case("rrelu", X, lower=0.2, upper=0.6, is_test=True, want=lambda x: np.maximum(x, 0.4 * x))
case("maxout", LAST, groups=2, axis=3, want=lambda x: np.maximum(x[..., ::2], x[..., 1::2]))
case("gumbel_softmax", X, temperature=0.5, hard=True, axis=0, holds=lambda out: np.allclose(out.max(0), 1))
case("soft_relu", X, threshold=2.0, want=lambda x: softplus(x.clip(-2, 2)))
HEADS = real(1, 2, 3, 4)
case("attention", HEADS, HEADS, HEADS, real(3, 3), scale=0.3, want=lambda q, k, v, m: softmax(0.3 * q @ k.mT + m) @ v)


def batch_trained(x, scale, bias, mean, variance):
    pixels = (0, 1, 2)
    return standardized(x, pixels, 0.1) * scale + bias, (mean + x.mean(pixels)) / 2, (variance + x.var(pixels)) / 2


def batch_tested(x, scale, bias, mean, variance):
    return (x - mean) / np.sqrt(variance + 0.1) * scale + bias, mean, variance


STATE, BATCH = [real(4), real(4), real(4), unit(4)], {"momentum": 0.5, "epsilon": 0.1, "data_layout": "NHWC"}
NORMS = "batch_norm activated_batch_norm"
case(NORMS, LAST, *STATE, **BATCH, want=batch_trained)
case(NORMS, LAST, *STATE, **BATCH, is_test=True, trainable_statistics=True, want=batch_trained)
case(NORMS, LAST, *STATE, **BATCH, use_global_stats=True, want=batch_tested)
case(f"{NORMS} batch_norm_over_ranks", LAST, *STATE, **BATCH, is_test=True, want=batch_tested)
case("activated_batch_norm", X, *STATE, epsilon=0.1, is_test=True, activation="leaky_relu", alpha=-1.0,
     want=lambda *given: abs(batch_tested(*given)[0]))
for flags, normed in [({}, batch_trained), ({"is_test": True, "trainable_statistics": True}, batch_trained),
                      ({"use_global_stats": True}, batch_tested), ({"is_test": True}, batch_tested)]:
    case("rectified_batch_norm", LAST, *STATE[:2], LAST, *STATE[2:], **BATCH, **flags, slope=0.25,
         want=lambda x, a, b, r, *state, f=normed: (np.maximum(y := f(x, a, b, *state)[0] + r, y / 4),
                                                    *f(x, a, b, *state)[1:]))
case("group_norm", LAST, real(4), real(4), groups=2, epsilon=0.1, data_layout="NHWC",
     want=lambda x, a, b: standardized(x.reshape(2, -1, 2, 2), (1, 3), 0.1).reshape(x.shape) * a + b)
case("instance_norm", real(2, 4, 3), real(4), real(4), epsilon=0.1,
     want=lambda x, a, b: standardized(x, 2, 0.1) * a[:, None] + b[:, None])
case("layer_norm", real(2, 3, 4), real(4), real(4), epsilon=0.1, begin_norm_axis=2,
     want=lambda x, a, b: standardized(x, 2, 0.1) * a + b)
case("rms_norm", X, real(4), epsilon=0.1, begin_norm_axis=1,
     want=lambda x, a: x / np.sqrt((x * x).mean(1, keepdims=True) + 0.1) * a)
case("spectral_norm", X, real(4), real(3), dim=1, power_iters=30, want=lambda w, *_: w / np.linalg.norm(w, 2))
case("spectral_norm", floats([[3]]), floats([1]), floats([1]), eps=1.0, want=[[1 / (0.75 * 2.25 / 3.25)]])
case("lrn", real(1, 2, 2, 3), n=1, k=1.0, alpha=0.5, beta=0.4, **NHWC,
     want=lambda x: (None, x / (1 + x * x / 2) ** 0.4))
case("lrn", LAST, n=3, alpha=0.5, **NHWC)
case("lrn", IMAGE, n=4, alpha=0.5)
case("l2_normalize", X, axis=0, epsilon=0.5, want=lambda x: x / np.sqrt((x * x).sum(0) + 0.5))
case("affine_channel", LAST, real(4), real(4), data_layout="NHWC", want=lambda x, a, b: x * a + b)
case("affine_channel", IMAGE, real(4), real(4), want=lambda x, a, b: (x.swapaxes(1, 3) * a + b).swapaxes(1, 3))
case("data_norm", floats([[0, 1, 2, 3]]), unit(4), real(4), unit(4), real(4), real(4), slot_dim=2,
     enable_scale_and_shift=True,
     want=lambda x, n, total, squares, a, b: ((x - total / n) * np.sqrt(n / squares) * a + b) * [0, 0, 1, 1])

SPACED = {"strides": [2, 1], "paddings": [1, 0, 2, 1], "dilations": [1, 2], "groups": 2}
SPACED_3D = {"strides": [2, 1, 1], "paddings": [1, 0, 1], "dilations": [1, 2, 1], "groups": 2}
SAME = {"padding_algorithm": "SAME"}
case("convolution conv2d", IMAGE, real(3, 4, 5, 6), want=lambda x, w: np.einsum("nchw,ochw->no", x, w)[..., None, None])
case("convolution conv2d", IMAGE, real(6, 2, 3, 2), real(6), **SPACED)
case("convolution conv2d", LAST, real(3, 4, 2, 3), strides=[2, 2], **SAME, **NHWC)
case("convolution", IMAGE, real(4, 2, 3, 2), **SPACED, transposed=True, output_padding=[1, 0], channels_last=True,
     idle="channels_last")
case("convolution", IMAGE, real(4, 2, 3, 3), strides=[2, 2], transposed=True, output_size=[12, 13])
case("conv3d", VOLUME, real(4, 1, 2, 2, 2), **SPACED_3D)
case("conv3d", VOLUME, real(3, 4, 2, 2, 2), **SAME, **NDHWC)
case("conv2d_transpose", real(1, 1, 2, 2), real(1, 1, 2, 2), strides=[2, 2], want=np.kron)
case("conv2d_transpose", IMAGE, real(4, 2, 3, 2), **SPACED, output_padding=[1, 0])
case("conv2d_transpose", IMAGE, real(4, 2, 3, 3), strides=[2, 2], output_size=[12, 13])
case("conv2d_transpose", LAST, real(4, 2, 3, 3), strides=[2, 2], **SAME, **NHWC)
case("conv3d_transpose", VOLUME, real(2, 1, 2, 2, 2), **SPACED_3D, output_padding=[1, 0, 0])
case("conv3d_transpose", VOLUME, real(2, 1, 2, 2, 2), strides=[2, 1, 1], output_size=[9, 6, 5])
case("conv3d_transpose", VOLUME, real(4, 1, 2, 2, 2), **SAME, **NDHWC)
TRANSPOSING = "output_padding output_size"
case("conv2d", IMAGE, real(3, 4, 5, 6), output_padding=[1, 1], output_size=[1, 1], idle=TRANSPOSING)
case("conv3d", VOLUME, real(3, 2, 4, 5, 4), output_padding=[1, 1, 1], output_size=[1, 1, 1], idle=TRANSPOSING)

case("dropout", X, p=0.25, is_test=True, want=lambda x: 0.75 * x)
case("dropout", np.ones(40, "float32"), p=0.75, mode="upscale_in_train", seed=3, fix_seed=True,
     holds=lambda out: set(out) == {0, 4})
case("dropout_seed", seed=3, want=[3])
IDS = longs([[2], [1], [2]])
case("embedding", IDS, X, padding_idx=1, scale_grad_by_freq=True, want=lambda ids, w: w[ids] * (ids != 1)[..., None])
case("embedding", IDS, X, is_sparse=True, idle="is_sparse", want=lambda ids, w: w[ids])
case("lookup_table", IDS, X, padding_idx=1, is_sparse=True, idle="is_sparse",
     want=lambda ids, w: w[ids[:, 0]] * (ids != 1))
case("embedding_renorm_", longs([1]), floats([[3, 4], [3, 4]]), max_norm=1.0, norm_type=2.0, want=[[3, 4], [0.6, 0.8]])
case("one_hot", longs([1, 0]), depth=3, want=[[0, 1, 0], [1, 0, 0]])
case("one_hot", longs([1, 5, -1]), depth=2, dtype="int32", allow_out_of_range=True, want=[[0, 1], [0, 0], [0, 0]])
case("one_hot_column", IDS, depth=2, dtype="int32", allow_out_of_range=True, want=[[0, 0], [0, 1], [0, 0]])
PACKED = floats([[1, 257, np.arange(4, dtype="uint8").view("float32")[0]]] * 3)
case("quantized_lookup", PACKED, IDS[:2], padding_idx=1, want=[[1, 2, 3, 4], [0, 0, 0, 0]])

case("cos_sim", floats([[3, 4]]), floats([[0, 2]]), want=([[0.8]], [[5]], [[2]]))
case("cvm", floats([[1, 3, 7]]), unit(1, 2), want=[[np.log(2), np.log(2), 7]])
case("cvm", X, unit(3, 2), use_cvm=False, want=lambda x, _: x[:, 2:])
case("add_position_encoding", real(1, 1, 4), alpha=2.0, beta=3.0, want=lambda x: 2 * x + [0, 0, 3, 3])
case("fsp", IMAGE, real(2, 3, 5, 6), want=lambda x, y: np.einsum("nahw,nbhw->nab", x, y) / 30)
case("similarity_focus", floats([[[[1, 4], [2, 3]]]]), axis=1, indexes=[0], want=[[[[0, 1], [1, 0]]]])
case("tree_conv", real(1, 4, 2), ints([[[1, 2], [1, 3], [2, 4]]]), real(2, 3, 2, 2), max_depth=3)
case("circular_correlation", X, real(3, 3), want=lambda x, y: sum(np.roll(x, 1 - k, 1) * y[:, [k]] for k in range(3)))

NODES, EDGES = floats([[1], [2], [4]]), (longs([0, 2, 1]), longs([1, 1, 0]))
case("segment_pool", NODES, longs([0, 0, 1]), pooltype="MEAN", want=[[1.5], [4]])
case("send_u_recv", NODES, *EDGES, reduce_op="MEAN", out_size=[2], want=[[2], [2.5]])
case("send_ue_recv", NODES, NODES, *EDGES, message_op="MUL", reduce_op="MAX", out_size=[2], want=[[8], [8]])
case("send_uv", NODES, NODES, *EDGES, message_op="MUL", want=[[2], [8], [2]])
case("reindex_graph", longs([7, 3]), longs([9, 3, 7]), ints([2, 1]), want=([2, 1, 0], [0, 0, 1], [7, 3, 9]))
case("sample_neighbors", longs([5, 5, 5, 6]), longs([0, 3, 4]), longs([0, 1]), sample_size=2, want=([5, 5, 6], [2, 1]))

for rank, x, last in ((2, IMAGE, NHWC), (3, VOLUME, NDHWC)):
    pools, indexed, axes = f"pool{rank}d", f"max_pool{rank}d_with_index", tuple(range(2, 2 + rank))
    window = {"ksize": [3] * rank, "strides": [2] * rank, "paddings": [1] * rank, "ceil_mode": True}
    case(indexed, x, **window)
    case(indexed, x, ksize=[2] * rank, adaptive=True)
    case(indexed, x, ksize=[1] * rank, global_pooling=True, want=lambda x, axes=axes: x.max(axes, keepdims=True))
    for kind, formula in (("max", np.max), ("avg", np.mean)):
        case(pools, x, pooling_type=kind, **window)
        case(pools, x, pooling_type=kind, ksize=[2] * rank, **SAME, **last)
        case(pools, x, pooling_type=kind, ksize=[2] * rank, adaptive=True)
        case(pools, x, pooling_type=kind, ksize=[2] * rank, global_pooling=True,
             want=lambda x, formula=formula, axes=axes: formula(x, axes, keepdims=True))
    case(pools, x, pooling_type="avg", **window, exclusive=False)
    case(pools, x, pooling_type="avg", **window, exclusive=False, whole_windows=True)
case("pool3d", real(1, 1, 4, 2, 4), pooling_type="avg", ksize=[2] * 3, strides=[2] * 3,
     want=lambda x: x.reshape(1, 1, 2, 2, 1, 2, 2, 2).mean((3, 5, 7)))
case("unpool", floats([[[[5]]]]), ints([[[[2]]]]), ksize=[2, 2], strides=[2, 2], paddings=[0, 0], output_size=[2, 3],
     want=[[[[0, 0, 5], [0, 0, 0]]]])
case("unpool3d", floats([[[[[5]]]]]), ints([[[[[2]]]]]), ksize=[1, 1, 2], strides=[1, 1, 2], paddings=[0, 0, 0],
     output_size=[1, 1, 3], want=[[[[[0, 0, 5]]]]])
case("fractional_max_pool", IMAGE, output_size=[2, 3], kernel_size=[2, 2], random_u=0.3)
case("pyramid_pool", real(1, 1, 2, 2), pyramid_height=2, pooling_type="avg", want=lambda x: [[x.mean(), *x.ravel()]])

for method, rank in (("nearest", 2), ("nearest", 3), ("linear", 1), ("bilinear", 2), ("trilinear", 3), ("bicubic", 2)):
    both, x, sizes = f"{method}_interp {method}_interp_v1", real(1, 2, *[3, 4, 5][-rank:]), [5, 7, 3][-rank:]
    case(both, x, out_d=5, out_h=7, out_w=3, idle=" ".join(["out_d", "out_h"][: 3 - rank]))
    case(both, x, size=sizes, align_corners=False, align_mode=0, data_layout="NHWC",
         idle="" if "linear" in method else "align_mode")
    case(both, x, scale=[1.7], align_corners=False)
    case(both, x, size=sizes, align_corners=False, align_mode=0, antialias=True,
         only=None if method.startswith("bi") else "refused")
case("linear_interp", floats([[[0, 3]]]), size=[4], want=[[[0, 1, 2, 3]]])

case("accuracy", unit(3, 2), longs([[2, 0], [0, 2], [1, 2]]), IDS, want=(2 / 3, 2, 3))
COUNTS = np.zeros((1, 8), "int64")
case("auc", floats([[0.9], [0.6], [0.3]]), longs([[1], [0], [1]]), COUNTS, COUNTS, num_thresholds=7, slide_steps=0,
     want=0.5)
case("auc", unit(3, 2), below(2, 3, 1), COUNTS, COUNTS, curve="PR", idle="curve", num_thresholds=7, slide_steps=0)
case("mean_iou", longs([0, 1, 1]), longs([0, 1, 0]), num_classes=2, want=([0.5], [1, 1], [1, 1]))
case("precision_recall", ints([[0], [1], [1]]), ints([[0], [1], [0]]), class_number=2,
     want=(None, None, [[1, 0, 1, 1], [1, 1, 1, 0]]))

case("pad", X, paddings=[1, 0, 0, 2], pad_value=5.0, want=lambda x: np.pad(x, [(1, 0), (0, 2)], constant_values=5))
case("pad_constant_like", X, real(2, 2), pad_value=5.0,
     want=lambda _, y: np.pad(y, [(0, 1), (0, 2)], constant_values=5))
case("pad3d", VOLUME, paddings=[1, 0, 0, 2, 1, 1], value=5.0,
     want=lambda x: np.pad(x, [(0, 0), (0, 0), (1, 1), (0, 2), (1, 0)], constant_values=5))
for mode, numpy_mode in (("reflect", "reflect"), ("replicate", "edge"), ("circular", "wrap")):
    case("pad3d", VOLUME, paddings=[1, 0, 0, 2, 1, 1], mode=mode, **NDHWC,
         want=lambda x, mode=numpy_mode: np.pad(x, [(0, 0), (1, 1), (0, 2), (1, 0), (0, 0)], mode))
case("pad2d", IMAGE, paddings=[1, 0, 0, 2], pad_value=5.0,
     want=lambda x: np.pad(x, [(0, 0), (0, 0), (1, 0), (0, 2)], constant_values=5))
case("pad2d", LAST, paddings=[1, 0, 0, 2], mode="edge", **NHWC,
     want=lambda x: np.pad(x, [(0, 0), (1, 0), (0, 2), (0, 0)], "edge"))

case("pixel_shuffle", real(1, 1, 1, 8), upscale_factor=2, **NHWC,
     want=lambda x: x.reshape(1, 2, 2, 2).transpose(0, 2, 3, 1))
case("pixel_shuffle", real(1, 8, 1, 1), upscale_factor=2, want=lambda x: x.reshape(1, 2, 2, 2))
case("pixel_unshuffle", real(1, 2, 2, 2), downscale_factor=2, **NHWC,
     want=lambda x: x.transpose(0, 3, 1, 2).reshape(1, 1, 1, 8))
case("channel_shuffle", LAST, groups=2, **NHWC, want=lambda x: x[..., [0, 2, 1, 3]])
case("shuffle_channel", IMAGE, group=2, want=lambda x: x[:, [0, 2, 1, 3]])
case("temporal_shift", floats([[[[1, 2]]], [[[3, 4]]]]), seg_num=2, shift_ratio=0.5, **NHWC,
     want=[[[[0, 4]]], [[[1, 0]]]])
case("space_to_depth", real(1, 9, 3, 3), blocksize=3)
PATCHES = {"kernel_sizes": [2, 2], "strides": [2, 1], "paddings": [1, 0, 0, 1], "dilations": [1, 2]}
case("unfold", IMAGE, **PATCHES)
case("fold", real(1, 4, 15), output_sizes=[5, 6], **PATCHES)
case("grid_sample", IMAGE, real(2, 2, 3, 2), mode="nearest", padding_mode="border", align_corners=False)
case("grid_sample", floats([[[[0, 4]]]]), floats([[[[0.5, 0]]]]), want=[[[[3]]]])
case("affine_grid", floats([[[2, 0, 1], [0, 1, 3]]]), output_shape=[1, 1, 1, 2], align_corners=False,
     want=[[[[0, 3], [2, 3]]]])

# With 3 bits and a peak of 3 the step is 1. A `round_type` of 0 sends halves to the even neighbour.
Q, EVEN, BITS, THREE = floats([[0.5, 2.5], [3, -3]]), [[0, 2], [3, -3]], {"bit_length": 3, "round_type": 0}, floats([3])
case("fake_quantize_abs_max fake_quantize_dequantize_abs_max", Q, **BITS, want=(EVEN, [3]))
case("fake_channel_wise_quantize_abs_max fake_channel_wise_quantize_dequantize_abs_max", Q, **BITS, quant_axis=1,
     want=(EVEN, [3, 3]))
AVERAGED = "fake_quantize_moving_average_abs_max fake_quantize_dequantize_moving_average_abs_max"
case(AVERAGED, Q, floats([1]), floats([2]), floats([6]), moving_rate=0.5, **BITS, want=(EVEN, [3], [2], [6]))
case(AVERAGED, 2 * Q, THREE, THREE, THREE, is_test=True, **BITS, want=[[1, 3], [3, -4]])
case("fake_quantize_range_abs_max", 2 * Q, THREE, longs([0]), THREE, is_test=True, **BITS, want=[[1, 3], [3, -4]])
case("fake_quantize_range_abs_max", Q, floats([9]), longs([3]), floats([1, 9]), window_size=2, **BITS, want=(EVEN, [3]))
case("moving_average_abs_max_scale", Q, floats([2]), floats([2]), moving_rate=0.5, want=(Q, [2]))
case("moving_average_abs_max_scale", Q, floats([2]), floats([2]), is_test=True, want=(Q, [1]))
case("fake_dequantize_max_abs dequantize_abs_max", Q, THREE, max_range=6.0, want=Q / 2)
case("fake_channel_wise_dequantize_max_abs", Q, [floats([3, 6])], quant_bits=[3], quant_axis=1, want=Q * [1, 2])
case("fake_channel_wise_dequantize_max_abs", Q[None], [floats([3, 6]), THREE], quant_bits=[3, 3], x_num_col_dims=2,
     want=Q[None] * [1, 2])
SCALED = Q, floats([3, 6]), floats([0, 0])
case("quantize_linear", *SCALED, quant_axis=1, bit_length=3, round_type=1, want=[[1, 1], [3, -2]])
case("dequantize_linear", *SCALED, quant_axis=1, bit_length=3, want=Q * [1, 2])
case("quantize_linear dequantize_linear", *SCALED, only_observer=True, want=Q)
case("dequantize_log", np.array([3, -127], "int8"), floats(range(128)), want=[3, -1])


def lstm_step(x, h, c, w, u, a, b):
    i, f, g, o = np.split(x @ w.T + h @ u.T + a + b, 4, 1)
    c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
    return sigmoid(o) * np.tanh(c), c


def gru_step(x, h, w, u, a, b):
    (xr, xz, xn), (hr, hz, hn) = np.split(x @ w.T + a, 3, 1), np.split(h @ u.T + b, 3, 1)
    return sigmoid(xz + hz) * h + sigmoid(-xz - hz) * np.tanh(xn + sigmoid(xr + hr) * hn)


case("lstm_cell", X, real(3, 2), real(3, 2), real(8, 4), real(8, 2), real(8), real(8), want=lstm_step)
case("gru_cell", X, real(3, 2), real(6, 4), real(6, 2), real(6), real(6), want=gru_step)
for mode, rows in (("LSTM", 8), ("GRU", 6), ("RNN_TANH", 2), ("RNN_RELU", 2)):
    case("rnn", real(3, 2, 4), [real(4, 2, 2)] * (1 + (mode == "LSTM")),
         [real(rows, 4), real(rows, 2)] * 4 + [real(rows)] * 8,
         longs([3, 2]), mode=mode, input_size=4, hidden_size=2, num_layers=2, is_bidirec=True, dropout_prob=0.5,
         is_test=True)
case("rnn", real(3, 2, 2), [real(2, 2, 2)], [real(2, 2)] * 4 + [real(2)] * 4, mode="RNN_TANH", input_size=2,
     hidden_size=2,
     num_layers=2, dropout_prob=0.5)
