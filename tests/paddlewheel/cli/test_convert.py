import os
import sys

import numpy as np
import pytest

import paddle
from paddle import inference, nn, static
from paddle.nn import functional as F
from paddlewheel.cli import main


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.head = nn.Conv2D(3, 16, 3, stride=2), nn.BatchNorm2D(16), nn.Linear(16, 64)

    def features(self, x):
        return F.relu(self.norm(self.conv(x)))

    def rest(self, y):
        sizes = paddle.shape(y)
        return self.head(y.reshape([sizes[0], 16, sizes[2] * sizes[3]]).transpose([0, 2, 1]))

    def forward(self, x):
        return self.rest(self.features(x))


def image(*shape):
    return np.random.default_rng(1).normal(size=shape).astype("float32")


def save(layer, *shape, path="source/net"):
    paddle.jit.save(layer, path, [static.InputSpec(list(shape), name="x")])


def convert(*options, to="pdmodel", model="source/net.pdmodel"):
    return main(["convert", model, "--to", to, "-o", "out/net", *options])


def run(*arrays, path="out/net"):
    predictor = inference.create_predictor(inference.Config(path))
    return [each.numpy() for each in predictor.run(list(map(paddle.to_tensor, arrays)))]


def value_from(op_type, capsys):
    assert main(["inspect", "source/net.pdmodel", "--values"]) == 0
    return next(line for line in capsys.readouterr().out.splitlines() if line.endswith(f"from {op_type}")).split()[0]


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def net():
    paddle.seed(0)
    net = Net()
    net.eval()
    save(net, None, 3, None, None)
    return net


@pytest.mark.parametrize("to", ["pdmodel", "json", "fluid"])
def test_the_check_runs_at_several_sizes(net, to, capsys):
    assert convert(to=to) == 0
    assert "x [1, 3, 64, 64]; x [3, 3, 37, 37]; x [2, 3, 128, 96]" in capsys.readouterr().out
    x = image(2, 3, 9, 11)
    np.testing.assert_allclose(run(x)[0], net(paddle.to_tensor(x)).numpy(), atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_a_fixed_shape_reaches_the_output_through_computed_sizes(net, seed, capsys):
    batch, height, width = np.random.default_rng(seed).integers([-1, 3, 3], [4, 30, 30]).tolist()
    batch = batch or -1
    assert convert("--set-shape", f"x={batch},3,{height},{width}") == 0
    assert f"float32 {[batch, (height - 1) // 2 * ((width - 1) // 2), 64]}" in capsys.readouterr().out


def test_a_shape_that_does_not_fit_is_refused(net, capsys):
    assert convert("--set-shape", "x=1,3,8") == convert("--set-shape", "y=1,3,8,8") == 2
    assert convert("--set-shape", "x=1,5,8,8") == 2
    assert "conv2d" in capsys.readouterr().err and not os.path.exists("out")


def test_a_shape_is_opened(capsys):
    layer = nn.Sequential(nn.Conv2D(3, 4, 3), nn.ReLU())
    save(layer, 1, 3, 8, 8)
    assert convert("--set-shape", "x=-1,3,-1,-1") == 0
    assert "float32 [-1, 4, -1, -1]" in capsys.readouterr().out
    x = image(2, 3, 5, 12)
    np.testing.assert_allclose(run(x)[0], layer(paddle.to_tensor(x)).numpy(), atol=1e-5)


@pytest.mark.parametrize(("target", "message"), [([1, 6], "may be built into it"), ([1, -1, 2], "is built in")])
def test_a_size_that_is_built_in_is_not_opened(target, message, capsys):
    save(paddle.jit.to_static(lambda x: x.reshape(target)), 1, 6)
    assert convert("--set-shape", "x=-1,6") == 2
    assert message in capsys.readouterr().err and not os.path.exists("out")


def test_the_two_sides_of_a_cut_make_the_model(net, capsys):
    name, x = value_from("relu", capsys), image(2, 3, 9, 9)
    features, scores = (each(paddle.to_tensor(x)).numpy() for each in (net.features, net))
    assert convert("--until", name) == 0
    np.testing.assert_allclose(run(x), [features], atol=1e-5)
    assert sorted(paddle.load("out/net")) == sorted(key for key in net.state_dict() if "head" not in key)
    assert convert("--from", name, "--force", to="json") == 0
    np.testing.assert_allclose(run(features), [scores], atol=1e-5)
    assert convert("--expose", name, "--force") == 0
    for got, want in zip(run(x), (scores, features), strict=True):
        np.testing.assert_allclose(got, want, atol=1e-5)
    assert convert("--until", name + "x", "--force") == 2
    assert repr(name) in capsys.readouterr().err


def test_a_cut_at_one_of_two_results_takes_the_value_that_is_fed(capsys):
    save(paddle.jit.to_static(lambda x: paddle.subtract(*paddle.split(x, 2, axis=1))), None, 2)
    assert convert("--from", value_from("split", capsys)) == 0
    assert run(np.float32([[1, 2]]), np.float32([[10]]))[0].tolist() == [[8]]


@pytest.mark.parametrize(("half", "error"), [("float16", 5e-3), ("bfloat16", 5e-2)])
def test_weights_in_half_precision(net, half, error):
    assert convert("--weights", half) == 0
    assert os.path.getsize("out/net.pdiparams") < 0.65 * os.path.getsize("source/net.pdiparams")
    x = image(1, 3, 9, 9)
    (got,) = run(x)
    assert got.dtype == np.float32
    np.testing.assert_allclose(got, net(paddle.to_tensor(x)).numpy(), atol=error)


def test_weights_that_half_precision_cannot_hold_stay():
    layers = nn.Sequential(*(nn.Linear(1, 1) for _ in range(3)))
    for layer, value in zip(layers, (1e6, 1e-9, 0.5), strict=True):
        layer.weight.set_value(np.float32([[value]]))
    save(layers, None, 1)
    assert convert("--weights", "float16") == 0
    assert run(np.float32([[2]]))[0].item() == pytest.approx(1e-3, rel=1e-5)


def test_a_failed_check_leaves_the_files_that_were_there(net, capsys):
    assert convert() == 0
    before = {name: open(f"out/{name}", "rb").read() for name in os.listdir("out")}  # noqa: SIM115
    assert convert("--weights", "float16", "--tolerance", "1e-8", "--force") == 2
    assert "differ from the original's" in capsys.readouterr().err
    assert convert("--weights", "float16", "--peer", "no/python", "--force") == 2
    assert {name: open(f"out/{name}", "rb").read() for name in os.listdir("out")} == before  # noqa: SIM115


@pytest.mark.long
def test_another_interpreter_runs_the_result(net, capsys):
    assert convert("--peer", sys.executable, to="json") == 0
    assert f"{sys.executable} runs it" in capsys.readouterr().out


def test_a_check_that_shows_little_says_so(capsys):
    save(paddle.jit.to_static(lambda x: F.relu(x - 5)), None, 3)
    assert convert() == 0
    assert "near 0" in capsys.readouterr().out


def test_real_inputs(net, capsys):
    np.savez("good.npz", x=image(1, 3, 7, 5).astype("float64"), label=[1])
    assert convert("--inputs", "good.npz") == 0
    assert "given inputs: x [1, 3, 7, 5]." in capsys.readouterr().out
    np.savez("unnamed.npz", image(1, 3, 7, 5))
    np.savez("pixels.npz", x=np.zeros((1, 3, 7, 5), "uint8"))
    np.savez("objects.npz", x=np.array([{}]))
    np.savez("narrow.npz", x=image(1, 2, 7, 5))
    np.save("single.npy", image(1, 3, 7, 5))
    for file in ("unnamed.npz", "pixels.npz", "objects.npz", "narrow.npz", "single.npy", "absent.npz"):
        assert convert("--inputs", file, "--force") == 2
        assert file in capsys.readouterr().err


@pytest.mark.parametrize("options", [["--like", "a"], ["--opset", "13"], ["--no-check", "--peer", sys.executable]])
def test_an_option_that_could_not_act_is_refused(net, options):
    assert convert(*options) == 2


def loaded_into_new_net(**options):
    fresh = Net()
    assert fresh.set_state_dict(paddle.load("out/net.pdparams"), **options) == ([], [])
    return fresh.state_dict()


@pytest.mark.parametrize("has_info", [True, False])
def test_back_to_a_state_dict(net, has_info, capsys):
    if not has_info:
        os.remove("source/net.pdiparams.info")
        assert convert(to="pdparams") == 0
        assert "use_structured_name=False" in capsys.readouterr().out
        assert set(paddle.load("out/net.pdparams")) == {each.name for each in net.state_dict().values()}
    paddle.save(Net().state_dict(), "other.pdparams")  # Its layers have later numbers in their names.
    assert convert("--force", *([] if has_info else ["--like", "other.pdparams"]), to="pdparams") == 0
    for key, value in loaded_into_new_net().items():
        np.testing.assert_array_equal(value.numpy(), net.state_dict()[key].numpy())


def test_half_weights_come_back_as_float32(net, capsys):
    assert convert("--weights", "float16") == convert(to="pdparams", model="out/net.pdmodel") == 0
    assert "2 tensors were stored in half precision" in capsys.readouterr().out
    np.testing.assert_array_equal(loaded_into_new_net()["head.weight"].numpy(), net.head.weight.numpy().astype("f2"))


def test_what_an_export_dropped_is_named(net, capsys):
    paddle.save(net.state_dict(), "whole.pdparams")
    net.norm = nn.Identity()
    save(net, 1, 3, 8, 8)
    assert convert("--like", "whole.pdparams", to="pdparams") == 0
    assert "4 keys that the model does not hold: 'norm.weight'" in capsys.readouterr().out


def test_weights_that_the_layer_has_no_key_for_are_kept(net, capsys):
    paddle.save({key: value for key, value in net.state_dict().items() if "head" not in key}, "body.pdparams")
    assert convert("--like", "body.pdparams", to="pdparams") == 0
    assert "no such keys: 'head.bias', 'head.weight'" in capsys.readouterr().out
    np.testing.assert_array_equal(paddle.load("out/net.pdparams")["head.weight"].numpy(), net.head.weight.numpy())


def test_another_layers_state_is_refused(net, capsys):
    other = Net()
    other.head = nn.Linear(16, 5)
    paddle.save(other.state_dict(), "wider.pdparams")
    assert convert("--like", "wider.pdparams", to="pdparams") == 2
    assert "'head.weight' has the shape [16, 5]" in capsys.readouterr().err
    paddle.save(nn.Linear(16, 64).state_dict(), "small.pdparams")
    assert convert("--like", "small.pdparams", to="pdparams") == 2
    assert not os.path.exists("out")
