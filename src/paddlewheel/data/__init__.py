"""Getting data to a model: downloads, batches, slot files, worker processes and image resampling."""
