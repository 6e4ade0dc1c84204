"""Saves and loads that meet: none waits for another, and none sees or leaves a mix of two saves."""

import errno
import fcntl
import itertools
import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading

import pytest

import paddle
from paddle import fluid, static


def fills(prefix):
    return {float(array.ravel()[0]) for array in static.load_program_state(prefix).values()}


def published(folder):
    return list(folder.glob(".*/published-*/*/journal.json"))


def test_finishing_an_interrupted_save_spares_a_file_that_was_replaced_since(dense, killed_at, tmp_path):
    dense.export(tmp_path / "m")
    dense.fill(3)
    replacement = static.serialize_persistables([dense.x], [dense.out], None)
    dense.fill(2)
    for moment in itertools.count():
        assert killed_at(moment, lambda: dense.export(tmp_path / "m"), changes_only=True)
        if published(tmp_path):
            break
    (tmp_path / "m.pdiparams").write_bytes(replacement)
    while (tmp_path / "m.pdiparams").stat().st_ctime_ns <= published(tmp_path)[0].parents[1].stat().st_ctime_ns:
        os.utime(tmp_path / "m.pdiparams")
    assert dense.served(tmp_path / "m") == [[12, 12]]


@pytest.mark.real_device
def test_a_load_during_saves_sees_one_of_them(dense, tmp_path):
    static.save(dense.main, tmp_path / "a")

    def keep_saving():
        for fill in range(2, 20):
            dense.fill(fill)
            static.save(dense.main, tmp_path / "a")

    (thread := threading.Thread(target=keep_saving)).start()
    seen = []
    while thread.is_alive() or not seen:
        seen.append(fills(tmp_path / "a"))
    assert all(len(each) == 1 for each in seen)


@pytest.mark.parametrize("outer", ["save", "load"])
def test_a_signal_handler_can_save_the_same_files_at_any_step(outer, saver, killed_at, tmp_path):
    """This is also what a process sees that is suspended at that step while another one saves."""

    def at_each_step():
        countdown = [iter(())]
        signal.signal(signal.SIGUSR1, lambda *_: saver(3, tmp_path / "a") or handled.append(fills(tmp_path / "a")))
        sys.addaudithook(
            lambda event, _: (
                event.startswith(("open", "os.")) and next(countdown[0], 0) and signal.raise_signal(signal.SIGUSR1)
            )
        )
        for moment in itertools.count():
            saver(1, tmp_path / "a")
            handled, countdown[0] = [], iter([False] * moment + [True])
            got = saver(2, tmp_path / "a") if outer == "save" else fills(tmp_path / "a")
            countdown[0] = iter(())
            if not handled:
                assert moment > 2
                return
            assert handled == [{3}] and got in (None, {1}, {3})
            assert (fills(tmp_path / "a") in ({2}, {3}), list(tmp_path.glob(".*"))) == (True, [])

    assert not killed_at(-1, at_each_step)


@pytest.mark.real_device
def test_processes_that_save_the_same_files_at_once_leave_one_save(saver, tmp_path):
    def work(fill):
        for _ in range(8):
            saver(fill, tmp_path / "a")
            assert len(fills(tmp_path / "a")) == 1

    workers = [multiprocessing.get_context("fork").Process(target=work, args=[fill]) for fill in range(4)]
    for each in workers:
        each.start()
    assert [each.join() or each.exitcode for each in workers] == [0] * 4
    assert len(fills(tmp_path / "a")) == 1


def test_a_foreign_lock_on_the_folder_holds_nothing_up(saver, killed_at, tmp_path):
    def work():
        signal.alarm(60)
        fcntl.flock(os.open(tmp_path, os.O_RDONLY), fcntl.LOCK_EX)
        saver(2, tmp_path / "a")
        assert fills(tmp_path / "a") == {2}

    assert not killed_at(-1, work)


def test_the_stage_of_another_machine_stays_until_it_has_long_been_idle(tmp_path):
    (stage := tmp_path / ".paddlewheel-saving" / "00000000-999999999-0").mkdir(parents=True)
    (stage / "0").write_bytes(b"half a file")
    os.utime(stage, (0, 0))
    paddle.save(1, tmp_path / "a")
    assert (stage / "0").exists()
    os.utime(stage / "0", (0, 0))
    paddle.save(1, tmp_path / "a")
    assert os.listdir(tmp_path) == ["a"]


def test_a_save_that_cannot_be_finished_leaves_other_files_alone(saver, tmp_path, monkeypatch):
    saver(1, tmp_path / "a")
    replace = os.replace

    def failing(source, target):
        if str(target).endswith("a.pdopt"):
            raise OSError(errno.EIO, "Input/output error")
        replace(source, target)

    monkeypatch.setattr(os, "replace", failing)
    with pytest.raises(OSError, match=r"a\.pdopt"):
        saver(2, tmp_path / "a")
    saver(3, tmp_path / "b")
    assert (fills(tmp_path / "a"), fills(tmp_path / "b")) == ({2}, {3})


@pytest.mark.parametrize("name", ["../outside", "link/outside"])
def test_a_journal_that_came_with_a_folder_writes_nothing_outside_it(name, tmp_path):
    paddle.save(1, (folder := tmp_path / "model") / "a")
    (folder / "link").symlink_to(tmp_path)
    (stage := folder / ".paddlewheel-saving" / "x").mkdir(parents=True)
    (stage / "0").write_text("planted")
    (stage / "journal.json").write_text(json.dumps([[name, 0, None], ["a", 1, None]]))
    assert paddle.load(folder / "a") == 1
    paddle.save(2, folder / "a")
    assert os.listdir(tmp_path) == ["model"]


def test_pickles_of_two_saves_are_refused_together(saver, dense, tmp_path):
    for fill in (1, 2):
        saver(fill, tmp_path / str(fill))
    shutil.copy(tmp_path / "1.pdopt", tmp_path / "2.pdopt")
    with pytest.raises(ValueError, match=r"2\.pdparams and .*2\.pdopt come from different saves"):
        static.load(dense.main, tmp_path / "2")
    static.load(dense.main, tmp_path / "2", var_list=dense.main.all_parameters())
    assert dense.values()["b"].tolist() == [2, 2]
    paddle.save(paddle.load(tmp_path / "2.pdparams", return_numpy=True), tmp_path / "2.pdparams")
    assert fills(tmp_path / "2") == {1, 2}


def test_variable_files_of_two_saves_are_refused_together(dense, tmp_path):
    for fill in (1, 2):
        dense.fill(fill)
        static.save_vars(None, tmp_path / str(fill))
    shutil.copy(tmp_path / "1" / "w", tmp_path / "2")
    for load in (lambda folder: static.load_vars(None, folder), paddle.load):
        with pytest.raises(ValueError, match="different saves"):
            load(tmp_path / "2")
    dense.fill(3)
    fluid.io.save_params(None, tmp_path / "1")
    static.load_vars(None, tmp_path / "1")
    assert {array.ravel()[0] for array in dense.values().values()} == {1, 3}


@pytest.mark.parametrize("graph", ["m.pdmodel", "m.json"])
def test_parameters_go_only_with_the_graph_that_they_were_saved_with(graph, dense, tmp_path):
    dense.export(tmp_path / "a" / "m")
    dense.fill(2)
    dense.export(tmp_path / "same" / "m")
    static.save_inference_model(tmp_path / "other" / "m", [dense.x], [-dense.out], None)
    shutil.copy(tmp_path / "same" / "m.pdiparams", tmp_path / "a")
    assert dense.served(tmp_path / "a" / graph) == [[8, 8]]
    shutil.copy(tmp_path / "other" / "m.pdiparams", tmp_path / "a")
    with pytest.raises(ValueError, match="different saves"):
        dense.served(tmp_path / "a" / graph)
    assert dense.served(tmp_path / "a" / graph, params_filename=tmp_path / "other" / "m.pdiparams") == [[8, 8]]


@pytest.mark.parametrize("params", [None, "params"])
def test_graphs_of_a_1x_folder_may_share_values_but_not_be_swapped(params, dense, tmp_path):
    for name, out in (("first", dense.out), ("second", -dense.out)):
        fluid.io.save_inference_model(tmp_path, ["x"], [out], None, model_filename=name, params_filename=params)
    assert dense.served(tmp_path, model_filename="first", params_filename=params) == [[4, 4]]
    shutil.copy(tmp_path / "first", tmp_path / "second")
    with pytest.raises(ValueError, match="different saves"):
        dense.served(tmp_path, model_filename="second", params_filename=params)


def test_the_same_state_gives_the_same_bytes(saver, dense, tmp_path):
    for name in "ab":
        saver(1, tmp_path / name / "m")
        static.save_vars(None, tmp_path / name)
    first, second = ({path.name: path.read_bytes() for path in (tmp_path / name).iterdir()} for name in "ab")
    assert first == second


def test_async_save_works_in_a_forked_child(tmp_path):
    paddle.async_save({"w": paddle.ones([2])}, tmp_path / "parent")
    child = multiprocessing.get_context("fork").Process(target=paddle.async_save, args=[{"n": 7}, tmp_path / "child"])
    child.start()
    child.join()
    paddle.clear_async_save_task_queue()
    assert paddle.load(tmp_path / "child") == {"n": 7}


def test_a_background_save_does_not_replace_a_later_one(tmp_path):
    paddle.async_save({"n": list(range(20_000))}, tmp_path / "a")
    paddle.save({"n": 2}, tmp_path / "a")
    paddle.clear_async_save_task_queue()
    assert paddle.load(tmp_path / "a") == {"n": 2}


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_background_save_that_fails_raises_once(tmp_path):
    with pytest.raises(ValueError, match="no option"):
        paddle.async_save({}, tmp_path / "a", binary=True)
    paddle.async_save({}, tmp_path)
    with pytest.raises(ValueError, match="existing directory"):
        paddle.clear_async_save_task_queue()
    paddle.async_save({"n": 1}, tmp_path / "a", sync_other_task=True)
    assert paddle.load(tmp_path / "a") == {"n": 1}


def test_async_save_in_an_exit_handler_ends_before_the_process(tmp_path):
    script = "import atexit, sys, paddle; atexit.register(paddle.async_save, {'n': [1] * 50000}, sys.argv[1])"
    subprocess.run([sys.executable, "-c", script, tmp_path / "a"], check=True)
    assert len(paddle.load(tmp_path / "a")["n"]) == 50000


def test_a_safetensors_shard_of_another_save_is_refused(tmp_path):
    for fill in (1, 2):
        paddle.distributed.save_state_dict({"w": paddle.full([2], fill)}, str(tmp_path / str(fill)), safetensors=True)
    paddle.distributed.load_state_dict(state := {"w": paddle.zeros([2])}, str(tmp_path / "2"))
    assert state["w"].tolist() == [2, 2]
    shutil.copy(tmp_path / "1" / "0_0.distcp", tmp_path / "2")
    with pytest.raises(ValueError, match="different saves"):
        paddle.distributed.load_state_dict(state, str(tmp_path / "2"))


def test_the_info_of_another_export_is_refused(tmp_path):
    for width in (1, 2):
        paddle.jit.save(paddle.nn.Linear(2, width), tmp_path / str(width), [static.InputSpec([1, 2])])
    assert paddle.jit.load(tmp_path / "2")(paddle.ones([1, 2])).shape == [1, 2]
    shutil.copy(tmp_path / "1.pdiparams.info", tmp_path / "2.pdiparams.info")
    with pytest.raises(ValueError, match=r"2\.pdiparams\.info come from different saves"):
        paddle.jit.load(tmp_path / "2")
