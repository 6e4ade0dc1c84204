"""Resuming training: file systems, numbered checkpoints on them, and what goes into one."""
