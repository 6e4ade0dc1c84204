"""What a released Paddlewheel wrote must open in every later one. The folders under `stored` are never rewritten."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import paddle
from paddle.incubate.checkpoint import auto_checkpoint

RELEASES = sorted(Path(__file__).with_name("stored").iterdir())


def doubling():
    """A layer whose weights fall from 2 by a quarter in each step, which is what Adam does with a constant gradient."""
    layer = paddle.nn.Linear(2, 1, paddle.nn.initializer.Constant(2.0), bias_attr=False)
    return layer, paddle.optimizer.Adam(0.25, parameters=layer.parameters())


def step(layer, optimizer):
    layer(paddle.ones([1, 2])).backward()
    optimizer.step()
    optimizer.clear_grad()


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def test_weights_and_both_graphs_open(stored):
    assert paddle.load(stored / "net.pdparams")["weight"].tolist() == [[2], [2]]
    for graph in ("net.pdmodel", "net.json"):
        assert paddle.jit.load(stored / graph)(paddle.to_tensor([[1.0, 3.0]])).item() == 8


def test_an_automatic_checkpoint_resumes(stored, monkeypatch):
    monkeypatch.setenv("PADDLEWHEEL_CHECKPOINT", str(stored / "run"))
    monkeypatch.setattr(auto_checkpoint, "generator", paddle.utils.unique_name.UniqueNameGenerator())
    layer, optimizer = doubling()
    epochs = [step(layer, optimizer) or epoch for epoch in auto_checkpoint.train_epoch_range(4, 0)]
    assert epochs == [2, 3]
    np.testing.assert_allclose(layer.weight.numpy(), 1, rtol=1e-4)
