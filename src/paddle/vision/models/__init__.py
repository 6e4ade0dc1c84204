"""The stock image classifiers. They take Paddle's published weights."""

from paddle.vision.models.classic import *
from paddle.vision.models.densenet import *
from paddle.vision.models.inception import *
from paddle.vision.models.mobilenet import *
from paddle.vision.models.resnet import *
from paddle.vision.models.shufflenetv2 import *
from paddle.vision.models.squeezenet import *
