"""Decoding tag sequences, and text datasets."""

from paddle._core.importer import lazy as _lazy
from paddle.text.viterbi_decode import ViterbiDecoder, viterbi_decode

__getattr__ = _lazy(__name__, {"paddle.text.datasets": "Conll05st Imdb Imikolov Movielens UCIHousing WMT14 WMT16"})
