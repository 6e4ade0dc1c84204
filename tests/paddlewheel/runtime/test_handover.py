"""A network of many small convolutions goes to ONNX Runtime, and nothing else about its predictor changes."""

import subprocess
import sys

import numpy as np
import pytest

import paddle
from paddle import inference, nn

SHAPE = [2, 4, 8, 8]


def saved(folder, shape=SHAPE, last=()):
    parts = (nn.Conv2D(4, 4, 3, padding=1, groups=groups) for groups in [1, 4] * 8)
    layers = [each for conv in parts for each in (conv, nn.BatchNorm2D(4), nn.Tanh())]
    net = nn.Sequential(*layers, nn.Dropout(0.5, mode="downscale_in_infer"), *last).eval()
    paddle.jit.save(net, folder / "model", [paddle.static.InputSpec(shape, name="x")])
    return net


def assert_serves(config, net, shape=SHAPE):
    x = paddle.randn(shape)
    np.testing.assert_allclose(inference.create_predictor(config).run([x])[0], net(x), rtol=1e-3, atol=1e-4)


def test_other_sizes_and_errors_come_from_our_own_engine(tmp_path, onnx_runs):
    net, config = saved(tmp_path), inference.Config(tmp_path)
    assert_serves(config, net)
    assert_serves(config, net, [1, 4, 5, 11])
    assert onnx_runs == [1]
    with pytest.raises(ValueError, match="channels"):
        inference.create_predictor(config).run([paddle.randn([2, 3, 8, 8])])


@pytest.mark.parametrize("choose", [inference.Config.disable_onnxruntime, lambda c: c.delete_pass("reuse_memory")])
def test_a_config_can_keep_the_model(tmp_path, onnx_runs, choose):
    net, config = saved(tmp_path), inference.Config(tmp_path)
    choose(config)
    assert_serves(config, net)
    assert not onnx_runs


def test_free_sizes_and_ops_without_an_onnx_form_stay(tmp_path, onnx_runs):
    class Gamma(nn.Layer):
        def forward(self, x):
            return paddle.lgamma(x + 3)

    for settings in ({"shape": [2, 4, None, None]}, {"last": [Gamma()]}):
        assert_serves(inference.Config(tmp_path), saved(tmp_path, **settings))
    assert not onnx_runs


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_nan_goes_in_and_comes_out(tmp_path, bad):
    net, x = saved(tmp_path, last=[nn.ReLU(), nn.MaxPool2D(2)]), paddle.randn(SHAPE)
    x[0, :, 0, 0] = bad
    (got,) = inference.create_predictor(inference.Config(tmp_path)).run([x])
    assert got[0].isnan().all()
    np.testing.assert_allclose(got, net(x), rtol=1e-3, atol=1e-4)


def test_an_attribute_that_is_not_on_the_list_stays(tmp_path, onnx_runs):
    net, config = saved(tmp_path, last=[nn.Softplus(threshold=-9)]), inference.Config(tmp_path)
    assert_serves(config, net)
    config.enable_onnxruntime()
    with pytest.warns(UserWarning, match="own engine serves.*softplus"):
        assert_serves(config, net)
    assert not onnx_runs


def test_a_conversion_may_fail_in_any_way(tmp_path, onnx_runs, monkeypatch):
    def fail(*args, **options):
        raise OverflowError("more than 2 GB")

    monkeypatch.setattr("onnx.helper.make_graph", fail)
    assert_serves(inference.Config(tmp_path), saved(tmp_path))
    assert not onnx_runs


FORKING = """
import os, sys, paddle
predictor = paddle.inference.create_predictor(paddle.inference.Config(sys.argv[1]))
x = paddle.randn([2, 4, 8, 8])
(before,) = predictor.run([x])
if not os.fork():
    sys.exit(int(not paddle.allclose(predictor.run([x])[0], before, atol=1e-4)))
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_forked_child_serves_and_exits(tmp_path):
    saved(tmp_path)
    subprocess.run([sys.executable, "-c", FORKING, tmp_path], check=True, timeout=100)
