"""The curves that the tutorials of 1.x draw while they train."""

from __future__ import annotations

import io
import os

from paddle.utils.decorators import try_import
from paddlewheel.core.errors import NotFound


class Ploter:
    """Collects a curve for each title. With `DISABLE_PLOT=True` in the environment, nothing is drawn."""

    def __init__(self, *args: str) -> None:
        self._curves: dict[str, list[tuple[float, float]]] = {title: [] for title in args}

    def append(self, title: str, step: float, value: float) -> None:
        if title not in self._curves:
            raise NotFound(f"There is no curve titled {title!r}; there are {list(self._curves)}.")
        self._curves[title].append((step, value))

    def reset(self) -> None:
        self._curves = {title: [] for title in self._curves}

    def plot(self, path: str | None = None) -> None:
        """Save a picture of the curves, or without `path` show it in a notebook in place of the last."""
        if os.environ.get("DISABLE_PLOT") == "True":
            return
        figure = try_import("matplotlib.figure").Figure()
        axes = figure.subplots()
        for title, points in self._curves.items():
            axes.plot([step for step, _ in points], [value for _, value in points], label=title)
        axes.legend(loc="upper left")
        if path is not None:
            figure.savefig(path)
            return
        display = try_import("IPython.display")
        figure.savefig(picture := io.BytesIO(), format="png")
        display.clear_output(wait=True)
        display.display(display.Image(picture.getvalue()))
