"""Checkpoints that are saved and restored without the script asking."""

from paddle.base.incubate.checkpoint import auto_checkpoint, checkpoint_saver
