import numpy as np
import pytest
from numpy.testing import assert_allclose

import paddle
import paddle.fluid as fluid
from paddle.fluid import layers
from paddle.static import nn


@pytest.mark.parametrize(("flag", "value", "slope"), [(True, 9, 6), (False, -3, -1)])
def test_cond_returns_a_nest_and_the_gradient_of_the_branch_taken(run, flag, value, slope):
    def choose(x, flag):
        found = nn.cond(flag, lambda: {"y": [x * x], "kind": "same"}, lambda: {"kind": "same", "y": [-x]})
        assert found["kind"] == "same"
        return found["y"]

    found = run(choose, x=[3.0], flag=[flag])

    assert (found.out.item(), found.grads["x"].item()) == (value, slope)


def test_only_the_chosen_branch_runs(graph):
    x = graph.input([1.0, 2.0])
    assert graph(nn.cond(x.sum() > 0, lambda: x, lambda: x.gather(graph.input([7, 7])))).tolist() == [1, 2]


def test_numbers_that_differ_between_branches_become_tensors(graph):
    assert graph(nn.cond(graph.input([False]), lambda: 1, lambda: 2.5)).tolist() == [2.5]


@pytest.mark.parametrize("other", [None, [1, 2, 3], [1, "text"]])
def test_branches_that_do_not_match_are_refused(graph, other):
    flag = graph.input([True])
    with pytest.raises(ValueError, match="Incompatible return values"):
        nn.cond(flag, lambda: [flag, flag], lambda: other)


@pytest.mark.parametrize(("index", "by_number", "by_test"), [(1, 2, 2), (4, 6, 4), (9, 6, 8)])
def test_switch_case_and_case_fall_back(run, index, by_number, by_test):
    def choose(x, i):
        return (
            nn.switch_case(i, {4: lambda: x * 3, 1: lambda: x}),
            nn.case([(i < 2, lambda: x), (i < 5, lambda: x * 2)], lambda: x * 4),
        )

    assert [out.item() for out in run(choose, x=[2.0], i=[index]).outs] == [by_number, by_test]


@pytest.mark.parametrize("n", [0, 5])
def test_while_loop_swaps_its_variables_at_once_and_has_gradients(run, n):
    def power(x, n):
        start = [paddle.zeros_like(n), (x, x * 0 + 1)]
        return nn.while_loop(lambda i, pair: i < n, lambda i, pair: [i + 1, (pair[1] * x, pair[0])], start)[1][0]

    found = run(power, x=[2.0], n=[n])

    assert (found.out.item(), found.grads["x"].item()) == ((8, 12) if n else (2, 1))


def test_a_loop_fills_an_array_and_gradients_come_back_through_it(run):
    def powers(x, n):
        def body(i, value, array):
            return i + 1, value * x, paddle.tensor.array_write(value, i, array)

        start = [paddle.zeros_like(n), x, paddle.tensor.create_array(x.dtype)]
        return paddle.tensor.tensor_array_to_tensor(nn.while_loop(lambda i, *_: i < n, body, start)[2], 0)[0]

    found = run(powers, x=[2.0], n=[3])

    assert (found.out.tolist(), found.grads["x"].item()) == ([2, 4, 8], 1 + 4 + 12)


def test_a_loop_changes_the_variables_it_is_given_only_before_pir(static_mode, running_as):
    for zeros, after in ((paddle.zeros, 0 if running_as == "3.3" else 3), (layers.zeros, 3)):
        with fluid.program_guard(fluid.Program()):
            i = zeros([1], "int64")
            (last,) = nn.while_loop(lambda i: i < 3, lambda i: i + 1, [i])
            assert np.ravel(fluid.Executor().run(fetch_list=[i, last])).tolist() == [after, 3]


def test_switch_runs_the_first_case_that_holds(graph):
    step, chosen = layers.autoincreased_step_counter(), layers.create_global_var([1], 0, "float32", True)
    with layers.Switch() as switch:
        for limit in (2, 3):
            with switch.case(step < limit):
                layers.fill_constant([1], "float32", limit, out=chosen)
        with switch.default():
            layers.fill_constant([1], "float32", 9, out=chosen)

    assert [graph(chosen).item() for _ in range(3)] == [2, 3, 9]


@pytest.mark.parametrize("rows", [[1.0, -2.0, 3.0], [1.0, 2.0]])
def test_if_else_sends_each_row_its_own_way(graph, rows):
    x = graph.input(np.array(rows)[:, None])
    both = layers.IfElse(x > 0)
    with both.true_block():
        both.output(both.input(x) * 10)
    with both.false_block():
        both.output(layers.square(both.input(x)))

    assert graph(*both())[:, 0].tolist() == [row * 10 if row > 0 else row**2 for row in rows]
    graph.check_gradients(both()[0])


STEPS = np.arange(8)
SCHEDULES = {
    "piecewise_decay": (([2, 5], [1, 0.5, 0.1]), [1, 1, 0.5, 0.5, 0.5, 0.1, 0.1, 0.1]),
    "exponential_decay": ((0.1, 3, 0.5, True), 0.1 * 0.5 ** (STEPS // 3)),
    "natural_exp_decay": ((0.1, 3, 0.5), 0.1 * np.exp(-0.5 * STEPS / 3)),
    "inverse_time_decay": ((0.1, 3, 0.5), 0.1 / (1 + 0.5 * STEPS / 3)),
    "polynomial_decay": ((1, 4, 0.1, 2, True), 0.9 * (1 - STEPS / np.where(STEPS <= 4, 4, 8)) ** 2 + 0.1),
    "noam_decay": ((16, 3), np.minimum((STEPS + 1) ** -0.5, (STEPS + 1) * 3**-1.5) / 4),
    "cosine_decay": ((0.1, 2, 5), 0.05 * (1 + np.cos(np.pi * (STEPS // 2) / 5))),
    "linear_lr_warmup": ((0.1, 4, 0, 1), np.where(STEPS < 4, STEPS / 4, 0.1)),
}


@pytest.mark.parametrize("name", SCHEDULES)
def test_a_schedule_advances_with_training_runs_only(graph, name):
    arguments, expected = SCHEDULES[name]
    rate = getattr(layers, name)(*arguments)
    evaluation, found = fluid.default_main_program().clone(for_test=True), []
    for _ in STEPS:
        found.append(graph(rate).item())
        graph.executor.run(evaluation)

    assert_allclose(found, expected, rtol=1e-5)


def test_a_block_in_eager_mode_says_how_to_get_a_program():
    with pytest.raises(RuntimeError, match="enable_static"), nn.control_flow.While(paddle.to_tensor([True])).block():
        pass


def test_a_1x_loop_needs_no_mode_switch():
    i, limit = layers.zeros([1], "int64"), layers.fill_constant([1], "int64", 4)
    going = layers.less_than(i, limit)
    with layers.While(going).block():
        layers.less_than(layers.increment(i), limit, cond=going)

    assert fluid.Executor().run(fetch_list=[i])[0].tolist() == [4]


@pytest.mark.parametrize("inside", [True, False])
def test_a_branch_trains_the_layers_that_come_before_it(graph, inside):
    weight = layers.create_parameter([1], "float64", attr=graph.weights([1.0]))
    hidden, flag = weight * graph.input([3.0]), graph.input([True])

    def train(loss):
        known = None if inside else loss(hidden)
        return lambda: fluid.optimizer.SGD(0.01).minimize(loss(hidden) if inside else known) and None

    layers.cond(flag, train(layers.square), train(layers.reduce_sum))

    assert_allclose(graph(weight), 1 - 0.18)
    graph.feed[flag.name] = np.array([False])
    assert_allclose(graph(weight), 1 - 0.18 - 0.03)


def test_a_branch_refuses_to_repeat_a_random_layer_for_its_gradient(graph):
    hidden = layers.dropout(layers.fc(graph.input([[1.0]]), 2), 0.5)
    with pytest.raises(NotImplementedError, match="Compute the loss before the branch"):
        layers.cond(graph.input([True]), lambda: fluid.optimizer.SGD(1).minimize(layers.mean(hidden)))


def test_1x_programs_have_gradients_for_values_that_no_parameter_feeds(graph):
    x = graph.input([3.0])
    x.stop_gradient = True
    doubled = x * 2
    fluid.backward.append_backward(layers.mean(doubled * doubled))

    assert graph(doubled.block.var(doubled.grad_name)).tolist() == [12]


def test_persistable_feeds_keep_their_lod_and_persistable_arrays_start_empty(graph):
    x, array = graph.input([[1.0], [2.0], [4.0]], [2, 1]), layers.create_array("float64")
    x.persistable = array.persistable = True
    x.lod_level = 0
    layers.array_write(layers.sequence_pool(x, "sum"), layers.array_length(array), array)

    assert [graph(layers.tensor_array_to_tensor(array, 0)[0]).ravel().tolist() for _ in "12"] == [[3, 4], [3, 4] * 2]


def test_integers_have_gradients_when_they_ask_for_them(graph):
    x = graph.input([1, 2])
    x.stop_gradient = False

    assert graph(*fluid.gradients([layers.concat([x, x])], [x])).tolist() == [2, 2]


def test_a_body_can_give_a_loop_variable_its_first_value_from_outside(graph):
    source, program = graph.input(np.float32([2, 3])), fluid.default_main_program()
    cache = fluid.data("cache", [None])

    def body(step, total, kept):
        inner, program.current_block_idx = program.current_block_idx, 0
        layers.assign(source * 10, cache)
        program.current_block_idx = inner
        return step + 1, total + kept, kept

    start = [layers.zeros([1], "int64"), layers.zeros_like(source), cache]
    assert graph(layers.while_loop(lambda step, *_: step < 2, body, start)[1]).tolist() == [40, 60]
