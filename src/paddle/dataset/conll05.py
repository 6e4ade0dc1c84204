"""The public test part of the CoNLL-2005 task on semantic roles (Carreras and Màrquez)."""

from __future__ import annotations

import gzip
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from paddle.dataset import common
from paddle.reader.decorator import Reader

__all__ = ["get_dict", "get_embedding", "test"]

_HOME = "http://paddlemodels.bj.bcebos.com/conll05st"
DATA_URL, DATA_MD5 = f"{_HOME}/conll05st-tests.tar.gz", "387719152ae52d60422c016e92a742fc"
WORDDICT_URL, WORDDICT_MD5 = f"{_HOME}%2FwordDict.txt", "ea7fb7d4c75cc6254716f0177a506baa"
VERBDICT_URL, VERBDICT_MD5 = f"{_HOME}%2FverbDict.txt", "0d2977293bbb6cbefab5b0f97db1e77c"
TRGDICT_URL, TRGDICT_MD5 = f"{_HOME}%2FtargetDict.txt", "d8c7f03ceb5fc2e5a0fa7503a4353751"
EMB_URL, EMB_MD5 = f"{_HOME}%2Femb", "bf436eb0faa1f6f9103017f8be57cdb7"
UNK_IDX = 0


def _entries(path: str | None, url: str, md5: str) -> list[str]:
    text = Path(common.located(path, url, "conll05st", md5)).read_text("utf-8-sig")
    return [line.strip() for line in text.splitlines()]


def get_dict(
    *, words_path: str | None = None, verbs_path: str | None = None, tags_path: str | None = None
) -> tuple[dict[str, int], dict[str, int], dict[str, int]]:
    """Ids for words, verbs and IOB tags. The roles are in alphabetical order."""
    roles = sorted({tag[2:] for tag in _entries(tags_path, TRGDICT_URL, TRGDICT_MD5) if tag.startswith(("B-", "I-"))})
    tags = [*(f"{mark}-{role}" for role in roles for mark in "BI"), "O"]
    words, verbs = _entries(words_path, WORDDICT_URL, WORDDICT_MD5), _entries(verbs_path, VERBDICT_URL, VERBDICT_MD5)
    return common.numbered(words), common.numbered(verbs), common.numbered(tags)


def get_embedding() -> str:
    """The path of the file with trained word vectors."""
    return common.download(EMB_URL, "conll05st", EMB_MD5)


def _sentences(kind: str, path: str | None) -> list[list[list[str]]]:
    """The rows of each sentence, cut into columns."""
    path = common.located(path, DATA_URL, "conll05st", DATA_MD5)
    text = gzip.decompress(b"".join(common.lines(path, f"test.wsj.{kind}.gz"))).decode()
    return [list(rows) for filled, rows in itertools.groupby(map(str.split, text.splitlines()), bool) if filled]


def _tags(brackets: Sequence[str]) -> Iterator[str]:
    """From the notation `(A0*`, `*`, `*)` to B-A0, I-A0, I-A0."""
    role = None
    for each in brackets:
        if each.startswith("("):
            role = each[1 : each.index("*")]
        yield "O" if role is None else f"{'B' if each.startswith('(') else 'I'}-{role}"
        if each.endswith(")"):
            role = None


def test(*, path: str | None = None, dicts: Sequence[dict[str, int]] | None = None) -> Reader:
    """For each verb of each sentence, nine sequences of ids.

    They are the words, each of the five words around the verb, the verb, a mark on those five, and the tags.
    """
    word_ids, verb_ids, tag_ids = dicts or get_dict()

    def read() -> Iterator[tuple[list[int], ...]]:
        for rows, properties in zip(_sentences("words", path), _sentences("props", path), strict=True):
            verbs, *columns = zip(*properties, strict=True)
            padded: list[Any] = ["bos", "bos", *(row[0] for row in rows), "eos", "eos"]
            ids = [word_ids.get(word, UNK_IDX) for word in padded]
            for verb, column in zip((verb for verb in verbs if verb != "-"), columns, strict=True):
                tags = list(_tags(column))
                place = tags.index("B-V")
                repeated = ([each] * len(rows) for each in (*ids[place : place + 5], verb_ids[verb]))
                marks = [int(abs(position - place) <= 2) for position in range(len(rows))]
                yield ids[2:-2], *repeated, marks, [tag_ids[tag] for tag in tags]

    return read
