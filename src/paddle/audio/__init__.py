"""Reading and writing WAV files, spectral features, and two sound datasets."""

from paddle._core.importer import lazy as _lazy
from paddle.audio import backends, features, functional
from paddle.audio.backends import info, load, save

__getattr__ = _lazy(__name__, {})
