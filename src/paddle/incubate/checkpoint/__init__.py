"""Automatic checkpoints, under the path that they have had since 2.0."""

from paddle.base.incubate.checkpoint import auto_checkpoint, checkpoint_saver
