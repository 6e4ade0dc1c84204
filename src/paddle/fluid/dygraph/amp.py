"""`paddle.amp` under the names that it had up to Paddle 2.4."""

from paddle.amp import AmpScaler, amp_guard, decorate as amp_decorate

__all__ = ["AmpScaler", "amp_decorate", "amp_guard"]
