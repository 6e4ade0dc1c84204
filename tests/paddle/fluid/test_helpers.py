"""Corners of `fluid` that Paddle 1.8.5 lacks or cannot run on a CPU, against their formulas."""

import io
import logging

import numpy as np
import pytest
from recording import filled, started, wave

import paddle
from paddle import fluid
from paddle.fluid import dygraph, layers

pytestmark = pytest.mark.release("1.8")


def close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6)


def test_fc_makes_its_parameters_at_the_first_call():
    layer, x = dygraph.FC("fc", 2, act="tanh"), wave(3, 2, 2)
    layer(paddle.to_tensor(x))
    close(filled(layer)(paddle.to_tensor(x)), np.tanh(x.reshape(3, 4) @ layer.weight.numpy() + layer.bias.numpy()))


def test_layers_over_sequences_keep_their_parameters(static_mode):
    x, ones = fluid.data("x", [None, 1], lod_level=1), fluid.ParamAttr(initializer=fluid.initializer.Constant(1.0))
    ahead, around = dygraph.nn.RowConv("ahead", 1, ones), dygraph.nn.SequenceConv("around", 1, param_attr=ones)
    outs = [ahead(x), around(x), ahead(x)]
    executor = fluid.Executor()
    executor.run(fluid.default_startup_program())
    feed = {"x": fluid.create_lod_tensor(np.float32([[1], [2], [4]]), [[2, 1]], fluid.CPUPlace())}
    found = executor.run(feed=feed, fetch_list=outs, return_numpy=False)
    close([np.array(each).ravel() for each in found], [[3, 2, 4], [3, 3, 4], [3, 2, 4]])
    assert len(fluid.default_main_program().all_parameters()) == 3


def test_each_matrix_of_a_stack_has_its_own_weights(static_mode):
    out = fluid.contrib.layers.batch_fc(fluid.data("x", [2, 3, 4]), [2, 4, 1], "w", [2, 1], "b")
    executor = started(fluid)
    weight, bias = (fluid.io.get_parameter_value_by_name(name, executor) for name in "wb")
    close(executor.run(feed={"x": wave(2, 3, 4)}, fetch_list=[out])[0], wave(2, 3, 4) @ weight + bias[:, None])


def test_operations_and_their_pairs_are_counted(static_mode):
    layers.tanh(layers.relu(layers.relu(fluid.data("x", [1]))))
    alone, pairs = fluid.contrib.op_freq_statistic(fluid.default_main_program())
    assert (dict(alone), dict(pairs)) == ({"relu": 2, "tanh": 1}, {"relu->relu": 1, "relu->tanh": 1})


def test_a_trainer_takes_its_batch_of_each_full_round(monkeypatch):
    monkeypatch.setenv("PADDLE_TRAINERS_NUM", "3")
    monkeypatch.setenv("PADDLE_TRAINER_ID", "1")
    assert list(fluid.contrib.reader.distributed_batch_reader(lambda: range(8))()) == [1, 4]


def test_a_rate_that_is_set_moves_the_next_step():
    layer = dygraph.Linear(1, 1)
    optimizer = fluid.optimizer.SGD(0.5, parameter_list=layer.parameters())
    optimizer.set_lr(0.25)
    (loss := layer(paddle.ones([1, 1]))).backward()
    optimizer.minimize(loss)
    close(layer.bias, [-0.25])


def test_unbind_drops_the_axis(run):
    close(run(lambda x: layers.unbind(x, 1), x=wave(2, 3)).outs, wave(2, 3).T)


def test_a_metric_reports_its_state():
    metric = fluid.metrics.Accuracy("top")
    metric.update(0.5, 4)
    assert metric.get_config() == {"name": "top", "states": {"value": 2.0, "weight": 4}}


def test_a_logger_has_the_level_and_format_asked_for():
    logger = fluid.log_helper.get_logger("own_logger", logging.WARNING, "<%(message)s>")
    logger.handlers[0].setStream(written := io.StringIO())
    logger.info("quiet")
    logger.warning("loud")
    assert written.getvalue() == "<loud>\n"
