"""The fused layers, one module for each family."""
