"""The files of an `Engine`: `<path>_dist<rank>.pdparams` and `.pdopt`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import paddle
from paddlewheel.formats import atomic
from paddlewheel.parallel import job


class DistributedSaver:
    """Each rank's files hold whole tensors, so any number of ranks can load the first one's."""

    def prefix(self, path: str) -> str:
        return f"{path}_dist{job.rank()}"

    def save_state(self, path: str, states: Mapping[str, Any]) -> None:
        """Write each state under its suffix, all or nothing."""
        folder, name = os.path.split(self.prefix(path))
        with atomic.saving(folder or ".") as transaction:
            for suffix, state in states.items():
                with transaction.open(name + suffix) as file:
                    paddle.save(state, file)

    def load_state(self, path: str, suffix: str) -> Any:
        return paddle.load(f"{path}_dist0{suffix}")
