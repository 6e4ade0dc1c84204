"""How 1.x code shares a process with later code: when a call is eager, and when it belongs to a program."""

import numpy as np
import pytest

import paddle
from paddle import fluid
from paddle.fluid import dygraph, layers

ONES = np.ones((2, 3), "float32")


def test_a_layer_inside_a_program_guard_is_static_until_the_guard_ends():
    with fluid.program_guard(fluid.Program()):
        assert type(layers.zeros([2], "float32")) is fluid.Variable
        with dygraph.guard():
            assert layers.ones([2], "float32").numpy().tolist() == [1, 1]
        assert not paddle.in_dynamic_mode()
    assert paddle.in_dynamic_mode()
    assert layers.mean(paddle.to_tensor(ONES)).numpy().tolist() == [1]


def test_layers_data_adds_a_batch_axis_and_stays_static():
    assert (layers.data("x", [3]).shape, layers.data("y", [3, None]).shape) == ((-1, 3), (3, -1))
    assert not paddle.in_dynamic_mode()


def test_a_script_that_starts_with_constants_still_builds_a_graph():
    weight = layers.create_parameter([3], "float32", default_initializer=fluid.initializer.Constant(2))
    tripled = layers.scale(weight, 3.0)
    assert tripled.numpy().tolist() == [6, 6, 6]
    loss = layers.reduce_sum(fluid.data("x", [None, 3]) * tripled)
    fluid.optimizer.SGD(0.5).minimize(loss)
    executor = fluid.Executor()
    executor.run(fluid.default_startup_program())
    got = executor.run(feed={"x": ONES}, fetch_list=[loss, weight])
    assert (weight.name, got[0].tolist(), got[1].tolist()) == ("create_parameter_0.w_0", [36], [-1, -1, -1])


def test_running_the_default_program_draws_its_first_calls_anew():
    noise = layers.uniform_random([4])
    first, second = (fluid.Executor().run(fetch_list=[noise])[0] for _ in range(2))
    assert first.shape == (4,) and first.tolist() != second.tolist()


def test_eager_results_stay_tensors_when_a_graph_follows():
    of_data, constant = layers.relu(paddle.to_tensor(ONES)), layers.ones([2], "float32")
    paddle.enable_static()
    fluid.data("x", [3])
    assert (of_data.numpy().sum(), constant.numpy().sum()) == (6, 2)


def test_arithmetic_on_the_first_constants_can_be_fetched():
    first = layers.fill_constant([2], "float32", 3)
    total = first + layers.ones([2], "float32")
    assert [each.tolist() for each in fluid.Executor().run(fetch_list=[total, first])] == [[4, 4], [3, 3]]


@pytest.mark.release(None)
def test_an_operand_lines_up_with_the_batch_axis_unless_the_script_is_for_2_x():
    states, mask = fluid.data("states", [None, 3, 4]), fluid.data("mask", [None, 3])
    feed = {"states": np.ones((2, 3, 4), "float32"), "mask": np.float32([[1, 1, 0], [1, 0, 0]])}
    assert fluid.Executor().run(feed=feed, fetch_list=[states * mask])[0].sum(2).tolist() == [[4, 4, 0], [4, 0, 0]]
    losses = fluid.data("losses", [None, 3, 1, 1])
    assert (losses * mask).shape == (-1, 3, 1, 1)
    paddle.enable_static()
    with fluid.program_guard(fluid.Program()):
        assert (fluid.data("losses", [None, 3, 1, 1]) * fluid.data("mask", [None, 3])).shape == (-1, 3, -1, 3)
