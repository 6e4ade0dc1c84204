"""Arguments that Paddle 1.8.5 drops or misreads, and gradients that it gets wrong. Each follows its formula here."""

import numpy as np
import pytest
from recording import wave

import paddle
from paddle.fluid import dygraph, layers


def close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6)


def test_a_warm_up_begins_at_its_start():
    schedule = dygraph.LinearLrWarmup(0.5, 4, 0.1, 0.5, begin=0)
    close([schedule().item() for _ in range(3)], [0.1, 0.2, 0.3])


def test_an_upper_limit_alone_keeps_negative_numbers(run):
    close(run(lambda x: layers.clamp(x, max=0.5), x=wave(4)).out, np.minimum(wave(4), 0.5))


@pytest.mark.parametrize(("origin_mode", "kept"), [(True, 0.75), (False, 0.25)])
def test_the_update_gate_keeps_or_replaces_the_state(origin_mode, kept):
    unit = dygraph.GRUUnit(3, origin_mode=origin_mode)
    unit.weight.set_value(np.zeros((1, 3), "float32"))
    close(unit(paddle.to_tensor([[np.log(3), 0, 0]], "float32"), paddle.ones([1, 1]))[0], [[kept]])


def test_uniform_draws_lie_between_their_limits():
    draws = layers.distributions.Uniform([10.0], [11.0]).sample([200]).numpy()
    assert 10 <= draws.min() < 10.1 and 10.9 < draws.max() <= 11


def test_soft_relu_has_a_slope_inside_its_threshold(run):
    x = wave(6)
    close(run(lambda x: layers.soft_relu(x, 0.5), x=x).grads["x"], (abs(x) < 0.5) / (1 + np.exp(-x)))


def test_shuffled_channels_get_their_own_gradients(run):
    weights = np.arange(6, dtype="float32").reshape(1, 6, 1, 1)
    result = run(lambda x: layers.shuffle_channel(x, 2) * paddle.assign(weights), x=wave(1, 6, 1, 1))
    close(result.grads["x"].ravel(), [0, 2, 4, 1, 3, 5])
