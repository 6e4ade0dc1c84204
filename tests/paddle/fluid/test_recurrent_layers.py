import numpy as np
import pytest
from numpy.testing import assert_allclose

import paddle
import paddle.fluid as fluid
from paddle.fluid import layers

LENGTHS, WIDTH = [2, 0, 4, 1], 3


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def unrolled(step, x, starts, reverse=False):
    """The states after each row, one sequence at a time."""
    found = []
    for rows, *state in zip(np.split(x, np.cumsum(LENGTHS)[:-1]), *starts, strict=True):
        states = [state := step(row, *state) for row in rows[:: -1 if reverse else 1]]
        found += states[:: -1 if reverse else 1]
    return [np.array(column) for column in zip(*found, strict=True)]


def lstm_step(weight, bias, candidate=np.tanh, project=lambda h: h):
    peepholes = np.pad(bias[0], (0, 7 * WIDTH - bias.size))[4 * WIDTH :].reshape(3, WIDTH)

    def step(x, h, c):
        g, i, f, o = np.split(x + h @ weight + bias[0, : 4 * WIDTH], 4)
        c = sigmoid(f + peepholes[1] * c) * c + sigmoid(i + peepholes[0] * c) * candidate(g)
        return project(sigmoid(o + peepholes[2] * c) * np.tanh(c)), c

    return step


@pytest.mark.parametrize(
    ("peepholes", "reverse", "candidate", "result"),
    [(True, False, "tanh", 0), (False, True, "tanh", 0), (True, True, "tanh", 1), (True, False, "sigmoid", 0)],
)
def test_lstm_follows_its_formula(graph, peepholes, reverse, candidate, result):
    x, weight = np.random.randn(7, 4 * WIDTH), np.random.randn(WIDTH, 4 * WIDTH)
    bias, starts = np.random.randn(1, (7 if peepholes else 4) * WIDTH), np.random.randn(2, 4, WIDTH)
    inputs = graph.input(x, LENGTHS), 4 * WIDTH, *map(graph.input, starts), graph.weights(weight), graph.weights(bias)

    outs = layers.dynamic_lstm(*inputs, peepholes, reverse, candidate_activation=candidate, dtype="float64")

    step = lstm_step(weight, bias, np.tanh if candidate == "tanh" else sigmoid)
    assert_allclose(graph(*outs), unrolled(step, x, starts, reverse))
    graph.check_gradients(outs[result])


def test_lstmp_feeds_back_a_clipped_projection(graph):
    x = np.random.randn(7, 4 * WIDTH)
    out, _ = layers.dynamic_lstmp(graph.input(x, LENGTHS), 4 * WIDTH, 2, dtype="float64", proj_clip=0.1)

    found, weight, projection, bias = graph(out, *fluid.default_main_program().all_parameters())

    step = lstm_step(weight, bias, project=lambda h: np.tanh(h @ projection).clip(-0.1, 0.1))
    assert_allclose(found, unrolled(step, x, [np.zeros((4, 2)), np.zeros((4, WIDTH))])[0])


@pytest.mark.parametrize("origin_mode", [False, True])
def test_gru_and_its_unit_read_their_weight_as_two_matrices(graph, origin_mode):
    x, weight, start = np.random.randn(7, 3 * WIDTH), np.random.randn(WIDTH, 3 * WIDTH), np.random.randn(4, WIDTH)
    gates, candidates = (part.reshape(WIDTH, -1) for part in np.split(weight.ravel(), [2 * WIDTH * WIDTH]))

    def step(x, h):
        update, reset = np.split(sigmoid(x[: 2 * WIDTH] + h @ gates), 2)
        kept = update if origin_mode else 1 - update
        return [kept * h + (1 - kept) * np.tanh(x[2 * WIDTH :] + (reset * h) @ candidates)]

    settings = {"param_attr": graph.weights(weight), "origin_mode": origin_mode}
    out = layers.dynamic_gru(graph.input(x, LENGTHS), WIDTH, h_0=graph.input(start), **settings)
    backwards = layers.dynamic_gru(graph.input(x, LENGTHS), WIDTH, is_reverse=True, **settings)
    unit = layers.gru_unit(graph.input(x[:4]), graph.input(start), 3 * WIDTH, **settings)[0]

    assert_allclose(graph(out), unrolled(step, x, [start])[0])
    assert_allclose(graph(unit), [step(*pair)[0] for pair in zip(x, start, strict=False)])
    graph.check_gradients(layers.concat([out + backwards, unit]))


def test_lstm_unit_adds_its_forget_bias(graph):
    x, h, c = np.random.randn(3, 4, 2)
    weight = np.random.randn(4, 8)
    outs = layers.lstm_unit(*map(graph.input, (x, h, c)), forget_bias=2, param_attr=graph.weights(weight))

    i, f, o, g = np.split(np.hstack([x, h]) @ weight, 4, 1)
    cell = sigmoid(f + 2) * c + sigmoid(i) * np.tanh(g)
    assert_allclose(graph(*outs), [sigmoid(o) * np.tanh(cell), cell])


def test_stacked_lstm_keeps_matrices_before_biases(graph):
    x, flat = np.random.randn(4, 1, 2), np.random.randn(2 * 48)
    zeros = graph.input(np.zeros((2, 1, 2)))
    start = fluid.initializer.NumpyArrayInitializer(flat)
    out = layers.lstm(graph.input(x), zeros, zeros, 4, 2, 2, default_initializer=start)[0]

    for (from_x, from_h), biases in zip(flat[:64].reshape(2, 2, 8, 2), flat[64:].reshape(2, 2, 8), strict=True):
        h = c = np.zeros((1, 2))
        for time, row in enumerate(x := x.copy()):
            i, f, g, o = np.split(row @ from_x.T + h @ from_h.T + biases.sum(0), 4, 1)
            c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
            x[time] = h = sigmoid(o) * np.tanh(c)
    assert_allclose(graph(out), x)


def test_dynamic_rnn_keeps_each_sequence_with_its_own_state_and_context(graph):
    x, start, context = np.random.randn(7, 2), np.random.randn(4, 2), np.random.randn(8, 2)
    inputs, boot, whole = graph.input(x, LENGTHS), graph.input(start), graph.input(context, [2, 2, 2, 2])
    rnn = layers.DynamicRNN()
    with rnn.block():
        row, state = rnn.step_input(inputs), rnn.memory(boot, need_reorder=True)
        count = rnn.memory(shape=[1], value=1, dtype="float64")
        new = layers.tanh(row * count + state + layers.sequence_pool(rnn.static_input(whole), "sum"))
        rnn.update_memory(state, new)
        rnn.update_memory(count, count + 1)
        rnn.output(new)

    starts = start, np.ones(4), context.reshape(4, 2, 2).sum(1)
    assert_allclose(graph(rnn()), unrolled(lambda x, h, n, s: (np.tanh(x * n + h + s), n + 1, s), x, starts)[0])
    assert list(map(len, graph.sequences(rnn()))) == LENGTHS
    graph.check_gradients(rnn())


def test_a_dynamic_rnn_inside_another_walks_the_inner_sequences(graph):
    x = graph.input(np.arange(1.0, 7)[:, None], [1, 2], [2, 1, 3])
    outer, inner = layers.DynamicRNN(), layers.DynamicRNN()
    with outer.block():
        sentences = outer.step_input(x)
        with inner.block():
            word, total = inner.step_input(sentences), inner.memory(shape=[1], dtype="float64")
            inner.update_memory(total, total + word)
            inner.output(total + word)
        outer.output(inner())

    assert graph.sequences(outer()) == [[[1], [3]], [[3]], [[4], [9], [15]]]
    graph.check_gradients(outer())


def test_static_rnn_trains_and_survives_saving(graph, tmp_path):
    x = np.random.randn(5, 2, 3)
    whole, rnn = graph.input(x), layers.StaticRNN()
    with rnn.step():
        row = rnn.step_input(whole)
        state = rnn.memory(shape=[-1, 3], batch_ref=row, init_value=1)
        new = state * row + layers.reduce_sum(whole, 0)
        rnn.update_memory(state, new)
        rnn.output(new)

    value = 1
    expected = [value := value * each + x.sum(0) for each in x]
    assert_allclose(graph(rnn()), expected)
    fluid.io.save_inference_model(str(tmp_path), [whole.name], [rnn()], graph.executor)
    program, _, targets = fluid.io.load_inference_model(str(tmp_path), graph.executor)
    assert_allclose(graph.executor.run(program, graph.feed, targets)[0], expected)
    graph.check_gradients(rnn())


class Summing(layers.RNNCell):
    state_shape = (1,)

    def call(self, inputs, states):
        return inputs + states, inputs + states


@pytest.mark.parametrize(("reverse", "first"), [(False, [1, 3, 6]), (True, [6, 5, 3])])
def test_rnn_stops_each_state_at_its_length(run, reverse, first):
    x = np.array([[1, 2, 3], [4, 5, 6]], "float32")[:, :, None]

    found = run(lambda x, n: layers.rnn(Summing(), x, None, n, is_reverse=reverse), x=x, n=[3, 1], batched=["x", "n"])

    assert found.outs[0][0, :, 0].tolist() == first
    assert found.outs[1].tolist() == [[6], [4]]


def test_cells_follow_their_formulas_and_keep_paddles_parameter_names(graph):
    x, h, c = np.random.randn(3, 4, 2)
    inputs = [graph.input(each) for each in (x, h, c)]
    gru = layers.GRUCell(2, fluid.ParamAttr("w"), dtype="float64")(*inputs[:2])[0]
    lstm = layers.LSTMCell(2, dtype="float64")(inputs[0], inputs[1:])[0]
    names = ["w_gate", "w_candidate", "LSTMCell/BasicLSTMUnit_0.w_0"]
    gates, candidate, weight = graph(*map(fluid.default_main_program().global_block().var, names))

    reset, update = np.split(sigmoid(np.hstack([x, h]) @ gates), 2, 1)
    assert_allclose(graph(gru), update * h + (1 - update) * np.tanh(np.hstack([x, reset * h]) @ candidate))
    i, g, f, o = np.split(np.hstack([x, h]) @ weight, 4, 1)
    assert_allclose(graph(lstm), np.tanh(c * sigmoid(f + 1) + sigmoid(i) * np.tanh(g)) * sigmoid(o))


def test_misuse_of_a_recurrence_is_named():
    paddle.enable_static()
    x, rnn = fluid.data("x", [-1, 2], lod_level=1), layers.DynamicRNN()
    with pytest.raises(ValueError, match="belongs inside the block"):
        rnn.step_input(x)
    with pytest.raises(ValueError, match="needs a step_input first"), rnn.block():
        rnn.memory(shape=[2])


def test_birnn_joins_a_forward_and_a_backward_pass(graph):
    def adding(inputs, state):
        return state + inputs, state + inputs

    start = graph.input(np.zeros((1, 1), "float32"))
    out, _ = layers.birnn(adding, adding, graph.input(np.float32([[[1], [2], [4]]])), (start, start))
    assert graph(out).tolist() == [[[1, 7], [3, 6], [7, 4]]]


@pytest.mark.parametrize(("biased", "reverse", "result"), [(True, False, 0), (False, True, 0), (True, True, 1)])
def test_a_dense_layer_into_an_lstm_has_the_right_gradients(graph, biased, reverse, result):
    x, starts = graph.input(np.random.randn(7, 2), LENGTHS), map(graph.input, np.random.randn(2, 4, WIDTH))
    gates = layers.fc(x, 4 * WIDTH, bias_attr=biased and graph.weights(np.random.randn(4 * WIDTH)))
    graph.check_gradients(layers.dynamic_lstm(gates, 4 * WIDTH, *starts, is_reverse=reverse, dtype="float64")[result])
