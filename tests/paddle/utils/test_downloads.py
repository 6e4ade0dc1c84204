import functools
import hashlib
import http.server
import tarfile
import threading
import zipfile
from pathlib import Path

import pytest

import paddle
from paddle.utils import download


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The URL of `tmp_path`, on loopback."""
    monkeypatch.setenv("no_proxy", "*")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_a_file_is_verified_cached_and_repaired(site, tmp_path):
    (tmp_path / "w.bin").write_bytes(b"weights")
    fetch = functools.partial(download.get_path_from_url, site + "w.bin", str(tmp_path / "cache"))
    with pytest.raises(FileNotFoundError, match="MD5 sum"):
        fetch("0" * 32)
    assert not (tmp_path / "cache/w.bin").exists()
    md5 = hashlib.md5(b"weights").hexdigest()
    Path(fetch(md5)).write_bytes(b"damaged")
    assert Path(fetch(md5)).read_bytes() == b"weights"
    (tmp_path / "w.bin").unlink()
    assert Path(fetch(md5)).read_bytes() == b"weights"


def test_a_failed_download_says_what_to_put_where(site, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"(?s)404.*Get http.*/none\.bin and save it as .*cache.none\.bin"):
        download.get_path_from_url(site + "none.bin", str(tmp_path / "cache"))


def test_an_archive_is_unpacked(site, tmp_path):
    with zipfile.ZipFile(tmp_path / "m.zip", "w") as archive:
        archive.writestr("model/a.txt", "text")
    assert Path(download.get_path_from_url(site + "m.zip", str(tmp_path / "cache")), "a.txt").read_text() == "text"


@pytest.mark.parametrize(
    "reply",
    [b"", b"HTTP/1.1 503 Busy\r\n\r\n", b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nff\r\nwei"],
    ids=["dropped", "busy", "cut"],
)
def test_a_download_is_tried_again(site, tmp_path, monkeypatch, reply):
    (tmp_path / "w.bin").write_bytes(b"weights")
    handler, replies = http.server.SimpleHTTPRequestHandler, [reply]
    serve = handler.do_GET
    monkeypatch.setattr(handler, "do_GET", lambda self: self.wfile.write(replies.pop()) if replies else serve(self))
    assert Path(download.get_path_from_url(site + "w.bin", str(tmp_path / "cache"))).read_bytes() == b"weights"


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("has_filters", [True, False])
@pytest.mark.parametrize(("name", "link"), [("m/a", None), ("../out", None), ("m/up", "../.."), ("m/root", "/")])
def test_a_tar_archive_stays_in_its_folder(site, tmp_path, monkeypatch, has_filters, name, link):
    with tarfile.open(tmp_path / "m.tar", "w") as archive:
        member = tarfile.TarInfo(name)
        member.type, member.linkname = (tarfile.SYMTYPE, link) if link else (tarfile.REGTYPE, "")
        archive.addfile(member)
    if not has_filters:
        monkeypatch.delattr(tarfile, "data_filter", raising=False)
    fetch = functools.partial(download.get_path_from_url, site + "m.tar", str(tmp_path / "cache"))
    if name == "m/a":
        assert Path(fetch(), "a").is_file()
    else:
        with pytest.raises(ValueError, match="leads out of"):
            fetch()
        assert not (tmp_path / "cache" / name).exists()


def test_the_hub_builds_a_folders_models(tmp_path):
    (tmp_path / "hubconf.py").write_text(
        "import paddle\ndef tiny(n):\n    'Small.'\n    return paddle.nn.Linear(n, 1)\n"
    )
    assert paddle.hub.list(str(tmp_path), "local") == ["tiny"]
    assert paddle.hub.help(str(tmp_path), "tiny", "local") == "Small."
    assert paddle.hub.load(str(tmp_path), "tiny", "local", n=3).weight.shape == [3, 1]
