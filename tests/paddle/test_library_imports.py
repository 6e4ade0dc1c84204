"""Paths and helpers outside Paddle's documented API that libraries such as PaddleNLP import."""

import importlib

import numpy as np
import pytest

import paddle


@pytest.mark.parametrize(
    "path",
    ["paddle.amp.auto_cast", "paddle.distributed.communication.reduce", "paddle.distributed.fleet.recompute.recompute"],
)
def test_importing_a_submodule_keeps_the_function_of_its_name(path):
    package, _, name = path.rpartition(".")
    function = getattr(importlib.import_module(path), name)
    assert callable(function)
    assert getattr(importlib.import_module(package), name) is function


def test_amp_state():
    from paddle.amp.auto_cast import amp_state

    assert amp_state() is None
    with paddle.amp.auto_cast(dtype="bfloat16"):
        assert amp_state().amp_dtype == "bfloat16"


def test_one_endpoint_of_each_machine():
    from paddle.utils.download import _get_unique_endpoints

    assert _get_unique_endpoints(["b:2", "a:2", "a:1"]) == {"a:1", "b:2"}


def test_switching_random_states_replays_and_goes_on():
    from paddle.distributed.fleet.recompute.recompute import switch_rng_state_tracker

    paddle.seed(3)
    start = paddle.get_rng_state()
    draws = [paddle.rand([3]).numpy() for _ in range(3)]
    paddle.seed(3)
    paddle.rand([3]), paddle.rand([3])
    with switch_rng_state_tracker(start, None):
        np.testing.assert_array_equal(paddle.rand([3]).numpy(), draws[0])
    np.testing.assert_array_equal(paddle.rand([3]).numpy(), draws[2])


def test_paddles_own_wrappers_are_refused():
    from paddle.distributed.fleet.meta_optimizers.dygraph_optimizer.hybrid_parallel_optimizer import (
        HybridParallelOptimizer,
    )

    with pytest.raises(NotImplementedError, match="distributed_optimizer"):
        HybridParallelOptimizer(None)


def test_a_part_of_an_embedding_gives_zeros_for_other_ids():
    table, ids = paddle.arange(6.0).reshape([3, 2]), paddle.to_tensor([0, 2, 4, 5])
    assert paddle.distributed.collective._c_lookup_table(table, ids, 2).tolist() == [[0, 0], [0, 1], [4, 5], [0, 0]]


def test_calls_on_a_servers_tables_are_refused():
    with pytest.raises(NotImplementedError, match="Parameter servers"):
        paddle.distributed.fleet.load_model("model", 0)


def test_the_tracer_tells_the_amp_settings():
    tracer, levels = paddle.framework._dygraph_tracer(), paddle.core.AmpLevel
    assert (tracer._amp_level, tracer._amp_dtype) == (levels.O0, "float32")
    with paddle.amp.auto_cast(custom_black_list=["relu"], level="O2", dtype="bfloat16"):
        assert (tracer._amp_level, tracer._amp_dtype) == (levels.O2, "bfloat16")
        assert "relu" in tracer._get_amp_op_list()[1]


def test_a_parameter_from_a_tensor():
    made = paddle.base.framework.EagerParamBase.from_tensor(tensor=paddle.ones([2]), trainable=False, name="scale")
    assert (made.tolist(), made.stop_gradient, made.name) == ([1, 1], True, "scale")


def test_a_strategy_takes_the_hints_of_a_build_strategy_and_no_unknown_name():
    strategy = paddle.distributed.fleet.DistributedStrategy()
    strategy.enable_sequential_execution, strategy.exec_strategy.num_threads = True, 4
    assert (strategy.enable_sequential_execution, strategy.exec_strategy.num_threads) == (True, 4)
    with pytest.raises(AttributeError, match="enable_everything"):
        strategy.enable_everything = True


def test_what_detection_libraries_import_for_their_own_ops():
    from paddle.common_ops_import import Variable

    assert Variable is paddle.static.Variable is paddle.fluid.framework.Variable
