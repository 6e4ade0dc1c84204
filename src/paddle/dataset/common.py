"""The cache of data sets, and what their readers share."""

from __future__ import annotations

import glob
import os
import pickle
import tarfile
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any

from paddle.reader.decorator import Reader, groups
from paddlewheel.core.errors import NotFound
from paddlewheel.data.download import cache_folder, cached, md5_of

__all__ = ["DATA_HOME", "cluster_files_reader", "download", "md5file", "split"]

DATA_HOME = str(cache_folder("dataset"))


def must_mkdirs(path: str) -> None:
    os.makedirs(path, exist_ok=True)


def md5file(fname: str) -> str:
    return md5_of(fname)


def download(url: str, module_name: str, md5sum: str, save_name: str | None = None) -> str:
    """The path of the file from `url` in the folder `module_name` of the cache, where it is fetched to if need be."""
    return str(cached(url, os.path.join(DATA_HOME, module_name), md5sum, name=save_name))


def located(path: str | None, url: str, module_name: str, md5sum: str, fetch: bool = True) -> str:
    """The file that the caller names, or else the one in the cache."""
    return os.fspath(path or cached(url, os.path.join(DATA_HOME, module_name), md5sum, download=fetch))


def split(
    reader: Reader, line_count: int, suffix: str = "%05d.pickle", dumper: Callable[[Any, IO[bytes]], Any] = pickle.dump
) -> None:
    """Write the samples, in lists of `line_count`, to files that are named by `suffix` and their number."""
    for number, samples in enumerate(groups(reader(), line_count)):
        with open(suffix % number, "wb") as file:
            dumper(samples, file)


def cluster_files_reader(
    files_pattern: str, trainer_count: int, trainer_id: int, loader: Callable[[IO[bytes]], Any] = pickle.load
) -> Reader:
    """Read one trainer's share of the files that `split` wrote. With the default `loader`, they must be trusted."""

    def read() -> Iterator[Any]:
        for path in sorted(glob.glob(files_pattern))[trainer_id::trainer_count]:
            with open(path, "rb") as file:
                yield from loader(file)

    return read


def members(path: str, wanted: Callable[[str], Any]) -> Iterator[IO[bytes]]:
    """The files of a tar archive whose names are wanted, in one pass. There must be at least one."""
    found = False
    with tarfile.open(path) as archive:
        for member in archive:
            if wanted(member.name) and (file := archive.extractfile(member)) is not None:
                found = True
                yield file
    if not found:
        raise NotFound(f"The archive {path} lacks the files that this reader needs.")


def lines(path: str, ending: str) -> Iterator[bytes]:
    """The lines of the files in a tar archive whose names have this ending."""
    for file in members(path, lambda name: name.endswith(ending)):
        yield from file


def numbered(words: Any) -> dict[Any, int]:
    return {word: number for number, word in enumerate(words)}


def vocabulary(counts: Mapping[Any, int], cutoff: int) -> dict[Any, int]:
    """Number the words that occur over `cutoff` times, the commonest first, and then "<unk>"."""
    kept = [word for word, count in counts.items() if count > cutoff]
    return numbered([*sorted(kept, key=lambda word: (-counts[word], os.fsencode(word))), "<unk>"])


def inverted(ids: Mapping[Any, int]) -> dict[int, Any]:
    return {number: word for word, number in ids.items()}
