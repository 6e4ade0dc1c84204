"""The file datasets as 2.x spells them: one `init` in place of the setters, which gain an underscore."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle._core.unsupported import PARAMETER_SERVERS, refused
from paddle.base import dataset as _first
from paddlewheel.core.errors import InvalidArgument, Unimplemented

_SETTERS = {"thread_num": "set_thread", "data_feed_type": "set_feed_type"}


class DatasetBase(_first.DatasetBase):
    def init(
        self,
        batch_size: int = 1,
        thread_num: int = 1,
        use_var: Sequence[Any] = (),
        pipe_command: str = "cat",
        input_type: int = 0,
        fs_name: str = "",
        fs_ugi: str = "",
        download_cmd: str = "cat",
        **kwargs: Any,
    ) -> None:
        """`use_var` lists the variables in the order of their slots. The files come from `set_filelist`."""
        self.update_settings(
            batch_size=batch_size,
            thread_num=thread_num,
            use_var=use_var,
            pipe_command=pipe_command,
            input_type=input_type,
            **kwargs,
        )

    def update_settings(self, **kwargs: Any) -> None:
        """Change just the settings that are named."""
        for key, value in kwargs.items():
            if key == "fea_eval":
                self.fea_eval = value
            elif key in ("merge_size", "use_ps_gpu"):
                if value > 0:
                    raise Unimplemented(f"`{key}` works only with parameter servers.", PARAMETER_SERVERS)
            elif setter := getattr(self, _SETTERS.get(key, f"set_{key}"), None):
                setter(value)
            elif key not in ("fs_name", "fs_ugi", "candidate_size"):  # See set_hdfs_config and set_fea_eval.
                raise InvalidArgument(f"{type(self).__name__} has no setting `{key}`.")

    _init_distributed_settings = update_settings
    _desc = _first.DatasetBase.desc

    def __getattr__(self, name: str) -> Any:
        return object.__getattribute__(self, name[1:] if name.startswith("_set_") else name)


class QueueDataset(DatasetBase, _first.QueueDataset):
    """Reads its files anew in each pass, a little ahead of the program."""


class FileInstantDataset(DatasetBase, _first.FileInstantDataset):
    """A `QueueDataset` under another name."""


class InMemoryDataset(DatasetBase, _first.InMemoryDataset):
    """Holds its records, so that they can be shuffled. As in Paddle, it drops zeros from slots that have a LoD."""


BoxPSDataset = _first.BoxPSDataset
TreeIndex = refused("TreeIndex", PARAMETER_SERVERS)
