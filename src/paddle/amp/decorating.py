"""Keeping a model's weights in half precision."""

from __future__ import annotations

from typing import Any

from paddle._core.checks import one_of
from paddle.amp.casting import half_type
from paddle.nn import Layer
from paddle.optimizer.wrappers import innermost
from paddlewheel.core import dtypes
from paddlewheel.core.errors import WrongType
from paddlewheel.core.nests import as_list
from paddlewheel.values import gradients
from paddlewheel.values.tensor import Tensor, overwrite

__all__ = ["amp_decorate", "decorate"]

_NORMS = ("BatchNorm", "SyncBatchNorm", "LayerNorm", "InstanceNorm")


def _stays_wide(model: Layer, excluded: list[Any]) -> set[int]:
    kinds = tuple(each for each in excluded if isinstance(each, type))
    layers = model.sublayers(include_self=True)
    roots = [each for each in layers if isinstance(each, kinds) or any(each is other for other in excluded)]
    norms = [each for each in layers if any(kind.__name__.startswith(_NORMS) for kind in type(each).__mro__)]
    return {id(param) for layer in (*roots, *norms) for param in layer.parameters()}


def _saving_as(dtype: dtypes.DType) -> Any:
    def convert(state: dict[str, Tensor]) -> None:
        for key, value in state.items():
            if value.dtype.is_inexact and value.dtype is not dtype:
                state[key] = value.detach().astype(dtype)
                state[key].name = value.name

    return convert


def decorate(
    models: Any,
    optimizers: Any = None,
    level: str = "O1",
    dtype: Any = "float16",
    master_weight: bool | None = None,
    save_dtype: str | None = None,
    master_grad: bool = False,
    excluded_layers: Any = None,
) -> Any:
    """At level "O2", convert the weights to `dtype`, but for those of norms and `excluded_layers`.

    The optimizers then update float32 copies, unless `master_weight` is False. `state_dict` gives the weights in
    `save_dtype`. With `master_grad`, the weights' gradients are kept and summed in float32.
    """
    one_of(level, ("O1", "O2"), "level")
    if not all(isinstance(each, Layer) for each in as_list(models)):
        raise WrongType(f"`models` must be a layer or a list of layers, but got {models!r}.")
    if level == "O2" and (half := half_type(level, dtype)) is not None:
        for model in as_list(models):
            wide = _stays_wide(model, as_list(excluded_layers))
            for param in model.parameters():
                if param.dtype is dtypes.float32 and id(param) not in wide:
                    overwrite(param, param.detach().astype(half))
                if master_grad and param.dtype is half:
                    gradients.keep_wide(param)
            if save_dtype is not None:
                model.register_state_dict_hook(_saving_as(dtypes.as_dtype(save_dtype)))
        for optimizer in as_list(optimizers):
            innermost(optimizer)._multi_precision = master_weight is not False
    return models if optimizers is None else (models, optimizers)


amp_decorate = decorate
