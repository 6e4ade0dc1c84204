"""Windows, the mel scale, and the matrices of spectral features."""

from paddle.audio.functional.functional import *
from paddle.audio.functional.window import get_window
