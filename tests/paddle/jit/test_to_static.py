import copy
import random
import warnings

import numpy as np
import pytest

import paddle
from paddle import nn
from paddle.static import InputSpec


class Gate(nn.Layer):
    def forward(self, x):
        return x if x.mean() > 0 else -x


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(2, 2), Gate())
        self.gain = 1.0

    @paddle.jit.to_static
    def forward(self, x):
        return self.body(x) * self.gain


def expected(net, x):
    y = x.numpy() @ net.body[0].weight.numpy() + net.body[0].bias.numpy()
    return (y if y.mean() > 0 else -y) * net.gain


@pytest.fixture(autouse=True)
def no_silent_fallback():
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        yield


def test_later_changes_to_the_layer_are_seen():
    net, x = Net(), paddle.to_tensor([[1.0, 2.0]])
    changes = [
        lambda: None,
        lambda: net.body[0].weight.set_value(-net.body[0].weight.numpy()),
        lambda: setattr(net, "gain", 3.0),
        lambda: setattr(net.body[0], "bias", paddle.create_parameter([2], "float32")),
    ]
    for change in changes:
        change()
        np.testing.assert_allclose(net(x).numpy(), expected(net, x), rtol=1e-5)
    assert net.forward.get_traced_count() == 3  # New values of a parameter need no new program.


def test_a_copy_of_a_layer_uses_its_own_parameters():
    net, x = paddle.jit.to_static(Net()), paddle.to_tensor([[1.0, 2.0]])
    net(x)
    twin = copy.deepcopy(net)
    twin.body[0].weight.set_value(np.eye(2, dtype="float32"))
    assert twin(x).tolist() == [[1, 2]]
    np.testing.assert_allclose(net(x).numpy(), expected(net, x), rtol=1e-5)


def test_running_statistics_follow_the_mode():
    norm = paddle.jit.to_static(nn.BatchNorm1D(1, momentum=0.5))
    x = paddle.to_tensor([[2.0], [6.0]])
    np.testing.assert_allclose(norm(x).numpy(), [[-1], [1]], rtol=1e-4)
    norm.eval()
    np.testing.assert_allclose(norm(x).numpy(), np.array([[0], [4]]) / np.sqrt(2.5), rtol=1e-4)


def test_no_grad_and_writes_in_place_hold_inside():
    @paddle.jit.to_static
    def function(x, log):
        with paddle.no_grad():
            fixed = x * x
        log[0] = 7
        return fixed * x

    x, log = paddle.to_tensor([3.0], stop_gradient=False), paddle.zeros([2])
    function(x, log).backward()
    assert (x.grad.tolist(), log.tolist()) == ([9], [7, 0])


def by_numpy(x, seen):
    return x * x.numpy().sum()


def by_appending(x, seen):
    seen.append(x)
    return x * len(seen)


def by_drawing(x, seen):
    return x * random.choice([1, 2, 3, 4, 5])


def by_view(x, seen):
    y = x + paddle.zeros([1, 1])
    y[0][0] += 1
    return y


@pytest.mark.parametrize(
    "function", [by_numpy, by_appending, by_drawing, pytest.param(by_view, marks=pytest.mark.release("2.6", "3.3"))]
)
def test_what_a_program_cannot_repeat_runs_eagerly_and_says_so_once(function):
    def results(function):
        random.seed(1)
        seen = []
        return [function(paddle.to_tensor([value]), seen).item() for value in (1.0, 2.0, 3.0)]

    with pytest.warns(UserWarning, match=f"runs `{function.__name__}` eagerly") as said:
        assert results(paddle.jit.to_static(function)) == results(function)
    assert len(said) == 1


def test_saving_refuses_a_branch_that_it_cannot_see_into(tmp_path):
    @paddle.jit.not_to_static
    def hidden(x):
        return x if x.sum() > 0 else -x

    with pytest.raises(RuntimeError, match=r"test_to_static.py:\d+ \(`return x if"):
        paddle.jit.save(lambda x: hidden(x), tmp_path / "model", [InputSpec([2])])
    assert not list(tmp_path.iterdir())


def test_capturing_leaves_generated_names_alone():
    Net()(paddle.ones([1, 2]))
    assert nn.Linear(1, 1).weight.name == "linear_1.w_0"


def test_input_spec():
    spec = InputSpec([None, 3], "int64", "x")
    assert (spec.shape, spec.batch(4).shape, spec.unbatch().shape) == ((-1, 3), (4, -1, 3), (-1, 3))
    assert InputSpec.from_numpy(np.zeros((2, 1), "float64"), "x") == InputSpec([2, 1], "float64", "x")
    with pytest.raises(ValueError, match="-2"):
        InputSpec([-2])


@pytest.mark.parametrize("use", [lambda x, n: x[:n], lambda x, n: x.topk(n)[0][::-1], lambda x, n: paddle.arange(n)])
@pytest.mark.real_device
def test_a_tensor_that_served_as_a_number_is_read_anew(use):
    count, x = paddle.to_tensor(1), paddle.arange(3)
    static = paddle.jit.to_static(lambda x: use(x, count))
    assert len(static(x)) == 1
    count.add_(count)
    assert len(static(x)) == 2


class Steep(paddle.autograd.PyLayer):
    @staticmethod
    def forward(context, x):
        return x * 1

    @staticmethod
    def backward(context, grad):
        return grad * 5


def with_python_gradient(x):
    return Steep.apply(x)


def with_hook(x):
    y = x * 1
    y.register_hook(lambda grad: grad * 5)
    return y


def with_backward(x):
    (x * 4).backward()
    return x * 1


@pytest.mark.parametrize("function", [with_python_gradient, with_hook, with_backward])
def test_python_in_the_backward_pass_runs_eagerly_even_with_full_graph(function):
    static, x = paddle.jit.to_static(function, full_graph=True), paddle.to_tensor([1.0], stop_gradient=False)
    with pytest.warns(UserWarning, match="eagerly"):
        static(x).backward()
    static(x).backward()
    assert x.grad.tolist() == [10]


def test_a_function_has_modes_of_its_own_and_a_method_those_of_its_layer():
    static = paddle.jit.to_static(lambda x: nn.functional.dropout(x, 0.5), full_graph=True)
    assert set(static(paddle.ones([64])).tolist()) == {0, 2}
    static.eval()
    assert set(static(paddle.ones([64])).tolist()) == {1}
    with pytest.raises(RuntimeError, match="layer"):
        Net().forward.eval()


def test_a_function_marked_dynamic_runs_on_each_call():
    marked = paddle.jit.marker.force_dynamic(lambda x: x + paddle.in_dynamic_mode())
    with pytest.warns(UserWarning, match="force_dynamic"):
        assert paddle.jit.to_static(lambda x: marked(x))(paddle.zeros([1])).tolist() == [1]


def test_inputs_are_named_after_their_parameters_positions_and_keys():
    specs = [InputSpec([1]), [InputSpec([1]), {"mask": InputSpec([1]), "ids": [InputSpec([1])]}]]
    static = paddle.jit.to_static(lambda x, rest: x + rest[0], specs)
    assert [each.name for each in static.inputs] == ["x", "rest_0", "ids_0", "mask"]


def test_inside_a_dygraph_guard_a_function_is_captured_and_its_result_keeps_its_gradient():
    static = paddle.jit.to_static(lambda x: x * x)
    with paddle.fluid.dygraph.guard():
        y = static(paddle.to_tensor([3.0], stop_gradient=False))
        (y * 2).backward()
    assert (static.get_traced_count(), y.grad.tolist()) == (1, [2])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("normalize", [paddle.nn.utils.weight_norm, paddle.nn.utils.spectral_norm])
def test_a_layer_whose_hook_computes_its_weight_trains_as_one_program(normalize):
    layers = []
    for _ in range(2):
        paddle.seed(0)
        layers.append(paddle.nn.Sequential(normalize(paddle.nn.Linear(3, 2))))
    captured = paddle.jit.to_static(layers[1])
    for layer in layers:
        optimizer = paddle.optimizer.SGD(0.1, parameters=layer.parameters())
        for _ in range(3):
            layer(paddle.arange(6.0).reshape([2, 3])).sin().sum().backward()
            optimizer.step()
            optimizer.clear_grad()
    assert captured.forward.get_traced_count() == 1
    for name, value in layers[0].state_dict().items():
        np.testing.assert_allclose(captured.state_dict()[name], value, atol=1e-4)


@pytest.mark.filterwarnings("error")
def test_a_kept_beam_search_decoder_is_captured():
    decoder = paddle.nn.BeamSearchDecoder(
        paddle.nn.GRUCell(4, 4), 0, 1, 2, paddle.nn.Embedding(7, 4), paddle.nn.Linear(4, 7)
    )

    def decode(state):
        return paddle.nn.dynamic_decode(decoder, state, max_step_num=3)[0]

    captured, states = paddle.jit.to_static(decode), [paddle.randn([2, 4]) for _ in range(2)]
    assert [captured(state).tolist() for state in states] == [decode(state).tolist() for state in states]
    assert captured.get_traced_count() == 1
