"""What is known of how the current model is spread."""

from __future__ import annotations

from typing import Any


class DistributedContext:
    """The meshes that `shard_tensor` has been given, and how often it has been called."""

    def __init__(self) -> None:
        self.process_meshes: list[Any] = []
        self.annotations = 0

    @property
    def has_annotation(self) -> bool:
        return self.annotations > 0

    def add_process_mesh(self, process_mesh: Any) -> None:
        self.annotations += 1
        if process_mesh not in self.process_meshes:
            self.process_meshes.append(process_mesh)


_default = DistributedContext()


def get_default_distributed_context() -> DistributedContext:
    return _default
