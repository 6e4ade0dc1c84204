import errno
import itertools
import os
import resource
import signal
import threading

import numpy as np
import pytest

import paddle
from paddle import static


def test_a_crash_at_any_moment_of_an_export_leaves_the_old_model_or_the_new(dense, killed_at, tmp_path):
    seen, negated = [], -dense.out
    for moment in itertools.count():
        dense.fill(1)
        dense.export(tmp_path / "m")
        assert sorted(os.listdir(tmp_path)) == ["m.json", "m.pdiparams", "m.pdmodel"]
        dense.fill(2)
        killed = killed_at(moment, lambda: static.save_inference_model(tmp_path / "m", [dense.x], [negated], None))
        seen.append(dense.served(tmp_path / "m.json")[0][0])
        assert dense.served(tmp_path / "m.pdmodel")[0][0] == seen[-1]
        if not killed:
            break
    assert [value for value, _ in itertools.groupby(seen)] == [4, -8]


def test_a_crash_never_mixes_the_files_of_two_checkpoints(dense, killed_at, tmp_path):
    seen = set()
    for moment in range(0, 1000, 4):
        dense.fill(1)
        static.save_vars(None, tmp_path)
        dense.fill(2)
        killed = killed_at(moment, lambda: static.save_vars(None, tmp_path))
        dense.fill(0)
        static.load_vars(None, tmp_path)
        seen.add(tuple(np.unique(np.concatenate([each.ravel() for each in dense.values().values()]))))
        if not killed:
            break
    assert seen == {(1,), (2,)}


def test_finishing_an_interrupted_save_spares_a_file_that_was_replaced_since(dense, killed_at, tmp_path):
    dense.export(tmp_path / "m")
    dense.fill(3)
    replacement = static.serialize_persistables([dense.x], [dense.out], None)
    dense.fill(2)
    for moment in range(1000):
        killed_at(moment, lambda: dense.export(tmp_path / "m"))
        if list(tmp_path.glob(".*/*/journal.json")):
            break
    (tmp_path / "m.pdiparams").write_bytes(replacement)
    assert dense.served(tmp_path / "m") == [[12, 12]]


def test_a_full_disk_names_the_file_and_keeps_the_old_one(killed_at, tmp_path):
    paddle.save([1], tmp_path / "a")

    def overflow():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        with pytest.raises(OSError) as raised:
            paddle.save(paddle.ones([10_000]), tmp_path / "a")
        assert (raised.value.errno, raised.value.filename) == (errno.EFBIG, str(tmp_path / "a"))

    assert not killed_at(-1, overflow)
    assert (os.listdir(tmp_path), paddle.load(tmp_path / "a")) == (["a"], [1])


def test_a_save_follows_a_link_and_keeps_permissions(tmp_path):
    paddle.save(1, tmp_path / "real")
    (tmp_path / "real").chmod(0o640)
    (tmp_path / "link").symlink_to("real")
    paddle.save(2, tmp_path / "link")
    assert (paddle.load(tmp_path / "real"), (tmp_path / "real").stat().st_mode & 0o777) == (2, 0o640)


@pytest.mark.real_device
def test_a_load_during_saves_sees_one_of_them(dense, tmp_path):
    static.save(dense.main, tmp_path / "a")

    def keep_saving():
        for fill in range(2, 20):
            dense.fill(fill)
            static.save(dense.main, tmp_path / "a")

    (saver := threading.Thread(target=keep_saving)).start()
    seen = []
    while saver.is_alive() or not seen:
        seen.append({float(array.ravel()[0]) for array in static.load_program_state(tmp_path / "a").values()})
    assert all(len(fills) == 1 for fills in seen)
