"""Switches for tuning by timing. Kernels and layouts here are chosen by processor and shape, so they are hints."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from paddlewheel.core.errors import InvalidArgument


def set_config(config: dict[str, Any] | str | None = None) -> None:
    """Check a dict, or a JSON file, with the sections "kernel", "layout" and "dataloader"."""
    sections = json.loads(Path(config).read_bytes()) if isinstance(config, str) else config or {}
    if unknown := sections.keys() - {"kernel", "layout", "dataloader"}:
        raise InvalidArgument(f"The sections are 'kernel', 'layout' and 'dataloader', but got {sorted(unknown)}.")
