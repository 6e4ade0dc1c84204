"""Public data sets of text and tables, held in memory. `paddle.dataset` says what each one is.

Without `data_file`, a data set's file is taken from the cache, where it is fetched to if `download` is set.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from paddle._core.checks import one_of
from paddle.dataset import common, conll05, imdb, imikolov, movielens, uci_housing, wmt14, wmt16
from paddle.io import Dataset
from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument

__all__ = ["WMT14", "WMT16", "Conll05st", "Imdb", "Imikolov", "Movielens", "UCIHousing"]


class _Samples(Dataset):
    def __init__(self, samples: Iterable[Any]) -> None:
        self.data = list(samples)

    def __getitem__(self, idx: int) -> tuple[Any, ...]:
        return tuple(map(np.array, self.data[idx]))

    def __len__(self) -> int:
        return len(self.data)


def _mode(mode: str, *others: str) -> str:
    one_of(mode.lower(), ("train", "test", *others), "mode")
    return mode.lower()


def _require_positive(**sizes: int) -> None:
    for name, size in sizes.items():
        if size <= 0:
            raise InvalidArgument(f"`{name}` must be given as a positive number of words, but it is {size}.")


class UCIHousing(_Samples):
    """A district's 13 features and its median house price."""

    def __init__(self, data_file: str | None = None, mode: str = "train", download: bool = True) -> None:
        self.mode = _mode(mode)
        self.data_file = common.located(data_file, uci_housing.URL, "uci_housing", uci_housing.MD5, download)
        samples = getattr(uci_housing, self.mode)(path=self.data_file)()
        super().__init__([field.astype(dtypes.default().numpy) for field in sample] for sample in samples)


class Imdb(_Samples):
    """A review's word ids, and 0 if it is positive or 1. Words that occur up to `cutoff` times are unknown."""

    def __init__(
        self, data_file: str | None = None, mode: str = "train", cutoff: int = 150, download: bool = True
    ) -> None:
        self.mode = _mode(mode)
        self.data_file = common.located(data_file, imdb.URL, "imdb", imdb.MD5, download)
        self.word_idx = imdb.word_dict(cutoff, path=self.data_file)
        reviews = getattr(imdb, self.mode)(self.word_idx, path=self.data_file)()
        super().__init__((words, [label]) for words, label in reviews)
        self.docs, self.labels = [words for words, _ in self.data], [label for _, (label,) in self.data]


class Imikolov(_Samples):
    """Runs of `window_size` word ids or, as "SEQ", a sentence's ids and the ids that follow them."""

    def __init__(
        self,
        data_file: str | None = None,
        data_type: str = "NGRAM",
        window_size: int = -1,
        mode: str = "train",
        min_word_freq: int = 50,
        download: bool = True,
    ) -> None:
        one_of(data_type.upper(), ("NGRAM", "SEQ"), "data_type")
        self.mode = _mode(mode)
        self.data_file = common.located(data_file, imikolov.URL, "imikolov", imikolov.MD5, download)
        self.word_idx = imikolov.build_dict(min_word_freq, path=self.data_file)
        kind = getattr(imikolov.DataType, data_type.upper())
        super().__init__(imikolov.read_part(self.mode, self.word_idx, window_size, kind, self.data_file)())


class Movielens(_Samples):
    """A user's id, gender, age and job, a movie's id, categories and title, and the rating."""

    def __init__(
        self,
        data_file: str | None = None,
        mode: str = "train",
        test_ratio: float = 0.1,
        rand_seed: int = 0,
        download: bool = True,
    ) -> None:
        self.mode = _mode(mode)
        self.data_file = common.located(data_file, movielens.URL, "sentiment", movielens.MD5, download)
        catalogue = movielens.Catalogue(self.data_file)
        self.movie_info, self.user_info = catalogue.movies, catalogue.users
        self.movie_title_dict, self.categories_dict = catalogue.title_words, catalogue.categories
        ratings = catalogue.ratings(self.mode == "test", rand_seed, test_ratio)
        super().__init__([field if isinstance(field, list) else [field] for field in rating] for rating in ratings)


class Conll05st(_Samples):
    """The nine sequences of `paddle.dataset.conll05.test`."""

    def __init__(
        self,
        data_file: str | None = None,
        word_dict_file: str | None = None,
        verb_dict_file: str | None = None,
        target_dict_file: str | None = None,
        emb_file: str | None = None,
        download: bool = True,
    ) -> None:
        def located(path: str | None, url: str, md5: str) -> str:
            return common.located(path, url, "conll05st", md5, download)

        self.data_file = located(data_file, conll05.DATA_URL, conll05.DATA_MD5)
        self.emb_file = located(emb_file, conll05.EMB_URL, conll05.EMB_MD5)
        self.word_dict, self.predicate_dict, self.label_dict = conll05.get_dict(
            words_path=located(word_dict_file, conll05.WORDDICT_URL, conll05.WORDDICT_MD5),
            verbs_path=located(verb_dict_file, conll05.VERBDICT_URL, conll05.VERBDICT_MD5),
            tags_path=located(target_dict_file, conll05.TRGDICT_URL, conll05.TRGDICT_MD5),
        )
        super().__init__(conll05.test(path=self.data_file, dicts=self.get_dict())())

    def get_dict(self) -> tuple[dict[str, int], ...]:
        """Ids for words, verbs and tags."""
        return self.word_dict, self.predicate_dict, self.label_dict

    def get_embedding(self) -> str:
        """The path of the file with trained word vectors."""
        return self.emb_file


class WMT14(_Samples):
    """A source sentence's ids, its translation's, and the translation's next ones."""

    def __init__(
        self, data_file: str | None = None, mode: str = "train", dict_size: int = -1, download: bool = True
    ) -> None:
        _require_positive(dict_size=dict_size)
        self.mode, self.dict_size = _mode(mode, "gen"), dict_size
        self.data_file = common.located(data_file, wmt14.URL_TRAIN, "wmt14", wmt14.MD5_TRAIN, download)
        super().__init__(getattr(wmt14, self.mode)(dict_size, path=self.data_file)())

    def get_dict(self, reverse: bool = False) -> tuple[Any, ...]:
        """The source's and the target's ids by word or, with `reverse`, their words by id."""
        return wmt14.get_dict(self.dict_size, reverse, path=self.data_file)


class WMT16(_Samples):
    """A source sentence's ids, its translation's, and the translation's next ones. `lang` is the source's."""

    def __init__(
        self,
        data_file: str | None = None,
        mode: str = "train",
        src_dict_size: int = -1,
        trg_dict_size: int = -1,
        lang: str = "en",
        download: bool = True,
    ) -> None:
        _require_positive(src_dict_size=src_dict_size, trg_dict_size=trg_dict_size)
        self.mode, self.lang = _mode(mode, "val"), lang
        self.src_dict_size, self.trg_dict_size = src_dict_size, trg_dict_size
        self.data_file = common.located(data_file, wmt16.DATA_URL, "wmt16", wmt16.DATA_MD5, download)
        reader = wmt16.validation if self.mode == "val" else getattr(wmt16, self.mode)
        super().__init__(reader(src_dict_size, trg_dict_size, lang, path=self.data_file)())

    def get_dict(self, lang: str, reverse: bool = False) -> dict[Any, Any]:
        """The ids by word of "en" or "de" or, with `reverse`, its words by id."""
        size = self.src_dict_size if lang == self.lang else self.trg_dict_size
        return wmt16.get_dict(lang, size, reverse, path=self.data_file)
