"""Many processes, on `torch.distributed`."""
