"""Element types, places, errors, generated names and random state."""
