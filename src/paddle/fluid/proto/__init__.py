"""Paddle's protobuf messages, as far as scripts read tensor files with them."""

from paddle.fluid.proto import framework_pb2
