import io
import socket
from pathlib import Path

import pytest

import paddle
from paddle.distributed.fleet.utils.fs import FSFileExistsError, FSTimeOut, HDFSClient, LocalFS
from paddle.incubate.checkpoint import auto_checkpoint as acp


@pytest.fixture(scope="module")
def server():
    """The port of an S3 server on the loopback interface."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (running := pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", port, verbose=False)).start()
    yield port
    running.stop()


@pytest.fixture
def s3(server, monkeypatch):
    """A client of that server, which has the bucket `runs`."""
    import fsspec.config

    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, "127.0.0.1")
    options = {"key": "testing", "secret": "testing", "endpoint_url": f"http://127.0.0.1:{server}"}
    monkeypatch.setitem(fsspec.config.conf, "s3", options)
    client = pytest.importorskip("s3fs").S3FileSystem(**options)
    client.makedirs("runs", exist_ok=True)
    return client


@pytest.fixture
def train(monkeypatch):
    """A new job at a location, which keeps one checkpoint. It gives its first epoch, and the steps in its weight."""

    def train(location, epochs):
        monkeypatch.setenv("PADDLEWHEEL_CHECKPOINT", location)
        monkeypatch.setenv("PADDLEWHEEL_CHECKPOINT_KEEP", "1")
        monkeypatch.setattr(acp, "generator", paddle.utils.unique_name.UniqueNameGenerator())
        layer, ran = paddle.nn.Linear(1, 1), io.BytesIO()  # A list would be restored.
        for epoch in acp.train_epoch_range(epochs):
            layer.bias.set_value(layer.bias + 1)
            ran.write(bytes([epoch]))
        return ran.getvalue()[0], layer.bias.item()

    return train


@pytest.mark.parametrize("root", ["memory://patterns", "s3://runs/patterns"])
def test_a_url_is_no_pattern(root, train, request):
    import fsspec

    if root.startswith("s3"):
        request.getfixturevalue("s3")
    train(f"{root}/seed1", 2)
    train(f"{root}/seed[1]", 3)
    filesystem, path = fsspec.core.url_to_fs(f"{root}/seed[1]")
    filesystem.invalidate_cache()
    assert sum(name.endswith("range_train_status") for name in filesystem.find(path)) == 1
    assert train(f"{root}/seed1", 2) == (1, 2)
    assert train(f"{root}/seed[1]", 3) == (2, 3)


def test_folder_markers_are_passed_over_and_pruned(s3, train):
    train("s3://runs/marked", 2)
    for folder in ("", "/owner", "/__paddle_checkpoint__.0"):
        s3.call_s3("put_object", Bucket="runs", Key=f"marked/range/_range__0{folder}/")
    assert train("s3://runs/marked", 3) == (1, 3)
    keys = [each["Key"] for each in s3.call_s3("list_objects_v2", Bucket="runs", Prefix="marked/")["Contents"]]
    assert {key.split("/")[3] for key in keys} == {"", "owner", "__paddle_checkpoint__.1"}


def test_a_mistyped_bucket_is_not_made(s3, train):
    with pytest.raises(RuntimeError, match="no bucket 'rnus'"):
        train("s3://rnus/job", 2)
    assert s3.ls("", refresh=True) == ["runs"]


def client(home, body, time_out=20_000):
    """One whose `hadoop` runs these lines first."""
    program = Path(home, "bin", "hadoop")
    program.write_text(program.read_text().replace("verb=$1", f"{body}\nverb=$1"))
    return HDFSClient(home, None, time_out, 10)


def test_a_copy_may_outlast_the_time_out(hadoop, tmp_path):
    (tmp_path / "weights").write_text("large")
    client(hadoop, '[ "$1" = -put ] && sleep 1.2', 1000).upload(tmp_path / "weights", tmp_path / "remote")
    assert (tmp_path / "remote").read_text() == "large"


def test_a_failed_copy_leaves_what_it_was_to_replace(hadoop, tmp_path):
    (tmp_path / "new").write_text("new")
    (tmp_path / "remote").write_text("old")
    HDFSClient(hadoop, None).download(tmp_path / "remote", tmp_path / "new", overwrite=True)
    assert (tmp_path / "new").read_text() == "old"
    with pytest.raises(FSTimeOut):
        client(hadoop, '[ "$1" = -put ] && exit 1', 1000).upload(tmp_path / "new", tmp_path / "remote", overwrite=True)
    assert (tmp_path / "remote").read_text() == "old"


def test_a_notice_of_fail_over_is_no_failure(hadoop, tmp_path):
    notice = (
        "echo '24/01/02 03:04:05 INFO retry.RetryInvocationHandler: Exception while invoking getFileInfo.' >&2\n"
        "echo 'org.apache.hadoop.ipc.RemoteException(org.apache.hadoop.ipc.StandbyException): standby' >&2"
    )
    hdfs = client(hadoop, notice)
    assert [hdfs.is_exist(tmp_path), hdfs.is_exist(tmp_path / "absent")] == [True, False]


@pytest.mark.parametrize("line", ["Error: JAVA_HOME is not set.", "WARN ipc.Client: retrying\ntest: Call failed"])
def test_a_client_that_got_no_answer_does_not_report_a_path_missing(hadoop, tmp_path, line):
    with pytest.raises(FSTimeOut):
        client(hadoop, f"echo '{line}' >&2; exit 1", 100).is_exist(tmp_path)


def test_a_move_onto_the_sources_own_folder_deletes_nothing(tmp_path):
    (tmp_path / "weights").touch()
    with pytest.raises(FSFileExistsError):
        LocalFS().mv(str(tmp_path / "weights"), str(tmp_path), overwrite=True)
    assert (tmp_path / "weights").exists()


def test_a_job_on_hdfs_cannot_be_named_by_a_pattern(hadoop, tmp_path, monkeypatch):
    for name, value in {
        "RUNNING_ENV": "PADDLE_EDL_AUTO_CHECKPOINT", "RUNNING_PLATFORM": "PADDLE_CLOUD", "JOB_ID": "seed[1]",
        "TRAINER_ID": "0", "EDL_HDFS_HOME": hadoop, "EDL_HDFS_NAME": "name", "EDL_HDFS_UGI": "user,secret",
        "EDL_HDFS_CHECKPOINT_PATH": str(tmp_path),
    }.items():  # fmt: skip
        monkeypatch.setenv(f"PADDLE_{name}", value)
    with pytest.raises(ValueError, match="pattern"):
        list(acp.train_epoch_range(2))
