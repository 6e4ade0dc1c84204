"""Which layers are quantized, and how."""

from __future__ import annotations

from typing import Any, NamedTuple

from paddle import nn
from paddle.nn.quant import qat, stub
from paddle.quantization.factory import QuanterFactory
from paddlewheel.core.nests import as_list

Factory = QuanterFactory | None
DEFAULT_QAT_LAYER_MAPPINGS = {stub.Stub: stub.QuanterStub, nn.Linear: qat.QuantedLinear, nn.Conv2D: qat.QuantedConv2D}


class SingleLayerConfig(NamedTuple):
    activation: Factory
    weight: Factory


class QuantConfig:
    """The quanters of activations and weights for all layers. None leaves them as they are.

    A setting for a layer or its name comes before one for its type, and either holds for the layers inside too.
    """

    def __init__(self, activation: Factory, weight: Factory) -> None:
        self.global_config = SingleLayerConfig(activation, weight)
        self._chosen: dict[str | type, SingleLayerConfig] = {}
        self.qat_layer_mappings: dict[type, Any] = dict(DEFAULT_QAT_LAYER_MAPPINGS)
        self.customized_leaves: list[type] = []

    def add_layer_config(self, layer: Any, activation: Factory = None, weight: Factory = None) -> None:
        """Set the quanters of a layer, or of a list of them. It holds for their copies too."""
        self.add_name_config([each.full_name() for each in as_list(layer)], activation, weight)

    def add_name_config(self, layer_name: Any, activation: Factory = None, weight: Factory = None) -> None:
        """Set the quanters of the layers with these full names, such as "linear_0"."""
        self._chosen.update(dict.fromkeys(as_list(layer_name), SingleLayerConfig(activation, weight)))

    def add_type_config(self, layer_type: Any, activation: Factory = None, weight: Factory = None) -> None:
        """Set the quanters of the layers of these classes."""
        self._chosen.update(dict.fromkeys(as_list(layer_type), SingleLayerConfig(activation, weight)))

    def add_qat_layer_mapping(self, source: type, target: type) -> None:
        """Replace each layer of the class `source` by `target(layer, config)`."""
        self.qat_layer_mappings[source] = target

    def add_customized_leaf(self, layer_type: type) -> None:
        """Quantize the output of each layer of this class, and nothing inside it."""
        self.customized_leaves.append(layer_type)

    def _specify(
        self, model: nn.Layer, inherited: SingleLayerConfig | None = None
    ) -> dict[nn.Layer, SingleLayerConfig]:
        """The setting of `model` and of each layer in it."""
        own = self._chosen.get(model.full_name()) or self._chosen.get(type(model)) or inherited or self.global_config
        return {model: own} | {
            layer: each for child in model.children() for layer, each in self._specify(child, own).items()
        }

    def __repr__(self) -> str:
        settings = {"Global config": self.global_config, **self._chosen}
        return "\n".join(
            f"{key}:\nactivation: {each.activation}\nweight: {each.weight}" for key, each in settings.items()
        )
