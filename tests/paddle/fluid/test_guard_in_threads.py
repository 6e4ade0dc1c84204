"""A `dygraph.guard` in a worker thread is that thread's own."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import paddle
from paddle import fluid

pytestmark = pytest.mark.real_device


def dropped():
    """Whether the eager dropout of 1.x trains, as the last `train()` or `eval()` tells it to."""
    return not fluid.layers.dropout(paddle.ones([100]), 0.5).numpy().all()


def while_a_worker_is_in_a_guard(first, meanwhile, then):
    entered, done = threading.Event(), threading.Event()

    def work():
        with fluid.dygraph.guard():
            try:
                first()
            finally:
                entered.set()
            assert done.wait(30)
            return then()

    with ThreadPoolExecutor(1) as pool:
        worker = pool.submit(work)
        try:
            assert entered.wait(30)
            seen = meanwhile()
        finally:
            done.set()
        return seen, worker.result()


def test_the_main_thread_builds_its_program_while_a_worker_computes():
    x = fluid.data("x", [None, 2])

    def compute():
        layer = fluid.dygraph.Linear(2, 1, fluid.initializer.Constant(2.0))
        return layer.weight.name, float(layer(fluid.dygraph.to_variable(np.ones((1, 2), "float32"))).numpy())

    built, computed = while_a_worker_is_in_a_guard(
        lambda: None, lambda: (fluid.in_dygraph_mode(), fluid.layers.fc(x, 1).block.program), compute
    )
    assert built == (False, fluid.default_main_program())
    assert computed == ("linear_0.w_0", 4.0)
    assert not fluid.in_dygraph_mode()


def test_a_worker_stays_eager_when_the_main_thread_turns_static():
    _, eager = while_a_worker_is_in_a_guard(lambda: None, paddle.enable_static, fluid.in_dygraph_mode)
    assert eager
    assert not fluid.in_dygraph_mode()


def test_eval_in_a_worker_leaves_the_main_thread_training():
    paddle.nn.ReLU().train()
    assert while_a_worker_is_in_a_guard(lambda: paddle.nn.ReLU().eval(), dropped, dropped) == (True, False)


def test_a_captured_function_follows_the_mode_of_its_thread():
    drop = paddle.jit.to_static(lambda x: fluid.layers.dropout(x, 0.5), full_graph=True)

    def trains():
        return not drop(paddle.ones([100])).numpy().all()

    paddle.nn.ReLU().train()
    assert trains()
    assert while_a_worker_is_in_a_guard(lambda: paddle.nn.ReLU().eval(), trains, trains) == (True, False)
