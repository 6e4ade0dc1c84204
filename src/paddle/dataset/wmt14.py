"""A part of the WMT 2014 translations between English and French, as Schwenk selected them."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from paddle.dataset import common
from paddle.reader.decorator import Reader

__all__ = ["gen", "get_dict", "test", "train"]

URL_TRAIN = "http://paddlemodels.bj.bcebos.com/wmt/wmt14.tgz"
MD5_TRAIN = "0791583d57d5beb693b9414c5b36798c"
START, END, UNK = "<s>", "<e>", "<unk>"
UNK_IDX = 2
_LONGEST = 80


def _lines(ending: str, path: str | None) -> Iterator[str]:
    path = common.located(path, URL_TRAIN, "wmt14", MD5_TRAIN)
    return (line.decode().strip() for line in common.lines(path, ending))


def encoded(source: str, target: str, source_ids: Mapping[str, int], target_ids: Mapping[str, int]) -> Any:
    """The source between marks, the target after its start mark, and the target before its end mark."""
    first, second = (
        [ids.get(word, UNK_IDX) for word in (START, *text.split(), END)]
        for text, ids in ((source, source_ids), (target, target_ids))
    )
    return first, second[:-1], second[1:]


def get_dict(dict_size: int, reverse: bool = True, *, path: str | None = None) -> tuple[Any, ...]:
    """The source's and the target's first `dict_size` words by id or, without `reverse`, the ids by word."""
    found = (common.numbered(itertools.islice(_lines(f"{side}.dict", path), dict_size)) for side in ("src", "trg"))
    return tuple(map(common.inverted, found) if reverse else found)


def _reader(part: str, dict_size: int, path: str | None) -> Reader:
    def read() -> Iterator[Any]:
        source_ids, target_ids = get_dict(dict_size, reverse=False, path=path)
        for pair in (line.split("\t") for line in _lines(f"{part}/{part}", path) if line.count("\t") == 1):
            sample = encoded(pair[0], pair[1], source_ids, target_ids)
            if len(sample[0]) <= _LONGEST and len(sample[1]) <= _LONGEST + 1:
                yield sample

    return read


def train(dict_size: int, *, path: str | None = None) -> Reader:
    """For each pair of up to 80 words: the source's ids, the target's, and the target's next ones."""
    return _reader("train", dict_size, path)


def test(dict_size: int, *, path: str | None = None) -> Reader:
    return _reader("test", dict_size, path)


def gen(dict_size: int, *, path: str | None = None) -> Reader:
    return _reader("gen", dict_size, path)
