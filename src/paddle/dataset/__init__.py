"""Readers of public data sets. Their files are kept under `common.DATA_HOME`, and fetched when first needed."""

from paddle._core.importer import lazy

__getattr__ = lazy(__name__, {})
