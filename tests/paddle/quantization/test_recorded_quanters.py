"""Quantizing layers and their settings, against recordings of Paddle 2.6.2 and 3.3.1."""

from recording import Cases, filled

import paddle
from paddle import nn, quantization as Q
from paddle.nn import quant
from paddle.nn.quant import quant_layers
from paddle.quantization.observers import AbsmaxObserver
from paddle.quantization.quanters import FakeQuanterWithAbsMaxObserver

cases = Cases(__file__, "2.6 3.3")


def twice(layer, *inputs):
    outs = [layer(*(each * factor for each in inputs)) for factor in (1, 3)]
    return outs, sorted(float(each.numpy().sum()) for each in layer.parameters())


def kinds(model):
    return {name: type(each).__name__ for name, each in model.named_sublayers()}


cases.add(
    abs_max=lambda x: twice(quant_layers.FakeQuantAbsMax("x", 4), x),
    channel_wise=lambda x: twice(quant_layers.FakeQuantChannelWiseAbsMax("x", 4, 4, 1, quant_on_weight=True), x),
    moving_average=lambda x: twice(quant_layers.FakeQuantMovingAverageAbsMax("x", 0.5, 4), x),
    scale_alone=lambda x: twice(quant_layers.MovingAverageAbsMaxScale("x", 0.5), x),
    scale_of_output=lambda x: twice(quant_layers.MAOutputScaleLayer(nn.Tanh(), 0.5), x),
    quantized_output=lambda x: twice(
        quant_layers.FakeQuantMAOutputScaleLayer(nn.Tanh(), activation_bits=4, name="x"), x
    ),
    matmul=lambda x, y: twice(quant_layers.QuantizedMatmul(activation_bits=4), x, y.T),
    functional=lambda x, y: [
        quant.add()(x, y),
        quant.subtract()(x, y),
        quant.reshape()(x, [2, 6]),
        quant.concat()([x, y], 1),
    ],
)


@cases()
def settings_by_name_and_type(x):
    model = filled(
        nn.Sequential(
            nn.Linear(4, 4), quant.Stub(FakeQuanterWithAbsMaxObserver(bit_length=3)), nn.Linear(4, 2), nn.ReLU()
        )
    )
    config = Q.QuantConfig(None, None)
    config.add_name_config(model[0].full_name(), FakeQuanterWithAbsMaxObserver(0.5, 4), None)
    config.add_type_config([nn.Linear, quant.Stub], None, FakeQuanterWithAbsMaxObserver(bit_length=3))
    plain = model(x)
    model = Q.QAT(config).quantize(model, inplace=True)
    out, quanter = model(x), model[0].activation_quanter
    return (
        plain,
        out,
        kinds(model),
        quanter.scales().numpy(),
        quanter.zero_points(),
        quanter.quant_axis(),
        quanter.bit_length(),
    )


@cases()
def own_layers(x):
    class Doubling(nn.Layer):
        def forward(self, x):
            return x * 2

    class QuantedDoubling(nn.Layer):
        def __init__(self, layer, config):
            super().__init__()
            self.quanter = config.activation._instance(layer)

        def forward(self, x):
            return self.quanter(x) * 2

    config = Q.QuantConfig(FakeQuanterWithAbsMaxObserver(bit_length=3), None)
    config.add_qat_layer_mapping(Doubling, QuantedDoubling)
    config.add_customized_leaf(QuantedDoubling)
    model = Q.QAT(config).quantize(nn.Sequential(Doubling()))
    return model(x), type(model[0]).__name__


@cases()
def observers(x):
    observer = AbsmaxObserver(quant_bits=4)._instance(nn.ReLU())
    observer(x)
    observer(x * 0.5)
    observer.cal_thresholds()
    return float(observer.scales()), observer.bit_length(), observer.quant_axis()


@cases()
def fusing(image):
    model = filled(nn.Sequential(("conv", nn.Conv2D(2, 2, 3)), ("norm", nn.BatchNorm2D(2))))
    model(image)
    model.eval()
    fused = Q.ImperativePTQ().quantize(model, fuse=True, fuse_list=[["conv", "norm"]])
    return (
        fused(image),
        fused.conv.bias.numpy(),
        len(fused.parameters()),
        paddle.allclose(fused(image), model(image), atol=1e-5),
    )


test_as_recorded = cases.test()
