# Written by tools/editor_stubs.py.
from paddle.nn.clip import (
    ClipGradByGlobalNorm as ClipGradByGlobalNorm,
    ClipGradByNorm as ClipGradByNorm,
    ClipGradByValue as ClipGradByValue,
)
from paddle.nn.decode import BeamSearchDecoder as BeamSearchDecoder, dynamic_decode as dynamic_decode
