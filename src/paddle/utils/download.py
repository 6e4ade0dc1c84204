"""Fetching weights and archives into a cache."""

from __future__ import annotations

import os
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from paddlewheel.core.errors import InvalidArgument
from paddlewheel.data.download import cache_folder, cached

__all__ = ["get_weights_path_from_url"]

WEIGHTS_HOME = str(cache_folder("hapi", "weights"))


def is_url(path: str) -> bool:
    return path.startswith(("http://", "https://"))


def get_weights_path_from_url(url: str, md5sum: str | None = None) -> str:
    """The path of the file from `url` in `WEIGHTS_HOME`, where it is fetched to if need be."""
    return get_path_from_url(url, WEIGHTS_HOME, md5sum)


def get_path_from_url(
    url: str,
    root_dir: str,
    md5sum: str | None = None,
    check_exist: bool = True,
    decompress: bool = True,
    method: str = "get",
) -> str:
    """The path of the file from `url` in `root_dir` or, for an archive, of what it holds. `method` is a hint."""
    if not is_url(url):
        raise InvalidArgument(f"Expected a URL that starts with http:// or https://, but got {url!r}.")
    if not check_exist:
        Path(root_dir, url.rpartition("/")[2]).unlink(missing_ok=True)
    path = cached(url, root_dir, md5sum)
    is_archive = decompress and (tarfile.is_tarfile(path) or zipfile.is_zipfile(path))
    return _decompress(str(path)) if is_archive else str(path)


def _decompress(fname: str) -> str:
    """Unpack beside the archive, into a folder of its name unless it holds just one file or folder."""
    path = Path(fname)
    with tarfile.open(path) if tarfile.is_tarfile(path) else zipfile.ZipFile(path) as archive:
        names = archive.getnames() if isinstance(archive, tarfile.TarFile) else archive.namelist()
        tops = {part for name in names for part in Path(name).parts[:1]}
        target = path.parent if len(tops) == 1 else path.with_suffix("")
        if isinstance(archive, tarfile.TarFile):
            safely: Any = {"filter": "data"} if hasattr(tarfile, "data_filter") else {}  # New in Python 3.11.4.
            archive.extractall(target, _harmless(archive, target), **safely)
        else:
            archive.extractall(target)
    return os.path.join(target, *tops) if len(tops) == 1 else str(target)


def _harmless(archive: tarfile.TarFile, target: Path) -> Iterator[tarfile.TarInfo]:
    """Each member is checked just before it is unpacked, so that links from the same archive are followed."""
    root = target.resolve()
    for member in archive:
        place = root / member.name
        reached = [place]
        if member.issym() or member.islnk():
            reached.append((place.parent if member.issym() else root) / member.linkname)
        if member.isdev() or not all(each.resolve().is_relative_to(root) for each in reached):
            raise InvalidArgument(f"{archive.name!s} holds {member.name!r}, which is a device or leads out of {root}.")
        member.mode = member.mode & 0o755 | (0o700 if member.isdir() else 0o600)
        member.uid = member.gid = -1  # As for `chown`: whoever unpacks it.
        member.uname = member.gname = ""
        yield member


def _get_unique_endpoints(trainer_endpoints: list[str]) -> set[str]:
    """The first endpoint of each machine: the rank that downloads for the others."""
    return set({each.rpartition(":")[0]: each for each in sorted(trainer_endpoints, reverse=True)}.values())
