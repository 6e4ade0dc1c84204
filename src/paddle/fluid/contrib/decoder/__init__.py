"""Decoders that share one recurrent cell between training and beam search."""

from paddle.fluid.contrib.decoder.beam_search_decoder import *
