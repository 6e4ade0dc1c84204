"""Every saving API is killed at each of its changes to the file system in turn, and the old or the new state loads.

Each case gives a function that saves a state filled with one number, and one that reads back the numbers it finds.
"""

import contextlib
import errno
import itertools
import os
import shutil
from unittest import mock

import numpy as np
import pytest

import paddle
from paddle import fluid, static
from paddle.distributed.fleet import auto

SPEC = [static.InputSpec([None, 1])]
ONE = np.ones((1, 1), "float32")


def numbers(*arrays):
    return {float(each) for array in arrays for each in np.asarray(array).ravel()}


class Shifted(paddle.nn.Layer):
    """Of its two outputs, one comes from the parameters and one from the graph."""

    def __init__(self, fill):
        super().__init__()
        self.fill = fill
        self.weight = self.create_parameter([1], default_initializer=paddle.nn.initializer.Constant(fill))

    def forward(self, x):
        return x * self.weight, x * self.fill


@contextlib.contextmanager
def program(fill):
    """The same as a program, with state that is no parameter."""
    with (
        paddle.pir_utils.OldIrGuard(),
        static.program_guard(main := static.Program(), startup := static.Program()),
        static.scope_guard(static.Scope()),
        paddle.utils.unique_name.guard(),
    ):
        x, start = static.data("x", [None, 1]), paddle.nn.initializer.Constant(fill)
        weight = static.create_parameter([1], "float32", attr=paddle.ParamAttr("net/w", start))
        state = static.create_global_var([1], fill, "float32", True, name="state")
        outputs = [x * weight, x * state, x * fill]
        static.Executor().run(startup)
        yield main, x, outputs


def pickled(save):
    def write(folder, fill):
        save({"a": paddle.full([2], fill), "b": paddle.full([2], fill)}, folder / "m")
        paddle.clear_async_save_task_queue()

    return write, lambda folder: numbers(*paddle.load(folder / "m").values())


def write_while_open(folder, fill):
    folder.mkdir(exist_ok=True)
    with open(folder / "m", "ab"):
        paddle.save({"a": paddle.full([300_000], fill)}, folder / "m")


def fitted_model(fill):
    with paddle.utils.unique_name.guard():
        model = paddle.Model(net := Shifted(fill))
        model.prepare(optimizer := paddle.optimizer.SGD(paddle.optimizer.lr.StepDecay(fill, 1), net.parameters()))
    return model, net, optimizer


def read_model(folder):
    model, net, optimizer = fitted_model(9.0)
    model.load(folder / "m")
    return numbers(net.weight, optimizer.get_lr())


def engine(fill):
    with paddle.utils.unique_name.guard():
        net = Shifted(fill)
        optimizer = paddle.optimizer.SGD(paddle.optimizer.lr.StepDecay(fill, 1), net.parameters())
        return auto.Engine(net, paddle.nn.MSELoss(), optimizer), net, optimizer


def read_engine(folder):
    made, net, optimizer = engine(9.0)
    made.load(str(folder / "m"))
    return numbers(net.weight, optimizer.get_lr())


def write_traced(folder, fill):
    with paddle.utils.unique_name.guard():
        fluid.dygraph.TracedLayer.trace(Shifted(fill), [paddle.to_tensor(ONE)])[1].save_inference_model(f"{folder}/m")


def read_traced(folder):
    return numbers(*paddle.jit.load(folder / "m")(paddle.to_tensor(ONE)))


def in_program(save):
    def write(folder, fill):
        with program(fill) as made:
            save(folder, *made)

    return write


def restored(load):
    def read(folder):
        with program(9.0) as (main, _, _):
            load(folder, main)
            return numbers(*main.state_dict().values())

    return read


def served(*names, **files):
    def read(folder):
        found = set()
        for name in names:
            with paddle.pir_utils.OldIrGuard(), static.scope_guard(static.Scope()):
                loaded, _, outputs = static.load_inference_model(folder / name, None, **files)
                found |= numbers(*static.Executor().run(loaded, {"x": ONE}, outputs))
        return found

    return read


def read_onnx(folder):
    import onnxruntime

    session = onnxruntime.InferenceSession(folder / "m.onnx")
    return numbers(*session.run(None, {session.get_inputs()[0].name: ONE}))


def read_shards(folder):
    paddle.distributed.load_state_dict(state := {"a": paddle.zeros([2])}, folder)
    return numbers(state["a"])


def write_shards(folder, fill, **options):
    paddle.distributed.save_state_dict({"a": paddle.full([2], fill), str(fill): paddle.ones([1])}, folder, **options)


CASES = {
    "paddle.save": pickled(paddle.save),
    "paddle.save safetensors": pickled(lambda state, path: paddle.save(state, path, safetensors=True)),
    "paddle.save in place": (write_while_open, lambda folder: numbers(np.unique(paddle.load(folder / "m")["a"]))),
    "paddle.save binary": (
        lambda folder, fill: paddle.save(paddle.full([2], fill), folder / "m", use_binary_format=True),
        lambda folder: numbers(paddle.load(folder / "m")),
    ),
    "save_to_file": (
        lambda folder, fill: static.save_to_file(folder / "m", bytes([int(fill)] * 2)),
        lambda folder: set(static.load_from_file(folder / "m")),
    ),
    "async_save": pickled(paddle.async_save),
    "save_dygraph": (
        lambda folder, fill: fluid.save_dygraph(Shifted(fill).state_dict(), folder / "m"),
        lambda folder: numbers(fluid.load_dygraph(folder / "m")[0]["weight"]),
    ),
    "Model.save": (lambda folder, fill: fitted_model(fill)[0].save(folder / "m"), read_model),
    "jit.save": (
        lambda folder, fill: paddle.jit.save(Shifted(fill), folder / "m", SPEC),
        lambda folder: numbers(*paddle.jit.load(folder / "m")(paddle.to_tensor(ONE))),
    ),
    "onnx.export": (
        lambda folder, fill: paddle.onnx.export(Shifted(fill), folder / "m", SPEC, enable_onnx_checker=False),
        read_onnx,
    ),
    "static.save": (
        in_program(lambda folder, main, *_: static.save(main, folder / "m")),
        restored(lambda folder, main: static.load(main, folder / "m")),
    ),
    "static.save_inference_model": (
        in_program(lambda folder, _, x, outputs: static.save_inference_model(folder / "m", [x], outputs, None)),
        served("m.pdmodel", "m.json"),
    ),
    "save_persistables": (
        in_program(lambda folder, *_: fluid.io.save_persistables(None, folder)),
        restored(lambda folder, _: fluid.io.load_persistables(None, folder)),
    ),
    "save_persistables in one file": (
        in_program(lambda folder, *_: fluid.io.save_persistables(None, folder, filename="all")),
        restored(lambda folder, main: static.load(main, folder / "all")),
    ),
    "fluid.io.save_inference_model": (
        in_program(lambda folder, _, x, outputs: fluid.io.save_inference_model(folder, ["x"], outputs, None)),
        served(""),
    ),
    "TracedLayer.save_inference_model": (write_traced, read_traced),
    "Engine.save": (lambda folder, fill: engine(fill)[0].save(str(folder / "m")), read_engine),
    "save_state_dict": (write_shards, read_shards),
    "save_state_dict under one id": (lambda folder, fill: write_shards(folder, fill, unique_id=0), read_shards),
}


@contextlib.contextmanager
def read_only():
    refusal = mock.Mock(side_effect=OSError(errno.EROFS, "Read-only file system"))
    with mock.patch.multiple(os, replace=refusal, rename=refusal, unlink=refusal, rmdir=refusal, mkdir=refusal):
        yield


# Each of these goes through the same files and steps as one that always runs.
ALIKE = {
    "onnx.export",
    "Engine.save",
    "TracedLayer.save_inference_model",
    "static.save_inference_model",
    "save_state_dict",
}


@pytest.mark.real_device
@pytest.mark.parametrize("case", [pytest.param(each, marks=[pytest.mark.long] * (each in ALIKE)) for each in CASES])
def test_after_a_kill_at_any_step_the_old_or_the_new_state_loads_whole(case, killed_at, tmp_path):
    (write, read), seen = CASES[case], []
    write(tmp_path / "old", 1.0)
    for moment in itertools.count():
        folder = shutil.copytree(tmp_path / "old", tmp_path / str(moment))
        killed = killed_at(moment, lambda: write(folder, 2.0), changes_only=True)  # noqa: B023
        with read_only():
            seen.append(read(folder))
        assert read(folder) == seen[-1]
        if moment % 3 == 0:
            write(folder, 3.0)
            assert (read(folder), list(folder.glob(".*"))) == ({3}, [])
        if not killed:
            break
    assert [each for each, _ in itertools.groupby(seen)] == [{1}, {2}]


@pytest.mark.parametrize("case", ["paddle.save in place", "Model.save", "fluid.io.save_inference_model"])
def test_after_a_kill_during_the_first_save_there_is_nothing_or_all_of_it(case, killed_at, tmp_path):
    (write, read), seen = CASES[case], []
    for moment in itertools.count(0, 2):
        folder = tmp_path / str(moment)
        killed = killed_at(moment, lambda: write(folder, 2.0), changes_only=True)  # noqa: B023
        try:
            with read_only():
                seen.append(read(folder))
        except ValueError as error:
            assert any(words in str(error) for words in ("no such", "holds no model", "is empty"))
            seen.append(None)
        if not killed:
            break
    assert [each for each, _ in itertools.groupby(seen)] == [None, {2}]
