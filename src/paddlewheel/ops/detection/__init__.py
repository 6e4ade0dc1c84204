"""Ops for object detection. A box is `[x1, y1, x2, y2]`; one in whole pixels includes its far edges."""
