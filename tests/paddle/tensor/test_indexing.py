import numpy as np
import pytest
from hypothesis import given, strategies as st

import paddle

X = np.arange(60, dtype="float32").reshape(3, 4, 5)
MASK = X[:, :, 0] % 3 == 1
S = np.s_
INDICES = [
    S[1], S[-1, 1:3], S[::-1], S[:, ::-2, 3:0:-1], S[..., None, 2], S[1, 2, 3], S[:, 5:],
    S[[2, -1]], S[:, [0, 3], [1, -2]], S[[0, 2], :, [1, 4]], S[::-1, [[0], [3]], [1, 2]], S[None, :, [1, 0], ::2],
    S[MASK], S[:, [True, False, True, False]], S[MASK, ::-1], S[True], S[()],
]  # fmt: skip
# Earlier releases read these ends in ways of their own.
BACKWARDS = [
    pytest.param(S[:, 3:-1:-1], marks=pytest.mark.release("3.3")),
    pytest.param(S[:, :-9:-1], marks=pytest.mark.release("1.8", "3.3")),
]


@pytest.mark.parametrize("index", INDICES + BACKWARDS, ids=str)
def test_reading_matches_numpy(run, index, running_as):
    result = run(lambda x: x[index], x=X, batched=["x"])
    expected = np.atleast_1d(X[index]) if running_as < "2.6" else X[index]
    np.testing.assert_array_equal(result.out, expected, strict=True)
    counts = np.zeros_like(X)
    np.add.at(counts, index, 1)
    np.testing.assert_array_equal(result.grads["x"], counts)


@pytest.mark.parametrize("index", INDICES[:7] + INDICES[8:] + BACKWARDS, ids=str)
def test_assignment_matches_numpy(run, index):
    value = -np.arange(X[index].size, dtype="float32").reshape(X[index].shape)
    expected = X.copy()
    expected[index] = value

    def assigned(x, value):
        y = x * 1
        y[index] = value
        return y

    result = run(assigned, x=X, value=value)
    np.testing.assert_array_equal(result.out, expected)
    kept = np.ones_like(X)
    kept[index] = 0
    np.testing.assert_array_equal(result.grads["x"], kept)


bounds = st.none() | st.integers(-7, 7)


@given(st.builds(slice, bounds, bounds, st.sampled_from([None, 1, 2, -1, -3])))
def test_a_program_declares_the_length_of_any_slice(index):
    paddle.enable_static()
    with paddle.static.program_guard(paddle.static.Program()):
        part = paddle.static.data("x", [5])[index]
        (got,) = paddle.static.Executor().run(feed={"x": X[0, 0]}, fetch_list=[part])
    assert (list(part.shape), got.tolist()) == ([len(X[0, 0, index])], X[0, 0, index].tolist())


def test_tensors_serve_as_integers_and_bounds(run):
    result = run(lambda x, i, j: x[i, j:], x=X, i=np.array(-1), j=np.array(2))
    np.testing.assert_array_equal(result.out, X[-1, 2:])


def test_integers_are_applied_before_index_arrays(run):
    # NumPy would move the list's axis to the front here. Paddle 2.6.2 and 3.3.1 do not.
    np.testing.assert_array_equal(run(lambda x: x[0, :, [1, 2]], x=X).out, X[0][:, [1, 2]])


@pytest.mark.release("2.6", "3.3")
def test_slices_are_views_and_picked_rows_are_copies():
    x = paddle.zeros([3, 2])
    column, picked = x[:, 1], x[[0]]
    x[0] = 5
    column[2] = 7
    assert (x.tolist(), column.tolist(), picked.tolist()) == ([[5, 5], [0, 0], [0, 7]], [5, 0, 7], [[0, 0]])


def test_an_overlapping_assignment_reads_before_it_writes():
    x = paddle.to_tensor(X[0])
    x[1:, ::2] = x[:-1, ::2]
    np.testing.assert_array_equal(x[1:, ::2], X[0, :-1, ::2])


def test_uint8_indices_are_numbers():
    assert paddle.arange(3)[paddle.to_tensor([2, 2, 0], "uint8")].tolist() == [2, 2, 0]


@pytest.mark.parametrize(
    "use",
    [
        lambda x, i: x[7],
        lambda x, i: x[i],
        lambda x, i: x.__setitem__(i, 1.0),
        lambda x, i: paddle.gather(x, i),
        lambda x, i: paddle.gather_nd(x, i.unsqueeze(1)),
        lambda x, i: paddle.scatter(x, i, x[:2]),
        lambda x, i: paddle.index_add(x, i, 0, x[:2]),
        lambda x, i: paddle.take_along_axis(x, i, 0),
        lambda x, i: paddle.put_along_axis(x, i, 1.0, 0),
    ],
)
def test_an_index_out_of_range_is_quoted(use):
    with pytest.raises(IndexError, match=r"index 7 is out of range for axis 0, whose size is 5"):
        use(paddle.zeros([5]), paddle.to_tensor([1, 7]))


def test_what_cannot_be_assigned_is_refused():
    with pytest.raises(ValueError, match=r"shape \[2\] cannot be assigned to a part of shape \[3\]"):
        paddle.zeros([2, 3])[0] = paddle.ones([2])
    with pytest.raises(ValueError, match="can't use inplace"):
        paddle.to_tensor([1.0], stop_gradient=False)[0] = 2
    with pytest.raises(IndexError, match=r"not 1\.5"):
        paddle.zeros([2])[1.5]
