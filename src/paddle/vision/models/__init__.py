"""The stock image classifiers. They take Paddle's published weights."""

from paddle._namespaces import alias as _alias, submodules as _submodules
from paddle.vision.models.classic import *
from paddle.vision.models.concatenating import *
from paddle.vision.models.inception import *
from paddle.vision.models.mobilenet import *
from paddle.vision.models.resnet import *

for _module, _names in {
    "classic": "lenet vgg",
    "concatenating": "densenet shufflenetv2 squeezenet",
    "inception": "inceptionv3",
    "mobilenet": "mobilenetv1 mobilenetv2 mobilenetv3",
}.items():
    for _name in _names.split():
        _alias(f"{__name__}.{_name}", f"{__name__}.{_module}")


_submodules(__name__, "alexnet googlenet")
