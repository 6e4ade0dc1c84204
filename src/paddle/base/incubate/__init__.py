"""Features that Paddle kept apart from its stable API."""

from paddle._namespaces import lazy

__getattr__ = lazy(__name__, {})
