"""The role makers, under their 1.x path."""

from paddle._core.unsupported import PARAMETER_SERVERS, refused
from paddle.distributed.fleet.base.role_maker import (
    PaddleCloudRoleMaker,
    Role,
    UserDefinedCollectiveRoleMaker,
    UserDefinedRoleMaker,
)

__all__ = ["PaddleCloudRoleMaker", "Role", "UserDefinedCollectiveRoleMaker", "UserDefinedRoleMaker"]

RoleMakerBase = PaddleCloudRoleMaker
GeneralRoleMaker = refused("GeneralRoleMaker", PARAMETER_SERVERS)
MPISymetricRoleMaker = refused("MPISymetricRoleMaker", PARAMETER_SERVERS)
