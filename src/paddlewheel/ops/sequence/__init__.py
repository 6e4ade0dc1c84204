"""Ops on sequences of unlike lengths, and on their decoding."""
