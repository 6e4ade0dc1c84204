"""A captured function must give what Python gives, on every path, also after it is saved and loaded."""

import numpy as np
import pytest

import paddle
from paddle.static import InputSpec


def branch(x):
    if x.sum() > 0:
        y = x * 2
    elif x.sum() < -5:
        y = x * x
    else:
        y = -x
    return y


def early_returns(x):
    if x.mean() > 1:
        if x.max() > 3:
            return x * 3, x
        x = x + 1
    y = x * x
    return y, y + 1


def halving(x):
    steps = 0
    while x.abs().sum() > 1:
        x, steps = x / 2, steps + 1
    return x * steps


def jumps(x):
    total = x * 0
    for i in range(6):
        if (x.sum() > 0 and i == 2) or not x.max() < 100:
            continue
        if total.abs().sum() > 12:
            break
        total = total + x * i
    else:
        total = total + 100
    return total


def return_from_loop(x):
    for factor in (1.5, 2.0, 3.0):
        x = x * factor
        if x.sum() > 10:
            return x - 1
    return x


def swapping(x):
    a, b = x, x + 1
    for _ in range(x.shape[0]):
        a, b = b, a + b
    return a


def rows(x):
    seen = []
    for index, row in enumerate(x):
        if row.sum() > 0:
            seen.append(row * index)
    seen.append(x[0])
    return paddle.stack(seen), seen[0] * len(seen)


def popping(x):
    seen = [x[0]]
    for row in x:
        seen.append(row + 1)
    ends = paddle.concat(seen[-3:])
    return seen.pop() + seen.pop(0), ends * len(seen)


def growing(x):
    out = x[:1]
    for i in range(x.shape[0] - 1, 0, -2):
        out = paddle.concat([out, x[i : i + 1]])
    return out


class Counter:
    def __init__(self):
        self.__total = 0

    def add(self, value):
        self.__total = self.__total + value if value.sum() > 0 else self.__total

    def total(self):
        return self.__total


def objects(x):
    counter, table = Counter(), {"scale": [1.0]}
    counter.add(x[0] * 0 + 1)
    for row in x:
        counter.add(row)
        table["scale"][0] *= 0.5
    return counter.total() * table["scale"][0]


def short_circuit(x):
    i = 0
    while i < x.shape[0] and x[i].sum() > 0:
        i += 1
    return x * i if 0 < i <= 2 else x - max(i, 1)


def decoding(x):
    last, steps = None, paddle.zeros([x.shape[0], 4])
    for step in range(4):
        last = x.sum(1) * step
        steps[:, step] = last
        if (last.abs() > 4).any():
            break
    return steps, last


def last_row(x):
    last = None
    for row in x:
        last = row * 2
    return last


def sizes(x):
    count, width = x.shape
    if x.shape == [2, 2]:
        x = x + 1
    return x.reshape([count * width]) / count


FUNCTIONS = [
    branch, early_returns, halving, jumps, return_from_loop, swapping, rows, popping, growing, objects, short_circuit,
    sizes, decoding, last_row,
]  # fmt: skip
INPUTS = [[[1, 2], [3, 4]], [[-1, -2], [0.5, 1], [-3, -4]], [[0.1, -0.3]], [[2, 1], [1, 1], [1, 2], [-1, 0], [2, 2]]]


def outcome(function, values):
    x = paddle.to_tensor(values, "float32", stop_gradient=False)
    result = function(x)
    outs = list(result) if isinstance(result, list | tuple) else [result]
    sum(out.sum() for out in outs).backward()
    return [each.numpy() for each in (*outs, x.grad)]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_one_program_serves_every_path(function, tmp_path):
    static = paddle.jit.to_static(function, [InputSpec([None, 2])], full_graph=True)
    paddle.jit.save(static, tmp_path / "model")
    loaded = paddle.jit.load(tmp_path / "model")
    for values in INPUTS:
        for twin in (static, loaded):
            for got, want in zip(outcome(twin, values), outcome(function, values), strict=True):
                assert (np.shape(got), np.asarray(got).dtype) == (np.shape(want), np.asarray(want).dtype)
                np.testing.assert_allclose(got, want, rtol=1e-5)
    assert static.get_traced_count() == 1


def test_a_python_loop_stops_drawing_from_its_iterator_at_break():
    def first_two(x):
        numbers = iter([1, 2, 3, 4])
        for number in numbers:
            if number == 2:
                break
        return x * next(numbers)

    assert paddle.jit.to_static(first_two, full_graph=True)(paddle.ones([1])).item() == 3


def test_a_value_that_no_variable_can_hold_is_refused_where_it_is_used():
    def labelled(x):
        if x.sum() > 0:  # noqa: SIM108
            label = "up"
        else:
            label = "down"
        return x * len(label)

    with pytest.raises(RuntimeError, match=r"test_control_flow.py:\d+ .*`label` .* 'up' on one path and 'down'"):
        paddle.jit.to_static(labelled, full_graph=True)(paddle.ones([1]))
    with pytest.warns(UserWarning, match="eagerly"):
        assert paddle.jit.to_static(labelled)(-paddle.ones([1])).item() == -4


def test_an_assertion_on_a_tensor_is_checked_on_each_run():
    def positive(x):
        assert x.min() > 0
        return x

    static = paddle.jit.to_static(positive, full_graph=True)
    assert static(paddle.ones([2])).tolist() == [1, 1]
    with pytest.raises(ValueError):
        static(-paddle.ones([2]))


def test_a_loop_that_asks_whether_it_is_on_its_first_turn_is_refused(tmp_path):
    def joined(x):
        out = None
        for row in x:
            out = row if out is None else out + row
        return out

    with pytest.raises(RuntimeError, match=r"`out` depends on a tensor's value, and it is None on one path"):
        paddle.jit.save(joined, tmp_path / "model", [InputSpec([None, 2])])


def by_tensor(x):
    return x * 2 if x[0] else x * 3


def by_bool(x):
    return x * 2 if bool(x[0]) else x * 3


def by_not(x):
    return x * 3 if not x[0] else x * 2


def by_tensor_of_a_size(x):
    return x * 2 if paddle.to_tensor(-len(x)) else x * 3


def by_int(x):
    return x * 2 if int(x[0]) else x * 3


def by_item(x):
    return x * 2 if x[0].item() % -7 else x * 3


def by_array(x):
    return x * 2 if x.numpy()[0] else x * 3


def by_size(x):
    return x * 2 if (0 - x.shape[0]) // 1 - len(x) * 2 else x * 3


def by_counter(x):
    count = 0
    while count > x[0]:
        count -= 1
    return x * 2 if count else x * 3


@pytest.mark.parametrize(
    "function, is_true",
    [(each, False) for each in (by_tensor, by_bool, by_not, by_tensor_of_a_size)]
    + [(each, True) for each in (by_int, by_item, by_array, by_size, by_counter)],
)
def test_a_negative_tensor_is_false_and_a_negative_number_true(function, is_true, tmp_path):
    x, expected = paddle.to_tensor([-2.0]), [-4 if is_true else -6]
    paddle.jit.save(function, tmp_path / "model", [InputSpec([None])])
    assert function(x).tolist() == paddle.jit.load(tmp_path / "model")(x).tolist() == expected
