"""Functions on tensors. Importing this also attaches them to `Tensor` as methods and operators."""
