"""A write through a view is kept, or the export is refused. The expected values are NumPy's, from the same function."""

import contextlib
import random

import numpy as np
import pytest

import paddle
from paddle.static import InputSpec

pytestmark = pytest.mark.filterwarnings("ignore:to_static runs")
VALUES = np.arange(1, 7, dtype="float32").reshape(2, 3)


def chained(x):
    y = x * 2
    y[0][1] = 9.0
    return y


def view_taken_before(x):
    y = x * 2
    row = y[0]
    y[0, 1] = 9.0
    return row + 1


def reshaped(x):
    y = x * 2
    y.reshape([-1])[4] = 9.0
    return y


def transposed(x):
    y = x * 2
    y.transpose([1, 0])[2] = 9.0
    return y


def chosen_by_a_branch(x):
    y = x * 2
    alias = y + 1
    if x.sum() > 0:
        alias = y
    alias[0] = 9.0
    return y


def carried_by_a_loop(x):
    y = alias = x * 2
    while alias.max() < 20:
        alias[0] = 9.0
        alias = alias * 2
    return y


def detached(x):
    y = x * 2
    (y if isinstance(y, np.ndarray) else y.detach())[0] = 9.0
    return y


def through_data(x):
    y = x * 2
    (y if isinstance(y, np.ndarray) else y.data)[0] = 9.0
    return y


def direct(x):
    y = x * 2
    y[0, 1] = 9.0
    y[1] += 1
    return y


@pytest.mark.parametrize(
    "function",
    [
        chained, view_taken_before, reshaped, transposed, chosen_by_a_branch, carried_by_a_loop, detached, through_data,
        direct,
    ],
)  # fmt: skip
def test_a_write_is_kept_or_the_export_is_refused(function, tmp_path):
    expected = function(VALUES).tolist()
    for full_graph in (False, True):
        assert paddle.jit.to_static(function, full_graph=full_graph)(paddle.to_tensor(VALUES)).tolist() == expected
    if function in (direct, view_taken_before):
        paddle.jit.save(function, tmp_path / "model", [InputSpec([None, 3])])
        assert paddle.jit.load(tmp_path / "model")(VALUES).tolist() == expected
    else:
        with pytest.raises(NotImplementedError, match="other views"):
            paddle.jit.save(function, tmp_path / "model", [InputSpec([None, 3])])


def test_a_write_is_kept_when_the_function_adds_to_a_program(static_mode):
    def function(x):
        y = x * 2
        y.add_(x)
        return y

    y = paddle.jit.to_static(function)(paddle.static.data("x", [2, 3]))
    assert paddle.static.Executor().run(feed={"x": VALUES}, fetch_list=[y])[0].tolist() == (VALUES * 3).tolist()


def test_a_result_that_is_a_view_of_an_argument_takes_writes():
    x = paddle.to_tensor(VALUES)
    paddle.jit.to_static(lambda x: x[1])(x)[0] = 9.0
    assert x.tolist() == [[1, 2, 3], [9, 5, 6]]


def test_arguments_that_share_memory_see_each_others_writes():
    def function(first, second):
        first[0] = 9.0
        return second.sum()

    static = paddle.jit.to_static(function)
    for other, expected in [(lambda x: x + 0, 2), (lambda x: x, 10), (lambda x: x[:], 10)]:
        x = paddle.ones([2])
        assert static(x, other(x)).item() == expected


@pytest.mark.parametrize("seed", range(25))
def test_drawn_views_and_writes(seed, tmp_path):
    draw = random.Random(seed)
    takes = [lambda y: y * 2, lambda y: y[:1], lambda y: y[::2], lambda y: y.transpose([1, 0]), lambda y: y[:, :2]]
    steps = [(draw.randrange(count), draw.choice([*takes, None, None])) for count in (1, 8, 8, 8, 8, 8)]
    returned = draw.sample(range(8), 2)

    def function(x):
        known = [x + 1]
        for number, (which, take) in enumerate(steps):
            if take is None:
                known[which % len(known)][0, 0] = 100.0 + number
            else:
                known.append(take(known[which % len(known)]))
        return [known[which % len(known)] + 0 for which in returned]

    expected = [each.tolist() for each in function(VALUES)]
    models = [paddle.jit.to_static(function), paddle.jit.to_static(function, full_graph=True)]
    with contextlib.suppress(NotImplementedError):
        paddle.jit.save(function, tmp_path / "model", [InputSpec([2, 3])])
        models.append(paddle.jit.load(tmp_path / "model"))
    for model in models:
        assert [each.tolist() for each in model(paddle.to_tensor(VALUES))] == expected
