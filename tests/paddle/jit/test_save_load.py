import math

import numpy as np
import pytest

import paddle
from paddle import nn
from paddle.static import InputSpec


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.linear, self.norm, self.dropout = nn.Linear(3, 4), nn.BatchNorm1D(4), nn.Dropout(0.0)

    def forward(self, x):
        hidden = self.norm(self.linear(x))
        return self.dropout(hidden) if hidden[0, 0] > 0 else hidden * 2


def train(layer, batches):
    layer.train()
    optimizer = paddle.optimizer.SGD(0.1, layer.parameters())
    for x in batches:
        (layer(x) - x[:, :1]).square().mean().backward()
        optimizer.step()
        optimizer.clear_grad()
    layer.eval()
    return layer(batches[0]).numpy()


def test_a_loaded_layer_trains_like_the_original(tmp_path):
    net, batches = Net(), [paddle.randn([size, 3]) for size in (4, 6, 5)]
    paddle.jit.save(net, tmp_path / "net", [InputSpec([None, 3])])
    assert net.training
    loaded = paddle.jit.load(tmp_path / "net")
    np.testing.assert_allclose(train(loaded, batches), train(net, batches), rtol=1e-4, atol=1e-5)


def test_a_loaded_layer_can_be_part_of_a_new_export(tmp_path):
    net, x = Net().eval(), paddle.randn([2, 3])
    paddle.jit.save(net, tmp_path / "inner", [InputSpec([None, 3])])
    inner = paddle.jit.load(tmp_path / "inner")
    paddle.jit.save(lambda x: inner(x) + inner(-x), tmp_path / "outer", [x])
    np.testing.assert_allclose(paddle.jit.load(tmp_path / "outer")(x), (net(x) + net(-x)).numpy(), rtol=1e-5)


def test_methods_share_their_parameters_after_loading(tmp_path):
    class Two(nn.Layer):
        def __init__(self):
            super().__init__()
            self.linear = nn.Linear(2, 2)

        @paddle.jit.to_static(input_spec=[InputSpec([None, 2])])
        def forward(self, x):
            return self.linear(x)

        @paddle.jit.to_static(input_spec=[InputSpec([None, 2])])
        def twice(self, x):
            return self.linear(self.linear(x))

    paddle.jit.save(Two(), tmp_path / "two")
    loaded = paddle.jit.load(tmp_path / "two")
    for parameter in loaded.parameters():
        parameter.set_value(np.ones(parameter.shape, "float32"))
    x = paddle.ones([1, 2])
    assert (loaded(x).tolist(), loaded.twice(x).tolist()) == ([[3, 3]], [[7, 7]])


def test_outputs_and_inputs_can_be_pruned(tmp_path):
    specs = [InputSpec([None], name="x"), InputSpec([None], name="label")]
    static = paddle.jit.to_static(lambda x, label: (x * 2, x - label), specs)
    paddle.jit.save(static, tmp_path / "model", specs[:1], output_spec=static.outputs[:1])
    assert paddle.jit.load(tmp_path / "model")(paddle.ones([2])).tolist() == [2, 2]
    with pytest.raises(ValueError, match="label"):
        paddle.jit.save(static, tmp_path / "model", specs[:1])


def test_a_traced_layer_saves_a_1x_folder_that_loads_as_a_layer(tmp_path):
    linear, x = nn.Linear(3, 2), np.random.rand(5, 3).astype("float32")
    _, traced = paddle.jit.TracedLayer.trace(linear, [paddle.ones([1, 3])])
    traced.save_inference_model(dirname=tmp_path)
    want = x @ linear.weight.numpy()
    assert (tmp_path / "__model__").is_file()
    np.testing.assert_allclose(traced([x])[0], want, rtol=1e-5)
    np.testing.assert_allclose(paddle.jit.load(tmp_path)(x), want, rtol=1e-5)


def test_a_stopped_gradient_stays_stopped_and_a_filled_constant_passes_one(tmp_path):
    def function(x):
        fixed, filled = x * 2, paddle.to_tensor([0.0])
        fixed.stop_gradient = True
        filled[:] = x * 10
        return fixed * x + filled

    paddle.jit.save(function, tmp_path / "model", [paddle.ones([1])])
    x = paddle.to_tensor([3.0], stop_gradient=False)
    paddle.jit.load(tmp_path / "model")(x).backward()
    assert x.grad.tolist() == [16]


def test_a_python_gradient_is_left_out_of_an_export(tmp_path):
    class Doubled(paddle.autograd.PyLayer):
        @staticmethod
        def forward(context, x):
            return x * 2

        @staticmethod
        def backward(context, grad):
            return grad

    paddle.jit.save(lambda x: Doubled.apply(x), tmp_path / "model", [InputSpec([None])])
    assert paddle.jit.load(tmp_path / "model")(paddle.ones([1])).tolist() == [2]


def test_output_spec_knows_the_results_of_an_eager_run(tmp_path):
    static, x = paddle.jit.to_static(lambda x: (x + 1, x * 5)), paddle.ones([1])
    with paddle.amp.auto_cast(dtype="bfloat16"):
        _, second = static(x)
    paddle.jit.save(static, tmp_path / "model", output_spec=[second])
    assert paddle.jit.load(tmp_path / "model")(x).tolist() == [5]


@pytest.mark.release("2.4", "2.6", "3.3")  # In a program of 1.8, `/` of an unknown size gives an integer.
def test_pythons_arithmetic_on_unknown_sizes_is_exported(tmp_path):
    def numbers(height, width):
        whole = [math.ceil(height / 2), math.floor(width / 2), round(width / 2), int(math.sqrt(height * height))]
        return [*whole, *divmod(width, 3), np.prod([2, height, width]), math.log(width), np.sqrt(height)]

    class Sizes(nn.Layer):
        def forward(self, x):
            return paddle.stack([paddle.ones([]) * each for each in numbers(*x.shape)])

    paddle.jit.save(Sizes(), str(tmp_path / "sizes"), [InputSpec([None, None])])
    loaded = paddle.jit.load(str(tmp_path / "sizes"))
    for shape in ([3, 5], [4, 7]):
        np.testing.assert_allclose(loaded(paddle.ones(shape)).flatten(), numbers(*shape), rtol=1e-6)


def test_a_norm_over_unknown_sizes_is_exported(tmp_path):
    class Whole(nn.Layer):
        def forward(self, x):
            return nn.functional.layer_norm(x, x.shape[1:], epsilon=1e-12)

    paddle.jit.save(Whole(), str(tmp_path / "norm"), [InputSpec([None, 2, None])])
    x = np.arange(6, dtype="float32").reshape(1, 2, 3)
    got = paddle.jit.load(str(tmp_path / "norm"))(paddle.to_tensor(x))
    np.testing.assert_allclose(got, (x - x.mean()) / x.std(), atol=1e-5)


@pytest.mark.parametrize("kind", [nn.Dropout, nn.Dropout2D, nn.AlphaDropout])
def test_dropout_rests_in_a_loaded_layer_until_it_is_trained(kind, tmp_path):
    paddle.jit.save(kind(0.25), tmp_path / "model", [InputSpec([None, 20, 1, 1])])
    loaded, x = paddle.jit.load(tmp_path / "model"), paddle.ones([50, 20, 1, 1])
    assert loaded(x).tolist() == x.tolist()
    loaded.train()
    assert 0.2 < (loaded(x).numpy() < 0.5).mean() < 0.3


class Reverse(paddle.autograd.PyLayer):
    @staticmethod
    def forward(context, x):
        return x * 1

    @staticmethod
    def backward(context, grad):
        return -grad


def test_a_loaded_layer_refuses_only_the_gradients_that_need_a_py_layer(tmp_path):
    head = nn.Linear(1, 1, bias_attr=False)
    paddle.jit.save(lambda x: head(Reverse.apply(x)), tmp_path / "model", [InputSpec([1, 1])])
    loaded, x = paddle.jit.load(tmp_path / "model"), paddle.to_tensor([[3.0]])
    loaded(x).backward()
    assert loaded.parameters()[0].grad.tolist() == [[3]]
    x.stop_gradient = False
    with pytest.raises(NotImplementedError, match="Python gradient of Reverse"):
        loaded(x).backward()


@pytest.mark.release(None)
def test_with_no_release_chosen_a_loaded_parameter_keeps_its_name_behind_a_prefix(tmp_path):
    paddle.jit.save(nn.Linear(1, 1, paddle.ParamAttr("fc_weights")), tmp_path / "model", [InputSpec([1, 1])])
    names = [each.name for each in paddle.jit.load(tmp_path / "model").parameters()]
    assert names == ["loaded_0.fc_weights", "loaded_0.linear_0.b_0"]


def test_loaded_parameters_are_named_as_in_the_chosen_release(tmp_path, answer_as):
    answer_as("3.3")
    paddle.jit.save(nn.Linear(1, 1, paddle.ParamAttr("fc_weights")), tmp_path / "model", [InputSpec([1, 1])])
    names = [[each.name for each in paddle.jit.load(tmp_path / "model").parameters()] for _ in range(2)]
    assert names == [["fc_weights_0", "linear_0.b_0_0"], ["fc_weights_1", "linear_0.b_0_1"]]


@pytest.mark.release(None)
@pytest.mark.parametrize("release", [None, "3.3"])
@pytest.mark.parametrize("pattern", ["loaded_0.{}", "{}_0"])
def test_optimizer_state_under_either_name_of_loaded_parameters_is_taken(tmp_path, answer_as, release, pattern):
    if release:
        answer_as(release)
    paddle.jit.save(nn.Linear(1, 1), tmp_path / "model", [InputSpec([1, 1])])
    parameters = paddle.jit.load(tmp_path / "model").parameters() + nn.Linear(1, 1).parameters()
    owners = [pattern.format("linear_0.b_0"), pattern.format("linear_0.w_0"), "linear_1.w_0", "linear_1.b_0"]
    optimizer = paddle.optimizer.Momentum(1.0, momentum=1.0, parameters=parameters)
    optimizer.set_state_dict(
        {f"{owner}_velocity_0": paddle.full(parameters[n].shape, n + 1.0) for n, owner in enumerate(owners)}
    )
    before = np.array([each.item() for each in parameters])
    sum(each.sum() * 0 for each in parameters).backward()
    optimizer.step()
    np.testing.assert_allclose(before - [each.item() for each in parameters], [1, 2, 3, 4], rtol=1e-5)


@pytest.mark.parametrize("mode, factor", [("upscale_in_train", 1), ("downscale_in_infer", 0.75)])
def test_a_dropout_that_is_never_trained_stays_off_in_a_loaded_layer(mode, factor, tmp_path):
    def function(x):
        return nn.functional.alpha_dropout(nn.functional.dropout(x, 0.25, training=False, mode=mode), training=False)

    paddle.jit.save(function, tmp_path / "model", [InputSpec([50])])
    loaded = paddle.jit.load(tmp_path / "model")
    loaded.train()
    np.testing.assert_array_equal(loaded(paddle.ones([50])).numpy(), factor)
