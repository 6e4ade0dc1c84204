"""Paddlewheel 0.1 generated some names that were not Paddle's. What it stored under them still loads.

It wrote `stored/0.1/renamed` from these programs, with 1, 2, 3... in their variables, in the order of `stored`.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

import paddle
from paddle import fluid
from paddle.incubate.checkpoint import auto_checkpoint


def convolutions():
    """All filters have one shape, so only names tell them apart. In 0.1, the first two had each other's counters."""
    x = fluid.data("x", [1, 1, 2, 2])
    for settings in ({"use_cudnn": False}, {}, {"use_cudnn": False, "groups": 1}):
        x = fluid.layers.conv2d(x, 1, 1, bias_attr=False, **settings)
    fluid.layers.create_global_var([1], 0.0, "float32", persistable=True)
    fluid.optimizer.Momentum(0.0, 1.0).minimize(fluid.layers.mean(x))
    return started()


def batch_norms():
    """In 0.1, calling a layer took a number, so these were `batch_norm_0`, `_2` and `_4`."""
    paddle.enable_static()
    x = paddle.static.data("x", [2, 1])
    for _ in range(3):
        x = paddle.nn.BatchNorm(1)(x)
    return started()


def started():
    executor = paddle.static.Executor()
    executor.run(paddle.static.default_startup_program())
    return executor, paddle.static.default_main_program()


def stored(program):
    """In the order of their making, but for the optimizer's state, which follows the order of its parameters."""
    kept = [each for each in program.list_vars() if each.persistable and not each.name.startswith("learning_rate")]
    own = [each for each in kept if "velocity" not in each.name]
    return own + [state for each in own for state in kept if state.name.startswith(each.name + "_velocity")]


def assert_counting(program):
    values = [np.array(each.get_value()).item() for each in stored(program)]
    assert len(values) >= 7
    assert values == list(range(1, len(values) + 1))


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).parents[2] / "formats/stored" / "0.1" / "renamed", tmp_path / "renamed")


SAVERS = {
    "folder": lambda executor, program, path: fluid.io.save_persistables(executor, f"{path}/folder", program),
    "combined": lambda executor, program, path: fluid.io.save_persistables(executor, str(path), program, "combined"),
    "pickles": lambda executor, program, path: paddle.static.save(program, f"{path}/pickles"),
    "dict": lambda executor, program, path: paddle.save(program.state_dict(), f"{path}/dict.pdparams"),
}
LOADERS = {
    "folder": lambda executor, program, path: fluid.io.load_persistables(executor, f"{path}/folder", program),
    "folder, by load": lambda executor, program, path: paddle.static.load(program, f"{path}/folder", executor),
    "folder, as a state": lambda executor, program, path: paddle.static.set_program_state(
        program, paddle.static.load_program_state(f"{path}/folder")
    ),
    "folder, if files exist": lambda executor, program, path: fluid.io.load_vars(
        executor, f"{path}/folder", program, predicate=lambda each: (path / "folder" / each.name).exists()
    ),
    "combined": lambda executor, program, path: fluid.io.load_persistables(executor, str(path), program, "combined"),
    "pickles": lambda executor, program, path: paddle.static.load(program, f"{path}/pickles"),
    "pickles, as a state": lambda executor, program, path: paddle.static.set_program_state(
        program, paddle.static.load_program_state(f"{path}/pickles")
    ),
    "dict": lambda executor, program, path: program.set_state_dict(paddle.load(f"{path}/dict.pdparams")),
}


@pytest.mark.parametrize("form", LOADERS)
@pytest.mark.parametrize("build", [convolutions, batch_norms])
def test_each_value_reaches_its_variable_and_does_so_again_from_a_new_save(folder, build, form):
    executor, program = build()
    LOADERS[form](executor, program, path := folder / build.__name__)
    assert_counting(program)

    SAVERS[form.partition(",")[0]](executor, program, path)  # Over the old files, as a resumed script does.
    executor.run(paddle.static.default_startup_program())
    LOADERS[form](executor, program, path)
    assert_counting(program)


def test_an_automatic_checkpoint_resumes(folder, monkeypatch):
    monkeypatch.setenv("PADDLEWHEEL_CHECKPOINT", str(folder / "run"))
    monkeypatch.setattr(auto_checkpoint, "generator", paddle.utils.unique_name.UniqueNameGenerator())
    executor, program = convolutions()
    epochs = []
    for epoch in auto_checkpoint.train_epoch_range(2, 0):
        executor.run(program, {"x": np.zeros((1, 1, 2, 2), "float32")})  # Neither a gradient nor a rate.
        epochs.append(epoch)
    assert epochs == [1]
    assert_counting(program)
