"""Ending the worker processes of a PyTorch loader at a chosen moment."""

from __future__ import annotations

from typing import Any


def stop_workers(iterator: Any) -> None:
    """Without the private call, they end when the iterator is collected."""
    getattr(iterator, "_shutdown_workers", lambda: None)()
