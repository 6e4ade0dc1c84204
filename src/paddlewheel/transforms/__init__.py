"""Passes that rewrite a `Program`. Those of the compiler work on its own graph instead."""
