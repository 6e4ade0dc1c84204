"""What the namespaces of `paddle` are built on. Paddle has no such package."""
