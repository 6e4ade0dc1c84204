import pickle

import numpy as np

import paddle
from paddle import fluid
from paddle.fluid import dygraph, layers

ONES = np.ones((2, 3), "float32")


def test_eager_layers_have_the_recorded_parameters():
    with dygraph.guard():
        made = dygraph.Sequential(dygraph.Conv2D(4, 6, 3, groups=2), dygraph.LayerNorm([3, 4]), dygraph.GRUUnit(12),
                                  dygraph.GroupNorm(4, 2), dygraph.NCE(10, 4), dygraph.PRelu("channel", 3))  # fmt: skip
        found = {each.name: each.shape for each in made.parameters()}
    assert found == {
        "conv2d_0.w_0": [6, 2, 3, 3], "conv2d_0.b_0": [6], "layer_norm_0.w_0": [12], "layer_norm_0.b_0": [12],
        "gru_unit_0.w_0": [4, 12], "gru_unit_0.b_0": [1, 12], "nce_0.w_0": [10, 4], "prelu_0.w_0": [1, 3, 1, 1],
    }  # fmt: skip


def test_every_result_keeps_its_gradient_under_the_guard():
    with dygraph.guard():
        linear = dygraph.Linear(3, 2, fluid.initializer.Constant(0.5), act="relu")
        hidden = linear(dygraph.to_variable(ONES))
        layers.reduce_sum(layers.square(hidden)).backward()
        np.testing.assert_allclose(hidden.gradient(), np.full((2, 2), 3))
        np.testing.assert_allclose(linear.weight.gradient(), np.full((3, 2), 6))


def test_eager_dropout_follows_the_last_eval():
    with dygraph.guard():
        x = dygraph.to_variable(np.ones(100, "float32"))
        assert set(layers.dropout(x, 0.25).numpy()) == {0, 1}
        dygraph.Layer().eval()
        assert set(layers.dropout(x, 0.25).numpy()) == {0.75}


def test_eager_dropout_repeats_under_the_default_programs_seed():
    def masks():
        with dygraph.guard():
            fluid.default_main_program().random_seed = 7
            return [layers.dropout(layers.ones([50], "float32"), 0.5).numpy().tolist() for _ in range(2)]

    first, second = masks()
    assert first != second and masks() == [first, second]


def test_the_basic_cells_match_paddles_recorded_results():
    with dygraph.guard():
        x, state = dygraph.to_variable(ONES[:1]), dygraph.to_variable(ONES[:1, :2])
        gru, lstm = fluid.contrib.BasicGRUUnit("g", 2), fluid.contrib.BasicLSTMUnit("l", 2)
        gru(x, state), lstm(x, state, state)
        for each in gru.parameters() + lstm.parameters():
            each.set_value(np.linspace(-1, 1, np.prod(each.shape), dtype="float32").reshape(each.shape))
        np.testing.assert_allclose(gru(x, state).numpy(), [[0.296201, 0.915437]], rtol=1e-5)
        np.testing.assert_allclose(lstm(x, state, state)[1].numpy(), [[0.693382, 0.8055]], rtol=1e-5)


def test_the_gradient_of_a_sparse_table_comes_as_rows():
    with dygraph.guard():
        table = dygraph.Embedding([6, 2], is_sparse=True)
        table(dygraph.to_variable(np.array([3, 1, 3]))).backward()
        values, rows = table.weight.gradient()
    assert (values.tolist(), rows.tolist()) == ([[1, 1], [2, 2]], [1, 3])


def test_the_momentum_of_contrib_rescales_gradients():
    weight = paddle.create_parameter([1], "float32", default_initializer=fluid.initializer.Constant(1))
    (loss := weight * 4).backward()
    fluid.contrib.optimizer.Momentum(1.0, 0.9, [weight], rescale_grad=0.5).minimize(loss)
    assert weight.tolist() == [-1]


def test_an_eager_loss_of_one_element_serves_as_a_number_and_is_stored_as_an_array(tmp_path, running_as):
    with dygraph.guard():
        loss = layers.reduce_mean(dygraph.to_variable(np.float32([1, 4]))).numpy()
        paddle.save({"loss": loss}, str(tmp_path / "log"))
    assert (loss.shape, loss[0], float(loss), "%.2f" % (0 + loss)) == ((1,), 2.5, 2.5, "2.50")
    assert type(pickle.loads(pickle.dumps(loss))) is np.ndarray
    assert paddle.load(str(tmp_path / "log"))["loss"].tolist() == [2.5]
    assert float(layers.reduce_sum(paddle.ones([2])).numpy()) == 2
    assert (type(paddle.ones([1]).numpy()) is np.ndarray) == (running_as == "3.3")


def test_an_eager_tensor_counts_as_a_variable_but_not_as_a_value():
    x = paddle.ones([1])
    assert isinstance(x, fluid.framework.Variable) and isinstance(x, paddle.static.Variable)
    assert not isinstance(x, paddle.pir.Value) and not isinstance(ONES, fluid.Variable)
