"""A model that `save_inference_model` wrote, as an eager layer."""

from __future__ import annotations

import paddle
from paddle._core import dialect
from paddle.jit import TranslatedLayer
from paddlewheel.formats.model import PathLike

__all__ = ["StaticModelRunner"]


def StaticModelRunner(
    model_dir: PathLike, model_filename: str | None = None, params_filename: str | None = None
) -> TranslatedLayer:
    """`paddle.jit.load` of a folder. As 1.8 the layer starts in training mode."""
    names = {"model_filename": model_filename, "params_filename": params_filename}
    layer: TranslatedLayer = paddle.jit.load(model_dir, **{key: name for key, name in names.items() if name})
    if dialect.current.version[0] == 1:
        layer.train()
    return layer
