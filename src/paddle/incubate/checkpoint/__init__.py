"""Automatic checkpoints, under the path that they have had since 2.0."""

from paddle._namespaces import alias
from paddle.base.incubate.checkpoint import auto_checkpoint, checkpoint_saver

alias(f"{__name__}.auto_checkpoint", auto_checkpoint.__name__)
alias(f"{__name__}.checkpoint_saver", checkpoint_saver.__name__)
