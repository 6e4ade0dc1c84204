"""The Penn Treebank text as Mikolov prepared it for language models."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Mapping
from typing import Any

from paddle.dataset import common
from paddle.reader.decorator import Reader
from paddlewheel.core.errors import InvalidArgument

__all__ = ["build_dict", "test", "train"]

URL = "https://dataset.bj.bcebos.com/imikolov%2Fsimple-examples.tgz"
MD5 = "30177ea32e27c525793142b6bf2c8e2d"


class DataType:
    NGRAM, SEQ = 1, 2


def _sentences(part: str, path: str | None) -> Iterator[list[Any]]:
    for line in common.lines(common.located(path, URL, "imikolov", MD5), f"data/ptb.{part}.txt"):
        yield ["<s>", *line.split(), "<e>"]


def build_dict(min_word_freq: int = 50, *, path: str | None = None) -> dict[Any, int]:
    """Ids for the words that occur over `min_word_freq` times."""
    words = (word for part in ("train", "valid") for sentence in _sentences(part, path) for word in sentence)
    return common.vocabulary(collections.Counter(words), min_word_freq)


def read_part(part: str, word_idx: Mapping[Any, int], n: int, data_type: int, path: str | None) -> Reader:
    if data_type != DataType.SEQ and (data_type != DataType.NGRAM or n < 1):
        raise InvalidArgument(f"Expected DataType.SEQ, or NGRAM with a positive `n`, but got {data_type} and {n}.")

    def read() -> Iterator[Any]:
        for sentence in _sentences(part, path):
            ids = [word_idx.get(word, word_idx["<unk>"]) for word in sentence]
            if data_type == DataType.NGRAM:
                yield from zip(*(ids[start:] for start in range(n)), strict=False)
            elif n <= 0 or len(ids) - 1 <= n:
                yield ids[:-1], ids[1:]

    return read


def train(word_idx: Mapping[Any, int], n: int, data_type: int = DataType.NGRAM, *, path: str | None = None) -> Reader:
    """Each run of `n` ids or, as `DataType.SEQ`, each sentence of up to `n` ids with the ids that follow them."""
    return read_part("train", word_idx, n, data_type, path)


def test(word_idx: Mapping[Any, int], n: int, data_type: int = DataType.NGRAM, *, path: str | None = None) -> Reader:
    """The same of the validation text."""
    return read_part("valid", word_idx, n, data_type, path)
