"""The random state of the trainers other than 0, which each saves itself after every epoch:

    trainers/<name>/<id>/__paddle_checkpoint__.<epoch>/random.pdstate

Only trainer 0 knows after which epochs it saves, so it is the one that deletes the rest.
"""

from __future__ import annotations

from typing import Any

from paddlewheel.checkpoint import packing
from paddlewheel.checkpoint.filesystems import FS
from paddlewheel.checkpoint.series import Series
from paddlewheel.formats import atomic
from paddlewheel.formats.source import opened

_FILE = "random.pdstate"


class Trainers:
    """`count` includes trainer 0, which keeps `keep` checkpoints."""

    def __init__(self, fs: FS, root: str, name: str, count: int, keep: int, cache: str | None) -> None:
        self.count, self._fs, self._keep = count, fs, keep
        self._series = {each: Series(fs, f"{root}/trainers/{name}/{each}", cache) for each in range(1, count)}
        self._saved: list[int] = []

    def has(self, trainer: int, epoch: int) -> bool:
        return trainer in self._series and self._fs.is_exist(f"{self._series[trainer].path(epoch)}/{_FILE}")

    def have_saved(self, epoch: int) -> bool:
        return all(self.has(each, epoch) for each in self._series)

    def save(self, trainer: int, epoch: int, state: dict[str, Any]) -> None:
        self._fs.delete((series := self._series[trainer]).path(epoch))
        with series.adding(epoch) as folder, atomic.writing(folder / _FILE) as file:
            packing.dump(state, file)

    def load(self, trainer: int, epoch: int) -> Any:
        with self._series[trainer].fetched(epoch) as folder, opened(folder / _FILE) as source:
            return packing.load(source)

    def note_checkpoint(self, epoch: int) -> None:
        """Trainer 0 has a checkpoint of this epoch. Those of an earlier run stay until this run has displaced them."""
        self._saved = [*self._saved, epoch][-self._keep :]
        first = 0 if len(self._saved) == self._keep else self._saved[0]
        for series in self._series.values():
            for each in set(series.numbers()).intersection(range(first, epoch)).difference(self._saved):
                self._fs.delete(series.path(each))
