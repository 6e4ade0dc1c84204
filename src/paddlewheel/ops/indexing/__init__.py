"""Picking, placing and finding elements."""
