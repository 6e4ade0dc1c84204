"""Logging for distributed jobs."""

from __future__ import annotations

import logging


def get_logger(log_level: int | str, name: str = "root") -> logging.Logger:
    """A logger that writes to standard error."""
    logger = logging.getLogger(f"paddle.distributed.{name}")
    logger.setLevel(log_level)
    if not logger.handlers:
        logger.addHandler(logging.StreamHandler())
    return logger
