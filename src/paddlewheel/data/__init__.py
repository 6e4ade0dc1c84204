"""Getting data to a model: downloads, batches, worker processes and image resampling."""
