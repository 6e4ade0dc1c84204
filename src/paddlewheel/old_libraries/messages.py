"""Importing the `_pb2.py` files of an old `protoc`, which build descriptors in a way that protobuf 4 forbids."""

from __future__ import annotations

import ast
from importlib.machinery import SourceFileLoader
from types import ModuleType


class MessageLoader(SourceFileLoader):
    """Such a file also holds its whole schema as bytes. Its imports are run, and its classes are made from those."""

    def exec_module(self, module: ModuleType) -> None:
        source = self.get_data(self.path)
        if b"_descriptor.Descriptor(" not in source and b"_descriptor.EnumDescriptor(" not in source:
            return super().exec_module(module)
        from google.protobuf import descriptor_pool
        from google.protobuf.internal import builder

        tree = ast.parse(source, self.path)
        given = next(each for each in ast.walk(tree) if isinstance(each, ast.keyword) and each.arg == "serialized_pb")
        schema = ast.literal_eval(given.value.args[0] if isinstance(given.value, ast.Call) else given.value)
        tree.body = [each for each in tree.body if isinstance(each, ast.Import | ast.ImportFrom)]
        space = vars(module)
        exec(compile(tree, self.path, "exec"), space)
        data = schema.encode("latin-1") if isinstance(schema, str) else schema
        descriptor = space["DESCRIPTOR"] = descriptor_pool.Default().AddSerializedFile(data)
        builder.BuildMessageAndEnumDescriptors(descriptor, space)
        builder.BuildTopDescriptorsAndMessages(descriptor, module.__name__, space)
