"""The files of an `Engine`: `<path>_dist<rank>.pdparams` and `.pdopt`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

import paddle
from paddle.framework.io import load_together
from paddlewheel.core.errors import InvalidArgument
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

    def load_state(self, path: str, needed: Sequence[str], optional: Sequence[str] = ()) -> dict[str, Any]:
        """The states by suffix, which must be of one save."""
        states = load_together(f"{path}_dist0", [*needed, *optional])
        if missing := [suffix for suffix in needed if suffix not in states]:
            raise InvalidArgument(f"There is no file {path}_dist0{missing[0]}.")
        return states
