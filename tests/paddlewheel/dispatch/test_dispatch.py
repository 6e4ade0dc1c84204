"""What surrounds an eager call (profiling, retained gradients, interceptors, `out`) leaves other calls as they are."""

import json
import threading

import numpy as np
import pytest
import torch

import paddle
from paddle import fluid, profiler
from paddlewheel.dispatch import CallableOp


def _profiled(function, tmp_path):
    """The function's result, and the names of what ran."""
    with profiler.Profiler(on_trace_ready=lambda done: done.export(str(tmp_path / "trace.json"))):
        result = function()
    return result, [event["name"] for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]]


def test_to_static_is_captured_under_the_profiler(tmp_path):
    function = paddle.jit.to_static(lambda x: paddle.tanh(x) * 2)
    x = paddle.to_tensor([0.5, 1.0])

    result, names = _profiled(lambda: [function(x), function(x)][-1], tmp_path)

    assert function.get_traced_count() == 1
    assert "aten::tanh" in names
    np.testing.assert_allclose(result.numpy(), np.tanh([0.5, 1.0]) * 2, rtol=1e-6)


def test_a_profile_shows_the_op_that_an_operator_runs_without_it(tmp_path):
    x = paddle.ones([2])
    _, names = _profiled(lambda: x + 1, tmp_path)
    assert "add" in names and "scale" not in names


def test_a_flag_outlasts_the_block_in_which_it_was_set():
    x = paddle.to_tensor([3.0], stop_gradient=False)
    with paddle.amp.auto_cast(dtype="bfloat16"):
        paddle.set_flags({"FLAGS_check_nan_inf": True, "FLAGS_retain_grad_for_all_tensor": True})
    paddle.set_flags({"FLAGS_check_nan_inf": False})
    try:
        doubled = x * 2
    finally:
        paddle.set_flags({"FLAGS_retain_grad_for_all_tensor": False})
    function = paddle.jit.to_static(lambda x: x * x)
    squared = function(doubled)
    (squared * 1).backward()

    assert (doubled.grad.item(), squared.grad) == (12, None)
    assert function.get_traced_count() == 1


def test_a_guard_retains_the_gradients_of_every_kind_of_result():
    with fluid.dygraph.guard():
        x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
        total = x + x
        given = paddle.add(total, x, out=paddle.zeros([2]))
        first, second = paddle.split(given, 2)
        (first * 5 + second * 7).backward()

    assert [each.grad.tolist() for each in (total, given, first, second)] == [[5, 7], [5, 7], [5], [7]]


def test_mixed_precision_in_one_thread_leaves_the_others_alone():
    x, found = paddle.ones([2, 2]), []
    with paddle.amp.auto_cast(dtype="bfloat16"):
        thread = threading.Thread(target=lambda: found.append((x @ x).dtype))
        thread.start()
        thread.join()
        found.append((x @ x).dtype)
    assert found == [paddle.float32, paddle.bfloat16]


def test_the_run_fixture_catches_a_view_that_is_not_declared(run):
    def undeclared(x: torch.Tensor) -> torch.Tensor:
        return x.view(-1)

    with pytest.raises(AssertionError, match="undeclared must declare VIEW"):
        run(lambda x: CallableOp(undeclared)(x), x=np.ones(2, "float32"))


def test_a_layers_new_tensor_holds_nothing_yet():
    assert not paddle.nn.Layer().create_tensor()._is_initialized()  # As in Paddle 3.3.1.


def test_out_may_be_an_input_that_the_gradient_needs():
    x = paddle.to_tensor([3.0], stop_gradient=False)
    y = x * 2
    paddle.multiply(y, y, out=y).backward()
    assert (y.item(), x.grad.item()) == (36, 24)
