import gc
import weakref

import numpy as np
import pytest

import paddle
from paddle.autograd import PyLayer


def leaf(values, dtype=None):
    return paddle.to_tensor(values, dtype, stop_gradient=False)


def test_gradients_accumulate_until_cleared():
    x = leaf([1.0, 2.0])
    assert x.grad is None
    for _ in range(2):
        (x * x).backward()
    assert x.gradient().tolist() == [4, 8]
    x.clear_grad()
    assert x.grad.tolist() == [0, 0]
    x.clear_gradient(False)
    assert x.grad is None


def test_derivatives_of_any_order_leave_grad_alone():
    x = leaf(2.0)
    y, found = x**3, []
    for _ in range(3):
        (y,) = paddle.grad(y, x, create_graph=True)
        found.append(y.item())
    assert (found, x.grad) == ([12, 12, 6], None)


def test_unused_and_blocked_inputs():
    x, unused = leaf(3.0), leaf(1.0)
    square = x * x
    assert paddle.grad(square + x, x, no_grad_vars=square, retain_graph=True)[0].item() == 1
    with pytest.raises(ValueError, match=r"Input 1 .* does not lead"):
        paddle.grad(square, [x, unused])


def test_stop_gradient_can_be_flipped_on_any_tensor():
    x = leaf(2.0)
    y = x * 3
    y.stop_gradient = True
    cut = y * x
    y.stop_gradient = False
    (cut + y).backward()
    assert x.grad.item() == 6 + 3


def test_hooks_replace_gradients_until_removed_and_inner_ones_can_be_kept():
    x = leaf(1.0)
    y = x * 2
    y.retain_grads()
    handle = x.register_hook(lambda grad: grad * 10)
    y.backward(retain_graph=True)
    assert (handle.remove(), handle.remove()) == (True, False)
    y.backward()
    assert (x.grad.item(), y.grad.item()) == (22, 2)


def test_an_inner_gradient_is_kept_as_it_was_before_later_hooks():
    x = leaf(1.0)
    y = x * 1
    y.register_hook(lambda grad: grad * 2)
    y.retain_grads()
    y.register_hook(lambda grad: grad * 5)
    for _ in range(2):
        (y * 3).backward(retain_graph=True)
    assert (y.grad.item(), x.grad.item(), paddle.grad(y * 3, y)[0].item()) == (12, 60, 30)


def test_the_hooks_of_a_leaf_are_not_for_paddle_grad():
    x = leaf(1.0)
    x.register_hook(lambda grad: grad * 2)
    assert paddle.grad(x * 3, x)[0].item() == 3
    (x * 3).backward()
    assert x.grad.item() == 6


@pytest.mark.release("2.4", "2.6", "3.3")
def test_a_view_may_change_a_leaf():
    x = paddle.to_tensor([[1.0, 2.0]], stop_gradient=False)
    view = x.reshape([-1])
    view[0] = 5
    (view * 3).sum().backward()
    assert (x.tolist(), x.grad.tolist(), x.is_leaf) == ([[5, 2]], [[0, 3]], True)


def test_a_freed_graph_and_a_stale_value_say_what_to_do():
    y = leaf(1.0).exp()
    y.backward()
    with pytest.raises(RuntimeError, match="retain_graph=True"):
        y.backward()
    y = leaf(1.0).exp()
    total = y.sum()
    y.scale_(2.0)
    with pytest.raises(RuntimeError, match="changed in place"):
        total.backward()


def test_no_grad_as_block_decorator_and_around_a_generator():
    x = leaf(1.0)

    @paddle.no_grad()
    def steps():
        yield x * 2

    for y in steps():
        assert y.stop_gradient and paddle.is_grad_enabled()
    with paddle.no_grad(), paddle.set_grad_enabled(True):
        assert not (x * 2).stop_gradient
    assert paddle.no_grad(lambda: x * 2)().stop_gradient and paddle.is_grad_enabled()


def test_integer_tensors_have_gradients():
    x = leaf([1, 2, 3], "int32")
    y = x * x
    y[0] = 0
    paddle.concat([y, x[2:]]).astype("float32").sum().backward()
    assert (y.tolist(), x.grad.tolist(), x.grad.dtype) == ([0, 4, 9], [0, 4, 7], paddle.int32)


class WeightedSum(PyLayer):
    @staticmethod
    def forward(ctx, parts, label, weight):
        ctx.save_for_backward(weight)
        return (parts[0] + parts[1]) * weight, label

    @staticmethod
    def backward(ctx, grad):
        (weight,) = ctx.saved_tensor()
        return [grad * weight, -grad], None


def test_a_python_layer_supplies_its_own_gradient():
    a, b, weight = leaf(1.0), leaf(2.0), leaf(5.0)
    out, label = WeightedSum.apply([a, b], "text", weight=weight)
    out.backward()
    assert (out.item(), label, a.grad.item(), b.grad.item(), weight.grad) == (15, "text", 5, -1, None)


def test_a_python_layer_that_saves_its_output_is_freed_without_the_collector():
    contexts = []

    class Keeping(PyLayer):
        @staticmethod
        def forward(ctx, x):
            contexts.append(weakref.ref(ctx))
            ctx.save_for_backward(out := x.exp())
            return out

    gc.disable()
    try:
        Keeping.apply(leaf(1.0))
        assert contexts[0]() is None
    finally:
        gc.enable()


def test_saved_tensors_go_through_the_hooks():
    x = leaf([3.0])
    with paddle.autograd.saved_tensors_hooks(lambda t: t.numpy(), lambda a: paddle.to_tensor(a * 2)):
        y = x * x
    y.backward()
    assert x.grad.item() == 12


def test_jacobians_and_hessians():
    matrix = np.arange(6, dtype="float32").reshape(2, 3)
    x = leaf([1.0, 2.0, 3.0])
    jacobian = paddle.autograd.jacobian(paddle.to_tensor(matrix) @ x, x)
    assert (jacobian.shape, jacobian[:].tolist(), jacobian[1, 1:].tolist()) == ([2, 3], matrix.tolist(), [4, 5])
    np.testing.assert_array_equal(paddle.autograd.hessian((x**3).sum(), x)[:], np.diag([6, 12, 18]))
    rows = leaf(matrix)
    batched = paddle.autograd.jacobian(rows * rows, rows, batch_axis=0)
    np.testing.assert_array_equal(batched[:], [np.diag(2 * row) for row in matrix])
    _, moved = paddle.incubate.autograd.jvp(lambda x: x * x, x, paddle.to_tensor([1.0, 0.0, 2.0]))
    assert moved.tolist() == [2, 0, 12]


@pytest.mark.parametrize("number", [2.0, np.float32(2), np.array(2.0)])
def test_a_tensor_made_of_one_number_is_a_leaf(number):
    x = leaf(number)
    (x * x).backward()
    assert (x.is_leaf, x.grad.item()) == (True, 4)
