"""The English and German image captions of Multi30K (Elliott and others), from WMT 2016."""

from __future__ import annotations

import collections
from collections.abc import Iterator
from typing import Any

from paddle._core.checks import one_of
from paddle.dataset import common, wmt14
from paddle.reader.decorator import Reader

__all__ = ["fetch", "get_dict", "test", "train", "validation"]

DATA_URL = "http://paddlemodels.bj.bcebos.com/wmt/wmt16.tar.gz"
DATA_MD5 = "0c38be43600334966403524a40dcd81e"
TOTAL_EN_WORDS, TOTAL_DE_WORDS = 11250, 19220
START_MARK, END_MARK, UNK_MARK = wmt14.START, wmt14.END, wmt14.UNK
_SIZES = {"en": TOTAL_EN_WORDS, "de": TOTAL_DE_WORDS}


def fetch() -> None:
    """Put the archive into the cache."""
    common.download(DATA_URL, "wmt16", DATA_MD5)


def _pairs(part: str, path: str | None) -> Iterator[dict[str, str]]:
    lines = common.lines(common.located(path, DATA_URL, "wmt16", DATA_MD5), f"wmt16/{part}")
    columns = (line.decode().strip().split("\t") for line in lines)
    return (dict(zip(_SIZES, pair, strict=True)) for pair in columns if len(pair) == 2)


def get_dict(lang: str, dict_size: int, reverse: bool = False, *, path: str | None = None) -> dict[Any, Any]:
    """Ids for three marks and then the commonest words of "en" or "de". With `reverse`, the words by id."""
    one_of(lang, _SIZES, "lang")
    counts = collections.Counter(word for pair in _pairs("train", path) for word in pair[lang].split())
    words = [START_MARK, END_MARK, UNK_MARK, *(word for word, _ in counts.most_common())]
    ids = common.numbered(words[: min(dict_size, _SIZES[lang])])
    return common.inverted(ids) if reverse else ids


def _reader(part: str, source_size: int, target_size: int, source: str, path: str | None) -> Reader:
    one_of(source, _SIZES, "src_lang")
    (target,) = _SIZES.keys() - {source}
    ids = get_dict(source, source_size, path=path), get_dict(target, target_size, path=path)
    return lambda: (wmt14.encoded(pair[source], pair[target], *ids) for pair in _pairs(part, path))


def train(src_dict_size: int, trg_dict_size: int, src_lang: str = "en", *, path: str | None = None) -> Reader:
    """For each pair: the source's ids, the target's, and the target's next ones."""
    return _reader("train", src_dict_size, trg_dict_size, src_lang, path)


def test(src_dict_size: int, trg_dict_size: int, src_lang: str = "en", *, path: str | None = None) -> Reader:
    return _reader("test", src_dict_size, trg_dict_size, src_lang, path)


def validation(src_dict_size: int, trg_dict_size: int, src_lang: str = "en", *, path: str | None = None) -> Reader:
    return _reader("val", src_dict_size, trg_dict_size, src_lang, path)
