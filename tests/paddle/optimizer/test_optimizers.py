import copy
import json
import runpy
import signal
import types
from pathlib import Path

import numpy as np
import pytest

import paddle
from paddle import fluid, static

HERE = Path(__file__).parent
cases = types.SimpleNamespace(**runpy.run_path(str(HERE / "cases.py")))
RECORDED = json.loads((HERE / "recorded.json").read_text())

# The formulas of these changed between releases.
SINCE_2_6, NOT_IN_2_X = pytest.mark.release("2.6", "3.3"), pytest.mark.release("1.8", "3.3")
MARKS = {"adadelta": SINCE_2_6, "lamb_undecayed": SINCE_2_6, "fluid_adam": NOT_IN_2_X, "fluid_lamb": NOT_IN_2_X}
MODERN = [pytest.param(name, marks=MARKS.get(name, ())) for name in cases.MODERN]
FLUID = [pytest.param(name, marks=MARKS.get(name, ())) for name in cases.FLUID]


def assert_recorded(got, name):
    np.testing.assert_allclose(np.ravel(got), RECORDED[name], rtol=2e-4, atol=2e-6)


def train_program(make, inputs=cases.INPUTS, after=lambda: None):
    weight = cases.new_weight()
    make(None).minimize(cases.loss_of(static.data("x", [None, 2]), weight))
    executor = static.Executor()
    executor.run(static.default_startup_program())
    for x in inputs:
        (value,) = executor.run(feed={"x": x}, fetch_list=[weight])
        after()
    return value


@pytest.mark.parametrize("name", MODERN)
def test_eager_steps_are_paddles(name):
    assert_recorded(cases.train_eagerly(name), name)


@pytest.mark.parametrize("name", MODERN)
def test_a_programs_steps_are_paddles(name, static_mode):
    assert_recorded(train_program(cases.MODERN[name]), name)


@pytest.mark.parametrize("name", FLUID)
def test_fluid_steps_are_those_of_1_8(name):
    assert_recorded(cases.train_fluid(name), name)


@pytest.mark.parametrize("name", cases.SCHEDULES)
def test_schedules_are_paddles(name):
    assert_recorded(cases.rates(name), name)


@pytest.mark.parametrize("name", cases.SCHEDULES)
def test_a_schedule_resumes(name):
    first, second = (cases.SCHEDULES[name](paddle.optimizer.lr) for _ in range(2))
    for _ in range(6):
        first.step()
    second.set_state_dict(first.state_dict())
    second.step()
    assert second() == pytest.approx(RECORDED[name][7], rel=1e-6)


@pytest.mark.parametrize("name", MODERN)
def test_state_loads_into_a_second_copy_with_other_names(name, tmp_path):
    weight, twin = cases.new_weight(), cases.new_weight()
    optimizer, resumed = cases.MODERN[name]([weight]), cases.MODERN[name]([twin])
    twin.set_value(cases.steps(weight, optimizer, cases.INPUTS[:4]))
    paddle.save(optimizer.state_dict(), str(tmp_path / "state.pdopt"))
    resumed.set_state_dict(paddle.load(str(tmp_path / "state.pdopt")))
    assert_recorded(cases.steps(twin, resumed, cases.INPUTS[4:]), name)


def test_state_has_paddles_keys_and_refuses_what_does_not_fit():
    layer = paddle.nn.Linear(2, 2, bias_attr=False)
    optimizer = paddle.optimizer.Adam(paddle.optimizer.lr.StepDecay(0.1, 2), parameters=layer.parameters())
    cases.steps(layer.weight, optimizer)
    state = optimizer.state_dict()
    slots = "moment1", "moment2", "beta1_pow_acc", "beta2_pow_acc"
    assert list(state) == [*(f"linear_0.w_0_{slot}_0" for slot in slots), "LR_Scheduler"]
    with pytest.raises(ValueError, match=r"has the shape \[2, 2\], but .* needs \[2, 3\]"):
        paddle.optimizer.Adam(parameters=[paddle.nn.Linear(2, 3).weight]).set_state_dict(state)
    with pytest.raises(ValueError, match="for 1 parameters"):
        paddle.optimizer.Adam(parameters=paddle.nn.Linear(2, 2).parameters()).set_state_dict(state)
    with pytest.raises(ValueError, match="Momentum has no use"):
        paddle.optimizer.Momentum(parameters=layer.parameters()).set_state_dict(state)


def test_groups_have_their_own_rate_and_decay():
    first, second = (paddle.to_tensor([2.0], stop_gradient=False) for _ in range(2))
    groups = [{"params": [first]}, {"params": [second], "learning_rate": 0.5, "weight_decay": 1.0}]
    (first + second).backward()
    paddle.optimizer.SGD(0.1, groups, weight_decay=0.25).step()
    np.testing.assert_allclose([first.item(), second.item()], [2 - 0.1 * 1.5, 2 - 0.05 * 3], rtol=1e-6)


@pytest.mark.parametrize("set_to_zero, expected", [(True, -1.5), (False, -1)])
def test_momentum_goes_on_over_zeroed_gradients_only(set_to_zero, expected):
    weight = paddle.to_tensor([0.0], stop_gradient=False)
    optimizer = paddle.optimizer.Momentum(1.0, 0.5, [weight])
    weight.sum().backward()
    optimizer.step()
    optimizer.clear_grad(set_to_zero)
    optimizer.step()
    assert weight.item() == expected


def test_a_schedule_reaches_a_program(static_mode):
    schedule = paddle.optimizer.lr.PiecewiseDecay([3], [0.1, 0.0])
    stopped = train_program(lambda _: paddle.optimizer.SGD(schedule), after=schedule.step)
    expected = cases.START.copy()
    for x in cases.INPUTS[:3]:
        expected -= 0.1 * x.T @ (x @ expected - 1) / 3
    np.testing.assert_allclose(stopped, expected, rtol=1e-5)


def test_gradient_merge_equals_larger_batches():
    merging = lambda params: fluid.optimizer.GradientMergeOptimizer(cases.MODERN["adam"](params), 2)  # noqa: E731
    weight, twin = cases.new_weight(), cases.new_weight()
    expected = cases.steps(weight, cases.MODERN["adam"]([weight]), cases.INPUTS.reshape(4, 6, 2))
    np.testing.assert_allclose(cases.steps(twin, merging([twin])), expected, rtol=1e-5)
    paddle.enable_static()
    np.testing.assert_allclose(train_program(merging), expected, rtol=1e-5)


def test_a_fluid_decay_moves_on_with_each_update():
    weight = paddle.to_tensor([0.0], stop_gradient=False)
    optimizer = fluid.optimizer.SGD(fluid.dygraph.ExponentialDecay(1.0, 1, 0.5), [weight])
    for _ in range(3):
        (loss := weight.sum()).backward()
        optimizer.minimize(loss)
        optimizer.clear_gradients()
    assert (weight.item(), optimizer.current_step_lr()) == (-1.75, 0.25)


def test_plateau_lowers_the_rate_after_its_patience():
    schedule, rates = paddle.optimizer.lr.ReduceOnPlateau(1.0, factor=0.5, patience=1, cooldown=1), []
    for loss in (3, 2, 2, 2, 2, 2, 2, 1):
        schedule.step(loss)
        rates.append(schedule())
    assert rates == [1, 1, 1, 0.5, 0.5, 0.5, 0.25, 0.25]


def test_lbfgs_solves_least_squares():
    x, weight = cases.INPUTS.reshape(-1, 2), cases.new_weight()
    optimizer = paddle.optimizer.LBFGS(parameters=[weight], line_search_fn="strong_wolfe")

    def closure():
        optimizer.clear_grad()
        (loss := cases.loss_of(paddle.to_tensor(x), weight)).backward()
        return loss

    optimizer.step(closure)
    np.testing.assert_allclose(weight.numpy(), np.linalg.lstsq(x, np.ones((24, 2)), rcond=None)[0], atol=1e-3)


def test_a_subclass_written_for_paddle_works_and_can_be_copied():
    class Summing(paddle.optimizer.Optimizer):
        def _create_accumulators(self, block, parameters):
            for param in parameters:
                self._add_accumulator("total", param)

        def _append_optimize_op(self, block, pair):
            total = self._get_accumulator("total", pair[0])
            total.set_value(total + pair[1])
            pair[0].set_value(pair[0] - self._create_param_lr(pair) * total)

    weight = paddle.to_tensor([0.0], stop_gradient=False)
    optimizer = Summing(1.0, [weight])
    weight.sum().backward()
    optimizer.step()
    optimizer.step()
    assert weight.item() == -3
    assert [each.item() for each in copy.deepcopy(optimizer).state_dict().values()] == [2]


class Layerwise(paddle.optimizer.AdamW):
    """As model libraries write it: a quarter of the rate for biases."""

    def _append_optimize_op(self, block, pair):
        settings = pair[0].optimize_attr
        before = settings["learning_rate"]
        settings["learning_rate"] *= 0.25 if pair[0].ndim == 1 else 1
        super()._append_optimize_op(block, pair)
        settings["learning_rate"] = before


class BySpelling(paddle.optimizer.Optimizer):
    def _append_optimize_op(self, block, pair):
        rate = self._create_param_lr(pair) * (0.25 if pair[0].ndim == 1 else 1)
        inputs = {"Param": pair[0], "Grad": pair[1], "LearningRate": rate}
        return block.append_op(type="sgd", inputs=inputs, outputs={"ParamOut": pair[0]}, stop_gradient=True)


@pytest.mark.parametrize("in_program", [False, True])
@pytest.mark.parametrize("kind", [Layerwise, BySpelling])
def test_a_subclass_decides_how_each_parameter_is_updated(kind, in_program):
    if in_program:
        paddle.enable_static()
    layer = paddle.nn.Linear(1, 1, paddle.nn.initializer.Constant(0))
    loss = layer(paddle.ones([1, 1])).sum()
    if not in_program:
        loss.backward()
    kind(0.5, parameters=layer.parameters()).minimize(loss)
    found = layer.parameters()
    if in_program:
        static.Executor().run(static.default_startup_program())
        found = static.Executor().run(fetch_list=found)
    np.testing.assert_allclose([each.item() for each in found], [-0.5, -0.125], rtol=1e-4)
    assert not any(each.stop_gradient for each in layer.parameters())


def test_a_step_goes_through_a_subclass_that_changes_the_gradients():
    class Signs(paddle.optimizer.SGD):
        def _apply_optimize(self, loss, startup_program, params_grads, param_group_idx=0):
            return super()._apply_optimize(loss, startup_program, [(p, grad.sign()) for p, grad in params_grads])

    weight = paddle.to_tensor([0.0], stop_gradient=False)
    (weight * 7).backward()
    Signs(1.0, [weight]).step()
    assert weight.item() == -1


def test_error_clip_bounds_what_flows_back(static_mode):
    weight = static.create_parameter([1], "float32", default_initializer=paddle.nn.initializer.Constant(0))
    hidden = weight * 2
    hidden.error_clip = fluid.clip.ErrorClipByValue(1.5)
    paddle.optimizer.SGD(1.0).minimize((hidden * 10).sum())
    static.Executor().run(static.default_startup_program())
    assert static.Executor().run(fetch_list=[weight])[0] == [-3]


def test_a_branch_trains_the_network_before_it(static_mode):
    weight = cases.new_weight()
    output = paddle.matmul(static.data("x", [None, 2]), weight)

    def train():
        paddle.optimizer.SGD(0.1).minimize(((output - 1) ** 2).mean())

    static.nn.cond(static.data("now", [1], "bool"), train)
    static.nn.cond(paddle.zeros([1], "bool"), train)
    executor = static.Executor()
    executor.run(static.default_startup_program())
    for x in cases.INPUTS:
        for now in (True, False):
            (value,) = executor.run(feed={"x": x, "now": np.array([now])}, fetch_list=[weight])
    assert_recorded(value, "sgd")


def test_adamw_takes_the_positional_order_of_2_x():
    weight = cases.new_weight()
    optimizer = paddle.optimizer.AdamW(0.1, 0.9, 0.999, 1e-8, [weight], 0.3, None, lambda name: False)
    assert_recorded(cases.steps(weight, optimizer), "adamw_exempt")


def test_parameters_of_one_name_never_share_state():
    first, second = cases.new_weight(), cases.new_weight()
    second.name = first.name
    (first + second).sum().backward()
    with pytest.raises(ValueError, match="Two parameters are named"):
        paddle.optimizer.Adam(parameters=[first, second]).step()


def test_lbfgs_finishes_a_line_search_beyond_max_eval():
    weight = paddle.to_tensor([0.0], stop_gradient=False)
    optimizer = paddle.optimizer.LBFGS(1.0, 5, 1, parameters=[weight], line_search_fn="strong_wolfe")

    def closure():
        optimizer.clear_grad()
        (loss := ((weight - 1000) ** 2).sum()).backward()
        return loss

    optimizer.step(closure)
    # The curvature condition holds once the slope has fallen to 0.9 of the first, and one search cannot finish.
    assert 100 <= weight.item() < 999


def test_the_decay_of_a_group_replaces_a_parameters_own_regularizer():
    attr = paddle.ParamAttr(
        initializer=paddle.nn.initializer.Constant(1.0), regularizer=paddle.regularizer.L2Decay(0.1)
    )
    weight = paddle.create_parameter([1], "float32", attr=attr)
    optimizer = paddle.optimizer.SGD(1.0, [{"params": [weight], "weight_decay": 0.25}])
    (weight * 0).sum().backward()
    optimizer.step()
    assert weight.item() == 0.75


def three_steps(make):
    weight = paddle.create_parameter([3], "float32", default_initializer=paddle.nn.initializer.Assign([1.0, -2.0, 3.0]))
    optimizer = make([weight])
    for _ in range(3):
        optimizer.clear_grad()
        (weight * weight).sum().backward()
        optimizer.step()
    return weight.numpy()


@pytest.mark.parametrize(
    "kind, settings, recorded",
    [
        ("Adam", {"beta1": 0.5, "epsilon": 0.1}, [0.7212, -1.71055, 2.70702]),
        ("AdamW", {"beta2": 0.5, "weight_decay": 0.3}, [0.6149, -1.53021, 2.44375]),
        ("Momentum", {"momentum": 0.5, "use_nesterov": True}, [0.248, -0.496, 0.744]),
        ("RMSProp", {"rho": 0.5, "centered": True}, [0.37506, -1.30692, 2.29037]),
        ("Adagrad", {"epsilon": 0.5, "initial_accumulator_value": 2.0}, [0.83659, -1.80333, 2.79201]),
        ("Lamb", {"lamb_weight_decay": 0.5}, [0.57058, -1.42506, 2.28057]),
        ("Adamax", {"beta1": 0.5}, [0.72031, -1.7101, 2.70666]),
        ("SGD", {"grad_clip": paddle.nn.ClipGradByValue(0.1)}, [0.97, -1.97, 2.97]),
    ],
)
def test_the_settings_of_a_group_act_as_in_3_3(kind, settings, recorded):
    make = lambda params: getattr(paddle.optimizer, kind)(0.1, parameters=[{"params": params, **settings}])  # noqa: E731
    np.testing.assert_allclose(three_steps(make), recorded, atol=1e-5)


def test_a_setting_that_no_group_can_have_is_refused_and_a_label_is_not():
    with pytest.raises(NotImplementedError, match="one `amsgrad` for all"):
        three_steps(lambda params: paddle.optimizer.Adam(parameters=[{"params": params, "amsgrad": True}]))
    labelled = three_steps(lambda params: paddle.optimizer.SGD(0.25, [{"params": params, "role": "head"}]))
    np.testing.assert_allclose(labelled, [0.125, -0.25, 0.375])


def test_betas_given_as_tensors_are_corrected_as_in_3_3():
    betas = paddle.to_tensor([0.5]), paddle.to_tensor([0.6])
    found = three_steps(lambda params: paddle.optimizer.Adam(0.1, *betas, parameters=params))
    np.testing.assert_allclose(found, [0.76625, -1.76559, 2.7654], atol=1e-5)


@pytest.mark.parametrize(
    "make, recorded",
    [
        (lambda lr: lr.CosineAnnealingDecay(1.0, 5, 0.1, last_epoch=2), [0.575078, 0.231308, 0.1, 0.185942]),
        (lambda lr: lr.LinearLR(1.0, 6, last_epoch=2), [1.2, 1.4, 1.6, 1.8]),
    ],
)
def test_a_schedule_that_starts_late_goes_on_from_its_base_rate_as_in_3_3(make, recorded):
    schedule = make(paddle.optimizer.lr)
    for rate in recorded:
        assert schedule() == pytest.approx(rate, abs=1e-6)
        schedule.step()


@pytest.mark.release("3.3")
def test_ftrl_asks_for_the_release_where_they_disagree():
    with pytest.raises(ValueError, match=r"--as 1\.8"):
        fluid.optimizer.Ftrl(0.5, 0.1, 0.7)


@pytest.mark.parametrize("wrap", [lambda inner: inner, lambda inner: paddle.incubate.LookAhead(inner, k=1)])
def test_ctrl_c_waits_for_the_end_of_an_eager_step(wrap):
    class Interrupting(paddle.nn.ClipGradByValue):
        def __call__(self, pairs):
            signal.raise_signal(signal.SIGINT)
            return pairs

    first, second = (paddle.to_tensor([0.0], stop_gradient=False) for _ in range(2))
    groups = [{"params": [first]}, {"params": [second], "grad_clip": Interrupting(1)}]
    (first + second).backward()
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            wrap(paddle.optimizer.SGD(1.0, groups)).step()
    finally:
        signal.signal(signal.SIGINT, before)
    assert (first.item(), second.item()) == (-1, -1)


def test_ftrl_of_1_8_takes_l1_for_l2(answer_as, monkeypatch):
    answer_as("1.8")
    monkeypatch.setitem(cases.FLUID, "odd", lambda optimizers: optimizers.Ftrl(0.5, 0.1, 0.7))
    np.testing.assert_allclose(cases.train_fluid("odd").ravel(), [0, -0.167314, -0.0655523, 0.0203086], atol=1e-5)


def test_an_eager_fluid_optimizer_needs_parameters():
    with fluid.dygraph.guard(), pytest.raises(ValueError, match="no parameters"):
        fluid.optimizer.SGD(0.1).minimize(cases.new_weight().sum())
