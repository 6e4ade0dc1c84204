"""The MovieLens 1M ratings of GroupLens Research."""

from __future__ import annotations

import functools
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from paddle.dataset import common
from paddle.reader.decorator import Reader

__all__ = [
    "age_table", "get_movie_title_dict", "max_job_id", "max_movie_id", "max_user_id", "movie_categories", "movie_info",
    "test", "train", "user_info",
]  # fmt: skip

URL = "https://dataset.bj.bcebos.com/movielens%2Fml-1m.zip"
MD5 = "c4d9eecfca2ab87c1945afe126590906"
age_table = [1, 18, 25, 35, 45, 50, 56]


@dataclass
class MovieInfo:
    index: int
    categories: list[str]
    title: str
    catalogue: Catalogue = field(repr=False, compare=False)

    def value(self) -> list[Any]:
        """The ids of the movie, its categories and its title's words."""
        words = [self.catalogue.title_words[word] for word in self.title.lower().split()]
        return [self.index, [self.catalogue.categories[category] for category in self.categories], words]


@dataclass
class UserInfo:
    index: int
    is_male: bool
    age: int  # A place in `age_table`.
    job_id: int

    def value(self) -> list[int]:
        return [self.index, int(not self.is_male), self.age, self.job_id]


class Catalogue:
    """The movies and users in an archive. Categories and the words of titles are numbered in alphabetical order."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.movies = {
            int(id_): MovieInfo(int(id_), kinds.split("|"), name.rpartition("(")[0], self)
            for id_, name, kinds in self._records("movies")
        }
        self.users = {
            int(id_): UserInfo(int(id_), gender == "M", age_table.index(int(age)), int(job))
            for id_, gender, age, job, _ in self._records("users")
        }
        movies = self.movies.values()
        self.title_words = common.numbered(sorted({word for movie in movies for word in movie.title.lower().split()}))
        self.categories = common.numbered(sorted({category for movie in movies for category in movie.categories}))

    def _records(self, table: str) -> list[list[str]]:
        with zipfile.ZipFile(self.path) as archive:
            return [line.decode("latin-1").split("::") for line in archive.read(f"ml-1m/{table}.dat").splitlines()]

    def ratings(self, is_test: bool, rand_seed: int = 0, test_ratio: float = 0.1) -> Iterator[list[Any]]:
        records = self._records("ratings")
        draws = np.random.RandomState(rand_seed).random_sample(len(records))
        for (user, movie, stars, _), draw in zip(records, draws, strict=True):
            if (draw < test_ratio) == is_test:
                yield [*self.users[int(user)].value(), *self.movies[int(movie)].value(), [float(stars) * 2 - 5]]


@functools.cache
def _catalogue() -> Catalogue:
    return Catalogue(common.download(URL, "movielens", MD5))


def movie_info() -> dict[int, MovieInfo]:
    return _catalogue().movies


def user_info() -> dict[int, UserInfo]:
    return _catalogue().users


def get_movie_title_dict() -> dict[str, int]:
    return _catalogue().title_words


def movie_categories() -> dict[str, int]:
    return _catalogue().categories


def max_movie_id() -> int:
    return max(movie_info())


def max_user_id() -> int:
    return max(user_info())


def max_job_id() -> int:
    return max(user.job_id for user in user_info().values())


def train(**kwargs: Any) -> Reader:
    """A user's four ids, a movie's three, and the rating from -3 to 5. Takes `rand_seed` and `test_ratio`."""
    return lambda: _catalogue().ratings(False, **kwargs)


def test(**kwargs: Any) -> Reader:
    """The ratings that `train` leaves out."""
    return lambda: _catalogue().ratings(True, **kwargs)
