"""Rewriting an inference program in the operators and element types that a release of Paddle has."""
