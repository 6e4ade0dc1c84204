"""Operations that only saved or hand-built programs hold, against the layers they replace or a formula."""

import numpy as np
import pytest

import paddle
import paddle.fluid as fluid
from paddle.fluid import layers

LENGTHS = [2, 1, 3]


@pytest.fixture
def rng():
    return np.random.RandomState(0)


def operation(type_, outputs="Out", attrs=None, **inputs):
    block = fluid.default_main_program().global_block()
    outs = {slot: block.create_var(dtype="float64") for slot in outputs.split()}
    block.append_op(type=type_, inputs=inputs, outputs=outs, attrs=attrs)
    return list(outs.values()) if len(outs) > 1 else outs[outputs]


def normalized(x, scale, bias):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * scale + bias


@pytest.mark.parametrize("is_reverse", [False, True])
def test_fused_recurrences_equal_their_layers(graph, rng, is_reverse):
    ids, table = rng.randint(0, 5, (6, 1)), rng.randn(5, 3)
    x, attrs = graph.input(table[ids[:, 0]], LENGTHS), {"is_reverse": is_reverse}

    def both(layer, size, gates, biases):
        arrays = rng.randn(3, gates), rng.randn(2, gates), rng.randn(1, biases)
        slots = dict(zip(("WeightX", "WeightH", "Bias"), map(graph.input, arrays), strict=True))
        projected = layers.lod_reset(graph.input(table[ids[:, 0]] @ arrays[0]), x)
        weights = {"param_attr": graph.weights(arrays[1]), "bias_attr": graph.weights(arrays[2])}
        return arrays, slots, layer(projected, size, is_reverse=is_reverse, **weights)

    _, slots, gru = both(layers.dynamic_gru, 2, 6, 6)
    pairs = [(operation("fusion_gru", "Hidden", attrs, X=x, **slots), gru)]
    arrays, slots, lstm = both(lambda *args, **kwargs: layers.dynamic_lstm(*args, dtype="float64", **kwargs), 8, 8, 14)
    pairs += zip(operation("fusion_lstm", "Hidden Cell", attrs, X=x, **slots), lstm, strict=True)
    del slots["WeightX"]
    slots |= {"Ids": graph.input(ids, LENGTHS), "Embeddings": graph.input(table @ arrays[0] + arrays[2][:, :8])}
    pairs += zip(operation("fused_embedding_fc_lstm", "Hidden Cell", attrs, **slots), lstm, strict=True)
    for fused, plain in pairs:
        np.testing.assert_allclose(*graph(fused, plain), atol=1e-5)
        assert list(map(len, graph.sequences(fused))) == LENGTHS


def test_fused_pools_and_windows(graph, rng):
    a, b, rows, w, bias = rng.rand(6, 3), rng.rand(6, 3), rng.randn(3, 2), rng.randn(6, 4), rng.randn(1, 4)
    x, ids = [graph.input(each, LENGTHS) for each in (a, b)], rng.randint(0, 6, (6, 1))
    sums = [np.add.reduceat(each, [0, 2, 3]) for each in (a, b, w[ids[:, 0]] * (ids != ids[0]))]
    logs = [np.c_[np.log1p(s[:, 0]), np.log1p(s[:, 1]) - np.log1p(s[:, 0]), s[:, 2]] for s in sums[:2]]
    earlier = np.roll(a, 1, 0) * np.array([0, 1, 0, 0, 1, 1])[:, None]
    lookup = {"attrs": {"padding_idx": int(ids[0, 0])}, "W": graph.input(w), "Ids": graph.input(ids, LENGTHS)}
    window = {"attrs": {"contextLength": 2, "contextStart": -1}, "Filter": graph.input(w), "Bias": graph.input(bias)}
    dense = {"attrs": {"fc_activation": "tanh"}, "FCWeight": graph.input(w[:5]), "FCBias": graph.input(bias)}
    cases = [
        (operation("fusion_seqpool_concat", X=x), np.hstack(sums[:2])),
        (operation("fusion_seqpool_cvm_concat", X=x, CVM=graph.input(rows)), np.hstack(logs)),
        (operation("fused_embedding_seq_pool", **lookup), sums[2]),
        (operation("fusion_seqconv_eltadd_relu", X=x[0], **window), (np.c_[earlier, a] @ w + bias).clip(0)),
        (
            operation("fusion_seqexpand_concat_fc", X=[x[0], graph.input(rows)], **dense),
            np.tanh(np.c_[a, rows.repeat(LENGTHS, 0)] @ w[:5] + bias),
        ),
    ]
    for out, expected in cases:
        np.testing.assert_allclose(graph(out), expected)


def test_fused_dense_operations(graph, rng):
    arrays = a, b, w, bias, scale = rng.randn(2, 3, 4), rng.randn(2, 3, 4), rng.randn(4, 4), *rng.randn(2, 4)
    x, y, weight, shift, factor = map(graph.input, arrays)
    matrix, ids, norm = graph.input(a[0]), rng.randint(0, 4, (2, 2, 3, 1)), {"Scale": factor, "Bias": shift}
    dense = {"attrs": {"x_num_col_dims": 2, "begin_norm_axis": 2}, "W": weight, "Bias0": shift, "Bias1": shift}
    moves = {"trans_axis": [0, 2, 1], "flatten_axis": 1, "concat_axis": 1}
    inner, outer = (
        {"functor_list": ["elementwise_mul", "scale"], "scale": 2.0},
        {"functor_list": ["relu", "elementwise_add"]},
    )
    cases = [
        (operation("fused_elemwise_activation", attrs=inner, X=x, Y=shift), a * 2 * bias),
        (operation("fused_elemwise_activation", attrs=outer, X=x, Y=shift), (a + bias).clip(0)),
        (
            operation("fusion_repeated_fc_relu", X=matrix, W=[weight] * 2, Bias=[shift, factor]),
            ((a[0] @ w + bias).clip(0) @ w + scale).clip(0),
        ),
        (
            operation("fusion_squared_mat_sub", attrs={"scalar": 0.5}, X=matrix, Y=weight),
            ((a[0] @ w) ** 2 - a[0] ** 2 @ w**2) / 2,
        ),
        (
            operation("fusion_transpose_flatten_concat", attrs=moves, X=[x, y]),
            np.hstack([each.swapaxes(1, 2).reshape(2, -1) for each in (a, b)]),
        ),
        (operation("skip_layernorm", X=x, Y=y, **norm), normalized(a + b, scale, bias)),
        (
            operation("fused_fc_elementwise_layernorm", X=x, Y=y, Scale=factor, **dense),
            normalized(a @ w + bias + b, scale, bias),
        ),
        (
            operation("fused_embedding_eltwise_layernorm", Ids=list(map(graph.input, ids)), Embs=[weight] * 2, **norm),
            normalized(w[ids[..., 0]].sum(0), scale, bias),
        ),
    ]
    for out, expected in cases:
        np.testing.assert_allclose(graph(out), expected, atol=1e-6)


def test_fused_attention(graph, rng):
    arrays = x, w, bias, mask = rng.randn(2, 3, 4), rng.randn(4, 3, 6), rng.randn(3, 6), rng.randn(2, 2, 3, 3)
    slots = dict(zip(("Input", "W", "Bias", "BiasQK"), map(graph.input, arrays), strict=True))
    out = operation("multihead_matmul", attrs={"alpha": 0.25, "head_number": 2}, **slots)
    query, key, value = ((x @ w[:, i] + bias[i]).reshape(2, 3, 2, 3).swapaxes(1, 2) for i in range(3))
    shares = np.exp(query @ key.swapaxes(2, 3) / 4 + mask)
    expected = (shares / shares.sum(-1, keepdims=True)) @ value
    np.testing.assert_allclose(graph(out), expected.swapaxes(1, 2).reshape(2, 3, 6))


def test_the_padding_of_a_dense_weight_is_left_out(graph, rng, tmp_path):
    a, w = rng.randn(2, 256).astype("float32"), rng.randn(260, 260).astype("float32")
    x, weight = graph.input(a), layers.create_parameter(w.shape, "float32", attr=graph.weights(w))
    dense = operation("fc", attrs={"padding_weights": True}, Input=x, W=weight)
    out, expected = dense * 2, a @ w[:256, :256] * 2
    found, grad = graph(out, *fluid.gradients([dense], [x]))
    np.testing.assert_allclose(found, expected, atol=1e-3)
    np.testing.assert_allclose(grad[0], w[:256, :256].sum(1), atol=1e-3)
    fluid.io.save_inference_model(str(tmp_path), [x.name], [out], graph.executor)
    predictor = paddle.inference.create_predictor(paddle.inference.Config(str(tmp_path)))
    predictor.get_input_handle(x.name).copy_from_cpu(a)
    predictor.run()
    found = predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()
    np.testing.assert_allclose(found, expected, atol=1e-2)


def test_operations_without_a_layer(graph, rng):
    a, b, images = rng.randn(2, 5), rng.randn(2, 3), rng.randn(1, 2, 3, 3)
    x, pictures, margins = graph.input(a), graph.input(images), graph.input([[-2.0], [0.5], [3.0]])
    corners = [images[0, :, rows, columns] for rows in (slice(1), slice(1, 3)) for columns in (slice(1), slice(1, 3))]
    tree = graph.input([[0, 0, 0, 0, 0], [0, 0, 0, 2, 3], [7, 1, 1, 0, 0], [0, 1, 1, 0, 0]])
    children, leaves = operation("tdm_child", "Child LeafMask", {"child_nums": 2}, X=graph.input([1, 2]), TreeInfo=tree)
    packed = np.r_[np.float32([1, 3]), np.uint8([0, 64, 128, 192]).view("float32")][None]
    bytes_, zeros, ones = graph.input(np.int8([-126, 5])), graph.input(np.zeros(2)), graph.input(np.ones(2))
    norm = {"attrs": {"is_test": True, "epsilon": 0.0, "activation": "leaky_relu", "alpha": 0.5}, "Variance": ones}
    cases = [
        (operation("minus", X=x, Y=graph.input(a * 3)), -2 * a),
        (operation("fill", attrs={"value": [1.0, 2.0], "shape": [2, 1]}), [[1], [2]]),
        (operation("conv_shift", X=x, Y=graph.input(b)), sum(np.roll(a, 1 - i, 1) * b[:, i, None] for i in range(3))),
        (operation("squared_l2_distance", X=x, Y=graph.input(a[:1])), ((a - a[:1]) ** 2).sum(1, keepdims=True)),
        (operation("modified_huber_loss", X=margins, Y=graph.input(np.ones((3, 1)))), [[8], [0.25], [0]]),
        (children, [[2, 3], [0, 0]]),
        (leaves, [[1, 0], [0, 0]]),
        (operation("lookup_table_dequant", W=graph.input(packed), Ids=graph.input([[0]])), [[1, 1.5, 2, 2.5]]),
        (operation("dequantize_abs_max", attrs={"max_range": 4.0}, X=bytes_, Scale=graph.input([2.0])), [-63, 2.5]),
        (operation("dequantize_log", X=bytes_, Dict=graph.input(np.arange(128.0) * 2)), [-4, 10]),
        (
            operation("inplace_abn", "Y", X=pictures, Scale=ones, Bias=zeros, Mean=zeros, **norm),
            np.maximum(images, images / 2),
        ),
    ]
    for kind, pool in (("max", np.max), ("avg", np.mean)):
        expected = np.r_[pool(images[0], (1, 2)), np.transpose([pool(each, (1, 2)) for each in corners]).ravel()]
        cases.append((operation("spp", attrs={"pyramid_height": 2, "pooling_type": kind}, X=pictures), [expected]))
    for out, expected in cases:
        np.testing.assert_allclose(graph(out), expected)


def test_precision_and_recall_accumulate(graph):
    said, real, before = graph.input([[0], [0], [1]]), graph.input([[0], [1], [1]]), np.ones((2, 4), "float32")
    slots = {"Indices": said, "Labels": real, "StatesInfo": graph.input(before)}
    batch, total, state = graph(
        *operation("precision_recall", "BatchMetrics AccumMetrics AccumStatesInfo", {"class_number": 2}, **slots)
    )
    np.testing.assert_allclose(batch, [0.75] * 3 + [2 / 3] * 3)
    np.testing.assert_allclose(total, [7 / 12] * 3 + [4 / 7] * 3)
    assert (state - before).tolist() == [[1, 1, 1, 0], [1, 0, 1, 1]]


@pytest.mark.parametrize("kind, step", [("proximal_gd", [1, -0.5]), ("proximal_adagrad", [0.5, -0.5])])
def test_proximal_updates(graph, kind, step):
    slots = {"Grad": graph.input([2.0, -1.0]), "LearningRate": graph.input([0.5])}
    state = {
        slot: layers.create_parameter([2], "float64", attr=graph.weights(value))
        for slot, value in (("Param", [3.0, -0.6]), ("Moment", [0.0, 0.0]))[: 1 + (kind != "proximal_gd")]
    }
    outputs = {slot + "Out": variable for slot, variable in state.items()}
    fluid.default_main_program().global_block().append_op(kind, slots | state, outputs, {"l1": 0.5, "l2": 2.0})
    np.testing.assert_allclose(graph(state["Param"]), [(3 - step[0] - 0.25) / 2, 0])


def test_a_uniform_batch_can_have_a_diagonal(graph):
    attrs = {"shape": [-1, 3], "min": 0.0, "max": 1.0, "diag_num": 2, "diag_step": 3, "diag_val": 5.0}
    out = operation("uniform_random_batch_size_like", attrs=attrs, Input=graph.input(np.zeros((2, 1))))
    np.testing.assert_array_equal(graph(out) == 5, np.eye(2, 3))


def test_equal_reduce_broadcasts(graph):
    x, row = graph.input([[1, 2], [1, 2]]), graph.input([1, 2])
    others = [(row, -1), (row, 0), (graph.input([1, 2, 3]), -1)]
    outs = [operation("equal_reduce", attrs={"axis": axis}, X=x, Y=y) for y, axis in others]
    assert [each.tolist() for each in graph(*outs)] == [[True], [False], [False]]


def test_dropouts_that_share_a_seed_share_their_mask(graph):
    x, seed = graph.input(np.ones((1, 64))), operation("seed")
    outs = [operation("dropout", X=x, Seed=seed) for _ in range(2)]
    first, again, fixed = graph(*outs, operation("seed", attrs={"seed": 7}))
    assert first.tolist() == again.tolist() != graph(outs[0]).tolist()
    assert fixed.tolist() == [7]


def test_a_state_of_mean_precision_may_lack_the_last_classes(graph):
    box = [0.1, 0.1, 0.5, 0.5]
    state = {"HasState": graph.input([1]), "PosCount": graph.input([[0], [2], [0]])}
    state |= {"TruePos": graph.input([[0.9, 1.0]], [0, 1]), "FalsePos": graph.input([[0.9, 0.0]], [0, 1])}
    boxes = {"DetectRes": graph.input([[2, 0.8, *box]], [1]), "Label": graph.input([[2, *box]], [1])}
    assert graph(operation("detection_map", "MAP", {"class_num": 3}, **boxes, **state)).tolist() == [0.75]
