"""A save treats its target as a plain write would, and is atomic wherever it can be."""

import contextlib
import errno
import io
import os
import resource
import signal
import sys
import tempfile
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

import paddle
from paddle import static

NOBODY = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")


@contextlib.contextmanager
def unprivileged():
    """Permissions do not bind root."""
    if os.geteuid() != 0:
        yield
        return
    os.seteuid(NOBODY)
    try:
        yield
    finally:
        os.seteuid(0)


@pytest.fixture
def public():
    """A folder that every user can reach and write."""
    paddle.save(0, io.BytesIO())  # Imports happen before the user changes.
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        yield Path(name)


def test_a_full_disk_names_the_file_and_keeps_the_old_one(killed_at, tmp_path):
    paddle.save([1], tmp_path / "a")

    def overflow():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        with pytest.raises(OSError) as raised:
            paddle.save(paddle.ones([10_000]), tmp_path / "a")
        assert (raised.value.errno, raised.value.filename) == (errno.EFBIG, str(tmp_path / "a"))
        assert str(raised.value).endswith("/a'")

    assert not killed_at(-1, overflow)
    assert (os.listdir(tmp_path), paddle.load(tmp_path / "a")) == (["a"], [1])


def test_a_save_follows_a_link_and_keeps_permissions(tmp_path):
    (tmp_path / "link").symlink_to("real")
    paddle.save(1, tmp_path / "link")
    (tmp_path / "real").chmod(0o640)
    os.utime(tmp_path / "real", (0, 0))
    paddle.save(2, tmp_path / "link")
    found = (tmp_path / "real").stat()
    assert (paddle.load(tmp_path / "real"), found.st_mode & 0o777, found.st_mtime > 0) == (2, 0o640, True)


@pytest.mark.parametrize("linked", [["a.pdparams"], ["a.pdopt"], ["a.pdparams", "a.pdopt", "a.pdmodel"]])
@pytest.mark.parametrize("elsewhere", [None, "/dev/shm"], ids=["same disk", "other disk"])
def test_a_save_of_several_files_follows_links(linked, elsewhere, dense, tmp_path):
    if elsewhere and not os.path.isdir(elsewhere):
        pytest.skip("needs a second file system")
    with tempfile.TemporaryDirectory(dir=elsewhere) as volume:
        for name in linked:
            (tmp_path / name).symlink_to(Path(volume, name))
        for fill in (1, 2):
            dense.fill(fill)
            static.save(dense.main, tmp_path / "a")
        assert {array.ravel()[0] for array in static.load_program_state(tmp_path / "a").values()} == {2}
        assert (
            sorted(os.listdir(volume)) == sorted(linked) == sorted(e.name for e in tmp_path.iterdir() if e.is_symlink())
        )
        assert len(os.listdir(tmp_path)) == 3


@as_root
@pytest.mark.parametrize("user", [contextlib.nullcontext, unprivileged])
def test_a_save_keeps_the_owner_and_the_group(user, public):
    paddle.save(1, public / "a")
    os.chown(public / "a", 4321, 54321)
    os.chmod(public / "a", 0o666)
    with user():
        paddle.save(2, public / "a")
    found = (public / "a").stat()
    assert (paddle.load(public / "a"), found.st_uid, found.st_gid, os.listdir(public)) == (2, 4321, 54321, ["a"])


def test_a_save_keeps_extended_attributes(tmp_path):
    paddle.save(1, tmp_path / "a")
    try:
        os.setxattr(tmp_path / "a", "user.run", b"first")
    except (OSError, AttributeError):
        pytest.skip("needs extended attributes")
    paddle.save(2, tmp_path / "a")
    assert os.getxattr(tmp_path / "a", "user.run") == b"first"


def test_one_protected_file_stops_the_whole_save(dense, public):
    static.save(dense.main, first := public / "warm" / "a")
    with unprivileged():
        static.save(dense.main, public / "a")
        (public / "a.pdopt").chmod(0o444)
        dense.fill(2)
        with pytest.raises(PermissionError, match=r"a\.pdopt"):
            static.save(dense.main, public / "a")
    assert (public / "a.pdparams").read_bytes() == first.with_suffix(".pdparams").read_bytes()


def test_a_writable_file_in_a_fixed_folder_is_saved_to_once_its_content_is_whole(public):
    with unprivileged():
        paddle.save(1, (folder := public / "fixed") / "a")
        folder.chmod(0o555)
        with pytest.raises(ValueError, match="cannot be pickled"):
            paddle.save([paddle.ones([10_000]), static.Program()], folder / "a")
        assert paddle.load(folder / "a") == 1
        paddle.save(2, folder / "a")
        with pytest.raises(PermissionError, match="fixed/b"):
            paddle.save(2, folder / "b")
    assert (paddle.load(folder / "a"), os.listdir(folder)) == (2, ["a"])


@as_root
def test_a_relative_path_works_where_the_working_directory_has_no_reachable_name(saver, public, monkeypatch):
    (folder := public / "closed" / "open").mkdir(parents=True)
    folder.chmod(0o777)
    folder.parent.chmod(0o700)
    monkeypatch.chdir(folder)
    with unprivileged():
        for fill in (1, 2):
            saver(fill, "run/a")
            paddle.save(fill, "b")
        assert (static.load_program_state("run/a")["w"][0, 0], paddle.load("b")) == (2, 2)
    assert sorted(os.listdir(folder)) == ["b", "run"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_an_open_temporary_file_sees_each_save(tmp_path):
    with tempfile.NamedTemporaryFile(dir=tmp_path) as file:
        for value in ([1] * 50, [2]):
            paddle.save(value, file.name)
            assert paddle.load(io.BytesIO(os.pread(file.fileno(), 1000, 0))) == value


def test_a_reader_keeps_the_file_that_it_opened(tmp_path):
    paddle.save(1, tmp_path / "a")
    with open(tmp_path / "a", "rb") as file:
        paddle.save(2, tmp_path / "a")
        assert paddle.load(file) == 1


def test_a_descriptor_is_written_through():
    with tempfile.TemporaryFile() as file:
        paddle.save(7, f"/dev/fd/{file.fileno()}")
        file.seek(0)
        assert paddle.load(file) == 7


def test_a_pipe_gets_nothing_of_a_save_that_fails(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    received = []
    (reader := threading.Thread(target=lambda: received.append(pipe.read_bytes()), daemon=True)).start()
    with pytest.raises(ValueError, match="cannot be pickled"):
        paddle.save([paddle.ones([10_000]), static.Program()], pipe)
    paddle.save(7, pipe)
    reader.join()
    assert (paddle.load(io.BytesIO(received[0])), pipe.is_fifo()) == (7, True)


@pytest.mark.parametrize("several", [False, True])
def test_a_file_that_is_a_mount_point_is_written_into(several, dense, tmp_path, monkeypatch):
    """Linux refuses to rename over one with EBUSY."""
    save = (lambda: static.save(dense.main, tmp_path / "a")) if several else lambda: paddle.save(dense.values(), path)
    path, replace = tmp_path / "a.pdparams", os.replace
    save()

    def busy(source, target):
        if Path(target).name == path.name:
            raise OSError(errno.EBUSY, "Device or resource busy")
        replace(source, target)

    monkeypatch.setattr(os, "replace", busy)
    before = path.stat().st_ino
    dense.fill(2)
    save()
    assert (paddle.load(path, return_numpy=True)["b"].tolist(), path.stat().st_ino) == ([2, 2], before)
    assert not list(tmp_path.glob(".*"))


def test_a_copy_into_a_file_does_not_start_without_room_to_end(tmp_path, monkeypatch):
    paddle.save(1, tmp_path / "a")
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(total=10**6, free=100))
    with open(tmp_path / "a", "ab"), pytest.raises(OSError, match="No space"):
        paddle.save(paddle.ones([1000]), tmp_path / "a")
    assert paddle.load(tmp_path / "a") == 1


def test_a_store_that_cannot_rename_folders_takes_several_files(dense, tmp_path, monkeypatch):
    def refuse(*paths):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    monkeypatch.setattr(os, "rename", refuse)
    dense.export(tmp_path / "m")
    assert (dense.served(tmp_path / "m"), list(tmp_path.glob(".*"))) == ([[4, 4]], [])


def test_on_macos_a_save_flushes_the_drive(tmp_path, monkeypatch):
    from paddlewheel.formats import targets

    flushed = []
    system = SimpleNamespace(
        F_FULLFSYNC=51, fcntl=lambda file, command: flushed.append((os.fstat(file).st_ino, command))
    )
    monkeypatch.setattr(targets, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(targets, "fcntl", system, raising=False)
    paddle.save(1, tmp_path / "a")
    assert flushed == [((tmp_path / "a").stat().st_ino, 51), (tmp_path.stat().st_ino, 51)]


def test_an_export_spares_a_json_file_that_is_no_model(dense, tmp_path):
    (tmp_path / "m.json").write_text(labels := '{"labels": ["cat", "dog"]}')
    with pytest.warns(UserWarning, match=r"m\.json exists and is no model"):
        dense.export(tmp_path / "m")
    assert ((tmp_path / "m.json").read_text(), dense.served(tmp_path / "m")) == (labels, [[4, 4]])


def test_a_variable_does_not_replace_a_file_that_is_no_tensor(dense, tmp_path):
    (tmp_path / "w").write_text("my notes")
    with pytest.raises(ValueError, match="Cannot save 'w'"):
        static.save_vars(None, tmp_path)
    assert ((tmp_path / "w").read_text(), os.listdir(tmp_path)) == ("my notes", ["w"])


@pytest.mark.parametrize(
    "names", [("enc", "enc/w"), ("enc/w", "enc"), ("a/b", "a//b"), ("a", "x" * 300), ("a", "b/" + "x" * 300)]
)
def test_names_that_cannot_all_be_files_are_refused_before_any_is(names, static_mode, tmp_path):
    chosen = [static.create_parameter([2], "float32", attr=paddle.ParamAttr(name)) for name in names]
    static.Executor().run(static.default_startup_program())
    with pytest.raises((ValueError, OSError), match=r"another file of this save|too long"):
        static.save_vars(None, tmp_path, vars=chosen)
    assert os.listdir(tmp_path) == []


def test_a_kill_while_saving_into_a_fixed_folder_loses_nothing(public, monkeypatch):
    def killed_once_emptied(event, arguments):
        if event == "open" and str(arguments[0]) == str(folder / "a") and arguments[2] & os.O_TRUNC:
            os.truncate(folder / "a", 0)
            os._exit(0)

    paddle.save(1, public / "warm")
    with unprivileged():
        (spare := public / "tmp").mkdir()
        monkeypatch.setattr(tempfile, "tempdir", str(spare))
        paddle.save(1, (folder := public / "fixed") / "a")
        folder.chmod(0o555)
        if (child := os.fork()) == 0:
            try:
                sys.addaudithook(killed_once_emptied)
                paddle.save(2, folder / "a")
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == (folder / "a").stat().st_size == 0
        assert paddle.load(folder / "a") == 2
        paddle.save(3, folder / "a")
        assert (paddle.load(folder / "a"), os.listdir(spare)) == (3, [])
