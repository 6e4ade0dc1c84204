"""Names that Paddle does not document, and that public projects use."""

import numpy as np
import pytest

import paddle
from paddle.vision import transforms


@pytest.fixture(autouse=True)
def modern(answer_as):
    answer_as("2.6")


def test_a_namespace_lists_its_names():
    layers, models = paddle.nn.__all__, paddle.vision.models.__all__
    assert {"Conv2D", "CrossEntropyLoss"} <= set(layers) and "functional" not in layers
    assert {"resnet50", "mobilenet_v1"} <= set(models)


def test_a_shape_is_checked_only_in_a_program():
    paddle.check_shape([1.5], "f")
    paddle.enable_static()
    paddle.check_shape([1, -1], "f")
    with pytest.raises(TypeError, match="integers"):
        paddle.check_shape([1.5], "f")


def test_fusing_gives_a_copy_with_the_same_results():
    from paddle.quantization.imperative import fuse_utils

    model, x = paddle.nn.Sequential(paddle.nn.Conv2D(1, 2, 1), paddle.nn.BatchNorm2D(2)), paddle.rand([2, 1, 3, 3])
    model(x)
    with pytest.raises(NotImplementedError, match="eval"):
        fuse_utils.fuse_layers(model, [["0", "1"]])
    model.eval()

    fused = fuse_utils.fuse_layers(model, [["0", "1"]])

    assert (type(model[1]), type(fused[1])) == (paddle.nn.BatchNorm2D, paddle.nn.Identity)
    np.testing.assert_allclose(fused(x), model(x), atol=1e-5)


def test_recomputing_from_incubate():
    from paddle.incubate.distributed.fleet import recompute_sequential

    x = paddle.to_tensor([0.5], stop_gradient=False)
    recompute_sequential({"segments": 1}, paddle.nn.Sequential(paddle.nn.Tanh()), x).backward()
    np.testing.assert_allclose(x.grad, 1 - np.tanh([0.5]) ** 2, rtol=1e-6)


def test_one_rank_gathers_its_own_rows():
    from paddle.hapi.model import _all_gather

    assert _all_gather(paddle.to_tensor([[1, 2]]), 1).tolist() == [[1, 2]]
    with pytest.raises(ValueError, match="number of ranks"):
        _all_gather(paddle.to_tensor([[1, 2]]), 2)


def test_a_subclass_crops_two_images_alike():
    class Paired(transforms.RandomCrop):
        def _get_params(self, inputs):
            return self._get_param(inputs[0], self.size)

        def _apply_image(self, img):
            return transforms.crop(img, *self.params)

    image = np.arange(30 * 40, dtype="float32").reshape(30, 40, 1)
    crops = [Paired((5, 7), keys=["image", "image"])((image, -image)) for _ in range(8)]

    assert all(first.shape == (5, 7, 1) and (first == -second).all() for first, second in crops)
    assert len({first[0, 0, 0] for first, _ in crops}) > 1


def test_transforms_tell_what_they_draw():
    image = np.zeros((10, 40, 3), "uint8")
    assert transforms.RandomResizedCrop(4, scale=(1, 1), ratio=(1, 1))._get_param(image) == (0, 15, 10, 10)
    assert 20 <= transforms.RandomRotation(5)._get_param((20, 21)) <= 21
    assert (transforms.ColorJitter()._get_param((2, 2), 0, 0, 0)(image + 10) == 20).all()


@pytest.mark.parametrize("kind", ["BatchNorm2D", "InstanceNorm2D"])
def test_a_subclass_of_a_norm_checks_its_input(kind):
    norm = getattr(paddle.nn, kind)(2)
    norm._check_input_dim(paddle.ones([1, 2, 3, 3]))
    with pytest.raises(ValueError, match="input"):
        norm._check_input_dim(paddle.ones([1, 2]))
    with pytest.raises(ValueError, match="data_format"):
        paddle.nn.BatchNorm2D(2)._check_data_format("NCDHW")


@pytest.mark.parametrize("length", [3, np.int64(3)])
@pytest.mark.parametrize("make", ["zeros", "ones", "empty", "rand", "randn"])
def test_one_integer_is_a_shape(make, length):
    assert list(getattr(paddle, make)(shape=length).shape) == list(paddle.full(length, 1).shape) == [3]


@pytest.mark.parametrize("kind", ["XavierUniform", "KaimingUniform"])
def test_wrapping_the_fans_gives_an_initializer_a_gain(kind):
    initializer, weight = getattr(paddle.nn.initializer, kind)(), paddle.nn.Linear(40, 60).weight
    plain = initializer._compute_fans
    assert plain(weight) == (40, 60)
    initializer._compute_fans = lambda var: [fan / 100 for fan in plain(var)]
    initializer(weight)
    limit = 10 * np.sqrt(6 / (100 if kind == "XavierUniform" else 40))
    assert 0.9 * limit < np.abs(weight.numpy()).max() <= limit * 1.0001


def test_what_training_frameworks_read():
    norm = paddle.nn.BatchNorm2D(2)
    norm.register_buffer("scratch", paddle.ones([1]), persistable=False)
    assert list(norm._obtain_parameters_buffers()) == ["weight", "bias", "_mean", "_variance"]
    assert paddle.optimizer.Momentum(0.1, 0.7, norm.parameters())._default_dict["momentum"] == 0.7
    assert transforms.transforms._get_image_size(np.zeros((3, 5, 1))) == (5, 3)


def test_an_export_that_declares_too_few_channels_serves_the_true_number(tmp_path):
    class Residual(paddle.nn.Layer):
        def forward(self, x):
            return x[:, 3:] - paddle.tile(x[:, :1], [1, 2])

    paddle.jit.save(Residual(), str(tmp_path / "m"), [paddle.static.InputSpec([-1, 3])])
    config = paddle.inference.Config(str(tmp_path / "m.pdmodel"), "")
    predictor = paddle.inference.create_predictor(config)
    feed = predictor.get_input_handle(predictor.get_input_names()[0])

    feed.copy_from_cpu(np.array([[1, 0, 0, 5, 9]], "float32"))
    predictor.run()
    assert predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu().tolist() == [[4, 8]]

    feed.copy_from_cpu(np.ones((1, 3), "float32"))
    with pytest.raises((ValueError, RuntimeError), match=r"broadcast|size"):
        predictor.run()
