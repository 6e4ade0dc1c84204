"""Putting quanters into a network, and turning them into the exported form."""

from __future__ import annotations

import copy
from typing import Any

from paddle.nn import Layer
from paddle.nn.quant.format import ConvertibleQuantedLayer, LinearQuanterDequanter
from paddle.quantization.base_quanter import BaseQuanter
from paddle.quantization.config import QuantConfig, SingleLayerConfig
from paddle.quantization.fusing import fuse_layers
from paddlewheel.core.errors import PreconditionNotMet


class ObserveWrapper(Layer):
    """Applies `observer` to the input of the layer `observed`, or to its output."""

    def __init__(self, observer: Layer, observed: Layer, observe_input: bool = True) -> None:
        super().__init__()
        self._observer, self._observed, self._observe_input = observer, observed, observe_input

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if self._observe_input:
            return self._observed(self._observer(*inputs), **kwargs)
        return self._observer(self._observed(*inputs, **kwargs))


class Quantization:
    """What quantizing in training and after it share."""

    def __init__(self, config: QuantConfig) -> None:
        self._config = copy.deepcopy(config)

    def _quantized(self, model: Layer, inplace: bool, training: bool) -> Layer:
        if model.training != training:
            raise PreconditionNotMet(f"{type(self).__name__} needs `model.{'train' if training else 'eval'}()` first.")
        model = model if inplace else copy.deepcopy(model)
        self._insert(model, self._config._specify(model))
        return model

    def _insert(self, parent: Layer, settings: dict[Layer, SingleLayerConfig]) -> None:
        for name, layer in list(parent._sub_layers.items()):
            setting, replacement = settings.get(layer), self._config.qat_layer_mappings.get(type(layer))
            if setting is None:
                continue
            if replacement is not None and any(setting):
                made = replacement(layer, setting)
            elif setting.activation is not None and (
                not layer._sub_layers or type(layer) in self._config.customized_leaves
            ):
                made = ObserveWrapper(setting.activation._instance(layer), layer, False)
            else:
                self._insert(layer, settings)
                continue
            parent.add_sublayer(name, made.train(parent.training))

    def convert(self, model: Layer, inplace: bool = False, remain_weight: bool = False) -> Layer:
        """Replace the quanters by quantize and dequantize ops. Weights become integers, unless `remain_weight`."""
        model = model if inplace else copy.deepcopy(model)
        if isinstance(model, ConvertibleQuantedLayer) and not model.converted:
            model._convert_quanters(remain_weight)
        for name, layer in list(model.named_children()):
            if isinstance(layer, BaseQuanter):
                model.add_sublayer(name, LinearQuanterDequanter.from_quanter(layer))
            else:
                self.convert(layer, True, remain_weight)
        return model


class QAT(Quantization):
    """Quantization-aware training."""

    def quantize(self, model: Layer, inplace: bool = False) -> Layer:
        """A network that simulates quantization, to be trained."""
        return self._quantized(model, inplace, True)


class PTQ(Quantization):
    """Post-training quantization."""

    def quantize(self, model: Layer, inplace: bool = False, fuse: bool = False, fuse_list: Any = None) -> Layer:
        """A network with observers, to be run on some data before `convert`.

        `fuse` first folds the batch norms of `fuse_list`, which has pairs of dotted names.
        """
        if fuse:
            model, inplace = model if inplace else copy.deepcopy(model), True
            fuse_layers(model.eval(), fuse_list, inplace=True)
        return self._quantized(model.eval() if fuse else model, inplace, False)
