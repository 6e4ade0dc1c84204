"""Saved state goes to its own parameter, whole, or loading raises."""

import numpy as np
import pytest

import paddle
from paddle import nn, optimizer

X = np.ones((1, 2), "float32")


def trained(make=optimizer.Adam):
    """Two layers of one shape, whose gradients are 100 and 1."""
    net = nn.LayerList([nn.Linear(2, 2, bias_attr=False) for _ in range(2)])
    updater = make(parameters=net.parameters())
    step(net, updater, 100, 1)
    return net, updater


def step(net, updater, *factors):
    updater.clear_grad()
    sum(layer(paddle.to_tensor(X)).sum() * factor for layer, factor in zip(net, factors, strict=True)).backward()
    updater.step()


def moments(net, updater):
    state = updater.state_dict()
    firsts = {key.partition("_moment1")[0]: value for key, value in state.items() if "_moment1" in key}
    return [firsts[each.name].numpy().mean() for each in net.parameters()]


def as_arrays(state):
    return {key: value.numpy() for key, value in state.items()}


@pytest.mark.parametrize("weights_first", [True, False])
@pytest.mark.parametrize("order", [list, reversed])
def test_state_follows_its_parameter_whatever_the_order_of_keys(order, weights_first):
    old, saved = trained()
    state, weights = dict(order(as_arrays(saved.state_dict()).items())), as_arrays(old.state_dict())
    step(old, saved, 1, 1)
    net = nn.LayerList([nn.Linear(2, 2, bias_attr=False) for _ in range(2)])
    updater = optimizer.Adam(parameters=list(order(net.parameters())))
    loads = [lambda: net.set_state_dict(weights), lambda: updater.set_state_dict(state)]
    for load in loads if weights_first else loads[::-1]:
        load()
    step(net, updater, 0, 0)
    np.testing.assert_allclose(moments(net, updater), [9, 0.09], rtol=1e-5)


def test_the_state_of_another_live_model_stops_the_first_step():
    (_other, saved), (net, updater) = trained(), trained()
    before = net[0].weight.numpy()
    updater.set_state_dict(saved.state_dict())
    with pytest.raises(ValueError, match="another parameter of this process"):
        step(net, updater, 1, 1)
    np.testing.assert_array_equal(net[0].weight.numpy(), before)


def test_state_for_some_parameters_does_only_while_the_others_have_no_gradient():
    net, saved = trained()
    half = {key: value for key, value in saved.state_dict().items() if key.startswith(net[0].weight.name)}
    updater = optimizer.Adam(parameters=net.parameters())
    updater.set_state_dict(half)
    with pytest.raises(ValueError, match=f"nothing for .*{net[1].weight.name}"):
        step(net, updater, 1, 1)
    net[1].weight.clear_gradient(False)
    step(net[:1], updater, 0)
    np.testing.assert_allclose(moments(net[:1], updater), [9], rtol=1e-5)


@pytest.mark.parametrize("damage", ["slot", "parameter", "shape", "schedule"])
def test_state_that_does_not_fit_changes_nothing(damage):
    net, updater = trained(lambda parameters: optimizer.Adam(optimizer.lr.StepDecay(0.1, 1), parameters=parameters))
    state = {key: value if key == "LR_Scheduler" else value * 0 for key, value in updater.state_dict().items()}
    state["LR_Scheduler"] = {"last_epoch": 7, "last_lr": 0.5}
    last = net[1].weight.name
    lost = {"slot": f"{last}_moment2", "parameter": last, "schedule": "LR_"}.get(damage, ())
    state = {key: value for key, value in state.items() if not key.startswith(lost)}
    if damage == "shape":
        state[f"{last}_moment2_0"] = np.zeros(3, "float32")
    with pytest.raises(ValueError, match="LR_Scheduler" if damage == "schedule" else last):
        updater.set_state_dict(state)
    np.testing.assert_allclose([*moments(net, updater), updater.get_lr()], [10, 0.1, 0.1], rtol=1e-5)


def test_a_wrapper_refuses_state_without_its_own_part():
    _, updater = trained(lambda parameters: paddle.incubate.LookAhead(optimizer.Adam(parameters=parameters)))
    with pytest.raises(ValueError, match="lacks"):
        updater.set_state_dict(updater.inner_optimizer.state_dict())


def test_lbfgs_has_paddles_keys_and_refuses_half_of_them():
    weight = paddle.to_tensor([1.0, -2.0], stop_gradient=False)
    updater = optimizer.LBFGS(0.1, 3, parameters=[weight])

    def closure():
        updater.clear_grad()
        (loss := (weight**4).sum()).backward()
        return loss

    updater.step(closure)
    state = updater.state_dict()["state"]
    assert {"alpha", "old_sk", "old_yk", "ro", "H_diag"} <= state.keys()
    del state["old_sk"]
    with pytest.raises(ValueError, match="old_sk"):
        updater.set_state_dict({"state": state})


def test_an_eager_average_is_restored():
    layer = nn.Linear(1, 1, nn.initializer.Constant(4), False)
    first, second = (paddle.static.ExponentialMovingAverage(0.5, parameters=layer.parameters()) for _ in range(2))
    first.update()
    second.set_state_dict(first.state_dict())
    layer.weight.set_value(np.ones((1, 1), "float32"))
    second.update()
    with second.apply():
        assert layer.weight.item() == pytest.approx((4 * 0.25 + 1 * 0.5) / 0.75)


def test_a_distributed_checkpoint_without_a_key_loads_nothing(tmp_path):
    paddle.distributed.save_state_dict({"w": paddle.ones([2])}, tmp_path)
    state = {"w": paddle.zeros([2]), "b": paddle.zeros([2])}
    with pytest.raises(ValueError, match="no value for"):
        paddle.distributed.load_state_dict(state, tmp_path)
    assert not state["w"].any()


def test_a_programs_state_loads_from_the_names_of_the_first_release(static_mode):
    """That release called the first of these layers `depthwise_conv2d_0`, and so the second `conv2d_0`."""
    x = paddle.static.data("x", [1, 1, 1, 1])
    for use_cudnn in (False, True):
        x = paddle.static.nn.conv2d(x, 1, 1, bias_attr=False, use_cudnn=use_cudnn)
    (updater := optimizer.Momentum()).minimize(x.sum())
    paddle.static.Executor().run(paddle.static.default_startup_program())
    stored = {"depthwise_conv2d_0": 1, "conv2d_0": 2}
    updater.set_state_dict({f"{k}.w_0_velocity_0": np.full([1] * 4, v, "float32") for k, v in stored.items()})
    found = {key: np.array(value.get_value()).item() for key, value in updater.state_dict().items()}
    assert found == {"conv2d_0.w_0_velocity_0": 1, "conv2d_1.w_0_velocity_0": 2}
