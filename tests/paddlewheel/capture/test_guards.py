"""A captured function gives what the eager function would give now."""

import array as arrays
import collections
import ctypes
import dataclasses
import functools
import gc
import importlib
import os
import random
import sys
import threading
import time
import types

import numpy as np
import pytest

import paddle
from paddle import nn
from paddle.static import InputSpec

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


# Each of these gives a function that reads a 1, and what makes that a 3.


def module():
    settings = types.ModuleType("settings")
    settings.gain = 1.0
    return lambda: settings.gain, lambda: setattr(settings, "gain", 3.0)


def base_class():
    base = type("Base", (), {"gain": 1.0})
    thing = type("Derived", (base,), {})()
    return lambda: thing.gain, lambda: setattr(base, "gain", 3.0)


def shadowed_class():
    thing = type("Settings", (), {"gain": 1.0})()
    return lambda: thing.gain, lambda: setattr(thing, "gain", 3.0)


def method():
    kind = type("Settings", (), {"gain": lambda self: 1.0})
    thing = kind()
    return lambda: thing.gain(), lambda: setattr(kind, "gain", lambda self: 3.0)


def slot():
    thing = dataclasses.make_dataclass("Settings", ["gain"], slots=True)(1.0)
    return lambda: thing.gain, lambda: setattr(thing, "gain", 3.0)


def absent_attribute():
    thing = types.SimpleNamespace()
    return lambda: getattr(thing, "ga" + "in".lower(), 1.0), lambda: setattr(thing, "gain", 3.0)


def attribute_of_a_tensor():
    tensor = paddle.ones([1])
    return lambda: getattr(tensor, "gain", 1.0), lambda: setattr(tensor, "gain", 3.0)


def nested_item():
    table = {"stages": [collections.deque([1.0])]}
    return lambda: table["stages"][0][-1], lambda: table["stages"][0].append(3.0)


def array():
    gains = np.ones(1, "float32")
    return lambda: paddle.to_tensor(gains), lambda: gains.fill(3)


def array_element():
    gains = np.ones(4)
    part = gains[2:]
    return lambda: float(part[0]), lambda: gains.fill(3)


def schedule():
    rate = paddle.optimizer.lr.PiecewiseDecay([1], [1.0, 3.0])
    return rate, rate.step


def optimizer():
    descent = paddle.optimizer.SGD(1.0, parameters=nn.Linear(1, 1).parameters())
    return descent.get_lr, lambda: descent.set_lr(3.0)


def default_argument():
    def read(gain=1.0):
        return gain

    return read, lambda: setattr(read, "__defaults__", (3.0,))


def partial():
    gains = [1.0]
    return functools.partial(max, gains), lambda: gains.append(3.0)


def not_rewritten():
    gains = [1.0]
    return paddle.jit.not_to_static(lambda: gains[-1]), lambda: gains.append(3.0)


def environment():
    return lambda: float(os.environ.get("GAIN", "1")), lambda: os.environ.update(GAIN="3")


def grad_mode():
    return lambda: 1.0 if paddle.is_grad_enabled() else 3.0, lambda: paddle.set_grad_enabled(False)


def layer_setting():
    layer = nn.LeakyReLU(1.0)
    return lambda: -layer(-paddle.ones([1])), lambda: setattr(layer, "_negative_slope", 3.0)


def hook():
    layer = nn.Identity()
    return lambda: layer(paddle.ones([1])), lambda: layer.register_forward_post_hook(lambda _, x, y: y * 3)


def sublayer():
    layers = nn.Sequential(nn.Identity())
    return lambda: layers(paddle.ones([1])), lambda: layers.add_sublayer("last", nn.Hardtanh(3.0, 4.0))


@pytest.mark.parametrize(
    "case",
    [
        module, base_class, shadowed_class, method, slot, absent_attribute, nested_item, array, array_element, schedule,
        optimizer, default_argument, partial, not_rewritten, environment, grad_mode, layer_setting, hook, sublayer,
        attribute_of_a_tensor,
    ],
)  # fmt: skip
@pytest.mark.parametrize("full_graph", [False, True])
def test_a_change_to_what_the_function_read_gives_one_new_program(case, full_graph, monkeypatch):
    monkeypatch.setenv("GAIN", "1")
    read, change = case()
    static, x = paddle.jit.to_static(lambda x: x * read(), full_graph=full_graph), paddle.ones([1])
    with paddle.enable_grad():
        assert [static(x).item(), static(x).item()] == [1, 1]
        change()
        assert [static(x).item(), static(x).item()] == [3, 3]
    assert static.get_traced_count() == 2


def test_what_the_function_never_reads_needs_no_new_program():
    layer = paddle.jit.to_static(nn.Linear(1, 1))
    layer.losses = []
    for _ in range(3):
        layer.losses.append(layer(paddle.ones([1, 1])).item())
    assert layer.forward.get_traced_count() == 1


def test_a_parameter_that_is_frozen_later_gets_no_gradient():
    layer, x = paddle.jit.to_static(nn.Linear(1, 1)), paddle.full([1, 1], 2.0)
    for frozen, expected in [(True, None), (False, [[2]]), (True, None)]:
        layer.clear_gradients(set_to_zero=False)
        layer.weight.stop_gradient = frozen
        layer(x).backward()
        assert (None if layer.weight.grad is None else layer.weight.grad.tolist()) == expected


def test_an_attribute_of_an_argument_is_seen():
    static, x = paddle.jit.to_static(lambda x: x * getattr(x, "gain", 1.0)), paddle.ones([1])
    assert static(x).item() == 1
    x.gain = 3.0
    assert static(x).item() == 3


def test_a_gradient_is_read_anew():
    weight = paddle.create_parameter([1], "float32")
    static = paddle.jit.to_static(lambda x: x if weight.grad is None else x * weight.grad, full_graph=True)
    with pytest.warns(UserWarning, match="reads a gradient"):
        assert static(paddle.ones([1])).item() == 1
    (weight * 3).backward()
    assert static(paddle.ones([1])).item() == 3


def test_a_seed_is_set_on_each_call():
    def noise(x):
        paddle.seed(1)
        return x * paddle.rand([1])

    static = paddle.jit.to_static(noise)
    with pytest.warns(UserWarning, match="seed"):
        assert static(paddle.ones([1])).item() == static(paddle.ones([1])).item()


class Counting(nn.Layer):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return x * self.calls


class Caching(nn.Layer):
    table = None

    def forward(self, x):
        if self.table is None:
            self.table = paddle.arange(2.0) + 1
        return x * self.table


def drawing(x):
    return x * random.random()


def drawing_with_numpy(x):
    return x * paddle.to_tensor(np.random.rand(1).astype("float32"))


def reading_the_clock(x):
    return x.astype("float64") * time.perf_counter()


@pytest.mark.parametrize("make", [Counting, lambda: drawing, lambda: drawing_with_numpy, lambda: reading_the_clock])
def test_what_differs_from_call_to_call_runs_eagerly_and_is_not_exported(make, tmp_path):
    static = paddle.jit.to_static(make(), full_graph=True)
    with pytest.warns(UserWarning, match="eagerly"):
        assert len({static(paddle.ones([1])).item() for _ in range(4)}) == 4
    with pytest.raises(RuntimeError, match="same on each call"):
        paddle.jit.save(make(), tmp_path / "model", [InputSpec([1])])
    assert not list(tmp_path.iterdir())


def test_a_layer_that_fills_a_cache_is_captured_once_it_is_filled(tmp_path):
    layer = paddle.jit.to_static(Caching())
    assert [layer(paddle.ones([2])).tolist() for _ in range(3)] == [[1, 2]] * 3
    assert layer.forward.get_traced_count() == 1
    paddle.jit.save(fresh := Caching(), tmp_path / "model", [InputSpec([2])])
    assert paddle.jit.load(tmp_path / "model")(paddle.ones([2])).tolist() == fresh(paddle.ones([2])).tolist() == [1, 2]


def test_a_number_that_a_tensor_decides_stays_a_number():
    def count(x):
        turns = 0
        while x.max() > 1:
            x, turns = x / 2, turns + 1
        return turns

    with pytest.warns(UserWarning, match="Python number"):
        result = paddle.jit.to_static(count)(paddle.to_tensor([8.0]))
    assert (type(result), result) == (int, 3)


@pytest.mark.parametrize("decorated_first", [False, True])
def test_the_function_that_was_imported_runs_after_its_file_is_edited(decorated_first, tmp_path, monkeypatch):
    source = "def scale(x):\n    return x * {} if x.sum() > 0 else x\n"
    (tmp_path / "deployed.py").write_text(source.format(2))
    monkeypatch.syspath_prepend(tmp_path)
    scale = importlib.import_module("deployed").scale
    del sys.modules["deployed"]
    static = paddle.jit.to_static(scale) if decorated_first else None
    (tmp_path / "deployed.py").write_text(source.format(300))
    if decorated_first:
        assert (static(paddle.ones([1])).item(), static.get_traced_count()) == (2, 1)
    else:
        with pytest.warns(UserWarning, match="eagerly"):
            assert paddle.jit.to_static(scale)(paddle.ones([1])).item() == 2


def test_what_the_garbage_collector_runs_is_no_part_of_the_function():
    times = []

    def timing(phase, info):
        times.append(time.perf_counter())

    function, thresholds = paddle.jit.to_static(lambda x: x * 2, full_graph=True), gc.get_threshold()
    gc.callbacks.append(timing)
    gc.set_threshold(20, 10**6, 10**6)
    try:
        result = function(paddle.ones([1]))
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(timing)
    assert times
    assert (result.item(), function.get_traced_count()) == (2, 1)


@pytest.mark.parametrize("full_graph", [False, True])
def test_buffers_sparse_matrices_and_arrays_of_objects_are_followed(full_graph):
    numbers, shared, table = arrays.array("f", [1]), (ctypes.c_float * 1)(1), np.array([{"scale": 1}], object)
    matrix, local = pytest.importorskip("scipy.sparse").csr_matrix(np.ones((1, 1), "float32")), threading.local()
    functions = [
        lambda x: x * numbers[0],
        lambda x: x * shared[0],
        lambda x: x * table[0]["scale"],
        lambda x: x * paddle.to_tensor(matrix.toarray()),
        lambda x: x * getattr(local, "scale", 1),
    ]
    captured = [paddle.jit.to_static(each, full_graph=full_graph) for each in functions]
    with pytest.warns(UserWarning, match="cannot be watched"):
        assert [each(paddle.ones([1])).item() for each in captured * 2] == [1] * 10
    numbers[0] = shared[0] = table[0]["scale"] = matrix.data[0] = local.scale = 2
    assert [each(paddle.ones([1])).item() for each in captured] == [2] * 5


def test_a_number_that_changes_on_each_step_is_not_captured_for_ever(caplog):
    schedule = types.SimpleNamespace()
    function = paddle.jit.to_static(lambda x: x * schedule.heat, full_graph=True)
    with caplog.at_level("INFO", "paddle.jit"), pytest.warns(UserWarning, match="changes too often"):
        for schedule.heat in range(60):
            assert function(paddle.ones([1])).item() == schedule.heat
    assert caplog.text.count("Capturing") == 33
