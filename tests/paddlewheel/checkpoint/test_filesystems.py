from pathlib import Path

import pytest
from paddle.fluid.incubate.checkpoint.checkpoint_saver import CheckpointSaver, PaddleModel

from paddle.distributed.fleet.utils.fs import FSFileExistsError, FSFileNotExistsError, FSTimeOut, HDFSClient, LocalFS


@pytest.fixture(params=["local", "hdfs"])
def fs(request, hadoop):
    return LocalFS() if request.param == "local" else HDFSClient(hadoop, {"hadoop.job.ugi": "a b"}, 20_000, 1)


def test_names_stay_text(fs, tmp_path):
    root, name = str(tmp_path / "root"), "a b;$(touch c)"
    fs.mkdirs(f"{root}/inner")
    fs.touch(f"{root}/{name}")
    assert fs.ls_dir(root) == (["inner"], [name])
    assert fs.ls_dir(f"{root}/no") == ([], [])
    assert (fs.is_file(f"{root}/{name}"), fs.is_dir(f"{root}/{name}")) == (True, False)

    with pytest.raises(FSFileExistsError):
        fs.mv(f"{root}/{name}", f"{root}/inner")
    with pytest.raises(FSFileNotExistsError):
        fs.mv(f"{root}/no", f"{root}/inner", overwrite=True)
    fs.mv(f"{root}/{name}", f"{root}/inner", overwrite=True)
    assert fs.ls_dir(root) == ([], ["inner"])
    fs.delete(root)
    assert not Path(root).exists()


def test_a_failing_cluster_is_tried_again_and_never_taken_for_an_empty_one(hadoop, tmp_path):
    failures = Path(hadoop, "bin", "failures")
    failures.write_text("\n" * 3)
    assert HDFSClient(hadoop, None, 20_000, 1).is_exist(str(tmp_path))
    assert failures.read_text() == ""

    failures.write_text("\n" * 10_000)
    with pytest.raises(FSTimeOut, match="within 200 ms"):
        HDFSClient(hadoop, None, 200, 50).is_exist(str(tmp_path))


def test_a_command_that_hangs_is_ended(hadoop):
    Path(hadoop, "bin", "hang").touch()
    with pytest.raises(FSTimeOut, match="did not end"):
        HDFSClient(hadoop, None, 100).is_exist("a")


def test_a_saver_numbers_loads_and_cleans_checkpoints(fs, dense, tmp_path):
    saver, path, models = CheckpointSaver(fs), str(tmp_path / "saves"), [PaddleModel(dense.executor, dense.main)]
    cache = {"local_cache_path": str(tmp_path / "cache")}
    assert saver.load_checkpoint(path, models, 0, **cache) is None
    for fill in (5, 6):
        dense.fill(fill)
        saver.save_checkpoint(path, models, **cache)

    saver.load_checkpoint(path, models, 0, checkpoint_no=0, **cache)
    assert dense.values()["b"].tolist() == [5, 5]
    saver.clean_redundant_checkpoints(path)
    assert saver.get_checkpoint_no(path) == [1]
