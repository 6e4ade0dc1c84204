"""The Large Movie Review Dataset of Maas and others (2011). Label 0 is a positive review and 1 a negative one."""

from __future__ import annotations

import collections
import re
import string
from collections.abc import Iterator, Mapping
from typing import Any

from paddle.dataset import common
from paddle.reader.decorator import Reader, cache

__all__ = ["build_dict", "test", "train", "word_dict"]

URL = "https://dataset.bj.bcebos.com/imdb%2FaclImdb_v1.tar.gz"
MD5 = "7c2ac02c03563afcf9b574c7e56c153a"


def tokenize(pattern: str | re.Pattern[str], *, path: str | None = None) -> Iterator[list[bytes]]:
    """The words, in lower case and without punctuation, of each file whose name matches."""
    for file in common.members(common.located(path, URL, "imdb", MD5), re.compile(pattern).match):
        yield file.read().translate(None, string.punctuation.encode()).lower().split()


def build_dict(pattern: str | re.Pattern[str], cutoff: int, *, path: str | None = None) -> dict[Any, int]:
    """Ids for the words that occur over `cutoff` times in the matching files."""
    return common.vocabulary(
        collections.Counter(word for words in tokenize(pattern, path=path) for word in words), cutoff
    )


def word_dict(cutoff: int = 150, *, path: str | None = None) -> dict[Any, int]:
    """Ids for the words that occur over `cutoff` times in all reviews."""
    return build_dict(r"aclImdb/(train|test)/(pos|neg)/.*\.txt$", cutoff, path=path)


def _reader(part: str, ids: Mapping[Any, int], path: str | None) -> Reader:
    return cache(
        lambda: (
            ([ids.get(word, ids["<unk>"]) for word in words], label)
            for label, mood in enumerate(("pos", "neg"))
            for words in tokenize(rf"aclImdb/{part}/{mood}/.*\.txt$", path=path)
        )
    )


def train(word_idx: Mapping[Any, int], *, path: str | None = None) -> Reader:
    """Each training review's word ids and label."""
    return _reader("train", word_idx, path)


def test(word_idx: Mapping[Any, int], *, path: str | None = None) -> Reader:
    """Each test review's word ids and label."""
    return _reader("test", word_idx, path)
