import copy
import gc
import pickle
import weakref

import numpy as np
import pytest

import paddle
from paddle import nn


class TwoHeadNet(nn.Layer):
    def __init__(self):
        super().__init__()
        self.body = nn.Linear(2, 3)
        self.norm = nn.BatchNorm1D(3)
        self.gain = self.create_parameter([1], default_initializer=nn.initializer.Constant(2.0))
        self.register_buffer("steps", paddle.zeros([1]))
        self.scratch = paddle.ones([1])

    def forward(self, x):
        return self.norm(self.body(x)) * self.gain


def test_parameters_have_the_names_that_paddle_generates():
    names = {key: tensor.name for key, tensor in TwoHeadNet().state_dict().items() if key != "steps"}
    assert names == {
        "gain": "two_head_net_0.w_0",
        "body.weight": "linear_0.w_0",
        "body.bias": "linear_0.b_0",
        "norm.weight": "batch_norm1d_0.w_0",
        "norm.bias": "batch_norm1d_0.b_0",
        "norm._mean": "batch_norm1d_0.w_1",
        "norm._variance": "batch_norm1d_0.w_2",
    }


def test_a_tensor_attribute_is_a_buffer_that_is_not_saved():
    net = TwoHeadNet()
    assert [name for name, _ in net.named_buffers()] == ["steps", "scratch"]
    assert "steps" in net.state_dict() and "scratch" not in net.state_dict()


def test_attributes_follow_direct_edits_of_the_member_tables():
    net, other = TwoHeadNet(), nn.Identity()
    net._sub_layers["body"] = other
    net._parameters.pop("gain")
    assert net.body is other and not hasattr(net, "gain")


def test_a_key_does_not_hide_a_method():
    layers = nn.LayerDict({"items": nn.ReLU()})
    assert [key for key, _ in layers.items()] == ["items"]


def test_a_shared_parameter_is_listed_once_and_saved_under_both_names():
    first, second = nn.Linear(2, 2, bias_attr=False), nn.Linear(2, 2, bias_attr=False)
    second.weight = first.weight
    net = nn.Sequential(first, second)
    assert (len(net.parameters()), list(net.state_dict())) == (1, ["0.weight", "1.weight"])


def test_a_parameter_cannot_be_replaced_by_a_plain_tensor():
    with pytest.raises(TypeError, match="`weight` is a parameter"):
        nn.Linear(1, 1).weight = paddle.ones([1, 1])


def test_a_layer_is_freed_without_the_cycle_collector():
    gc.disable()
    try:
        reference = weakref.ref(nn.Sequential(nn.Linear(1, 1)))
        assert reference() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_copy_has_its_own_members(duplicate):
    net = TwoHeadNet()
    twin = duplicate(net)
    twin.gain.set_value(np.array([5.0], "float32"))
    twin._sub_layers["body"] = nn.Identity()
    assert (net.gain.item(), twin.state_dict()["gain"].item()) == (2, 5)
    assert (type(net.body), type(twin.body)) == (nn.Linear, nn.Identity)


def test_a_layer_that_holds_a_function_can_be_pickled():
    assert pickle.loads(pickle.dumps(nn.TransformerEncoderLayer(2, 1, 2))).activation is nn.functional.relu


def test_hooks_change_inputs_and_outputs_until_they_are_removed():
    layer = nn.Identity()
    before = layer.register_forward_pre_hook(lambda layer, inputs: inputs[0] + 1)
    layer.register_forward_post_hook(lambda layer, inputs, out: out * 10)
    layer.register_forward_post_hook(lambda layer, inputs, out: out + 2, prepend=True)
    assert layer(1) == 40
    before.remove()
    assert layer(1) == 30


def test_loading_skips_with_a_warning_what_does_not_fit():
    layer = nn.Linear(2, 1)
    with pytest.warns(UserWarning, match=r"weight has the shape \[2, 1\], but the given value has \[1, 2\]"):
        missing, unused = layer.set_state_dict({"weight": np.ones((1, 2)), "bias": np.array([3.0]), "extra": 0})
    assert (missing, unused) == (["weight"], ["weight", "extra"])
    assert (layer.bias.item(), layer.bias.dtype) == (3, paddle.float32)


def test_strict_loading_changes_nothing_when_it_fails():
    layer = nn.Linear(2, 1)
    with pytest.raises(RuntimeError, match="weight is not in the given state"):
        layer.load_state_dict({"bias": np.array([3.0])})
    assert layer.bias.item() == 0


def test_one_class_gives_the_same_numbers_eagerly_and_as_a_program():
    x = np.random.randn(4, 2).astype("float32")
    eager = TwoHeadNet()
    state, expected = {key: value.numpy() for key, value in eager.state_dict().items()}, eager(paddle.to_tensor(x))
    paddle.enable_static()
    net, executor = TwoHeadNet(), paddle.static.Executor()
    out = net(paddle.static.data("x", [-1, 2]))
    executor.run(paddle.static.default_startup_program())
    net.set_state_dict(state)
    np.testing.assert_allclose(executor.run(feed={"x": x}, fetch_list=[out])[0], expected.numpy(), atol=1e-5)


def test_casting_keeps_the_parameter_objects_and_integer_buffers():
    net = TwoHeadNet()
    net.register_buffer("count", paddle.zeros([1], "int64"))
    weight = net.body.weight
    net.to(dtype="float64")
    assert net.body.weight is weight and not weight.stop_gradient
    assert (weight.dtype, net.count.dtype) == (paddle.float64, paddle.int64)
    net.float().bfloat16()
    assert (weight.dtype, net.norm.weight.dtype) == (paddle.bfloat16, paddle.float32)


def test_a_list_is_renumbered_when_it_is_edited():
    layers = nn.LayerList(nn.Linear(1, size) for size in (1, 2, 3))
    del layers[0]
    layers.insert(1, nn.Linear(1, 4))
    assert [(key, value.shape) for key, value in layers.state_dict().items() if "bias" in key] == [
        ("0.bias", [2]),
        ("1.bias", [4]),
        ("2.bias", [3]),
    ]


def test_printing_shows_the_tree():
    assert repr(nn.Sequential(nn.Conv2D(1, 2, 3, 2), nn.Sequential(nn.LeakyReLU()))) == (
        "Sequential(\n  (0): Conv2D(1, 2, kernel_size=[3, 3], stride=[2, 2], data_format=NCHW)\n"
        "  (1): Sequential(\n    (0): LeakyReLU(negative_slope=0.01)\n  )\n)"
    )


def test_positional_arguments_in_the_order_of_paddle_2_still_work():
    assert nn.Dropout(0.1, 1, "downscale_in_infer").axis == 1
    assert nn.Embedding(4, 2, 0, True)._sparse is True
    assert nn.Conv2D(1, 1, 1, 1, 0, 1, 1, "zeros", None, False).bias is None
    assert nn.LayerNorm(2, 1e-5, "scale").weight.name == "scale"


def test_weight_norm_keeps_the_weight_and_can_be_removed():
    layer = nn.Linear(3, 2)
    weight = layer.weight.numpy()
    nn.utils.weight_norm(layer, dim=1)
    np.testing.assert_allclose(layer.weight_g.numpy(), np.linalg.norm(weight, axis=0), rtol=1e-5)
    layer.weight_g.set_value(layer.weight_g * 2)
    nn.utils.remove_weight_norm(layer)
    assert list(layer.state_dict()) == ["bias", "weight"]
    np.testing.assert_allclose(layer.weight.numpy(), 2 * weight, rtol=1e-5)


def test_spectral_norm_brings_the_largest_singular_value_to_one():
    layer = nn.utils.spectral_norm(nn.Linear(3, 4), n_power_iterations=50)
    layer(paddle.ones([1, 3])).sum().backward()
    assert np.linalg.norm(layer.weight.numpy(), 2) == pytest.approx(1, abs=1e-3)
    assert layer.weight_orig.grad is not None


def test_gradients_are_clipped_by_their_joint_norm():
    layer = nn.Linear(1, 1)
    (3 * layer.weight.sum() + 4 * layer.bias.sum()).backward()
    assert float(nn.utils.clip_grad_norm_(layer.parameters(), 1.0)) == pytest.approx(5)
    assert [p.grad.item() for p in layer.parameters()] == pytest.approx([0.6, 0.8])
    nn.utils.clip_grad_value_(layer.parameters(), 0.7)
    assert [p.grad.item() for p in layer.parameters()] == pytest.approx([0.6, 0.7])


def test_parameters_go_to_a_vector_and_back():
    layer = nn.Linear(2, 1)
    nn.utils.vector_to_parameters(paddle.to_tensor([1.0, 2.0, 3.0]), layer.parameters())
    assert (layer.weight.tolist(), nn.utils.parameters_to_vector(layer.parameters()).tolist()) == (
        [[1], [2]],
        [1, 2, 3],
    )


def test_layers_take_the_second_names_of_arguments():
    x = paddle.to_tensor([[[[0.5, 2.0]]]])
    assert nn.Softshrink(lambd=1.0)(input=x).flatten().tolist() == [0, 1]
    assert nn.AdaptiveMaxPool2d(1, return_indices=True)(input=x)[1].item() == 1
    assert nn.Fold(output_size=[1, 2], kernel_size=1)(x[0]).shape == [1, 1, 1, 2]
    assert nn.Conv2D(1, 3, 1)(input=x).shape == [1, 3, 1, 2]
    layers = nn.LayerList(modules=[nn.Linear(1, 1), nn.ReLU(), nn.Tanh()])
    assert (len(layers.parameters()), layers.parameters(recurse=False)) == (2, [])
    assert isinstance(layers.pop(1), nn.ReLU)
    assert list(layers._modules) == ["0", "1"]


@pytest.mark.parametrize(
    "printed",
    [
        (nn.Flatten(), "Flatten()"),
        (nn.PixelShuffle(2), "PixelShuffle(upscale_factor=2)"),
        (nn.Unfold(2), "Unfold(kernel_size=2, dilation=1, padding=0, stride=1)"),
        (nn.UpsamplingNearest2D([3, 3]), "UpsamplingNearest2D(size=[3, 3], data_format=NCHW)"),
        pytest.param(
            (nn.ZeroPad1D(1), "ZeroPad1D(padding=[1, 1], mode=constant, value=0.0, data_format=NCL)"),
            marks=pytest.mark.release("3.3"),
        ),
    ],
)
def test_layers_print_as_in_paddle(printed):
    assert repr(printed[0]) == printed[1]


def test_paddles_module_paths_can_be_imported_without_hiding_functions_of_their_names():
    from paddle.audio.features.layers import MFCC
    from paddle.nn.layer.distance import PairwiseDistance
    from paddle.vision.models.alexnet import alexnet

    assert (MFCC, PairwiseDistance) == (paddle.audio.features.MFCC, nn.PairwiseDistance)
    assert paddle.vision.models.alexnet is alexnet


def test_loaded_state_is_copied_from_arrays_of_any_layout():
    layer, values = nn.Linear(2, 2), np.arange(4, dtype="float32").reshape(2, 2)
    layer.set_state_dict({"weight": values[::-1].T, "bias": np.broadcast_to(values[1, :1], [2])})
    values[:] = 9
    assert (layer.weight.tolist(), layer.bias.tolist()) == ([[2, 0], [3, 1]], [2, 2])


def test_a_parameter_can_be_made_from_a_shape_and_a_type():
    layer = nn.Layer()
    layer.weight = paddle.base.framework.EagerParamBase([2, 1], "float64", name="own", trainable=False)
    (made,) = layer.parameters()
    assert (made.name, made.tolist(), made.dtype, made.stop_gradient) == ("own", [[0], [0]], paddle.float64, True)
