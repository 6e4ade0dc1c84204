"""A captured layer trains through a compiled gradient, and nobody can tell."""

import copy
import gc
import warnings

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import paddle
import paddle.nn.functional as F
from paddle import nn


@pytest.fixture(autouse=True)
def no_silent_fallback():
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        yield


def leaf(*values):
    return paddle.to_tensor(list(values), stop_gradient=False)


def convnet():
    block = [nn.Conv2D(2, 3, 3), nn.BatchNorm2D(3), nn.ReLU(), nn.MaxPool2D(2)]
    return nn.Sequential(*block, nn.Flatten(), nn.Dropout(0.3), nn.Linear(12, 2)), [4, 2, 6, 6]


def encoder():
    return nn.TransformerEncoderLayer(8, 2, 16, dropout=0.2, attn_dropout=0.0), [2, 3, 8]


def first_order(net, x):
    (net(x).sin().sum() + net(x * 2).sin().sum()).backward()


def penalized(net, x):
    (slope,) = paddle.grad(net(x).sin().sum(), x, create_graph=True)
    slope.square().sum().backward()


def twice(net, x):
    loss = net(x).sin().sum()
    loss.backward(retain_graph=True)
    loss.backward()


@pytest.mark.parametrize("use", [first_order, penalized, twice])
@pytest.mark.parametrize("make", [convnet, encoder])
def test_gradients_and_state_are_those_of_eager_mode(make, use):
    eager, shape = make()
    found = []
    for net in (copy.deepcopy(eager), paddle.jit.to_static(eager)):
        paddle.seed(1)
        for _ in range(2):
            x = paddle.randn(shape)
            x.stop_gradient = False
            use(net, x)
        grads = [paddle.zeros_like(each) if each.grad is None else each.grad for each in (x, *net.parameters())]
        found.append([*grads, *net.state_dict().values(), paddle.rand([1])])
    for expected, actual in zip(*found, strict=True):
        np.testing.assert_allclose(actual.numpy(), expected.numpy(), rtol=1e-3, atol=1e-4)


STEPS = [
    paddle.add, paddle.multiply, paddle.matmul, paddle.maximum, lambda a, b: F.relu(a + b), lambda a, b: a.t(),
    lambda a, b: F.softmax(a), lambda a, b: a.detach() * b, lambda a, b: a.cumsum(0), lambda a, b: a.tanh(),
    lambda a, b: paddle.concat([a, b])[1:3], lambda a, b: a - b.mean(), lambda a, b: paddle.ones_like(a),
    lambda a, b: (a > b).astype(a.dtype),
]  # fmt: skip


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, len(STEPS) - 1), st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=6),
    st.lists(st.booleans(), min_size=2, max_size=2),
    st.lists(st.sampled_from([[0], [1], [0, 1]]), min_size=1, max_size=3),
)
def test_any_function_has_its_eager_gradient_for_any_of_its_results(recipe, stopped, rounds):
    def function(*values):
        for step, first, second in recipe:
            values += (STEPS[step](values[first % len(values)], values[second % len(values)]),)
        return values[-2:]

    def outcome(function, chosen):
        arrays = np.random.default_rng(0).normal(size=(2, 2, 2))
        inputs = [paddle.to_tensor(array, stop_gradient=stop) for array, stop in zip(arrays, stopped, strict=True)]
        results = function(*inputs)
        sum(results[each].sin().sum() for each in chosen).backward()
        grads = [each.grad for each in inputs if each.grad is not None]
        return [each.stop_gradient for each in results], [each.grad is None for each in inputs], [*results, *grads]

    static = paddle.jit.to_static(function)
    for chosen in rounds:
        actual, expected = outcome(static, chosen), outcome(function, chosen)
        assert actual[:2] == expected[:2]
        np.testing.assert_allclose(np.array(actual[2]), np.array(expected[2]), rtol=1e-9, atol=1e-12)


def test_the_function_is_one_step_of_the_backward_pass():
    result = paddle.jit.to_static(lambda x: x.sin().exp() * 2)(leaf(1.0))
    (source,) = result.grad_fn.next_functions
    assert source.next_functions == []


def test_hooks_on_inputs_and_results_run_once():
    x = leaf(3.0)
    x.register_hook(lambda grad: grad + 1)
    y = paddle.jit.to_static(lambda x: x * x)(x)
    y.register_hook(lambda grad: grad * 10)
    y.backward()
    assert x.grad.tolist() == [61]


def test_no_grad_and_frozen_parameters_get_no_gradient():
    layer, x = paddle.jit.to_static(nn.Linear(1, 1)), paddle.to_tensor([[2.0]])
    with paddle.no_grad():
        assert layer(x).stop_gradient
    layer(x).backward()
    layer.weight.stop_gradient = True
    layer(x).backward()
    assert (layer.weight.grad.tolist(), layer.bias.grad.tolist()) == ([[2]], [2])


def test_independent_results_each_have_a_backward_pass():
    function = paddle.jit.to_static(lambda x, y: (x * x, y.sqrt()))
    for _ in range(3):
        x, y = leaf(3.0), leaf(4.0)
        first, second = function(x, y)
        first.backward()
        assert (x.grad.tolist(), y.grad) == ([6], None)
        second.backward()
        assert y.grad.tolist() == [0.25]


def test_an_unused_result_with_an_infinite_slope_does_no_harm():
    x = leaf(0.0)
    paddle.jit.to_static(lambda x: (x * 2, x.sqrt()))(x)[0].backward()
    assert x.grad.tolist() == [2]


def test_a_result_may_be_changed_but_a_needed_input_may_not():
    function, x = paddle.jit.to_static(lambda x: (x * x).exp()), leaf(1.0)
    function(x).scale_(2.0).backward()
    np.testing.assert_allclose(x.grad.numpy(), [4 * np.e], rtol=1e-6)
    result = function(y := x * 1)
    y.scale_(2.0)
    with pytest.raises(RuntimeError, match="changed in place"):
        result.backward()


def test_the_backward_pass_frees_what_it_needed():
    function = paddle.jit.to_static(lambda x: x.sin().cos().sum())

    def count():
        gc.collect()
        return sum(
            type(each).__module__ == "torch" and getattr(each, "shape", ()) == (137,) for each in gc.get_objects()
        )

    x = leaf(*[1.0] * 137)
    loss = function(x * 2)
    held = count()
    loss.backward()
    x.clear_gradient(False)
    assert count() == 1 < held
    with pytest.raises(RuntimeError, match="retain_graph"):
        loss.backward()


def test_no_gradient_passes_an_op_that_has_none():
    def best_score(x):
        return paddle.text.viterbi_decode(x.reshape([1, 1, 2]), paddle.zeros([2, 2]), paddle.to_tensor([1]), False)[0]

    assert paddle.jit.to_static(best_score)(leaf(1.0, 2.0)).stop_gradient
