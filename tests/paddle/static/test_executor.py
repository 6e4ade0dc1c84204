import numpy as np
import pytest

import paddle
from paddle import static

pytestmark = pytest.mark.usefixtures("static_mode")
ROWS = np.arange(6, dtype="float32").reshape(2, 3)


def weight(value, shape=(3,), name="w"):
    start = paddle.nn.initializer.Constant(value)
    return static.create_parameter(list(shape), "float32", name=name, default_initializer=start)


def started():
    executor = static.Executor()
    executor.run(static.default_startup_program())
    return executor


@pytest.mark.parametrize(
    ("feed", "message"),
    [
        ({"pixels": ROWS[:, :2]}, r"'pixels'.*\[-1, 3\].*\[2, 2\]"),
        ({"pixels": ROWS.astype("int64")}, "'pixels'.*float32.*int64"),
        ({}, "needs a feed for 'pixels'"),
        ({"pixles": ROWS}, "(?s)'pixels'.*no variable named 'pixles'"),
    ],
)
def test_a_bad_feed_is_named(feed, message):
    out = static.data("pixels", [None, 3]) * 2
    with pytest.raises(ValueError, match=message):
        static.Executor().run(feed=feed, fetch_list=[out])


def test_an_unknown_fetch_and_a_missing_startup_run_are_named():
    out = static.data("x", [None, 3]) * weight(1.0, name="gain")
    with pytest.raises(ValueError, match=r"(?s)'gian'.*'gain' meant"):
        static.Executor().run(feed={"x": ROWS}, fetch_list=["gian"])
    with pytest.raises(RuntimeError, match=r"(?s)'gain'.*startup"):
        static.Executor().run(feed={"x": ROWS}, fetch_list=[out])


def test_a_kernel_error_points_at_the_line_that_built_the_op():
    x, y = static.data("x", [None]), static.data("y", [None])
    out = paddle.add(x, y)  # the culprit
    with pytest.raises(ValueError, match=r"test_executor\.py:\d+.*the culprit.*float32\[2\], float32\[3\]"):
        static.Executor().run(feed={"x": ROWS[:, 0], "y": ROWS[0]}, fetch_list=[out])


def test_a_scope_handle_is_live_in_both_directions():
    w = weight(1.0)
    paddle.optimizer.SGD(0.5).minimize(w.sum())
    executor = started()
    handle = static.global_scope().find_var("w").get_tensor()

    handle.set(np.array([1, 2, 3], "float32"), paddle.CPUPlace())
    executor.run()

    assert np.array(handle).tolist() == [0.5, 1.5, 2.5]


def test_fetches_keep_their_values_through_later_updates():
    w = weight(2.0, (2, 3))
    flat = paddle.reshape(w, [6])
    paddle.optimizer.SGD(0.5).minimize(flat.sum())
    executor = started()

    steps = [executor.run(fetch_list=[flat, w, "w@GRAD"]) for _ in range(2)]

    assert [[float(each.mean()) for each in step] for step in steps] == [[2, 1.5, 1], [1.5, 1, 1]]


def test_a_run_neither_changes_nor_returns_the_fed_array():
    x = static.data("x", [2, 3])
    before = paddle.assign(x)
    x[0] = 9.0
    fed = ROWS.copy()

    kept, changed = static.Executor().run(feed={"x": fed}, fetch_list=[before, x])
    kept += 1

    np.testing.assert_array_equal(fed, ROWS)
    assert changed[0].tolist() == [9, 9, 9]


def test_a_copy_of_a_parameter_does_not_follow_its_updates():
    w, backup = weight(1.0), static.create_global_var([3], 0.0, "float32", persistable=True, name="backup")
    copying = static.Program()
    with static.program_guard(copying):
        paddle.assign(w, backup)
    paddle.optimizer.SGD(1.0).minimize(w.sum())
    executor = started()

    executor.run(copying)
    executor.run()

    assert np.array(static.global_scope().find_var("backup").get_tensor()).tolist() == [1, 1, 1]


def test_gradients_of_any_order():
    x = static.data("x", [2, 3])
    x.stop_gradient = False
    derivatives = [paddle.sin(x) * x]
    for _ in range(3):
        derivatives += static.gradients(derivatives[-1], x)

    got = static.Executor().run(feed={"x": ROWS}, fetch_list=derivatives[1:])

    sin, cos = np.sin(ROWS), np.cos(ROWS)
    np.testing.assert_allclose(got, [sin + ROWS * cos, 2 * cos - ROWS * sin, -3 * sin - ROWS * cos], atol=1e-5)


def test_a_gradient_inside_a_branch_reaches_back_before_it():
    x = static.data("x", [2, 3])
    x.stop_gradient = False
    square = x * x
    slope = static.nn.cond(x.sum() > 0, lambda: static.gradients(square * 3 + x, x)[0], lambda: x * 0)
    np.testing.assert_allclose(static.Executor().run(feed={"x": ROWS}, fetch_list=[slope])[0], 6 * ROWS + 1)


def test_stopped_and_unused_parameters_get_no_gradient():
    used, frozen, excluded, _ = (weight(2.0, name=name) for name in ("used", "frozen", "excluded", "unused"))
    frozen.trainable = False

    pairs = static.append_backward(used * frozen * excluded + used, no_grad_set={"excluded"})

    assert [(parameter.name, gradient.name) for parameter, gradient in pairs] == [("used", "used@GRAD")]
    assert started().run(fetch_list=["used@GRAD"])[0].tolist() == [5, 5, 5]


def test_a_run_inside_no_grad_still_trains():
    w = weight(1.0)
    paddle.optimizer.SGD(1.0).minimize(paddle.lgamma(w).sum())
    executor = started()
    with paddle.no_grad():
        np.testing.assert_allclose(executor.run(fetch_list=[w])[0], 1 + np.euler_gamma, rtol=1e-6)


def test_a_second_loss_sees_the_weights_that_the_first_has_updated():
    w, x = weight(2.0, (1, 1, 1, 1)), static.data("x", [1, 1, 1, 1])
    x.stop_gradient = False
    out = paddle.nn.functional.conv2d(x, w)
    paddle.optimizer.SGD(1.0).minimize(w.sum())
    (slope,) = static.gradients(out, x)

    got = started().run(feed={"x": np.ones((1, 1, 1, 1), "float32")}, fetch_list=[slope, w])

    assert [each.item() for each in got] == [1, 1]


def test_only_the_named_updates_run():
    first, second = weight(1.0, name="first"), weight(1.0, name="second")
    update = paddle.optimizer.SGD(1.0).minimize(first.sum())
    paddle.optimizer.SGD(1.0).minimize(second.sum())

    started().run(fetch_list=[update])

    scope = static.global_scope()
    assert [np.array(scope.find_var(name).get_tensor())[0] for name in ("first", "second")] == [0, 1]


def test_text_from_a_program_is_never_run():
    name = "x'); raise SystemExit  # \n"
    out = static.data(name, [2, 3]) + 1
    np.testing.assert_array_equal(static.Executor().run(feed={name: ROWS}, fetch_list=[out])[0], ROWS + 1)


def test_a_feed_may_lack_the_last_axes_but_not_have_more(static_mode):
    doubled, executor = paddle.static.data("label", [-1, 1], "int64") * 2, paddle.static.Executor()
    assert executor.run(feed={"label": np.arange(3)}, fetch_list=[doubled])[0].tolist() == [0, 2, 4]
    with pytest.raises(ValueError, match="was fed shape"):
        executor.run(feed={"label": np.zeros((3, 1, 1), "int64")}, fetch_list=[doubled])
