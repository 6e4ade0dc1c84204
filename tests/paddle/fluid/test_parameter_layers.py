"""The layers that make parameters. Names, shapes and op types are recorded from Paddle 1.8.5."""

import numpy as np
import pytest

import paddle
from paddle import fluid
from paddle.fluid import layers

rng = np.random.RandomState(1)
X = rng.randn(5, 6).astype("float32")
LABELS = np.array([[1], [0], [3], [2], [1]])


def given(values):
    return fluid.ParamAttr(initializer=fluid.initializer.NumpyArrayInitializer(np.asarray(values)))


def started():
    executor = fluid.Executor()
    executor.run(fluid.default_startup_program())
    return lambda *fetches, program=None, **feed: executor.run(program, feed, fetches)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


RECORDED = [
    (lambda im: layers.fc([im, im], 3, act="relu"), "fc_0.tmp_4", "mul mul sum elementwise_add relu",
     {"fc_0.w_0": (256, 3), "fc_0.w_1": (256, 3), "fc_0.b_0": (3,)}),
    (lambda im: layers.conv2d(im, 6, 3, act="relu", groups=2), "conv2d_0.tmp_2", "conv2d elementwise_add relu",
     {"conv2d_0.w_0": (6, 2, 3, 3), "conv2d_0.b_0": (6,)}),
    (lambda im: layers.conv2d_transpose(im, 6, output_size=10), "conv2d_transpose_0.tmp_1",
     "conv2d_transpose elementwise_add", {"conv2d_transpose_0.w_0": (4, 6, 3, 3), "conv2d_transpose_0.b_0": (6,)}),
    (lambda im: layers.batch_norm(im, act="relu"), "batch_norm_0.tmp_3", "batch_norm relu",
     {f"batch_norm_0.{key}": (4,) for key in ("w_0", "b_0", "w_1", "w_2")}),
    (lambda im: layers.layer_norm(im, act="relu"), "layer_norm_0.tmp_3", "layer_norm relu",
     {"layer_norm_0.w_0": (256,), "layer_norm_0.b_0": (256,)}),
    (lambda im: layers.prelu(im, "channel"), "prelu_0.tmp_0", "prelu", {"prelu_0.w_0": (1, 4, 1, 1)}),
    (layers.mean, "mean_0.tmp_0", "mean", {}),
]  # fmt: skip


@pytest.mark.parametrize(("build", "name", "types", "parameters"), RECORDED)
def test_names_and_op_types_are_paddles(build, name, types, parameters):
    out, program = build(fluid.data("im", [-1, 4, 8, 8])), fluid.default_main_program()
    assert (out.name, [op.type for op in program.global_block().ops]) == (name, types.split())
    assert {each.name: each.shape for each in program.all_parameters()} == parameters


@pytest.mark.release("2.6", "3.3")
def test_static_nn_leaves_a_program_modern(static_mode):
    loss = paddle.mean(paddle.static.nn.fc(paddle.static.data("x", [None, 6]), 2))
    assert loss.shape == []


def test_embedding_replaces_or_adds_the_last_axis():
    ids, table = fluid.data("ids", [None, 1], "int64"), X[:4]
    old, new = (
        each(ids, [4, 6], padding_idx=-1, param_attr=given(table)) for each in (layers.embedding, fluid.embedding)
    )
    want = table[LABELS[:, 0]] * (LABELS != 3)
    for got, shape in zip(started()(old, new, ids=LABELS), [(5, 6), (5, 1, 6)], strict=True):
        np.testing.assert_array_equal(got, want.reshape(shape), strict=True)


def test_weight_norm_starts_at_the_weight_and_trains_length_and_direction():
    start = rng.randn(6, 3).astype("float32")
    attr = fluid.WeightNormParamAttr(dim=1, name="w", initializer=given(start).initializer)
    out = layers.fc(fluid.data("x", [None, 6]), 3, param_attr=attr, bias_attr=False)
    fluid.backward.append_backward(layers.reduce_sum(out))
    got, length, grad = started()(out, "w_g", "w_g@GRAD", x=X)
    np.testing.assert_allclose(got, X @ start, rtol=1e-4)
    np.testing.assert_allclose(length, np.linalg.norm(start, axis=0, keepdims=True), rtol=1e-5)
    np.testing.assert_allclose(grad, (X @ start).sum(0) / length, rtol=1e-4)


def test_hsigmoid_gives_a_distribution_over_the_classes():
    out = layers.hsigmoid(
        fluid.data("x", [None, 6]), fluid.data("label", [None, 1], "int64"), 8, bias_attr=given(X.reshape(-1, 1)[:7])
    )
    (costs,) = started()(out, x=np.tile(X[0], (8, 1)), label=np.arange(8).reshape(8, 1))
    assert np.exp(-costs).sum() == pytest.approx(1, rel=1e-5) and costs.std() > 0.1


def test_nce_contrasts_the_label_with_the_drawn_classes():
    weight, chances = rng.randn(4, 6).astype("float32"), np.array([1e-9, 1e-9, 1e-9, 1])
    out = layers.nce(fluid.data("x", [None, 6]), fluid.data("label", [None, 1], "int64"), 4, param_attr=given(weight),
                     num_neg_samples=2, sampler="custom_dist", custom_dist=chances)  # fmt: skip
    likely = sigmoid(X @ weight.T)
    true = np.take_along_axis(likely, LABELS, 1)
    want = (-np.log(true / (true + 2 * chances[LABELS])) - 2 * np.log(2 / (likely[:, 3:] + 2))) / 3
    np.testing.assert_allclose(started()(out, x=X, label=LABELS)[0], want, rtol=1e-4)


def test_center_loss_moves_each_centre_towards_its_rows():
    start = fluid.ParamAttr("centers", fluid.initializer.Constant(0))
    out = layers.center_loss(fluid.data("x", [None, 6]), fluid.data("label", [None, 1], "int64"), 4, 0.5, start)
    loss, centers = started()(out, "centers", x=X, label=LABELS)
    np.testing.assert_allclose(loss[:, 0], (X**2).sum(1) / 2, rtol=1e-5)
    np.testing.assert_allclose(centers[:2], [0.5 * X[1] / 2, 0.5 * (X[0] + X[4]) / 3], rtol=1e-5)


def test_data_norm_summarizes_only_in_training():
    start = {"batch_size": 2.0, "batch_sum": 2.0, "batch_square": 8.0}
    out = layers.data_norm(fluid.data("x", [None, 6]), param_attr=start, summary_decay_rate=0.5)
    run = started()
    run(out, program=fluid.default_main_program().clone(for_test=True), x=X)
    got, total = run(out, "dn.batch_sum", x=X)
    np.testing.assert_allclose(got, (X - 1) / 2, rtol=1e-5)
    np.testing.assert_allclose(total, 1 + X.sum(0), rtol=1e-5)


def exact_auc(chances, labels):
    return (chances[labels == 1][:, None] > chances[labels == 0]).mean()


def test_auc_covers_all_batches_and_the_last_few():
    overall, recent, _ = layers.auc(fluid.data("p", [None, 2]), fluid.data("label", [None, 1], "int64"), slide_steps=2)
    chances, labels = rng.permutation(60).reshape(3, 20).astype("float32") / 60, rng.randint(2, size=(3, 20))
    run, metric = started(), fluid.metrics.Auc("auc")
    for chance, label in zip(chances, labels, strict=True):
        got = run(overall, recent, p=np.c_[1 - chance, chance], label=label[:, None])
        metric.update(np.c_[1 - chance, chance], label)
    np.testing.assert_allclose(np.ravel(got), [exact_auc(chances, labels), exact_auc(chances[1:], labels[1:])])
    assert metric.eval() == pytest.approx(exact_auc(chances, labels))


def test_attention_with_one_head_is_the_formula():
    q, k, v = rng.randn(3, 2, 4, 6).astype("float32")
    weights = np.exp(q @ k.transpose(0, 2, 1) / 6**0.5)
    got = fluid.nets.scaled_dot_product_attention(*map(paddle.to_tensor, (q, k, v)))
    np.testing.assert_allclose(got.numpy(), weights / weights.sum(-1, keepdims=True) @ v, rtol=1e-4, atol=1e-6)


def test_tree_layers_match_paddles_recorded_results():
    info = np.int32(
        [
            [0, 0, 0, 1, 2],
            [0, 1, 0, 3, 4],
            [0, 1, 0, 5, 6],
            [0, 2, 1, 0, 0],
            [1, 2, 1, 0, 0],
            [2, 2, 2, 0, 0],
            [3, 2, 2, 0, 0],
        ]
    )
    ids = fluid.data("ids", [None, 1], "int32")
    child, leaf = fluid.contrib.layers.tdm_child(ids, 7, 2, given(info))
    paths, nodes = given(np.int32([[1, 3], [1, 4], [2, 5], [2, 0]])), given(np.int32(np.arange(1, 7)[:, None]))
    drawn = fluid.contrib.layers.tdm_sampler(ids, [1, 3], [2, 4], 4, paths, nodes, output_list=False)
    child, leaf, samples, labels, mask = started()(child, leaf, *drawn, ids=np.int32([[0], [1], [2], [3]]))
    assert child[:, 0].tolist() == [[0, 0], [3, 4], [5, 6], [0, 0]]
    assert leaf[:, 0].tolist() == [[0, 0], [0, 1], [1, 1], [0, 0]]
    assert samples[0, :3].tolist() == [1, 2, 3] and sorted(samples[0, 3:]) == [4, 5, 6]
    assert (labels[3].tolist(), mask[3].tolist()) == ([1, 0, 0, 0, 0, 0], [1, 1, 0, 0, 0, 0])


def test_rank_attention_uses_the_matrix_of_each_pair_of_ranks():
    weight = rng.randn(4, 6, 3).astype("float32")
    offsets = np.int32([[1, 1, 0, 2, 1], [2, 1, 0, -1, 0]])
    inputs = fluid.data("x", [None, 6]), fluid.data("offsets", [None, 5], "int32")
    out = fluid.contrib.layers.rank_attention(*inputs, [24, 3], given(weight.reshape(24, 3)), max_rank=2)
    want = [X[0] @ weight[0] + X[1] @ weight[1], X[0] @ weight[2]]
    np.testing.assert_allclose(started()(out, x=X[:2], offsets=offsets)[0], want, rtol=1e-4)


def test_a_bidirectional_stack_ends_each_direction_at_its_own_end():
    out, last = fluid.contrib.basic_gru(fluid.data("x", [None, 5, 6]), None, 3, num_layers=2, bidirectional=True)
    out, last = started()(out, last, x=X[None])
    assert (out.shape, last.shape) == ((1, 5, 6), (4, 1, 3))
    np.testing.assert_allclose(last[2:, 0], [out[0, -1, :3], out[0, 0, 3:]])


def test_decoupled_weight_decay_shrinks_before_the_step():
    out = layers.fc(fluid.data("x", [None, 6]), 1, param_attr=given(X[:1].T), bias_attr=False)
    optimizer = fluid.contrib.extend_with_decoupled_weight_decay(fluid.optimizer.SGD)(0.25, learning_rate=0.1)
    optimizer.minimize(layers.reduce_sum(out))
    np.testing.assert_allclose(started()("fc_0.w_0", x=X)[0][:, 0], 0.75 * X[0] - 0.1 * X.sum(0), rtol=1e-4)


def test_a_stack_holds_its_state_on_padding():
    inputs = fluid.data("x", [None, 5, 6]), fluid.data("lengths", [None], "int64")
    out, last, _ = fluid.contrib.basic_lstm(inputs[0], None, None, 3, sequence_length=inputs[1])
    out, last = started()(out, last, x=X[None], lengths=np.array([3]))
    np.testing.assert_allclose(out[0, 2:], np.tile(last[0], (3, 1)))


def test_correlation_is_the_mean_product_at_each_shift():
    x, y = rng.randn(2, 1, 3, 4, 5).astype("float32")
    got = paddle.incubate.layers.correlation(paddle.to_tensor(x), paddle.to_tensor(y), 1, 1, 1, 1, 1).numpy()
    padded = np.pad(y, [(0, 0), (0, 0), (1, 1), (1, 1)])
    want = [(x * padded[:, :, i : i + 4, j : j + 5]).mean(1) for i in range(3) for j in range(3)]
    np.testing.assert_allclose(got, np.stack(want, 1), rtol=1e-5, atol=1e-6)


def test_gradients_with_optimizer_finds_the_loss_and_the_parameters():
    layers.reduce_sum(layers.fc(fluid.data("x", [None, 6]), 1, param_attr=given(X[:1].T), bias_attr=False))
    paddle.base.backward.gradients_with_optimizer(fluid.default_main_program(), fluid.optimizer.SGD(0.1))
    np.testing.assert_allclose(started()("fc_0.w_0", x=X)[0][:, 0], X[0] - 0.1 * X.sum(0), rtol=1e-4)


@pytest.mark.parametrize(("groups", "name"), [(None, "conv2d_0.w_0"), (1, "depthwise_conv2d_0.w_0")])
def test_a_convolution_of_one_channel_is_depthwise_only_if_groups_is_given(groups, name):
    layers.conv2d(fluid.data("grey", [None, 1, 8, 8]), 2, 3, groups=groups, use_cudnn=False)
    assert fluid.default_main_program().all_parameters()[0].name == name
