"""The role of this process."""
