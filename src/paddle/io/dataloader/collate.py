"""What a loader does with samples unless it is given a `collate_fn`."""

from paddlewheel.data.batches import default_collate_fn, default_convert_fn

__all__ = ["default_collate_fn", "default_convert_fn"]
