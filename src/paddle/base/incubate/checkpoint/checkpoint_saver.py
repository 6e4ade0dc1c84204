"""Numbered checkpoints that a script saves and loads itself, on any file system."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from paddle.base.compiler import CompiledProgram
from paddle.static.variable_files import load_vars, save_vars
from paddlewheel.checkpoint.filesystems import FS
from paddlewheel.checkpoint.series import Series
from paddlewheel.checkpoint.store import VARIABLES
from paddlewheel.core.errors import NotFound


class SerializableBase:
    """Something that can write itself into a local folder and read itself back."""

    def serialize(self, path: str) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define `serialize`.")

    def deserialize(self, path: str) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define `deserialize`.")


class PaddleModel(SerializableBase):
    """The persistable variables of a program, in the global scope."""

    def __init__(self, exe: Any, program: Any) -> None:
        self._exe = exe
        self._program = program._program if isinstance(program, CompiledProgram) else program

    def serialize(self, path: str) -> None:
        save_vars(self._exe, path, self._program, filename=VARIABLES)

    def deserialize(self, path: str) -> None:
        load_vars(self._exe, path, self._program, filename=VARIABLES)


class CheckpointSaver:
    """Keeps `__paddle_checkpoint__.<n>` folders on `fs`. Each appears whole or not at all.

    Files for a remote `fs` pass through a folder of their own under `local_cache_path`, so `trainer_id` is not needed.
    """

    def __init__(self, fs: FS) -> None:
        self._fs = fs

    def save_checkpoint(
        self, path: str, slists: Sequence[SerializableBase], trainer_id: int | None = None,
        local_cache_path: str = ".cache",
    ) -> tuple[str, int]:  # fmt: skip
        """Serialize the objects into a new checkpoint under `path`, and return its folder and number."""
        series = Series(self._fs, str(path), local_cache_path)
        number = max(series.numbers(), default=-1) + 1
        with series.adding(number) as folder:
            for each in slists:
                each.serialize(str(folder))
        return series.path(number), number

    def load_checkpoint(
        self, path: str, slists: Sequence[SerializableBase], trainer_id: int | None = None,
        local_cache_path: str = ".cache", checkpoint_no: int | None = None, ignore_empty: bool = True,
    ) -> str | None:  # fmt: skip
        """Restore the objects from a checkpoint, by default the newest, and return its folder, if any."""
        series = Series(self._fs, str(path), local_cache_path)
        number = max(series.numbers(), default=None) if checkpoint_no is None else checkpoint_no
        if number is None:
            if ignore_empty:
                return None
            raise NotFound(f"There is no checkpoint under {path}.")
        with series.fetched(number) as folder:
            for each in slists:
                each.deserialize(str(folder))
        return series.path(number)

    def get_checkpoint_no(self, root_path: str) -> list[int]:
        return Series(self._fs, str(root_path)).numbers()

    def clean_redundant_checkpoints(self, root_path: str, reserved: Collection[int] = []) -> None:
        """Delete all checkpoints but those with the numbers in `reserved`, or else but the newest."""
        Series(self._fs, str(root_path)).keep_only(set(reserved) or self.get_checkpoint_no(root_path)[-1:])
