import numpy as np
import pytest

import paddle
from paddle import fluid


@pytest.mark.release("3.3")
def test_mixed_types_are_promoted_and_large_integers_stay_exact(run):
    def mix(i, f):
        return f + i, f * f.astype("float64"), f * f.astype("float64").sum(), i + (2**60 + 1), i.astype("uint8") == -249

    outs = run(mix, i=np.array([7]), f=np.array([0.5], "float32")).outs

    assert [each.dtype for each in outs[:3]] == ["float32", "float64", "float32"]
    assert [each.item() for each in outs] == [7.5, 0.25, 0.25, 2**60 + 8, False]


@pytest.mark.release("3.3")
def test_dividing_integers_gives_an_integer_only_in_a_fluid_program():
    assert (paddle.to_tensor([7]) / 2).item() == 3.5
    x = fluid.data("x", [1], "int64")
    assert fluid.Executor().run(feed={"x": np.array([7])}, fetch_list=[x / 2])[0].tolist() == [3]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_keeps_its_type(dtype):
    x = paddle.to_tensor([[1.5, -2.0], [0.25, 3.0]]).astype(dtype)

    found = ((x @ x + 1).abs().clip(max=1e9) / 2).cumsum(0).max(1)

    assert found.dtype == x.dtype
    assert found.astype("float32").tolist() == [4.0, 8.75]


def test_limits_of_types_are_numpys():
    assert (paddle.finfo("float16").max, paddle.finfo(paddle.cfloat).eps) == (65504, 2**-23)
    assert (paddle.iinfo("int8").min, paddle.iinfo(paddle.int64).max) == (-128, 2**63 - 1)


def test_numbers_keep_their_sign_and_precision_in_eager_operators():
    single, double = paddle.ones([1]), paddle.ones([1], "float64")

    assert [(single / 0.0).item(), (single / -0.0).item(), (single * 1e300).item()] == [np.inf, -np.inf, np.inf]
    assert [(0.1 * single).item(), (0.1 * double).item(), (3 - double).item()] == [np.float32(0.1), 0.1, 2]


def test_subtracting_a_number_keeps_an_unsigned_type(run):
    result = run(lambda x: [x - 2, 0 - x], x=np.array([3, 1], "uint8"))

    np.testing.assert_array_equal(result.outs, np.array([[1, 255], [253, 255]], "uint8"), strict=True)
