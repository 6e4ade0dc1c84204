"""What `Model.fit` calls as it goes."""

from paddle.hapi.callbacks import *  # noqa: F403
