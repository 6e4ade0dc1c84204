"""Ops that rearrange elements without computing new ones."""
