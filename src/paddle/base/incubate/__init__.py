"""Features that Paddle kept apart from its stable API."""

from paddle._core.importer import lazy

__getattr__ = lazy(__name__, {})
