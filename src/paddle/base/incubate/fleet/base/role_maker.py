"""The role makers, under their 1.x path."""

from paddle.distributed.fleet.base.role_maker import (
    PaddleCloudRoleMaker,
    Role,
    UserDefinedCollectiveRoleMaker,
    UserDefinedRoleMaker,
)

__all__ = ["PaddleCloudRoleMaker", "Role", "UserDefinedCollectiveRoleMaker", "UserDefinedRoleMaker"]
