"""The 2,000 film reviews of Pang and Lee (2004). Label 0 is a negative review and 1 a positive one."""

from __future__ import annotations

import collections
import itertools
import re
import zipfile
from collections.abc import Iterator

from paddle.dataset import common
from paddlewheel.core.errors import NotFound

__all__ = ["get_word_dict", "test", "train"]

URL = "https://corpora.bj.bcebos.com/movie_reviews%2Fmovie_reviews.zip"
MD5 = "155de2b77c6834dd8eea7cbe88e93acb"
NUM_TRAINING_INSTANCES, NUM_TOTAL_INSTANCES = 1600, 2000

Sample = tuple[list[int], int]


def _reviews(path: str | None) -> list[list[list[str]]]:
    """The words and runs of punctuation of each negative review, and those of each positive one."""
    with zipfile.ZipFile(found := common.located(path, URL, "corpora", MD5)) as archive:
        names = sorted(archive.namelist())
        moods = [[name for name in names if re.search(rf"/{mood}/[^./].*\.txt$", name)] for mood in ("neg", "pos")]
        if not all(moods):
            raise NotFound(f"The archive {found} must have text files in the folders neg and pos.")
        return [[re.findall(r"\w+|[^\w\s]+", archive.read(name).decode()) for name in mood] for mood in moods]


def _ids(reviews: list[list[list[str]]]) -> dict[str, int]:
    counts = collections.Counter(word for mood in reviews for review in mood for word in review)
    return common.numbered(word for word, _ in counts.most_common())


def get_word_dict(*, path: str | None = None) -> list[tuple[str, int]]:
    """Each word with its id, the commonest first."""
    return list(_ids(_reviews(path)).items())


def _samples(path: str | None) -> Iterator[Sample]:
    ids = _ids(reviews := _reviews(path))
    return (
        ([ids[word] for word in words], label)
        for pair in zip(*reviews, strict=False)
        for label, words in enumerate(pair)
    )


def train(*, path: str | None = None) -> Iterator[Sample]:
    """The first 1,600 reviews' word ids and labels, which alternate. This function is itself the reader."""
    return itertools.islice(_samples(path), NUM_TRAINING_INSTANCES)


def test(*, path: str | None = None) -> Iterator[Sample]:
    """The other reviews."""
    return itertools.islice(_samples(path), NUM_TRAINING_INSTANCES, None)
