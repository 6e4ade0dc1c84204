"""Names that code written for Paddle imports from here."""

from paddlewheel.capture.errors import CaptureError as Dygraph2StaticException

__all__ = ["Dygraph2StaticException"]
