"""Every call of a private PyTorch function, each with a public fallback, and the process-wide settings."""
