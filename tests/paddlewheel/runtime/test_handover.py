"""A model goes to ONNX Runtime only on request, and nothing else about its predictor changes."""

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


def asking(folder):
    config = inference.Config(folder)
    config.enable_onnxruntime()
    return config


def assert_serves(config, net, shape=SHAPE):
    x = paddle.randn(shape)
    np.testing.assert_allclose(inference.create_predictor(config).run([x])[0], net(x), rtol=1e-3, atol=1e-4)


def test_other_sizes_and_errors_come_from_our_own_engine(tmp_path, onnx_runs):
    net, config = saved(tmp_path), asking(tmp_path)
    assert_serves(config, net)
    assert_serves(config, net, [1, 4, 5, 11])
    assert onnx_runs == [1]
    with pytest.raises(ValueError, match="channels"):
        inference.create_predictor(config).run([paddle.randn([2, 3, 8, 8])])


def test_no_model_goes_unasked(tmp_path, onnx_runs):
    assert_serves(inference.Config(tmp_path), saved(tmp_path))
    assert not onnx_runs


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_nan_goes_in_and_comes_out(tmp_path, bad):
    net, x = saved(tmp_path, last=[nn.ReLU(), nn.MaxPool2D(2)]), paddle.randn(SHAPE)
    x[0, :, 0, 0] = bad
    (got,) = inference.create_predictor(asking(tmp_path)).run([x])
    assert got[0].isnan().all()
    np.testing.assert_allclose(got, net(x), rtol=1e-3, atol=1e-4)


def test_an_attribute_that_is_not_on_the_list_stays(tmp_path, onnx_runs):
    net, config = saved(tmp_path, last=[nn.Softplus(threshold=-9)]), inference.Config(tmp_path)
    config.enable_onnxruntime()
    with pytest.warns(UserWarning, match="own engine serves.*softplus"):
        assert_serves(config, net)
    assert not onnx_runs


def test_a_conversion_may_fail_in_any_way(tmp_path, onnx_runs, monkeypatch):
    def fail(*args, **options):
        raise OverflowError("more than 2 GB")

    monkeypatch.setattr("onnx.helper.make_graph", fail)
    with pytest.warns(UserWarning, match="own engine serves.*2 GB"):
        assert_serves(asking(tmp_path), saved(tmp_path))
    assert not onnx_runs


FORKING = """
import os, sys, paddle
config = paddle.inference.Config(sys.argv[1])
getattr(config, sys.argv[2])()
predictor = paddle.inference.create_predictor(config)
x = paddle.randn([2, 4, 8, 8])
(before,) = predictor.run([x])
if not os.fork():
    sys.exit(int(not paddle.allclose(predictor.run([x])[0], before, atol=1e-4)))
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.parametrize("choice", ["enable_onnxruntime", "disable_onnxruntime"])
def test_a_forked_child_serves_and_exits(tmp_path, choice):
    saved(tmp_path)
    subprocess.run([sys.executable, "-c", FORKING, tmp_path, choice], check=True, timeout=100)
