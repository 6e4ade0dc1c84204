"""What a released Paddlewheel wrote must open in every later one. The folders under `stored` are never rewritten."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import paddle
from paddle.incubate.checkpoint import auto_checkpoint

STORED = Path(__file__).parents[2] / "formats/stored"


def having(name):
    """Run a test on a copy of each release's folder that has this entry."""
    releases = sorted(path.parent.name for path in STORED.glob(f"*/{name}"))
    assert releases
    return pytest.mark.parametrize("stored", releases, indirect=True)


def doubling():
    """A layer whose weights fall from 2 by a quarter in each step, which is what Adam does with a constant gradient."""
    layer = paddle.nn.Linear(2, 1, paddle.nn.initializer.Constant(2.0), bias_attr=False)
    return layer, paddle.optimizer.Adam(0.25, parameters=layer.parameters())


def step(layer, optimizer):
    layer(paddle.ones([1, 2])).backward()
    optimizer.step()
    optimizer.clear_grad()


@pytest.fixture
def stored(request, tmp_path):
    return shutil.copytree(STORED / request.param, tmp_path / "stored")


@having("net.pdparams")
def test_weights_and_both_graphs_open(stored):
    assert paddle.load(stored / "net.pdparams")["weight"].tolist() == [[2], [2]]
    for graph in ("net.pdmodel", "net.json"):
        assert paddle.jit.load(stored / graph)(paddle.to_tensor([[1.0, 3.0]])).item() == 8


@having("killed")
@pytest.mark.parametrize("graph", ["net", "net.json"])
def test_an_export_that_was_killed_between_its_renames_opens(stored, graph):
    """It was replacing a model with a tanh and weights of 1. Only its `.pdmodel` is in place."""
    assert paddle.jit.load(stored / "killed" / graph)(paddle.to_tensor([[1.0, 3.0]])).item() == 8
    assert not list((stored / "killed").glob(".*"))


@having("train.pdparams")
def test_stamped_files_open_together_and_not_with_others(stored):
    for path in ("train", "variables"):
        state = paddle.static.load_program_state(stored / path)
        assert {name: array.tolist() for name, array in state.items()} == {"w": [2], "state": [3]}
    shutil.copyfile(stored / "killed" / "net.pdiparams", stored / "net.pdiparams")
    with pytest.raises(ValueError, match="different saves"):
        paddle.jit.load(stored / "net.pdmodel")


@having("run")
def test_an_automatic_checkpoint_resumes(stored, monkeypatch):
    monkeypatch.setenv("PADDLEWHEEL_CHECKPOINT", str(stored / "run"))
    monkeypatch.setattr(auto_checkpoint, "generator", paddle.utils.unique_name.UniqueNameGenerator())
    layer, optimizer = doubling()
    epochs = [step(layer, optimizer) or epoch for epoch in auto_checkpoint.train_epoch_range(4, 0)]
    assert epochs == [2, 3]
    np.testing.assert_allclose(layer.weight.numpy(), 1, rtol=1e-4)


def train_in_batches(stop=None):
    """`within_epoch_run` is what this left with `stop=(1, 2)`. It holds the names of these variables."""
    layer, optimizer = doubling()
    loader, rows = paddle.io.DataLoader(paddle.io.TensorDataset([paddle.arange(3)])), []
    for epoch in auto_checkpoint.train_epoch_range(2):
        for index, (row,) in enumerate(loader):
            if (epoch, index) == stop:
                return None
            step(layer, optimizer)
            rows.append((index, row.item(), "now" if stop is None else "then"))
    return layer, rows


@having("within_epoch_run")
def test_an_automatic_checkpoint_from_within_an_epoch_resumes(stored, monkeypatch):
    monkeypatch.setenv("PADDLEWHEEL_CHECKPOINT", str(stored / "within_epoch_run"))
    monkeypatch.setattr(auto_checkpoint, "generator", paddle.utils.unique_name.UniqueNameGenerator())
    layer, rows = train_in_batches()
    assert rows == [(each % 3, each % 3, "then" if each < 5 else "now") for each in range(6)]
    np.testing.assert_allclose(layer.weight.numpy(), 0.5, rtol=1e-4)


@having("objects.pickle")
def test_pickled_objects_open_although_their_modules_have_moved(stored):
    kinds = [paddle.ParamAttr, paddle.nn.initializer.Uniform, paddle.optimizer.SGD, paddle.vision.models.SqueezeNet]
    attr, *classes, tensor = pickle.loads((stored / "objects.pickle").read_bytes())
    assert [type(attr), type(attr.initializer), *classes] == kinds
    assert tensor.tolist() == [1, 2]
    assert type(paddle.load(stored / "attr.pdparams", allow=kinds)["attr"].initializer) is kinds[1]
