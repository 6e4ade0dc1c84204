"""Training on many processes and machines."""
