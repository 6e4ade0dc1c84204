"""Parameter updates. Each takes lists, with one item for each parameter."""
