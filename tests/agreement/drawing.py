"""What all random networks are made of: templates with choices, and seeded weights and inputs."""

import contextlib
import importlib.util
import random
import sys
import types
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import paddle

Results = dict[str, Any]  # Arrays, by what they are.
# The spread and the centre of the features: usual, large, small, far from zero, and nearly constant.
SCALES = [(1, 0)] * 5 + [(100, 0), (1e-3, 0), (1, 30), (1e-2, 1)]


def chosen(template: str, dice: random.Random) -> str:
    """Settle each <a|b>, the innermost first."""
    template = template.replace("->", "\0")
    while (end := template.find(">")) >= 0:
        start = template.rindex("<", 0, end)
        template = template[:start] + dice.choice(template[start + 1 : end].split("|")) + template[end + 1 :]
    return template.replace("\0", "->").replace(".gt.", ">").replace(".lt.", "<")


class Numbers:
    """The weights and features of one seed. Each `shake` but 0 moves them all by a rounding error of its own."""

    def __init__(self, seed: int, shake: int = 0) -> None:
        self.seed, self.shake = seed, shake
        self.spread, self.centre = random.Random(f"scale {seed}").choice(SCALES)

    def _rounded(self, value: Any) -> Any:
        noise = np.random.default_rng([self.shake, value.size]).standard_normal(value.shape) if self.shake else 0
        return np.asarray(value * (1 + 1e-6 * noise), "float32")

    def weight(self, key: str, shape: list[int], version: int = 0) -> Any:
        draw = np.random.default_rng([self.seed, zlib.crc32(key.encode()), version])
        fan_in = np.prod(shape[1:]) if len(shape) > 2 else max(shape) if len(shape) == 2 else 2
        value = draw.uniform(0.5, 1.5, shape) if "variance" in key else draw.standard_normal(shape) / fan_in**0.5
        return self._rounded(value)

    def features(self, shape: list[int], step: int) -> Any:
        draw = np.random.default_rng([self.seed, step, *shape])
        return self._rounded(draw.standard_normal(shape) * self.spread + self.centre)


def imported(file: Path) -> types.ModuleType:
    spec = importlib.util.spec_from_file_location("drawn_network", file)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@contextlib.contextmanager
def static_mode() -> Iterator[Any]:
    paddle.enable_static()
    try:
        main, startup = paddle.static.Program(), paddle.static.Program()
        with paddle.static.program_guard(main, startup), paddle.static.scope_guard(paddle.static.Scope()):
            yield main, startup
    finally:
        paddle.disable_static()
